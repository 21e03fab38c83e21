package gemm

import (
	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/matrix"
)

// OneTap is the taps of a plain product.
var OneTap = []int{0}

// Product is C = epilogue(A·B), where A and C are row-major.
type Product struct {
	A, C                   []float32
	Rows, AStride, CStride int
	B                      Weights
	Epilogue
}

// Multiply sets c to a·b, for a kernel that has no reason to keep packed weights.
func Multiply(ctx *fallback.OpKernelContext, k *matrix.Kernels, c []float32, a, b Matrix) error {
	weights, err := Temporary(ctx, k, b, nil, a.Rows)
	if err != nil {
		return err
	}
	p := Product{C: c, CStride: b.Cols, B: weights}
	if err := p.SetA(ctx, a); err != nil {
		return err
	}
	return p.Run(ctx)
}

// SetA sets the left operand, copying it to scratch memory unless its rows are dense.
func (p *Product) SetA(ctx *fallback.OpKernelContext, a Matrix) (err error) {
	p.A = a.Data
	p.Rows = a.Rows
	p.AStride = a.RowStride
	if !a.HasDenseRows() {
		if p.A, err = fallback.Scratch[float32](ctx, a.Rows*a.Cols); err == nil {
			p.AStride = a.Cols
			a.CopyTo(p.B.Kernels, p.A, a.Cols)
		}
	}
	return err
}

// Run computes the product on the host's threads.
func (p *Product) Run(ctx *fallback.OpKernelContext) error {
	if p.Rows == 0 || p.B.Cols == 0 {
		return nil
	}
	ctx.CountFlops(2 * int64(p.Rows) * int64(p.B.Depth) * int64(p.B.Cols))
	if p.isThin() {
		return p.runThin(ctx)
	}
	split := NewSplit(p.Rows, p.B.Depth, p.B.Cols, p.B.Panels, Width(ctx, p.B.Kernels, p.Rows, p.B.Depth, p.B.Cols))
	if p.B.pairs(p.Rows) {
		return p.runPaired(ctx, split)
	}
	return fallback.Parallel(ctx, split.Tasks(), split.Cost(p.B.Kernels, p.B.Depth, p.B.Cols), productJob{*p, split})
}

// RunSerial computes a small product on the calling goroutine.
func (p *Product) RunSerial() {
	if p.Rows > 0 {
		split := NewSplit(p.Rows, p.B.Depth, p.B.Cols, p.B.Panels, 1)
		p.runTasks(split, 0, split.Tasks())
	}
}

type productJob struct {
	product Product
	split   Split
}

func (j productJob) Run(_, lo, hi int) { j.product.runTasks(j.split, lo, hi) }

func (p *Product) runTasks(split Split, lo, hi int) {
	if group := p.shortGroup(); group >= minGroup && split.Blocks == 1 {
		for ; lo < hi; lo += group {
			p.sweep(lo, min(lo+group, hi))
		}
		return
	}
	for task := lo; task < hi; task++ {
		block, panel := split.Task(task)
		first, end := split.Block(block)
		p.Block(p.A[min(first*p.AStride, len(p.A)):], first, end-first, panel)
	}
}

// Block computes one panel of some rows from row on, whose part of the left operand is a.
func (p *Product) Block(a []float32, row, rows, panel int) {
	k, depth := p.B.Kernels, p.B.Depth
	col, cols := p.B.Span(panel)
	at := row*p.CStride + col
	c := p.C[at:]
	tile := matrix.Tile{
		C: c, Bias: p.BiasFrom(col), Residual: p.ResidualFrom(at), Taps: OneTap, Cols: cols, AStride: p.AStride, CStride: p.CStride,
	}
	passes := max((depth+MaxDepth(k)-1)/MaxDepth(k), 1)
	for done := 0; passes > 0; passes-- {
		tile.A, tile.Depth = a[done:], (depth-done)/passes
		tile.B, tile.BStride = p.B.From(col, cols, done)
		if passes == 1 {
			tile.Clamp = p.Clamp()
		}
		if p.B.rowStride == 0 {
			PrefetchNext(k, &tile, rows)
		}
		k.Panel(&tile, rows)
		tile.Bias, tile.Residual = noBias[:], c
		done += tile.Depth
	}
	p.Finish(k, c, rows, cols, p.CStride)
}

// PrefetchNext makes the tiles of that many rows fetch, between them, as much memory as they read of a
// packed panel, from where they stop reading.
func PrefetchNext(k *matrix.Kernels, tile *matrix.Tile, rows int) {
	const cacheLine = 64
	rowBytes := 4 * tile.BStride
	height := k.TileHeight(tile.Cols)
	tiles := (rows + height - 1) / height
	tile.Prefetch = len(tile.Taps) * tile.Depth * rowBytes
	tile.PrefetchStep = min((rowBytes+tiles-1)/tiles, max(rowBytes/2, cacheLine))
}
