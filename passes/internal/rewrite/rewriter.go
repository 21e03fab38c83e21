package rewrite

import (
	"slices"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/internal/infer"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/tensor"
)

// Rewriter applies a local rule to each node of a function. A rule rewrites the last node of its
// pattern in place, so that node keeps its name, its users and what is known of its value.
type Rewriter struct {
	*Context
	*infer.Table
	Function *graph.Function
	// framed marks, by ID, the nodes inside TensorFlow 1 loops.
	framed []bool
	// anchor is what new constants must wait for, while a rule works on such a node.
	anchor *graph.Node
}

// NewRewriter also returns the nodes in topological order.
func NewRewriter(c *Context, f *graph.Function) (*Rewriter, []*graph.Node, error) {
	order, err := f.Order()
	if err != nil {
		return nil, nil, err
	}
	r := &Rewriter{Context: c, Table: c.Solver.NewTable(c.Args), Function: f, framed: InLoopFrames(f, order)}
	r.Visit(order...)
	return r, order, nil
}

// Rule is a pass that tries one rewrite at each node that it applies to.
type Rule struct {
	Applies func(n *graph.Node) bool
	Rewrite func(r *Rewriter, n *graph.Node)
	// UsersFirst visits the nodes backward, for a rule that gathers all it can from the last node of its pattern.
	UsersFirst bool
}

// OneOf returns the test for a node with one of these ops.
func OneOf(ops ...string) func(*graph.Node) bool {
	return func(n *graph.Node) bool { return n.Is(ops...) }
}

// Run applies the rule to a function.
func (rule Rule) Run(c *Context, f *graph.Function) error {
	applies := func(n *graph.Node) bool { return !n.IsRemoved() && !n.IsOpaque() && n.Meta() != nil && rule.Applies(n) }
	if !slices.ContainsFunc(f.Nodes(), applies) {
		return nil
	}
	r, order, err := NewRewriter(c, f)
	if err != nil {
		return err
	}
	anchors := findAnchors(f, order)
	if rule.UsersFirst {
		slices.Reverse(order)
	}
	for _, n := range order {
		r.anchor = anchors[n.ID()]
		if !applies(n) || r.anchor == nil && r.framed[n.ID()] {
			continue
		}
		if err := c.Ctx.Err(); err != nil {
			return err
		}
		rule.Rewrite(r, n)
	}
	return nil
}

// Add adds a node that is named after the node it serves, and returns its first output.
func (r *Rewriter) Add(user *graph.Node, role, op string, attrs opmeta.Attrs, inputs ...graph.Output) graph.Output {
	n := r.Function.Add(user.Name()+"/"+role, op, attrs, inputs...)
	n.AddControlInputs(user.ControlInputs()...)
	return n.Output(0)
}

// Constant adds a Const that is named after the node it serves.
func (r *Rewriter) Constant(user *graph.Node, role string, value *tensor.Tensor) graph.Output {
	n := r.Function.AddConst(user.Name()+"/"+role, value)
	if r.anchor != nil {
		n.AddControlInputs(r.anchor)
	}
	return n.Output(0)
}

// Replace gives root another op and other inputs, and removes the nodes that only root needed. It then waits
// for all that they waited for.
func Replace(root *graph.Node, op string, attrs opmeta.Attrs, inputs ...graph.Output) {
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
		if n.IsUnused() && !n.IsStateful() && !IsDataflow(n) {
			root.AddControlInputs(n.ControlInputs()...)
			pending = append(pending, n.Inputs()...)
			root.Graph().Remove(n)
		}
	}
}

// Bypass makes the users of n read value instead.
func (r *Rewriter) Bypass(n *graph.Node, value graph.Output) {
	Replace(n, "Identity", nil, value)
	if !HasControlEdges(n) && !value.IsRef() {
		n.ReplaceWith([]graph.Output{value}, nil)
	}
}

// CanRun reports whether the environment has an op's signature and a kernel for it.
func (r *Rewriter) CanRun(op string) bool {
	_, registered := r.Function.Library().Ops().Lookup(op)
	return registered && len(r.kernels().Kernels(op)) > 0
}
