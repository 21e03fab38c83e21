package mathops

import (
	"math"
	"slices"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	signature := func(op string) *opmeta.Builder {
		return opmeta.Op(op).Input("input: T", "dimension: Tidx").Output("output: output_type").Attr(typeAttr(realTypes, quantizedTypes, "bool")).
			Shape(reducedShape).CostPerElement(kernelkit.LoopOperations)
	}
	opmeta.Register(signature("ArgMax").Attr("Tidx: {int16, int32, int64} = DT_INT32", "output_type: {int16, uint16, int32, int64} = DT_INT64"))
	opmeta.Register(signature("ArgMin").Attr(indexAttr, "output_type: {int32, int64} = DT_INT64"))

	for op, seeksMinimum := range map[string]bool{"ArgMax": false, "ArgMin": true} {
		register[float32](op, newArgExtreme[float32](seeksMinimum))
		register[float64](op, newArgExtreme[float64](seeksMinimum))
		register[int8](op, newArgExtreme[int8](seeksMinimum))
		register[int16](op, newArgExtreme[int16](seeksMinimum))
		register[int32](op, newArgExtreme[int32](seeksMinimum))
		register[int64](op, newArgExtreme[int64](seeksMinimum))
		register[uint8](op, newArgExtreme[uint8](seeksMinimum))
		register[uint16](op, newArgExtreme[uint16](seeksMinimum))
		register[uint32](op, newArgExtreme[uint32](seeksMinimum))
		register[uint64](op, newArgExtreme[uint64](seeksMinimum))
		register[bool](op, newArgExtreme[uint8](seeksMinimum))
	}
}

const (
	// argStripLen is how many results are worked on side by side.
	argStripLen = 128
	// minVectorizedRow is the length from which finding the extreme first, and then its place, is quicker.
	minVectorizedRow = 32
)

// argExtreme finds the first largest or smallest element along an axis. It passes over NaN.
type argExtreme[T tensor.Real] struct {
	seeksMinimum bool
	// worst loses to every other value.
	worst T
	// extremeOf, if set, is vectorised.
	extremeOf func(x []T) T
}

func newArgExtreme[T tensor.Real](seeksMinimum bool) fallback.Factory {
	return argExtreme[T]{seeksMinimum: seeksMinimum}.construct
}

func (k argExtreme[T]) construct(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	least, greatest := limitsOf[T]()
	table := kernelkit.Table(c)
	loops := table.ReduceMax
	k.worst = least
	if k.seeksMinimum {
		k.worst, loops = greatest, table.ReduceMin
	}
	k.extremeOf, _ = any(loops.All).(func([]T) T)
	return &k, nil
}

func (k *argExtreme[T]) Compute(ctx *fallback.OpKernelContext) error {
	input := ctx.Input(0)
	axis, length, inner, err := splitAt(input.Shape(), ctx.Input(1))
	if err != nil {
		return err
	}
	if length == 0 {
		return status.Errorf(status.InvalidArgument, "axis %d of shape %s is empty", axis, input.Shape())
	}
	if dtype := ctx.ExpectedOutputDType(0); int64(length-1) > greatestIndex(dtype) {
		return status.Errorf(status.InvalidArgument, "the indices along an axis of size %d do not fit in %s", length, dtype)
	}
	out, err := ctx.AllocateOutput(0, slices.Delete(kernelkit.CopyShape(input.Shape()...), axis, axis+1))
	if err != nil {
		return err
	}
	return fallback.Parallel(ctx, out.Len(), loopCost*float64(length), argJob[T]{k, out, tensor.Flat[T](input), length, inner})
}

func greatestIndex(dtype tensor.DType) int64 {
	switch dtype {
	case tensor.Int16:
		return math.MaxInt16
	case tensor.Uint16:
		return math.MaxUint16
	case tensor.Int32:
		return math.MaxInt32
	default:
		return math.MaxInt64
	}
}

type argJob[T tensor.Real] struct {
	kernel        *argExtreme[T]
	out           *tensor.Tensor
	src           []T
	length, inner int
}

func (j argJob[T]) Run(_, lo, hi int) {
	for lo < hi {
		var strip [argStripLen]int64
		indices := strip[:min(hi-lo, argStripLen)]
		if j.inner == 1 {
			for i := range indices {
				indices[i] = int64(j.kernel.searchRow(j.src[(lo+i)*j.length:][:j.length]))
			}
		} else {
			outer, col := lo/j.inner, lo%j.inner
			indices = indices[:min(len(indices), j.inner-col)]
			j.kernel.searchColumns(indices, j.src[outer*j.length*j.inner+col:], j.length, j.inner)
		}
		storeIndices(j.out, lo, indices)
		lo += len(indices)
	}
}

func (k *argExtreme[T]) searchRow(row []T) (index int) {
	if k.extremeOf != nil && len(row) >= minVectorizedRow {
		index = slices.Index(row, k.extremeOf(row))
		if index >= 0 { // only NaN is not found
			return index
		}
	}
	best, index := k.worst, 0
	for i, v := range row {
		if k.beats(v, best) {
			best, index = v, i
		}
	}
	return index
}

// searchColumns expects indices to hold zeros.
func (k *argExtreme[T]) searchColumns(indices []int64, src []T, rows, stride int) {
	var best [argStripLen]T
	kernelkit.Fill(best[:len(indices)], k.worst)
	for row := range rows {
		for col, v := range src[row*stride:][:len(indices)] {
			if k.beats(v, best[col]) {
				best[col], indices[col] = v, int64(row)
			}
		}
	}
}

func (k *argExtreme[T]) beats(v, best T) bool {
	if k.seeksMinimum {
		return v < best
	}
	return v > best
}

func storeIndices(out *tensor.Tensor, offset int, indices []int64) {
	switch out.DType() {
	case tensor.Int64:
		copy(tensor.Flat[int64](out)[offset:], indices)
	case tensor.Int32:
		convert(tensor.Flat[int32](out)[offset:], indices)
	default:
		convert(tensor.Flat[uint16](out)[offset:], indices)
	}
}
