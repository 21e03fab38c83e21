package sparseops

import (
	"cmp"
	"slices"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/kernels/internal/strided"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	kernelkit.Define(opmeta.Op("RaggedTensorToTensor").
		Input("shape: Tshape", "values: T", "default_value: T", "row_partition_tensors: num_row_partition_tensors * Tindex").
		Output("result: T").
		Attr("T: type", "Tindex: {int64, int32}", "Tshape: {int64, int32}", "num_row_partition_tensors: int >= 1",
			"row_partition_types: list(string)"), newRaggedToDense)
}

// raggedToDense pads, and crops, a ragged tensor to a shape.
type raggedToDense struct {
	// hasHeight is set if the first partition is the number of rows.
	hasHeight bool
	// byRowIDs says, for each ragged axis, whether its partition gives each item's row rather than row splits.
	byRowIDs []bool
}

const firstPartition = 3

func newRaggedToDense(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	var kinds []string
	if err := c.GetAttr("row_partition_types", &kinds); err != nil {
		return nil, err
	}
	k := new(raggedToDense)
	for i, kind := range kinds {
		switch {
		case kind == "FIRST_DIM_SIZE" && i == 0:
			k.hasHeight = true
		case kind == "ROW_SPLITS" || kind == "VALUE_ROWIDS" && i > 0:
			k.byRowIDs = append(k.byRowIDs, kind == "VALUE_ROWIDS")
		default:
			return nil, status.Errorf(status.InvalidArgument, "row_partition_types[%d] cannot be %q", i, kind)
		}
	}
	if count := c.NumInputs() - firstPartition; len(kinds) != count || len(k.byRowIDs) == 0 {
		return nil, status.Errorf(status.InvalidArgument, "row_partition_types %q must describe the %d partitions, and a ragged axis",
			kinds, count)
	}
	return k, nil
}

func (k *raggedToDense) Compute(ctx *fallback.OpKernelContext) error {
	values, background := ctx.Input(1), ctx.Input(2)
	if err := kernelkit.CheckMinRank(values, "values", 1); err != nil {
		return err
	}
	inner := values.Shape()[1:]
	shape, err := appendWantedShape(kernelkit.CopyShape(), ctx.Input(0), 1+len(k.byRowIDs), inner)
	if err != nil {
		return err
	}
	places, err := k.place(ctx, shape)
	if err != nil {
		return err
	}
	if len(places) > values.Dim(0) {
		return status.Errorf(status.InvalidArgument, "the row partitions hold %d values, but there are %d", len(places), values.Dim(0))
	}
	out, err := ctx.AllocateOutput(0, shape)
	if err != nil {
		return err
	}
	axes := strided.AppendAxes(strided.NewAxes(), shape, shape)
	outerRank := len(shape) - len(inner)
	if err := cmp.Or(strided.Broadcast(axes[:outerRank], nil), strided.Broadcast(axes[outerRank:], background.Shape())); err != nil {
		return status.Annotate(err, "default_value")
	}
	err = strided.Copy(ctx, out, 0, background, 0, axes...)
	strided.Scatter(out, values, places, inner.Len())
	return err
}

// appendWantedShape appends the output's shape, with -1 for the outer sizes that are left open.
func appendWantedShape(shape tensor.Shape, wanted *tensor.Tensor, outerRank int, inner tensor.Shape) (tensor.Shape, error) {
	sizes := kernelkit.SmallInts(wanted)
	switch {
	case wanted.Rank() == 0 && sizes[0] == -1:
		for range outerRank {
			shape = append(shape, -1)
		}
	case wanted.Rank() != 1 || len(sizes) < outerRank || slices.Min(sizes) < -1 || !tensor.Partial(sizes[outerRank:]...).Accepts(inner):
		return nil, status.Errorf(status.InvalidArgument, "shape %s does not suit %d outer axes and values of shape %s",
			wanted, outerRank, inner)
	default:
		shape = append(shape, sizes[:outerRank]...)
	}
	return append(shape, inner...), nil
}

// place completes shape, and returns the output's row for each value, or -1 for one that is cropped.
func (k *raggedToDense) place(ctx *fallback.OpKernelContext, shape tensor.Shape) (places []int, err error) {
	partitions := ctx.Inputs()[firstPartition:]
	height := max(partitions[0].Len()-1, 0)
	if k.hasHeight {
		if height, err = kernelkit.Int(partitions[0], "the number of rows"); err != nil {
			return nil, err
		}
		partitions = partitions[1:]
	}
	if shape[0] < 0 {
		shape[0] = height
	}
	if places, err = fallback.Scratch[int](ctx, height); err != nil {
		return nil, err
	}
	for row := range places {
		places[row] = row
		if row >= shape[0] {
			places[row] = -1
		}
	}
	for level, partition := range partitions {
		splits, err := readPartition(ctx, partition, k.byRowIDs[level], len(places))
		if err != nil {
			return nil, status.Annotate(err, "ragged axis %d", level)
		}
		if shape[1+level] < 0 {
			shape[1+level] = longestRow(splits)
		}
		if places, err = placeItems(ctx, places, splits, shape[1+level]); err != nil {
			return nil, err
		}
	}
	return places, nil
}

// readPartition returns the splits of at most height rows.
func readPartition(ctx *fallback.OpKernelContext, partition *tensor.Tensor, byRowIDs bool, height int) ([]int, error) {
	ints, err := kernelkit.ScratchInts(ctx, partition)
	if err = cmp.Or(err, kernelkit.CheckRank(partition, "the partition", 1)); err != nil {
		return nil, err
	}
	switch {
	case byRowIDs:
		return splitsOfRows(ctx, ints, height)
	case len(ints) == 0:
		return []int{0}, nil
	case len(ints) > height+1:
		return nil, status.Errorf(status.InvalidArgument, "there are %d row splits for %d rows", len(ints), height)
	default:
		return kernelkit.RowSplits(ctx, partition, "the row splits", ints[len(ints)-1])
	}
}

// placeItems goes from the places of rows to those of their items, when each row has room for width.
func placeItems(ctx *fallback.OpKernelContext, rowPlaces, splits []int, width int) ([]int, error) {
	places, err := fallback.Scratch[int](ctx, splits[len(splits)-1])
	if err != nil {
		return nil, err
	}
	for row, rowPlace := range rowPlaces[:len(splits)-1] {
		items := places[splits[row]:splits[row+1]]
		for column := range items {
			items[column] = rowPlace*width + column
			if rowPlace < 0 || column >= width {
				items[column] = -1
			}
		}
	}
	return places, nil
}
