package matrixops

import (
	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/window"
	"github.com/kfrt/kfrt/tensor"
)

// plainConvolution is a channels-last convolution in plain loops, for the cases that have no vector kernel.
type plainConvolution struct {
	geometry        window.Geometry
	in, filter, out *tensor.Tensor
	// groupIn counts the input channels of one group.
	groupIn int
	// isBackward makes it write in from out.
	isBackward bool
}

func (p plainConvolution) run(ctx *fallback.OpKernelContext) error {
	switch p.in.DType() {
	case tensor.Float32:
		return convolvePlainly[float32](ctx, p)
	case tensor.Float64:
		return convolvePlainly[float64](ctx, p)
	default:
		return convolvePlainly[int32](ctx, p)
	}
}

func convolvePlainly[T float32 | float64 | int32](ctx *fallback.OpKernelContext, p plainConvolution) error {
	g := &p.geometry
	in := tensor.Flat[T](p.in)
	filter := tensor.Flat[T](p.filter)
	out := tensor.Flat[T](p.out)
	tapLen := len(filter) / g.Taps()
	outChannels := tapLen / p.groupIn
	groupOut := outChannels / (g.Channels / p.groupIn)
	// meet connects an input pixel and an output pixel through one tap.
	meet := func(inPixel, outPixel, tap int) {
		xs := in[inPixel*g.Channels:][:g.Channels]
		ys := out[outPixel*outChannels:]
		weights := filter[tap*tapLen:]
		for first := 0; len(xs) > 0; first, xs = first+groupOut, xs[p.groupIn:] {
			for i := range p.groupIn {
				if row := weights[i*outChannels+first:][:groupOut]; p.isBackward {
					xs[i] += stridedDot(groupOut, row, 1, ys[first:], 1)
				} else {
					addScaled(ys[first:][:groupOut], xs[i], row)
				}
			}
		}
	}
	// Going backward, neighbouring outputs add to the same inputs, so only whole images are independent.
	pixelsPerTask := 1
	if p.isBackward {
		pixelsPerTask = g.OutPixels()
		clear(in)
	} else {
		clear(out)
	}
	return ctx.ParallelFor(g.Batch*g.OutPixels()/pixelsPerTask, float64(pixelsPerTask)*float64(len(filter)), func(lo, hi int) {
		for pixel := lo * pixelsPerTask; pixel < hi*pixelsPerTask; pixel++ {
			eachTap(g, pixel, meet)
		}
	})
}

// eachTap visits the taps of an output pixel that lie inside the input.
func eachTap(g *window.Geometry, pixel int, visit func(inPixel, outPixel, tap int)) {
	line, x := pixel/g.Width.Out, pixel%g.Width.Out
	plane, y := line/g.Height.Out, line%g.Height.Out
	batch, z := plane/g.Depth.Out, plane%g.Depth.Out
	zLo, zHi := g.Depth.Taps(z)
	yLo, yHi := g.Height.Taps(y)
	xLo, xHi := g.Width.Taps(x)
	for dz := zLo; dz < zHi; dz++ {
		for dy := yLo; dy < yHi; dy++ {
			inLine := (batch*g.Depth.In+g.Depth.Start(z)+dz*g.Depth.Dilation)*g.Height.In + g.Height.Start(y) + dy*g.Height.Dilation
			for dx := xLo; dx < xHi; dx++ {
				visit(inLine*g.Width.In+g.Width.Start(x)+dx*g.Width.Dilation, pixel, (dz*g.Height.Size+dy)*g.Width.Size+dx)
			}
		}
	}
}
