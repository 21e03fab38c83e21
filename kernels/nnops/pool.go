package nnops

import (
	"cmp"
	"slices"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/window"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

const (
	plainPadding = "padding: {'SAME', 'VALID'}"
	imageFormats = "data_format: {'NHWC', 'NCHW'} = 'NHWC'"
)

var (
	imageWindow  = []string{"ksize: list(int) >= 4", "strides: list(int) >= 4"}
	volumeWindow = []string{"ksize: list(int) >= 5", "strides: list(int) >= 5", plainPadding, "data_format: {'NDHWC', 'NCDHW'} = 'NDHWC'"}
)

func init() {
	const (
		maxTypes   = "T: {half, bfloat16, float, double, int32, int64, uint8, int16, int8, uint16, qint8} = DT_FLOAT"
		maxFormats = "data_format: {'NHWC', 'NCHW', 'NCHW_VECT_C'} = 'NHWC'"
	)
	defineWithHalves(opmeta.Op("MaxPool").Input("input: T").Output("output: T").Attr(maxTypes).Attr(imageWindow...).
		Attr("padding: {'SAME', 'VALID', 'EXPLICIT'}", "explicit_paddings: list(int) = []", maxFormats).Shape(poolShape(2)))
	defineWithHalves(opmeta.Op("MaxPoolV2").Input("input: T", "ksize: int32", "strides: int32").Output("output: T").
		Attr(maxTypes, plainPadding, maxFormats).Shape(kernelkit.RankShape(4)))
	defineWithHalves(opmeta.Op("MaxPool3D").Input("input: T").Output("output: T").Attr(volumeWindow...).Attr("T: {half, bfloat16, float}").
		Shape(poolShape(3)))
	defineWithHalves(opmeta.Op("AvgPool").Input("value: T").Output("output: T").Attr(imageWindow...).Attr(plainPadding, imageFormats, floatTypes).
		Shape(poolShape(2)))
	defineWithHalves(opmeta.Op("AvgPool3D").Input("input: T").Output("output: T").Attr(volumeWindow...).Attr(floatTypes).
		Shape(poolShape(3)))
	register[float32](poolFactory[float32](poolKind{dims: 3}), "MaxPool3D")
}

func poolShape(dims int) opmeta.ShapeFunc {
	return func(c *opmeta.ShapeContext) opmeta.Fact {
		spec, err := window.ReadSpec(c.Attrs, dims)
		if err != nil {
			return opmeta.OfRank(dims + 2)
		}
		size, err := spec.Spatial("ksize", c.IntsAttr("ksize"))
		if err != nil {
			return opmeta.OfRank(dims + 2)
		}
		taps := []opmeta.Dim{opmeta.Known(size[window.Depth]), opmeta.Known(size[window.Height]), opmeta.Known(size[window.Width])}
		return spec.OutputFact(c.Symbols, c.Input(0), taps[3-dims:], spec.Channels(c.Input(0)))
	}
}

// pool takes the maximum or the mean of each window. Padding takes no part in either.
type pool[T tensor.Real] struct {
	loops   *poolLoops[T]
	average bool
	spec    window.Spec
	// sizes and strides are the attributes, with a value for each dimension of the input.
	sizes, strides []int
}

// poolKind tells the pooling ops apart.
type poolKind struct {
	dims    int
	average bool
}

func poolFactory[T tensor.Real](kind poolKind) fallback.Factory {
	return func(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) { return newPool[T](c, kind) }
}

func newPool[T tensor.Real](c *fallback.OpKernelConstruction, kind poolKind) (*pool[T], error) {
	k := &pool[T]{loops: newPoolLoops[T](kernelkit.Table(c)), average: kind.average}
	if c.HasAttr("ksize") {
		if err := cmp.Or(c.GetAttr("ksize", &k.sizes), c.GetAttr("strides", &k.strides)); err != nil {
			return nil, err
		}
	}
	var err error
	k.spec, err = window.ReadLayout(c.Attrs(), kind.dims)
	return k, err
}

func (k *pool[T]) Compute(ctx *fallback.OpKernelContext) error {
	input := ctx.Input(0)
	spec := k.spec
	sizes := k.sizes
	strides := k.strides
	if sizes == nil {
		sizes = kernelkit.SmallInts(ctx.Input(1))
		strides = kernelkit.SmallInts(ctx.Input(2))
	}
	if !k.average && spec.Dims == 2 && !spec.ChannelsFirst && len(sizes) == 4 && sizes[3] > 1 {
		return k.acrossChannels(ctx, sizes, strides)
	}
	g, err := k.resolve(input.Shape(), sizes, strides)
	if err != nil {
		return err
	}
	out, err := kernelkit.Output[T](ctx, 0, spec.AppendOutputShape(kernelkit.CopyShape(), &g, g.Channels)...)
	if err != nil || len(out) == 0 {
		return err
	}
	if spec.ChannelsFirst {
		return k.channelsFirst(ctx, g, out, tensor.Flat[T](input))
	}
	return k.channelsLast(ctx, g, out, tensor.Flat[T](input))
}

func (k *pool[T]) resolve(input tensor.Shape, sizes, strides []int) (g window.Geometry, err error) {
	spec := k.spec
	size, err := spec.Spatial("ksize", sizes)
	if err != nil {
		return g, err
	}
	if spec.Strides, err = spec.Spatial("strides", strides); err != nil {
		return g, err
	}
	return spec.Resolve(input, size)
}

func mostTaps(g *window.Geometry) int {
	return min(g.Depth.Size, g.Depth.In) * min(g.Height.Size, g.Height.In) * min(g.Width.Size, g.Width.In)
}

func (k *pool[T]) channelsLast(ctx *fallback.OpKernelContext, g window.Geometry, out, in []T) error {
	mostTaps := mostTaps(&g)
	taps, err := fallback.Scratch[int](ctx, kernelkit.MultiplySizes(mostTaps, ctx.Host().Cores()))
	if err != nil {
		return err
	}
	cost := float64(mostTaps) * (1 + float64(g.Channels)*vectorCost/2)
	return fallback.Parallel(ctx, g.Batch*g.OutPixels(), cost, poolJob[T]{k, g, out, in, taps, mostTaps})
}

// channelsFirst pools a transposed copy, since vectors run across channels.
func (k *pool[T]) channelsFirst(ctx *fallback.OpKernelContext, g window.Geometry, out, in []T) error {
	scratch, err := fallback.Scratch[T](ctx, kernelkit.AddSizes(len(in), len(out)))
	if err != nil {
		return err
	}
	source, pooled := scratch[:len(in)], scratch[len(in):]
	if err := k.transpose(ctx, source, in, g.Batch, g.Channels, g.InPixels()); err != nil {
		return err
	}
	if err := k.channelsLast(ctx, g, pooled, source); err != nil {
		return err
	}
	return k.transpose(ctx, out, pooled, g.Batch, g.OutPixels(), g.Channels)
}

func (k *pool[T]) transpose(ctx *fallback.OpKernelContext, dst, src []T, batch, rows, cols int) error {
	return fallback.Parallel(ctx, batch, float64(rows*cols)*vectorCost, transposeJob[T]{k.loops, dst, src, rows, cols})
}

// acrossChannels takes the maximum of each group of channels, as in maxout networks.
func (k *pool[T]) acrossChannels(ctx *fallback.OpKernelContext, sizes, strides []int) error {
	input, group := ctx.Input(0), sizes[3]
	if err := kernelkit.CheckRank(input, "input", 4); err != nil {
		return err
	}
	onlyChannels := []int{1, 1, 1, group}
	if !slices.Equal(sizes, onlyChannels) || !slices.Equal(strides, onlyChannels) || input.Dim(3)%group != 0 || k.spec.Padding == opmeta.PaddingExplicit {
		return status.Errorf(status.Unimplemented, "pooling across channels needs ksize and strides of [1,1,1,%d] that divide the %d channels, and no padding",
			group, input.Dim(3))
	}
	out, err := kernelkit.Output[T](ctx, 0, input.Dim(0), input.Dim(1), input.Dim(2), input.Dim(3)/group)
	if err != nil || len(out) == 0 {
		return err
	}
	single := window.Axis{In: 1, Out: 1, Size: 1, Stride: 1, Dilation: 1}
	groups := window.Axis{In: input.Len(), Out: len(out), Size: group, Stride: group, Dilation: 1}
	g := window.Geometry{Batch: 1, Channels: 1, Depth: single, Height: single, Width: groups}
	return k.channelsLast(ctx, g, out, tensor.Flat[T](input))
}

type transposeJob[T tensor.Real] struct {
	loops      *poolLoops[T]
	dst, src   []T
	rows, cols int
}

func (j transposeJob[T]) Run(_, lo, hi int) {
	for i := lo; i < hi; i++ {
		first := i * j.rows * j.cols
		j.loops.transpose(j.dst[first:], j.src[first:], j.rows, j.cols, j.rows, j.cols)
	}
}

// poolJob pools output pixels. Neighbours in a row whose windows are clipped alike share one call.
type poolJob[T tensor.Real] struct {
	*pool[T]
	window.Geometry
	out, in  []T
	taps     []int // mostTaps for each worker
	mostTaps int
}

func (j poolJob[T]) Run(worker, lo, hi int) {
	interiorLo, interiorHi := j.Width.Interior()
	for pixel := lo; pixel < hi; {
		run := 1
		if x := pixel % j.Width.Out; x >= interiorLo && x < interiorHi {
			run = min(interiorHi-x, hi-pixel)
		}
		taps := appendTaps(j.taps[worker*j.mostTaps:][:0], &j.Geometry, pixel)
		out := j.out[pixel*j.Channels:][:run*j.Channels]
		step := j.Width.Stride * j.Channels
		switch {
		case len(taps) == 0: // wholly inside explicit padding
			fill(out, lowest[T]())
		case j.average:
			j.loops.sumTaps(out, j.in, taps, j.Channels, step, 1/T(len(taps)))
		default:
			j.loops.maxTaps(out, j.in, taps, j.Channels, step, lowest[T]())
		}
		pixel += run
	}
}

// appendTaps appends the offsets, in a channels-last input, of the pixels in an output pixel's window.
func appendTaps(taps []int, g *window.Geometry, pixel int) []int {
	row, x := pixel/g.Width.Out, pixel%g.Width.Out
	plane, y := row/g.Height.Out, row%g.Height.Out
	batch, z := plane/g.Depth.Out, plane%g.Depth.Out
	front, back := inside(g.Depth, z)
	top, bottom := inside(g.Height, y)
	left, right := inside(g.Width, x)
	for z := front; z < back; z++ {
		for y := top; y < bottom; y++ {
			first := ((batch*g.Depth.In+z)*g.Height.In + y) * g.Width.In
			for x := left; x < right; x++ {
				taps = append(taps, (first+x)*g.Channels)
			}
		}
	}
	return taps
}

// inside returns the input positions under an output's window, which is not dilated.
func inside(a window.Axis, output int) (lo, hi int) {
	start := a.Start(output)
	return max(start, 0), min(start+a.Size, a.In)
}

func fill[T any](dst []T, value T) {
	for i := range dst {
		dst[i] = value
	}
}
