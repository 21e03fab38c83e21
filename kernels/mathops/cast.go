package mathops

import (
	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/float8"
	"github.com/kfrt/kfrt/internal/simd"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	opmeta.Register(opmeta.Op("Cast").Input("x: SrcT").Output("y: DstT").Attr("SrcT: type", "DstT: type", "Truncate: bool = false").
		Shape(func(c *opmeta.ShapeContext) opmeta.Fact { return c.Input(0) }).Traits(infallible))
	fallback.RegisterKernel("Cast", newCast)
}

// castStep converts the elements from lo up to hi.
type castStep struct {
	to   tensor.DType
	cost float64
	run  func(dst, src *tensor.Tensor, lo, hi int)
}

func newStep[S, D any](to tensor.DType, cost float64, loop func(dst []D, src []S)) castStep {
	return castStep{to, cost, func(dst, src *tensor.Tensor, lo, hi int) {
		loop(tensor.Flat[D](dst)[lo:hi], tensor.Flat[S](src)[lo:hi])
	}}
}

// cast is a chain of steps. Go's real numbers convert in one; the other dtypes go through a float.
type cast struct{ steps []castStep }

func newCast(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	from, to := c.InputDType(0), c.OutputDType(0)
	if from == to {
		return &cast{}, nil
	}
	if !isCastable(from) || !isCastable(to) {
		return nil, status.Errorf(status.Unimplemented, "a cast from %s to %s is not supported", from, to)
	}
	var truncates bool
	if err := c.GetAttr("Truncate", &truncates); err != nil {
		return nil, err
	}
	var steps []castStep
	if step, ok := truncationStep(from, to); ok && truncates {
		steps = append(steps, step)
	}
	return &cast{appendCastSteps(steps, kernelkit.Table(c), from, to)}, nil
}

// isCastable leaves out the quantized dtypes, as TensorFlow does.
func isCastable(dtype tensor.DType) bool {
	return dtype.IsPlain() && floatOf(dtype).Storage() == floatOf(dtype)
}

func (k *cast) Compute(ctx *fallback.OpKernelContext) (err error) {
	src := ctx.Input(0)
	if len(k.steps) == 0 {
		ctx.SetOutput(0, src)
	}
	for i := range k.steps {
		step := &k.steps[i]
		var dst *tensor.Tensor
		if i == len(k.steps)-1 {
			dst, err = ctx.AllocateOutput(0, src.Shape())
		} else {
			dst, err = ctx.AllocateTemp(step.to, src.Shape())
		}
		if err != nil {
			return err
		}
		if err = fallback.Parallel(ctx, src.Len(), step.cost, castJob{step, dst, src}); err != nil {
			return err
		}
		src = dst
	}
	return nil
}

type castJob struct {
	step     *castStep
	dst, src *tensor.Tensor
}

func (j castJob) Run(_, lo, hi int) { j.step.run(j.dst, j.src, lo, hi) }

func appendCastSteps(steps []castStep, t *simd.Table, from, to tensor.DType) []castStep {
	if from == to {
		return steps
	}
	if step, ok := specialStep(t, from, to); ok {
		return append(steps, step)
	}
	for _, between := range []tensor.DType{floatOf(from), floatOf(to)} {
		if between != from && between != to {
			return appendCastSteps(appendCastSteps(steps, t, from, between), t, between, to)
		}
	}
	return append(steps, realStep(from, to))
}

// floatOf returns the float through which a dtype is converted, or the dtype itself if it needs none.
func floatOf(dtype tensor.DType) tensor.DType {
	switch dtype {
	case tensor.Float16, tensor.BFloat16, tensor.Float8E5M2, tensor.Float8E4M3FN, tensor.Complex64:
		return tensor.Float32
	case tensor.Complex128:
		return tensor.Float64
	default:
		return dtype
	}
}

// specialStep finds a conversion that is vectorised, or that Go does not have.
func specialStep(t *simd.Table, from, to tensor.DType) (castStep, bool) {
	type pair struct{ from, to tensor.DType }
	cost := costOn(t, vectorCost)
	switch (pair{from, to}) {
	case pair{tensor.Uint8, tensor.Float32}, pair{tensor.Bool, tensor.Float32}:
		return newStep(to, cost, t.Uint8ToFloat), true
	case pair{tensor.Int32, tensor.Float32}:
		return newStep(to, cost, t.Int32ToFloat), true
	case pair{tensor.Float16, tensor.Float32}:
		return newStep(to, cost, t.HalfToFloat), true
	case pair{tensor.BFloat16, tensor.Float32}:
		return newStep(to, cost, t.BFloat16ToFloat), true
	case pair{tensor.Float32, tensor.Uint8}:
		return newStep(to, cost, t.FloatToUint8), true
	case pair{tensor.Float32, tensor.Int32}:
		return newStep(to, cost, t.FloatToInt32), true
	case pair{tensor.Float32, tensor.Float16}:
		return newStep(to, cost, t.FloatToHalf), true
	case pair{tensor.Float32, tensor.BFloat16}:
		return newStep(to, cost, t.FloatToBFloat16), true
	case pair{tensor.Float32, tensor.Float8E5M2}:
		return newStep(to, functionCost, each(float8.E5M2.Round)), true
	case pair{tensor.Float32, tensor.Float8E4M3FN}:
		return newStep(to, functionCost, each(float8.E4M3FN.Round)), true
	case pair{tensor.Float8E5M2, tensor.Float32}:
		return newStep(to, functionCost, each(float8.E5M2.Widen)), true
	case pair{tensor.Float8E4M3FN, tensor.Float32}:
		return newStep(to, functionCost, each(float8.E4M3FN.Widen)), true
	case pair{tensor.Float32, tensor.Complex64}:
		return newStep(to, loopCost, toComplex[float32, complex64]), true
	case pair{tensor.Float64, tensor.Complex128}:
		return newStep(to, loopCost, toComplex[float64, complex128]), true
	case pair{tensor.Complex64, tensor.Float32}:
		return newStep(to, loopCost, realPart[complex64, float32]), true
	case pair{tensor.Complex128, tensor.Float64}:
		return newStep(to, loopCost, realPart[complex128, float64]), true
	case pair{tensor.Complex64, tensor.Complex128}:
		return newStep(to, loopCost, convertComplex[complex64, complex128]), true
	case pair{tensor.Complex128, tensor.Complex64}:
		return newStep(to, loopCost, convertComplex[complex128, complex64]), true
	}
	return castStep{}, false
}

func realStep(from, to tensor.DType) castStep {
	switch from {
	case tensor.Float32:
		return realStepFrom[float32](to)
	case tensor.Float64:
		return realStepFrom[float64](to)
	case tensor.Int8:
		return realStepFrom[int8](to)
	case tensor.Int16:
		return realStepFrom[int16](to)
	case tensor.Int32:
		return realStepFrom[int32](to)
	case tensor.Int64:
		return realStepFrom[int64](to)
	case tensor.Uint16:
		return realStepFrom[uint16](to)
	case tensor.Uint32:
		return realStepFrom[uint32](to)
	case tensor.Uint64:
		return realStepFrom[uint64](to)
	default: // uint8 and bool
		return realStepFrom[uint8](to)
	}
}

func realStepFrom[S tensor.Real](to tensor.DType) castStep {
	switch to {
	case tensor.Float32:
		return newStep(to, loopCost, convert[S, float32])
	case tensor.Float64:
		return newStep(to, loopCost, flushingOperand(convert[S, float64]))
	case tensor.Int8, tensor.Uint8:
		return newStep(to, loopCost, wrap[S, uint8])
	case tensor.Int16, tensor.Uint16:
		return newStep(to, loopCost, wrap[S, uint16])
	case tensor.Int32:
		return newStep(to, loopCost, convert[S, int32])
	case tensor.Uint32:
		return newStep(to, loopCost, wrap[S, uint32])
	case tensor.Int64:
		return newStep(to, loopCost, convert[S, int64])
	case tensor.Uint64:
		return newStep(to, loopCost, convert[S, uint64])
	default:
		return newStep(to, loopCost, flushingOperand(isNonZero[S]))
	}
}

func convert[S, D tensor.Real](dst []D, src []S) {
	for i, v := range src {
		dst[i] = D(v)
	}
}

func each[S, D any](convert func(S) D) func(dst []D, src []S) {
	return func(dst []D, src []S) {
		for i, v := range src {
			dst[i] = convert(v)
		}
	}
}

// wrap keeps the low bits of the whole part, so that negative floats convert alike on every architecture.
func wrap[S tensor.Real, D tensor.Unsigned](dst []D, src []S) {
	for i, v := range src {
		dst[i] = D(int64(v))
	}
}

func isNonZero[S tensor.Real](dst []bool, src []S) {
	for i, v := range src {
		dst[i] = v != 0
	}
}

func toComplex[S tensor.Float, D tensor.Complex](dst []D, src []S) {
	for i, v := range src {
		dst[i] = D(complex(float64(v), 0))
	}
}

func convertComplex[S, D tensor.Complex](dst []D, src []S) {
	for i, v := range src {
		dst[i] = D(v)
	}
}
