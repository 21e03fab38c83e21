package nnops

import (
	"math"
	"slices"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	defineWithHalves(opmeta.Op("Softmax").Input("logits: T").Output("softmax: T").Attr(floatTypes).
		SameShapeAs(0).CostPerElement(exponentialOperations))
	defineWithHalves(opmeta.Op("LogSoftmax").Input("logits: T").Output("logsoftmax: T").Attr(floatTypes).
		SameShapeAs(0).CostPerElement(exponentialOperations))
}

// rowJob is a job over the rows of a matrix.
type rowJob[T tensor.Float] struct {
	loops   *floatLoops[T]
	out, in []T
	cols    int
}

func (j *rowJob[T]) row(r int) (out, in []T) {
	return j.out[r*j.cols:][:j.cols], j.in[r*j.cols:][:j.cols]
}

func (j *rowJob[T]) rows() int { return len(j.out) / max(j.cols, 1) }

func (j *rowJob[T]) cost() float64 {
	const perRow = 20
	return perRow + float64(j.cols)*expCost
}

// logSoftmax writes the logarithm of the softmax of a row. out must not be in.
func (l *floatLoops[T]) logSoftmax(out, in []T) {
	largest := l.largest(in)
	l.affine(out, in, 1, -largest)
	l.exp(out, out)
	logSum := T(math.Log(float64(l.sum(out))))
	if logSum >= 0 && logSum < 1.0/1024 { // The largest term, which is 1, has rounded away most of the others.
		out[max(slices.Index(in, largest), 0)] = 0
		logSum = T(math.Log1p(float64(l.sum(out))))
	}
	// Two steps, because largest+logSum would round away most of logSum.
	l.affine(out, in, 1, -largest)
	l.affine(out, out, 1, -logSum)
}

func softmax[T tensor.Float](ctx *fallback.OpKernelContext, loops *floatLoops[T]) error {
	if err := kernelkit.CheckMinRank(ctx.Input(0), "logits", 1); err != nil {
		return err
	}
	cols := ctx.Input(0).Dim(-1)
	in, out, err := inputAndOutput[T](ctx)
	if err != nil {
		return err
	}
	job := rowJob[T]{loops, out, in, cols}
	if singles, ok := any(&job).(*rowJob[float32]); ok && hasShortRows(singles) {
		return softmaxOfShortRows(ctx, *singles)
	}
	return fallback.Parallel(ctx, job.rows(), job.cost(), softmaxJob[T]{job})
}

type softmaxJob[T tensor.Float] struct{ rowJob[T] }

func (j softmaxJob[T]) Run(_, lo, hi int) {
	j.loops.softmax(j.out[lo*j.cols:], j.in[lo*j.cols:], hi-lo, j.cols, j.cols, 1)
}

func logSoftmax[T tensor.Float](ctx *fallback.OpKernelContext, loops *floatLoops[T]) error {
	logits := ctx.Input(0)
	if err := kernelkit.CheckMinRank(logits, "logits", 1); err != nil {
		return err
	}
	out, err := kernelkit.Output[T](ctx, 0, logits.Shape()...)
	if err != nil {
		return err
	}
	job := rowJob[T]{loops, out, tensor.Flat[T](logits), logits.Dim(-1)}
	return fallback.Parallel(ctx, job.rows(), 2*job.cost(), logSoftmaxJob[T]{job})
}

type logSoftmaxJob[T tensor.Float] struct{ rowJob[T] }

func (j logSoftmaxJob[T]) Run(_, lo, hi int) {
	for r := lo; r < hi; r++ {
		j.loops.logSoftmax(j.row(r))
	}
}
