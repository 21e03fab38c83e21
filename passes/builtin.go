package passes

import "github.com/kfrt/kfrt/graph"

var builtinPasses = []Pass{
	{Name: "inline", Run: inline, Summary: "Replace calls by the bodies of their functions",
		Options: []Option{{Name: "force", Default: false, Summary: "also inline functions marked _noinline"}}},
	{Name: "remove-dead", Run: removeDead, Summary: "Remove nodes that no result or side effect needs"},
}

var builtinPipelines = []Description{
	{Name: "optimize", Summary: "All rewrites that leave only TensorFlow's own ops", Pipeline: "inline{force=true},remove-dead"},
	{Name: "specialize", Summary: "Fold what follows from the arguments' shapes", Pipeline: "remove-dead"},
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
