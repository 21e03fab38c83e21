package indexops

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
	kernelkit.DefineFunc(opmeta.Op("DynamicPartition").Input("data: T", "partitions: int32").Output("outputs: num_partitions * T").
		Attr("num_partitions: int >= 1", "T: type"), partition)
	for _, name := range []string{"DynamicStitch", "ParallelDynamicStitch"} {
		kernelkit.DefineFunc(opmeta.Op(name).Input("indices: N * int32", "data: N * T").Output("merged: T").
			Attr("N: int >= 1", "T: type"), stitch)
	}
}

func partition(ctx *fallback.OpKernelContext) error {
	data, partitions := ctx.Input(0), ctx.Input(1)
	ids, err := kernelkit.CheckedIndices(ctx, partitions, "partitions", ctx.NumOutputs())
	if err = cmp.Or(kernelkit.CheckPrefix(data, "data", partitions, "partitions"), err); err != nil {
		return err
	}
	rows, ends, err := kernelkit.GroupByID(ctx, ids, ctx.NumOutputs())
	if err != nil {
		return err
	}
	inner, start := data.Shape()[partitions.Rank():], 0
	for i, end := range ends {
		out, err := ctx.AllocateOutput(i, append(kernelkit.CopyShape(end-start), inner...))
		if err != nil {
			return err
		}
		if err := strided.GatherRows(ctx, out, data, rows[start:end], inner.Len()); err != nil {
			return err
		}
		start = end
	}
	return nil
}

// stitch leaves zeros in the rows that no index names.
func stitch(ctx *fallback.OpKernelContext) error {
	count := ctx.NumInputs() / 2
	indices := ctx.Inputs()[:count]
	parts := ctx.Inputs()[count:]
	var inner tensor.Shape
	height := 0
	for i, part := range parts {
		if err := kernelkit.CheckPrefix(part, "data", indices[i], "indices"); err != nil {
			return err
		}
		rowShape := part.Shape()[indices[i].Rank():]
		if i > 0 && !rowShape.Equal(inner) {
			return status.Errorf(status.InvalidArgument, "data[%d] has rows of shape %s, but data[0] has rows of shape %s",
				i, rowShape, inner)
		}
		inner = rowShape
		for _, index := range tensor.Flat[int32](indices[i]) {
			height = max(height, int(index)+1)
		}
	}
	out, err := strided.Zeros(ctx, 0, append(kernelkit.CopyShape(height), inner...))
	if err != nil {
		return err
	}
	for i, part := range parts {
		rows, err := kernelkit.CheckedIndices(ctx, indices[i], "indices", height)
		if err != nil {
			return err
		}
		strided.Scatter(out, part, rows, inner.Len())
	}
	return nil
}
