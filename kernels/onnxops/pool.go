package onnxops

import (
	"cmp"
	"math"
	"slices"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/tensor"
)

// Pool reduces windows of a channels-first tensor with any number of spatial axes, to their "max", "sum" or "mean".
// A "padded_mean" also counts the padding. Its second output holds the position of each maximum in the input, with
// the spatial axes in row-major or in column-major order.
const Pool = "_KfrtPool"

// maxExtent keeps the arithmetic of windows from overflowing.
const maxExtent = 1 << 24

func init() {
	op := opmeta.Op(Pool).Input("x: T").Output("y: T", "positions: int64").
		Attr("T: {float, double}", "reduction: {'max', 'sum', 'mean', 'padded_mean'}", "auto_pad: {'NOTSET', 'SAME_UPPER', 'SAME_LOWER'}").
		Attr("size: list(int)", "strides: list(int)", "dilations: list(int)", "before: list(int)", "after: list(int)").
		Attr("rounds_up: bool", "column_major: bool").Shape(poolShape, poolShape).CostPerElement(4 * kernelkit.LoopOperations)
	kernelkit.Define(op, newPool[float32], kernelkit.For[float32]())
	fallback.RegisterKernel(Pool, newPool[float64], kernelkit.For[float64]())
}

type poolWindow struct {
	reduction, autoPad                      string
	size, strides, dilations, before, after []int
	roundsUp, isColumnMajor                 bool
}

func readPoolWindow(attrs opmeta.Attrs) (w poolWindow, err error) {
	err = cmp.Or(attrs.Get("reduction", &w.reduction), attrs.Get("auto_pad", &w.autoPad), attrs.Get("size", &w.size),
		attrs.Get("strides", &w.strides), attrs.Get("dilations", &w.dilations), attrs.Get("before", &w.before), attrs.Get("after", &w.after),
		attrs.Get("rounds_up", &w.roundsUp), attrs.Get("column_major", &w.isColumnMajor))
	isValid := func(least int, lists ...[]int) bool {
		return !slices.ContainsFunc(lists, func(list []int) bool {
			return len(list) == 0 || len(list) != len(w.size) || slices.Min(list) < least || slices.Max(list) > maxExtent
		})
	}
	if err == nil && (!isValid(1, w.size, w.strides, w.dilations) || !isValid(0, w.before, w.after)) {
		err = invalid("the window needs a size, a stride, a dilation and two pads for each axis, all in range")
	}
	return w, err
}

// poolAxis is a window's way along one axis of an input.
type poolAxis struct{ length, size, stride, dilation, before, after, outputs int }

func (w *poolWindow) along(axis, length int) poolAxis {
	a := poolAxis{length: length, size: w.size[axis], stride: w.strides[axis], dilation: w.dilations[axis], before: w.before[axis], after: w.after[axis]}
	span := kernelkit.MultiplySizes(a.size-1, a.dilation) + 1
	if w.autoPad != "NOTSET" {
		a.outputs = (length + a.stride - 1) / a.stride
		total := max((a.outputs-1)*a.stride+span-length, 0)
		a.before = total / 2
		if w.autoPad == "SAME_LOWER" {
			a.before = total - total/2
		}
		a.after = total - a.before
		return a
	}
	room := length + a.before + a.after - span
	if w.roundsUp {
		room += a.stride - 1
	}
	a.outputs = max(room+a.stride, 0) / a.stride
	if w.roundsUp && a.outputs > 0 && (a.outputs-1)*a.stride >= length+a.before { // No window starts after the input.
		a.outputs--
	}
	return a
}

// taps returns the first position that an output sees, how many it sees, and how many with the padding.
func (a poolAxis) taps(output int) (first, count, padded int) {
	start := output*a.stride - a.before
	below := func(limit int) int { return min(max(limit-start+a.dilation-1, 0)/a.dilation, a.size) }
	return start + below(0)*a.dilation, below(a.length) - below(0), below(a.length + a.after)
}

func poolShape(c *opmeta.ShapeContext) opmeta.Fact {
	x := c.Input(0)
	w, err := readPoolWindow(c.Attrs)
	if err != nil || x.Rank() != len(w.size)+2 {
		return opmeta.Fact{}
	}
	y := opmeta.OfRank(x.Rank())
	copy(y.Dims, x.Dims[:2])
	for axis := range w.size {
		if length, ok := x.Dim(2 + axis).Value(); ok {
			y.Dims[2+axis] = opmeta.Known(w.along(axis, length).outputs)
		}
	}
	return y
}

type pool[T float32 | float64] struct{ poolWindow }

func newPool[T float32 | float64](c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	w, err := readPoolWindow(c.Attrs())
	return &pool[T]{w}, err
}

func (p *pool[T]) Compute(ctx *fallback.OpKernelContext) error {
	x := ctx.Input(0)
	if err := kernelkit.CheckRank(x, "the input", len(p.size)+2); err != nil {
		return err
	}
	shape := slices.Clone(x.Shape())
	axes := make([]poolAxis, len(p.size))
	cost := 2.0
	for i := range axes {
		axes[i] = p.along(i, shape[2+i])
		shape[2+i] = axes[i].outputs
		cost *= float64(min(axes[i].size, axes[i].length) + 1)
	}
	y, err := kernelkit.Output[T](ctx, 0, shape...)
	if err != nil {
		return err
	}
	positions, err := kernelkit.Output[int64](ctx, 1, shape...)
	if err != nil {
		return err
	}
	elements := tensor.Flat[T](x)
	return ctx.ParallelFor(len(y), cost, func(lo, hi int) {
		w := poolWalk[T]{x: elements, axes: axes, firsts: make([]int, len(axes)), counts: make([]int, len(axes))}
		for i := lo; i < hi; i++ {
			y[i] = w.reduce(i, p.reduction)
			positions[i] = int64(w.bestAt)
			if p.isColumnMajor && w.bestAt >= 0 {
				positions[i] = int64(columnMajor(w.bestAt, axes))
			}
		}
	})
}

// poolWalk visits one window after another.
type poolWalk[T float32 | float64] struct {
	x              []T
	axes           []poolAxis
	firsts, counts []int
	sum, best      T
	bestAt         int
}

func (w *poolWalk[T]) reduce(output int, reduction string) T {
	var seen, padded T = 1, 1
	for i, axis := range slices.Backward(w.axes) {
		first, count, withPadding := axis.taps(output % axis.outputs)
		w.firsts[i] = first
		w.counts[i] = count
		seen *= T(count)
		padded *= T(withPadding)
		output /= axis.outputs
	}
	w.sum = 0
	w.best = T(math.Inf(-1))
	w.bestAt = -1
	w.visit(0, output)
	switch reduction {
	case "max":
		return w.best
	case "mean":
		return w.sum / max(seen, 1)
	case "padded_mean":
		return w.sum / max(padded, 1)
	}
	return w.sum
}

func (w *poolWalk[T]) visit(axis, outer int) {
	at := outer*w.axes[axis].length + w.firsts[axis]
	for range w.counts[axis] {
		if axis < len(w.axes)-1 {
			w.visit(axis+1, at)
		} else {
			w.sum += w.x[at]
			if w.bestAt < 0 || w.x[at] > w.best || math.IsNaN(float64(w.x[at])) {
				w.best = w.x[at]
				w.bestAt = at
			}
		}
		at += w.axes[axis].dilation
	}
}

// columnMajor reverses the order of the spatial axes in a position.
func columnMajor(position int, axes []poolAxis) int {
	reversed, plane := 0, 1
	for _, axis := range slices.Backward(axes) {
		reversed = reversed*axis.length + position%axis.length
		position /= axis.length
		plane *= axis.length
	}
	return position*plane + reversed
}
