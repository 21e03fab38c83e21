package indexops

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/kernels/internal/strided"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	const outIndex = "out_idx: {int32, int64} = DT_INT32"
	hasValues := fallback.TypeConstraint("T", kernelkit.Values...)
	for name, counts := range map[string][]string{"Unique": nil, "UniqueWithCounts": {"count: out_idx"}} {
		kernelkit.DefineFunc(opmeta.Op(name).Input("x: T").Output("y: T", "idx: out_idx").Output(counts...).
			Attr("T: type", outIndex).Shape(kernelkit.RankShape(1), kernelkit.RankShape(1)), unique, hasValues)
		kernelkit.DefineFunc(opmeta.Op(name+"V2").Input("x: T", "axis: Taxis").Output("y: T", "idx: out_idx").Output(counts...).
			Attr("T: type", "Taxis: {int32, int64} = DT_INT64", outIndex), unique, hasValues)
	}
	kernelkit.DefineFunc(opmeta.Op("ListDiff").Input("x: T", "y: T").Output("out: T", "idx: out_idx").Attr("T: type", outIndex),
		listDiff, hasValues)
}

func unique(ctx *fallback.OpKernelContext) error {
	x := ctx.Input(0)
	axis, err := 0, kernelkit.CheckRank(x, "x", 1)
	if ctx.NumInputs() > 1 && ctx.Input(1).Len() > 0 {
		if axis, err = kernelkit.SoleInt(ctx.Input(1), "axis"); err == nil {
			axis, err = kernelkit.Axis(axis, x.Rank())
		}
	}
	if err != nil {
		return err
	}
	selection := strided.Selection{Batches: 1, Groups: x.Shape()[:axis].Len(), Height: x.Dim(axis), Width: x.Shape()[axis+1:].Len()}
	ids, err := numberSlices(ctx, x, selection)
	if err != nil {
		return err
	}
	if selection.Rows, err = firstOccurrences(ctx, ids); err != nil {
		return err
	}
	shape := kernelkit.CopyShape(x.Shape()...)
	shape[axis] = len(selection.Rows)
	out, err := ctx.AllocateOutput(0, shape)
	if err != nil {
		return err
	}
	err = cmp.Or(strided.Gather(ctx, out, x, selection), kernelkit.SetInts(ctx, 1, ids, len(ids)))
	if err != nil || ctx.NumOutputs() == 2 {
		return err
	}
	counts, err := kernelkit.CountIDs(ctx, ids, shape[axis])
	return cmp.Or(err, kernelkit.SetInts(ctx, 2, counts, len(counts)))
}

func firstOccurrences(ctx *fallback.OpKernelContext, ids []int) ([]int, error) {
	positions, err := fallback.Scratch[int](ctx, len(ids))
	if err != nil {
		return nil, err
	}
	positions = positions[:0]
	for position, id := range ids {
		if id == len(positions) {
			positions = append(positions, position)
		}
	}
	return positions, nil
}

// numberSlices is numberElements for the slices of x, seen as [Groups, Height, Width], along its middle axis.
func numberSlices(ctx *fallback.OpKernelContext, x *tensor.Tensor, view strided.Selection) ([]int, error) {
	if x.Len() == 0 {
		return kernelkit.ScratchZeros(ctx, view.Height)
	}
	elementIDs, err := numberElements(ctx, x)
	if err != nil || x.Len() == view.Height {
		return elementIDs, err
	}
	keys := make([]string, view.Height)
	var key []byte
	for row := range keys {
		key = key[:0]
		for group := range view.Groups {
			for _, id := range elementIDs[(group*view.Height+row)*view.Width:][:view.Width] {
				key = binary.AppendUvarint(key, uint64(id))
			}
		}
		keys[row] = string(key)
	}
	return number(ctx, keys)
}

// numberElements gives equal elements equal ids, counting from 0 in order of appearance. The two zeros
// are equal, and no NaN equals another.
func numberElements(ctx *fallback.OpKernelContext, x *tensor.Tensor) ([]int, error) {
	switch dtype := x.DType(); {
	case dtype == tensor.String:
		return number(ctx, tensor.Flat[string](x))
	case dtype == tensor.Float16:
		return numberHalves(ctx, tensor.Flat[tensor.F16](x))
	case dtype == tensor.BFloat16:
		return numberHalves(ctx, tensor.Flat[tensor.BF16](x))
	case dtype == tensor.Float32:
		return number(ctx, tensor.Flat[float32](x))
	case dtype == tensor.Float64:
		return number(ctx, tensor.Flat[float64](x))
	case dtype == tensor.Complex64:
		return number(ctx, tensor.Flat[complex64](x))
	case dtype == tensor.Complex128:
		return number(ctx, tensor.Flat[complex128](x))
	case dtype.Size() == 1:
		return number(ctx, tensor.Flat[uint8](x))
	case dtype.Size() == 2:
		return number(ctx, tensor.Flat[uint16](x))
	case dtype.Size() == 4:
		return number(ctx, tensor.Flat[uint32](x))
	default:
		return number(ctx, tensor.Flat[uint64](x))
	}
}

func numberHalves[T interface{ Float32() float32 }](ctx *fallback.OpKernelContext, halves []T) ([]int, error) {
	wide, err := fallback.Scratch[float32](ctx, len(halves))
	if err != nil {
		return nil, err
	}
	for i, half := range halves {
		wide[i] = half.Float32()
	}
	return number(ctx, wide)
}

// maxReusedKeys bounds the map that is kept between calls, since clearing takes time in its largest size.
const maxReusedKeys = 4096

func number[T comparable](ctx *fallback.OpKernelContext, keys []T) ([]int, error) {
	ids, err := fallback.Scratch[int](ctx, len(keys))
	if err != nil {
		return nil, err
	}
	reused := fallback.Local[map[T]int](ctx)
	if *reused == nil {
		*reused = map[T]int{}
	}
	seen := *reused
	for i, key := range keys {
		id, isKnown := seen[key]
		if !isKnown {
			id = len(seen)
			seen[key] = id
		}
		ids[i] = id
	}
	if len(seen) > maxReusedKeys {
		*reused = nil
	}
	clear(*reused)
	return ids, nil
}

// listDiff numbers y's elements first, so the elements of x to keep are those with higher ids.
func listDiff(ctx *fallback.OpKernelContext) error {
	x, y := ctx.Input(0), ctx.Input(1)
	both, err := ctx.AllocateTemp(x.DType(), tensor.Shape{y.Len() + x.Len()})
	if err = cmp.Or(kernelkit.CheckRank(x, "x", 1), kernelkit.CheckRank(y, "y", 1), err); err != nil {
		return err
	}
	tensor.Copy(both, 0, y, 0, y.Len())
	tensor.Copy(both, y.Len(), x, 0, x.Len())
	ids, err := numberElements(ctx, both)
	if err != nil {
		return err
	}
	lastRemoved := -1
	if y.Len() > 0 {
		lastRemoved = slices.Max(ids[:y.Len()])
	}
	kept := ids[:0]
	for position, id := range ids[y.Len():] {
		if id > lastRemoved {
			kept = append(kept, position)
		}
	}
	out, err := ctx.AllocateOutput(0, tensor.Shape{len(kept)})
	if err != nil {
		return err
	}
	return cmp.Or(strided.GatherRows(ctx, out, x, kept, 1), kernelkit.SetInts(ctx, 1, kept, len(kept)))
}
