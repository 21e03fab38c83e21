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

const splitsType = "Tsplits: {int32, int64} = DT_INT64"

func init() {
	kernelkit.DefineFunc(opmeta.Op("RaggedTensorToSparse").Input("rt_nested_splits: RAGGED_RANK * Tsplits", "rt_dense_values: T").
		Output("sparse_indices: int64", "sparse_values: T", "sparse_dense_shape: int64").
		Attr("RAGGED_RANK: int >= 1", "T: type", splitsType), raggedToSparse)
	kernelkit.DefineFunc(opmeta.Op("RaggedGather").
		Input("params_nested_splits: PARAMS_RAGGED_RANK * Tsplits", "params_dense_values: Tvalues", "indices: Tindices").
		Output("output_nested_splits: OUTPUT_RAGGED_RANK * Tsplits", "output_dense_values: Tvalues").
		Attr("Tvalues: type", "Tindices: {int32, int64}", splitsType, "PARAMS_RAGGED_RANK: int >= 1",
			"OUTPUT_RAGGED_RANK: int >= 0"), raggedGather)
}

// ragged is a ragged tensor whose splits, outermost first, have been checked.
type ragged struct {
	splits [][]int
	values *tensor.Tensor
}

// readRagged reads splits, into scratch memory, and the values that follow them.
func readRagged(ctx *fallback.OpKernelContext, parts []*tensor.Tensor) (ragged, error) {
	r := ragged{splits: make([][]int, len(parts)-1), values: parts[len(parts)-1]}
	if len(r.splits) == 0 {
		return r, nil
	}
	if err := kernelkit.CheckMinRank(r.values, "the ragged values", 1); err != nil {
		return r, err
	}
	count := r.values.Dim(0)
	for level := len(r.splits) - 1; level >= 0; level-- {
		splits, err := kernelkit.RowSplits(ctx, parts[level], "the row splits", count)
		if err != nil {
			return r, status.Annotate(err, "ragged axis %d", level)
		}
		r.splits[level], count = splits, len(splits)-1
	}
	return r, nil
}

func (r ragged) height() int {
	if len(r.splits) == 0 {
		return r.values.Dim(0)
	}
	return len(r.splits[0]) - 1
}

// splitsOfRows returns the row splits of items whose rows, in order, are given.
func splitsOfRows(ctx *fallback.OpKernelContext, rows []int, height int) ([]int, error) {
	splits, err := kernelkit.ScratchZeros(ctx, kernelkit.AddSizes(height, 1))
	if err = cmp.Or(err, kernelkit.CheckIndices(rows, "rows", height)); err != nil {
		return nil, err
	}
	if !slices.IsSorted(rows) {
		return nil, status.Errorf(status.InvalidArgument, "the rows of the values must not decrease")
	}
	for _, row := range rows {
		splits[row+1]++
	}
	for row := range height {
		splits[row+1] += splits[row]
	}
	return splits, nil
}

func longestRow(splits []int) int {
	longest := 0
	for row := range len(splits) - 1 {
		longest = max(longest, splits[row+1]-splits[row])
	}
	return longest
}

// outputUniformSplits makes the first outputs the row splits of all but the first axis of a dense shape.
func outputUniformSplits(ctx *fallback.OpKernelContext, shape tensor.Shape) error {
	for axis := 1; axis < len(shape); axis++ {
		splits, err := fallback.Scratch[int](ctx, kernelkit.AddSizes(shape[:axis].Len(), 1))
		if err != nil {
			return err
		}
		for row := range splits {
			splits[row] = row * shape[axis]
		}
		if err := outputVector(ctx, axis-1, splits); err != nil {
			return err
		}
	}
	return nil
}

func raggedToSparse(ctx *fallback.OpKernelContext) error {
	r, err := readRagged(ctx, ctx.Inputs())
	if err != nil {
		return err
	}
	shape := kernelkit.CopyShape(r.height())
	inner := r.values.Shape()[1:]
	for _, splits := range r.splits {
		shape = append(shape, longestRow(splits))
	}
	shape = append(shape, inner...)
	out, err := kernelkit.Output[int64](ctx, 0, r.values.Len(), len(shape))
	if err != nil {
		return err
	}
	// rows[level] is the row of that level which holds the value; the last is the value's own index.
	depth := len(r.splits)
	rows := make([]int, depth+1)
	for ; len(out) > 0; rows[depth]++ {
		point := out[:len(shape)]
		for level := depth - 1; level >= 0; level-- {
			for r.splits[level][rows[level]+1] <= rows[level+1] {
				rows[level]++
			}
			point[level+1] = int64(rows[level+1] - r.splits[level][rows[level]])
		}
		point[0] = int64(rows[0])
		out = out[countThrough(out, depth+1, inner):]
	}
	return cmp.Or(ctx.SetOutputView(1, r.values, 0, tensor.Shape{r.values.Len()}), outputVector(ctx, 2, shape))
}

// countThrough writes one point for each element of a dense shape, all beginning with the prefix that is
// at the start of out. It returns how many coordinates that makes.
func countThrough[T int | int64](out []T, prefix int, shape tensor.Shape) int {
	rank := prefix + len(shape)
	clear(out[prefix:rank])
	for i := 1; i < shape.Len(); i++ {
		point := out[i*rank:][:rank]
		copy(point, out[(i-1)*rank:])
		for axis := rank - 1; ; axis-- {
			point[axis]++
			if point[axis] < T(shape[axis-prefix]) {
				break
			}
			point[axis] = 0
		}
	}
	return shape.Len() * rank
}

func raggedGather(ctx *fallback.OpKernelContext) error {
	indices := ctx.Input(ctx.NumInputs() - 1)
	r, err := readRagged(ctx, ctx.Inputs()[:ctx.NumInputs()-1])
	if err != nil {
		return err
	}
	output := indices.Rank() - 1
	if output+len(r.splits) != ctx.NumOutputs()-1 {
		return status.Errorf(status.InvalidArgument, "indices of shape %s give a ragged rank of %d, but OUTPUT_RAGGED_RANK is %d",
			indices.Shape(), output+len(r.splits), ctx.NumOutputs()-1)
	}
	rows, err := kernelkit.CheckedIndices(ctx, indices, "indices", r.height())
	if err = cmp.Or(err, outputUniformSplits(ctx, indices.Shape())); err != nil {
		return err
	}
	for _, splits := range r.splits {
		var picked []int
		picked, rows, err = pickRows(ctx, splits, rows)
		if err == nil && output >= 0 { // a scalar index takes the outermost axis away
			err = outputVector(ctx, output, picked)
		}
		if err != nil {
			return err
		}
		output++
	}
	return outputRows(ctx, output, r.values, rows)
}

// pickRows returns the splits of the listed rows, and the items that they hold.
func pickRows(ctx *fallback.OpKernelContext, splits, rows []int) (picked, items []int, err error) {
	if picked, err = kernelkit.ScratchZeros(ctx, len(rows)+1); err != nil {
		return nil, nil, err
	}
	for i, row := range rows {
		picked[i+1] = kernelkit.AddSizes(picked[i], splits[row+1]-splits[row])
	}
	if items, err = fallback.Scratch[int](ctx, picked[len(rows)]); err != nil {
		return nil, nil, err
	}
	items = items[:0]
	for _, row := range rows {
		for item := splits[row]; item < splits[row+1]; item++ {
			items = append(items, item)
		}
	}
	return picked, items, nil
}
