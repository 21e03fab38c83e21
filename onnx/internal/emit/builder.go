package emit

import (
	"slices"
	"strconv"
	"strings"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/internal/infer"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// Value is a tensor of a function that is being written.
type Value = graph.Output

// Attrs holds attributes of any type that [opmeta.Value] takes.
type Attrs map[string]any

// Builder writes one function.
type Builder struct {
	*Session
	function *graph.Function
	facts    *infer.Table
	// origins tells where each symbol was first seen.
	origins map[opmeta.Dim]*origin
	// group is the name of the nodes that are being written.
	group *group

	// Captured lists the values of the enclosing function that are this one's last arguments.
	Captured []Value
	captures map[Value]Value
}

// group is the nodes that one node of the file becomes.
type group struct {
	name  string
	nodes []*graph.Node
}

// NewBuilder starts a function.
func (s *Session) NewBuilder(name string) *Builder {
	return &Builder{
		Session: s, function: graph.NewFunction(name, s.Library), facts: s.NewTable(nil),
		origins: map[opmeta.Dim]*origin{}, group: &group{name: name}, captures: map[Value]Value{},
	}
}

// Nested starts a branch or a loop's body for the node that is being written.
func (b *Builder) Nested(role string) *Builder { return b.NewBuilder(b.group.name + "/" + role) }

// Named gives the nodes that write adds a name. The last one that does more than move elements has just that
// name, and the others have it as a prefix.
func (b *Builder) Named(name string, write func()) {
	outer := b.group
	defer func() { b.group = outer }()
	b.group = &group{name: name}
	write()
	var principal *graph.Node
	for _, n := range b.group.nodes {
		if principal == nil || !onlyMoves(n) || onlyMoves(principal) {
			principal = n
		}
	}
	if principal != nil {
		principal.Rename(name)
	}
}

func onlyMoves(n *graph.Node) bool {
	return n.Has(opmeta.View) || n.Is("Transpose", "Cast", "Shape", "Pack")
}

// Arg appends an argument of which fact holds.
func (b *Builder) Arg(name string, dtype tensor.DType, fact opmeta.Fact) Value {
	b.CountNode()
	b.facts.AddArg(fact)
	arg := b.function.AddArg(name, dtype)
	b.noteSymbols(arg)
	return arg.Output(0)
}

// Args returns the arguments so far.
func (b *Builder) Args() []Value {
	args := make([]Value, len(b.function.Args))
	for i, arg := range b.function.Args {
		args[i] = arg.Output(0)
	}
	return args
}

// Capture returns a value of the enclosing function as one of this function.
func (b *Builder) Capture(outer *Builder, x Value) Value {
	if inner, ok := b.captures[x]; ok {
		return inner
	}
	if constant := x.Constant(); constant != nil {
		b.captures[x] = b.NamedConst(x.Node.Name(), constant)
	} else {
		b.captures[x] = b.Arg(x.Node.Name(), x.DType(), outer.Fact(x))
		b.Captured = append(b.Captured, x)
	}
	return b.captures[x]
}

// Finish returns the function, with these results. They are numbered if names is nil.
func (b *Builder) Finish(names []string, results ...Value) *graph.Function {
	for i, result := range results {
		name := "result_" + strconv.Itoa(i)
		if names != nil {
			name = names[i]
		}
		b.function.AddRet(name, result)
	}
	b.function.RemoveDead()
	Check(b.function.Verify())
	return b.function
}

// Define is [Builder.Finish] for a function that nodes will call, which joins the library under a name of its own.
func (b *Builder) Define(results ...Value) opmeta.Func {
	for base, i := b.function.Name, 1; b.Library.Has(b.function.Name); i++ {
		b.CountNode()
		b.function.Name = base + "_" + strconv.Itoa(i)
	}
	Check(b.Library.Add(b.Finish(nil, results...)))
	return opmeta.Func{Name: b.function.Name}
}

// IsStateful reports whether any node so far has an effect.
func (b *Builder) IsStateful() bool {
	return slices.ContainsFunc(b.function.Nodes(), (*graph.Node).IsStateful)
}

// Fact returns what is known of a value.
func (b *Builder) Fact(x Value) opmeta.Fact { return b.facts.Of(x) }

// Op adds a node with no attributes but those that its inputs imply, and returns its first output.
func (b *Builder) Op(op string, inputs ...Value) Value { return b.OpWith(op, nil, inputs...) }

// OpWith is [Builder.Op] with attributes.
func (b *Builder) OpWith(op string, attrs Attrs, inputs ...Value) Value {
	return b.Node(op, attrs, inputs...)[0]
}

// Node adds a node, and returns all its outputs, or the constants that they are known to be.
func (b *Builder) Node(op string, attrs Attrs, inputs ...Value) []Value {
	n := b.add(op, attrs, inputs)
	outputs := n.Outputs()
	if folded := b.fold(n); folded != nil {
		for i, constant := range folded {
			outputs[i] = b.Const(constant)
		}
		b.function.Remove(n)
		return outputs
	}
	b.keep(n)
	for i, output := range outputs {
		if ints, ok := b.Fact(output).Ints(); ok && output.DType() == tensor.Int64 && !n.IsStateful() {
			outputs[i] = b.Const(Must(IntVector(ints).Reshape(b.Fact(output).Partial().Dims...)))
		}
	}
	return outputs
}

// Unfolded is [Builder.OpWith] for a node that the passes must get to see, even if its inputs are constant.
func (b *Builder) Unfolded(op string, attrs Attrs, inputs ...Value) Value {
	n := b.add(op, attrs, inputs)
	b.keep(n)
	return n.Output(0)
}

func (b *Builder) keep(n *graph.Node) {
	b.group.nodes = append(b.group.nodes, n)
	b.noteSymbols(n)
}

// add adds a node that suits its op's signature, as shape functions require.
func (b *Builder) add(op string, attrs Attrs, inputs []Value) *graph.Node {
	b.CountNode()
	Require(!slices.Contains(inputs, Value{}), "an input is missing")
	values := make(opmeta.Attrs, len(attrs))
	for name, value := range attrs {
		values.Set(name, value)
	}
	n := b.function.Add(b.group.name+"/"+strings.TrimPrefix(op, "_Kfrt"), op, values, inputs...)
	meta := n.Meta()
	if meta == nil {
		Fail(status.NotFound, "it needs op %q, which the host's registry lacks", op)
	}
	Check(status.Annotate(meta.Validate(n.Attrs()), "as %s", op))
	wanted := Must(meta.InputTypes(n.Attrs()))
	if given := DTypes(inputs); !slices.Equal(given, wanted) {
		Fail(status.InvalidArgument, "the operands of %s are %v, but must be %v", op, given, wanted)
	}
	return n
}

// DTypes returns the dtype of each value.
func DTypes(values []Value) []tensor.DType {
	dtypes := make([]tensor.DType, len(values))
	for i, x := range values {
		dtypes[i] = x.DType()
	}
	return dtypes
}
