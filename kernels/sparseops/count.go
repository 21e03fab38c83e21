package sparseops

import (
	"cmp"
	"math"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/kernels/internal/scatter"
	"github.com/kfrt/kfrt/kernels/internal/strided"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	define := func(op *opmeta.Builder, locate func(*fallback.OpKernelContext) (sparse, error)) {
		kernelkit.Define(op.Input("weights: output_type").
			Output("output_indices: int64", "output_values: output_type", "output_dense_shape: int64").
			Attr("T: {int32, int64}", "minlength: int >= -1 = -1", "maxlength: int >= -1 = -1", "binary_output: bool",
				"output_type: {int32, int64, float, double}"),
			func(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) { return newCounter(c, locate) })
	}
	define(opmeta.Op("DenseCountSparseOutput").Input("values: T"),
		func(ctx *fallback.OpKernelContext) (sparse, error) { return denseEntries(ctx, ctx.Input(0)) })
	define(opmeta.Op("SparseCountSparseOutput").Input("indices: int64", "values: T", "dense_shape: int64"),
		func(ctx *fallback.OpKernelContext) (sparse, error) { return sparseInput(ctx, 0) })
	define(opmeta.Op("RaggedCountSparseOutput").Input("splits: int64", "values: T"), raggedRows)
}

// raggedRows makes an entry of each value of a ragged matrix. Only the first coordinate is set.
func raggedRows(ctx *fallback.OpKernelContext) (sparse, error) {
	values := ctx.Input(1)
	splits, splitsErr := kernelkit.RowSplits(ctx, ctx.Input(0), "splits", values.Len())
	p, err := newPoints(ctx, values.Len(), 2)
	if err = cmp.Or(splitsErr, err); err != nil {
		return sparse{}, err
	}
	for row := range len(splits) - 1 {
		for entry := splits[row]; entry < splits[row+1]; entry++ {
			p.at(entry)[0] = row
		}
	}
	return sparse{p, values, []int{len(splits) - 1, 0}}, nil
}

// counter is a bin count, of a vector or of each row of a matrix, whose result is sparse.
type counter struct {
	locate func(*fallback.OpKernelContext) (sparse, error)
	// maxLength is the number of bins, unless it is negative.
	minLength, maxLength int
	isBinary             bool
	adder                scatter.Combiner
}

func newCounter(c *fallback.OpKernelConstruction, locate func(*fallback.OpKernelContext) (sparse, error)) (fallback.OpKernel, error) {
	k := &counter{locate: locate, adder: scatter.New(c, scatter.Add)}
	return k, cmp.Or(c.GetAttr("minlength", &k.minLength), c.GetAttr("maxlength", &k.maxLength), c.GetAttr("binary_output", &k.isBinary))
}

func (k *counter) Compute(ctx *fallback.OpKernelContext) error {
	s, err := k.locate(ctx)
	if err != nil {
		return err
	}
	if s.rank != 1 && s.rank != 2 {
		return status.Errorf(status.InvalidArgument, "the values must have rank 1 or 2, got shape %s", tensor.Shape(s.shape))
	}
	weights := ctx.Input(ctx.NumInputs() - 1)
	if weights.Len() == 0 {
		weights = kernelkit.One(weights.DType())
	} else if err := kernelkit.CheckShape(weights, "weights", s.values.Shape()...); err != nil {
		return err
	}
	counted, err := k.assignBins(ctx, s)
	if err != nil {
		return err
	}
	picked, err := s.pick(ctx, counted)
	if err != nil {
		return err
	}
	bins, places, err := picked.distinct(ctx)
	if err != nil {
		return err
	}
	out, err := strided.Zeros(ctx, 1, tensor.Shape{bins.count})
	if err = cmp.Or(err, bins.output(ctx, 0), outputVector(ctx, 2, s.shape)); err != nil {
		return err
	}
	if k.isBinary {
		return strided.Fill(ctx, out, kernelkit.One(out.DType()))
	}
	rows := scatter.Rows{To: places, Width: 1}
	if weights.Len() > 1 {
		rows.From = counted
	}
	return k.adder.Apply(ctx, out, weights, rows)
}

// assignBins makes each entry's value its last coordinate, sets the last size, and lists the entries that count.
func (k *counter) assignBins(ctx *fallback.OpKernelContext, s sparse) ([]int, error) {
	values, err := kernelkit.CheckedIndices(ctx, s.values, "values", math.MaxInt)
	if err != nil {
		return nil, err
	}
	counted, length := values[:0], max(k.minLength, 1) // As in TensorFlow, even no values have one bin.
	for entry, value := range values {
		s.at(entry)[s.rank-1] = value
		if k.maxLength < 0 || value < k.maxLength {
			counted = append(counted, entry)
			length = max(length, value+1)
		}
	}
	if k.maxLength >= 0 {
		length = k.maxLength
	}
	s.shape[s.rank-1] = length
	return counted, nil
}
