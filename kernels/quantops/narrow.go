package quantops

import (
	"slices"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/fused"
	"github.com/kfrt/kfrt/internal/matrix"
	"github.com/kfrt/kfrt/internal/pages"
	"github.com/kfrt/kfrt/internal/qmatrix"
	"github.com/kfrt/kfrt/kernels/internal/gemm"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/kernels/internal/qgemm"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func init() { fallback.RegisterKernel(fused.OpNarrowMatMul, newNarrowMatMul) }

// narrowWeights is packed weights for float32 activations.
type narrowWeights struct {
	qmatrix.Narrow
	kernels *qmatrix.Kernels
	// memory keeps the levels valid.
	memory *pages.Lease
}

func packNarrow(s source, form qmatrix.Narrow, level func(row, col int) uint8, step func(block, col int) (scale, zero float32)) *narrowWeights {
	w := &narrowWeights{form, s.kernels, s.memory()}
	w.Fill(w.memory.Bytes, level, step)
	return w
}

// multiply fills out, which is not empty.
func (w *narrowWeights) multiply(ctx *fallback.OpKernelContext, floats *matrix.Kernels, out []float32, then gemm.Epilogue) error {
	p := qgemm.NarrowProduct{
		Integers: w.kernels, Floats: floats, A: tensor.Flat[float32](ctx.Input(fused.DataInput)), B: &w.Narrow,
		C: out, Rows: len(out) / w.Cols, Epilogue: then,
	}
	return p.Run(ctx)
}

type narrowMatMul struct {
	epilogue
	tensordot
	bits, blockSize int
	floats          *matrix.Kernels
	weights         prepared[narrowLayer]
}

type narrowLayer struct {
	*narrowWeights
	shape tensor.Shape
	bias  []float32
}

func newNarrowMatMul(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	op, err := fused.Read[fused.NarrowMatMul](c.Attrs())
	if err != nil {
		return nil, err
	}
	if op.Bits != 4 && op.Bits != 8 {
		return nil, status.Errorf(status.InvalidArgument, "weights must have 4 or 8 bits, got %d", op.Bits)
	}
	k := &narrowMatMul{tensordot: tensordot{op.ContractDims}, bits: op.Bits, blockSize: op.BlockSize, floats: matrix.For(kernelkit.Table(c))}
	then := fused.QuantizedEpilogue{Activation: op.Activation}
	if op.HasResidual {
		then.ResidualTypes = []tensor.DType{tensor.Float32}
	}
	k.epilogue, err = newEpilogue(c, then, fused.NarrowResidualInput)
	if err != nil {
		return nil, err
	}
	k.weights = prepare(c, k.pack, fused.WeightsInput, fused.NarrowScalesInput, fused.BiasInput, fused.NarrowZerosInput)
	return k, nil
}

type narrowKey struct{ bits, depth, blockSize int }

func (k *narrowMatMul) pack(s source) (*narrowLayer, error) {
	weights := s.input(fused.WeightsInput)
	layout, err := k.layout(weights.Shape())
	if err != nil {
		return nil, err
	}
	form := qmatrix.Narrow{Bits: k.bits, Depth: layout.Run, Cols: layout.Cols, BlockSize: min(k.blockSize, layout.Run)}
	blocks := (form.Depth + form.BlockSize - 1) / form.BlockSize
	levels := tensor.Flat[uint8](weights)
	scales := tensor.Flat[float32](s.input(fused.NarrowScalesInput))
	zeros := tensor.Flat[float32](s.input(fused.NarrowZerosInput))
	bias := s.input(fused.BiasInput)
	switch {
	case blocks > 1 && form.BlockSize%2 != 0:
		return nil, status.Errorf(status.InvalidArgument, "block_size must be even, got %d", form.BlockSize)
	case len(scales) != blocks*form.Cols || len(zeros) != len(scales) || !fitsColumns(bias, form.Cols):
		return nil, status.Errorf(status.InvalidArgument, "%d blocks of %d columns cannot have %d scales, %d zero points and %d biases",
			blocks, form.Cols, len(scales), len(zeros), bias.Len())
	case int(slices.Max(levels)) >= 1<<k.bits:
		return nil, status.Errorf(status.InvalidArgument, "the weight %d does not fit in %d bits", slices.Max(levels), k.bits)
	}
	inputs := []int{fused.WeightsInput, fused.NarrowScalesInput, fused.NarrowZerosInput}
	packed := shared(s, narrowKey{form.Bits, form.Depth, form.BlockSize}, inputs, func() *narrowWeights {
		return packNarrow(s, form,
			func(row, col int) uint8 { return levels[row*form.Cols+col] },
			func(block, col int) (float32, float32) {
				return scales[block*form.Cols+col], zeros[block*form.Cols+col]
			})
	})
	return &narrowLayer{packed, slices.Clone(weights.Shape()), gemm.PadBias(tensor.Flat[float32](bias))}, nil
}

func (k *narrowMatMul) Compute(ctx *fallback.OpKernelContext) error {
	w, err := k.weights.get(ctx)
	if err != nil {
		return err
	}
	var dims [6]int
	shape, err := k.appendShape(dims[:0], ctx.Input(fused.DataInput).Shape(), w.shape)
	if err != nil {
		return err
	}
	out, err := k.start(ctx, shape)
	if err != nil {
		return err
	}
	then := gemm.Epilogue{Bias: w.bias, Activation: out.activation.Kind, Alpha: out.activation.Alpha}
	if out.residual != nil {
		then.Residual = tensor.Flat[float32](out.residual)
	}
	if out.tensor.Len() > 0 {
		if err := w.multiply(ctx, k.floats, tensor.Flat[float32](out.tensor), then); err != nil {
			return err
		}
	}
	return k.finish(ctx, &out)
}
