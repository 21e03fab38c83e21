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
		return kerneltest.Op("_KfrtJoin", dense, table, indices, scale, shift).Attr("N", 2).Attr("tables", []int{1})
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
