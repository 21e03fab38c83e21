package nnops

import (
	"math"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

const (
	floatTypes = "T: {half, bfloat16, float, double}"
	realTypes  = "T: realnumbertype"
)

// The nanoseconds that one element takes, roughly, for splitting work among threads.
const (
	vectorCost = 0.1 // a vector load, operation and store
	expCost    = 0.3 // a few vector passes, one of them an exponential
	scalarCost = 2
)

// exponentialOperations is expCost for an op's declaration.
const exponentialOperations = 20

// defineWithHalves registers an op, and its float16 and bfloat16 kernel, which runs its float32 one.
func defineWithHalves(op *opmeta.Builder) {
	kernelkit.Define(op, kernelkit.ViaFloat32, fallback.TypeConstraint("T", kernelkit.Halves...))
}

func init() {
	registerFloat[float32]()
	registerFloat[float64]()
	registerReal[int8]()
	registerReal[int16]()
	registerReal[int32]()
	registerReal[int64]()
	registerReal[uint8]()
	registerReal[uint16]()
	registerReal[uint32]()
	registerReal[uint64]()
}

func register[T any](factory fallback.Factory, ops ...string) {
	for _, op := range ops {
		fallback.RegisterKernel(op, factory, kernelkit.For[T]())
	}
}

// registerReal registers the kernels that need only comparison and addition.
func registerReal[T tensor.Real]() {
	register[T](poolFactory[T](poolKind{dims: 2}), "MaxPool", "MaxPoolV2")
	register[T](newArgmaxPool[T], "MaxPoolWithArgmax")
	register[T](newDilation[T], "Dilation2D")
	register[T](newTopK[T](true), "TopK")
	register[T](newTopK[T](false), "TopKV2")
	register[T](newNthElement[T], "NthElement")
}

func registerFloat[T tensor.Float]() {
	registerReal[T]()
	register[T](poolFactory[T](poolKind{dims: 2, average: true}), "AvgPool")
	register[T](poolFactory[T](poolKind{dims: 3, average: true}), "AvgPool3D")
	registerPoolGradients[T]()
	register[T](withLoops(softmax[T]), "Softmax")
	register[T](withLoops(logSoftmax[T]), "LogSoftmax")
	register[T](withLoops(crossEntropy[T]), "SoftmaxCrossEntropyWithLogits")
	register[T](withLoops(sparseCrossEntropy[T]), "SparseSoftmaxCrossEntropyWithLogits")
	register[T](withLoops(l2Loss[T]), "L2Loss")
	register[T](newGlobalBatchNorm[T], "BatchNormWithGlobalNormalization")
	register[T](newGreedyDecoder[T], "CTCGreedyDecoder")
	register[T](newBeamDecoder[T], "CTCBeamSearchDecoder")
	register[T](newQuantizer[T], "QuantizeAndDequantize", "QuantizeAndDequantizeV2", "QuantizeAndDequantizeV3", "QuantizeAndDequantizeV4")
}

// lowest returns the lowest finite value of T.
func lowest[T tensor.Real]() T {
	dtype := tensor.DTypeOf[T]()
	limit := -math.Ldexp(1, 8*dtype.Size()-1)
	switch {
	case dtype.IsUnsigned():
		limit = 0
	case dtype == tensor.Float32:
		limit = -math.MaxFloat32
	case dtype == tensor.Float64:
		limit = -math.MaxFloat64
	}
	return T(limit)
}

// inputAndOutput returns the elements of input 0 and of an output 0 like it, which may be the same memory.
func inputAndOutput[T any](ctx *fallback.OpKernelContext) (in, out []T, err error) {
	input := ctx.Input(0)
	output, err := ctx.ForwardOrAllocateOutput(0, input.Shape(), 0)
	if err != nil {
		return nil, nil, err
	}
	return tensor.Flat[T](input), tensor.Flat[T](output), nil
}

// vector returns the elements of input i, which must be a vector of that length.
func vector[T any](ctx *fallback.OpKernelContext, i int, name string, length int) ([]T, error) {
	return tensor.Flat[T](ctx.Input(i)), kernelkit.CheckShape(ctx.Input(i), name, length)
}

// setIndices makes output i, of any signed type, hold indices below limit.
func setIndices(ctx *fallback.OpKernelContext, i int, indices []int, limit int, shape tensor.Shape) error {
	if ctx.ExpectedOutputDType(i) != tensor.Int16 {
		return kernelkit.SetInts(ctx, i, indices, shape...)
	}
	if limit > math.MaxInt16+1 {
		return status.Errorf(status.InvalidArgument, "indices up to %d do not fit in int16", limit-1)
	}
	out, err := kernelkit.Output[int16](ctx, i, shape...)
	for j := range out {
		out[j] = int16(indices[j])
	}
	return err
}
