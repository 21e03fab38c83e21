package conv

import (
	"cmp"
	"context"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/matrix"
	"github.com/kfrt/kfrt/internal/window"
	"github.com/kfrt/kfrt/kernels/internal/gemm"
)

// Transposed is the packed filter of a transposed convolution, which runs a convolution's geometry
// backwards: it reads that one's output, and writes its input. Each tap adds a product to every
// stride-th pixel of a line, so no zeros are multiplied. It is immutable.
type Transposed struct {
	kernels *matrix.Kernels
	// weights has a matrix for each row of the filter, run of taps and group. It leads from f.Out channels to
	// f.In for each tap of the run, since neighbouring taps write neighbouring pixels.
	weights     []gemm.Weights
	groups, run int
}

// NewTransposed packs a convolution's filter for running backwards over inputs like g.
func NewTransposed(k *matrix.Kernels, f Filter, g *window.Geometry) *Transposed {
	t := &Transposed{kernels: k, groups: g.Channels / f.In, run: 1}
	if t.groups == 1 && g.Width.Dilation == 1 {
		t.run = min(g.Width.Stride, g.Width.Size)
	}
	depth, rows := f.Out/t.groups, g.Depth.Size*g.Height.Size
	each := gemm.PackedLen(k, depth, t.run*f.In)
	memory := k.Memory.Floats(rows * ((g.Width.Size-1)/t.run + 1) * t.groups * each)
	for row := range rows {
		for tap := 0; tap < g.Width.Size; tap += t.run {
			for group := range t.groups {
				data := f.Data[(row*g.Width.Size+tap)*f.In*f.Out+group*depth:]
				b := gemm.Matrix{Data: data, Rows: depth, Cols: min(t.run, g.Width.Size-tap) * f.In, RowStride: 1, ColStride: f.Out}
				t.weights = append(t.weights, gemm.Borrow(k, memory[len(t.weights)*each:][:each], b))
			}
		}
	}
	return t
}

// Run writes dst, which has the shape of the geometry's input, from src, which has that of its output.
func (t *Transposed) Run(ctx *fallback.OpKernelContext, g *window.Geometry, dst, src []float32) (err error) {
	j := transposedJob{Transposed: t, call: ctx.Context(), geometry: *g, dst: dst, src: src}
	lines := g.Batch * g.Depth.In * g.Height.In
	flops := 2 * int64(len(src)) * int64(g.Taps()) * int64(g.Channels/t.groups)
	ctx.CountFlops(flops)
	if padded := withRealPadding(*g).Width.In; padded > g.Width.In {
		if j.memory, err = gemm.NewWorkerMemory(ctx, padded*g.Channels); err != nil {
			return err
		}
	}
	return cmp.Or(fallback.Parallel(ctx, lines, float64(flops)/t.kernels.FlopsPerNanosecond/float64(lines), j), j.call.Err())
}

// runsPerCheck is how many products are made between two looks at the context.
const runsPerCheck = 16

type transposedJob struct {
	*Transposed
	call     context.Context
	geometry window.Geometry
	dst, src []float32
	// memory holds a line with its padding, if it has any.
	memory gemm.WorkerMemory
}

// outputOf returns the output whose tap meets an input position, if there is one.
func outputOf(a window.Axis, position, tap int) (output int, ok bool) {
	offset := position + a.Before - tap*a.Dilation
	return offset / a.Stride, offset >= 0 && offset%a.Stride == 0 && offset/a.Stride < a.Out
}

func (j transposedJob) Run(worker, lo, hi int) {
	g, padded := &j.geometry, j.memory.Of(worker)
	lineLen := g.Width.In * g.Channels
	srcChannels := j.weights[0].Depth * j.groups
	for line := lo; line < hi; line++ {
		dst, plane := j.dst[line*lineLen:][:lineLen], line/g.Height.In
		sums, kept := dst, dst
		if len(padded) > 0 {
			sums, kept = padded, padded[g.Width.Before*g.Channels:][:lineLen]
		}
		clear(kept)
		for row := range g.Depth.Size * g.Height.Size {
			z, hasZ := outputOf(g.Depth, plane%g.Depth.In, row/g.Height.Size)
			y, hasY := outputOf(g.Height, line%g.Height.In, row%g.Height.Size)
			if hasZ && hasY && j.call.Err() == nil {
				srcLine := (plane/g.Depth.In*g.Depth.Out+z)*g.Height.Out + y
				j.addRow(sums, j.src[srcLine*g.Width.Out*srcChannels:], row)
			}
		}
		if len(padded) > 0 {
			copy(dst, kept)
		}
	}
}

// addRow adds what one row of the filter makes of a line of the source, to a line that includes its padding.
func (j *transposedJob) addRow(sums, src []float32, row int) {
	width, channels := j.geometry.Width, j.geometry.Channels
	runs := (width.Size-1)/j.run + 1
	for run := range runs {
		if run%runsPerCheck == runsPerCheck-1 && j.call.Err() != nil {
			return
		}
		for group, weights := range j.weights[(row*runs+run)*j.groups:][:j.groups] {
			c := sums[run*j.run*width.Dilation*channels+group*weights.Cols:]
			product := gemm.Product{
				A: src[group*weights.Depth:], Rows: width.Out, AStride: j.groups * weights.Depth,
				B: weights, C: c, CStride: width.Stride * channels, Epilogue: gemm.Epilogue{Residual: c},
			}
			product.RunSerial()
		}
	}
}
