package quantops

import (
	"cmp"
	"math"
	"slices"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/fused"
	"github.com/kfrt/kfrt/internal/qmatrix"
	"github.com/kfrt/kfrt/internal/window"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/kernels/internal/qgemm"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	fallback.RegisterKernel(fused.OpIntegerMatMul, newIntegerMatMul)
	fallback.RegisterKernel(fused.OpIntegerConv, newIntegerConv)
}

// columnZeros returns the zero points of weights as [signedLevels] makes them. It reports false unless there is at
// most one, or one for each column.
func columnZeros(zero *tensor.Tensor, rank, cols int) ([]int8, bool) {
	zeros := signedLevels(zero)
	switch {
	case len(zeros) == 0 && zero.DType() == tensor.Uint8:
		return slices.Repeat([]int8{math.MinInt8}, cols), true
	case len(zeros) <= 1:
		return slices.Repeat(zeros, cols), true
	}
	return zeros, len(zeros) == cols && zero.Dim(-1) == cols && zero.Rank() <= rank
}

// integerInput returns the levels of the data from an offset on, with its first zero point.
func integerInput(ctx *fallback.OpKernelContext, offset int) qgemm.Input {
	x := ctx.Input(fused.DataInput)
	in := qgemm.Input{Levels: x.Bytes()[offset:], IsSigned: x.DType() == tensor.Int8}
	if zero := ctx.Input(fused.DataZeroInput); zero.Len() > 0 {
		in.Zero = unsignedLevel(zero, 0)
	} else if in.IsSigned {
		in.Zero = 128
	}
	return in
}

// unsignedLevel returns an element of a uint8 tensor, or one of an int8 tensor plus 128.
func unsignedLevel(t *tensor.Tensor, i int) uint8 {
	if t.DType() == tensor.Int8 {
		return t.Bytes()[i] ^ 0x80
	}
	return t.Bytes()[i]
}

func intoSums(sums []int32) qgemm.Output {
	return qgemm.Output{Destination: qmatrix.Destination{Sums: sums}}
}

// integerMatMul runs in 8 bits unless the batches or the zero points broadcast in some rare way.
type integerMatMul struct {
	general *centeredProduct
	// constant is there if the weights are a constant matrix.
	constant *qgemm.Layer
}

func newIntegerMatMul(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	general, err := newCenteredProduct(c, "BatchMatMulV2", opmeta.Attrs{}, true)
	k := &integerMatMul{general: general}
	if b := c.ConstantInput(fused.WeightsInput); b != nil && b.Rank() == 2 && b.Len() > 0 {
		k.constant = constantLayer(c, qmatrix.Layout{Taps: 1, Run: b.Dim(0), Cols: b.Dim(1)})
	}
	return k, err
}

// constantLayer packs constant weights, if their zero points are constant too and suit the columns.
func constantLayer(c *fallback.OpKernelConstruction, layout qmatrix.Layout) *qgemm.Layer {
	zero := c.ConstantInput(fused.WeightsZeroInput)
	if zero == nil {
		return nil
	}
	zeros, ok := columnZeros(zero, c.ConstantInput(fused.WeightsInput).Rank(), layout.Cols)
	if !ok {
		return nil
	}
	return qgemm.NewLayer(source{c.ConstantInput, c, integerKernels(c.Host())}.pack(layout), zeros, nil, nil)
}

func (k *integerMatMul) Compute(ctx *fallback.OpKernelContext) error {
	a := ctx.Input(fused.DataInput)
	b := ctx.Input(fused.WeightsInput)
	if !isPlainProduct(a, b, ctx.Input(fused.DataZeroInput)) {
		return k.general.Compute(ctx)
	}
	layout := qmatrix.Layout{Taps: 1, Run: b.Dim(-2), Cols: b.Dim(-1)}
	var weights, zeros []int8
	if k.constant == nil {
		var ok bool
		zeros, ok = columnZeros(ctx.Input(fused.WeightsZeroInput), b.Rank(), layout.Cols)
		if !ok {
			return k.general.Compute(ctx)
		}
		weights = signedLevels(b)
	}
	var dims [6]int
	sums, err := kernelkit.Output[int32](ctx, 0, append(append(dims[:0], a.Shape()[:a.Rank()-1]...), layout.Cols)...)
	size := layout.Run * layout.Cols
	batches := b.Len() / size
	rows := a.Len() / layout.Run / batches
	for batch := 0; batch < batches && err == nil; batch++ {
		w := k.constant
		if w == nil {
			w = qgemm.NewLayer(qgemm.Pack(integerKernels(ctx.Host()), nil, weights[batch*size:], layout), zeros, nil, nil)
		}
		err = cmp.Or(ctx.Context().Err(), multiplyRows(ctx, w, batch*rows, rows, sums))
	}
	return err
}

// isPlainProduct reports whether the operands suit each other, b is one matrix or one for each of a's, and a's zero
// points are at most a vector.
func isPlainProduct(a, b, aZero *tensor.Tensor) bool {
	if a.Rank() < 2 || b.Rank() < 2 || a.Len() == 0 || b.Len() == 0 || a.Dim(-1) != b.Dim(-2) {
		return false
	}
	// Smaller matrices of a batch are not worth packing.
	const minBatchedLen = 256
	isBatched := a.Shape()[:a.Rank()-2].Equal(b.Shape()[:b.Rank()-2]) && b.Dim(-1)*b.Dim(-2) >= minBatchedLen
	return (b.Rank() == 2 || isBatched) && (aZero.Len() <= 1 || aZero.Rank() == 1 && aZero.Len() == a.Dim(-2))
}

func multiplyRows(ctx *fallback.OpKernelContext, w *qgemm.Layer, first, rows int, sums []int32) error {
	a, err := w.Matrix(ctx, integerInput(ctx, first*w.Run), rows)
	if err != nil {
		return err
	}
	if zeros := ctx.Input(fused.DataZeroInput); zeros.Len() > 1 {
		for i := range a.Rows {
			a.Rows[i].Zero = int32(unsignedLevel(zeros, i%zeros.Len()))
		}
	}
	return w.Multiply(ctx, a, intoSums(sums[first*w.Cols:]))
}

// integerConv runs in 8 bits if the filter is constant and has no groups.
type integerConv struct {
	general  *centeredProduct
	spec     window.Spec
	constant *qgemm.Layer
}

func newIntegerConv(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	op, err := fused.Read[fused.IntegerConv](c.Attrs())
	if err != nil {
		return nil, err
	}
	k := &integerConv{spec: op.Window}
	k.general, err = newCenteredProduct(c, "Conv2D", fused.Attrs(op), false)
	if filter := c.ConstantInput(fused.WeightsInput); filter != nil && checkFilter(filter.Shape()) == nil {
		k.constant = constantLayer(c, qmatrix.FilterLayout(filter.Shape(), k.spec.Dilations[window.Width]))
	}
	return k, err
}

func (k *integerConv) Compute(ctx *fallback.OpKernelContext) error {
	if k.constant == nil || ctx.Input(fused.DataZeroInput).Len() > 1 {
		return k.general.Compute(ctx)
	}
	g, err := resolve(&k.spec, ctx.Input(fused.DataInput).Shape(), ctx.Input(fused.WeightsInput).Shape())
	if err != nil {
		return k.general.Compute(ctx)
	}
	sums, err := kernelkit.Output[int32](ctx, 0, g.Batch, g.Height.Out, g.Width.Out, k.constant.Cols)
	if err != nil || len(sums) == 0 {
		return err
	}
	a, err := k.constant.Images(ctx, integerInput(ctx, 0), &g)
	if err != nil {
		return err
	}
	return k.constant.Multiply(ctx, a, intoSums(sums))
}
