package qgemm

import (
	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/qmatrix"
	"github.com/kfrt/kfrt/internal/window"
)

// Depthwise convolves levels into levels, of which there must be some.
func Depthwise(ctx *fallback.OpKernelContext, k *qmatrix.Kernels, filter qmatrix.Depthwise, in Input, g *window.Geometry, out []uint8, bounds qmatrix.Bounds) error {
	images, err := newPaddedImages(ctx, k, qmatrix.Bytes, in, g, false)
	if err != nil {
		return err
	}
	taps, err := images.taps(ctx, g.Width.Size)
	if err != nil {
		return err
	}
	if len(taps)%2 == 1 {
		taps = append(taps, 0)
	}
	if !images.isInPlace {
		if err := images.fill(ctx, nil); err != nil {
			return err
		}
	}
	ctx.CountFlops(2 * int64(len(out)) * int64(g.Taps()))
	// A tap gets no help from its neighbours, so it costs several times a product of a tile.
	const slowdown = 3
	strip := qmatrix.Strip{Depthwise: filter, Taps: taps, Pixels: g.Width.Out, InStep: g.Width.Stride * g.Channels, Bounds: bounds}
	cost := slowdown * float64(g.Width.Out) * float64(g.Channels) * float64(len(taps)) / k.MacsPerNanosecond
	return fallback.Parallel(ctx, g.Batch*g.Height.Out, cost, depthwiseJob{images, strip, out})
}

type depthwiseJob struct {
	images paddedImages
	strip  qmatrix.Strip
	out    []uint8
}

func (j depthwiseJob) Run(_, lo, hi int) {
	p := &j.images
	for line := lo; line < hi; line++ {
		image, y := line/p.Height.Out, line%p.Height.Out
		j.strip.In = p.levels[(image*p.height+y*p.Height.Stride)*p.lineLen():]
		j.strip.Out = j.out[line*p.Width.Out*p.Channels:]
		p.kernels.Convolve(j.strip)
	}
}
