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
	steps   []fused.ScoreStep
	isExact bool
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
	k := &attention{Attention: op, kernels: matrix.For(kernelkit.Table(c)), steps: op.Steps, isExact: c.ExactMath()}
	if op.HasMask {
		k.steps = append([]fused.ScoreStep{fused.AddStep}, op.Steps...)
	}
	return k, nil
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
	queries, keys := j.query.rows, j.keys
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
	j.filled = j.findFilled()
	const softmaxDepth = 16 // what a score's softmax costs, in multiply-adds
	depth := j.key.cols + j.value.cols
	ctx.CountFlops(2 * int64(j.batch*j.count*queries) * int64(keys) * int64(depth))
	tasks := j.batch * j.count * j.split.Blocks
	cost := 2 * float64(max(j.split.BlockRows(), fewQueries)*(j.filled+j.newKey.rows)) * float64(depth+softmaxDepth) / k.kernels.FlopsPerNanosecond
	if j.memory, err = gemm.NewWorkerMemory(ctx, j.keysLen+j.valuesLen+j.split.BlockRows()*k.kernels.Padded(keys)); err != nil {
		return err
	}
	return fallback.Parallel(ctx, tasks, cost, j)
}

type attentionJob struct {
	*attention
	query, key, value, out heads
	// newKey and newValue have no rows unless some are appended.
	newKey, newValue   heads
	operands           []heads
	batch, count, keys int
	// filled counts the rows of key before those that seem to be the empty part of a cache.
	filled int
	split  gemm.Split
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
	scores := scoreBlock{values: memory[j.keysLen+j.valuesLen:], cols: j.keys, stride: k.Padded(j.keys)}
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
		used := j.filled
		j.score(&scores, key, &keys, used)
		if used < key.Rows && !j.masksUnfilled(&scores) {
			used = key.Rows
			j.score(&scores, key, &keys, used)
		}
		j.normalise(&scores)
		j.mix(&scores, values.Rows(0, used))
	}
}

// score multiplies the block's queries by the first keys and the appended ones, and applies the steps. Other keys count as zeros.
func (j *attentionJob) score(scores *scoreBlock, key gemm.Matrix, packed *gemm.Weights, used int) {
	vector := j.kernels.Vector
	query := j.query.matrix(scores.batch, scores.head, scores.first)
	queryRow := func(i int) []float32 { return query.Data[i*query.RowStride:][:query.Cols] }
	if j.query.rows > fewQueries {
		product := gemm.Product{A: query.Data, AStride: query.RowStride, Rows: scores.rows, B: *packed, C: scores.values, CStride: scores.stride}
		product.RunSerial()
	} else {
		for i := range scores.rows {
			vector.DotRows(scores.row(i)[:used], key.Data, queryRow(i), key.RowStride)
			clear(scores.row(i)[used:])
		}
	}
	if j.newKey.rows > 0 {
		appended := j.newKey.matrix(scores.batch, scores.head, 0)
		for i := range scores.rows {
			vector.DotRows(scores.row(i)[key.Rows:], appended.Data, queryRow(i), appended.RowStride)
		}
	}
	if len(j.steps) > 0 {
		whole := scores.values[:(scores.rows-1)*scores.stride+scores.cols]
		vector.Mul.VectorScalar(whole, whole, j.Scale)
		j.applySteps(scores)
	}
}

// normalise turns scores into weights.
func (j *attentionJob) normalise(scores *scoreBlock) {
	scale := j.Scale
	if len(j.steps) > 0 {
		scale = 1
	}
	j.kernels.Vector.Softmax(scores.values, scores.values, scores.rows, scores.cols, scores.stride, scale)
	for i := 0; j.ZeroesNaN && i < scores.rows; i++ {
		// One NaN in a softmax makes its sum, and so all of it, NaN.
		if row := scores.row(i); row[0] != row[0] {
			clear(row)
		}
	}
}

// mix multiplies the weights by the values.
func (j *attentionJob) mix(weights *scoreBlock, values gemm.Weights) {
	out := j.out.matrix(weights.batch, weights.head, weights.first)
	product := gemm.Product{A: weights.values, AStride: weights.stride, Rows: weights.rows, B: values, C: out.Data, CStride: out.RowStride}
	product.RunSerial()
	for n := range j.newValue.rows {
		appended := j.newValue.matrix(weights.batch, weights.head, n).Data[:out.Cols]
		for i := range weights.rows {
			j.kernels.Vector.Axpy(out.Data[i*out.RowStride:][:out.Cols], appended, weights.row(i)[j.key.rows+n])
		}
	}
}
