package mathops

import (
	"cmp"
	"math"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	declareScan := func(ops, types string) {
		declare(ops, func(op *opmeta.Builder) *opmeta.Builder {
			return op.Input("x: T", "axis: Tidx").Output("out: T").Attr("exclusive: bool = false", "reverse: bool = false", types, indexAttr).
				SameShapeAs(0).CostPerElement(kernelkit.LoopOperations)
		})
	}
	declareScan("Cumsum Cumprod", "T: numbertype")
	declareScan("CumulativeLogsumexp", typeAttr(floatTypes))

	registerFloatScans[float32]()
	registerFloatScans[float64]()
	registerScans[int8]()
	registerScans[int16]()
	registerScans[int32]()
	registerScans[int64]()
	registerScans[uint8]()
	registerScans[uint16]()
	registerScans[uint32]()
	registerScans[uint64]()
	registerScans[complex64]()
	registerScans[complex128]()
}

func registerScans[T tensor.Number]() {
	register[T]("Cumsum", func(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
		return newScan(c, &scan[T]{combine: newBinary(c, "AddV2", loopCost, add[T]).Vectors, running: runningSum[T], cost: loopCost})
	})
	register[T]("Cumprod", func(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
		return newScan(c, &scan[T]{identity: 1, combine: newBinary(c, "Mul", loopCost, multiply[T]).Vectors, running: runningProduct[T], cost: loopCost})
	})
}

func registerFloatScans[T tensor.Float]() {
	registerScans[T]()
	register[T]("CumulativeLogsumexp", func(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
		return newScan(c, &scan[T]{identity: T(math.Inf(-1)), combine: eachRealPair[T](logAddExp), running: runningLogSumExp[T], cost: 2 * functionCost})
	})
}

type scan[T tensor.Number] struct {
	identity T
	combine  func(dst, x, y []T)
	// running scans a whole row, starting from its end if step is -1.
	running            func(dst, x []T, first, step int)
	cost               float64
	exclusive, reverse bool
}

func newScan[T tensor.Number](c *fallback.OpKernelConstruction, k *scan[T]) (fallback.OpKernel, error) {
	return k, cmp.Or(c.GetAttr("exclusive", &k.exclusive), c.GetAttr("reverse", &k.reverse))
}

func (k *scan[T]) Compute(ctx *fallback.OpKernelContext) error {
	x := ctx.Input(0)
	_, length, inner, err := splitAt(x.Shape(), ctx.Input(1))
	if err != nil {
		return err
	}
	out, err := kernelkit.Output[T](ctx, 0, x.Shape()...)
	if err != nil || len(out) == 0 {
		return err
	}
	return fallback.Parallel(ctx, len(out)/length, k.cost*float64(length), scanJob[T]{k, out, tensor.Flat[T](x), length, inner})
}

// scanJob scans [outer, length, inner] along the middle. An item is one column.
type scanJob[T tensor.Number] struct {
	kernel        *scan[T]
	dst, src      []T
	length, inner int
}

func (j scanJob[T]) Run(_, lo, hi int) {
	for lo < hi {
		outer, col := lo/j.inner, lo%j.inner
		start := outer*j.length*j.inner + col
		cols := min(hi-lo, j.inner-col)
		j.kernel.scanColumns(j.dst[start:], j.src[start:], j.length, cols, j.inner)
		lo += cols
	}
}

func (k *scan[T]) scanColumns(dst, src []T, rows, cols, stride int) {
	// An exclusive scan is an inclusive one of one row less, moved by a row.
	if k.exclusive {
		rows--
		if k.reverse {
			kernelkit.Fill(dst[rows*stride:][:cols], k.identity)
			src = src[min(stride, len(src)):]
		} else {
			kernelkit.Fill(dst[:cols], k.identity)
			dst = dst[min(stride, len(dst)):]
		}
		if rows == 0 {
			return
		}
	}
	at, step := 0, stride
	if k.reverse {
		at, step = (rows-1)*stride, -stride
	}
	if stride == 1 {
		k.running(dst[:rows], src[:rows], at, step)
		return
	}
	copy(dst[at:at+cols], src[at:])
	for range rows - 1 {
		previous := dst[at : at+cols]
		at += step
		k.combine(dst[at:at+cols], previous, src[at:at+cols])
	}
}

func runningSum[T tensor.Number](dst, x []T, first, step int) {
	var sum T
	for i := first; uint(i) < uint(len(x)); i += step {
		sum += x[i]
		dst[i] = sum
	}
}

func runningProduct[T tensor.Number](dst, x []T, first, step int) {
	product := T(1)
	for i := first; uint(i) < uint(len(x)); i += step {
		product *= x[i]
		dst[i] = product
	}
}

func runningLogSumExp[T tensor.Float](dst, x []T, first, step int) {
	total := math.Inf(-1)
	for i := first; uint(i) < uint(len(x)); i += step {
		total = logAddExp(total, float64(x[i]))
		dst[i] = T(total)
	}
}

func logAddExp(x, y float64) float64 {
	larger := max(x, y)
	if math.IsInf(larger, 0) {
		return larger
	}
	return larger + math.Log1p(math.Exp(min(x, y)-larger))
}
