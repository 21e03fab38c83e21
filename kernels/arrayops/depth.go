package arrayops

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
	for name, toDepth := range map[string]bool{"SpaceToDepth": true, "DepthToSpace": false} {
		kernelkit.Define(opmeta.Op(name).Input("input: T").Output("output: T").
			Attr("T: type", "block_size: int >= 2", "data_format: {'NHWC', 'NCHW', 'NCHW_VECT_C'} = 'NHWC'").
			Shape(depthShuffleShape(toDepth)),
			func(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) { return newDepthShuffle(c, toDepth) })
	}
}

func depthShuffleShape(toDepth bool) opmeta.ShapeFunc {
	return func(c *opmeta.ShapeContext) opmeta.Fact {
		if string(c.Attrs["data_format"].GetS()) != "NHWC" {
			return opmeta.OfRank(c.Input(0).Rank())
		}
		x := c.Input(0)
		block := opmeta.Known(c.IntAttr("block_size"))
		area := c.Product(block, block)
		if toDepth {
			return opmeta.Shaped(x.Dim(0), c.Quotient(x.Dim(1), block), c.Quotient(x.Dim(2), block), c.Product(x.Dim(3), area))
		}
		return opmeta.Shaped(x.Dim(0), c.Product(x.Dim(1), block), c.Product(x.Dim(2), block), c.Quotient(x.Dim(3), area))
	}
}

// depthShuffle moves square blocks of pixels into the channels, or back.
type depthShuffle struct {
	toDepth                 bool
	block                   int
	height, width, channels int // axes
}

func newDepthShuffle(c *fallback.OpKernelConstruction, toDepth bool) (fallback.OpKernel, error) {
	k := &depthShuffle{toDepth: toDepth, height: 1, width: 2, channels: 3}
	var format string
	if err := cmp.Or(c.GetAttr("block_size", &k.block), c.GetAttr("data_format", &format)); err != nil {
		return nil, err
	}
	switch format {
	case "NCHW":
		k.channels, k.height, k.width = 1, 2, 3
	case "NCHW_VECT_C":
		return nil, status.Errorf(status.Unimplemented, "data_format %q is not supported", format)
	}
	return k, nil
}

func (k *depthShuffle) Compute(ctx *fallback.OpKernelContext) error {
	input := ctx.Input(0)
	if err := kernelkit.CheckRank(input, "input", 4); err != nil {
		return err
	}
	wide := kernelkit.CopyShape(input.Shape()...)
	deep := kernelkit.CopyShape(input.Shape()...)
	area := kernelkit.MultiplySizes(k.block, k.block)
	shape, remainder := wide, deep[k.channels]%area
	if k.toDepth {
		shape, remainder = deep, wide[k.height]%k.block+wide[k.width]%k.block
		deep[k.height], deep[k.width] = wide[k.height]/k.block, wide[k.width]/k.block
		deep[k.channels] = kernelkit.MultiplySizes(wide[k.channels], area)
	} else {
		wide[k.height], wide[k.width] = kernelkit.MultiplySizes(deep[k.height], k.block), kernelkit.MultiplySizes(deep[k.width], k.block)
		wide[k.channels] = deep[k.channels] / area
	}
	if remainder != 0 {
		return status.Errorf(status.InvalidArgument, "shape %s does not divide into blocks of %d by %[2]d", input.Shape(), k.block)
	}
	out, err := ctx.AllocateOutput(0, shape)
	if err != nil || out.Len() == 0 {
		return err
	}
	axes := k.appendAxes(strided.NewAxes(), wide, deep)
	if k.toDepth {
		strided.Invert(axes)
	}
	return strided.Copy(ctx, out, 0, input, 0, axes...)
}

// appendAxes appends the axes that copy from the deep tensor to the wide one.
func (k *depthShuffle) appendAxes(axes []strided.Axis, wide, deep tensor.Shape) []strided.Axis {
	whole := strided.AppendAxes(strided.NewAxes(), wide, deep)
	pixel := wide[k.channels] * whole[k.channels].SrcStep
	for i, axis := range whole {
		within := strided.Axis{Size: k.block, DstStep: axis.DstStep, SrcStep: pixel}
		switch i {
		case k.height:
			within.SrcStep *= k.block
			fallthrough
		case k.width:
			axis.DstStep *= k.block
			axes = append(axes, axis, within)
		default:
			axis.Size = wide[i]
			axes = append(axes, axis)
		}
	}
	return axes
}
