package gemm

import (
	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/aligned"
	"github.com/kfrt/kfrt/internal/matrix"
	"github.com/kfrt/kfrt/internal/simd"
)

// Epilogue is the work that follows a product while its result is still in registers or in the cache:
// activation(product + bias + residual).
type Epilogue struct {
	// Bias is empty, or has a value for each column and at least a vector's worth more.
	Bias []float32
	// Residual is empty, or laid out like the result, which it may be.
	Residual   []float32
	Activation simd.Activation
	Alpha      float32
}

// BiasSlack is how many floats must follow a bias, since it is read in whole vectors.
const BiasSlack = 16

// PadBias returns a copy of a bias with its slack, or nil if it is empty.
func PadBias(bias []float32) []float32 {
	if len(bias) == 0 {
		return nil
	}
	padded := aligned.Floats(len(bias) + BiasSlack)
	copy(padded, bias)
	return padded
}

// ScratchBias is [PadBias] in the call's scratch memory.
func ScratchBias(ctx *fallback.OpKernelContext, bias []float32) ([]float32, error) {
	padded, err := fallback.Scratch[float32](ctx, len(bias)+BiasSlack)
	if err == nil {
		clear(padded[copy(padded, bias):])
	}
	return padded, err
}

// noBias is as wide as the widest panel.
var noBias [64]float32

// BiasFrom returns the bias of a panel that starts at a column.
func (e *Epilogue) BiasFrom(col int) []float32 {
	if len(e.Bias) == 0 {
		return noBias[:]
	}
	return e.Bias[col:]
}

// ResidualFrom returns the residual from an offset on, or nil if there is none.
func (e *Epilogue) ResidualFrom(offset int) []float32 {
	if len(e.Residual) == 0 {
		return nil
	}
	return e.Residual[offset:]
}

// Clamp returns the part of the activation that the kernels of package matrix apply themselves.
func (e *Epilogue) Clamp() matrix.Clamp {
	switch e.Activation {
	case simd.Relu:
		return matrix.Relu
	case simd.Relu6:
		return matrix.Relu6
	default:
		return matrix.NoClamp
	}
}

// Finish applies an activation that is no clamp to a block of the result.
func (e *Epilogue) Finish(k *matrix.Kernels, block []float32, rows, cols, stride int) {
	if e.Activation != simd.Identity && e.Clamp() == matrix.NoClamp {
		k.Vector.Activate(e.Activation, e.Alpha, block, rows, cols, stride)
	}
}
