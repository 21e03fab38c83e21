package quantops

import (
	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/fused"
	"github.com/kfrt/kfrt/internal/matrix"
	"github.com/kfrt/kfrt/internal/qmatrix"
	"github.com/kfrt/kfrt/kernels/internal/gemm"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func init() { fallback.RegisterKernel(fused.OpBlockMatMul, newBlockMatMul) }

type blockMatMul struct {
	fused.BlockMatMul
	kernels *matrix.Kernels
	// packed is there if the weights are constant, and the kernels take their blocks.
	packed *narrowWeights
}

func newBlockMatMul(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	op, err := fused.Read[fused.BlockMatMul](c.Attrs())
	if err != nil {
		return nil, err
	}
	if op.Bits != 4 && op.Bits != 8 || op.BlockSize%(8/op.Bits) != 0 {
		return nil, status.Errorf(status.InvalidArgument, "weights must have 4 or 8 bits and blocks whole bytes, got %d of %d bits", op.BlockSize, op.Bits)
	}
	k := &blockMatMul{BlockMatMul: op, kernels: matrix.For(kernelkit.Table(c))}
	if op.BlockSize%2 == 0 && op.Depth > 0 {
		k.packed = prepare(c, k.pack, blockInputs...).constant
	}
	return k, nil
}

var blockInputs = []int{fused.WeightsInput, fused.BlockScalesInput, fused.BlockZerosInput}

type blocksKey struct{ fused.BlockMatMul }

func (k *blockMatMul) pack(s source) (*narrowWeights, error) {
	w, err := k.readWeights(s.input(fused.WeightsInput), s.input(fused.BlockScalesInput), s.input(fused.BlockZerosInput))
	if err != nil {
		return nil, err
	}
	s.construction.DropInput(fused.BlockScalesInput)
	s.construction.DropInput(fused.BlockZerosInput)
	return shared(s, blocksKey{k.BlockMatMul}, blockInputs, func() *narrowWeights {
		form := qmatrix.Narrow{Bits: k.Bits, Depth: k.Depth, Cols: w.cols, BlockSize: k.BlockSize}
		return packNarrow(s, form, w.level, func(block, col int) (float32, float32) { return w.scales[col*w.blocks+block], w.zero(block, col) })
	}), nil
}

// output checks the data, and allocates the product.
func (k *blockMatMul) output(ctx *fallback.OpKernelContext, cols int) ([]float32, error) {
	a := ctx.Input(fused.DataInput)
	if a.Rank() == 0 || a.Dim(-1) != k.Depth {
		return nil, status.Errorf(status.InvalidArgument, "cannot multiply a tensor of shape %s by weights of depth %d", a.Shape(), k.Depth)
	}
	var dims [6]int
	return kernelkit.Output[float32](ctx, 0, append(append(dims[:0], a.Shape()[:a.Rank()-1]...), cols)...)
}

// blockWeights is the checked inputs that make up the weights.
type blockWeights struct {
	fused.BlockMatMul
	cols, blocks  int
	levels        []uint8
	scales, zeros []float32
}

func (k *blockMatMul) readWeights(levels, scales, zeros *tensor.Tensor) (blockWeights, error) {
	w := blockWeights{BlockMatMul: k.BlockMatMul, blocks: k.Depth / k.BlockSize}
	if k.Depth%k.BlockSize != 0 {
		w.blocks++
	}
	if err := kernelkit.CheckRank(levels, "b", 3); err != nil {
		return w, err
	}
	w.cols = levels.Dim(0)
	if err := kernelkit.CheckShape(levels, "b", w.cols, w.blocks, k.BlockSize/(8/k.Bits)); err != nil {
		return w, err
	}
	if count := w.cols * w.blocks; scales.Len() != count || zeros.Len() != 0 && zeros.Len() != count {
		return w, status.Errorf(status.InvalidArgument, "%d blocks cannot have %d scales and %d zero points", count, scales.Len(), zeros.Len())
	}
	w.levels = tensor.Flat[uint8](levels)
	w.scales = tensor.Flat[float32](scales)
	w.zeros = tensor.Flat[float32](zeros)
	return w, nil
}

func (w *blockWeights) level(row, col int) uint8 {
	at := col*w.blocks*w.BlockSize + row
	if w.Bits == 8 {
		return w.levels[at]
	}
	return w.levels[at/2] >> (at % 2 * 4) & 0xf
}

func (w *blockWeights) zero(block, col int) float32 {
	if len(w.zeros) == 0 {
		return float32(int(1) << (w.Bits - 1))
	}
	return w.zeros[col*w.blocks+block]
}

func (w *blockWeights) at(row, col int) float32 {
	block := row / w.BlockSize
	return (float32(w.level(row, col)) - w.zero(block, col)) * w.scales[col*w.blocks+block]
}

func (k *blockMatMul) Compute(ctx *fallback.OpKernelContext) error {
	if k.packed == nil {
		return k.computeWidened(ctx)
	}
	out, err := k.output(ctx, k.packed.Cols)
	if err != nil || len(out) == 0 {
		return err
	}
	return k.packed.multiply(ctx, k.kernels, out, gemm.Epilogue{})
}

// computeWidened first turns all the weights into floats.
func (k *blockMatMul) computeWidened(ctx *fallback.OpKernelContext) error {
	w, err := k.readWeights(ctx.Input(fused.WeightsInput), ctx.Input(fused.BlockScalesInput), ctx.Input(fused.BlockZerosInput))
	if err != nil {
		return err
	}
	out, err := k.output(ctx, w.cols)
	if err != nil || len(out) == 0 {
		return err
	}
	wide, err := fallback.Scratch[float32](ctx, k.Depth*w.cols)
	if err != nil {
		return err
	}
	for i := range wide {
		wide[i] = w.at(i/w.cols, i%w.cols)
	}
	a := gemm.RowMajor(tensor.Flat[float32](ctx.Input(fused.DataInput)), len(out)/w.cols, k.Depth)
	return gemm.Multiply(ctx, k.kernels, out, a, gemm.RowMajor(wide, k.Depth, w.cols))
}
