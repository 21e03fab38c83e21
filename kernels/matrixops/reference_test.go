package matrixops_test

import (
	"math"

	"github.com/kfrt/kfrt/kerneltest"
	"github.com/kfrt/kfrt/tensor"
)

var (
	random = kerneltest.Random[float32]
	absent = kerneltest.Zeros(tensor.Float32, 0)

	activations = map[string]func(float64) float64{
		"":      func(x float64) float64 { return x },
		"Relu":  func(x float64) float64 { return max(x, 0) },
		"Relu6": func(x float64) float64 { return min(max(x, 0), 6) },
		"Swish": func(x float64) float64 { return x / (1 + math.Exp(-x)) },
	}
	activationNames = []string{"", "Relu", "Relu6", "Swish"}
)

// at reads an element. Dimensions of size 1, and missing leading ones, broadcast.
func at(t *tensor.Tensor, index ...int) float64 {
	flat := 0
	for axis, i := range index[len(index)-t.Rank():] {
		flat = flat*t.Dim(axis) + i%t.Dim(axis)
	}
	return float64(tensor.Flat[float32](t)[flat])
}

// tabulate makes a tensor from the formula of its elements.
func tabulate(shape []int, element func(index []int) float64) *tensor.Tensor {
	t := kerneltest.Zeros(tensor.Float32, shape...)
	index := make([]int, len(shape))
	for flat := range t.Len() {
		for axis, rest := len(shape)-1, flat; axis >= 0; axis-- {
			index[axis], rest = rest%shape[axis], rest/shape[axis]
		}
		tensor.Flat[float32](t)[flat] = float32(element(index))
	}
	return t
}

func sum(n int, term func(int) float64) (total float64) {
	for i := range n {
		total += term(i)
	}
	return total
}

// fused is the operands of an epilogue, and its reference.
type fused struct {
	scale, bias, residual *tensor.Tensor
	activation            string
}

func (f fused) call(op string, data, weights *tensor.Tensor) kerneltest.Call {
	inputs := []*tensor.Tensor{data, weights, f.scale, f.bias}
	if f.residual != nil {
		inputs = append(inputs, f.residual)
	}
	return kerneltest.Op(op, inputs...).Attr("activation", f.activation).Within(1e-4, 2e-4)
}

func (f fused) apply(product float64, index []int) float64 {
	if f.scale.Len() > 0 {
		product *= at(f.scale, index...)
	}
	if f.bias.Len() > 0 {
		product += at(f.bias, index...)
	}
	if f.residual != nil {
		product += at(f.residual, index...)
	}
	return activations[f.activation](product)
}
