package matrixops

import (
	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/fused"
	"github.com/kfrt/kfrt/internal/matrix"
	"github.com/kfrt/kfrt/kernels/internal/gemm"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func init() { fallback.RegisterKernel(fused.OpAttention, newAttention) }

// attention is softmax(scale * query·keyᵀ + mask)·value. A task is one block of queries of one head, whose
// scores never leave the cache. Heads are read and written where they lie, so nothing is transposed.
type attention struct {
	kernels *matrix.Kernels
	fused.Attention
}

func newAttention(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	op, err := fused.Read[fused.Attention](c.Attrs())
	if err == nil && !(op.Scale > 0) {
		err = status.Errorf(status.InvalidArgument, "attention takes a positive scale, not %v", op.Scale)
	}
	return &attention{matrix.For(kernelkit.Table(c)), op}, err
}

// heads is a tensor seen as a matrix for each batch entry and head.
type heads struct {
	batch, count            int
	batchStride, headStride int
	gemm.Matrix
}

func viewHeads(t *tensor.Tensor, headsFirst bool) heads {
	shape := [4]int{1, 1, 1, 1}
	copy(shape[4-t.Rank():], t.Shape())
	h := heads{batch: shape[0], count: shape[1], batchStride: shape[1] * shape[2] * shape[3], headStride: shape[2] * shape[3]}
	h.Matrix = gemm.RowMajor(tensor.Flat[float32](t), shape[2], shape[3])
	if !headsFirst {
		h.count = shape[2]
		h.headStride = shape[3]
		h.Rows = shape[1]
		h.RowStride = shape[2] * shape[3]
	}
	if h.Rows == 1 {
		h.RowStride = 0 // so that it can be broadcast
	}
	return h
}

// of returns one head's matrix from a row on. A dimension of size 1 broadcasts.
func (h *heads) of(batch, head, row int) gemm.Matrix {
	m := h.Matrix
	m.Data = m.Data[min(batch%h.batch*h.batchStride+head%h.count*h.headStride+row*h.RowStride, len(m.Data)):]
	return m
}

// broadcastSize returns the size to which sizes broadcast, or -1.
func broadcastSize(sizes ...int) int {
	common := 1
	for _, size := range sizes {
		if common == 1 {
			common = size
		} else if size != 1 && size != common {
			return -1
		}
	}
	return common
}

func (k *attention) view(inputs []*tensor.Tensor) (j attentionJob, batch, count int, ok bool) {
	j = attentionJob{attention: k, mask: heads{batch: 1, count: 1, Matrix: gemm.Matrix{Rows: 1, Cols: 1}}}
	if inputs[0].Rank() != 4 || inputs[1].Rank() != 4 || inputs[2].Rank() != 4 || inputs[len(inputs)-1].Rank() > 4 {
		return j, 0, 0, false
	}
	j.query = viewHeads(inputs[0], k.HeadsFirst)
	j.key = viewHeads(inputs[1], k.HeadsFirst)
	j.value = viewHeads(inputs[2], k.HeadsFirst)
	if k.HasMask {
		j.mask = viewHeads(inputs[fused.MaskInput], true)
	}
	batch = broadcastSize(j.query.batch, j.key.batch, j.value.batch, j.mask.batch)
	count = broadcastSize(j.query.count, j.key.count, j.value.count, j.mask.count)
	j.query.Rows, j.key.Rows = broadcastSize(j.query.Rows, j.mask.Rows), broadcastSize(j.key.Rows, j.mask.Cols)
	return j, batch, count, min(batch, count, j.query.Rows) >= 0 && j.query.Cols == j.key.Cols && j.key.Rows == j.value.Rows
}

func (k *attention) Compute(ctx *fallback.OpKernelContext) error {
	const scoresLen, minBlock = 8 << 10, 24
	j, batch, count, ok := k.view(ctx.Inputs())
	if !ok {
		return status.Errorf(status.InvalidArgument, "query %s, key %s, value %s and the mask do not suit each other",
			ctx.Input(0).Shape(), ctx.Input(1).Shape(), ctx.Input(2).Shape())
	}
	queries, keys := j.query.Rows, j.key.Rows
	shape := tensor.Shape{batch, queries, count, j.value.Cols}
	if k.OutputHeadsFirst {
		shape[1], shape[2] = count, queries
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
	j.split = gemm.Split{Rows: queries, Blocks: max(queries/max(scoresLen/keys, minBlock), 1)}
	j.keysLen, j.valuesLen = gemm.PackedLen(k.kernels, j.key.Cols, keys), gemm.PackedLen(k.kernels, keys, j.value.Cols)
	if j.memory, err = gemm.NewWorkerMemory(ctx, j.keysLen+j.valuesLen+j.split.BlockRows()*k.kernels.Padded(keys)); err != nil {
		return err
	}
	const softmaxDepth = 16 // what a score's softmax costs, in multiply-adds
	depth := j.key.Cols + j.value.Cols
	ctx.CountFlops(2 * int64(batch*count*queries) * int64(keys) * int64(depth))
	cost := 2 * float64(j.split.BlockRows()*keys) * float64(depth+softmaxDepth) / k.kernels.FlopsPerNanosecond
	return fallback.Parallel(ctx, batch*count*j.split.Blocks, cost, j)
}

type attentionJob struct {
	*attention
	query, key, value, mask, out heads
	split                        gemm.Split
	// memory holds a head's packed keys and values, and then a block of scores.
	memory             gemm.WorkerMemory
	keysLen, valuesLen int
}

func (j attentionJob) Run(worker, lo, hi int) {
	k := j.kernels
	memory := j.memory.Of(worker)
	keyCount := j.key.Rows
	keys := gemm.NewWeights(k, memory[:j.keysLen], j.key.Cols, keyCount)
	values := gemm.NewWeights(k, memory[j.keysLen:][:j.valuesLen], keyCount, j.value.Cols)
	scores := memory[j.keysLen+j.valuesLen:]
	stride := k.Padded(keyCount)
	for task := lo; task < hi; task++ {
		index := task / j.split.Blocks
		batch, head := index/j.out.count, index%j.out.count
		if j.memory.Claim(worker, index) {
			keys.Fill(j.key.of(batch, head, 0).Transposed(), nil)
			values.Fill(j.value.of(batch, head, 0), nil)
		}
		first, end := j.split.Block(task % j.split.Blocks)
		query := j.query.of(batch, head, first)
		out := j.out.of(batch, head, first)
		rows := end - first

		product := gemm.Product{A: query.Data, AStride: query.RowStride, Rows: rows, B: keys, C: scores, CStride: stride}
		product.RunSerial()
		scale := j.Scale
		if len(j.mask.Data) > 0 {
			j.addMask(scores, rows, stride, j.mask.of(batch, head, first))
			scale = 1
		}
		k.Vector.Softmax(scores, scores, rows, keyCount, stride, scale)
		product = gemm.Product{A: scores, AStride: stride, Rows: rows, B: values, C: out.Data, CStride: out.RowStride}
		product.RunSerial()
	}
}

// addMask scales the scores and adds the mask.
func (j *attentionJob) addMask(scores []float32, rows, stride int, mask gemm.Matrix) {
	vector := j.kernels.Vector
	for i := range rows {
		row := scores[i*stride:][:j.key.Rows]
		masks := mask.Data[i*mask.RowStride:]
		if mask.Cols == 1 {
			vector.Affine(row, row, j.Scale, masks[0])
		} else {
			vector.Mul.VectorScalar(row, row, j.Scale)
			vector.Add.Vectors(row, row, masks)
		}
	}
}
