// Package infer works out what can be known of a function's tensors before it runs, from the shape functions
// that its ops declare.
//
// Only constants, and what the caller guarantees of the arguments, are trusted: never the shapes that a file
// declares. A fact holds whenever its tensor is computed. It does not say that the node succeeds.
package infer

import (
	"math"
	"slices"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/tensor"
)

// Nesting multiplies the visits to the nodes of branches and loop bodies. They are bounded for each node of the
// program, so that compiling stays linear. Past a bound, nothing is known of a nested function's results.
const visitsPerTable, visitsPerSolver = 64, 2048

// maxOutputs bounds the outputs of a node that gets facts.
const maxOutputs = 1 << 12

// Program is the functions that a solver may look into.
type Program interface {
	// Function returns nil for one that is malformed or recursive.
	Function(opmeta.Func) *graph.Function
	// Size counts the nodes of the functions that have been asked for, and of those that they call.
	Size() int
}

// Solver owns the symbols that the facts of several functions share. It serves one goroutine.
type Solver struct {
	*opmeta.Symbols
	program Program
	// visits counts the nested nodes that have been visited, and visitsAtStart those before the latest table.
	visits, visitsAtStart int
}

// NewSolver returns a solver that looks into the branches and loops of a program.
func NewSolver(program Program) *Solver {
	return &Solver{Symbols: opmeta.NewSymbols(), program: program}
}

// Declare returns the facts of tensors that are known to have these shapes.
func (s *Solver) Declare(shapes ...tensor.PartialShape) []opmeta.Fact {
	facts := make([]opmeta.Fact, len(shapes))
	for i, shape := range shapes {
		facts[i] = s.Settle(opmeta.FactOfShape(shape))
	}
	return facts
}

// Results describes the results of a function, which may be nil. It returns nil if it cannot.
func (s *Solver) Results(f *graph.Function, args []opmeta.Fact) []opmeta.Fact {
	if f == nil {
		return nil
	}
	size := max(s.program.Size(), f.Len())
	if s.visits/visitsPerSolver > size || (s.visits-s.visitsAtStart)/visitsPerTable > size {
		return nil
	}
	s.visits += f.Len()
	order, err := f.Order()
	if err != nil {
		return nil
	}
	table := s.newTable(args)
	table.Visit(order...)
	facts := make([]opmeta.Fact, len(f.Rets))
	for i, ret := range f.Rets {
		facts[i] = table.Of(ret.Input(0))
	}
	return facts
}

func (s *Solver) resultsOf(ref opmeta.Func, args []opmeta.Fact) []opmeta.Fact {
	return s.Results(s.program.Function(ref), args)
}

// Table holds the facts of one function's outputs. They stay true while rewrites keep each output's value,
// and a node that is added later is inferred when it is first asked about.
type Table struct {
	*Solver
	args  []opmeta.Fact
	facts map[*graph.Node][]opmeta.Fact
}

// NewTable returns an empty table for a function whose first arguments are described by args.
func (s *Solver) NewTable(args []opmeta.Fact) *Table {
	s.visitsAtStart = s.visits
	return s.newTable(args)
}

func (s *Solver) newTable(args []opmeta.Fact) *Table {
	return &Table{Solver: s, args: args, facts: map[*graph.Node][]opmeta.Fact{}}
}

// AddArg describes one more argument, of a function that is still being written.
func (t *Table) AddArg(fact opmeta.Fact) { t.args = append(slices.Clip(t.args), fact) }

// Of returns what is known of an output. Asking in topological order keeps the recursion shallow.
func (t *Table) Of(value graph.Output) opmeta.Fact {
	if value.Node == nil {
		return opmeta.Fact{}
	}
	if _, isVisited := t.facts[value.Node]; !isVisited {
		t.Visit(value.Node)
	}
	facts := t.facts[value.Node]
	if value.Index >= len(facts) {
		return opmeta.Fact{}
	}
	return facts[value.Index]
}

// Inputs returns what is known of each of a node's inputs.
func (t *Table) Inputs(n *graph.Node) []opmeta.Fact {
	facts := make([]opmeta.Fact, n.NumInputs())
	for i, input := range n.Inputs() {
		facts[i] = t.Of(input)
	}
	return facts
}

// Visit infers each node anew from its inputs.
func (t *Table) Visit(nodes ...*graph.Node) {
	for _, n := range nodes {
		t.facts[n] = nil // A cycle meets this.
		facts := slices.Clone(t.infer(n))
		for i, fact := range facts {
			facts[i] = t.Settle(fact)
			if fact.Values != nil && !holdsValues(n.Output(i).DType(), fact.Values) {
				facts[i].Values = nil
			}
		}
		t.facts[n] = facts
	}
}

func (t *Table) infer(n *graph.Node) []opmeta.Fact {
	// Only a node with a signature has had its inputs and attributes verified.
	meta := n.Meta()
	switch {
	case n.Op() == "Const":
		return []opmeta.Fact{opmeta.FactOfTensor(n.Output(0).Constant())}
	case n.Op() == graph.OpArg:
		index := n.Attr("index").GetI()
		if index < 0 || index >= int64(len(t.args)) {
			return nil
		}
		return t.args[index : index+1]
	case meta == nil || n.NumOutputs() > maxOutputs:
		return nil
	case meta.Shapes == nil && meta.Body != nil:
		return t.resultsOf(opmeta.Func{Name: n.Op(), Attrs: n.Attrs()}, t.Inputs(n))
	case meta.Shapes == nil:
		return nil
	}
	c := &opmeta.ShapeContext{
		Symbols: t.Symbols, Attrs: n.Attrs(), Inputs: t.Inputs(n), NumOutputs: n.NumOutputs(), Results: t.resultsOf,
		Constants: make([]*tensor.Tensor, n.NumInputs()),
	}
	for i, input := range n.Inputs() {
		c.Constants[i] = input.Constant()
	}
	return meta.Shapes(c)
}

// holdsValues reports whether a tensor of this dtype keeps the values exactly.
func holdsValues(dtype tensor.DType, values []opmeta.Dim) bool {
	wraps := func(d opmeta.Dim) bool {
		number, isKnown := d.Value()
		return isKnown && (number < math.MinInt32 || number > math.MaxInt32)
	}
	return dtype == tensor.Int64 || dtype == tensor.Int32 && !slices.ContainsFunc(values, wraps)
}
