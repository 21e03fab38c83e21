package passes

import (
	"iter"
	"slices"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/passes/internal/shapes"
	"github.com/kfrt/kfrt/tensor"
)

// rewriter applies a local rule to each node of a function. A rule rewrites the last node of its
// pattern in place, so that node keeps its name, its users and what is known of its value.
type rewriter struct {
	*Context
	*shapes.Table
	f *graph.Function
	// framed marks, by ID, the nodes inside TensorFlow 1 loops.
	framed []bool
	// anchor is what new constants must wait for, while a rule works on such a node.
	anchor *graph.Node
}

// newRewriter also returns the nodes in topological order.
func newRewriter(c *Context, f *graph.Function) (*rewriter, []*graph.Node, error) {
	order, err := f.Order()
	if err != nil {
		return nil, nil, err
	}
	r := &rewriter{Context: c, Table: c.shared.solver.NewTable(c.args), f: f, framed: inLoopFrames(f, order)}
	for _, n := range order {
		r.Visit(n)
	}
	return r, order, nil
}

// atEach makes a pass that tries a rule at each node with one of these ops, inputs first.
func atEach(rule func(*rewriter, *graph.Node), ops ...string) func(*Context, *graph.Function) error {
	return visiting(slices.All, rule, ops)
}

// atEachBackward is atEach for a rule that gathers all it can from the last node of its pattern.
func atEachBackward(rule func(*rewriter, *graph.Node), ops ...string) func(*Context, *graph.Function) error {
	return visiting(slices.Backward, rule, ops)
}

func visiting(direction func([]*graph.Node) iter.Seq2[int, *graph.Node], rule func(*rewriter, *graph.Node), ops []string,
) func(*Context, *graph.Function) error {
	applies := func(n *graph.Node) bool { return n.Is(ops...) && !n.IsRemoved() && n.Meta() != nil }
	return func(c *Context, f *graph.Function) error {
		if !slices.ContainsFunc(f.Nodes(), applies) {
			return nil
		}
		r, order, err := newRewriter(c, f)
		if err != nil {
			return err
		}
		anchors := findAnchors(f, order)
		for _, n := range direction(order) {
			if r.anchor = anchors[n.ID()]; applies(n) && (r.anchor != nil || !r.framed[n.ID()]) {
				rule(r, n)
			}
		}
		return nil
	}
}

// add adds a node that is named after the node it serves, and returns its first output.
func (r *rewriter) add(user *graph.Node, role, op string, attrs opmeta.Attrs, inputs ...graph.Output) graph.Output {
	n := r.f.Add(user.Name()+"/"+role, op, attrs, inputs...)
	n.AddControlInputs(user.ControlInputs()...)
	return n.Output(0)
}

// constant adds a Const that is named after the node it serves.
func (r *rewriter) constant(user *graph.Node, role string, value *tensor.Tensor) graph.Output {
	n := r.f.AddConst(user.Name()+"/"+role, value)
	if r.anchor != nil {
		n.AddControlInputs(r.anchor)
	}
	return n.Output(0)
}

// replace gives root another op and other inputs, and removes the nodes that only root needed.
// It then waits for all that they waited for.
func (r *rewriter) replace(root *graph.Node, op string, attrs opmeta.Attrs, inputs ...graph.Output) {
	pending := slices.Clone(root.Inputs())
	root.Rewrite(op, attrs, inputs...)
	for len(pending) > 0 {
		n := pending[len(pending)-1].Node
		pending = pending[:len(pending)-1]
		if n.IsRemoved() {
			continue
		}
		if n.Is("Const") {
			root.AddControlInputs(n.ControlInputs()...)
		}
		if n.IsUnused() && !n.IsStateful() && !isDataflow(n) {
			root.AddControlInputs(n.ControlInputs()...)
			pending = append(pending, n.Inputs()...)
			r.f.Remove(n)
		}
	}
}

// bypass makes the users of n read value instead.
func (r *rewriter) bypass(n *graph.Node, value graph.Output) {
	r.replace(n, "Identity", nil, value)
	if !hasControlEdges(n) && !value.IsRef() {
		n.ReplaceWith([]graph.Output{value}, nil)
	}
}

// canRun reports whether the environment has an op's signature and a kernel for it.
func (r *rewriter) canRun(op string) bool {
	_, registered := r.f.Library().Ops().Lookup(op)
	return registered && r.Environment != nil && len(r.shared.kernels.Kernels(op)) > 0
}

func isConstant(value graph.Output) bool { return value.Constant() != nil }

// isNoPlainConstant reports whether a kernel may not get to see value when it is constructed.
func isNoPlainConstant(value graph.Output) bool {
	return len(value.Node.ControlInputs()) > 0 || !isConstant(value)
}

func int32Vector(values ...int) *tensor.Tensor {
	elements := make([]int32, len(values))
	for i, value := range values {
		elements[i] = int32(value)
	}
	return tensor.Vector(elements...)
}

// attrsOf builds attributes from alternating names and values.
func attrsOf(pairs ...any) opmeta.Attrs {
	attrs := opmeta.Attrs{}
	for i := 0; i < len(pairs); i += 2 {
		attrs.Set(pairs[i].(string), pairs[i+1])
	}
	return attrs
}
