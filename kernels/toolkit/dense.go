package toolkit

import (
	"math"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/matrix"
	"github.com/kfrt/kfrt/kernels/internal/gemm"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// NoBias stands for the position of the bias of a layer that has none.
const NoBias = -1

// Dense is two float32 inputs of a node: a matrix of weights, [depth, columns], and a bias with a value for each
// column. If they are constant they are packed once, for all calls and all nodes, and the originals are freed.
type Dense struct {
	kernels                 *matrix.Kernels
	weightsInput, biasInput int
	// packed and paddedBias are nil unless their inputs are constant.
	packed     *gemm.Weights
	paddedBias []float32
}

type packedKey struct{}

// NewDense prepares the inputs at two positions. Compute must not read the weights in any other way.
func NewDense(c *fallback.OpKernelConstruction, weightsInput, biasInput int) *Dense {
	d := &Dense{kernels: matrix.For(kernelkit.Table(c)), weightsInput: weightsInput, biasInput: biasInput}
	if weights := c.ConstantInput(weightsInput); weights != nil && isMatrix(weights) {
		d.packed = fallback.Prepare(c, packedKey{}, []*tensor.Tensor{weights}, func() *gemm.Weights {
			return new(gemm.Pack(kernelkit.PackingKernels(c), matrixOf(weights), nil))
		})
		c.DropInput(weightsInput)
	}
	if biasInput == NoBias {
		return d
	}
	if bias := c.ConstantInput(biasInput); bias != nil && bias.DType() == tensor.Float32 {
		d.paddedBias = gemm.PadBias(tensor.Flat[float32](bias))
	}
	return d
}

func isMatrix(t *tensor.Tensor) bool { return t.DType() == tensor.Float32 && t.Rank() == 2 }

func matrixOf(t *tensor.Tensor) gemm.Matrix {
	return gemm.RowMajor(tensor.Flat[float32](t), t.Dim(0), t.Dim(1))
}

// Product checks the weights and the bias, and returns the product with them, which lasts until Compute
// returns. x is the tensor that will be multiplied: its last size must be the depth. It may be nil if the
// kernel checks that itself.
func (d *Dense) Product(ctx *fallback.OpKernelContext, x *tensor.Tensor) (p Product, err error) {
	p.weights, err = d.weights(ctx, x)
	if err != nil {
		return p, err
	}
	if x != nil && (x.DType() != tensor.Float32 || x.Rank() == 0 || x.Dim(-1) != p.Depth()) {
		return p, status.Errorf(status.InvalidArgument, "cannot multiply %s%s by weights of shape [%d,%d]", x.DType(), x.Shape(), p.Depth(), p.Columns())
	}
	p.bias, err = d.bias(ctx, p.Columns())
	return p, err
}

func (d *Dense) weights(ctx *fallback.OpKernelContext, x *tensor.Tensor) (gemm.Weights, error) {
	if d.packed != nil {
		return *d.packed, nil
	}
	weights := ctx.Input(d.weightsInput)
	if !isMatrix(weights) {
		return gemm.Weights{}, status.Errorf(status.InvalidArgument, "input %d must be a float32 matrix, got %s%s", d.weightsInput, weights.DType(), weights.Shape())
	}
	rows := math.MaxInt
	if x != nil {
		rows = x.Len() / max(weights.Dim(0), 1)
	}
	return gemm.Temporary(ctx, d.kernels, matrixOf(weights), nil, rows)
}

func (d *Dense) bias(ctx *fallback.OpKernelContext, columns int) ([]float32, error) {
	if d.biasInput == NoBias {
		return nil, nil
	}
	bias := ctx.Input(d.biasInput)
	if bias.DType() != tensor.Float32 || !bias.Shape().Equal(tensor.Shape{columns}) {
		return nil, status.Errorf(status.InvalidArgument, "input %d must be a float32 bias of shape [%d], got %s%s", d.biasInput, columns, bias.DType(), bias.Shape())
	}
	if d.paddedBias != nil {
		return d.paddedBias, nil
	}
	return gemm.ScratchBias(ctx, tensor.Flat[float32](bias))
}
