package engine

import (
	"context"
	"io/fs"
	"log/slog"

	"github.com/kfrt/kfrt/executor"
	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/hostctx"
	"github.com/kfrt/kfrt/internal/calibration"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/passes"
	"github.com/kfrt/kfrt/status"
)

// Option configures a [Model] or a [Runtime]. An option given a zero value picks the default.
type Option func(*config)

// TraceEvent describes one run of one kernel.
type TraceEvent = executor.TraceEvent

// Remark says why a node is slower than it might be.
type Remark = passes.Remark

type config struct {
	host        *hostctx.Host
	hostOptions hostctx.Options

	tags, signatures []string
	initNodes        []string
	files            fs.FS
	loadContext      context.Context

	ops              *opmeta.Registry
	kernels          *fallback.Registry
	passes           *passes.Registry
	pipeline         string
	isUnoptimized    bool
	isExact          bool
	isGeneral        bool
	hasFinestStreams bool
	remark           func(Remark)

	precision       Precision
	calibrationPath string
	// plan is nil for float32. calibratedModel is the fingerprint in the calibration's file.
	plan            *calibration.Plan
	calibratedModel string

	limits   Limits
	maxCalls int
	tracer   func(TraceEvent)
}

func newConfig(options []Option) (*config, error) {
	c := new(config)
	for i, option := range options {
		if option == nil {
			return nil, status.Errorf(status.InvalidArgument, "option %d is nil", i)
		}
		option(c)
	}
	if c.loadContext == nil {
		c.loadContext = context.Background()
	}
	if err := c.checkPrecision(); err != nil {
		return nil, err
	}
	return c, c.limits.check()
}

// WithThreads sets how many goroutines compute one call, the caller's included. The default is GOMAXPROCS.
func WithThreads(n int) Option { return func(c *config) { c.hostOptions.Threads = n } }

// WithISA picks one of [hostctx.ISAs]. The default is that in the environment variable KFRT_ISA, or the fastest.
func WithISA(name string) Option { return func(c *config) { c.hostOptions.ISA = name } }

// WithLogger sets where warnings go. The default is [slog.Default].
func WithLogger(logger *slog.Logger) Option { return func(c *config) { c.hostOptions.Logger = logger } }

// WithHost shares a host context, which its maker closes last. The host has its own threads, instruction
// set and logger, so it excludes those options.
func WithHost(host *hostctx.Host) Option { return func(c *config) { c.host = host } }

// WithTags picks a SavedModel's meta graph. The default is the only one, or else the one tagged "serve", or else
// the one with no tags. WithTags("") puts the one with no tags first.
func WithTags(tags ...string) Option { return func(c *config) { c.tags = tags } }

// WithInitNodes runs these nodes once, in order, when the model is loaded. A GraphDef does not say which of its nodes
// fill its tables and variables; it is usually "init_all_tables". A SavedModel runs them after its init op, if it has one.
func WithInitNodes(names ...string) Option { return func(c *config) { c.initNodes = names } }

// WithSignatures serves only these signatures of a SavedModel. That saves memory, and lets the variables
// that only the others write become constants.
func WithSignatures(names ...string) Option { return func(c *config) { c.signatures = names } }

// WithLoadContext lets ctx interrupt loading: reading the checkpoint, the init op, and compiling the default
// signature. It has no effect once the model is loaded. What is compiled later heeds the context of the call.
func WithLoadContext(ctx context.Context) Option { return func(c *config) { c.loadContext = ctx } }

// WithFiles lets a model read the files of fsys, beside those in its own folder. An absolute path is taken
// from the root of fsys, so os.DirFS("/") allows every file.
func WithFiles(fsys fs.FS) Option { return func(c *config) { c.files = fsys } }

// WithKernels uses private registries of op signatures and kernels. Either may be nil.
func WithKernels(ops *opmeta.Registry, kernels *fallback.Registry) Option {
	return func(c *config) { c.ops, c.kernels = ops, kernels }
}

// WithPassRegistry uses a private registry of passes, and its schedule as the default optimisation.
func WithPassRegistry(registry *passes.Registry) Option {
	return func(c *config) { c.passes = registry }
}

// WithPasses runs a pipeline, such as "inline,fold-constants", before the default optimisation.
func WithPasses(pipeline string) Option { return func(c *config) { c.pipeline = pipeline } }

// WithoutOptimization runs no passes but those of [WithPasses]. It is for finding faults.
func WithoutOptimization() Option { return func(c *config) { c.isUnoptimized = true } }

// WithLimits changes the limits.
func WithLimits(limits Limits) Option { return func(c *config) { c.limits = limits } }

// WithMaxCalls bounds the calls that run at once, and so their memory. Further calls wait for their turn,
// or until their context ends. By default there is no bound.
func WithMaxCalls(n int) Option { return func(c *config) { c.maxCalls = n } }

// WithTracer tells tracer of each run of a kernel, perhaps from several goroutines at once.
func WithTracer(tracer func(TraceEvent)) Option { return func(c *config) { c.tracer = tracer } }

// WithExactMath gives up the speed of algorithms in which an output's error depends on values that the output
// does not, such as Winograd's convolution, and of merging a scale or a batch norm into weights. Choose it when
// inputs hold outliers far larger than their neighbours, or NaN, and the other outputs must be unharmed.
func WithExactMath() Option { return func(c *config) { c.isExact = true } }

// WithRemarks tells remark, while a signature is compiled, what stays unfused or scalar and why, and where
// shapes are lost. It may be called from several goroutines at once.
func WithRemarks(remark func(Remark)) Option { return func(c *config) { c.remark = remark } }

// WithoutSpecialization compiles nothing for the shapes of calls, neither in the background nor by [Callable.Warm].
func WithoutSpecialization() Option { return func(c *config) { c.isGeneral = true } }

// WithFinestStreams makes a stream of every node, whatever it costs. It is for finding faults.
func WithFinestStreams() Option { return func(c *config) { c.hasFinestStreams = true } }
