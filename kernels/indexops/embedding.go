package indexops

import (
	"cmp"
	"math"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/fused"
	"github.com/kfrt/kfrt/internal/simd"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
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
	if err == nil && k.hasWeights {
		err = kernelkit.CheckShape(ctx.Input(fused.SparseWeightsInput), "weights", ids.Len())
	}
	if err != nil {
		return err
	}
	height, width := kernelkit.SmallInts(shape)[0], table.Dim(1)
	out, err := kernelkit.Output[float32](ctx, 0, height, width)
	if err != nil {
		return err
	}
	totals, err := fallback.Scratch[float64](ctx, height)
	if err != nil {
		return err
	}
	clear(totals)
	adder := fallback.Local[rowAdder](ctx)
	adder.begin(k.vector, out, tensor.Flat[float32](table), width)
	err = k.addEntries(ctx, adder, totals)
	adder.end()
	if k.scaling != unscaled && len(out) > 0 {
		k.scale(out, totals, width)
	}
	return err
}

// addEntries adds the rows of the table that each output row sums, and their shares to its total.
func (k *sparseEmbedding) addEntries(ctx *fallback.OpKernelContext, adder *rowAdder, totals []float64) error {
	table, points := ctx.Input(fused.TableInput), tensor.Flat[int64](ctx.Input(fused.SparseIndicesInput))
	tableRows := int64(table.Dim(0))
	var weights []float32
	if k.hasWeights {
		weights = tensor.Flat[float32](ctx.Input(fused.SparseWeightsInput))
	}
	for i, id := range tensor.Flat[int64](ctx.Input(fused.SparseIDsInput)) {
		switch row := points[2*i]; {
		case id < 0 || k.hasWeights && k.scaling != unscaled && !(weights[i] >= smallestNormal):
		case row < 0 || row >= int64(len(totals)):
			return status.Errorf(status.InvalidArgument, "the row of indices[%d] = %d is not in [0, %d)", i, row, len(totals))
		case id >= tableRows:
			return status.Errorf(status.InvalidArgument, "ids[%d] = %d is not in [0, %d)", i, id, tableRows)
		case k.hasWeights:
			totals[row] += k.share(weights[i])
			adder.add(int(row), int(id), weights[i])
		default:
			totals[row]++
			adder.add(int(row), int(id), 1)
		}
	}
	return nil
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
		if !k.hasWeights {
			divisor = max(divisor, 1) // An empty row is zeros already, and a branch on it would be mispredicted.
		} else if divisor == 0 {
			clear(sum)
			continue
		}
		scaleRow(sum, 1/divisor)
	}
}

func scaleRow(row []float32, factor float32) {
	for ; len(row) >= 4; row = row[4:] {
		row[0] *= factor
		row[1] *= factor
		row[2] *= factor
		row[3] *= factor
	}
	for i := range row {
		row[i] *= factor
	}
}
