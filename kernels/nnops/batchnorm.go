package nnops

import (
	"cmp"
	"math"
	"strings"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/simd"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	batchNormOp := func(name, moments string) *opmeta.Builder {
		return opmeta.Op(name).Input("x: T", "scale: "+moments, "offset: "+moments, "mean: "+moments, "variance: "+moments).
			Output("y: T", "batch_mean: "+moments, "batch_variance: "+moments, "reserve_space_1: "+moments, "reserve_space_2: "+moments).
			Attr("epsilon: float = 0.0001", "exponential_avg_factor: float = 1.0", "is_training: bool = true").SameShapeAs(0)
	}
	const types = "T: {half, bfloat16, float}"
	kernelkit.Define(batchNormOp("FusedBatchNorm", "T").Attr("T: {float}", imageFormats), newBatchNorm, kernelkit.For[float32]())
	defineWithHalves(batchNormOp("FusedBatchNormV2", "U").Attr(types, "U: {float}", imageFormats))
	defineWithHalves(batchNormOp("FusedBatchNormV3", "U").Output("reserve_space_3: U").
		Attr(types, "U: {bfloat16, float}", "data_format: {'NHWC', 'NCHW', 'NDHWC', 'NCDHW'} = 'NHWC'"))
	for _, op := range []string{"FusedBatchNormV2", "FusedBatchNormV3"} {
		fallback.RegisterKernel(op, newBatchNorm, kernelkit.For[float32](), fallback.TypeConstraint("U", tensor.Float32))
	}
	defineWithHalves(opmeta.Op("BatchNormWithGlobalNormalization").Input("t: T", "m: T", "v: T", "beta: T", "gamma: T").Output("result: T").
		Attr("T: numbertype", "variance_epsilon: float", "scale_after_normalization: bool").SameShapeAs(0))
}

// The inputs and outputs of FusedBatchNorm.
const (
	scaleInput, offsetInput, meanInput, varianceInput = 1, 2, 3, 4

	runningMeanOutput, runningVarianceOutput, meanOutput, varianceOutput, unusedOutput = 1, 2, 3, 4, 5
)

type batchNorm struct {
	table                   *simd.Table
	loops                   *floatLoops[float32]
	epsilon, averageFactor  float32
	training, channelsFirst bool
}

func newBatchNorm(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	k := &batchNorm{table: kernelkit.Table(c)}
	var format string
	err := cmp.Or(c.GetAttr("epsilon", &k.epsilon), c.GetAttr("exponential_avg_factor", &k.averageFactor),
		c.GetAttr("is_training", &k.training), c.GetAttr("data_format", &format))
	k.loops = newFloatLoops[float32](k.table)
	k.channelsFirst = strings.HasPrefix(format, "NC")
	return k, err
}

func (k *batchNorm) Compute(ctx *fallback.OpKernelContext) error {
	x := ctx.Input(0)
	if x.Rank() != 4 && x.Rank() != 5 {
		return status.Errorf(status.InvalidArgument, "x must have rank 4 or 5, got shape %s", x.Shape())
	}
	n := normalizer[float32]{loops: k.loops, channels: x.Dim(-1), inner: 1}
	if k.channelsFirst {
		n.channels, n.inner = x.Dim(1), x.Shape()[2:].Len()
	}
	scale, scaleErr := vector[float32](ctx, scaleInput, "scale", n.channels)
	offset, offsetErr := vector[float32](ctx, offsetInput, "offset", n.channels)
	mean := tensor.Flat[float32](ctx.Input(meanInput))
	variance := tensor.Flat[float32](ctx.Input(varianceInput))
	err := cmp.Or(scaleErr, offsetErr)
	if !k.training || k.averageFactor != 1 { // Otherwise they are not read, and usually empty.
		err = cmp.Or(err, kernelkit.CheckShape(ctx.Input(meanInput), "mean", n.channels),
			kernelkit.CheckShape(ctx.Input(varianceInput), "variance", n.channels))
	}
	if err == nil && ctx.NumOutputs() > unusedOutput {
		err = kernelkit.SetScalar[float32](ctx, unusedOutput, 0)
	}
	if err == nil {
		n.in, n.out, err = inputAndOutput[float32](ctx)
	}
	if err != nil {
		return err
	}
	if k.training {
		if variance, err = k.train(ctx, n, mean, variance); err != nil {
			return err
		}
		n.in, mean = n.out, nil
	} else {
		ctx.SetOutput(runningMeanOutput, ctx.Input(meanInput))
		ctx.SetOutput(meanOutput, ctx.Input(meanInput))
		ctx.SetOutput(runningVarianceOutput, ctx.Input(varianceInput))
		ctx.SetOutput(varianceOutput, ctx.Input(varianceInput))
	}
	return n.normalize(ctx, mean, variance, scale, offset, k.epsilon)
}

// train sets the outputs that hold moments, leaves x-mean in n.out, and returns the biased variance.
func (k *batchNorm) train(ctx *fallback.OpKernelContext, n normalizer[float32], oldMean, oldVariance []float32) ([]float32, error) {
	var (
		outputs [varianceOutput + 1][]float32
		err     error
	)
	for i := runningMeanOutput; i <= varianceOutput; i++ {
		if outputs[i], err = kernelkit.Output[float32](ctx, i, n.channels); err != nil {
			return nil, err
		}
	}
	job := momentsJob{k.table, n, outputs[meanOutput], outputs[varianceOutput]}
	if err := job.compute(ctx); err != nil {
		return nil, err
	}
	samples := len(n.in) / max(n.channels, 1)
	runningMean := outputs[runningMeanOutput]
	runningVariance := outputs[runningVarianceOutput]
	copy(runningMean, job.mean)
	k.table.Mul.VectorScalar(runningVariance, job.variance, float32(samples)/float32(max(samples-1, 1)))
	if k.averageFactor != 1 {
		k.table.Lerp(runningMean, oldMean, runningMean, k.averageFactor)
		k.table.Lerp(runningVariance, oldVariance, runningVariance, k.averageFactor)
	}
	return job.variance, nil
}

// momentsJob finds the mean and the variance of channels, and leaves x-mean in the output.
type momentsJob struct {
	table *simd.Table
	normalizer[float32]
	mean, variance []float32
}

func (j momentsJob) compute(ctx *fallback.OpKernelContext) error {
	switch {
	case len(j.in) == 0:
		fill(j.mean, float32(math.NaN()))
		fill(j.variance, float32(math.NaN()))
		return nil
	case j.inner > 1:
		return fallback.Parallel(ctx, j.channels, float64(len(j.in)/j.channels)*3*vectorCost, j)
	}
	squares, err := fallback.Scratch[float32](ctx, len(j.in))
	if err != nil {
		return err
	}
	j.columnMeans(j.mean, j.in)
	j.table.Sub.MatrixRow(j.out, j.in, j.mean)
	j.table.Square(squares, j.out)
	j.columnMeans(j.variance, squares)
	return nil
}

func (j momentsJob) columnMeans(means, x []float32) {
	rows := len(x) / j.channels
	clear(means)
	j.table.ReduceSum.Columns(means, x, rows, j.channels)
	j.table.Div.VectorScalar(means, means, float32(rows))
}

// Run handles channels that come first, and so lie in planes.
func (j momentsJob) Run(_, lo, hi int) {
	samples := float64(len(j.in) / j.channels)
	stride := j.channels * j.inner
	for c := lo; c < hi; c++ {
		var sum, squares float64
		for plane := c * j.inner; plane < len(j.in); plane += stride {
			sum += float64(j.table.ReduceSum.All(j.in[plane:][:j.inner]))
		}
		j.mean[c] = float32(sum / samples)
		for plane := c * j.inner; plane < len(j.in); plane += stride {
			centred := j.out[plane:][:j.inner]
			j.table.Sub.VectorScalar(centred, j.in[plane:], j.mean[c])
			squares += float64(j.table.Dot(centred, centred))
		}
		j.variance[c] = float32(squares / samples)
	}
}

// normalizer scales and shifts each channel of a tensor, seen as [outer, channels, inner].
type normalizer[T tensor.Float] struct {
	loops           *floatLoops[T]
	out, in         []T
	channels, inner int
	factor, shift   []T
}

// normalize computes (x-mean)/√(variance+epsilon)·scale + offset. A nil mean is 0, and a nil scale 1.
func (n normalizer[T]) normalize(ctx *fallback.OpKernelContext, mean, variance, scale, offset []T, epsilon float32) error {
	scratch, err := fallback.Scratch[T](ctx, 2*n.channels)
	if err != nil || len(n.out) == 0 {
		return err
	}
	n.factor, n.shift = scratch[:n.channels], scratch[n.channels:]
	for c := range n.channels {
		n.factor[c], n.shift[c] = T(1/math.Sqrt(float64(variance[c]+T(epsilon)))), offset[c]
		if scale != nil {
			n.factor[c] *= scale[c]
		}
		if mean != nil {
			n.shift[c] -= mean[c] * n.factor[c]
		}
	}
	item := n.inner
	if item == 1 {
		item = n.channels
	}
	return fallback.Parallel(ctx, len(n.out)/item, float64(item)*vectorCost, n)
}

// Run handles pixels if channels come last, and otherwise planes.
func (n normalizer[T]) Run(_, lo, hi int) {
	if n.inner == 1 {
		n.loops.scaleShift(n.out[lo*n.channels:hi*n.channels], n.in[lo*n.channels:], n.factor, n.shift)
		return
	}
	for plane := lo; plane < hi; plane++ {
		c := plane % n.channels
		n.loops.affine(n.out[plane*n.inner:][:n.inner], n.in[plane*n.inner:], n.factor[c], n.shift[c])
	}
}

// newGlobalBatchNorm makes the kernel of the batch norm in graphs from before 2016.
func newGlobalBatchNorm[T tensor.Float](c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	var (
		epsilon float32
		scaled  bool
	)
	loops := newFloatLoops[T](kernelkit.Table(c))
	err := cmp.Or(c.GetAttr("variance_epsilon", &epsilon), c.GetAttr("scale_after_normalization", &scaled))
	return fallback.ComputeFunc(func(ctx *fallback.OpKernelContext) error {
		if err := kernelkit.CheckRank(ctx.Input(0), "t", 4); err != nil {
			return err
		}
		n := normalizer[T]{loops: loops, channels: ctx.Input(0).Dim(3), inner: 1}
		mean, meanErr := vector[T](ctx, 1, "m", n.channels)
		variance, varianceErr := vector[T](ctx, 2, "v", n.channels)
		beta, betaErr := vector[T](ctx, 3, "beta", n.channels)
		gamma, gammaErr := vector[T](ctx, 4, "gamma", n.channels)
		if !scaled {
			gamma, gammaErr = nil, nil
		}
		err := cmp.Or(meanErr, varianceErr, betaErr, gammaErr)
		if err == nil {
			n.in, n.out, err = inputAndOutput[T](ctx)
		}
		if err != nil {
			return err
		}
		return n.normalize(ctx, mean, variance, gamma, beta, epsilon)
	}), err
}
