package quantops

import (
	"math"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/fused"
	"github.com/kfrt/kfrt/internal/qmatrix"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/tensor"
)

func init() { fallback.RegisterKernel(fused.OpRoundRows, newRoundRows) }

// newRoundRows makes a plain kernel, since the layer that follows usually takes the rounding over.
func newRoundRows(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	op, err := fused.Read[fused.RoundRows](c.Attrs())
	k := integerKernels(c.Host())
	return fallback.ComputeFunc(func(ctx *fallback.OpKernelContext) error {
		x := ctx.Input(fused.DataInput)
		if err := kernelkit.CheckMinRank(x, "x", op.Dims); err != nil {
			return err
		}
		out, err := kernelkit.Output[float32](ctx, 0, x.Shape()...)
		if err != nil || len(out) == 0 {
			return err
		}
		cols := x.Shape()[x.Rank()-op.Dims:].Len()
		return ctx.ParallelFor(len(out)/cols, loopCost*float64(cols), func(lo, hi int) {
			for first := lo * cols; first < hi*cols; first += cols {
				floats := tensor.Flat[float32](x)[first:][:cols]
				var row qmatrix.Row
				row.Center(k.RangeOf(floats), op.Epsilon)
				for i, value := range floats {
					out[first+i] = float32(math.RoundToEven(float64(value*row.Factor))) * row.Scale
				}
			}
		})
	}), err
}
