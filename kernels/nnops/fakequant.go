package nnops

import (
	"cmp"
	"math"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/simd"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	fakeQuantOp := func(name string) *opmeta.Builder {
		return opmeta.Op(name).Input("inputs: float").Output("outputs: float").Attr("num_bits: int = 8", "narrow_range: bool = false").
			SameShapeAs(0)
	}
	kernelkit.Define(fakeQuantOp("FakeQuantWithMinMaxArgs").Attr("min: float = -6.0", "max: float = 6.0"), rangeInAttrs.newKernel)
	kernelkit.Define(fakeQuantOp("FakeQuantWithMinMaxVars").Input("min: float", "max: float"), rangeInInputs.newKernel)
	kernelkit.Define(fakeQuantOp("FakeQuantWithMinMaxVarsPerChannel").Input("min: float", "max: float"), rangePerChannel.newKernel)
}

// fakeQuant rounds to evenly spaced levels, as quantisation-aware training does.
type fakeQuant struct {
	table *simd.Table
	// The levels are numbered from first to last.
	first, last float32
	// The range, unless it comes from inputs.
	low, high float32
	source    rangeSource
}

type rangeSource uint8

const (
	rangeInAttrs rangeSource = iota
	rangeInInputs
	rangePerChannel
)

func (source rangeSource) newKernel(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	k := &fakeQuant{table: kernelkit.Table(c), source: source}
	var (
		bits   int
		narrow bool
	)
	if err := cmp.Or(c.GetAttr("num_bits", &bits), c.GetAttr("narrow_range", &narrow)); err != nil {
		return nil, err
	}
	if bits < 2 || bits > 16 {
		return nil, status.Errorf(status.InvalidArgument, "num_bits must be between 2 and 16, got %d", bits)
	}
	k.last = float32(int(1)<<bits - 1)
	if narrow {
		k.first = 1
	}
	if source != rangeInAttrs {
		return k, nil
	}
	err := cmp.Or(c.GetAttr("min", &k.low), c.GetAttr("max", &k.high))
	if err == nil && !(k.low < k.high) {
		err = status.Errorf(status.InvalidArgument, "min must be below max, got %v and %v", k.low, k.high)
	}
	return k, err
}

// ranges returns the bounds of each channel.
func (k *fakeQuant) ranges(ctx *fallback.OpKernelContext) (lows, highs []float32, err error) {
	switch {
	case k.source == rangeInAttrs:
		bounds, err := fallback.Scratch[float32](ctx, 2)
		if err != nil {
			return nil, nil, err
		}
		bounds[0], bounds[1] = k.low, k.high
		return bounds[:1], bounds[1:], nil
	case k.source == rangeInInputs:
		err = cmp.Or(kernelkit.CheckRank(ctx.Input(1), "min", 0), kernelkit.CheckRank(ctx.Input(2), "max", 0))
	case ctx.Input(0).Rank() == 0:
		err = kernelkit.CheckMinRank(ctx.Input(0), "inputs", 1)
	default:
		channels := ctx.Input(0).Dim(-1)
		err = cmp.Or(kernelkit.CheckShape(ctx.Input(1), "min", channels), kernelkit.CheckShape(ctx.Input(2), "max", channels))
	}
	return tensor.Flat[float32](ctx.Input(1)), tensor.Flat[float32](ctx.Input(2)), err
}

func (k *fakeQuant) Compute(ctx *fallback.OpKernelContext) error {
	lows, highs, err := k.ranges(ctx)
	if err != nil {
		return err
	}
	job, channels := fakeQuantJob{table: k.table, divides: k.source == rangeInInputs}, len(lows)
	job.in, job.out, err = inputAndOutput[float32](ctx)
	if err != nil || len(job.out) == 0 {
		return err
	}
	for _, row := range []*[]float32{&job.low, &job.high, &job.step, &job.perUnit, &job.zero} {
		if *row, err = fallback.Scratch[float32](ctx, channels); err != nil {
			return err
		}
	}
	for c, low := range lows {
		// The range moves just enough that 0 falls on a level. An empty range at 0 gives zeros.
		var step, perUnit, zero float32
		if width := highs[c] - low; low != 0 || width != 0 {
			step, perUnit = width/(k.last-k.first), (k.last-k.first)/width
			zero = float32(math.Round(float64(min(max(k.first-low/step, k.first), k.last))))
		}
		job.low[c], job.high[c] = (k.first-zero)*step, (k.last-zero)*step
		job.step[c], job.perUnit[c], job.zero[c] = step, perUnit, zero-k.first
	}
	return fallback.Parallel(ctx, len(job.out)/channels, float64(channels)*8*vectorCost, job)
}

// fakeQuantJob rounds rows of channels. For each channel, zero is the number of levels below 0.
type fakeQuantJob struct {
	table *simd.Table
	// divides is set where TensorFlow divides by the step, and does not multiply by its inverse.
	divides                        bool
	out, in                        []float32
	low, high, step, perUnit, zero []float32
}

// Run takes the steps in TensorFlow's order, so that values halfway between levels round the same way.
func (j fakeQuantJob) Run(_, lo, hi int) {
	const blockElements = 4096 // stay in the first-level cache through all the steps
	channels := len(j.low)
	block := max(blockElements/channels, 1) * channels
	end := hi * channels
	for first := lo * channels; first < end; first += block {
		x := j.out[first:min(first+block, end)]
		byChannel(&j.table.Min, x, j.in[first:], j.high)
		byChannel(&j.table.Max, x, x, j.low)
		byChannel(&j.table.Sub, x, x, j.low)
		if j.divides && j.step[0] != 0 {
			byChannel(&j.table.Div, x, x, j.step)
		} else {
			byChannel(&j.table.Mul, x, x, j.perUnit)
		}
		byChannel(&j.table.Sub, x, x, j.zero)
		j.table.Add.VectorScalar(x, x, 0.5)
		j.table.Floor(x, x)
		byChannel(&j.table.Mul, x, x, j.step)
	}
}

func byChannel(op *simd.Binary, dst, src, row []float32) {
	if len(row) == 1 {
		op.VectorScalar(dst, src, row[0])
	} else {
		op.MatrixRow(dst, src, row)
	}
}
