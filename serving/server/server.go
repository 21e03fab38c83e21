package server

import (
	"cmp"
	"context"
	"log/slog"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"github.com/kfrt/kfrt/serving"
	"github.com/kfrt/kfrt/serving/internal/tfconfig"
	"github.com/kfrt/kfrt/status"
)

// Server is a running server. Make one with [Start].
type Server struct {
	config  Config
	logger  *slog.Logger
	metrics *prometheus.Registry
	manager *serving.Manager
	handler *Handler

	endpoints   []*endpoint
	failed      chan error
	stopPolling context.CancelFunc
	background  sync.WaitGroup
}

// Start loads the models and only then listens, so that a probe of the port means what it does with TensorFlow
// Serving. ctx can interrupt the loading, and has no effect afterwards.
func Start(ctx context.Context, config Config) (*Server, error) {
	s := &Server{config: config, metrics: prometheus.NewRegistry(), failed: make(chan error, 1), stopPolling: func() {}}
	err := s.prepare()
	if err == nil {
		err = s.loadModels(ctx)
	}
	if err == nil {
		err = s.listen()
	}
	if err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

// prepare does all that can show a mistake quickly.
func (s *Server) prepare() (err error) {
	c := &s.config
	s.logger = cmp.Or(c.Manager.Logger, slog.Default())
	s.metrics.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	c.Manager.Logger, c.Handler.Logger = s.logger, s.logger
	c.Manager.Metrics, c.Handler.Metrics = s.metrics, s.metrics
	c.Handler, err = c.Handler.withDefaults()
	if err == nil && c.BatchingParametersFile != "" {
		c.Manager.Batching, err = tfconfig.ReadBatching(c.BatchingParametersFile, c.Manager.Batching)
	}
	if err != nil {
		return err
	}
	s.manager, err = serving.NewManager(c.Manager)
	if err != nil {
		return err
	}
	s.handler, err = NewHandler(s.manager, c.Handler)
	if err != nil {
		return err
	}
	return s.addEndpoints()
}

func (s *Server) loadModels(ctx context.Context) error {
	source := newModelSource(&s.config, s.manager)
	var err error
	if source == nil {
		err = s.manager.Configure(s.config.Models)
	} else {
		err = source.apply()
	}
	if err != nil {
		return status.Annotate(err, "the list of models")
	}
	if err := s.manager.Sync(ctx); err != nil {
		if s.config.MustLoad || ctx.Err() != nil {
			return err
		}
		s.logger.Warn("not ready until every model has a version")
	}
	if source != nil && s.config.ConfigPollInterval > 0 {
		polling, stop := context.WithCancel(context.Background())
		s.stopPolling = stop
		s.background.Go(func() { source.poll(polling, s.config.ConfigPollInterval) })
	}
	return nil
}

// listen opens every port before it serves any.
func (s *Server) listen() error {
	for _, e := range s.endpoints {
		if err := e.listen(); err != nil {
			return err
		}
	}
	for _, e := range s.endpoints {
		s.logger.Info("listening", "for", e.name, "address", e.listener.Addr().String(), "tls", e.hasTLS)
		s.background.Go(func() {
			if err := e.serve(e.listener); err != nil {
				select {
				case s.failed <- status.Annotate(err, "serving %s", e.name):
				default:
				}
			}
		})
	}
	return nil
}

// RESTAddress returns where the server listens for REST, or "". That is how to learn a port that was given as 0.
func (s *Server) RESTAddress() string { return s.addressOf(restEndpoint) }

// GRPCAddress is the same for gRPC.
func (s *Server) GRPCAddress() string { return s.addressOf(grpcEndpoint) }

func (s *Server) addressOf(name string) string {
	for _, e := range s.endpoints {
		if e.name == name {
			return e.listener.Addr().String()
		}
	}
	return ""
}

// Failed gets an error if a listener breaks.
func (s *Server) Failed() <-chan error { return s.failed }

// Drain is [Handler.Drain]. Give load balancers time to notice it, before Shutdown closes the ports.
func (s *Server) Drain() { s.handler.Drain() }

// Shutdown closes the ports, waits for the requests in flight, and unloads the models. When ctx ends it cancels the
// requests that are left, and returns ctx's error.
func (s *Server) Shutdown(ctx context.Context) error {
	s.Drain()
	var stopping sync.WaitGroup
	for _, e := range s.endpoints {
		stopping.Go(func() { e.shutdown(ctx) })
	}
	stopping.Wait()
	err := ctx.Err()
	s.close()
	return err
}

// close frees whatever has been started.
func (s *Server) close() {
	s.stopPolling()
	for _, e := range s.endpoints {
		e.abort()
	}
	s.background.Wait()
	if s.manager != nil {
		_ = s.manager.Close()
	}
}
