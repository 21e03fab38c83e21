package rewrite

import (
	"fmt"
	"maps"
	"slices"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/opmeta"
)

// Functional is a conditional or a loop, with copies of its functions that are being specialised for it.
type Functional struct {
	*Rewriter
	Node *graph.Node
	// Functions holds a loop's condition and body, or the branches in the order of their attributes.
	Functions []*graph.Function
	// Arguments holds the value of each of their arguments.
	Arguments []graph.Output
	// Outputs gives, for each result, which output of Node it is, or -1.
	Outputs []int
}

// AtEachFunctional makes a pass that lets change work on each conditional and loop.
func AtEachFunctional(change func(*Functional) error) Pass {
	return func(c *Context, f *graph.Function) error {
		if !slices.ContainsFunc(f.Nodes(), IsFunctional) || c.Depth >= maxCallDepth {
			return nil
		}
		r, order, err := NewRewriter(c, f)
		if err != nil {
			return err
		}
		// Users come first, so that a result that only dropped work needed is dropped in turn.
		for _, n := range slices.Backward(order) {
			if !IsFunctional(n) || n.IsRemoved() || r.framed[n.ID()] {
				continue
			}
			if s := openFunctional(r, n); s != nil {
				if err := change(s); err != nil {
					return err
				}
				if err := s.close(); err != nil {
					return err
				}
			}
		}
		return nil
	}
}

// IsFunctional reports whether n is a conditional or a loop.
func IsFunctional(n *graph.Node) bool { return IsLoop(n) || IsConditional(n) }

// functionAttrs names the attributes that hold the functions of a conditional or a loop.
func functionAttrs(n *graph.Node) []string {
	switch {
	case IsLoop(n):
		return []string{"cond", "body"}
	case n.Is("If", "StatelessIf"):
		return []string{"else_branch", "then_branch"}
	}
	return []string{"branches"}
}

// NestedFunctions returns a loop's condition and body, or a conditional's branches by index.
func NestedFunctions(n *graph.Node) []opmeta.Func {
	var refs []opmeta.Func
	for _, name := range functionAttrs(n) {
		list := n.Attr(name).GetList().GetFunc()
		if single := n.Attr(name).GetFunc(); single != nil {
			list = append(list, single)
		}
		for _, ref := range list {
			refs = append(refs, opmeta.Func{Name: ref.GetName(), Attrs: ref.GetAttr()})
		}
	}
	return refs
}

// openFunctional returns nil if n's functions cannot be copied, or the limit has no room for them.
func openFunctional(r *Rewriter, n *graph.Node) *Functional {
	s := &Functional{Rewriter: r, Node: n, Arguments: slices.Clone(n.Inputs())}
	if IsConditional(n) {
		s.Arguments = s.Arguments[1:]
	}
	for _, ref := range NestedFunctions(n) {
		callee := r.Calls.Find(ref)
		if !r.MayCopy(callee) {
			return nil
		}
		s.Functions = append(s.Functions, callee.Function.Clone())
	}
	for i := range n.NumOutputs() {
		s.Outputs = append(s.Outputs, i)
	}
	return s
}

// Condition returns a loop's condition.
func (s *Functional) Condition() *graph.Function { return s.Functions[0] }

// Body returns a loop's body.
func (s *Functional) Body() *graph.Function { return s.Functions[1] }

// ArgumentFacts returns what holds of the arguments whenever one of the functions is called.
func (s *Functional) ArgumentFacts() []opmeta.Fact {
	facts := make([]opmeta.Fact, len(s.Arguments))
	for i, input := range s.Arguments {
		facts[i] = s.Of(input)
	}
	if IsLoop(s.Node) {
		return s.LoopVariables(facts, func(args []opmeta.Fact) []opmeta.Fact { return s.Results(s.Body(), args) })
	}
	return facts
}

// RunInside applies a pipeline to each of the functions.
func (s *Functional) RunInside(pipeline string, args []opmeta.Fact) error {
	for _, f := range s.Functions {
		if err := s.RunOn(f, pipeline, args); err != nil {
			return err
		}
	}
	return nil
}

// close adds the functions to the library under new names, and makes the node run them.
func (s *Functional) close() error {
	n, library := s.Node, s.Function.Library()
	refs := make([]opmeta.Func, len(s.Functions))
	for i, f := range s.Functions {
		base := f.Name
		if original, ok := s.Calls.origins[base]; ok {
			base = original
		}
		for library.Has(f.Name) {
			f.Name = fmt.Sprintf("%s_specialized_%d", base, len(s.Calls.origins))
			s.Calls.origins[f.Name] = base
		}
		f.Attrs = nil // They describe the arguments as they were.
		if err := library.Add(f); err != nil {
			return err
		}
		refs[i] = opmeta.Func{Name: f.Name}
	}

	attrs, inputs := maps.Clone(n.Attrs()), s.Arguments
	for i, name := range functionAttrs(n) {
		if name == "branches" {
			attrs.Set(name, refs)
		} else {
			attrs.Set(name, refs[i])
		}
	}
	for _, stale := range []string{"output_shapes", "_output_shapes", "_read_only_resource_inputs", "_num_original_outputs"} {
		delete(attrs, stale)
	}
	last := s.Functions[len(s.Functions)-1]
	if IsLoop(n) {
		attrs.Set("T", last.ArgTypes())
	} else {
		attrs.Set("Tin", last.ArgTypes())
		attrs.Set("Tout", last.RetTypes())
		inputs = append([]graph.Output{n.Input(0)}, inputs...)
	}
	position := make(map[int]int, len(s.Outputs))
	for now, before := range s.Outputs {
		position[before] = now
	}
	for _, use := range n.Uses() {
		use.Node.SetInput(use.Input, n.Output(position[use.Source().Index]))
	}
	op := n.Op()
	if n.IsStateful() && !s.HasEffects() {
		op = "Stateless" + op
	}
	Replace(n, op, attrs, inputs...)
	s.Visit(n)
	return nil
}

// HasEffects reports whether one of the functions has a side effect.
func (s *Functional) HasEffects() bool {
	return slices.ContainsFunc(s.Functions, func(f *graph.Function) bool { return slices.ContainsFunc(f.Nodes(), IsEffect) })
}

// IsEffect reports whether a call runs n whichever results are wanted.
func IsEffect(n *graph.Node) bool { return n.IsStateful() && !n.Is(graph.OpArg, graph.OpRetval) }

// keepOnly removes the arguments or results that are not marked, and numbers the others again.
func keepOnly(f *graph.Function, nodes []*graph.Node, kept []bool) []*graph.Node {
	var dropped []*graph.Node
	for i, n := range nodes {
		if !kept[i] {
			dropped = append(dropped, n)
		} else if len(dropped) > 0 {
			n.SetAttr("index", i-len(dropped))
		}
	}
	f.Remove(dropped...)
	return marked(nodes, kept)
}

func marked[T any](items []T, kept []bool) []T {
	var result []T
	for i, item := range items {
		if kept[i] {
			result = append(result, item)
		}
	}
	return result
}

// DropResults removes from the functions the results that are not marked.
func (s *Functional) DropResults(functions []*graph.Function, kept []bool) {
	for _, f := range functions {
		f.Rets = keepOnly(f, f.Rets, kept)
		f.RemoveDead()
	}
	s.Outputs = marked(s.Outputs, kept)
}

// DropArguments removes the arguments that are not marked, which nothing may use.
func (s *Functional) DropArguments(kept []bool) {
	for _, f := range s.Functions {
		f.Args = keepOnly(f, f.Args, kept)
	}
	s.Arguments = marked(s.Arguments, kept)
}

// UsedResults marks the results that the outer function reads.
func (s *Functional) UsedResults() []bool {
	read := make([]bool, s.Node.NumOutputs())
	for _, use := range s.Node.Uses() {
		read[use.Source().Index] = true
	}
	used := make([]bool, len(s.Outputs))
	for i, output := range s.Outputs {
		used[i] = output >= 0 && read[output]
	}
	return used
}
