package nnops

import (
	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/simd"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
)

// A softmax over a few classes for each pixel or box would fill a fraction of a vector. Blocks of such rows are
// transposed, so that each class is a run of whole vectors.
const maxShortRow, minShortRows, shortBlockRows = 24, 32, 128

func hasShortRows(j *rowJob[float32]) bool {
	return j.cols <= maxShortRow && j.rows() >= minShortRows && j.loops.table.Name != simd.Scalar
}

func softmaxOfShortRows(ctx *fallback.OpKernelContext, rows rowJob[float32]) (err error) {
	j := shortSoftmaxJob{rowJob: rows}
	cost := float64(rows.cols) * expCost
	if j.blocks, err = fallback.Scratch[float32](ctx, kernelkit.Workers(ctx, j.rows(), cost)*j.blockLen()); err != nil {
		return err
	}
	return fallback.Parallel(ctx, j.rows(), cost, j)
}

type shortSoftmaxJob struct {
	rowJob[float32]
	// blocks has, for each worker, a transposed block and then a value for each of its rows.
	blocks []float32
}

func (j shortSoftmaxJob) blockLen() int { return (j.cols + 1) * shortBlockRows }

func (j shortSoftmaxJob) Run(worker, lo, hi int) {
	t := j.loops.table
	memory := j.blocks[worker*j.blockLen():]
	for ; lo < hi; lo += shortBlockRows {
		rows := min(hi-lo, shortBlockRows)
		block := memory[:j.cols*rows]
		folded := memory[j.cols*shortBlockRows:][:rows]
		t.Transpose(block, j.in[lo*j.cols:], rows, j.cols, rows, j.cols)
		copy(folded, block)
		t.ReduceMax.Columns(folded, block, j.cols, rows)
		t.Sub.MatrixRow(block, block, folded)
		t.Exp(block, block)
		clear(folded)
		t.ReduceSum.Columns(folded, block, j.cols, rows)
		t.Reciprocal(folded, folded)
		t.Mul.MatrixRow(block, block, folded)
		t.Transpose(j.out[lo*j.cols:], block, j.cols, rows, j.cols, rows)
	}
}
