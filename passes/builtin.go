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
	{Name: "merge-duplicates", Run: mergeDuplicates, Summary: "Compute common subexpressions once"},
	{Name: "simplify-ops", Run: simplifyOps, Summary: "Remove reshapes, transposes, casts and scalings that change nothing"},
	{Name: "choose-branches", Run: chooseBranches, Summary: "Replace an If or a Case with a constant predicate by its branch"},
	{Name: "optimize-bodies", Run: optimizeBodies, Summary: "Specialise branches and loops: sink constants, hoist invariants, drop what is unused"},
}

var builtinPipelines = []Description{
	{Name: "simplify", Summary: "Inline, freeze, fold and tidy one function",
		Pipeline: "inline{force=true},remove-identities,freeze-variables,remove-identities,remove-dead,fold-switches," +
			"remove-identities,fold-shapes,merge-duplicates,simplify-ops,remove-identities,remove-dead"},
	{Name: "optimize", Summary: "All rewrites that leave only TensorFlow's own ops",
		Pipeline: "simplify,choose-branches,optimize-bodies"},
	{Name: "specialize", Summary: "Fold what follows from the shapes of the arguments",
		Pipeline: "fold-shapes,remove-dead"},
	{Name: "fuse", Summary: "All fusions into kfrt's own ops", Pipeline: "remove-dead"},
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
