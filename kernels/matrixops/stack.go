package matrixops

import (
	"cmp"
	"slices"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/matrix"
	"github.com/kfrt/kfrt/kernels/internal/gemm"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	kernelkit.Define(opmeta.Op("_KfrtDenseStack").Input("input: float", "weights: N * float", "scales: N * float", "biases: N * float").
		Output("output: float").Attr("N: int >= 1", "activations: list(string)", "alphas: list(float)"), newDenseStack)
}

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
	var activations []string
	var alphas []float32
	err := cmp.Or(c.GetAttr("activations", &activations), c.GetAttr("alphas", &alphas))
	if err != nil {
		return nil, err
	}
	count, kernels := c.NumInputs()/3, matrix.For(kernelkit.Table(c))
	if len(activations) != count || len(alphas) != count {
		return nil, status.Errorf(status.InvalidArgument, "activations and alphas must have a value for each of %d layers", count)
	}
	k := &denseStack{layers: make([]stackedLayer, count)}
	for i := range k.layers {
		layer := &k.layers[i]
		weights, scale, bias := c.ConstantInput(1+i), c.ConstantInput(1+count+i), c.ConstantInput(1+2*count+i)
		if slices.Contains([]*tensor.Tensor{weights, scale, bias}, nil) || weights.Rank() != 2 || weights.Len() == 0 ||
			i > 0 && weights.Dim(0) != k.layers[i-1].weights.Cols || !fitsColumns(scale.Len(), weights.Dim(1)) || !fitsColumns(bias.Len(), weights.Dim(1)) {
			return nil, status.Errorf(status.InvalidArgument, "layer %d needs a constant matrix, scale and bias that suit each other and the layer before", i)
		}
		layer.weights = packMatrix(c, kernels, packedMatrixKey{contractDims: 1}, lastMatrix(weights), weights, scale)
		layer.epilogue = gemm.Epilogue{Bias: paddedBias(bias), Alpha: alphas[i]}
		if layer.epilogue.Activation, err = kernelkit.ParseActivation(activations[i]); err != nil {
			return nil, err
		}
		if i > 0 {
			k.widest = max(k.widest, weights.Dim(0))
		}
		c.DropInput(1 + i)
	}
	return k, nil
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
	p := gemm.Product{C: tensor.Flat[float32](in), Rows: leading.Len()}
	hiddenLen := kernelkit.MultiplySizes(p.Rows, k.widest)
	hidden, err := fallback.Scratch[float32](ctx, kernelkit.MultiplySizes(hiddenLen, min(last, 2)))
	for i := 0; i <= last && err == nil; i++ {
		p.A, p.C, p.B, p.Epilogue = p.C, tensor.Flat[float32](out), *k.layers[i].weights, k.layers[i].epilogue
		if p.AStride, p.CStride = p.B.Depth, p.B.Cols; i < last {
			p.C = hidden[i%2*hiddenLen:]
		}
		err = p.Run(ctx)
	}
	return err
}
