package randomops

import (
	"math"
	"reflect"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// These ops draw a tensor of the shape in input 0 for each of the parameters in their last input.
func init() {
	const gammaTypes, poissonTypes = "{half, float, double}", "{half, float, double, int32, int64}"
	const shapeTypes = "{int32, int64}"
	define := func(op *opmeta.Builder, newSource sourceFactory, draw sampler) {
		op = op.Shape(samplesShape).CostPerElement(100 * kernelkit.LoopOperations)
		kernelkit.Define(op, func(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
			source, err := newSource(c)
			return &rejection{source, draw, c.NumInputs() - 1}, err
		})
	}
	define(opmeta.Op("RandomGamma").Input("shape: S", "alpha: T").Output("output: T").Stateful().
		Attr(seedAttrs...).Attr("S: "+shapeTypes, "T: "+gammaTypes), fromAttrs, drawGamma)
	define(opmeta.Op("RandomPoissonV2").Input("shape: S", "rate: R").Output("output: dtype").Stateful().
		Attr(seedAttrs...).Attr("S: "+shapeTypes, "R: "+poissonTypes+" = DT_DOUBLE", "dtype: "+poissonTypes+" = DT_INT64"), fromAttrs, drawPoisson)
}

func samplesShape(c *opmeta.ShapeContext) opmeta.Fact {
	if !c.Input(-1).Ranked {
		return opmeta.Fact{}
	}
	return c.Input(0).AsShape().Splice(-1, 0, c.Input(-1).Dims...)
}

// sampler draws one value from a stream of its own. isSingle says that the parameter was no wider than float32.
type sampler func(stream *words, parameter float64, isSingle bool) float64

type rejection struct {
	source         source
	draw           sampler
	parameterInput int
}

func (k *rejection) Compute(ctx *fallback.OpKernelContext) error {
	shape, given := ctx.Input(0), ctx.Input(k.parameterInput)
	if shape.Rank() != 1 || shape.Len() > tensor.MaxRank {
		return status.Errorf(status.InvalidArgument, "shape must be a vector of at most %d sizes, got shape %s", tensor.MaxRank, shape.Shape())
	}
	out, err := ctx.AllocateOutput(0, append(kernelkit.SmallInts(shape), given.Shape()...))
	if err != nil || out.Len() == 0 {
		return err
	}
	start, err := k.source(ctx, uint64(out.Len())*blocksPerValue)
	if err != nil {
		return err
	}
	isSingle := given.DType() == tensor.Float32 || given.DType() == tensor.Float16
	samples := out.Len() / given.Len()
	const drawCost = 150
	return ctx.ParallelFor(out.Len(), drawCost, func(lo, hi int) {
		for i := lo; i < hi; i++ {
			parameter, sample := i/samples, i%samples
			stream := words{position: start.skip(uint64(i) * blocksPerValue)}
			store(out, sample*given.Len()+parameter, k.draw(&stream, load(given, parameter), isSingle))
		}
	})
}

func load(t *tensor.Tensor, i int) float64 {
	return reflect.ValueOf(t.At(i)).Convert(reflect.TypeFor[float64]()).Float()
}

// store saturates an integer.
func store(t *tensor.Tensor, i int, x float64) {
	switch t.DType() {
	case tensor.Float16:
		tensor.Flat[tensor.F16](t)[i] = tensor.F16From(float32(x))
	case tensor.Float32:
		tensor.Flat[float32](t)[i] = float32(x)
	case tensor.Float64:
		tensor.Flat[float64](t)[i] = x
	case tensor.Int32:
		tensor.Flat[int32](t)[i] = int32(min(x, math.MaxInt32))
	default:
		tensor.Flat[int64](t)[i] = int64(min(x, math.Nextafter(math.MaxInt64, 0)))
	}
}

// deck deals the values of one block from the last to the first, as TensorFlow does.
type deck struct {
	values [4]float64
	left   int
}

func (d *deck) deal() float64 {
	d.left--
	return d.values[d.left]
}

func (d *deck) uniform(w *words, isSingle bool) float64 {
	switch {
	case d.left > 0:
	case isSingle:
		for d.left = 0; d.left < len(d.values); d.left++ {
			d.values[d.left] = float64(unitFloat32(w.next()))
		}
	default:
		*d = deck{[4]float64{unitFloat64(w.next(), w.next()), unitFloat64(w.next(), w.next())}, 2}
	}
	return d.deal()
}

func (d *deck) normal(w *words) float64 {
	if d.left == 0 {
		d.values[0], d.values[1] = normalPairFloat64(w)
		d.left = 2
	}
	return d.deal()
}

// drawGamma follows Marsaglia and Tsang (2000). A shape below 1 is boosted by 1, and the result shrunk.
func drawGamma(stream *words, alpha float64, _ bool) float64 {
	var uniforms, normals deck
	switch {
	case alpha == 1:
		return -math.Log(1 - uniforms.uniform(stream, false))
	case !(alpha >= 0):
		return math.NaN()
	case math.IsInf(alpha, 1):
		return alpha
	}
	d := alpha - 1.0/3
	if alpha < 1 {
		d++
	}
	c := 1 / (3 * math.Sqrt(d))
	for {
		x := normals.normal(stream)
		v := 1 + c*x
		if v <= 0 {
			continue
		}
		v = v * v * v
		u := uniforms.uniform(stream, false)
		if u >= 1-0.0331*x*x*x*x && math.Log(u) >= x*x/2+d*(1-v+math.Log(v)) {
			continue
		}
		if alpha < 1 {
			v *= math.Pow(uniforms.uniform(stream, false), 1/alpha)
		}
		return d * v
	}
}

// drawPoisson multiplies uniform numbers for a small rate, and otherwise uses Hörmann's transformed rejection (1993).
func drawPoisson(stream *words, rate float64, isSingle bool) float64 {
	var uniforms deck
	if math.IsNaN(rate) || math.IsInf(rate, 1) {
		return rate
	}
	if rate < 10 {
		count, threshold := 0.0, math.Exp(-rate)
		for product := uniforms.uniform(stream, isSingle); product > threshold; product *= uniforms.uniform(stream, isSingle) {
			count++
		}
		return count
	}
	b := 0.931 + 2.53*math.Sqrt(rate)
	a := -0.059 + 0.02483*b
	for {
		u := uniforms.uniform(stream, isSingle) - 0.5
		v := uniforms.uniform(stream, isSingle)
		margin := 0.5 - math.Abs(u)
		k := math.Floor((2*a/margin+b)*u + rate + 0.43)
		if margin >= 0.07 && v <= 0.9277-3.6224/(b-2) {
			return k
		}
		if k < 0 || margin < 0.013 && v > margin {
			continue
		}
		logFactorial, _ := math.Lgamma(k + 1)
		if math.Log(v*(1.1239+1.1328/(b-3.4))/(a/(margin*margin)+b)) <= k*math.Log(rate)-rate-logFactorial {
			return k
		}
	}
}
