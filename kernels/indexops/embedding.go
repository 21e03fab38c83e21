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
	scaling    scaling
	hasWeights bool
	vector     *simd.Table
}

func newSparseEmbedding(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	op, err := fused.Read[fused.SparseEmbedding](c.Attrs())
	scalings := map[string]scaling{"Sum": unscaled, "Mean": byCount, "SqrtN": byRootOfCount}
	return &sparseEmbedding{scalings[op.Combiner], op.HasWeights, kernelkit.Table(c)}, err
}

func (k *sparseEmbedding) Compute(ctx *fallback.OpKernelContext) error {
	table, ids, shape := ctx.Input(fused.TableInput), ctx.Input(fused.SparseIDsInput), ctx.Input(fused.SparseShapeInput)
	indices := ctx.Input(fused.SparseIndicesInput)
	err := cmp.Or(kernelkit.CheckRank(table, "table", 2), kernelkit.CheckRank(ids, "ids", 1),
		kernelkit.CheckShape(shape, "dense_shape", 2), kernelkit.CheckShape(indices, "indices", ids.Len(), 2))
	var weights []float32
	if err == nil && k.hasWeights {
		err = kernelkit.CheckShape(ctx.Input(fused.SparseWeightsInput), "weights", ids.Len())
		weights = tensor.Flat[float32](ctx.Input(fused.SparseWeightsInput))
	}
	if err != nil {
		return err
	}
	height, width := kernelkit.SmallInts(shape)[0], table.Dim(1)
	out, err := ctx.AllocateOutput(0, tensor.Shape{height, width})
	if err != nil {
		return err
	}
	totals, err := fallback.Scratch[float64](ctx, height)
	if err != nil {
		return err
	}
	clear(totals)
	sums, rows, points := tensor.Flat[float32](out), tensor.Flat[float32](table), tensor.Flat[int64](indices)
	clear(sums)
	strided.Touch(table.Bytes(), tensor.Flat[int64](ids), 4*width)
	for i, id := range tensor.Flat[int64](ids) {
		switch row := points[2*i]; {
		case id < 0 || k.hasWeights && k.scaling != unscaled && !(weights[i] >= smallestNormal):
		case row < 0 || row >= int64(height):
			return status.Errorf(status.InvalidArgument, "the row of indices[%d] = %d is not in [0, %d)", i, row, height)
		case id >= int64(table.Dim(0)):
			return status.Errorf(status.InvalidArgument, "ids[%d] = %d is not in [0, %d)", i, id, table.Dim(0))
		case k.hasWeights:
			totals[row] += k.share(weights[i])
			k.vector.Axpy(sums[int(row)*width:][:width], rows[int(id)*width:][:width], weights[i])
		default:
			totals[row]++
			k.add(sums[int(row)*width:][:width], rows[int(id)*width:][:width])
		}
	}
	if k.scaling != unscaled && len(sums) > 0 {
		k.scale(sums, totals, width)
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

// smallestNormal is the least weight that counts as positive, since TensorFlow reads a denormal as zero.
const smallestNormal = 0x1p-126

// share returns what a weight adds to its row's total.
func (k *sparseEmbedding) share(weight float32) float64 {
	if k.scaling == byRootOfCount {
		weight *= weight
	}
	if weight < smallestNormal {
		return 0
	}
	return float64(weight)
}

func (k *sparseEmbedding) scale(sums []float32, totals []float64, width int) {
	for row, total := range totals {
		sum, divisor := sums[row*width:][:width], float32(total)
		if k.scaling == byRootOfCount {
			divisor = float32(math.Sqrt(float64(divisor)))
		}
		switch {
		case divisor == 1 || divisor == 0 && !k.hasWeights:
		case divisor == 0:
			clear(sum)
		default:
			factor := 1 / divisor
			for i := range sum {
				sum[i] *= factor
			}
		}
	}
}
