package serving

import (
	"cmp"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/kfrt/kfrt"
	"github.com/kfrt/kfrt/hostctx"
	"github.com/kfrt/kfrt/serving/batching"
)

// Options configures a [Manager]. The zero value of each field picks its default.
type Options struct {
	// Host is shared by all the models, and closed by its maker after the Manager. Default: one of the Manager's own.
	Host *hostctx.Host
	// Load loads one version, and must apply the options that it is given. Default: [kfrt.Load].
	Load func(path string, options ...kfrt.Option) (*kfrt.Model, error)
	// Tags pick a SavedModel's meta graph, as [kfrt.WithTags] does.
	Tags []string

	// PollInterval is the time between two looks for new versions. Negative means never. Default: 1 s.
	PollInterval time.Duration
	// A version that failed is tried again as soon as its files change, and otherwise MaxLoadRetries times, with
	// RetryInterval between. Negative means none, and no wait. Defaults: 5 and 1 minute.
	MaxLoadRetries int
	RetryInterval  time.Duration
	// LoadTimeout bounds a version's restoring, initialising and warm-up. Default: 10 minutes.
	LoadTimeout time.Duration
	// WarmUpRounds is how often each warm-up request is run. Negative means no warm-up. Default: 1.
	WarmUpRounds int
	// AllowUnavailableLabels lets a new label name a version that is not loaded yet.
	AllowUnavailableLabels bool

	// Batching configures each signature's queue. Its Logger and callbacks are the Manager's to set, and its
	// Concurrency defaults to the host's threads.
	Batching batching.Options
	// EnableBatching joins the requests that wait there. By default each runs alone.
	EnableBatching bool
	// PerModelBatching then takes the sizes and the timeout from a version's batching_params.pbtxt, if it has one.
	PerModelBatching bool

	// Logger hears of each version's loading and unloading. Default: [slog.Default].
	Logger *slog.Logger
	// Metrics, unless nil, gets the histograms of each signature.
	Metrics prometheus.Registerer
}

func (o Options) withDefaults() Options {
	if o.Load == nil {
		o.Load = kfrt.Load
	}
	o.PollInterval = cmp.Or(o.PollInterval, time.Second)
	o.MaxLoadRetries = cmp.Or(o.MaxLoadRetries, 5)
	o.RetryInterval = cmp.Or(o.RetryInterval, time.Minute)
	o.LoadTimeout = cmp.Or(o.LoadTimeout, 10*time.Minute)
	o.WarmUpRounds = cmp.Or(o.WarmUpRounds, 1)
	o.Logger = cmp.Or(o.Logger, slog.Default())
	return o
}
