package gemm

import (
	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/matrix"
)

// minPairedRows is the count below which fetching the weights takes as long as the arithmetic.
const minPairedRows = 24

// repaysPairing reports whether weights of that size keep at least half of the fifth that pairs save. Balancing a row takes as long
// as 12 columns, and cancelling the surplus as long as 8 steps along the depth. A smaller gain is not worth rounding unlike other
// runtimes, which an ill-conditioned model magnifies.
func repaysPairing(depth, cols int) bool { return 12/float64(cols)+8/float64(depth) < 0.1 }

// pairs reports whether a product with that many rows in all is to be paired.
func (w *Weights) pairs(rows int) bool {
	return w.paired != nil && rows >= minPairedRows && w.paired() != nil
}

// balance fills dst from a, which holds the rows of a block.
func (p *Product) balance(dst matrix.Balanced, a []float32) {
	p.B.Kernels.Balance(dst, a, p.AStride, p.CStride, p.B.paired().Counterweight)
}

// pairedBlock is [Product.Block] for rows that have been balanced.
func (p *Product) pairedBlock(a []float32, balanced matrix.Balanced, row, panel int) {
	k, pairing, rows := p.B.Kernels, p.B.paired(), balanced.Len()
	if !pairing.isPaired[panel] {
		p.Block(a, row, rows, panel)
		return
	}
	col, cols := p.B.Span(panel)
	at := row*p.CStride + col
	c := p.C[at:]
	k.PairedPanel(&matrix.Paired{
		A: balanced, B: p.B.widePanel(panel), Deficit: pairing.deficit[col:],
		C: c, Bias: p.BiasFrom(col), Residual: p.ResidualFrom(at), Cols: cols, Clamp: p.Clamp(),
	})
	p.Finish(k, c, rows, cols, p.CStride)
}

func (p *Product) runPaired(ctx *fallback.OpKernelContext, split Split) error {
	split = split.inWholeTiles()
	memory, err := NewWorkerMemory(ctx, matrix.BalancedLen(split.BlockRows(), p.B.Depth))
	if err != nil {
		return err
	}
	return fallback.Parallel(ctx, split.Tasks(), split.Cost(p.B.Kernels, p.B.Depth, p.B.Cols), pairedJob{*p, split, memory})
}

type pairedJob struct {
	product Product
	split   Split
	memory  WorkerMemory
}

func (j pairedJob) Run(worker, lo, hi int) {
	p := &j.product
	for task := lo; task < hi; task++ {
		block, panel := j.split.Task(task)
		first, end := j.split.Block(block)
		a := p.A[first*p.AStride:]
		balanced := matrix.ViewBalanced(j.memory.Of(worker), end-first, p.B.Depth)
		if j.memory.Claim(worker, block) {
			p.balance(balanced, a)
		}
		p.pairedBlock(a, balanced, first, panel)
	}
}
