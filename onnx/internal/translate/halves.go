package translate

import (
	"slices"

	"github.com/kfrt/kfrt/onnx/internal/emit"
	"github.com/kfrt/kfrt/tensor"
)

// Ops on 16-bit floats compute in float32, and a result that the next op widens again is never rounded. ONNX
// Runtime does the same on a CPU, and the fusions and the fast kernels are all for float32.

func isHalf(dtype tensor.DType) bool { return dtype == tensor.Float16 || dtype == tensor.BFloat16 }

// inFloat32 translates the node. Its float32 outputs get the dtype of its first floating-point input.
func (n *node) inFloat32(op *definition) []value {
	n.givenDTypes = emit.DTypes(n.inputs)
	if op.seesHalves {
		return op.translate(n)
	}
	var dtype tensor.DType
	if i := slices.IndexFunc(n.inputs, func(x value) bool { return x.DType().IsFloat() }); i >= 0 {
		dtype = n.inputs[i].DType()
	}
	n.inputs = mapped(n.inputs, n.widened)
	outputs := op.translate(n)
	for i, output := range outputs {
		if isHalf(dtype) && output.DType() == tensor.Float32 && !slices.Contains(n.exact, output) {
			outputs[i] = n.narrowed(output, dtype)
		}
	}
	return outputs
}

// exactly gives an output a dtype, whatever that of the inputs was.
func (n *node) exactly(x value, dtype tensor.DType) value {
	if isHalf(dtype) && x.DType() == tensor.Float32 {
		return n.narrowed(x, dtype)
	}
	x = n.Cast(x, dtype)
	n.exact = append(n.exact, x)
	return x
}

// narrowed rounds x only for those who do not widen it again.
func (n *node) narrowed(x value, dtype tensor.DType) value {
	narrow := n.Cast(x, dtype)
	n.scope.wide[narrow] = x
	return narrow
}

// widened returns a 16-bit float as a float32, and anything else as it is.
func (n *node) widened(x value) value {
	if !isHalf(x.DType()) {
		return x
	}
	if _, ok := n.scope.wide[x]; ok {
		return n.scope.wide[x]
	}
	if weights := x.Constant(); weights != nil { // Folding would leave those past its limit to each call.
		n.scope.wide[x] = n.NamedConst(x.Node.Name()+"/float32", n.scope.widenedTensor(weights))
	} else {
		n.scope.wide[x] = n.Cast(x, tensor.Float32)
	}
	return n.scope.wide[x]
}

// widenedTensor converts each tensor once, however many branches hold it.
func (t *translator) widenedTensor(narrow *tensor.Tensor) *tensor.Tensor {
	if wide := t.wideTensors[narrow]; wide != nil {
		return wide
	}
	wide := emit.Must(tensor.New(tensor.Float32, narrow.Shape()...))
	elements := tensor.Flat[float32](wide)
	for i, bits := range tensor.Flat[uint16](narrow) {
		if narrow.DType() == tensor.Float16 {
			elements[i] = tensor.F16(bits).Float32()
		} else {
			elements[i] = tensor.BF16(bits).Float32()
		}
	}
	t.wideTensors[narrow] = wide
	return wide
}
