package server

import (
	"cmp"
	"log/slog"
	"math"
	"net/http"
	"runtime/debug"
	"strings"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/grpc"

	"github.com/kfrt/kfrt/serving"
	"github.com/kfrt/kfrt/serving/internal/budget"
	"github.com/kfrt/kfrt/serving/internal/openinference"
	"github.com/kfrt/kfrt/serving/internal/tfserving"
	"github.com/kfrt/kfrt/serving/internal/transport"
	"github.com/kfrt/kfrt/status"
)

// Options configures a [Handler]. The zero value of each field picks its default.
type Options struct {
	// MaxRequestBytes bounds a body or a gRPC message, before and after decompression. Default: 64 MiB.
	MaxRequestBytes int
	// MaxBytesInFlight bounds the bodies, tensors and replies of all requests together. It must be at least
	// four times MaxRequestBytes, and 1 MiB more. Default: 512 MiB, or eight times MaxRequestBytes if that is more.
	MaxBytesInFlight int64
	// ClientTimeout is the time that a client has to send a request, and to take a REST reply. Default: 30 s.
	ClientTimeout time.Duration
	// RESTTimeout bounds the waiting and running of a REST request. A gRPC client sets its own. Default: 30 s.
	RESTTimeout time.Duration

	// AllowCORS lets pages of any origin call the REST routes.
	AllowCORS bool
	// PackTensors has Predict answer with tensor_content, in place of typed lists.
	PackTensors bool
	// CheckMethodNames lets only a signature with that method name classify or regress.
	CheckMethodNames bool
	// ReloadRoot lets clients replace the list of models, with base paths inside that folder. By default none may.
	ReloadRoot string

	// Logger hears of failed requests: the server's faults as errors, and the others at level Debug.
	// Default: [slog.Default].
	Logger *slog.Logger
	// Metrics, unless nil, gets the metrics of the protocols.
	Metrics prometheus.Registerer
}

func (o Options) withDefaults() (Options, error) {
	o.MaxRequestBytes = cmp.Or(o.MaxRequestBytes, 64<<20)
	o.MaxBytesInFlight = cmp.Or(o.MaxBytesInFlight, max(512<<20, 8*int64(o.MaxRequestBytes)))
	o.ClientTimeout = cmp.Or(o.ClientTimeout, 30*time.Second)
	o.RESTTimeout = cmp.Or(o.RESTTimeout, 30*time.Second)
	o.Logger = cmp.Or(o.Logger, slog.Default())
	if o.Metrics == nil {
		o.Metrics = prometheus.NewRegistry()
	}
	least := 4*int64(o.MaxRequestBytes) + 1<<20
	switch {
	case o.MaxRequestBytes < 0 || o.MaxRequestBytes > math.MaxInt32:
		return o, status.Errorf(status.InvalidArgument, "the limit on a request must be between 1 and %d bytes", math.MaxInt32)
	case o.MaxBytesInFlight < least:
		return o, status.Errorf(status.InvalidArgument, "with requests of up to %d bytes, the limit on bytes in flight must be at least %d",
			o.MaxRequestBytes, least)
	case o.ClientTimeout < 0 || o.RESTTimeout < 0:
		return o, status.Errorf(status.InvalidArgument, "timeouts must not be negative")
	}
	return o, nil
}

// Handler serves a manager's models. It is safe for concurrent use.
type Handler struct {
	manager    *serving.Manager
	allowsCORS bool
	isDraining atomic.Bool

	tfServing     *tfserving.API
	openInference *openinference.API
	// v1, v2 and other are the REST routes, by how their paths begin.
	v1, v2, other http.Handler
}

// NewHandler returns a handler for the manager's models.
func NewHandler(manager *serving.Manager, options Options) (*Handler, error) {
	options, err := options.withDefaults()
	if err != nil {
		return nil, err
	}
	gate, err := newGate(options)
	if err != nil {
		return nil, status.Errorf(status.AlreadyExists, "registering metrics: %w", err)
	}
	h := &Handler{manager: manager, allowsCORS: options.AllowCORS}
	h.openInference = &openinference.API{Manager: manager, Gate: gate, Ready: h.Ready, Version: moduleVersion()}
	h.tfServing, err = tfserving.New(manager, gate, tfserving.Options{
		PackTensors: options.PackTensors, CheckMethodNames: options.CheckMethodNames, ReloadRoot: options.ReloadRoot,
	}, options.Metrics)
	if err != nil {
		return nil, status.Errorf(status.AlreadyExists, "registering metrics: %w", err)
	}
	h.v1 = h.tfServing.REST()
	h.v2 = h.openInference.REST()
	h.other = gate.Handler("none", serveOther)
	return h, nil
}

func newGate(options Options) (*transport.Gate, error) {
	gate := &transport.Gate{
		MaxRequestBytes: options.MaxRequestBytes,
		Budget:          budget.New(options.MaxBytesInFlight),
		ClientTimeout:   options.ClientTimeout,
		RESTTimeout:     options.RESTTimeout,
		Logger:          options.Logger,
		Replies: prometheus.NewCounterVec(
			prometheus.CounterOpts{Name: "kfrt_replies_total", Help: "Replies of every kind, refusals included."},
			[]string{"protocol", "transport", "code"}),
	}
	inFlight := prometheus.NewGaugeFunc(
		prometheus.GaugeOpts{Name: "kfrt_bytes_in_flight", Help: "Memory that requests have reserved."},
		func() float64 { return float64(gate.Budget.Used()) })
	return gate, cmp.Or(options.Metrics.Register(gate.Replies), options.Metrics.Register(inFlight))
}

// moduleVersion is kfrt's, whether it is the program or one of its dependencies.
func moduleVersion() string {
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, module := range append([]*debug.Module{&build.Main}, build.Deps...) {
			if module.Path == "github.com/kfrt/kfrt" && module.Version != "" {
				return module.Version
			}
		}
	}
	return "(devel)"
}

// Ready reports what the readiness checks answer: whether the manager is ready, and the handler is not draining.
func (h *Handler) Ready() bool { return !h.isDraining.Load() && h.manager.Ready() }

// Drain fails readiness for good, and asks each REST client to close its connection. Requests are still answered.
func (h *Handler) Drain() { h.isDraining.Store(true) }

// ServeHTTP serves the paths under /v1/ and /v2/.
func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if h.isDraining.Load() {
		w.Header().Set("Connection", "close")
	}
	if h.allowsCORS {
		w.Header().Set("Access-Control-Allow-Origin", "*")
		w.Header().Set("Access-Control-Allow-Methods", "GET, POST, OPTIONS")
		w.Header().Set("Access-Control-Allow-Headers", "Content-Type, Content-Encoding, Inference-Header-Content-Length")
		w.Header().Set("Access-Control-Expose-Headers", "Inference-Header-Content-Length")
		if r.Method == http.MethodOptions {
			return
		}
	}
	first, _, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	switch first {
	case "v1", "V1":
		h.v1.ServeHTTP(w, r)
	case "v2":
		h.v2.ServeHTTP(w, r)
	default:
		h.other.ServeHTTP(w, r)
	}
}

func serveOther(x *transport.Exchange) error {
	if x.Request.URL.Path == "/" && x.Request.Method == http.MethodGet {
		return x.ReplyJSON(http.StatusOK, map[string]string{"status": "alive"}) // KServe's older clients ask so.
	}
	return status.Errorf(status.NotFound, "there is no route for %s; the routes begin with /v1/models/ and /v2/", x.Request.URL.EscapedPath())
}

// RegisterGRPC adds the protocols' services to a server, and health and reflection unless it has them already.
// The server's unary interceptors see each call. The limits on a request are the handler's, not the server's.
func (h *Handler) RegisterGRPC(server *grpc.Server) {
	h.tfServing.RegisterGRPC(server)
	h.openInference.RegisterGRPC(server)
	registerHealth(server, h)
	registerReflection(server)
}

func hasService(server *grpc.Server, name string) bool {
	_, has := server.GetServiceInfo()[name]
	return has
}
