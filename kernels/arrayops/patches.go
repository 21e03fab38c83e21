package arrayops

import (
	"cmp"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/window"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/kernels/internal/strided"
	"github.com/kfrt/kfrt/opmeta"
)

func init() {
	const padding = "padding: {'SAME', 'VALID'}"
	kernelkit.Define(opmeta.Op("ExtractImagePatches").Input("images: T").Output("patches: T").
		Attr("ksizes: list(int) >= 4", "strides: list(int) >= 4", "rates: list(int) >= 4",
			"T: {realnumbertype, complex64, complex128, bool}", padding).Shape(kernelkit.RankShape(4)), patchesOver(2))
	kernelkit.Define(opmeta.Op("ExtractVolumePatches").Input("input: T").Output("patches: T").
		Attr("ksizes: list(int) >= 5", "strides: list(int) >= 5", "T: realnumbertype", padding), patchesOver(3))
}

type patches struct {
	spec window.Spec
	size [3]int
}

func patchesOver(dims int) fallback.Factory {
	return func(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
		var sizes []int
		spec, err := window.ReadSpec(c.Attrs(), dims)
		if err = cmp.Or(err, c.GetAttr("ksizes", &sizes)); err != nil {
			return nil, err
		}
		size, err := spec.Spatial("ksizes", sizes)
		return &patches{spec, size}, err
	}
}

// Compute pads the input first, after which all the patches are one strided copy.
func (k *patches) Compute(ctx *fallback.OpKernelContext) error {
	geometry, err := k.spec.Resolve(ctx.Input(0).Shape(), k.size)
	if err != nil {
		return err
	}
	spatial := []window.Axis{geometry.Depth, geometry.Height, geometry.Width}[3-k.spec.Dims:]
	widths, depth := make([]int, 2, 10), geometry.Channels
	for _, axis := range spatial {
		reach := axis.Start(axis.Out-1) + (axis.Size-1)*axis.Dilation + 1
		widths = append(widths, axis.Before, max(0, reach-axis.In))
		depth = kernelkit.MultiplySizes(depth, axis.Size)
	}
	out, err := ctx.AllocateOutput(0, k.spec.AppendOutputShape(kernelkit.CopyShape(), &geometry, depth))
	if err != nil || out.Len() == 0 {
		return err
	}
	padded, err := border{constant: kernelkit.Zero(out.DType())}.pad(ctx, ctx.Input(0), append(widths, 0, 0))
	if err != nil {
		return err
	}
	source := strided.AppendAxes(strided.NewAxes(), padded.Shape(), padded.Shape())
	axes := append(strided.NewAxes(), source[0])
	for i, axis := range spatial {
		axes = append(axes, strided.Axis{Size: axis.Out, SrcStep: axis.Stride * source[1+i].SrcStep})
	}
	for i, axis := range spatial {
		axes = append(axes, strided.Axis{Size: axis.Size, SrcStep: axis.Dilation * source[1+i].SrcStep})
	}
	axes = append(axes, strided.Run(geometry.Channels))
	strided.Pack(axes)
	return strided.Copy(ctx, out, 0, padded, 0, axes...)
}
