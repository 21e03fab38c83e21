package indexops

import (
	"cmp"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/kernels/internal/strided"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	kernelkit.DefineFunc(opmeta.Op("Where").Input("input: T").Output("index: int64").Attr("T: {numbertype, bool} = DT_BOOL").
		Shape(whereShape), where)
	kernelkit.DefineFunc(opmeta.Op("InvertPermutation").Input("x: T").Output("y: T").Attr("T: {int32, int64} = DT_INT32").
		SameShapeAs(0),
		invertPermutation)
	kernelkit.DefineFunc(opmeta.Op("UnravelIndex").Input("indices: Tidx", "dims: Tidx").Output("output: Tidx").
		Attr("Tidx: {int32, int64} = DT_INT32"), unravelIndex)
}

func whereShape(c *opmeta.ShapeContext) opmeta.Fact {
	return opmeta.Shaped(opmeta.Unknown, opmeta.Known(c.Input(0).Rank()))
}

func where(ctx *fallback.OpKernelContext) error {
	input := ctx.Input(0)
	positions, err := fallback.Scratch[int](ctx, input.Len())
	if err != nil {
		return err
	}
	positions = kernelkit.AppendNonZero(positions[:0], input)
	shape := input.Shape()
	out, err := kernelkit.Output[int64](ctx, 0, len(positions), len(shape))
	if err != nil || len(out) == 0 {
		return err
	}
	// Each point is the one before plus the distance, so a division is needed only where an axis wraps.
	point, previous := kernelkit.CopyShape(shape...), 0
	clear(point)
	for _, position := range positions {
		carry := position - previous
		for axis := len(shape) - 1; carry > 0; axis-- {
			point[axis], carry = point[axis]+carry, 0
			if point[axis] >= shape[axis] {
				point[axis], carry = point[axis]%shape[axis], point[axis]/shape[axis]
			}
		}
		for axis, coordinate := range point {
			out[axis] = int64(coordinate)
		}
		out, previous = out[len(point):], position
	}
	return nil
}

func invertPermutation(ctx *fallback.OpKernelContext) error {
	input := ctx.Input(0)
	permutation, err := kernelkit.CheckedIndices(ctx, input, "x", input.Len())
	if err = cmp.Or(kernelkit.CheckRank(input, "x", 1), err); err != nil {
		return err
	}
	inverse, err := fallback.Scratch[int](ctx, len(permutation))
	if err != nil {
		return err
	}
	strided.FillSlice(inverse, -1)
	for i, target := range permutation {
		if inverse[target] >= 0 {
			return status.Errorf(status.InvalidArgument, "x holds %d twice", target)
		}
		inverse[target] = i
	}
	return kernelkit.SetInts(ctx, 0, inverse, len(inverse))
}

func unravelIndex(ctx *fallback.OpKernelContext) error {
	indices := ctx.Input(0)
	dims := tensor.Shape(kernelkit.SmallInts(ctx.Input(1)))
	total, err := dims.CheckedLen()
	if err = cmp.Or(err, kernelkit.CheckRank(ctx.Input(1), "dims", 1)); err != nil {
		return err
	}
	if indices.Rank() > 1 {
		return kernelkit.CheckRank(indices, "indices", 1)
	}
	positions, err := kernelkit.CheckedIndices(ctx, indices, "indices", total)
	if err != nil {
		return err
	}
	coordinates, err := fallback.Scratch[int](ctx, kernelkit.MultiplySizes(len(dims), len(positions)))
	if err != nil {
		return err
	}
	for axis := len(dims) - 1; axis >= 0; axis-- {
		row := coordinates[axis*len(positions):]
		for i, position := range positions {
			row[i], positions[i] = position%dims[axis], position/dims[axis]
		}
	}
	return kernelkit.SetInts(ctx, 0, coordinates, append(kernelkit.CopyShape(len(dims)), indices.Shape()...)...)
}
