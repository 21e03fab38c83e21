package shapes

import (
	"math"
	"slices"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/tensor"
)

// nestedVisits bounds the nodes of branches and loop bodies that one Solver looks at, since nesting
// multiplies them. Past it, nothing is known of a nested function's results.
const nestedVisits = 1 << 20

// Solver owns the symbols that facts share. It serves one goroutine.
type Solver struct {
	// products lists the symbols of each product. A symbol is the index of the product of itself alone.
	products     [][]int
	productIndex map[string]int
	broadcasts   map[[2]Dim]Dim

	function    func(opmeta.Func) *graph.Function
	spareVisits int
}

// NewSolver returns a solver that looks into branches and loops through function, which returns
// nil for one that is malformed or recursive.
func NewSolver(function func(opmeta.Func) *graph.Function) *Solver {
	return &Solver{
		products: [][]int{nil}, productIndex: map[string]int{}, broadcasts: map[[2]Dim]Dim{},
		function: function, spareVisits: nestedVisits,
	}
}

// Declare returns the fact of a tensor that is known to have a shape.
func (s *Solver) Declare(shape tensor.PartialShape) Fact { return s.settle(partialFact(shape)) }

func partialFact(shape tensor.PartialShape) Fact {
	return sizesFact(knownDims(shape.Dims), shape.KnownRank)
}

// sizesFact describes a shape given as numbers, of which the negative ones stand for any size.
func sizesFact(sizes []Dim, ranked bool) Fact {
	fact := Fact{Dims: slices.Clone(sizes), Ranked: ranked}
	for i, d := range sizes {
		if !d.isSize() {
			fact.Dims[i] = Unknown
		}
	}
	return fact
}

// settle gives a symbol to each size that a rule could not work out.
func (s *Solver) settle(fact Fact) Fact {
	if len(fact.Dims) > tensor.MaxRank {
		return Fact{}
	}
	if slices.ContainsFunc(fact.Dims, func(d Dim) bool { return !d.isSize() }) {
		fact.Dims = slices.Clone(fact.Dims)
		for i, d := range fact.Dims {
			fact.Dims[i] = s.size(d)
		}
	}
	return fact
}

// Table holds the facts of one function's outputs. They stay true while rewrites keep each
// output's value, and a node that is added later is inferred when it is first asked about.
type Table struct {
	*Solver
	args  []Fact
	facts map[*graph.Node][]Fact
}

// NewTable returns an empty table for a function whose first arguments are described by args.
func (s *Solver) NewTable(args []Fact) *Table {
	return &Table{Solver: s, args: args, facts: map[*graph.Node][]Fact{}}
}

// Of returns what is known of an output. Asking in topological order keeps the recursion shallow.
func (t *Table) Of(value graph.Output) Fact {
	if value.Node == nil {
		return Fact{}
	}
	facts, ok := t.facts[value.Node]
	if !ok {
		facts = t.infer(value.Node)
	}
	if value.Index >= len(facts) {
		return Fact{}
	}
	return facts[value.Index]
}

// Visit infers n anew from its inputs.
func (t *Table) Visit(n *graph.Node) { t.infer(n) }

func (t *Table) infer(n *graph.Node) []Fact {
	t.facts[n] = nil
	// Only a node with a signature has had its inputs and attributes verified.
	if n.Meta() == nil {
		return nil
	}
	var facts []Fact
	if rule := rules[n.Op()]; rule != nil {
		facts = []Fact{rule(site{t, n})}
	} else if rule := listRules[n.Op()]; rule != nil {
		facts = rule(site{t, n})
	}
	for i, fact := range facts {
		facts[i] = t.settle(fact)
		if fact.Values != nil && !holdsValues(n.Output(i).DType(), fact.Values) {
			facts[i].Values = nil
		}
	}
	t.facts[n] = facts
	return facts
}

// holdsValues reports whether a tensor of this dtype keeps the values exactly.
func holdsValues(dtype tensor.DType, values []Dim) bool {
	wraps := func(d Dim) bool { return d.number < math.MinInt32 || d.number > math.MaxInt32 }
	return dtype == tensor.Int64 || dtype == tensor.Int32 && !slices.ContainsFunc(values, wraps)
}

// site is a node whose outputs a rule infers.
type site struct {
	*Table
	node *graph.Node
}

func (s site) in(i int) Fact { return s.Of(s.node.Input(i)) }

func (s site) inputs() []Fact {
	facts := make([]Fact, s.node.NumInputs())
	for i := range facts {
		facts[i] = s.in(i)
	}
	return facts
}

func (s site) intAttr(name string) int {
	return int(max(math.MinInt32, min(s.node.Attr(name).GetI(), math.MaxInt32)))
}

func (s site) intsAttr(name string) []int {
	var ints []int
	if s.node.Attrs().Get(name, &ints) != nil {
		return nil
	}
	return ints
}

func (s site) shapeAttr(name string) Fact {
	var shape tensor.PartialShape
	if s.node.Attrs().Get(name, &shape) != nil {
		return Fact{}
	}
	return partialFact(shape)
}

// rules holds the ops whose first output is inferred, and listRules those with several.
var (
	rules     = map[string]func(site) Fact{}
	listRules = map[string]func(site) []Fact{}
)

func register(rule func(site) Fact, ops ...string) {
	for _, op := range ops {
		rules[op] = rule
	}
}
