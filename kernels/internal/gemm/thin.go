package gemm

import (
	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/matrix"
)

// A thin product has so few rows that reading the weights is all its cost. One call of the assembly then
// sweeps many panels.
const (
	thinRows = matrix.NarrowRows
	// thinDepth keeps one panel, and so one call of the assembly, short.
	thinDepth = 16 << 10
	// readCost is roughly the nanoseconds that it takes to read one float from the second-level cache.
	readCost = 0.04
	// sweepFloats is the weights that one call of the assembly reads, unless one panel is more.
	sweepFloats = 32 << 10
)

func (p *Product) isThin() bool {
	return p.Rows <= thinRows && p.B.Depth > 0 && p.B.Depth <= thinDepth
}

// direction is the way in which a call's last thin product went through its panels.
type direction struct{ isBackward bool }

func (p *Product) runThin(ctx *fallback.OpKernelContext) error {
	floats := PackedLen(p.B.Kernels, p.B.Depth, p.B.Cols)
	if floats <= sweepFloats {
		p.sweep(0, p.B.Panels)
		return nil
	}
	job := thinJob{product: *p}
	b := &job.product.B
	if b.narrowed != nil && b.narrowed() != nil {
		*b = *b.narrowed()
		floats = b.format.Floats(floats)
	}
	threads := ctx.Host().Width(float64(floats) * readCost)
	job.parts = b.Panels
	if floats <= 4*CacheFloats*threads {
		// A recurrent layer repeats this product. With one part per thread, each swept in the opposite
		// direction to last time, a thread starts with the weights that its cache still holds.
		last := fallback.Local[direction](ctx)
		last.isBackward = !last.isBackward
		job.parts = min(threads, b.Panels)
		job.isBackward = last.isBackward
	}
	return fallback.Parallel(ctx, job.parts, float64(floats/job.parts)*readCost, job)
}

type thinJob struct {
	product    Product
	parts      int
	isBackward bool
}

func (j thinJob) Run(_, lo, hi int) {
	b := &j.product.B
	first, end := b.Panels*lo/j.parts, b.Panels*hi/j.parts
	step := max(sweepFloats/(b.Depth*b.narrow*b.Kernels.Lanes), 1)
	for done := 0; done < end-first; done += step {
		if j.isBackward {
			j.product.sweep(max(end-done-step, first), end-done)
		} else {
			j.product.sweep(first+done, min(first+done+step, end))
		}
	}
}

// sweep computes the panels from lo up to hi, with one call for each run of equal widths.
func (p *Product) sweep(lo, hi int) {
	b := &p.B
	tile := matrix.Tile{A: p.A, Taps: OneTap, Depth: b.Depth, AStride: p.AStride, CStride: p.CStride, Clamp: p.Clamp(), Format: b.format}
	for ; lo < hi; lo += tile.Count {
		col, cols := b.Span(lo)
		tile.Count = min(b.endOfEqualPanels(lo), hi) - lo
		tile.B, tile.BStride = b.From(col, cols, 0)
		tile.C = p.C[col:]
		tile.Bias = p.BiasFrom(col)
		tile.Residual = p.ResidualFrom(col)
		tile.Cols = cols
		tile.CStep = cols
		tile.BStep = cols
		if b.rowStride == 0 {
			tile.BStep = tile.BStride * b.packedDepth
		}
		if len(p.Bias) > 0 {
			tile.BiasStep = cols
		}
		if p.Rows <= thinRows {
			b.Kernels.Tiles(&tile, p.Rows)
		} else {
			p.sweepInTiles(&tile)
		}
		p.Finish(b.Kernels, p.C[col:], p.Rows, tile.Count*cols, p.CStride)
	}
}
