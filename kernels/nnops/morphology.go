package nnops

import (
	"cmp"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/window"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	defineWithHalves(opmeta.Op("MaxPoolWithArgmax").Input("input: T").Output("output: T", "argmax: Targmax").Attr(imageWindow...).
		Attr("Targmax: {int32, int64} = DT_INT64", plainPadding, "include_batch_in_index: bool = false", realTypes))
	defineWithHalves(opmeta.Op("Dilation2D").Input("input: T", "filter: T").Output("output: T").
		Attr(realTypes, "strides: list(int) >= 4", "rates: list(int) >= 4", plainPadding))
}

// argmaxPool is a max pool that also gives the flat index of the first maximum of each window.
type argmaxPool[T tensor.Real] struct {
	spec         window.Spec
	size         [3]int
	includeBatch bool
}

func newArgmaxPool[T tensor.Real](c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	k := &argmaxPool[T]{}
	var (
		sizes []int
		err   error
	)
	k.spec, err = window.ReadSpec(c.Attrs(), 2)
	if err = cmp.Or(err, c.GetAttr("ksize", &sizes), c.GetAttr("include_batch_in_index", &k.includeBatch)); err == nil {
		k.size, err = k.spec.Spatial("ksize", sizes)
	}
	return k, err
}

func (k *argmaxPool[T]) Compute(ctx *fallback.OpKernelContext) error {
	g, err := k.spec.Resolve(ctx.Input(0).Shape(), k.size)
	if err != nil {
		return err
	}
	shape := k.spec.AppendOutputShape(kernelkit.CopyShape(), &g, g.Channels)
	out, err := kernelkit.Output[T](ctx, 0, shape...)
	if err != nil {
		return err
	}
	indices, err := fallback.Scratch[int](ctx, len(out))
	if err == nil && len(out) > 0 {
		job := argmaxJob[T]{g, out, tensor.Flat[T](ctx.Input(0)), indices, k.includeBatch}
		err = fallback.Parallel(ctx, g.Batch*g.OutPixels(), scalarWindowCost(&g), job)
	}
	if err != nil {
		return err
	}
	return kernelkit.SetInts(ctx, 1, indices, shape...)
}

func scalarWindowCost(g *window.Geometry) float64 {
	return float64(min(g.Height.Size, g.Height.In)*min(g.Width.Size, g.Width.In)*g.Channels) * scalarCost
}

// imagePosition splits the number of an output pixel.
func imagePosition(g *window.Geometry, pixel int) (batch, y, x int) {
	row := pixel / g.Width.Out
	return row / g.Height.Out, row % g.Height.Out, pixel % g.Width.Out
}

type argmaxJob[T tensor.Real] struct {
	window.Geometry
	out, in      []T
	indices      []int
	includeBatch bool
}

func (j argmaxJob[T]) Run(_, lo, hi int) {
	for pixel := lo; pixel < hi; pixel++ {
		batch, outY, outX := imagePosition(&j.Geometry, pixel)
		top, bottom := inside(j.Height, outY)
		left, right := inside(j.Width, outX)
		image, origin := batch*j.InPixels()*j.Channels, 0
		if j.includeBatch {
			origin = image
		}
		best := j.out[pixel*j.Channels:][:j.Channels]
		indices := j.indices[pixel*j.Channels:][:j.Channels]
		for y := top; y < bottom; y++ {
			for x := left; x < right; x++ {
				offset, isFirst := (y*j.Width.In+x)*j.Channels, y == top && x == left
				for c, value := range j.in[image+offset:][:j.Channels] {
					if isFirst || value > best[c] {
						best[c], indices[c] = value, origin+offset+c
					}
				}
			}
		}
	}
}

// newDilation makes the kernel of greyscale dilation: the maximum of input+filter over each window.
func newDilation[T tensor.Real](c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	spec, err := window.ReadSpec(c.Attrs(), 2)
	return fallback.ComputeFunc(func(ctx *fallback.OpKernelContext) error {
		input, filter := ctx.Input(0), ctx.Input(1)
		if err := kernelkit.CheckRank(filter, "filter", 3); err != nil {
			return err
		}
		g, err := spec.Resolve(input.Shape(), [3]int{1, filter.Dim(0), filter.Dim(1)})
		if err != nil {
			return err
		}
		if err := kernelkit.CheckShape(filter, "filter", filter.Dim(0), filter.Dim(1), g.Channels); err != nil {
			return err
		}
		out, err := kernelkit.Output[T](ctx, 0, g.Batch, g.Height.Out, g.Width.Out, g.Channels)
		if err != nil || len(out) == 0 {
			return err
		}
		job := dilationJob[T]{g, out, tensor.Flat[T](input), tensor.Flat[T](filter)}
		return fallback.Parallel(ctx, g.Batch*g.OutPixels(), scalarWindowCost(&g), job)
	}), err
}

type dilationJob[T tensor.Real] struct {
	window.Geometry
	out, in, filter []T
}

func (j dilationJob[T]) Run(_, lo, hi int) {
	fill(j.out[lo*j.Channels:hi*j.Channels], lowest[T]())
	for pixel := lo; pixel < hi; pixel++ {
		batch, outY, outX := imagePosition(&j.Geometry, pixel)
		top, bottom := j.Height.Taps(outY)
		left, right := j.Width.Taps(outX)
		best := j.out[pixel*j.Channels:][:j.Channels]
		for row := top; row < bottom; row++ {
			y := batch*j.Height.In + j.Height.Start(outY) + row*j.Height.Dilation
			for col := left; col < right; col++ {
				x := j.Width.Start(outX) + col*j.Width.Dilation
				weights := j.filter[(row*j.Width.Size+col)*j.Channels:][:j.Channels]
				for c, value := range j.in[(y*j.Width.In+x)*j.Channels:][:j.Channels] {
					value += weights[c]
					if value > best[c] {
						best[c] = value
					}
				}
			}
		}
	}
}
