package nnops

import (
	"cmp"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	defineWithHalves(opmeta.Op("SoftmaxCrossEntropyWithLogits").Input("features: T", "labels: T").
		Output("loss: T", "backprop: T").Attr(floatTypes))
	defineWithHalves(opmeta.Op("SparseSoftmaxCrossEntropyWithLogits").Input("features: T", "labels: Tlabels").
		Output("loss: T", "backprop: T").Attr(floatTypes, "Tlabels: {int32, int64} = DT_INT64"))
	defineWithHalves(opmeta.Op("L2Loss").Input("t: T").Output("output: T").Attr(floatTypes))
}

func l2Loss[T tensor.Float](ctx *fallback.OpKernelContext, loops *floatLoops[T]) error {
	x := tensor.Flat[T](ctx.Input(0))
	return kernelkit.SetScalar(ctx, 0, loops.dot(x, x)/2)
}

func crossEntropy[T tensor.Float](ctx *fallback.OpKernelContext, loops *floatLoops[T]) error {
	features, labels := ctx.Input(0), ctx.Input(1)
	featureRows, featureCols := matrixSize(features)
	labelRows, labelCols := matrixSize(labels)
	rows, rowsMatch := broadcastSize(featureRows, labelRows)
	cols, colsMatch := broadcastSize(featureCols, labelCols)
	if max(features.Rank(), labels.Rank()) != 2 || !rowsMatch || !colsMatch {
		return status.Errorf(status.InvalidArgument, "features and labels must broadcast to a matrix, got shapes %s and %s",
			features.Shape(), labels.Shape())
	}
	logits, logitsErr := expand[T](ctx, features, rows, cols)
	weights, weightsErr := expand[T](ctx, labels, rows, cols)
	if err := cmp.Or(logitsErr, weightsErr); err != nil {
		return err
	}
	return entropyJob[T]{rowJob: rowJob[T]{loops: loops, in: logits, cols: cols}, weights: weights}.compute(ctx, rows)
}

func sparseCrossEntropy[T tensor.Float](ctx *fallback.OpKernelContext, loops *floatLoops[T]) error {
	features := ctx.Input(0)
	if err := kernelkit.CheckRank(features, "features", 2); err != nil {
		return err
	}
	rows, cols := features.Dim(0), features.Dim(1)
	if cols == 0 {
		return status.Errorf(status.InvalidArgument, "features must have at least one class, got shape %s", features.Shape())
	}
	classes, err := kernelkit.ScratchInts(ctx, ctx.Input(1))
	if err = cmp.Or(err, kernelkit.CheckShape(ctx.Input(1), "labels", rows), kernelkit.CheckIndices(classes, "labels", cols)); err != nil {
		return err
	}
	return entropyJob[T]{rowJob: rowJob[T]{loops: loops, in: tensor.Flat[T](features), cols: cols}, classes: classes}.compute(ctx, rows)
}

// matrixSize returns the last two dimensions, taking those that are missing as 1.
func matrixSize(t *tensor.Tensor) (rows, cols int) {
	dims := append(kernelkit.CopyShape(1, 1), t.Shape()...)
	return dims[len(dims)-2], dims[len(dims)-1]
}

func broadcastSize(a, b int) (size int, ok bool) {
	if a == 1 {
		return b, true
	}
	return a, b == a || b == 1
}

// expand returns the elements of t, broadcast to a matrix.
func expand[T tensor.Float](ctx *fallback.OpKernelContext, t *tensor.Tensor, rows, cols int) ([]T, error) {
	values := tensor.Flat[T](t)
	ownRows, ownCols := matrixSize(t)
	if ownRows == rows && ownCols == cols {
		return values, nil
	}
	expanded, err := fallback.Scratch[T](ctx, kernelkit.MultiplySizes(rows, cols))
	for r := 0; r*cols < len(expanded); r++ {
		dst, src := expanded[r*cols:][:cols], values[r%ownRows*ownCols:]
		if ownCols == 1 {
			fill(dst, src[0])
		} else {
			copy(dst, src)
		}
	}
	return expanded, err
}

// entropyJob computes each row's loss and its gradient, against weights or against one class a row.
type entropyJob[T tensor.Float] struct {
	rowJob[T]
	losses, weights []T
	classes         []int
}

func (j entropyJob[T]) compute(ctx *fallback.OpKernelContext, rows int) (err error) {
	if j.losses, err = kernelkit.Output[T](ctx, 0, rows); err != nil {
		return err
	}
	if j.out, err = kernelkit.Output[T](ctx, 1, rows, j.cols); err != nil {
		return err
	}
	clear(j.losses)
	return fallback.Parallel(ctx, j.rows(), 3*j.cost(), j)
}

func (j entropyJob[T]) Run(_, lo, hi int) {
	for r := lo; r < hi; r++ {
		gradient, logits := j.row(r)
		j.loops.logSoftmax(gradient, logits)
		if j.classes != nil {
			j.losses[r] = -gradient[j.classes[r]]
			j.loops.exp(gradient, gradient)
			gradient[j.classes[r]]--
			continue
		}
		weights := j.weights[r*j.cols:][:j.cols]
		j.losses[r] = -j.loops.dot(gradient, weights)
		j.loops.exp(gradient, gradient)
		for c, weight := range weights {
			gradient[c] -= weight
		}
	}
}
