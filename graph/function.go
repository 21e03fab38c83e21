package graph

import (
	"slices"

	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/tensor"
	"github.com/kfrt/kfrt/tfpb"
)

// Function is a graph with arguments and results.
//
// A call runs what the results and the control results depend on, and the stateful nodes. A node of an
// unknown op counts as one, unless the FunctionDef shows that its control results list every side effect.
type Function struct {
	*Graph
	Name string
	// Args and Rets hold the [OpArg] and [OpRetval] nodes, in order of their index attributes.
	Args, Rets []*Node
	// ControlRets holds the [OpControlRet] nodes.
	ControlRets []*Node
	// Attrs holds hints about the function, such as _noinline. Replace the map; do not modify it.
	Attrs opmeta.Attrs

	// definition is the imported message, with what only export needs.
	definition *tfpb.FunctionDef
	// parameters declares the attributes of a generic function.
	parameters []*tfpb.OpDef_AttrDef
	// fetches holds, for a function made by pruning, the tensor name that each result had.
	fetches []string
	// versions holds, for such a function, those of its graph: TensorFlow refuses old ops in a new graph.
	versions *tfpb.VersionDef
}

// NewFunction returns a function with no nodes. The library may be nil, as for [New].
func NewFunction(name string, library *Library) *Function {
	return &Function{Graph: New(library), Name: name}
}

// IsGeneric reports whether the function declares attributes, and so must be instantiated before it
// can run. Its nodes can have placeholders for attributes, and be symbolic.
func (f *Function) IsGeneric() bool { return len(f.parameters) > 0 }

// AddArg appends an argument.
func (f *Function) AddArg(name string, dtype tensor.DType) *Node {
	arg := f.Add(name, OpArg, opmeta.Attrs{"T": opmeta.Value(dtype), "index": opmeta.Value(len(f.Args))})
	f.Args = append(f.Args, arg)
	return arg
}

// AddRet appends a result, which has this name in the signature.
func (f *Function) AddRet(name string, value Output) *Node {
	ret := f.Add(name+"_RetVal", OpRetval, opmeta.Attrs{"index": opmeta.Value(len(f.Rets))}, value)
	ret.declared = &tfpb.OpDef_ArgDef{Name: name}
	f.Rets = append(f.Rets, ret)
	return ret
}

// AddControlRet appends a control result, so that a call waits for effect.
func (f *Function) AddControlRet(name string, effect *Node) *Node {
	ret := f.Add(name+"_ControlRet", OpControlRet, nil)
	ret.declared = &tfpb.OpDef_ArgDef{Name: name}
	ret.AddControlInputs(effect)
	f.ControlRets = append(f.ControlRets, ret)
	return ret
}

func (n *Node) isInterface() bool { return n.Is(OpArg, OpRetval, OpControlRet) }

// ArgTypes returns the dtypes of the arguments.
func (f *Function) ArgTypes() []tensor.DType { return interfaceTypes(f.Args) }

// RetTypes returns the dtypes of the results.
func (f *Function) RetTypes() []tensor.DType { return interfaceTypes(f.Rets) }

func interfaceTypes(nodes []*Node) []tensor.DType {
	types := make([]tensor.DType, len(nodes))
	for i, n := range nodes {
		types[i] = baseType(n.attrs["T"].GetType())
	}
	return types
}

// RemoveDead removes the nodes that a call does not run, and returns how many there were.
func (f *Function) RemoveDead() int { return f.RemoveUnneeded((*Node).runsUnasked) }

// Clone returns a copy in the same library.
func (f *Function) Clone() *Function {
	clone := *f
	var copies []*Node
	clone.Graph, copies = f.clone()
	for _, nodes := range []*[]*Node{&clone.Args, &clone.Rets, &clone.ControlRets} {
		*nodes = slices.Clone(*nodes)
		for i, n := range *nodes {
			(*nodes)[i] = copies[n.id]
		}
	}
	return &clone
}

// DeclaredShape returns the shape that the file gives for the output: that of a placeholder, or
// else the one in the attribute _output_shapes. Nothing enforces it.
func (o Output) DeclaredShape() tensor.PartialShape {
	var shape tensor.PartialShape
	if o.Node.isPlaceholder() && o.Node.attrs.Get("shape", &shape) == nil {
		return shape
	}
	var shapes []tensor.PartialShape
	if o.Node.attrs["_output_shapes"] != nil && o.Node.attrs.Get("_output_shapes", &shapes) == nil && o.Index < len(shapes) {
		return shapes[o.Index]
	}
	return shape
}
