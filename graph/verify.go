package graph

import (
	"slices"

	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// Verify checks that the graph is well formed: attributes suit their ops, inputs have the right
// number and dtypes, the only cycles are loops, each node's inputs come from one frame, and the
// functions of calls, branches and loops exist and have the right signatures. It does not look into
// those functions, and lets pass what depends on an unknown op or a placeholder. The error names the node.
func (g *Graph) Verify() error {
	if g.library == nil {
		return status.Errorf(status.Internal, "the graph has no function library")
	}
	if err := g.library.checkSize(g.Len()); err != nil {
		return err
	}
	for _, n := range g.nodes {
		if n == nil {
			continue
		}
		if err := n.verify(); err != nil {
			return status.WithNode(err, n.name, n.op)
		}
	}
	order, err := g.Order()
	if err != nil {
		return err
	}
	return g.verifyFrames(order)
}

// Verify is [Graph.Verify], and also checks the function's interface.
func (f *Function) Verify() error {
	listed := 0
	for _, part := range []struct {
		op    string
		nodes []*Node
	}{{OpArg, f.Args}, {OpRetval, f.Rets}, {OpControlRet, f.ControlRets}} {
		for i, n := range part.nodes {
			if n.graph != f.Graph || n.op != part.op || n.op != OpControlRet && n.attrs["index"].GetI() != int64(i) {
				return status.Errorf(status.InvalidArgument, "function %q: node %q is not its %s number %d", f.Name, n.name, part.op, i)
			}
		}
		listed += len(part.nodes)
	}
	for _, n := range f.Nodes() {
		if n.isInterface() {
			listed--
		}
		if !f.IsGeneric() && hasPlaceholder(n.attrs) {
			return n.errorf(status.InvalidArgument, "attributes %v hold a placeholder, but function %q declares none", n.attrs, f.Name)
		}
	}
	if listed != 0 {
		return status.Errorf(status.InvalidArgument, "function %q has %s or %s nodes outside its signature", f.Name, OpArg, OpRetval)
	}
	return status.Annotate(f.Graph.Verify(), "function %q", f.Name)
}

func (n *Node) verify() error {
	for i, input := range n.inputs {
		if input.Node.graph != n.graph {
			return status.Errorf(status.InvalidArgument, "input %d, %q, is not in the graph", i, input)
		}
		if count, known := input.Node.declaredOutputs(); input.Index < 0 || known && input.Index >= count {
			return status.Errorf(status.InvalidArgument, "input %d is %q, but that node has %d outputs", i, input, count)
		}
	}
	for _, control := range n.controlInputs {
		if control.graph != n.graph {
			return status.Errorf(status.InvalidArgument, "control input %q is not in the graph", control.name)
		}
	}
	meta := n.Meta()
	if e := n.graph.library.entry(n.op); meta == nil && e != nil {
		_, err := e.signature()
		return err
	} else if meta == nil {
		return nil
	}
	if err := n.verifyAttrs(meta); err != nil {
		return err
	}
	if err := n.verifyInputs(meta); err != nil {
		return err
	}
	return n.verifyFunctions()
}

func (n *Node) verifyAttrs(meta *opmeta.Meta) error {
	if c := n.constant; c != nil {
		dtype := tensor.DType(c.proto.GetDtype())
		if c.proto == nil {
			dtype = c.value.DType()
		}
		if declared := n.Output(0).DType(); dtype != declared && n.attrs["dtype"].GetPlaceholder() == "" {
			return status.Errorf(status.InvalidArgument, "the value is %v, but the attribute dtype says %v", dtype, declared)
		}
		return nil
	}
	if err := meta.Validate(n.attrs); err != nil {
		return err
	}
	for _, args := range [][]opmeta.Arg{meta.Inputs, meta.Outputs} {
		for _, arg := range args {
			if length := n.attrs[arg.NumberAttr].GetI(); length < 0 || length > maxListLen {
				return status.Errorf(status.InvalidArgument, "attribute %q is %d, but must be between 0 and %d",
					arg.NumberAttr, length, maxListLen)
			}
		}
	}
	return nil
}

func (n *Node) verifyInputs(meta *opmeta.Meta) error {
	count, known := countTensors(meta.Inputs, n.attrs)
	if !known || slices.ContainsFunc(n.inputs, func(o Output) bool { return o.Node.IsSymbolic() }) {
		return nil
	}
	if count != len(n.inputs) {
		return status.Errorf(status.InvalidArgument, "the node has %d inputs, but its op takes %d", len(n.inputs), count)
	}
	for i, input := range n.inputs {
		use := Use{n, i}
		got, want := input.DType(), use.DType()
		if !typesAgree(got, want) {
			return status.Errorf(status.InvalidArgument, "input %d, %q, is %v but must be %v", i, input, got, want)
		}
		if got != tensor.Invalid && use.IsRef() && !input.IsRef() && !input.Is(OpArg) {
			return status.Errorf(status.InvalidArgument, "input %d, %q, must be a reference to a variable", i, input)
		}
	}
	return nil
}

func typesAgree(a, b tensor.DType) bool { return a == b || a == tensor.Invalid || b == tensor.Invalid }

// matchTypes compares what a function takes or returns with what its caller needs.
func matchTypes(function, verb string, has, needed []tensor.DType) error {
	if !slices.EqualFunc(has, needed, typesAgree) {
		return status.Errorf(status.InvalidArgument, "function %q %s %v, but the node needs %v", function, verb, has, needed)
	}
	return nil
}

// verifyFunctions checks the functions of a branch, a loop or a partitioned call against the node's
// attributes. A direct call needs no more, since its signature is the function's.
func (n *Node) verifyFunctions() error {
	in, out := "Tin", "Tout"
	switch {
	case n.Is("While", "StatelessWhile"):
		in, out = "T", "T"
	case !n.isPartitionedCall() && !n.Is("If", "StatelessIf", "Case", "StatelessCase"):
		return nil
	}
	if hasPlaceholder(n.attrs) {
		return nil
	}
	var takes, returns []tensor.DType
	if err := n.attrs.Get(in, &takes); err != nil {
		return err
	}
	if err := n.attrs.Get(out, &returns); err != nil {
		return err
	}
	if n.Is("BatchFunction") {
		var captured []tensor.DType
		if err := n.attrs.Get("Tcaptured", &captured); err != nil {
			return err
		}
		takes = append(takes, captured...)
	}
	for _, def := range n.meta.Attrs {
		returns := returns
		if def.Name == "cond" {
			returns = []tensor.DType{tensor.Invalid} // One predicate, of any dtype.
		}
		for _, ref := range functionsIn(opmeta.Attrs{def.Name: n.attrs[def.Name]}) {
			if err := n.verifyFunction(ref, takes, returns); err != nil {
				return err
			}
		}
	}
	return nil
}

func (n *Node) verifyFunction(ref opmeta.Func, takes, returns []tensor.DType) error {
	e, err := n.graph.library.find(ref.Name)
	if err != nil && n.isPartitionedCall() {
		// TensorFlow has another code for this case.
		return status.Errorf(status.InvalidArgument, "there is no function %q", ref.Name)
	} else if err != nil {
		return err
	}
	args, rets, err := e.types(ref.Attrs)
	if err != nil {
		return status.Annotate(err, "function %q", ref.Name)
	}
	if err := matchTypes(ref.Name, "takes", args, takes); err != nil {
		return err
	}
	return matchTypes(ref.Name, "returns", rets, returns)
}

// types returns the dtypes of the arguments and the results of an instance, without importing it.
func (e *entry) types(attrs opmeta.Attrs) (args, rets []tensor.DType, err error) {
	bindings, err := e.bind(attrs)
	if err != nil {
		return nil, nil, err
	}
	meta, _ := e.signature()
	if args, err = meta.InputTypes(bindings); err != nil {
		return nil, nil, err
	}
	rets, err = meta.OutputTypes(bindings)
	return args, rets, err
}
