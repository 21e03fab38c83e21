package quantops_test

import (
	"math"
	"testing"

	"github.com/kfrt/kfrt/internal/fused"
	_ "github.com/kfrt/kfrt/kernels/mathops"
	_ "github.com/kfrt/kfrt/kernels/matrixops"
	_ "github.com/kfrt/kfrt/kernels/quantops"
	"github.com/kfrt/kfrt/kerneltest"
	"github.com/kfrt/kfrt/tensor"
)

func floats(values ...float32) *tensor.Tensor { return tensor.Vector(values...) }

func TestQuantizeRoundsHalfToEvenAndSaturates(t *testing.T) {
	x := floats(1, 3, 5, -1, -3, 1e30, -1e30, float32(math.NaN()))
	kerneltest.Op(fused.OpQuantize, x, tensor.Scalar[float32](2), tensor.Scalar[uint8](11)).
		Expect(t, tensor.Vector[uint8](11, 13, 13, 11, 9, 255, 0, 0))
	kerneltest.Op(fused.OpQuantize, x, tensor.Scalar[float32](2), tensor.Vector[int8]()).
		Expect(t, tensor.Vector[int8](0, 2, 2, 0, -2, 127, -128, -128))
	kerneltest.Op(fused.OpQuantize, x, tensor.Scalar[float32](2), tensor.Vector[int8]()).Attr("bits", 4).
		Expect(t, tensor.Vector[int8](0, 2, 2, 0, -2, 7, -8, -8))
}

func TestScalesByAxisAndByBlock(t *testing.T) {
	levels := kerneltest.Tensor([]int8{1, 2, 3, 4, 5, 6}, 2, 3)
	for _, c := range []struct {
		axis, block  int
		scale, zeros *tensor.Tensor
		values       []float32
	}{
		{0, 0, floats(1, 10), tensor.Vector[int8](0, 1), []float32{1, 2, 3, 30, 40, 50}},
		{-1, 0, floats(1, 2, 4), tensor.Vector[int8](), []float32{1, 4, 12, 4, 10, 24}},
		{1, 2, kerneltest.Tensor([]float32{1, 2, 4, 8}, 2, 2), tensor.Vector[int8](), []float32{1, 2, 6, 16, 20, 48}},
	} {
		values := kerneltest.Tensor(c.values, 2, 3)
		kerneltest.Op(fused.OpDequantize, levels, c.scale, c.zeros).Attr("axis", c.axis).Attr("block_size", c.block).Expect(t, values)
		kerneltest.Op(fused.OpQuantize, values, c.scale, c.zeros).Attr("axis", c.axis).Attr("block_size", c.block).Expect(t, levels)
	}
}

func TestDynamicQuantize(t *testing.T) {
	kerneltest.Op(fused.OpDynamicQuantize, floats(-10, 0, 500, 3)).
		Expect(t, tensor.Vector[uint8](0, 5, 255, 7), tensor.Scalar[float32](2), tensor.Scalar[uint8](5))
	kerneltest.Op(fused.OpDynamicQuantize, floats(0, 0)).
		Expect(t, tensor.Vector[uint8](0, 0), tensor.Scalar[float32](1), tensor.Scalar[uint8](0))
}

func TestIntegerProductsTakeOutZeroPoints(t *testing.T) {
	a := kerneltest.Tensor([]uint8{255, 255, 1, 2}, 2, 2)
	b := kerneltest.Tensor([]int8{-128, 1, -128, 3}, 2, 2)
	kerneltest.Op(fused.OpIntegerMatMul, a, b, tensor.Vector[uint8](0, 1), tensor.Vector[int8](0, 1)).
		Expect(t, kerneltest.Tensor([]int32{-65280, 510, -128, 2}, 2, 2))
	image := kerneltest.Tensor([]uint8{11, 12}, 1, 1, 2, 1)
	filter := kerneltest.Tensor([]int8{2, 3, 4}, 1, 3, 1, 1)
	kerneltest.Op(fused.OpIntegerConv, image, filter, tensor.Scalar[uint8](10), tensor.Scalar[int8](1)).
		Attr("strides", []int{1, 1, 1, 1}).Attr("padding", "SAME").Expect(t, kerneltest.Tensor([]int32{8, 5}, 1, 1, 2, 1))
}

func TestBlockMatMul(t *testing.T) {
	levels := kerneltest.Tensor([]uint8{0xa9, 0x0b}, 1, 2, 1)
	kerneltest.Op(fused.OpBlockMatMul, floats(1, 10, 100), levels, floats(1, 2), floats()).
		Attr("bits", 4).Attr("block_size", 2).Attr("depth", 3).Expect(t, floats(621))
}
