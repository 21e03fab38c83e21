package passes

import (
	"math"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/opmeta"
)

const (
	// maxCallDepth is how deep passes expand calls, branches and loops. What lies deeper stays as it is.
	maxCallDepth = 200
	// maxInstanceBytes bounds the attributes of all instances of generic functions together. Functions
	// that pass each other on as attributes can have instances without end.
	maxInstanceBytes = 1 << 20
)

// callGraph imports, checks and measures each function of a library once.
type callGraph struct {
	library *graph.Library
	callees map[string]*callee
	// open counts the functions that are being measured.
	open          int
	instanceBytes int
}

// callee is what passes know about an instantiated function.
type callee struct {
	// function must not be changed. It is nil if it is missing or malformed, which is the executor's to report.
	function *graph.Function
	// recursive marks at least one function of every cycle, so that expanding the others ends.
	recursive bool
	measuring bool
	// inlinedSize is the number of nodes once its calls are inlined.
	inlinedSize int
}

func newCallGraph(library *graph.Library) *callGraph {
	return &callGraph{library: library, callees: map[string]*callee{}}
}

func (g *callGraph) find(ref opmeta.Func) *callee {
	key := g.library.InstanceKey(ref)
	if known := g.callees[key]; known != nil {
		known.recursive = known.recursive || known.measuring
		return known
	}
	found := &callee{}
	g.callees[key] = found
	if g.instanceBytes += len(key) - len(ref.Name); key != ref.Name && g.instanceBytes > maxInstanceBytes {
		return found
	}
	f, err := g.library.Instantiate(ref)
	if err != nil || !isConcrete(f) || f.Verify() != nil {
		return found
	}
	found.function = f
	if g.open >= maxCallDepth {
		found.recursive = true // For all we know.
		return found
	}
	found.measuring = true
	g.open++
	found.inlinedSize = f.Len() + g.growth(f)
	g.open--
	found.measuring = false
	return found
}

// growth returns how many nodes inlining adds to f, or a number past every limit.
func (g *callGraph) growth(f *graph.Function) int {
	total := 0
	for _, n := range f.Nodes() {
		for _, ref := range n.Functions() {
			g.find(ref) // Cycles can pass through branches and loops too.
		}
		if ref, isCall := n.Callee(); isCall && g.find(ref).canExpand() {
			total = min(total+g.find(ref).inlinedSize, math.MaxInt/4)
		}
	}
	return total
}

// canExpand reports whether a copy of the function can take the place of a reference to it.
func (c *callee) canExpand() bool { return c.function != nil && !c.recursive }

// isConcrete reports whether f's edges and attributes are all known, as rewriting needs.
func isConcrete(f *graph.Function) bool {
	for _, n := range f.Nodes() {
		if n.IsSymbolic() {
			return false
		}
	}
	return !f.IsGeneric()
}
