package indexops

import (
	"cmp"
	"math"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/fused"
	"github.com/kfrt/kfrt/internal/simd"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/kernels/internal/strided"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func init() { fallback.RegisterKernel(fused.OpSparseEmbedding, newSparseEmbedding) }

type sparseEmbedding struct {
	scaling scaling
	vector  *simd.Table
}

func newSparseEmbedding(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	op, err := fused.Read[fused.SparseEmbedding](c.Attrs())
	scalings := map[string]scaling{"Sum": unscaled, "Mean": byCount, "SqrtN": byRootOfCount}
	return &sparseEmbedding{scalings[op.Combiner], kernelkit.Table(c)}, err
}

func (k *sparseEmbedding) Compute(ctx *fallback.OpKernelContext) error {
	table, ids, shape := ctx.Input(fused.TableInput), ctx.Input(fused.SparseIDsInput), ctx.Input(fused.SparseShapeInput)
	indices := ctx.Input(fused.SparseIndicesInput)
	err := cmp.Or(kernelkit.CheckRank(table, "table", 2), kernelkit.CheckRank(ids, "ids", 1),
		kernelkit.CheckShape(shape, "dense_shape", 2), kernelkit.CheckShape(indices, "indices", ids.Len(), 2))
	if err != nil {
		return err
	}
	height, width := kernelkit.SmallInts(shape)[0], table.Dim(1)
	out, err := ctx.AllocateOutput(0, tensor.Shape{height, width})
	if err != nil {
		return err
	}
	counts, err := kernelkit.ScratchZeros(ctx, height)
	if err != nil {
		return err
	}
	sums, rows, points := tensor.Flat[float32](out), tensor.Flat[float32](table), tensor.Flat[int64](indices)
	clear(sums)
	strided.Touch(table.Bytes(), tensor.Flat[int64](ids), 4*width)
	for i, id := range tensor.Flat[int64](ids) {
		switch row := points[2*i]; {
		case id < 0:
		case row < 0 || row >= int64(height):
			return status.Errorf(status.InvalidArgument, "the row of indices[%d] = %d is not in [0, %d)", i, row, height)
		case id >= int64(table.Dim(0)):
			return status.Errorf(status.InvalidArgument, "ids[%d] = %d is not in [0, %d)", i, id, table.Dim(0))
		default:
			counts[row]++
			k.add(sums[int(row)*width:][:width], rows[int(id)*width:][:width])
		}
	}
	if k.scaling != unscaled && len(sums) > 0 {
		k.scale(sums, counts, width)
	}
	return nil
}

// minVectorRow is the width from which a call of a vector routine pays.
const minVectorRow = 24

func (k *sparseEmbedding) add(sum, row []float32) {
	if len(sum) >= minVectorRow {
		k.vector.Add.Vectors(sum, sum, row)
		return
	}
	for ; len(sum) >= 4 && len(row) >= 4; sum, row = sum[4:], row[4:] {
		sum[0] += row[0]
		sum[1] += row[1]
		sum[2] += row[2]
		sum[3] += row[3]
	}
	for i := range sum {
		sum[i] += row[i]
	}
}

func (k *sparseEmbedding) scale(sums []float32, counts []int, width int) {
	for row, count := range counts {
		if count < 2 {
			continue
		}
		factor := 1 / float32(count)
		if k.scaling == byRootOfCount {
			factor = float32(math.Sqrt(float64(factor)))
		}
		sum := sums[row*width:][:width]
		for i := range sum {
			sum[i] *= factor
		}
	}
}
