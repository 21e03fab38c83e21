package conv

import (
	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/matrix"
	"github.com/kfrt/kfrt/internal/window"
	"github.com/kfrt/kfrt/kernels/internal/gemm"
)

// Once the padding is real, every window has the same shape in memory, so one table of offsets serves all
// the outputs, and the windows of a line are rows of a matrix with a constant stride.

// withRealPadding returns the geometry over an input that includes its padding.
func withRealPadding(g window.Geometry) window.Geometry {
	for _, a := range []*window.Axis{&g.Depth, &g.Height, &g.Width} {
		a.In = max(a.In+a.Before, (a.Out-1)*a.Stride+(a.Size-1)*a.Dilation+1)
		a.Before = 0
	}
	return g
}

func isWorthPadding(g *window.Geometry) bool {
	padded := withRealPadding(*g)
	return float64(padded.Depth.In)*float64(padded.Height.In)*float64(padded.Width.In) <= 4*float64(g.InPixels())
}

// tabulate gives a call an input that includes its padding, and returns the offsets of a window's taps.
func (d *direct) tabulate(ctx *fallback.OpKernelContext, call *Call) (taps []int, err error) {
	g := withRealPadding(call.Geometry)
	if g != call.Geometry {
		lines, lineLen := g.Batch*g.Depth.In*g.Height.In, g.Width.In*g.Channels
		padded, err := fallback.Scratch[float32](ctx, lines*lineLen)
		if err != nil {
			return nil, err
		}
		if err := fallback.Parallel(ctx, lines, float64(lineLen)*gemm.CopyCost, padJob{call.Geometry, g, call.In, padded}); err != nil {
			return nil, err
		}
		call.Geometry, call.In = g, padded
	}
	run := 1 // how many taps of a row are neighbours in memory
	if g.Width.Dilation == 1 && len(d.groups) == 1 {
		run = g.Width.Size
	}
	taps, err = fallback.Scratch[int](ctx, g.Taps()/run)
	for i := range taps {
		row, x := i*run/g.Width.Size, i*run%g.Width.Size
		line := lineOffset(&g, 0, row/g.Height.Size*g.Depth.Dilation, row%g.Height.Size*g.Height.Dilation)
		taps[i] = (line + x*g.Width.Dilation) * g.Channels
	}
	return taps, err
}

// corner returns the offset of an output's first tap, in an input that includes its padding.
func corner(g *window.Geometry, p pixel) int {
	return (lineOffset(g, p.batch, g.Depth.Start(p.z), g.Height.Start(p.y)) + g.Width.Start(p.x)) * g.Channels
}

func (d *direct) runIndirect(ctx *fallback.OpKernelContext, call Call, split gemm.Split, cost float64) error {
	taps, err := d.tabulate(ctx, &call)
	if err != nil {
		return err
	}
	return fallback.Parallel(ctx, split.Tasks(), cost, indirectJob{d, call, split, taps})
}

type padJob struct {
	plain, padded window.Geometry
	src, dst      []float32
}

func (j padJob) Run(_, lo, hi int) {
	g, lineLen := &j.plain, j.padded.Width.In*j.padded.Channels
	for line := lo; line < hi; line++ {
		dst, plane := j.dst[line*lineLen:][:lineLen], line/j.padded.Height.In
		z := plane%j.padded.Depth.In - g.Depth.Before
		y := line%j.padded.Height.In - g.Height.Before
		if z >= 0 && z < g.Depth.In && y >= 0 && y < g.Height.In {
			before := g.Width.Before * g.Channels
			clear(dst[:before])
			src := j.src[lineOffset(g, plane/j.padded.Depth.In, z, y)*g.Channels:][:g.Width.In*g.Channels]
			dst = dst[before+copy(dst[before:], src):]
		}
		clear(dst)
	}
}

type indirectJob struct {
	*direct
	call  Call
	split gemm.Split
	taps  []int
}

// withoutLonePixel moves the edge of a block so that it cuts no single pixel off a line. A tile of one row sums in another
// order, and the bits must not depend on the cut.
func withoutLonePixel(edge, width int) int {
	switch edge % width {
	case 1:
		return edge - 1
	case width - 1:
		return edge + 1
	}
	return edge
}

func (j indirectJob) Run(_, lo, hi int) {
	call := &j.call
	k := j.kernels
	panels := j.groups[0].Panels
	g, outStride := &call.Geometry, call.OutStride
	for task := lo; task < hi; task++ {
		block, panel := j.split.Task(task)
		first, end := j.split.Block(block)
		first = withoutLonePixel(first, g.Width.Out)
		end = withoutLonePixel(end, g.Width.Out)
		if first == end {
			continue
		}
		group := panel / panels
		weights := &j.groups[group]
		col, cols := weights.Span(panel % panels)
		channel := group*j.out + col
		tile := matrix.Tile{
			Bias: call.BiasFrom(channel), Taps: j.taps, Depth: weights.Depth / len(j.taps), Cols: cols,
			AStride: g.Width.Stride * g.Channels, CStride: outStride, Clamp: call.Clamp(),
		}
		tile.B, tile.BStride = weights.From(col, cols, 0)
		gemm.PrefetchNext(k, &tile, end-first)
		for row := first; row < end; {
			p := locate(g, row)
			rows := min(g.Width.Out-p.x, end-row)
			at := row*outStride + channel
			tile.A = call.In[corner(g, p)+group*j.in:]
			tile.C = call.Out[at:]
			tile.Residual = call.ResidualFrom(at)
			k.Panel(&tile, rows)
			row += rows
		}
		call.Finish(k, call.Out[first*outStride+channel:], end-first, cols, outStride)
	}
}
