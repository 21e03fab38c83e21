package mathops

import (
	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/broadcast"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	opmeta.Register(opmeta.Op("AddN").Input("inputs: N * T").Output("sum: T").
		Attr("N: int >= 1", typeAttr(numberTypes, quantizedTypes, "variant")).Commutative().SameShapeAs(0))
	opmeta.Register(opmeta.Op("AccumulateNV2").Input("inputs: N * T").Output("sum: T").
		Attr("N: int >= 1", "T: numbertype", "shape: shape").Commutative().SameShapeAs(0))

	for _, op := range []string{"AddN", "AccumulateNV2"} {
		register[float32](op, newAddN[float32])
		register[float64](op, newAddN[float64])
		register[int8](op, newAddN[int8])
		register[int16](op, newAddN[int16])
		register[int32](op, newAddN[int32])
		register[int64](op, newAddN[int64])
		register[uint8](op, newAddN[uint8])
		register[uint16](op, newAddN[uint16])
		register[uint32](op, newAddN[uint32])
		register[uint64](op, newAddN[uint64])
		register[complex64](op, newAddN[complex64])
		register[complex128](op, newAddN[complex128])
	}
}

type addN[T tensor.Number] struct{ add *broadcast.Binary[T, T] }

func newAddN[T tensor.Number](c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	return &addN[T]{newBinary(c, "AddV2", loopCost, add[T])}, nil
}

func (k *addN[T]) Compute(ctx *fallback.OpKernelContext) error {
	if ctx.NumInputs() == 1 {
		ctx.SetOutput(0, ctx.Input(0))
		return nil
	}
	if err := ctx.ValidateInputsAreSameShape(); err != nil {
		return err
	}
	out, err := ctx.ForwardOrAllocateOutput(0, ctx.Input(0).Shape(), 0, 1)
	if err != nil {
		return err
	}
	return fallback.Parallel(ctx, out.Len(), k.add.Cost*float64(ctx.NumInputs()-1), addNJob[T]{k.add.Vectors, tensor.Flat[T](out), ctx.Inputs()})
}

type addNJob[T tensor.Number] struct {
	add   func(dst, x, y []T)
	sum   []T
	terms []*tensor.Tensor
}

// Run finishes one block of the sum at a time, while it is in the cache.
func (j addNJob[T]) Run(_, lo, hi int) {
	for ; lo < hi; lo += broadcast.BlockLen {
		end := min(hi, lo+broadcast.BlockLen)
		soFar := tensor.Flat[T](j.terms[0])[lo:end]
		for _, term := range j.terms[1:] {
			j.add(j.sum[lo:end], soFar, tensor.Flat[T](term)[lo:end])
			soFar = j.sum[lo:end]
		}
	}
}
