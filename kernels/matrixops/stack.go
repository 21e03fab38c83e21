package matrixops

import (
	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/fused"
	"github.com/kfrt/kfrt/kernels/internal/gemm"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func init() { fallback.RegisterKernel(fused.OpDenseStack, newDenseStack) }

// denseStack is fused products with constant matrices, each of which reads the one before. In a small
// model the work around each op takes as long as the arithmetic, and here it is done once.
type denseStack struct {
	layers []stackedLayer
	// widest is the most columns of a hidden layer.
	widest int
}

type stackedLayer struct {
	weights  *gemm.Weights
	epilogue gemm.Epilogue
}

func newDenseStack(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	op, err := fused.Read[fused.DenseStack](c.Attrs())
	if err != nil {
		return nil, err
	}
	if len(op.Activations) != op.Layers {
		return nil, status.Errorf(status.InvalidArgument, "activations and alphas must have a value for each of %d layers", op.Layers)
	}
	k := &denseStack{layers: make([]stackedLayer, op.Layers)}
	for i := range k.layers {
		weights := c.ConstantInput(op.Input(i, fused.WeightsInput))
		scale := c.ConstantInput(op.Input(i, fused.ScaleInput))
		bias := c.ConstantInput(op.Input(i, fused.BiasInput))
		if !isLayer(weights, scale, bias) || i > 0 && weights.Dim(0) != k.layers[i-1].weights.Cols {
			return nil, status.Errorf(status.InvalidArgument, "layer %d needs a constant matrix, scale and bias that suit each other and the layer before", i)
		}
		k.layers[i].weights = packMatrix(c, packedMatrixKey{contractDims: 1}, lastMatrix(weights), weights, scale)
		k.layers[i].epilogue = withBias(paddedBias(bias), op.Activations[i])
		if i > 0 {
			k.widest = max(k.widest, weights.Dim(0))
		}
		c.DropInput(op.Input(i, fused.WeightsInput))
	}
	return k, nil
}

func isLayer(weights, scale, bias *tensor.Tensor) bool {
	return weights != nil && scale != nil && bias != nil && weights.Rank() == 2 && weights.Len() > 0 &&
		fitsColumns(scale.Len(), weights.Dim(1)) && fitsColumns(bias.Len(), weights.Dim(1))
}

func (k *denseStack) Compute(ctx *fallback.OpKernelContext) error {
	in, last := ctx.Input(0), len(k.layers)-1
	if first := k.layers[0].weights; in.Rank() == 0 || in.Dim(-1) != first.Depth {
		return cannotMultiply(in.Shape(), tensor.Shape{first.Depth, first.Cols})
	}
	leading := in.Shape()[:in.Rank()-1]
	out, err := ctx.AllocateOutput(0, append(kernelkit.CopyShape(leading...), k.layers[last].weights.Cols))
	if err != nil {
		return err
	}
	rows := leading.Len()
	hiddenLen := kernelkit.MultiplySizes(rows, k.widest)
	hidden, err := fallback.Scratch[float32](ctx, kernelkit.MultiplySizes(hiddenLen, min(last, 2)))
	if err != nil {
		return err
	}
	p := gemm.Product{A: tensor.Flat[float32](in), Rows: rows}
	for i := range k.layers {
		p.B = *k.layers[i].weights
		p.Epilogue = k.layers[i].epilogue
		p.AStride = p.B.Depth
		p.CStride = p.B.Cols
		if i < last {
			p.C = hidden[i%2*hiddenLen:]
		} else {
			p.C = tensor.Flat[float32](out)
		}
		if err := p.Run(ctx); err != nil {
			return err
		}
		p.A = p.C
	}
	return nil
}
