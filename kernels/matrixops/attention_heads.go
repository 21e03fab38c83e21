package matrixops

import (
	"github.com/kfrt/kfrt/internal/fused"
	"github.com/kfrt/kfrt/kernels/internal/gemm"
	"github.com/kfrt/kfrt/tensor"
)

// heads is a tensor seen as a matrix for each batch entry and head.
type heads struct {
	tensor                             *tensor.Tensor
	batch, count, rows, cols           int
	batchStride, headStride, rowStride int
}

// viewHeads takes a tensor of rank 4 at most.
func viewHeads(t *tensor.Tensor, headsFirst bool) heads {
	shape := [4]int{1, 1, 1, 1}
	copy(shape[4-t.Rank():], t.Shape())
	h := heads{
		tensor: t, batch: shape[0], count: shape[1], rows: shape[2], cols: shape[3],
		batchStride: shape[1] * shape[2] * shape[3], headStride: shape[2] * shape[3], rowStride: shape[3],
	}
	if !headsFirst {
		h.count, h.rows = h.rows, h.count
		h.headStride = shape[3]
		h.rowStride = shape[2] * shape[3]
	}
	if h.rows == 1 {
		h.rowStride = 0 // so that it can be broadcast
	}
	return h
}

// offset returns where a row of one head's matrix starts. A dimension of size 1 broadcasts.
func (h *heads) offset(batch, head, row int) int {
	return min(batch%h.batch*h.batchStride+head%h.count*h.headStride+row*h.rowStride, h.tensor.Len())
}

// matrix returns one head's matrix from a row on.
func (h *heads) matrix(batch, head, row int) gemm.Matrix {
	data := tensor.Flat[float32](h.tensor)[h.offset(batch, head, row):]
	return gemm.Matrix{Data: data, Rows: h.rows, Cols: h.cols, RowStride: h.rowStride, ColStride: 1}
}

// continues reports whether h could be concatenated to first along the rows.
func (h *heads) continues(first *heads) bool {
	return h.batch == first.batch && h.count == first.count && h.cols == first.cols
}

// broadcastSize returns the size to which two sizes broadcast, or -1.
func broadcastSize(a, b int) int {
	switch {
	case a == 1:
		return b
	case b == 1 || b == a:
		return a
	}
	return -1
}

// view sizes the job, and reports whether the inputs suit each other.
func (j *attentionJob) view(inputs []*tensor.Tensor) bool {
	end := j.EndOfOperands(len(inputs))
	for i, input := range inputs {
		if input.Rank() > 4 || (i <= fused.ValueInput || i >= end) && input.Rank() < 4 {
			return false
		}
	}
	j.query = viewHeads(inputs[fused.QueryInput], j.HeadsFirst)
	j.key = viewHeads(inputs[fused.KeyInput], j.HeadsFirst)
	j.value = viewHeads(inputs[fused.ValueInput], j.HeadsFirst)
	if j.query.cols != j.key.cols || j.StrictKeys && (j.query.batch != j.key.batch || j.query.count != j.key.count) {
		return false
	}
	j.keys = j.key.rows
	if j.HasAppended {
		j.newKey, j.newValue = viewHeads(inputs[end], j.HeadsFirst), viewHeads(inputs[end+1], j.HeadsFirst)
		if !j.newKey.continues(&j.key) || !j.newValue.continues(&j.value) || j.newKey.rows != j.newValue.rows {
			return false
		}
		j.keys += j.newKey.rows
	}
	j.batch = broadcastSize(j.query.batch, j.key.batch)
	j.count = broadcastSize(j.query.count, j.key.count)
	scores := [...]int{j.batch, j.count, j.query.rows, j.keys}
	for _, input := range inputs[fused.MaskInput:end] {
		operand := viewHeads(input, true)
		j.operands = append(j.operands, operand)
		j.batch = broadcastSize(j.batch, operand.batch)
		j.count = broadcastSize(j.count, operand.count)
		j.query.rows = broadcastSize(j.query.rows, operand.rows)
		j.keys = broadcastSize(j.keys, operand.cols)
	}
	if j.StrictOperands && scores != [...]int{j.batch, j.count, j.query.rows, j.keys} {
		return false
	}
	if j.StrictValues && (j.value.batch != j.batch || j.value.count != j.count) {
		return false
	}
	j.batch = broadcastSize(j.batch, j.value.batch)
	j.count = broadcastSize(j.count, j.value.count)
	if !j.HasAppended {
		j.key.rows = j.keys // One key broadcasts.
	}
	return min(j.batch, j.count, j.query.rows) >= 0 && j.key.rows == j.value.rows && j.keys == j.key.rows+j.newKey.rows
}
