package reduce

import (
	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/tensor"
)

const (
	// The longest segments: of adjacent elements, and of rows.
	segmentElements, segmentRows = 16384, 512
	// stripCols is how many columns one item of a parallel loop folds.
	stripCols = 256
)

// Element is what can be folded.
type Element interface{ tensor.Number | bool }

// Reducer is an associative operator.
type Reducer[T Element] struct {
	// Identity is the fold of nothing.
	Identity T
	// Rows sets dst[r] to the fold of row r of src, which is len(dst) by cols.
	Rows func(dst, src []T, cols int)
	// Columns folds src[r*stride+c], for each r below rows, into what acc[c] already holds.
	Columns func(acc, src []T, rows, stride int)
	// Cost is roughly the nanoseconds that one element takes.
	Cost float64
}

// New builds a reducer from a loop that folds a slice and one that computes dst[i] = x[i] op y[i].
func New[T Element](fold func(x []T) T, combine func(dst, x, y []T)) Reducer[T] {
	return Reducer[T]{
		Identity: fold(nil),
		Rows: func(dst, src []T, cols int) {
			for row := range dst {
				dst[row] = fold(src[row*cols:][:cols])
			}
		},
		Columns: func(acc, src []T, rows, stride int) {
			for row := range rows {
				combine(acc, acc, src[row*stride:][:len(acc)])
			}
		},
		Cost: 1,
	}
}

// Reduce folds src, which has the given shape, along axes into dst.
func (r *Reducer[T]) Reduce(ctx *fallback.OpKernelContext, dst, src []T, shape tensor.Shape, axes Axes) error {
	switch len(src) {
	case 0:
		kernelkit.Fill(dst, r.Identity)
		return nil
	case len(dst):
		copy(dst, src)
		return nil
	}
	for done := (Axes{}); len(src) > len(dst); {
		length, inner := takeLongestRun(shape, &axes, &done)
		folded := dst
		if n := len(src) / length; n > len(dst) {
			var err error
			if folded, err = fallback.Scratch[T](ctx, n); err != nil {
				return err
			}
		}
		if err := r.foldMiddle(ctx, folded, src, length, inner); err != nil {
			return err
		}
		src = folded
	}
	return nil
}

// takeLongestRun finds the run of axes whose folding leaves the least, and adds them to done. It returns their
// count of elements, and that of the axes after them.
func takeLongestRun(shape tensor.Shape, axes, done *Axes) (length, inner int) {
	isGone := func(axis int) bool { return done.Has(axis) || shape[axis] == 1 }
	var first, last int
	for axis, after := len(shape)-1, 1; axis >= 0; axis-- {
		run, end := 1, axis
		for ; axis >= 0 && (axes.Has(axis) || isGone(axis)); axis-- {
			if !isGone(axis) {
				run *= shape[axis]
			}
		}
		if run > length {
			length = run
			inner = after
			first = axis + 1
			last = end
		}
		if axis >= 0 {
			after *= run * shape[axis]
		}
	}
	for axis := first; axis <= last; axis++ {
		done.Add(axis)
	}
	return length, inner
}

// foldMiddle folds src, which is [outer, length, inner], into dst, which is [outer, inner].
func (r *Reducer[T]) foldMiddle(ctx *fallback.OpKernelContext, dst, src []T, length, inner int) error {
	job := segmentJob[T]{reducer: r, dst: dst, src: src, length: length, inner: inner, segmentLen: segmentRows}
	if inner == 1 {
		job.segmentLen = segmentElements
	}
	job.segments = (length-1)/job.segmentLen + 1
	job.strips = (inner-1)/stripCols + 1
	if job.segments > 1 {
		var err error
		if job.dst, err = fallback.Scratch[T](ctx, len(dst)*job.segments); err != nil {
			return err
		}
	}
	items := len(job.dst) / inner * job.strips
	if err := fallback.Parallel(ctx, items, r.Cost*float64(len(src))/float64(items), job); err != nil || job.segments == 1 {
		return err
	}
	return r.foldMiddle(ctx, dst, job.dst, job.segments, inner)
}

// segmentJob folds [outer, length, inner] into [outer, segments, inner]. An item is one strip of one segment.
type segmentJob[T Element] struct {
	reducer                      *Reducer[T]
	dst, src                     []T
	length, inner                int
	segmentLen, segments, strips int
}

func (j segmentJob[T]) Run(_, lo, hi int) {
	if j.inner == 1 && j.segments == 1 {
		j.reducer.Rows(j.dst[lo:hi], j.src[lo*j.length:hi*j.length], j.length)
		return
	}
	for item := lo; item < hi; item++ {
		segment, col := item/j.strips, item%j.strips*stripCols
		outer, first := segment/j.segments, segment%j.segments*j.segmentLen
		acc := j.dst[segment*j.inner+col:][:min(stripCols, j.inner-col)]
		src := j.src[(outer*j.length+first)*j.inner+col:]
		rows := min(j.segmentLen, j.length-first)
		if j.inner == 1 {
			j.reducer.Rows(acc, src[:rows], rows)
		} else {
			copy(acc, src)
			j.reducer.Columns(acc, src[min(j.inner, len(src)):], rows-1, j.inner)
		}
	}
}
