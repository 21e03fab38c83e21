package matrixops

import (
	"slices"
	"strings"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/conv"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/kernels/internal/strided"
	"github.com/kfrt/kfrt/kernels/internal/window"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// planarWindow declares how a filter moves over images.
var planarWindow = []string{
	"strides: list(int)", "padding: {'SAME', 'VALID', 'EXPLICIT'}", "explicit_paddings: list(int) = []", "dilations: list(int) = [1, 1, 1, 1]",
}

func init() {
	const (
		floats       = "T: {half, bfloat16, float, double}"
		floatsOrInts = "T: {half, bfloat16, float, double, int32}"
		cudnn        = "use_cudnn_on_gpu: bool = true"
	)
	planar := append([]string{"data_format: {'NHWC', 'NCHW'} = 'NHWC'"}, planarWindow...)
	volumetric := []string{
		"strides: list(int) >= 5", "padding: {'SAME', 'VALID'}",
		"data_format: {'NDHWC', 'NCDHW'} = 'NDHWC'", "dilations: list(int) = [1, 1, 1, 1, 1]",
	}
	register := func(op *opmeta.Builder, name string, factory fallback.Factory) {
		opmeta.Register(op.Output("output: T"))
		fallback.RegisterKernel(name, factory, fallback.TypeConstraint("T", tensor.Float32, tensor.Float64, tensor.Int32))
		fallback.RegisterKernel(name, kernelkit.ViaFloat32, fallback.TypeConstraint("T", kernelkit.Halves...))
	}
	for name, attrs := range map[string][]string{
		"Conv2D":                slices.Concat([]string{floatsOrInts, cudnn}, planar),
		"DepthwiseConv2dNative": slices.Concat([]string{floats}, planar),
	} {
		register(opmeta.Op(name).Input("input: T", "filter: T").Attr(attrs...), name, newForward)
		name += "BackpropInput"
		register(opmeta.Op(name).Input("input_sizes: int32", "filter: T", "out_backprop: T").Attr(attrs...), name, newBackward)
	}
	register(opmeta.Op("Conv3D").Input("input: T", "filter: T").Attr(floats).Attr(volumetric...), "Conv3D", newForward)
	register(opmeta.Op("Conv3DBackpropInputV2").Input("input_sizes: Tshape", "filter: T", "out_backprop: T").
		Attr(floats).Attr(volumetric...).Attr("Tshape: {int32, int64} = DT_INT32"), "Conv3DBackpropInputV2", newBackward)

	for name, declare := range map[string]func(*opmeta.Builder) *opmeta.Builder{"_KfrtConv2D": withResidual, "_KfrtDepthwiseConv2D": withEpilogue} {
		opmeta.Register(declare(opmeta.Op(name).Input("input: float", "filter: float")).Output("output: float").
			Attr(planarWindow...).Attr("input_shape: shape = { unknown_rank: true }"))
		fallback.RegisterKernel(name, newForward)
	}
}

// convolution is what the forward and the backward kernels share: how a filter moves over an input.
type convolution struct {
	spec        window.Spec
	isDepthwise bool
}

func readConvolution(c *fallback.OpKernelConstruction) (k convolution, err error) {
	dims := 2
	if strings.HasPrefix(c.Op(), "Conv3D") {
		dims = 3
	}
	k.isDepthwise = strings.Contains(c.Op(), "Depthwise")
	k.spec, err = window.ReadSpec(c, dims)
	return k, err
}

// resolve checks a filter against an input. The result's filter has no data yet.
func (k *convolution) resolve(input, filter tensor.Shape) (g window.Geometry, f conv.Filter, err error) {
	dims := k.spec.Dims
	if len(filter) != dims+2 || filter.Len() == 0 {
		return g, f, status.Errorf(status.InvalidArgument, "the filter must have rank %d and not be empty, got shape %s", dims+2, filter.String())
	}
	size := [3]int{1, 1, 1}
	copy(size[3-dims:], filter[:dims])
	if g, err = k.spec.Resolve(input, size); err != nil {
		return g, f, err
	}
	f = conv.Filter{In: filter[dims], Out: filter[dims+1], IsPlanar: dims == 2}
	if k.isDepthwise && g.Channels == f.In {
		return g, conv.Filter{In: 1, Out: f.In * f.Out, IsPlanar: true}, nil
	}
	if k.isDepthwise || g.Channels == 0 || g.Channels%f.In != 0 || f.Out%(g.Channels/f.In) != 0 {
		return g, f, status.Errorf(status.InvalidArgument, "a filter of shape %s does not suit an input of %d channels", filter.String(), g.Channels)
	}
	return g, f, nil
}

// channelsLast returns t in the layout that the algorithms use.
func (k *convolution) channelsLast(ctx *fallback.OpKernelContext, t *tensor.Tensor) (*tensor.Tensor, error) {
	if !k.spec.ChannelsFirst || t.Len() == 0 {
		return t, nil
	}
	moved, err := ctx.AllocateTemp(t.DType(), t.Shape())
	if err != nil {
		return nil, err
	}
	return moved, transposeMatrices(ctx, moved, t, t.Dim(1), t.Shape()[2:].Len())
}

// inLayout lets compute write a result with its channels last, and leaves it in out in the op's layout.
func (k *convolution) inLayout(ctx *fallback.OpKernelContext, out *tensor.Tensor, compute func(*tensor.Tensor) error) error {
	if !k.spec.ChannelsFirst {
		return compute(out)
	}
	moved, err := ctx.AllocateTemp(out.DType(), out.Shape())
	if err != nil {
		return err
	}
	if err := compute(moved); err != nil {
		return err
	}
	return transposeMatrices(ctx, out, moved, out.Shape()[2:].Len(), out.Dim(1))
}

func transposeMatrices(ctx *fallback.OpKernelContext, dst, src *tensor.Tensor, rows, cols int) error {
	return strided.Copy(ctx, dst, 0, src, 0,
		strided.Axis{Size: src.Dim(0), DstStep: rows * cols, SrcStep: rows * cols},
		strided.Axis{Size: cols, DstStep: rows, SrcStep: 1},
		strided.Axis{Size: rows, DstStep: 1, SrcStep: cols})
}
