package sparseops

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// A cross takes several columns of features, and gives for each batch entry every way to pick one feature
// from each column: joined as text, or hashed.

// features is one column. Those of batch entry i are values[splits[i]:splits[i+1]].
type features struct {
	values   *tensor.Tensor
	splits   []int
	isSparse bool
}

func sparseFeatures(ctx *fallback.OpKernelContext, indices, values, sizes *tensor.Tensor) (features, error) {
	s, err := readSparse(ctx, indices, values, sizes)
	if err = cmp.Or(err, kernelkit.CheckShape(sizes, "the dense shape", 2)); err != nil {
		return features{}, err
	}
	rows, err := s.column(ctx, 0)
	if err != nil {
		return features{}, err
	}
	splits, err := splitsOfRows(ctx, rows, s.shape[0])
	return features{values: values, splits: splits, isSparse: true}, err
}

func denseFeatures(ctx *fallback.OpKernelContext, values *tensor.Tensor) (features, error) {
	if err := kernelkit.CheckRank(values, "a dense column", 2); err != nil {
		return features{}, err
	}
	splits, err := fallback.Scratch[int](ctx, kernelkit.AddSizes(values.Dim(0), 1))
	for row := range splits {
		splits[row] = row * values.Dim(1)
	}
	return features{values: values, splits: splits}, err
}

func raggedFeatures(ctx *fallback.OpKernelContext, values, rowSplits *tensor.Tensor) (features, error) {
	splits, err := kernelkit.RowSplits(ctx, rowSplits, "ragged_row_splits", values.Len())
	return features{values: values, splits: splits}, cmp.Or(kernelkit.CheckRank(values, "ragged_values", 1), err)
}

// texts returns the features as strings, with integers in decimal.
func (f features) texts() []string {
	if f.values.DType() == tensor.String {
		return tensor.Flat[string](f.values)
	}
	texts := make([]string, f.values.Len())
	for i, id := range tensor.Flat[int64](f.values) {
		texts[i] = strconv.FormatInt(id, 10)
	}
	return texts
}

// cross is columns of one batch size, and the row splits of their product.
type cross struct {
	columns []features
	splits  []int
}

func newCross(ctx *fallback.OpKernelContext, columns []features) (cross, error) {
	height := 0
	for i, column := range columns {
		if i > 0 && len(column.splits)-1 != height {
			return cross{}, status.Errorf(status.InvalidArgument, "column %d has a batch of %d, but column 0 has one of %d",
				i, len(column.splits)-1, height)
		}
		height = len(column.splits) - 1
	}
	splits, err := kernelkit.ScratchZeros(ctx, height+1)
	if err != nil {
		return cross{}, err
	}
	for row := range height {
		count := 1
		for _, column := range columns {
			count = kernelkit.MultiplySizes(count, column.splits[row+1]-column.splits[row])
		}
		splits[row+1] = kernelkit.AddSizes(splits[row], count)
	}
	return cross{columns, splits}, nil
}

func (c cross) count() int { return c.splits[len(c.splits)-1] }

// picks yields the position of each combination, and the feature that it takes from each column. The last
// column changes fastest.
func (c cross) picks(yield func(position int, picked []int) bool) {
	picked := make([]int, len(c.columns))
	for row := range len(c.splits) - 1 {
		for i, column := range c.columns {
			picked[i] = column.splits[row]
		}
		for position := c.splits[row]; position < c.splits[row+1]; position++ {
			if !yield(position, picked) {
				return
			}
			for i := len(picked) - 1; i >= 0; i-- {
				picked[i]++
				if picked[i] < c.columns[i].splits[row+1] {
					break
				}
				picked[i] = c.columns[i].splits[row]
			}
		}
	}
}

// outputJoined makes output i of the combinations as text.
func (c cross) outputJoined(ctx *fallback.OpKernelContext, i int, separator string) error {
	out, err := kernelkit.Output[string](ctx, i, c.count())
	if err != nil {
		return err
	}
	texts := make([][]string, len(c.columns))
	parts := make([]string, len(c.columns))
	for column, features := range c.columns {
		texts[column] = features.texts()
	}
	limit := ctx.Limits().TensorBytes
	room := limit
	for position, picked := range c.picks {
		for column, feature := range picked {
			parts[column] = texts[column][feature]
			room -= len(parts[column]) + len(separator)
		}
		if room < 0 {
			return status.Errorf(status.ResourceExhausted, "the crossed strings exceed the limit of %d bytes per tensor", limit)
		}
		out[position] = strings.Join(parts, separator)
	}
	return nil
}

// outputCoordinates makes outputs 0 and 2 the indices and the shape of the product as a sparse matrix.
func (c cross) outputCoordinates(ctx *fallback.OpKernelContext) error {
	out, err := kernelkit.Output[int64](ctx, 0, c.count(), 2)
	if err != nil {
		return err
	}
	height, width := len(c.splits)-1, 0
	for row := range height {
		count := c.splits[row+1] - c.splits[row]
		for column := range count {
			out[0], out[1] = int64(row), int64(column)
			out = out[2:]
		}
		width = max(width, count)
	}
	return outputVector(ctx, 2, []int{height, width})
}
