package indexops_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/kfrt/kfrt/kerneltest"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func TestJoin(t *testing.T) {
	absent := tensor.Vector[float32]()
	dense, table := kerneltest.Tensor([]float32{1, -2, 3, -4}, 2, 2), kerneltest.Tensor([]float32{5, 6, 7, 8, 9, 10}, 3, 2)
	join := func(indices, scale, shift *tensor.Tensor) kerneltest.Call {
		return kerneltest.Op("_KfrtJoin", dense, table, indices, scale, shift).Attr("Tparts", []tensor.DType{tensor.Float32, tensor.Float32}).Attr("tables", []int{1})
	}
	rows := tensor.Vector[int64](2, 0)
	join(rows, absent, absent).Attr("stacks", true).Expect(t, kerneltest.Tensor([]float32{1, -2, 9, 10, 3, -4, 5, 6}, 2, 2, 2))
	scaled := join(rows, tensor.Vector[float32](1, 1, 2, -1), tensor.Vector[float32](0, 3, 0, 7)).Attr("activation", "Relu")
	scaled.Expect(t, kerneltest.Tensor([]float32{1, 1, 18, 0, 3, 0, 10, 1}, 2, 4))
	assert.Zero(t, scaled.Allocations(t))

	join(tensor.Vector[int32](0, 3), absent, absent).ExpectError(t, status.InvalidArgument, "part 1", "indices[1] = 3")
	join(tensor.Vector[int32](0), absent, absent).ExpectError(t, status.InvalidArgument, "part 0 is [2]")
	join(rows, tensor.Vector[float32](1), tensor.Vector[float32](1)).ExpectError(t, status.InvalidArgument, "scale")
}

func TestJoinReadsInt8Tables(t *testing.T) {
	absent := tensor.Vector[float32]()
	// The steps are 0.5 and 2.
	table := kerneltest.Tensor([]int8{0, 0, 0, 0x3f, -128, 3, 0, 0, 0, 0x40, 127, -1}, 2, 6)
	lookUp := func(table *tensor.Tensor) kerneltest.Call {
		call := kerneltest.Op("_KfrtJoin", table, tensor.Vector[int32](1, 0), absent, absent)
		return call.Attr("Tparts", []tensor.DType{tensor.Int8}).Attr("tables", []int{0})
	}
	lookUp(table).Expect(t, kerneltest.Tensor([]float32{254, -2, -64, 1.5}, 2, 2))
	lookUp(kerneltest.Tensor([]int8{1, 2}, 2, 1)).ExpectError(t, status.InvalidArgument, "cannot have shape [2,1]")
}
