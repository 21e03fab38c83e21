package arrayops

import (
	"bytes"
	"slices"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/kernels/internal/strided"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	for name, compute := range map[string]func(formats, *fallback.OpKernelContext) error{
		"DataFormatDimMap": formats.mapAxes, "DataFormatVecPermute": formats.permuteVector,
	} {
		kernelkit.Define(opmeta.Op(name).Input("x: T").Output("y: T").
			Attr("T: {int32, int64} = DT_INT32", "src_format: string = 'NHWC'", "dst_format: string = 'NCHW'"),
			func(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
				f, err := readFormats(c)
				return fallback.ComputeFunc(func(ctx *fallback.OpKernelContext) error { return compute(f, ctx) }), err
			})
	}
}

// formats is two orders of the same axes, with one letter for each.
type formats struct{ src, dst []byte }

func readFormats(c *fallback.OpKernelConstruction) (formats, error) {
	f := formats{c.Attrs()["src_format"].GetS(), c.Attrs()["dst_format"].GetS()}
	src := slices.Sorted(slices.Values(f.src))
	dst := slices.Sorted(slices.Values(f.dst))
	if len(src) != 4 && len(src) != 5 || !bytes.Equal(src, dst) || len(slices.Compact(src)) != len(dst) {
		return f, status.Errorf(status.InvalidArgument, "src_format %q and dst_format %q must order the same 4 or 5 axes", f.src, f.dst)
	}
	return f, nil
}

func (f formats) mapAxes(ctx *fallback.OpKernelContext) error {
	axes := kernelkit.SmallInts(ctx.Input(0))
	for i, listed := range axes {
		axis, err := kernelkit.Axis(listed, len(f.src))
		if err != nil {
			return err
		}
		axes[i] = bytes.IndexByte(f.dst, f.src[axis])
	}
	return kernelkit.SetInts(ctx, 0, axes, ctx.Input(0).Shape()...)
}

// permuteVector reorders a value, or a pair of values, for each axis or for each spatial axis.
func (f formats) permuteVector(ctx *fallback.OpKernelContext) error {
	input := ctx.Input(0)
	if input.Rank() > 0 && input.Dim(0) == len(f.src)-2 {
		isNotSpatial := func(letter byte) bool { return letter == 'N' || letter == 'C' }
		f = formats{slices.DeleteFunc(slices.Clone(f.src), isNotSpatial), slices.DeleteFunc(slices.Clone(f.dst), isNotSpatial)}
	}
	if shape := input.Shape(); !shape.Equal(tensor.Shape{len(f.src)}) && !shape.Equal(tensor.Shape{len(f.src), 2}) {
		return status.Errorf(status.InvalidArgument, "x must hold a value or a pair for each axis of %q, got shape %s", f.src, shape)
	}
	rows := make([]int, len(f.dst))
	for i, letter := range f.dst {
		rows[i] = bytes.IndexByte(f.src, letter)
	}
	out, err := ctx.AllocateOutput(0, input.Shape())
	if err != nil {
		return err
	}
	return strided.GatherRows(ctx, out, input, rows, input.Len()/len(rows))
}
