package indexops

import (
	"cmp"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/kernels/internal/scatter"
	"github.com/kfrt/kfrt/kernels/internal/strided"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	const weightType = "T: {int32, int64, float, double}"
	kernelkit.Define(opmeta.Op("Bincount").Input("arr: int32", "size: int32", "weights: T").Output("bins: T").Attr(weightType),
		counting(flatHistogram))
	define := func(op *opmeta.Builder, layOut histogramLayout) {
		kernelkit.Define(op.Input("size: Tidx", "weights: T").Output("output: T").
			Attr("Tidx: {int32, int64}", weightType, "binary_output: bool = false"), counting(layOut))
	}
	define(opmeta.Op("DenseBincount").Input("input: Tidx"), denseHistograms)
	define(opmeta.Op("RaggedBincount").Input("splits: int64", "values: Tidx"), raggedHistograms)
	define(opmeta.Op("SparseBincount").Input("indices: int64", "values: Tidx", "dense_shape: int64"), sparseHistograms)
}

// histograms says which row of the output counts each value.
type histograms struct {
	values *tensor.Tensor
	// hasRows is false if the output is one vector.
	hasRows bool
	rows    []int
	height  int
}

type histogramLayout func(ctx *fallback.OpKernelContext) (histograms, error)

func flatHistogram(ctx *fallback.OpKernelContext) (histograms, error) {
	return histograms{values: ctx.Input(0)}, nil
}

func denseHistograms(ctx *fallback.OpKernelContext) (h histograms, err error) {
	h.values = ctx.Input(0)
	if h.values.Rank() < 2 {
		return h, nil
	}
	h.rows, err = fallback.Scratch[int](ctx, h.values.Len())
	if err = cmp.Or(err, kernelkit.CheckRank(h.values, "input", 2)); err != nil {
		return h, err
	}
	h.height, h.hasRows = h.values.Dim(0), true
	for row, rest := 0, h.rows; len(rest) > 0; row, rest = row+1, rest[h.values.Dim(1):] {
		strided.FillSlice(rest[:h.values.Dim(1)], row)
	}
	return h, nil
}

func raggedHistograms(ctx *fallback.OpKernelContext) (h histograms, err error) {
	h.values = ctx.Input(1)
	splits, err := kernelkit.RowSplits(ctx, ctx.Input(0), "splits", h.values.Len())
	if err != nil {
		return h, err
	}
	if h.rows, err = fallback.Scratch[int](ctx, h.values.Len()); err != nil {
		return h, err
	}
	h.height, h.hasRows = len(splits)-1, true
	for row := range h.height {
		strided.FillSlice(h.rows[splits[row]:splits[row+1]], row)
	}
	return h, nil
}

func sparseHistograms(ctx *fallback.OpKernelContext) (h histograms, err error) {
	indices := ctx.Input(0)
	shape := kernelkit.SmallInts(ctx.Input(2))
	h.values = ctx.Input(1)
	err = cmp.Or(kernelkit.CheckRank(h.values, "values", 1), kernelkit.CheckShape(indices, "indices", h.values.Len(), len(shape)))
	if err != nil || len(shape) < 2 {
		return h, err
	}
	if h.rows, err = kernelkit.ScratchInts(ctx, indices); err != nil {
		return h, err
	}
	for i := range h.values.Len() {
		h.rows[i] = h.rows[i*len(shape)]
	}
	h.rows = h.rows[:h.values.Len()]
	h.height = shape[0]
	h.hasRows = true
	return h, kernelkit.CheckIndices(h.rows, "the row of indices", max(h.height, 0))
}

type bincount struct {
	layOut   histogramLayout
	isBinary bool
	combiner scatter.Combiner
}

func counting(layOut histogramLayout) fallback.Factory {
	return func(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
		if c.Attrs()["binary_output"].GetB() {
			return &bincount{layOut, true, scatter.New(c, scatter.Assign)}, nil
		}
		return &bincount{layOut, false, scatter.New(c, scatter.Add)}, nil
	}
}

// Compute leaves out the values that have no bin.
func (k *bincount) Compute(ctx *fallback.OpKernelContext) error {
	weights := ctx.Input(ctx.NumInputs() - 1)
	size, sizeErr := kernelkit.Int(ctx.Input(ctx.NumInputs()-2), "size")
	h, err := k.layOut(ctx)
	if err = cmp.Or(sizeErr, err); err != nil {
		return err
	}
	if weights.Len() == 0 || k.isBinary {
		weights = kernelkit.One(weights.DType())
	} else if weights.Len() != h.values.Len() {
		return status.Errorf(status.InvalidArgument, "weights must be empty or have the values' shape %s, got %s",
			h.values.Shape(), weights.Shape())
	}
	shape := tensor.Shape{h.height, size}
	if !h.hasRows {
		shape = shape[1:]
	}
	out, err := strided.Zeros(ctx, 0, shape)
	if err != nil {
		return err
	}
	bins, err := kernelkit.ScratchInts(ctx, h.values)
	if err != nil {
		return err
	}
	for i, value := range bins {
		switch {
		case value < 0:
			return status.Errorf(status.InvalidArgument, "value %d, %d, is negative", i, value)
		case value >= size:
			bins[i] = -1
		case h.hasRows:
			bins[i] += h.rows[i] * size
		}
	}
	return k.combiner.Apply(ctx, out, weights, scatter.Rows{To: bins, Width: 1})
}
