package conv

import (
	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/aligned"
	"github.com/kfrt/kfrt/internal/matrix"
	"github.com/kfrt/kfrt/kernels/internal/gemm"
	"github.com/kfrt/kfrt/kernels/internal/window"
)

// Transposed is the packed filter of a transposed convolution, which runs a convolution's geometry
// backwards: it reads that one's output, and writes its input. Each tap adds a product to every
// stride-th pixel of a line, so no zeros are multiplied. It is immutable.
type Transposed struct {
	kernels *matrix.Kernels
	// weights has a matrix, from f.Out channels to f.In, for each tap and group.
	weights []gemm.Weights
	groups  int
}

// NewTransposed packs a convolution's filter for running backwards.
func NewTransposed(k *matrix.Kernels, f Filter, choice Choice) *Transposed {
	t := &Transposed{kernels: k, groups: choice.Groups}
	depth := f.Out / choice.Groups
	each := gemm.PackedLen(k, depth, f.In)
	memory := aligned.Floats(choice.Taps * choice.Groups * each)
	for tap := range choice.Taps {
		for group := range choice.Groups {
			b := gemm.Matrix{Data: f.Data[tap*f.In*f.Out+group*depth:], Rows: depth, Cols: f.In, RowStride: 1, ColStride: f.Out}
			t.weights = append(t.weights, gemm.Borrow(k, memory[len(t.weights)*each:][:each], b))
		}
	}
	return t
}

// Run writes dst, which has the shape of the geometry's input, from src, which has that of its output.
func (t *Transposed) Run(ctx *fallback.OpKernelContext, g *window.Geometry, dst, src []float32) error {
	first, lines := &t.weights[0], g.Batch*g.Depth.In*g.Height.In
	flops := 2 * int64(len(src)) * int64(g.Taps()) * int64(first.Cols)
	ctx.CountFlops(flops)
	return fallback.Parallel(ctx, lines, float64(flops)/t.kernels.FlopsPerNanosecond/float64(lines), transposedJob{t, *g, dst, src})
}

type transposedJob struct {
	*Transposed
	geometry window.Geometry
	dst, src []float32
}

// outputOf returns the output whose tap meets an input position, if there is one.
func outputOf(a window.Axis, position, tap int) (output int, ok bool) {
	offset := position + a.Before - tap*a.Dilation
	return offset / a.Stride, offset >= 0 && offset%a.Stride == 0 && offset/a.Stride < a.Out
}

func (j transposedJob) Run(_, lo, hi int) {
	g := &j.geometry
	lineLen, srcChannels := g.Width.In*g.Channels, j.weights[0].Depth*j.groups
	for line := lo; line < hi; line++ {
		dst, plane := j.dst[line*lineLen:][:lineLen], line/g.Height.In
		clear(dst)
		for row := range g.Depth.Size * g.Height.Size {
			z, hasZ := outputOf(g.Depth, plane%g.Depth.In, row/g.Height.Size)
			y, hasY := outputOf(g.Height, line%g.Height.In, row%g.Height.Size)
			if hasZ && hasY {
				srcLine := (plane/g.Depth.In*g.Depth.Out+z)*g.Height.Out + y
				j.addRow(dst, j.src[srcLine*g.Width.Out*srcChannels:], row)
			}
		}
	}
}

// addRow adds what one row of the filter makes of a line of the source.
func (j *transposedJob) addRow(dst, src []float32, row int) {
	width, channels := j.geometry.Width, j.geometry.Channels
	for tap := range width.Size {
		// Seen from one tap, the window is a single position wide.
		single := width
		single.Size, single.Before = 1, width.Before-tap*width.Dilation
		lo, hi := single.Interior()
		if lo = max(lo, 0); lo >= hi {
			continue
		}
		for group, weights := range j.weights[(row*width.Size+tap)*j.groups:][:j.groups] {
			c := dst[single.Start(lo)*channels+group*weights.Cols:]
			product := gemm.Product{
				A: src[(lo*j.groups+group)*weights.Depth:], Rows: hi - lo, AStride: j.groups * weights.Depth,
				B: weights, C: c, CStride: width.Stride * channels, Epilogue: gemm.Epilogue{Residual: c},
			}
			product.RunSerial()
		}
	}
}
