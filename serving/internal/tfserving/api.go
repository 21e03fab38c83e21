// Package tfserving speaks TensorFlow Serving's protocol, over REST and gRPC.
//
// Clients match on the text of Serving's commonest errors, so those keep its wording, capitals and all.
package tfserving

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/kfrt/kfrt"
	"github.com/kfrt/kfrt/serving"
	"github.com/kfrt/kfrt/serving/internal/tfservingpb"
	"github.com/kfrt/kfrt/serving/internal/transport"
	"github.com/kfrt/kfrt/status"
)

const (
	protocol         = "tensorflow_serving"
	defaultSignature = "serving_default"
)

// Options are those of Serving's flags that bear on requests.
type Options struct {
	// PackTensors answers with tensor_content, in place of typed lists.
	PackTensors bool
	// CheckMethodNames lets only a signature that says so classify or regress.
	CheckMethodNames bool
	// ReloadRoot is the folder under which a client may name base paths. If it is empty, none may reload.
	ReloadRoot string
}

// API answers requests from a manager's models.
type API struct {
	manager *serving.Manager
	gate    *transport.Gate
	options Options
	metrics *metrics
	logger  *slog.Logger
}

// New returns an API, whose metrics it registers.
func New(manager *serving.Manager, gate *transport.Gate, options Options, registerer prometheus.Registerer) (*API, error) {
	metrics := newMetrics()
	return &API{manager: manager, gate: gate, options: options, metrics: metrics, logger: gate.Logger}, metrics.register(registerer)
}

// call is one request for inference, once its version has been found.
type call struct {
	ctx     context.Context
	version *serving.Version
	// runtime is the time that the model has taken, and examples counts the tf.Examples that it was given.
	runtime  time.Duration
	examples int
}

// method names a kind of request as Serving's metrics do.
type method struct{ name, entrypoint string }

// infer runs answer with the version that spec picks, and records the request, which began at start.
func (a *API) infer(ctx context.Context, m method, start time.Time, spec serving.Spec, answer func(*call) error) error {
	version, err := a.manager.Acquire(spec)
	if err != nil {
		a.metrics.countRequest(a.knownName(spec.Name), err)
		return err
	}
	defer version.Release()
	c := &call{ctx: ctx, version: version}
	err = answer(c)
	a.metrics.countRequest(version.Name(), err)
	if err == nil {
		a.metrics.observe(c, m, time.Since(start))
	}
	return err
}

// knownName returns "" unless a model has that name, so that requests cannot make new series of metrics.
func (a *API) knownName(name string) string {
	for _, known := range a.manager.Names() {
		if known == name {
			return known
		}
	}
	return ""
}

func (c *call) run(signature string, inputs kfrt.Inputs, outputs ...string) (kfrt.Outputs, error) {
	start := time.Now()
	results, err := c.version.Run(c.ctx, signature, inputs, outputs...)
	c.runtime += time.Since(start)
	return results, err
}

// describe returns the ModelSpec of a reply.
func (c *call) describe(signature string) *tfservingpb.ModelSpec {
	spec := describeVersion(c.version)
	spec.SignatureName = cmp.Or(signature, defaultSignature)
	return spec
}

func specOf(p *tfservingpb.ModelSpec) (serving.Spec, error) {
	if p == nil {
		return serving.Spec{}, status.Errorf(status.InvalidArgument, "Missing ModelSpec")
	}
	if p.GetName() == "" {
		return serving.Spec{}, status.Errorf(status.InvalidArgument, "Missing model name")
	}
	spec := serving.Spec{Name: p.GetName(), Label: p.GetVersionLabel()}
	if p.GetVersion() != nil {
		spec.Version = &p.GetVersion().Value
	}
	return spec, nil
}
