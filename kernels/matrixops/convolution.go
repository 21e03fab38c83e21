package matrixops

import (
	"slices"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/fused"
	"github.com/kfrt/kfrt/internal/window"
	"github.com/kfrt/kfrt/kernels/internal/conv"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/kernels/internal/strided"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	const (
		floats       = "T: {half, bfloat16, float, double}"
		floatsOrInts = "T: {half, bfloat16, float, double, int32}"
		cudnn        = "use_cudnn_on_gpu: bool = true"
	)
	planar := append([]string{"data_format: {'NHWC', 'NCHW'} = 'NHWC'"}, window.PlanarAttrs...)
	volumetric := []string{
		"strides: list(int) >= 5", "padding: {'SAME', 'VALID'}",
		"data_format: {'NDHWC', 'NCDHW'} = 'NDHWC'", "dilations: list(int) = [1, 1, 1, 1, 1]",
	}
	register := func(op *opmeta.Builder, factory fallback.Factory) {
		name := kernelkit.Define(op.Output("output: T"), factory, fallback.TypeConstraint("T", tensor.Float32, tensor.Float64, tensor.Int32))
		fallback.RegisterKernel(name, kernelkit.ViaFloat32, fallback.TypeConstraint("T", kernelkit.Halves...))
	}
	define := func(forwardOp, filterOp string, kind window.Convolution, backwardOp *opmeta.Builder, attrs ...string) {
		register(opmeta.Op(forwardOp).Input("input: T", "filter: T").Attr(attrs...).Shape(kind.Shape).Cost(kind.Cost), plainForward(kind))
		register(backwardOp.Input("filter: T", "out_backprop: T").Attr(attrs...).Shape(backwardShape(kind)).Cost(backwardCost(kind)), plainBackward(kind))
		register(opmeta.Op(filterOp).Input("input: T", "filter_sizes: int32", "out_backprop: T").Attr(attrs...).Shape(kernelkit.ShapeIn(1)),
			plainFilterGradient(kind))
	}
	define("Conv2D", "Conv2DBackpropFilter", fused.Planar, opmeta.Op("Conv2DBackpropInput").Input("input_sizes: int32"),
		slices.Concat([]string{floatsOrInts, cudnn}, planar)...)
	define("DepthwiseConv2dNative", "DepthwiseConv2dNativeBackpropFilter", fused.Depthwise,
		opmeta.Op("DepthwiseConv2dNativeBackpropInput").Input("input_sizes: int32"),
		slices.Concat([]string{floats}, planar)...)
	define("Conv3D", "Conv3DBackpropFilterV2", window.Convolution{Dims: 3},
		opmeta.Op("Conv3DBackpropInputV2").Input("input_sizes: Tshape").Attr("Tshape: {int32, int64} = DT_INT32"),
		slices.Concat([]string{floats}, volumetric)...)
	fallback.RegisterKernel(fused.OpConv, fusedForward(fused.Planar))
	fallback.RegisterKernel(fused.OpDepthwise, fusedForward(fused.Depthwise))
}

func backwardShape(kind window.Convolution) opmeta.ShapeFunc {
	return func(c *opmeta.ShapeContext) opmeta.Fact {
		return opmeta.OfRank(kind.Dims + 2).Refine(c.Input(0).AsShape())
	}
}

// backwardCost is that of the convolution which goes the other way.
func backwardCost(kind window.Convolution) opmeta.CostFunc {
	return func(c *opmeta.CostContext) opmeta.Cost {
		return kind.Cost(&opmeta.CostContext{Inputs: []opmeta.Operand{c.Outputs[0], c.Inputs[1]}, Outputs: c.Inputs[2:]})
	}
}

// convolution is what the forward and the backward kernels share: how a filter moves over an input.
type convolution struct {
	spec        window.Spec
	isDepthwise bool
}

func readConvolution(c *fallback.OpKernelConstruction, kind window.Convolution) (convolution, error) {
	spec, err := window.ReadSpec(c.Attrs(), kind.Dims)
	return convolution{spec, kind.IsDepthwise}, err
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
