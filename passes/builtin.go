package passes

import (
	"slices"
	"strings"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/passes/internal/fuse"
	"github.com/kfrt/kfrt/passes/internal/lower"
	"github.com/kfrt/kfrt/passes/internal/portable"
	"github.com/kfrt/kfrt/passes/internal/quantize"
	"github.com/kfrt/kfrt/passes/internal/rewrite"
	"github.com/kfrt/kfrt/status"
)

// builtin is a row of the tables of built-in passes.
type builtin struct {
	name, summary string
	run           rewrite.Pass
	// after names the passes that must run before this one, in a pipeline that has both.
	after []string
}

// portablePasses leave only TensorFlow's own ops. The pipelines below repeat some of them.
var portablePasses = []builtin{
	{name: "remove-dead", run: portable.RemoveDead, summary: "Remove nodes that no result or side effect needs"},
	{name: "remove-identities", run: portable.RemoveIdentities, summary: "Remove identities, no-ops and needless control edges"},
	{name: "freeze-variables", run: portable.FreezeVariables, summary: "Turn variables that nothing writes into constants",
		after: []string{"inline"}}, // It does not follow a handle into a call.
	{name: "fold-constants", run: portable.FoldConstants, summary: "Run the ops whose inputs are all constant"},
	{name: "fold-shapes", run: portable.FoldShapes, summary: "Fold shape arithmetic whose result is known, and constants with it",
		after: []string{"freeze-variables", "sink-constants"}}, // They make the constants.
	{name: "fold-switches", run: portable.FoldSwitches, summary: "Remove the side of a Switch that a constant predicate never takes",
		after: []string{"freeze-variables"}}, // A predicate may be a variable.
	{name: "sink-constants", run: portable.SinkConstants, summary: "Move the constants that enter a TensorFlow 1 loop inside it",
		after: []string{"freeze-variables"}},
	{name: "merge-duplicates", run: portable.MergeDuplicates, summary: "Compute common subexpressions once",
		after: []string{"fold-shapes"}}, // Equal sizes are then equal constants.
	{name: "simplify-ops", run: portable.SimplifyOps, summary: "Remove reshapes, transposes, casts and scalings that change nothing",
		after: []string{"merge-duplicates", "fuse-products"}}, // One node then stands for one size, and fusion leaves reshapes.
	{name: "choose-branches", run: portable.ChooseBranches, summary: "Replace an If or a Case with a constant predicate by its branch",
		after: []string{"fold-shapes"}},
	{name: "optimize-bodies", run: portable.OptimizeBodies,
		summary: "Specialise branches and loops: sink constants, hoist invariants, drop what is unused",
		after:   []string{"choose-branches"}}, // A branch that is never taken is not worth it.
}

// fusionPasses is the pipeline fuse, in its order.
var fusionPasses = []builtin{
	{name: "widen-halves", run: fuse.WidenHalves, summary: "Compute a float16 or bfloat16 network in float32, and round at its outputs"},
	{name: "move-channels-last", run: fuse.ChannelsLast, summary: "Remove the transposes between the layers of a channels-first network",
		after: []string{"widen-halves"}}, // It is for float32.
	{name: "fuse-tiny-loops", run: fuse.TinyLoops, summary: "Make one op of a loop of scalars and tiny tensors"},
	{name: "fuse-bodies", run: fuse.Bodies, summary: "Run the pipeline fuse inside branches and loops",
		after: []string{"fuse-tiny-loops"}}, // It looks for TensorFlow's own ops.
	{name: "fuse-sparse-embeddings", run: fuse.SparseEmbeddings, summary: "Make one op of each sparse embedding look-up with its combiner"},
	{name: "update-caches", run: fuse.Caches, summary: "Let a decoder write keys and values into its cache in place"},
	{name: "fuse-rotations", run: fuse.Rotations, summary: "Make one op of the slices of each rotary embedding"},
	{name: "recognize-quantized", run: quantize.Recognize, summary: "Find the layers that a model spells out as products of 8-bit integers"},
	{name: "restore-dilations", run: fuse.RestoreDilations,
		summary: "Turn SpaceToBatchND and BatchToSpaceND around a convolution into its dilation"},
	{name: "fuse-activations", run: fuse.Activations, summary: "Recognise swish, GELU, hard-swish and other spelled-out activations"},
	{name: "merge-like-branches", run: fuse.LikeBranches, summary: "Run like elementwise branches of a concatenation as one",
		after: []string{"fuse-activations"}}, // It follows only chains.
	{name: "fuse-layer-norms", run: fuse.LayerNorms, summary: "Make one op of each layer normalisation and RMS norm"},
	{name: "fuse-softmaxes", run: fuse.Softmaxes, summary: "Make one op of each spelled-out softmax"},
	{name: "fuse-attention", run: fuse.Attention, summary: "Make one op of each scaled dot-product attention",
		after: []string{"fuse-softmaxes"}},
	{name: "append-keys", run: fuse.AppendedKeys, summary: "Let attention read a cache and a new token's keys without joining them",
		after: []string{"fuse-attention", "update-caches"}}, // Nothing else then reads the concatenation.
	{name: "fuse-cells", run: fuse.Cells, summary: "Make one op of the gates of each LSTM and GRU"},
	{name: "fuse-products", run: fuse.Products,
		summary: "Give convolutions and dense layers with constant weights ops that take an epilogue",
		after:   []string{"restore-dilations", "fuse-attention"}}, // They look for TensorFlow's own products.
	{name: "fuse-epilogues", run: fuse.Epilogues, summary: "Move bias, batch norm, residual and activation into the op before them",
		after: []string{"fuse-products", "fuse-activations", "fuse-layer-norms", "fuse-cells"}}, // It would take a formula's first step.
	{name: "fuse-squeeze-excite", run: fuse.SqueezeExcite, summary: "Make one op of each squeeze-and-excitation block",
		after: []string{"fuse-epilogues"}}, // Each of its layers is then one node.
	{name: "fuse-scale-shifts", run: fuse.ScaleShifts, summary: "Make one op of other batch norms and per-channel arithmetic",
		after: []string{"fuse-epilogues"}}, // An epilogue is free.
	{name: "fuse-padding", run: fuse.Padding, summary: "Move a Pad into the convolution or pooling after it",
		after: []string{"fuse-epilogues", "fuse-scale-shifts"}}, // It asks whether a pool's input is rectified.
	{name: "hoist-strides", run: fuse.HoistStrides, summary: "Skip the pixels that only strided pointwise convolutions would read",
		after: []string{"fuse-padding"}}, // Nothing is then left between two convolutions.
	{name: "hoist-pooling", run: fuse.HoistPooling, summary: "Average before a pointwise convolution instead of after it",
		after: []string{"fuse-epilogues"}},
	{name: "quantize-layers", run: quantize.Layers, summary: "Run in 8 bits the layers that are quantised, and others if the host has chosen int8",
		after: []string{"recognize-quantized", "fuse-epilogues", "fuse-padding", "hoist-strides", "hoist-pooling"}}, // They know only float32 layers.
	{name: "hoist-slices", run: fuse.HoistSlices, summary: "Spare dense layers and norms the rows that a slice drops after them",
		after: []string{"fuse-epilogues"}}, // A layer is then one node.
	{name: "fuse-bottlenecks", run: fuse.Bottlenecks, summary: "Join a pointwise convolution to the depthwise one after it",
		after: []string{"fuse-padding", "hoist-strides", "hoist-pooling"}}, // None of them knows a bottleneck.
	{name: "fuse-dense-stacks", run: fuse.DenseStacks, summary: "Make one op of each run of small dense layers",
		after: []string{"fuse-epilogues", "fuse-squeeze-excite"}}, // A stack takes no epilogue, and hides its layers.
	{name: "fuse-joins", run: fuse.Joins, summary: "Let embedding look-ups and batch norms work on the parts of a concatenation",
		after: []string{"fuse-scale-shifts"}},
	{name: "place-parts", run: fuse.PlaceParts, summary: "Let convolutions write straight into the concatenation of their channels",
		after: []string{"fuse-joins", "fuse-bottlenecks"}}, // A concatenation that is never made is better still.
	{name: "fuse-elementwise", run: fuse.Elementwise, summary: "Make one pass over memory of each chain of elementwise ops",
		after: []string{"fuse-epilogues", "fuse-squeeze-excite", "fuse-scale-shifts"}}, // It takes whatever is left.
	{name: "explain", run: fuse.Explain, summary: "Tell a host that asks for remarks what stays unfused or scalar, and where shapes are lost",
		after: []string{"fuse-elementwise"}},
}

// builtinPipeline is a named list of passes and earlier pipelines.
type builtinPipeline struct {
	name, summary string
	steps         []string
}

var builtinPipelines = []builtinPipeline{
	{"simplify", "Inline, freeze, fold and tidy one function", []string{
		"inline{force=true}", "remove-identities", "freeze-variables", "remove-identities", "remove-dead", "fold-switches",
		"remove-identities", "sink-constants", "fold-shapes", "merge-duplicates", "simplify-ops", "remove-identities", "remove-dead",
	}},
	{"optimize", "All rewrites that leave only TensorFlow's own ops", []string{"simplify", "choose-branches", "optimize-bodies"}},
	{"specialize", "Fold what follows from the shapes of the arguments", []string{"fold-shapes", "remove-dead"}},
	{"fuse", "All fusions into kfrt's own ops", append(namesOf(fusionPasses), "simplify-ops", "remove-dead")},
}

func namesOf(rows []builtin) (names []string) {
	for _, row := range rows {
		names = append(names, row.name)
	}
	return names
}

func init() {
	rows := slices.Concat(portablePasses, fusionPasses)
	for _, row := range rows {
		registerBuiltin(Pass{Name: row.name, Summary: row.summary}, func(c *Context, f *graph.Function) error { return row.run(c.state, f) })
	}
	registerBuiltin(inlinePass, func(c *Context, f *graph.Function) error { return portable.Inline(c.state, f, c.Bool("force")) })
	Register(lowerPass)
	for _, pipeline := range builtinPipelines {
		must(defaultRegistry.RegisterPipeline(pipeline.name, pipeline.summary, strings.Join(pipeline.steps, ",")))
		must(checkOrder(rows, defaultRegistry.find(pipeline.name)))
	}
	Schedule(PrePlacement, 10, "lower-functional-ops{executor=tfrt}")
	Schedule(PostRewrite, 100, "optimize")
	Schedule(PostRewrite, 200, "fuse")
}

// registerBuiltin adds a pass that leaves alone generic functions, and the nodes whose kernels are replaced.
func registerBuiltin(pass Pass, run func(*Context, *graph.Function) error) {
	pass.Run = func(c *Context, f *graph.Function) error {
		if !rewrite.IsConcrete(f) {
			return nil
		}
		c.state.HideReplaced(f, true)
		// The pass around a nested one goes on to read the function.
		defer c.state.HideReplaced(f, c.state.Depth > 0)
		return run(c, f)
	}
	Register(pass)
}

// checkOrder fails if a pipeline first runs a pass before one that it must follow.
func checkOrder(rows []builtin, pipeline *entry) error {
	position := func(name string) int {
		return slices.IndexFunc(pipeline.steps, func(s step) bool { return s.pass.Name == name })
	}
	for _, row := range rows {
		for _, earlier := range row.after {
			if defaultRegistry.find(earlier) == nil {
				return status.Errorf(status.NotFound, "pass %q must follow %q, which does not exist", row.name, earlier)
			}
			if at := position(row.name); at >= 0 && at < position(earlier) {
				return status.Errorf(status.InvalidArgument, "pipeline %q runs %q before %q", pipeline.Name, row.name, earlier)
			}
		}
	}
	return nil
}

var inlinePass = Pass{
	Name: "inline", Summary: "Replace calls by the bodies of their functions",
	Options: []Option{{Name: "force", Default: false, Summary: "also inline functions marked _noinline"}},
}

var lowerPass = Pass{
	Name: "lower-functional-ops", Summary: "Turn If, Case and While nodes that ask for it into Switch and Merge graphs",
	Options: []Option{
		{Name: "inline-calls", Default: false, Summary: "inline every call, not only those that ask for it"},
		{Name: "control-flow", Default: true, Summary: "false keeps If, Case and While as they are"},
		{Name: "executor", Default: "dataflow", Summary: "dataflow, or tfrt or single-threaded, which keep If, Case and While"},
	},
	Run: lowerFunctionalOps,
}

func lowerFunctionalOps(c *Context, f *graph.Function) error {
	if c.Phase() == PostPartitioning {
		return status.Errorf(status.Internal, "functional ops must be lowered before partitioning")
	}
	options := lower.Options{InlineCalls: c.Bool("inline-calls"), ControlFlow: c.Bool("control-flow"), Executor: c.Text("executor")}
	return lower.FunctionalOps(c.state, f, options)
}
