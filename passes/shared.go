package passes

import (
	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/passes/internal/shapes"
)

// shared is what the passes of one run have in common, across the functions that they visit.
type shared struct {
	registry *Registry
	kernels  *fallback.Registry
	calls    *callGraph
	solver   *shapes.Solver
	// origins gives, for each specialised function, the name of the one that it was made from.
	origins map[string]string
	// spareNodes and spareBytes are what is left of the limits.
	spareNodes, spareBytes int
}

func newShared(registry *Registry, library *graph.Library, config Config) *shared {
	s := &shared{
		registry: registry, kernels: fallback.Default(), calls: newCallGraph(library), origins: map[string]string{},
		spareNodes: config.Limits.InlinedNodes, spareBytes: config.Limits.FoldedBytes,
	}
	if config.Environment != nil && config.Environment.Kernels != nil {
		s.kernels = config.Environment.Kernels
	}
	s.solver = shapes.NewSolver(func(ref opmeta.Func) *graph.Function {
		if callee := s.calls.find(ref); callee.canExpand() {
			return callee.function
		}
		return nil
	})
	return s
}
