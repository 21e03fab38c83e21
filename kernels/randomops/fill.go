package randomops

import (
	"cmp"
	"math"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

const (
	floatDType    = "dtype: {half, bfloat16, float, double}"
	integerDType  = "dtype: {int32, int64, uint32, uint64}"
	shapeTypeAttr = "T: {int32, int64}"
	seedTypeAttr  = "Tseed: {int32, int64} = DT_INT64"
	// truncationBound is the number of standard deviations beyond which a truncated normal draws again.
	truncationBound = 2
)

// Most ops come in three forms, which differ in where they get their stream: from attributes, from a seed,
// and from a key and a counter.

func statefulOp(name string) *opmeta.Builder {
	return opmeta.Op(name).Input("shape: T").Attr(seedAttrs...).Attr(shapeTypeAttr).Stateful().
		Shape(kernelkit.ShapeIn(0)).CostPerElement(4 * kernelkit.LoopOperations)
}

func seededOp(name string) *opmeta.Builder {
	return opmeta.Op(name).Input("shape: T", "seed: Tseed").Output("output: dtype").
		Shape(kernelkit.ShapeIn(0)).CostPerElement(4 * kernelkit.LoopOperations)
}

func keyedOp(name string) *opmeta.Builder {
	return opmeta.Op(name).Input("shape: Tshape").Input(keyedInputs...).Output("output: dtype").Attr("Tshape: {int32, int64} = DT_INT32").
		Shape(kernelkit.ShapeIn(0)).CostPerElement(4 * kernelkit.LoopOperations)
}

func init() {
	defineFloats := func(stateful, stateless string, kernel func(sourceFactory) fallback.Factory) {
		kernelkit.Define(statefulOp(stateful).Output("output: dtype").Attr(floatDType), kernel(fromAttrs))
		kernelkit.Define(seededOp(stateless).Attr(floatDType+" = DT_FLOAT", shapeTypeAttr+" = DT_INT32", seedTypeAttr), kernel(fromSeed(1)))
		kernelkit.Define(keyedOp(stateless+"V2").Attr(floatDType+" = DT_FLOAT"), kernel(fromKey))
	}
	defineFloats("RandomUniform", "StatelessRandomUniform", newUniform)
	defineFloats("RandomStandardNormal", "StatelessRandomNormal", newNormal(math.Inf(1)))
	defineFloats("TruncatedNormal", "StatelessTruncatedNormal", newNormal(truncationBound))

	kernelkit.Define(statefulOp("RandomUniformInt").Input("minval: Tout", "maxval: Tout").Output("output: Tout").
		Attr("Tout: {int32, int64}"), newBoundedIntegers(fromAttrs))
	kernelkit.Define(seededOp("StatelessRandomUniformInt").Input("minval: dtype", "maxval: dtype").
		Attr("dtype: {int32, int64}", shapeTypeAttr, seedTypeAttr), newBoundedIntegers(fromSeed(1)))
	kernelkit.Define(keyedOp("StatelessRandomUniformIntV2").Input("minval: dtype", "maxval: dtype").Attr(integerDType),
		newBoundedIntegers(fromKey), fallback.TypeConstraint("dtype", tensor.Int32, tensor.Int64))
	kernelkit.Define(seededOp("StatelessRandomUniformFullInt").
		Attr(integerDType+" = DT_UINT64", shapeTypeAttr+" = DT_INT32", "Tseed: {int32, int64, uint32, uint64} = DT_INT64"), newUniform(fromSeed(1)))
	kernelkit.Define(keyedOp("StatelessRandomUniformFullIntV2").Attr(integerDType+" = DT_UINT64"), newUniform(fromKey))
}

var (
	uniformWords     = ofWords(func(word uint32) uint32 { return word })
	uniformWordPairs = ofWordPairs(join)
)

// newUniform draws floats from 0 up to 1, or integers of any value.
func newUniform(newSource sourceFactory) fallback.Factory {
	return func(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
		source, err := newSource(c)
		switch c.OutputDType(0) {
		case tensor.Float16:
			return &fill[tensor.F16]{source, ofWords(unitFloat16)}, err
		case tensor.BFloat16:
			return &fill[tensor.BF16]{source, ofWords(unitBFloat16)}, err
		case tensor.Float32:
			return &fill[float32]{source, ofWords(unitFloat32)}, err
		case tensor.Float64:
			return &fill[float64]{source, ofWordPairs(unitFloat64)}, err
		case tensor.Int32, tensor.Uint32:
			return &fill[uint32]{source, uniformWords}, err
		default:
			return &fill[uint64]{source, uniformWordPairs}, err
		}
	}
}

func newNormal(bound float64) func(sourceFactory) fallback.Factory {
	return func(newSource sourceFactory) fallback.Factory {
		return func(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
			source, err := newSource(c)
			switch c.OutputDType(0) {
			case tensor.Float32:
				return &fill[float32]{source, normal[float32](bound)}, err
			case tensor.Float64:
				return &fill[float64]{source, normal[float64](bound)}, err
			default:
				return kernelkit.ViaFloat32(c)
			}
		}
	}
}

// fill makes a tensor of the shape in input 0.
type fill[T any] struct {
	source       source
	distribution *distribution[T]
}

func (k *fill[T]) Compute(ctx *fallback.OpKernelContext) error {
	_, err := k.draw(ctx)
	return err
}

func (k *fill[T]) draw(ctx *fallback.OpKernelContext) ([]T, error) {
	if shape := ctx.Input(0); shape.Rank() > 1 || shape.Len() > tensor.MaxRank {
		return nil, status.Errorf(status.InvalidArgument, "shape must be a vector of at most %d sizes, got shape %s", tensor.MaxRank, shape.Shape())
	}
	out, err := kernelkit.Output[T](ctx, 0, kernelkit.SmallInts(ctx.Input(0))...)
	if err != nil {
		return nil, err
	}
	start, err := k.source(ctx, uint64(len(out))*blocksPerValue)
	if err != nil {
		return nil, err
	}
	d := k.distribution
	return out, fallback.Parallel(ctx, (len(out)+d.groupLen-1)/d.groupLen, d.cost, fillJob[T]{d, start, out})
}

type fillJob[T any] struct {
	distribution *distribution[T]
	start        philox
	out          []T
}

func (j fillJob[T]) Run(_, lo, hi int) {
	d := j.distribution
	for i := lo; i < hi; i++ {
		group := d.draw(j.start.skip(uint64(i) * d.groupBlocks))
		copy(j.out[i*d.groupLen:], group[:d.groupLen])
	}
}

func newBoundedIntegers(newSource sourceFactory) fallback.Factory {
	return func(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
		source, err := newSource(c)
		if c.OutputDType(0) == tensor.Int32 {
			return &boundedIntegers[int32, uint32]{fill[uint32]{source, uniformWords}}, err
		}
		return &boundedIntegers[int64, uint64]{fill[uint64]{source, uniformWordPairs}}, err
	}
}

// boundedIntegers draws a T from between its last two inputs. U is as wide, and holds their distance.
type boundedIntegers[T tensor.Signed, U tensor.Unsigned] struct{ bits fill[U] }

func (k *boundedIntegers[T, U]) Compute(ctx *fallback.OpKernelContext) error {
	low, lowErr := kernelkit.Scalar[T](ctx.Input(ctx.NumInputs()-2), "minval")
	high, highErr := kernelkit.Scalar[T](ctx.Input(ctx.NumInputs()-1), "maxval")
	if err := cmp.Or(lowErr, highErr); err != nil {
		return err
	}
	out, err := k.bits.draw(ctx)
	if err != nil {
		return err
	}
	if len(out) > 0 && low >= high {
		return status.Errorf(status.InvalidArgument, "minval must be below maxval, got %d and %d", low, high)
	}
	for i, bits := range out {
		out[i] = U(low) + bits%U(high-low)
	}
	return nil
}
