package matrixops

import (
	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/fused"
	"github.com/kfrt/kfrt/internal/matrix"
	"github.com/kfrt/kfrt/internal/simd"
	"github.com/kfrt/kfrt/kernels/internal/gemm"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func init() { fallback.RegisterKernel(fused.OpSqueezeExcite, newSqueezeExcite) }

// squeezeExcite scales each channel of an image by a gate, which two dense layers make of the channels' means.
type squeezeExcite struct {
	kernels *matrix.Kernels
	layers  [2]gateLayer
}

// gateLayer is one of the dense layers.
type gateLayer struct {
	filterInput, biasInput int
	packed                 *gemm.Weights
	gemm.Epilogue
}

func newSqueezeExcite(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	op, err := fused.Read[fused.SqueezeExcite](c.Attrs())
	if err != nil {
		return nil, err
	}
	kernels := matrix.For(kernelkit.Table(c))
	return &squeezeExcite{kernels: kernels, layers: [2]gateLayer{
		newGateLayer(c, fused.ReduceFilterInput, fused.ReduceBiasInput, op.Reduce),
		newGateLayer(c, fused.ExpandFilterInput, fused.ExpandBiasInput, op.Gate),
	}}, nil
}

func newGateLayer(c *fallback.OpKernelConstruction, filterInput, biasInput int, activation fused.Activation) gateLayer {
	layer := gateLayer{filterInput: filterInput, biasInput: biasInput, Epilogue: withBias(paddedBias(c.ConstantInput(biasInput)), activation)}
	if filter := c.ConstantInput(filterInput); filter != nil && isMatrix(filter) {
		layer.packed = new(gemm.PackPlain(kernelkit.PackingKernels(c), lastMatrix(filter), nil))
		c.DropInput(filterInput)
	}
	return layer
}

// isMatrix reports whether t has elements, and no dimension above 1 but its last two.
func isMatrix(t *tensor.Tensor) bool {
	return t.Rank() >= 2 && t.Len() > 0 && t.Len() == t.Dim(-2)*t.Dim(-1)
}

func lastMatrix(t *tensor.Tensor) gemm.Matrix {
	return gemm.RowMajor(tensor.Flat[float32](t), t.Dim(-2), t.Dim(-1))
}

func (l *gateLayer) apply(ctx *fallback.OpKernelContext, k *matrix.Kernels, in gemm.Matrix) (out gemm.Matrix, err error) {
	p := gemm.Product{A: in.Data, Rows: in.Rows, AStride: in.Cols, Epilogue: l.Epilogue}
	if l.packed != nil {
		p.B = *l.packed
	} else if filter := ctx.Input(l.filterInput); isMatrix(filter) {
		if p.B, err = gemm.Temporary(ctx, k, lastMatrix(filter), nil, in.Rows); err != nil {
			return out, err
		}
	}
	bias := ctx.Input(l.biasInput)
	if p.B.Cols == 0 || p.B.Depth != in.Cols || !fitsColumns(bias.Len(), p.B.Cols) {
		return out, status.Errorf(status.InvalidArgument, "inputs %d and %d are no filter and bias for %d channels", l.filterInput, l.biasInput, in.Cols)
	}
	if p.Bias == nil && bias.Len() > 0 {
		if p.Bias, err = gemm.ScratchBias(ctx, tensor.Flat[float32](bias)); err != nil {
			return out, err
		}
	}
	if p.C, err = fallback.Scratch[float32](ctx, in.Rows*p.B.Cols); err != nil {
		return out, err
	}
	p.CStride = p.B.Cols
	return gemm.RowMajor(p.C, in.Rows, p.B.Cols), p.Run(ctx)
}

func (k *squeezeExcite) Compute(ctx *fallback.OpKernelContext) error {
	input := ctx.Input(0)
	if err := kernelkit.CheckRank(input, "input", 4); err != nil {
		return err
	}
	output, err := ctx.ForwardOrAllocateOutput(0, input.Shape(), 0)
	if err != nil || input.Len() == 0 {
		return err
	}
	batch := input.Dim(0)
	pixels := input.Dim(1) * input.Dim(2)
	channels := input.Dim(3)
	// Both passes cut an image into the same bands, so that each stays in one core's cache.
	const bandLen = 16 << 10
	bands := imageBands{vector: k.kernels.Vector, in: tensor.Flat[float32](input), channels: channels}
	bands.Split = gemm.Split{Rows: pixels, Blocks: min(pixels, (pixels*channels+2*bandLen-1)/(2*bandLen)*2)}
	tasks := batch * bands.Blocks
	cost := float64(bands.BlockRows()*channels) * gemm.CopyCost

	means, err := fallback.Scratch[float32](ctx, (batch+tasks)*channels)
	if err != nil {
		return err
	}
	clear(means)
	sums := means[batch*channels:]
	if err := fallback.Parallel(ctx, tasks, cost, bandSums{bands, sums}); err != nil {
		return err
	}
	for image := range batch {
		mean := means[image*channels:][:channels]
		bands.vector.ReduceSum.Columns(mean, sums[image*bands.Blocks*channels:], bands.Blocks, channels)
		bands.vector.Div.VectorScalar(mean, mean, float32(pixels))
	}
	gates := gemm.RowMajor(means, batch, channels)
	for i := range k.layers {
		if gates, err = k.layers[i].apply(ctx, k.kernels, gates); err != nil {
			return err
		}
	}
	if gates.Cols != channels {
		return status.Errorf(status.InvalidArgument, "expand_filter makes %d gates for %d channels", gates.Cols, channels)
	}
	return fallback.Parallel(ctx, tasks, cost, bandScaling{bands, gates.Data, tensor.Flat[float32](output)})
}

type imageBands struct {
	gemm.Split
	vector   *simd.Table
	in       []float32
	channels int
}

// band returns a task's image, and its range of elements.
func (b *imageBands) band(task int) (image, lo, hi int) {
	image = task / b.Blocks
	lo, hi = b.Block(task % b.Blocks)
	return image, (image*b.Rows + lo) * b.channels, (image*b.Rows + hi) * b.channels
}

type bandSums struct {
	imageBands
	sums []float32
}

func (j bandSums) Run(_, first, end int) {
	for task := first; task < end; task++ {
		_, lo, hi := j.band(task)
		j.vector.ReduceSum.Columns(j.sums[task*j.channels:][:j.channels], j.in[lo:hi], (hi-lo)/j.channels, j.channels)
	}
}

type bandScaling struct {
	imageBands
	gates, out []float32
}

func (j bandScaling) Run(_, first, end int) {
	for task := first; task < end; task++ {
		image, lo, hi := j.band(task)
		j.vector.Mul.MatrixRow(j.out[lo:hi], j.in[lo:hi], j.gates[image*j.channels:][:j.channels])
	}
}
