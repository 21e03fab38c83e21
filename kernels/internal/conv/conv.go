// Package conv holds the float32 convolution algorithms, over channels-last tensors.
//
// A filter is packed once into a [Plan], whose algorithm suits the input that is expected. Every plan is
// right for an input of any size.
package conv

import (
	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/matrix"
	"github.com/kfrt/kfrt/internal/window"
	"github.com/kfrt/kfrt/kernels/internal/gemm"
)

// Filter is weights laid out as [taps, In, Out], none of which is zero.
type Filter struct {
	Data []float32
	// Scale is empty, or a factor for each output channel.
	Scale []float32
	// In counts the input channels of one group, and Out the output channels of all the groups.
	In, Out int
	// IsPlanar is set for a filter over images, and clear for one over volumes.
	IsPlanar bool
}

// Call is one convolution, of an input that has elements to an output that has.
type Call struct {
	window.Geometry
	In, Out []float32
	// OutStride leads from one pixel of the output to the next. Channels past the filter's are left alone.
	OutStride int
	gemm.Epilogue
}

func (c *Call) pixels() int { return c.Batch * c.OutPixels() }

// Plan is a packed filter with its algorithm. It is immutable.
type Plan interface {
	Run(ctx *fallback.OpKernelContext, call Call) error
	// TakesResidual reports whether a call's epilogue may have a residual.
	TakesResidual() bool
}

// Choice is the algorithm for a filter, with all else that its packing depends on. It is comparable.
type Choice struct {
	Groups   int
	Taps     int
	winograd *matrix.Winograd
}

// Choose picks the algorithm for a filter that will be used again and again on inputs like expected.
func Choose(k *matrix.Kernels, f Filter, expected *window.Geometry) Choice {
	choice := ChooseOnce(f, expected)
	if choice.Groups == 1 {
		choice.winograd = chooseWinograd(k, f, expected)
	}
	return choice
}

// ChooseForAnySize is [Choose] when all that is known of the inputs is that they have the channels of one.
func ChooseForAnySize(k *matrix.Kernels, f Filter, one *window.Geometry) Choice {
	likely := *one
	likely.Batch = 1
	likely.Height.Out = LikelySide
	likely.Width.Out = LikelySide
	return Choose(k, f, &likely)
}

// LikelySide stands in for a height or a width that is unknown.
const LikelySide = 28

// ChooseOnce picks the algorithm for a filter that will be used once, which is one that is quick to pack.
func ChooseOnce(f Filter, g *window.Geometry) Choice {
	return Choice{Groups: g.Channels / f.In, Taps: g.Taps()}
}

// NewPlan packs a filter.
func NewPlan(k *matrix.Kernels, f Filter, choice Choice) Plan {
	switch {
	case choice.winograd != nil:
		return newWinograd(k, f, choice.winograd)
	case f.In == 1 && choice.Groups > 1:
		return newDepthwise(k, f, choice.Taps)
	default:
		return newDirect(k, f, choice)
	}
}

// pixel is a position in the output.
type pixel struct{ batch, z, y, x int }

func locate(g *window.Geometry, index int) pixel {
	line, x := index/g.Width.Out, index%g.Width.Out
	plane, y := line/g.Height.Out, line%g.Height.Out
	return pixel{plane / g.Depth.Out, plane % g.Depth.Out, y, x}
}

// lineOffset returns the index of the first pixel of a line of the input.
func lineOffset(g *window.Geometry, batch, z, y int) int {
	return ((batch*g.Depth.In+z)*g.Height.In + y) * g.Width.In
}

func countFlops(ctx *fallback.OpKernelContext, call *Call, weightsPerTap int) {
	ctx.CountFlops(2 * int64(call.pixels()) * int64(call.Taps()) * int64(weightsPerTap))
}
