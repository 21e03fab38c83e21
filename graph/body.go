package graph

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
)

// Body defines an op by other ops, in place of a kernel. It writes the nodes that compute one node's outputs
// from its inputs, given its attributes:
//
//	opmeta.Register(opmeta.Op("Cube").Input("x: T").Output("y: T").Attr("T: type").
//		Body(graph.Body(func(b graph.Builder, _ opmeta.Attrs, in []graph.Output) ([]graph.Output, error) {
//			return []graph.Output{b.Op("Mul", in[0], b.Op("Square", in[0]))}, nil
//		})))
//
// Such a node is a call, so passes inline it, and then fold and fuse its parts like any others.
type Body func(b Builder, attrs opmeta.Attrs, inputs []Output) ([]Output, error)

// DefinesOp makes a Body an [opmeta.Body].
func (Body) DefinesOp() {}

// opWithBody finds an op that is defined by other ops.
func (l *Library) opWithBody(name string) (*opmeta.Meta, bool) {
	meta, isOp := l.ops.Lookup(name)
	return meta, isOp && meta.Body != nil
}

// instantiateBody writes the function that a node of an op with a body calls.
func (l *Library) instantiateBody(meta *opmeta.Meta, attrs opmeta.Attrs) (*Function, error) {
	body, ok := meta.Body.(Body)
	if !ok || body == nil {
		return nil, status.Errorf(status.InvalidArgument, "the body is a %T, not a graph.Body", meta.Body)
	}
	attrs = declaredAttrs(meta, attrs)
	if err := meta.Validate(attrs); err != nil {
		return nil, err
	}
	inputTypes, inputErr := meta.InputTypes(attrs)
	outputTypes, outputErr := meta.OutputTypes(attrs)
	if err := cmp.Or(inputErr, outputErr); err != nil {
		return nil, err
	}
	b := NewBuilder(meta.Name, l)
	inputs := make([]Output, len(inputTypes))
	for i, dtype := range inputTypes {
		inputs[i] = b.Arg("input_"+strconv.Itoa(i), dtype)
	}
	outputs, err := body(b, attrs, inputs)
	if err != nil {
		return nil, err
	}
	for i, output := range outputs {
		b.Return("output_"+strconv.Itoa(i), output)
	}
	f, err := b.Build()
	if err != nil {
		return nil, err
	}
	if !slices.Equal(f.RetTypes(), outputTypes) {
		return nil, status.Errorf(status.InvalidArgument, "the body gives %v, but the signature says %v", f.RetTypes(), outputTypes)
	}
	return f, nil
}
