package graph

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// Builder writes a function in Go. It names the nodes and infers their type attributes, and leaves
// every error to [Builder.Build], so that calls can nest like expressions.
type Builder struct {
	*draft
	// The rest applies to each node that this view of the draft makes.
	name  string
	attrs opmeta.Attrs
	after []*Node
}

// draft is what a Builder shares with the views derived from it.
type draft struct {
	function *Function
	err      error
}

// NewBuilder starts a function. The library, which may be nil as for [New], gives the ops that it can use.
func NewBuilder(name string, library *Library) Builder {
	return Builder{draft: &draft{function: NewFunction(name, library)}}
}

// Named returns a view of the builder whose nodes have this name instead of their op's.
func (b Builder) Named(name string) Builder {
	b.name = name
	return b
}

// With returns a view of the builder whose nodes get an attribute, of any type that [opmeta.Value] takes.
func (b Builder) With(attr string, value any) Builder {
	b.attrs = withAttr(b.attrs, attr, opmeta.Value(value))
	return b
}

// After returns a view of the builder whose nodes wait for these.
func (b Builder) After(nodes ...*Node) Builder {
	b.after = slices.Concat(b.after, nodes)
	return b
}

// Arg appends an argument.
func (b Builder) Arg(name string, dtype tensor.DType) Output {
	if name == "" || b.function.checkNewName(name) != nil {
		b.fail("argument %d needs a name of its own, not %q", len(b.function.Args), name)
	}
	return b.function.AddArg(name, dtype).Output(0)
}

// Const adds a constant, which must never change afterwards.
func (b Builder) Const(value *tensor.Tensor) Output {
	n := b.Node("Const")
	n.SetConst(value)
	return n.Output(0)
}

// Op adds a node and returns its first output.
func (b Builder) Op(op string, inputs ...Output) Output { return b.Node(op, inputs...).Output(0) }

// Node adds a node, for an op with several outputs or none.
func (b Builder) Node(op string, inputs ...Output) *Node {
	// An op's name can start with an underscore, but in TensorFlow a node's cannot.
	name := cmp.Or(b.name, strings.TrimLeft(op, "_"))
	if !b.owns(op, inputs, b.after) {
		return b.function.Add(name, op, b.attrs)
	}
	n := b.function.Add(name, op, b.attrs, inputs...)
	n.AddControlInputs(b.after...)
	if n.Meta() == nil && b.err == nil {
		b.err = status.Errorf(status.NotFound, "function %q: there is no op or function %q", b.function.Name, op)
	}
	return n
}

// Call adds a call. Like the functions given to If, Case and While, the callee and its own library join
// the builder's, unless that has functions of those names. The node refers to the callee by name.
func (b Builder) Call(callee *Function, args ...Output) *Node {
	return b.With("f", b.refer(callee)).With("Tout", callee.RetTypes()).Node("StatefulPartitionedCall", args...)
}

// If adds a node that calls one of two functions with args.
func (b Builder) If(predicate Output, then, otherwise *Function, args ...Output) *Node {
	b = b.With("then_branch", b.refer(then)).With("else_branch", b.refer(otherwise)).With("Tout", then.RetTypes())
	return b.Node("If", append([]Output{predicate}, args...)...)
}

// Case adds a node that calls branches[index] with args, or the last branch if there is no such one.
func (b Builder) Case(index Output, branches []*Function, args ...Output) *Node {
	refs := make([]opmeta.Func, len(branches))
	for i, branch := range branches {
		refs[i] = b.refer(branch)
		b = b.With("Tout", branch.RetTypes())
	}
	return b.With("branches", refs).Node("Case", append([]Output{index}, args...)...)
}

// While adds a loop that replaces its values with body(values) for as long as cond(values) holds.
func (b Builder) While(cond, body *Function, values ...Output) *Node {
	return b.With("cond", b.refer(cond)).With("body", b.refer(body)).Node("While", values...)
}

func (b Builder) refer(f *Function) opmeta.Func {
	if library := b.function.library; !library.Has(f.Name) && b.err == nil {
		b.err = library.Add(f)
		if f.library != library {
			library.adopt(f.library)
		}
	}
	return opmeta.Func{Name: f.Name}
}

// Return appends a result.
func (b Builder) Return(name string, value Output) {
	if name == "" || slices.Contains(declaredNames(b.function.Rets), name) {
		b.fail("result %d needs a name of its own, not %q", len(b.function.Rets), name)
	}
	if b.owns(name, []Output{value}, nil) {
		b.function.AddRet(name, value)
	}
}

// Effect makes a node a control result, so that a call is not over until it has run.
func (b Builder) Effect(n *Node) {
	if b.owns("a control result", nil, []*Node{n}) {
		b.function.AddControlRet("effect", n)
	}
}

// Build returns the function, once it is verified, or the first error made in writing it.
func (b Builder) Build() (*Function, error) {
	if b.function.Name == "" {
		return nil, status.Errorf(status.InvalidArgument, "a function has no name")
	}
	if b.err == nil {
		b.err = b.function.Verify()
	}
	if b.err != nil {
		return nil, b.err
	}
	return b.function, nil
}

// owns reports whether the values and the nodes were made by this builder, and fails if not.
func (b Builder) owns(user string, values []Output, nodes []*Node) bool {
	isForeign := func(n *Node) bool { return n == nil || n.graph != b.function.Graph }
	if slices.ContainsFunc(nodes, isForeign) || slices.ContainsFunc(values, func(o Output) bool { return isForeign(o.Node) }) {
		b.fail("%q uses a value that is not of this function", user)
		return false
	}
	return true
}

func (b Builder) fail(format string, args ...any) {
	if b.err == nil {
		b.err = status.Annotate(status.Errorf(status.InvalidArgument, format, args...), "function %q", b.function.Name)
	}
}
