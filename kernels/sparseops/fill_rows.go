package sparseops

import (
	"cmp"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/kernels/internal/strided"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	const value, indicator, reverse = "default_value: T", "empty_row_indicator: bool", "reverse_index_map: int64"
	kernelkit.DefineFunc(opmeta.Op("SparseFillEmptyRows").Input("indices: int64", "values: T", "dense_shape: int64", value).
		Output("output_indices: int64", "output_values: T", indicator, reverse).Attr("T: type").Shapes(filledShapes), fillSparseRows)
	kernelkit.DefineFunc(opmeta.Op("RaggedFillEmptyRows").Input("value_rowids: int64", "values: T", "nrows: int64", value).
		Output("output_value_rowids: int64", "output_values: T", indicator, reverse).Attr("T: type"), fillRaggedRows)
}

func filledShapes(c *opmeta.ShapeContext) []opmeta.Fact {
	return []opmeta.Fact{opmeta.Shaped(opmeta.Unknown, c.Input(0).Dim(1)), opmeta.OfRank(1), opmeta.OfRank(1), opmeta.OfRank(1)}
}

func fillSparseRows(ctx *fallback.OpKernelContext) error {
	p, shape, err := readPoints(ctx, ctx.Input(0), ctx.Input(2))
	if err != nil {
		return err
	}
	if len(shape) == 0 {
		return status.Errorf(status.InvalidArgument, "dense_shape must not be empty")
	}
	filled, err := fillEmptyRows(ctx, p, shape[0])
	if err != nil {
		return err
	}
	return filled.output(ctx, 0)
}

func fillRaggedRows(ctx *fallback.OpKernelContext) error {
	height, heightErr := kernelkit.Int(ctx.Input(2), "nrows")
	rows, err := kernelkit.ScratchInts(ctx, ctx.Input(0))
	if err = cmp.Or(heightErr, err, kernelkit.CheckRank(ctx.Input(0), "value_rowids", 1)); err != nil {
		return err
	}
	filled, err := fillEmptyRows(ctx, points{coordinates: rows, count: len(rows), rank: 1}, height)
	if err != nil {
		return err
	}
	return outputVector(ctx, 0, filled.coordinates)
}

// fillEmptyRows sorts the points by row, and gives each empty row one at its start. It sets the last three
// outputs, and returns the points.
func fillEmptyRows(ctx *fallback.OpKernelContext, p points, height int) (filled points, err error) {
	values, background := ctx.Input(1), ctx.Input(3)
	isEmpty, outputErr := kernelkit.Output[bool](ctx, 2, height)
	rows, err := p.column(ctx, 0)
	err = cmp.Or(outputErr, err, kernelkit.CheckShape(values, "values", p.count), kernelkit.CheckRank(background, "default_value", 0),
		kernelkit.CheckIndices(rows, "the row of indices", height))
	if err != nil {
		return filled, err
	}
	next, err := kernelkit.CountIDs(ctx, rows, height)
	if err != nil {
		return filled, err
	}
	total := 0
	for row, count := range next {
		isEmpty[row] = count == 0
		next[row] = total
		total += max(count, 1)
	}
	if filled, err = newPoints(ctx, total, p.rank); err != nil {
		return filled, err
	}
	for row, place := range next {
		filled.at(place)[0] = row
	}
	places := rows
	for i, row := range rows {
		places[i] = next[row]
		copy(filled.at(next[row]), p.at(i))
		next[row]++
	}
	out, err := ctx.AllocateOutput(1, tensor.Shape{total})
	if err != nil {
		return filled, err
	}
	err = strided.Fill(ctx, out, background)
	strided.Scatter(out, values, places, 1)
	return filled, cmp.Or(err, outputVector(ctx, 3, places))
}
