package sparseops

import (
	"cmp"
	"slices"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	kernelkit.Define(opmeta.Op("RaggedTensorToVariant").Input("rt_nested_splits: RAGGED_RANK * Tsplits", "rt_dense_values: Tvalues").
		Output("encoded_ragged: variant").Attr("RAGGED_RANK: int >= 0", "Tvalues: type", splitsType,
		"batched_input: bool"), newRaggedToVariant)
	kernelkit.Define(opmeta.Op("RaggedTensorFromVariant").Input("encoded_ragged: variant").
		Output("output_nested_splits: output_ragged_rank * Tsplits", "output_dense_values: Tvalues").
		Attr("input_ragged_rank: int >= -1", "output_ragged_rank: int >= 0", "Tvalues: type", splitsType), newRaggedFromVariant)
}

type raggedToVariant struct{ isBatched bool }

func newRaggedToVariant(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	k := new(raggedToVariant)
	return k, c.GetAttr("batched_input", &k.isBatched)
}

// Compute copies what it boxes out of scratch memory, since a variant may outlive the call.
func (k *raggedToVariant) Compute(ctx *fallback.OpKernelContext) error {
	r, err := readRagged(ctx, ctx.Inputs())
	if err != nil {
		return err
	}
	r.values = r.values.Clone()
	if !k.isBatched {
		for level, splits := range r.splits {
			r.splits[level] = slices.Clone(splits)
		}
		return kernelkit.SetScalar[any](ctx, 0, r)
	}
	if err := kernelkit.CheckMinRank(r.values, "rt_dense_values", 1); err != nil {
		return err
	}
	out, err := kernelkit.Output[any](ctx, 0, r.height())
	for i := 0; err == nil && i < len(out); i++ {
		out[i], err = r.row(i)
	}
	return err
}

// row returns one row, which shares the values but not the splits.
func (r ragged) row(i int) (row ragged, err error) {
	shape := kernelkit.CopyShape(r.values.Shape()...)
	first, end := i, i+1
	for level, splits := range r.splits {
		if level > 0 {
			row.splits = append(row.splits, appendShifted([]int{0}, splits[first:end+1]))
		}
		first, end = splits[first], splits[end]
	}
	offset := first * shape[1:].Len()
	shape[0] = end - first
	if len(r.splits) == 0 {
		shape = shape[1:]
	}
	row.values, err = new(tensor.Pool).View(r.values, offset, r.values.DType(), shape)
	return row, err
}

// appendShifted continues the row splits in dst with the rows of splits.
func appendShifted(dst, splits []int) []int {
	shift := dst[len(dst)-1] - splits[0]
	for _, split := range splits[1:] {
		dst = append(dst, split+shift)
	}
	return dst
}

type raggedFromVariant struct{ inputRank int }

func newRaggedFromVariant(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	k := new(raggedFromVariant)
	return k, c.GetAttr("input_ragged_rank", &k.inputRank)
}

func (k *raggedFromVariant) Compute(ctx *fallback.OpKernelContext) error {
	encoded := ctx.Input(0)
	valuesOutput := ctx.NumOutputs() - 1
	if valuesOutput == 0 && k.inputRank <= 0 {
		return stackDense(ctx, encoded)
	}
	rank := valuesOutput - encoded.Rank()
	if rank < 0 || k.inputRank != -1 && k.inputRank != rank {
		return status.Errorf(status.InvalidArgument, "output_ragged_rank %d is not input_ragged_rank %d plus the rank of shape %s",
			valuesOutput, k.inputRank, encoded.Shape())
	}
	parts, err := unbox(ctx, encoded, rank)
	if err != nil {
		return err
	}
	if encoded.Rank() == 0 {
		ctx.SetOutput(valuesOutput, parts[0].values)
		return outputAllSplits(ctx, 0, parts[0].splits)
	}
	joined := make([][]int, 1+rank)
	for level := range joined {
		joined[level] = []int{0}
	}
	for _, part := range parts {
		if err := kernelkit.CheckMinRank(part.values, "the ragged values", 1); err != nil {
			return err
		}
		joined[0] = appendShifted(joined[0], []int{0, part.height()})
		for level, splits := range part.splits {
			joined[1+level] = appendShifted(joined[1+level], splits)
		}
	}
	count := joined[rank][len(joined[rank])-1]
	return cmp.Or(outputUniformSplits(ctx, encoded.Shape()), outputAllSplits(ctx, encoded.Rank()-1, joined),
		outputJoinedValues(ctx, parts, tensor.Shape{count}, 1))
}

// stackDense joins parts that have no ragged axis into a tensor that has none either.
func stackDense(ctx *fallback.OpKernelContext, encoded *tensor.Tensor) error {
	parts, err := unbox(ctx, encoded, 0)
	if err != nil {
		return err
	}
	return outputJoinedValues(ctx, parts, encoded.Shape(), 0)
}

func unbox(ctx *fallback.OpKernelContext, encoded *tensor.Tensor, rank int) ([]ragged, error) {
	dtype := ctx.ExpectedOutputDType(ctx.NumOutputs() - 1)
	parts := make([]ragged, encoded.Len())
	for i, held := range tensor.Flat[any](encoded) {
		part, ok := held.(ragged)
		if !ok || len(part.splits) != rank || part.values.DType() != dtype {
			return nil, status.Errorf(status.InvalidArgument, "element %d does not hold a %s tensor of ragged rank %d", i, dtype, rank)
		}
		parts[i] = part
	}
	return parts, nil
}

func outputAllSplits(ctx *fallback.OpKernelContext, first int, nested [][]int) error {
	for level, splits := range nested {
		if err := outputVector(ctx, first+level, splits); err != nil {
			return err
		}
	}
	return nil
}

// outputJoinedValues makes the last output of the parts' values. Its shape is outer, and then what the
// values share after their first skip axes. Parts with no values need not share it, if skip is 1.
func outputJoinedValues(ctx *fallback.OpKernelContext, parts []ragged, outer tensor.Shape, skip int) error {
	var inner tensor.Shape
	isKnown := false
	for i, part := range parts {
		shape := part.values.Shape()
		if skip > 0 && shape[0] == 0 && i > 0 {
			continue
		}
		if isKnown && !inner.Equal(shape[skip:]) {
			return status.Errorf(status.InvalidArgument, "the values of element %d have shape %s, which does not end in %s",
				i, shape, inner)
		}
		inner, isKnown = shape[skip:], skip == 0 || shape[0] > 0
	}
	out, err := ctx.AllocateOutput(ctx.NumOutputs()-1, slices.Concat(outer, inner))
	if err != nil {
		return err
	}
	offset := 0
	for _, part := range parts {
		tensor.Copy(out, offset, part.values, 0, part.values.Len())
		offset += part.values.Len()
	}
	return nil
}
