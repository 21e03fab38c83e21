package matrixops

import (
	"slices"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/fused"
	"github.com/kfrt/kfrt/internal/matrix"
	"github.com/kfrt/kfrt/kernels/internal/gemm"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func init() { fallback.RegisterKernel(fused.OpAttention, newAttention) }

// attention is [fused.OpAttention]. A task is one block of queries of one head, whose scores never leave the
// cache. Heads are read and written where they lie, so nothing is transposed.
type attention struct {
	fused.Attention
	kernels *matrix.Kernels
	// steps includes the mask, as the first.
	steps []fused.ScoreStep
}

func newAttention(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	op, err := fused.Read[fused.Attention](c.Attrs())
	if err != nil {
		return nil, err
	}
	if !(op.Scale > 0) {
		return nil, status.Errorf(status.InvalidArgument, "attention takes a positive scale, not %v", op.Scale)
	}
	var operandTypes []tensor.DType
	for _, step := range op.Steps {
		types, isKnown := fused.OperandTypesOf(step)
		if !isKnown {
			return nil, status.Errorf(status.InvalidArgument, "unknown step %q", step)
		}
		operandTypes = append(operandTypes, types...)
	}
	if !slices.Equal(operandTypes, op.OperandTypes) {
		return nil, status.Errorf(status.InvalidArgument, "the steps %q take operands of types %v, not %v", op.Steps, operandTypes, op.OperandTypes)
	}
	k := &attention{Attention: op, kernels: matrix.For(kernelkit.Table(c)), steps: op.Steps}
	if op.HasMask {
		k.steps = append([]fused.ScoreStep{fused.AddStep}, op.Steps...)
	}
	return k, nil
}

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
	for i, input := range inputs {
		if input.Rank() > 4 || i <= fused.ValueInput && input.Rank() < 4 {
			return false
		}
	}
	j.query = viewHeads(inputs[fused.QueryInput], j.HeadsFirst)
	j.key = viewHeads(inputs[fused.KeyInput], j.HeadsFirst)
	j.value = viewHeads(inputs[fused.ValueInput], j.HeadsFirst)
	if j.query.cols != j.key.cols || j.StrictKeys && (j.query.batch != j.key.batch || j.query.count != j.key.count) {
		return false
	}
	j.batch = broadcastSize(j.query.batch, j.key.batch)
	j.count = broadcastSize(j.query.count, j.key.count)
	scores := [...]int{j.batch, j.count, j.query.rows, j.key.rows}
	for _, input := range inputs[fused.MaskInput:] {
		operand := viewHeads(input, true)
		j.operands = append(j.operands, operand)
		j.batch = broadcastSize(j.batch, operand.batch)
		j.count = broadcastSize(j.count, operand.count)
		j.query.rows = broadcastSize(j.query.rows, operand.rows)
		j.key.rows = broadcastSize(j.key.rows, operand.cols)
	}
	if j.StrictOperands && scores != [...]int{j.batch, j.count, j.query.rows, j.key.rows} {
		return false
	}
	if j.StrictValues && (j.value.batch != j.batch || j.value.count != j.count) {
		return false
	}
	j.batch = broadcastSize(j.batch, j.value.batch)
	j.count = broadcastSize(j.count, j.value.count)
	return min(j.batch, j.count, j.query.rows) >= 0 && j.key.rows == j.value.rows
}

// fewQueries is the count up to which reading keys and values where they lie beats packing them.
const fewQueries = 4

func (k *attention) Compute(ctx *fallback.OpKernelContext) error {
	operands := fallback.Local[[]heads](ctx)
	j := attentionJob{attention: k, operands: (*operands)[:0]}
	suits := j.view(ctx.Inputs())
	*operands = j.operands
	defer clear(j.operands)
	if !suits {
		return status.Errorf(status.InvalidArgument, "query %s, key %s, value %s and the masks do not suit each other",
			ctx.Input(fused.QueryInput).Shape(), ctx.Input(fused.KeyInput).Shape(), ctx.Input(fused.ValueInput).Shape())
	}
	queries, keys := j.query.rows, j.key.rows
	shape := tensor.Shape{j.batch, queries, j.count, j.value.cols}
	if k.OutputHeadsFirst {
		shape[1], shape[2] = j.count, queries
	}
	out, err := ctx.AllocateOutput(0, shape)
	if err != nil {
		return err
	}
	if out.Len() == 0 || keys == 0 {
		clear(out.Bytes())
		return nil
	}
	j.out = viewHeads(out, k.OutputHeadsFirst)
	const scoresLen, minBlock = 8 << 10, 24
	j.split = gemm.Split{Rows: queries, Blocks: max(queries/max(scoresLen/keys, minBlock), 1)}
	if queries > fewQueries {
		j.keysLen = gemm.PackedLen(k.kernels, j.key.cols, keys)
	}
	if queries > fewQueries || !gemm.ReadsInPlace(k.kernels, j.value.matrix(0, 0, 0), queries) {
		j.valuesLen = gemm.PackedLen(k.kernels, keys, j.value.cols)
	}
	const softmaxDepth = 16 // what a score's softmax costs, in multiply-adds
	depth := j.key.cols + j.value.cols
	ctx.CountFlops(2 * int64(j.batch*j.count*queries) * int64(keys) * int64(depth))
	tasks := j.batch * j.count * j.split.Blocks
	cost := 2 * float64(max(j.split.BlockRows(), fewQueries)*keys) * float64(depth+softmaxDepth) / k.kernels.FlopsPerNanosecond
	if j.memory, err = gemm.NewWorkerMemory(ctx, j.keysLen+j.valuesLen+j.split.BlockRows()*k.kernels.Padded(keys)); err != nil {
		return err
	}
	return fallback.Parallel(ctx, tasks, cost, j)
}

type attentionJob struct {
	*attention
	query, key, value, out heads
	operands               []heads
	batch, count           int
	split                  gemm.Split
	// memory holds a head's packed keys and values, and then a block of scores. A length is 0 for what is read
	// where it lies.
	memory             gemm.WorkerMemory
	keysLen, valuesLen int
}

// scoreBlock is some rows of one head's scores.
type scoreBlock struct {
	values             []float32
	batch, head, first int
	rows, cols, stride int
}

func (b *scoreBlock) row(i int) []float32 { return b.values[i*b.stride:][:b.cols] }

func (j attentionJob) Run(worker, lo, hi int) {
	k := j.kernels
	memory := j.memory.Of(worker)
	keys := gemm.NewWeights(k, memory[:j.keysLen], j.key.cols, j.key.rows)
	values := gemm.NewWeights(k, memory[j.keysLen:][:j.valuesLen], j.key.rows, j.value.cols)
	scores := scoreBlock{values: memory[j.keysLen+j.valuesLen:], cols: j.key.rows, stride: k.Padded(j.key.rows)}
	for task := lo; task < hi; task++ {
		index := task / j.split.Blocks
		first, end := j.split.Block(task % j.split.Blocks)
		scores.batch, scores.head = index/j.count, index%j.count
		scores.first, scores.rows = first, end-first
		key := j.key.matrix(scores.batch, scores.head, 0)
		value := j.value.matrix(scores.batch, scores.head, 0)
		isNewHead := j.memory.Claim(worker, index)
		if isNewHead && j.keysLen > 0 {
			keys.Fill(key.Transposed(), nil)
		}
		if j.valuesLen == 0 {
			values = gemm.Borrow(k, nil, value)
		} else if isNewHead {
			values.Fill(value, nil)
		}
		j.score(&scores, key, &keys)
		j.normalise(&scores)
		j.mix(&scores, &values)
	}
}

// score multiplies the block's queries by the keys.
func (j *attentionJob) score(scores *scoreBlock, key gemm.Matrix, packed *gemm.Weights) {
	query := j.query.matrix(scores.batch, scores.head, scores.first)
	if j.query.rows > fewQueries {
		product := gemm.Product{A: query.Data, AStride: query.RowStride, Rows: scores.rows, B: *packed, C: scores.values, CStride: scores.stride}
		product.RunSerial()
		return
	}
	for i := range scores.rows {
		j.kernels.Vector.DotRows(scores.row(i), key.Data, query.Data[i*query.RowStride:][:query.Cols], key.RowStride)
	}
}

// normalise turns products into weights.
func (j *attentionJob) normalise(scores *scoreBlock) {
	vector := j.kernels.Vector
	scale := j.Scale
	if len(j.steps) > 0 {
		whole := scores.values[:(scores.rows-1)*scores.stride+scores.cols]
		vector.Mul.VectorScalar(whole, whole, scale)
		scale = 1
		j.applySteps(scores)
	}
	vector.Softmax(scores.values, scores.values, scores.rows, scores.cols, scores.stride, scale)
	for i := 0; j.ZeroesNaN && i < scores.rows; i++ {
		// One NaN in a softmax makes its sum, and so all of it, NaN.
		if row := scores.row(i); row[0] != row[0] {
			clear(row)
		}
	}
}

// mix multiplies the weights by the values.
func (j *attentionJob) mix(weights *scoreBlock, values *gemm.Weights) {
	out := j.out.matrix(weights.batch, weights.head, weights.first)
	product := gemm.Product{A: weights.values, AStride: weights.stride, Rows: weights.rows, B: *values, C: out.Data, CStride: out.RowStride}
	product.RunSerial()
}
