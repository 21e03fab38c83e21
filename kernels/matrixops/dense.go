package matrixops

import (
	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/fused"
	"github.com/kfrt/kfrt/kernels/internal/gemm"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func init() { fallback.RegisterKernel(fused.OpMatMul, newFusedMatMul) }

// dense multiplies a float32 tensor by one matrix of weights: the last dimensions of a meet the first of b.
type dense struct {
	epilogue
	transposeB   bool
	contractDims int
	// ranks is the least and the most dimensions of a.
	ranks [2]int
	// packed and bShape describe constant weights.
	packed *gemm.Weights
	bShape tensor.Shape
}

type packedMatrixKey struct {
	transposed   bool
	contractDims int
}

func newFusedMatMul(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	op, err := fused.Read[fused.MatMul](c.Attrs())
	if err != nil {
		return nil, err
	}
	k := &dense{transposeB: op.TransposeB, contractDims: op.ContractDims, ranks: [2]int{op.ContractDims, tensor.MaxRank}}
	k.epilogue, err = newEpilogue(c, op.Epilogue)
	if err != nil {
		return nil, err
	}
	k.pack(c)
	return k, nil
}

// pack packs the weights, if they are constant and well formed.
func (k *dense) pack(c *fallback.OpKernelConstruction) {
	constants, scale := k.constantWeights(c)
	if constants == nil || !k.suits(constants[0].Shape()) {
		return
	}
	if b := k.asMatrix(constants[0]); fitsColumns(len(scale), b.Cols) && b.Rows*b.Cols > 0 {
		k.packed = packMatrix(c, packedMatrixKey{k.transposeB, k.contractDims}, b, constants...)
		k.bShape = append(k.bShape, constants[0].Shape()...)
		c.DropInput(fused.WeightsInput)
	}
}

// packMatrix packs b, which is the first of the constants as key views it. A second constant is the scale.
// Nodes that pack the same share the result.
func packMatrix(c *fallback.OpKernelConstruction, key packedMatrixKey, b gemm.Matrix, constants ...*tensor.Tensor) *gemm.Weights {
	var scale []float32
	if len(constants) > 1 && constants[1].Len() > 0 {
		scale = tensor.Flat[float32](constants[1])
	} else {
		constants = constants[:1]
	}
	return fallback.Prepare(c, key, constants, func() *gemm.Weights { return new(gemm.Pack(kernelkit.PackingKernels(c), b, scale)) })
}

func (k *dense) suits(b tensor.Shape) bool {
	return len(b) >= k.contractDims && (!k.transposeB || len(b) == 2 && k.contractDims == 1)
}

// split returns the dimensions of b that meet a, and those that go to the product.
func (k *dense) split(b tensor.Shape) (inner, outer tensor.Shape) {
	if k.transposeB {
		return b[1:], b[:1]
	}
	return b[:k.contractDims], b[k.contractDims:]
}

func (k *dense) asMatrix(b *tensor.Tensor) gemm.Matrix {
	inner, outer := k.split(b.Shape())
	if k.transposeB {
		return gemm.RowMajor(tensor.Flat[float32](b), outer.Len(), inner.Len()).Transposed()
	}
	return gemm.RowMajor(tensor.Flat[float32](b), inner.Len(), outer.Len())
}

func (k *dense) Compute(ctx *fallback.OpKernelContext) error {
	a, bShape := ctx.Input(fused.DataInput), k.bShape
	if k.packed == nil {
		bShape = ctx.Input(fused.WeightsInput).Shape()
	}
	if a.Rank() < k.ranks[0] || a.Rank() > k.ranks[1] || !k.suits(bShape) {
		return cannotMultiply(a.Shape(), bShape)
	}
	inner, outer := k.split(bShape)
	leading := a.Shape()[:a.Rank()-k.contractDims]
	if !a.Shape()[len(leading):].Equal(inner) {
		return cannotMultiply(a.Shape(), bShape)
	}
	cols := outer.Len()
	scale, err := k.scale(ctx, cols)
	if err != nil {
		return err
	}
	var dims [6]int
	out, err := k.start(ctx, append(append(dims[:0], leading...), outer...), true)
	if err != nil {
		return err
	}
	if out.tensor.Len() > 0 {
		p := gemm.Product{
			A: tensor.Flat[float32](a), Rows: leading.Len(), AStride: inner.Len(),
			C: tensor.Flat[float32](out.tensor), CStride: cols, Epilogue: out.Epilogue,
		}
		if k.packed != nil {
			p.B = *k.packed
		} else if p.B, err = gemm.Temporary(ctx, k.kernels, k.asMatrix(ctx.Input(fused.WeightsInput)), scale, p.Rows); err != nil {
			return err
		}
		if err := p.Run(ctx); err != nil {
			return err
		}
	}
	return k.finish(ctx, &out)
}

func cannotMultiply(a, b tensor.Shape) error {
	return status.Errorf(status.InvalidArgument, "cannot multiply tensors of shapes %s and %s", a.String(), b.String())
}
