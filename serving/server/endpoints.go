package server

import (
	"context"
	"crypto/tls"
	"errors"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"os"
	"runtime"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/keepalive"

	"github.com/kfrt/kfrt/status"
)

const (
	restEndpoint = "rest"
	grpcEndpoint = "grpc"
)

const (
	maxHeaderBytes = 64 << 10
	// idleTimeout is above the usual ones of load balancers, so that it is they who close an idle connection.
	idleTimeout = 11 * time.Minute
	// maxStreams bounds the calls on one gRPC connection. A client queues further ones itself.
	maxStreams = 1024
	// The windows bound what a gRPC client can send before its call has been admitted. Fixed ones also spare
	// each call a ping.
	streamWindow, connectionWindow = 256 << 10, 16 << 20
)

// endpoint is one address, and the server behind it.
type endpoint struct {
	name, network, address string
	hasTLS                 bool
	listener               net.Listener

	// serve returns nil once the endpoint has been stopped. shutdown waits for requests, and stop does not.
	serve    func(net.Listener) error
	shutdown func(context.Context)
	stop     func()
}

func (e *endpoint) listen() (err error) {
	if e.network == "unix" {
		removeStaleSocket(e.address)
	}
	e.listener, err = net.Listen(e.network, e.address)
	if err != nil {
		return status.Errorf(status.Unavailable, "opening the port for %s: %w", e.name, err)
	}
	return nil
}

// removeStaleSocket removes what a server that was killed has left behind.
func removeStaleSocket(path string) {
	if info, err := os.Lstat(path); err != nil || info.Mode().Type() != fs.ModeSocket {
		return
	}
	if connection, err := net.Dial("unix", path); err == nil {
		_ = connection.Close()
		return
	}
	_ = os.Remove(path) // If that fails, so will listening.
}

func (e *endpoint) abort() {
	e.stop()
	if e.listener != nil {
		_ = e.listener.Close() // Its server may have closed it already.
	}
}

func (s *Server) addEndpoints() error {
	c := &s.config
	if c.RESTAddress+c.GRPCAddress+c.GRPCSocket == "" {
		return status.Errorf(status.InvalidArgument, "there is no port to listen on")
	}
	restTLS, grpcTLS, err := c.tlsConfigs()
	if err != nil {
		return err
	}
	metricsPath, err := c.metricsPath()
	if err != nil {
		return err
	}
	if c.RESTAddress != "" {
		if restTLS == nil && grpcTLS != nil {
			s.logger.Warn("as in TensorFlow Serving, the SSL configuration file protects gRPC only: REST is open")
		}
		s.addHTTP(restEndpoint, c.RESTAddress, restTLS, s.withMetrics(metricsPath, s.handler))
	}
	if c.HealthAddress != "" {
		s.addHTTP("health", c.HealthAddress, nil, s.withMetrics(metricsPath, http.HandlerFunc(s.serveHealth)))
	}
	if c.GRPCAddress != "" {
		s.addGRPC(grpcEndpoint, "tcp", c.GRPCAddress, grpcTLS)
	}
	if c.GRPCSocket != "" {
		s.addGRPC("grpc socket", "unix", c.GRPCSocket, grpcTLS)
	}
	return nil
}

func (s *Server) withMetrics(path string, next http.Handler) http.Handler {
	metrics := promhttp.HandlerFor(s.metrics, promhttp.HandlerOpts{})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/metrics" || r.URL.Path == path && path != "" {
			metrics.ServeHTTP(w, r)
		} else {
			next.ServeHTTP(w, r)
		}
	})
}

func (s *Server) serveHealth(w http.ResponseWriter, r *http.Request) {
	switch strings.TrimSuffix(r.URL.Path, "/") {
	case "/v2/health/live", "/v2/health/ready":
		s.handler.ServeHTTP(w, r)
	default:
		http.NotFound(w, r)
	}
}

func (s *Server) addHTTP(name, address string, config *tls.Config, handler http.Handler) {
	limits := s.config.Handler
	server := &http.Server{
		Handler:        handler,
		TLSConfig:      config.Clone(),
		MaxHeaderBytes: maxHeaderBytes,
		ReadTimeout:    limits.ClientTimeout,
		WriteTimeout:   2*limits.ClientTimeout + limits.RESTTimeout,
		IdleTimeout:    idleTimeout,
		ErrorLog:       slog.NewLogLogger(s.logger.Handler(), slog.LevelDebug), // It reports what clients do wrong.
	}
	s.endpoints = append(s.endpoints, &endpoint{
		name: name, network: "tcp", address: address, hasTLS: config != nil,
		serve: func(listener net.Listener) (err error) {
			if config != nil {
				err = server.ServeTLS(listener, "", "")
			} else {
				err = server.Serve(listener)
			}
			if errors.Is(err, http.ErrServerClosed) {
				return nil
			}
			return err
		},
		shutdown: func(ctx context.Context) { _ = server.Shutdown(ctx) }, // Its error is ctx's.
		stop:     func() { _ = server.Close() },
	})
}

func (s *Server) addGRPC(name, network, address string, config *tls.Config) {
	limits := s.config.Handler
	options := []grpc.ServerOption{
		grpc.MaxRecvMsgSize(maxHeaderBytes), // for health and reflection: the handler reads its own messages
		grpc.MaxHeaderListSize(maxHeaderBytes),
		grpc.MaxConcurrentStreams(maxStreams),
		grpc.StaticStreamWindowSize(streamWindow),
		grpc.StaticConnWindowSize(connectionWindow),
		grpc.ConnectionTimeout(limits.ClientTimeout),
		grpc.KeepaliveParams(keepalive.ServerParameters{
			MaxConnectionIdle: idleTimeout, MaxConnectionAge: s.config.MaxConnectionAge, Time: time.Minute, Timeout: limits.ClientTimeout,
		}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: time.Second, PermitWithoutStream: true}),
		// Goroutines that are kept have grown their stacks already. Calls beyond them get new ones.
		grpc.NumStreamWorkers(uint32(max(128, 4*runtime.GOMAXPROCS(0)))),
	}
	if config != nil {
		options = append(options, grpc.Creds(credentials.NewTLS(config)))
	}
	server := grpc.NewServer(options...)
	s.handler.RegisterGRPC(server)
	s.endpoints = append(s.endpoints, &endpoint{
		name: name, network: network, address: address, hasTLS: config != nil,
		serve: func(listener net.Listener) error {
			if err := server.Serve(listener); !errors.Is(err, grpc.ErrServerStopped) {
				return err
			}
			return nil
		},
		shutdown: func(ctx context.Context) {
			defer context.AfterFunc(ctx, server.Stop)()
			server.GracefulStop()
		},
		stop: server.Stop,
	})
}
