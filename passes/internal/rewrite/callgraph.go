package rewrite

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

// CallGraph imports, checks and measures each function of a library once.
type CallGraph struct {
	library *graph.Library
	callees map[string]*Callee
	// open counts the functions that are being measured.
	open          int
	instanceBytes int
	// size counts the nodes of the functions that have been found, except those that passes have made.
	size int
	// origins gives, for each specialised function, the name of the one that it was made from.
	origins map[string]string
}

// Callee is what passes know about an instantiated function.
type Callee struct {
	// Function must not be changed. It is nil if it is missing or malformed, which is the executor's to report.
	Function *graph.Function
	// recursive marks at least one function of every cycle, so that expanding the others ends.
	recursive bool
	measuring bool
	// InlinedSize is the number of nodes once its calls are inlined.
	InlinedSize int
}

// NewCallGraph returns a graph that has looked at no function yet.
func NewCallGraph(library *graph.Library) *CallGraph {
	return &CallGraph{library: library, callees: map[string]*Callee{}, origins: map[string]string{}}
}

// Find returns what is known of a function. It is never nil.
func (g *CallGraph) Find(ref opmeta.Func) *Callee {
	key := g.library.InstanceKey(ref)
	if known := g.callees[key]; known != nil {
		known.recursive = known.recursive || known.measuring
		return known
	}
	found := &Callee{}
	g.callees[key] = found
	g.instanceBytes += len(key) - len(ref.Name)
	if key != ref.Name && g.instanceBytes > maxInstanceBytes {
		return found
	}
	f, err := g.library.Instantiate(ref)
	if err != nil || !IsConcrete(f) || f.Verify() != nil {
		return found
	}
	found.Function = f
	if _, isCopy := g.origins[ref.Name]; !isCopy {
		g.size += f.Len()
	}
	if g.open >= maxCallDepth {
		found.recursive = true // For all we know.
		return found
	}
	found.measuring = true
	g.open++
	found.InlinedSize = f.Len() + g.Growth(f)
	g.open--
	found.measuring = false
	return found
}

// Function implements [infer.Program].
func (g *CallGraph) Function(ref opmeta.Func) *graph.Function {
	if callee := g.Find(ref); callee.CanExpand() {
		return callee.Function
	}
	return nil
}

// Size implements [infer.Program].
func (g *CallGraph) Size() int { return g.size }

// Growth returns how many nodes inlining adds to f, or a number past every limit.
func (g *CallGraph) Growth(f *graph.Function) int {
	total := 0
	for _, n := range f.Nodes() {
		for _, ref := range n.Functions() {
			g.Find(ref) // Cycles can pass through branches and loops too.
		}
		if ref, isCall := n.Callee(); isCall && g.Find(ref).CanExpand() {
			total = min(total+g.Find(ref).InlinedSize, math.MaxInt/4)
		}
	}
	return total
}

// CanExpand reports whether a copy of the function can take the place of a reference to it.
func (c *Callee) CanExpand() bool { return c.Function != nil && !c.recursive }

// IsConcrete reports whether f's edges and attributes are all known, as rewriting needs.
func IsConcrete(f *graph.Function) bool {
	for _, n := range f.Nodes() {
		if n.IsSymbolic() {
			return false
		}
	}
	return !f.IsGeneric()
}
