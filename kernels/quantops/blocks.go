package quantops

import (
	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/fused"
	"github.com/kfrt/kfrt/internal/matrix"
	"github.com/kfrt/kfrt/kernels/internal/gemm"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func init() { fallback.RegisterKernel(fused.OpBlockMatMul, newBlockMatMul) }

type blockMatMul struct {
	fused.BlockMatMul
	kernels *matrix.Kernels
}

func newBlockMatMul(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	op, err := fused.Read[fused.BlockMatMul](c.Attrs())
	if err != nil {
		return nil, err
	}
	if op.Bits != 4 && op.Bits != 8 || op.BlockSize%(8/op.Bits) != 0 {
		return nil, status.Errorf(status.InvalidArgument, "weights must have 4 or 8 bits and blocks whole bytes, got %d of %d bits", op.BlockSize, op.Bits)
	}
	return &blockMatMul{op, matrix.For(kernelkit.Table(c))}, nil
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
	w, err := k.readWeights(ctx.Input(fused.WeightsInput), ctx.Input(fused.BlockScalesInput), ctx.Input(fused.BlockZerosInput))
	if err != nil {
		return err
	}
	a := ctx.Input(fused.DataInput)
	if a.Rank() == 0 || a.Dim(-1) != k.Depth {
		return status.Errorf(status.InvalidArgument, "cannot multiply a tensor of shape %s by weights of depth %d", a.Shape(), k.Depth)
	}
	leading := a.Shape()[:a.Rank()-1]
	out, err := kernelkit.Output[float32](ctx, 0, append(kernelkit.CopyShape(leading...), w.cols)...)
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
	return gemm.Multiply(ctx, k.kernels, out, gemm.RowMajor(tensor.Flat[float32](a), leading.Len(), k.Depth), gemm.RowMajor(wide, k.Depth, w.cols))
}
