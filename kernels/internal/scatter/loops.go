package scatter

import (
	"iter"

	"github.com/kfrt/kfrt/tensor"
)

// shortRow is the width below which a plain loop beats a call of a vector routine.
const shortRow = 8

// pairs yields the job's share of each destination row, with the source's row that meets it.
func pairs[T any](j *job) iter.Seq2[[]T, []T] {
	return func(yield func(dst, src []T) bool) {
		dst, src := tensor.Flat[T](j.dst), tensor.Flat[T](j.src)
		width := j.Width
		first := j.firstColumn
		end := j.endColumn
		lastRow := len(src)/j.Width - 1
		for i, to := range j.To {
			if to < j.firstRow || to >= j.endRow {
				continue
			}
			from := min(i, lastRow)
			if j.From != nil {
				from = j.From[i]
			}
			if !yield(dst[to*width+first:to*width+end], src[from*width+first:from*width+end]) {
				return
			}
		}
	}
}

func combineFloats(j *job) {
	if j.Width < shortRow {
		combineReals[float32](j)
		return
	}
	for dst, src := range pairs[float32](j) {
		j.vectors(dst, dst, src)
	}
}

func combineReals[T tensor.Real](j *job) {
	if j.Width == 1 && j.op == Add {
		addElements(tensor.Flat[T](j.dst), tensor.Flat[T](j.src), j.To, j.From)
		return
	}
	for dst, src := range pairs[T](j) {
		combineRealRow(j.op, dst, src)
	}
}

// addElements is the loop of histograms and of sums over vectors, which always run as one shard.
func addElements[T tensor.Real](dst, src []T, to, from []int) {
	last := len(src) - 1
	for i, target := range to {
		switch {
		case target < 0:
		case from == nil:
			dst[target] += src[min(i, last)]
		default:
			dst[target] += src[from[i]]
		}
	}
}

func combineComplexes[T tensor.Complex](j *job) {
	for dst, src := range pairs[T](j) {
		combineRow(j.op, dst, src)
	}
}

type half interface {
	tensor.F16 | tensor.BF16
	Float32() float32
}

func combineHalves[T half](j *job, narrow func(float32) T) {
	var left, right [64]float32
	for dst, src := range pairs[T](j) {
		for len(dst) > 0 {
			n := min(len(dst), len(left))
			for i := range n {
				left[i], right[i] = dst[i].Float32(), src[i].Float32()
			}
			combineRealRow(j.op, left[:n], right[:n])
			for i := range n {
				dst[i] = narrow(left[i])
			}
			dst, src = dst[n:], src[n:]
		}
	}
}

func combineRealRow[T tensor.Real](op Op, dst, src []T) {
	switch op {
	case Min:
		for i, x := range src {
			dst[i] = min(dst[i], x)
		}
	case Max:
		for i, x := range src {
			dst[i] = max(dst[i], x)
		}
	default:
		combineRow(op, dst, src)
	}
}

func combineRow[T tensor.Number](op Op, dst, src []T) {
	switch op {
	case Add:
		for i, x := range src {
			dst[i] += x
		}
	case Sub:
		for i, x := range src {
			dst[i] -= x
		}
	case Mul:
		for i, x := range src {
			dst[i] *= x
		}
	case Div:
		for i, x := range src {
			dst[i] /= x
		}
	}
}
