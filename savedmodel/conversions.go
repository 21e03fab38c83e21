package savedmodel

import (
	"github.com/kfrt/kfrt/interop"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/tensor"
)

// conversion is what a saver does to a value between reading and storing it. Saver(reshape=True) reshapes, and the
// savers of mixed-precision models cast.
type conversion func(*tensor.Tensor) (*tensor.Tensor, error)

// conversion returns what the node of an output does, and its operand, or nil if it is no conversion.
func (t *tracer) conversion(output endpoint) (conversion, endpoint) {
	op := output.node.GetOp()
	if op != "Reshape" && op != "Cast" {
		return nil, endpoint{}
	}
	inputs := t.inputs(output.scope, output.node)
	dtype := tensor.DType(output.node.GetAttr()["DstT"].GetType())
	switch {
	case op == "Cast" && len(inputs) == 1 && dtype.IsFloat():
		return func(value *tensor.Tensor) (*tensor.Tensor, error) { return interop.Convert(value, dtype) }, inputs[0]
	case op == "Reshape" && len(inputs) == 2:
		const maxShapeBytes = 1 << 10
		shape, _ := tensor.Decoder{MaxBytes: maxShapeBytes}.FromProto(inputs[1].node.GetAttr()["value"].GetTensor())
		if dims, isConstant := opmeta.IntsOf(shape); isConstant {
			return func(value *tensor.Tensor) (*tensor.Tensor, error) { return value.Reshape(dims...) }, inputs[0]
		}
	}
	return nil, endpoint{}
}
