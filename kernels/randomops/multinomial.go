package randomops

import (
	"cmp"
	"math"
	"sort"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	signature := func(op string) *opmeta.Builder {
		return opmeta.Op(op).Input("logits: T", "num_samples: int32").Output("output: output_dtype").
			Attr("T: realnumbertype", "output_dtype: {int32, int64} = DT_INT64")
	}
	floats := fallback.TypeConstraint("T", kernelkit.Floats...)
	kernelkit.Define(signature("Multinomial").Attr(seedAttrs...).Stateful(), newMultinomial(fromAttrs), floats)
	kernelkit.Define(signature("StatelessMultinomial").Input("seed: Tseed").Attr(seedTypeAttr), newMultinomial(fromSeed(2)), floats)
}

func newMultinomial(newSource sourceFactory) fallback.Factory {
	return func(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
		source, err := newSource(c)
		switch c.InputDType(0) {
		case tensor.Float32:
			return &multinomial[float32]{source}, err
		case tensor.Float64:
			return &multinomial[float64]{source}, err
		default:
			return kernelkit.ViaFloat32(c)
		}
	}
}

type multinomial[T tensor.Float] struct{ source source }

func (k *multinomial[T]) Compute(ctx *fallback.OpKernelContext) error {
	logits := ctx.Input(0)
	samples, err := kernelkit.Int(ctx.Input(1), "num_samples")
	if err = cmp.Or(err, kernelkit.CheckRank(logits, "logits", 2)); err != nil {
		return err
	}
	rows, classes := logits.Dim(0), logits.Dim(1)
	if samples < 0 || classes == 0 {
		return status.Errorf(status.InvalidArgument, "cannot draw %d samples from %d classes", samples, classes)
	}
	drawn, err := fallback.Scratch[int](ctx, kernelkit.MultiplySizes(rows, samples))
	if err != nil {
		return err
	}
	// TensorFlow sets aside whole groups of four values, and twice as many for float64.
	reserved := uint64(rows) * uint64((samples+3)/4*logits.DType().Size())
	start, err := k.source(ctx, reserved*blocksPerValue)
	if err != nil {
		return err
	}
	cost := 10*float64(classes) + 50*float64(samples)
	job := multinomialJob[T]{start: start, logits: tensor.Flat[T](logits), drawn: drawn, classes: classes, samples: samples}
	if len(drawn) > 0 {
		if job.totals, err = fallback.Scratch[float64](ctx, kernelkit.Workers(ctx, rows, cost)*classes); err != nil {
			return err
		}
		if err = fallback.Parallel(ctx, rows, cost, job); err != nil {
			return err
		}
	}
	return kernelkit.SetInts(ctx, 0, drawn, rows, samples)
}

type multinomialJob[T tensor.Float] struct {
	start            philox
	logits           []T
	totals           []float64
	drawn            []int
	classes, samples int
}

func (j multinomialJob[T]) Run(worker, lo, hi int) {
	totals := j.totals[worker*j.classes:][:j.classes]
	for row := lo; row < hi; row++ {
		total := accumulateWeights(totals, j.logits[row*j.classes:][:j.classes])
		for i := row * j.samples; i < (row+1)*j.samples; i++ {
			block := j.start.skip(uint64(i / 2)).block()
			target := unitFloat64(block[i%2*2], block[i%2*2+1]) * total
			j.drawn[i] = sort.Search(len(totals), func(class int) bool { return totals[class] > target })
		}
	}
}

// accumulateWeights stores the running sum of the classes' weights, and returns the last. A logit that is
// not finite has no weight.
func accumulateWeights[T tensor.Float](totals []float64, logits []T) (total float64) {
	largest := math.Inf(-1)
	for _, logit := range logits {
		if v := float64(logit); v > largest && v <= math.MaxFloat64 {
			largest = v
		}
	}
	for class, logit := range logits {
		if v := float64(logit); math.Abs(v) <= math.MaxFloat64 {
			total += math.Exp(v - largest)
		}
		totals[class] = total
	}
	return total
}
