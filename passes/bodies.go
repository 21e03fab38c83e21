package passes

import (
	"fmt"
	"maps"
	"slices"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/passes/internal/shapes"
)

// nest is a conditional or a loop, with copies of its functions that are being specialised for it.
type nest struct {
	*rewriter
	node *graph.Node
	// functions holds a loop's condition and body, or the branches in the order of their attributes.
	functions []*graph.Function
	// inputs holds the value of each of their arguments.
	inputs []graph.Output
	// outputs gives, for each result, which output of node it is, or -1.
	outputs []int
}

// atEachNest makes a pass that lets change work on each conditional and loop.
func atEachNest(change func(*nest) error) func(*Context, *graph.Function) error {
	return func(c *Context, f *graph.Function) error {
		if !slices.ContainsFunc(f.Nodes(), isNest) || c.depth >= maxCallDepth {
			return nil
		}
		r, order, err := newRewriter(c, f)
		if err != nil {
			return err
		}
		// Users come first, so that a result that only dropped work needed is dropped in turn.
		for _, n := range slices.Backward(order) {
			if !isNest(n) || n.IsRemoved() || r.framed[n.ID()] {
				continue
			}
			if s := openNest(r, n); s != nil {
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

func isNest(n *graph.Node) bool { return isLoop(n) || isConditional(n) }

// functionAttrs names the attributes that hold a nest's functions.
func functionAttrs(n *graph.Node) []string {
	switch {
	case isLoop(n):
		return []string{"cond", "body"}
	case n.Is("If", "StatelessIf"):
		return []string{"else_branch", "then_branch"}
	}
	return []string{"branches"}
}

// nestedFunctions returns a loop's condition and body, or a conditional's branches by index.
func nestedFunctions(n *graph.Node) []opmeta.Func {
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

// openNest returns nil if n's functions cannot be copied, or the limit has no room for them.
func openNest(r *rewriter, n *graph.Node) *nest {
	s := &nest{rewriter: r, node: n, inputs: slices.Clone(n.Inputs())}
	if isConditional(n) {
		s.inputs = s.inputs[1:]
	}
	for _, ref := range nestedFunctions(n) {
		callee := r.shared.calls.find(ref)
		if !callee.canExpand() || callee.inlinedSize > r.shared.spareNodes {
			return nil
		}
		r.shared.spareNodes -= callee.inlinedSize
		s.functions = append(s.functions, callee.function.Clone())
	}
	for i := range n.NumOutputs() {
		s.outputs = append(s.outputs, i)
	}
	return s
}

// argumentFacts returns what holds of the arguments whenever one of the functions is called.
func (s *nest) argumentFacts() []shapes.Fact {
	facts := make([]shapes.Fact, len(s.inputs))
	for i, input := range s.inputs {
		facts[i] = s.Of(input)
	}
	if isLoop(s.node) {
		return s.LoopVariables(s.body(), facts)
	}
	return facts
}

// runInside applies a pipeline to each of the functions.
func (s *nest) runInside(pipeline string, args []shapes.Fact) error {
	for _, f := range s.functions {
		if err := s.runOn(f, pipeline, args); err != nil {
			return err
		}
	}
	return nil
}

// runOn applies a pipeline as part of the current pass.
func (c *Context) runOn(f *graph.Function, pipeline string, args []shapes.Fact) error {
	parsed, err := c.shared.registry.Parse(pipeline)
	if err != nil {
		return err
	}
	inner := *c
	inner.depth, inner.args, inner.ArgShapes = c.depth+1, args, nil
	for _, fact := range args {
		inner.ArgShapes = append(inner.ArgShapes, fact.Partial())
	}
	return parsed.run(inner, f)
}

// close adds the functions to the library under new names, and makes the node run them.
func (s *nest) close() error {
	n, library := s.node, s.f.Library()
	refs := make([]opmeta.Func, len(s.functions))
	for i, f := range s.functions {
		base := f.Name
		if original, ok := s.shared.origins[base]; ok {
			base = original
		}
		for library.Has(f.Name) {
			f.Name = fmt.Sprintf("%s_specialized_%d", base, len(s.shared.origins))
			s.shared.origins[f.Name] = base
		}
		f.Attrs = nil // They describe the arguments as they were.
		if err := library.Add(f); err != nil {
			return err
		}
		refs[i] = opmeta.Func{Name: f.Name}
	}

	attrs, inputs := maps.Clone(n.Attrs()), s.inputs
	for i, name := range functionAttrs(n) {
		if attrs.Set(name, refs[i]); name == "branches" {
			attrs.Set(name, refs)
		}
	}
	for _, stale := range []string{"output_shapes", "_output_shapes", "_read_only_resource_inputs", "_num_original_outputs"} {
		delete(attrs, stale)
	}
	last := s.functions[len(s.functions)-1]
	if isLoop(n) {
		attrs.Set("T", last.ArgTypes())
	} else {
		attrs.Set("Tin", last.ArgTypes())
		attrs.Set("Tout", last.RetTypes())
		inputs = append([]graph.Output{n.Input(0)}, inputs...)
	}
	position := make(map[int]int, len(s.outputs))
	for now, before := range s.outputs {
		position[before] = now
	}
	for _, use := range n.Uses() {
		use.Node.SetInput(use.Input, n.Output(position[use.Source().Index]))
	}
	op := n.Op()
	if n.IsStateful() && !s.hasEffects() {
		op = "Stateless" + op
	}
	s.replace(n, op, attrs, inputs...)
	s.Visit(n)
	return nil
}

func (s *nest) hasEffects() bool {
	return slices.ContainsFunc(s.functions, func(f *graph.Function) bool { return slices.ContainsFunc(f.Nodes(), isEffect) })
}

// isEffect reports whether a call runs n whichever results are wanted.
func isEffect(n *graph.Node) bool { return n.IsStateful() && !n.Is(graph.OpArg, graph.OpRetval) }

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

// dropResults removes from the functions the results that are not marked.
func (s *nest) dropResults(functions []*graph.Function, kept []bool) {
	for _, f := range functions {
		f.Rets = keepOnly(f, f.Rets, kept)
		f.RemoveDead()
	}
	s.outputs = marked(s.outputs, kept)
}

// dropArguments removes the arguments that are not marked, which nothing may use.
func (s *nest) dropArguments(kept []bool) {
	for _, f := range s.functions {
		f.Args = keepOnly(f, f.Args, kept)
	}
	s.inputs = marked(s.inputs, kept)
}

// usedResults marks the results that the outer function reads.
func (s *nest) usedResults() []bool {
	read := make([]bool, s.node.NumOutputs())
	for _, use := range s.node.Uses() {
		read[use.Source().Index] = true
	}
	used := make([]bool, len(s.outputs))
	for i, output := range s.outputs {
		used[i] = output >= 0 && read[output]
	}
	return used
}
