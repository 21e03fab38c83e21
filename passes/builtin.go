package passes

import "github.com/kfrt/kfrt/graph"

var builtinPasses = []Pass{
	{Name: "inline", Run: inline, Summary: "Replace calls by the bodies of their functions",
		Options: []Option{{Name: "force", Default: false, Summary: "also inline functions marked _noinline"}}},
	{Name: "remove-dead", Run: removeDead, Summary: "Remove nodes that no result or side effect needs"},
	{Name: "remove-identities", Run: removeIdentities, Summary: "Remove identities, no-ops and needless control edges"},
	{Name: "freeze-variables", Run: freezeVariables, Summary: "Turn variables that nothing writes into constants"},
	{Name: "fold-constants", Run: foldConstants, Summary: "Run the ops whose inputs are all constant"},
	{Name: "fold-shapes", Run: foldShapes, Summary: "Fold shape arithmetic whose result is known, and constants with it"},
	{Name: "fold-switches", Run: foldSwitches, Summary: "Remove the side of a Switch that a constant predicate never takes"},
	{Name: "sink-constants", Run: sinkConstants, Summary: "Move the constants that enter a TensorFlow 1 loop inside it"},
	{Name: "merge-duplicates", Run: mergeDuplicates, Summary: "Compute common subexpressions once"},
	{Name: "simplify-ops", Run: simplifyOps, Summary: "Remove reshapes, transposes, casts and scalings that change nothing"},
	{Name: "choose-branches", Run: chooseBranches, Summary: "Replace an If or a Case with a constant predicate by its branch"},
	{Name: "optimize-bodies", Run: optimizeBodies, Summary: "Specialise branches and loops: sink constants, hoist invariants, drop what is unused"},

	{Name: "fuse-bodies", Run: fuseBodies, Summary: "Run the pipeline fuse inside branches and loops"},
	{Name: "restore-dilations", Run: restoreDilations, Summary: "Turn SpaceToBatchND and BatchToSpaceND around a convolution into its dilation"},
	{Name: "fuse-activations", Run: fuseActivations, Summary: "Recognise swish, GELU, hard-swish and other spelled-out activations"},
	{Name: "fuse-layer-norms", Run: fuseLayerNorms, Summary: "Make one op of each layer normalisation"},
	{Name: "fuse-softmaxes", Run: fuseSoftmaxes, Summary: "Make one op of each spelled-out softmax"},
	{Name: "fuse-attention", Run: fuseAttentions, Summary: "Make one op of each scaled dot-product attention"},
	{Name: "fuse-cells", Run: fuseCells, Summary: "Make one op of the gates of each LSTM and GRU"},
	{Name: "fuse-products", Run: fuseProducts, Summary: "Give convolutions and dense layers with constant weights ops that take an epilogue"},
	{Name: "fuse-epilogues", Run: fuseEpilogues, Summary: "Move bias, batch norm, residual and activation into the op before them"},
	{Name: "fuse-squeeze-excite", Run: fuseSqueezeExcites, Summary: "Make one op of each squeeze-and-excitation block"},
	{Name: "fuse-scale-shifts", Run: fuseScaleShifts, Summary: "Make one op of other batch norms and per-channel arithmetic"},
	{Name: "fuse-padding", Run: fusePaddings, Summary: "Move a Pad into the convolution or pooling after it"},
	{Name: "hoist-strides", Run: hoistStrides, Summary: "Skip the pixels that only strided pointwise convolutions would read"},
	{Name: "hoist-pooling", Run: hoistPooling, Summary: "Average before a pointwise convolution instead of after it"},
	{Name: "fuse-bottlenecks", Run: fuseBottlenecks, Summary: "Join a pointwise convolution to the depthwise one after it"},
	{Name: "fuse-dense-stacks", Run: fuseDenseStacks, Summary: "Make one op of each run of small dense layers"},
	{Name: "fuse-joins", Run: fuseJoins, Summary: "Let embedding look-ups and batch norms work on the parts of a concatenation"},
	{Name: "place-parts", Run: placeParts, Summary: "Let convolutions write straight into the concatenation of their channels"},
	{Name: "fuse-elementwise", Run: fuseElementwise, Summary: "Make one pass over memory of each chain of elementwise ops"},
}

var builtinPipelines = []Description{
	{Name: "simplify", Summary: "Inline, freeze, fold and tidy one function",
		Pipeline: "inline{force=true},remove-identities,freeze-variables,remove-identities,remove-dead,fold-switches," +
			"remove-identities,sink-constants,fold-shapes,merge-duplicates,simplify-ops,remove-identities,remove-dead"},
	{Name: "optimize", Summary: "All rewrites that leave only TensorFlow's own ops",
		Pipeline: "simplify,choose-branches,optimize-bodies"},
	{Name: "specialize", Summary: "Fold what follows from the shapes of the arguments",
		Pipeline: "fold-shapes,remove-dead"},
	{Name: "fuse", Summary: "All fusions into kfrt's own ops",
		Pipeline: "fuse-bodies,restore-dilations,fuse-activations,fuse-layer-norms,fuse-softmaxes,fuse-attention,fuse-cells," +
			"fuse-products,fuse-epilogues,fuse-squeeze-excite,fuse-scale-shifts,fuse-padding,hoist-strides,hoist-pooling," +
			"fuse-bottlenecks,fuse-dense-stacks,fuse-joins,place-parts,fuse-elementwise,simplify-ops,remove-dead"},
}

func init() {
	for _, pass := range builtinPasses {
		run := pass.Run
		pass.Run = func(c *Context, f *graph.Function) error {
			if !isConcrete(f) {
				return nil
			}
			return run(c, f)
		}
		Register(pass)
	}
	for _, pipeline := range builtinPipelines {
		must(defaultRegistry.RegisterPipeline(pipeline.Name, pipeline.Summary, pipeline.Pipeline))
	}
	Schedule(PostRewrite, 100, "optimize")
	Schedule(PostRewrite, 200, "fuse")
}

func removeDead(_ *Context, f *graph.Function) error {
	f.RemoveDead()
	return nil
}
