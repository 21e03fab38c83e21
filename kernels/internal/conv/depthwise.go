package conv

import (
	"math"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/matrix"
)

// depthwise is a convolution in which each output channel sees one input channel.
type depthwise struct {
	kernels  *matrix.Kernels
	channels int
	// weights has a row of stride floats for each tap.
	weights, noBias []float32
	stride          int
}

func newDepthwise(k *matrix.Kernels, f Filter, taps int) *depthwise {
	d := &depthwise{kernels: k, channels: f.Out, stride: k.Padded(f.Out)}
	d.weights, d.noBias = k.Memory.Floats(taps*d.stride), make([]float32, d.stride)
	for tap := range taps {
		row := d.weights[tap*d.stride:][:f.Out]
		copy(row, f.Data[tap*f.Out:])
		if len(f.Scale) > 0 {
			k.Vector.Mul.Vectors(row, row, f.Scale)
		}
	}
	return d
}

// channelBlock is the most channels of one task, where there are too few lines to share among the threads.
const channelBlock = 256

func (d *depthwise) Run(ctx *fallback.OpKernelContext, call Call) error {
	countFlops(ctx, &call, d.channels)
	if multiplier := d.channels / call.Channels; multiplier > 1 {
		repeated, err := fallback.Scratch[float32](ctx, len(call.In)*multiplier)
		if err != nil {
			return err
		}
		for i, value := range call.In {
			copies := repeated[i*multiplier:][:multiplier]
			for c := range copies {
				copies[c] = value
			}
		}
		call.In, call.Channels = repeated, d.channels
	}
	j := depthwiseJob{depthwiseCall: d.prepare(call), blocks: (d.channels + channelBlock - 1) / channelBlock}
	j.strips = (call.Width.Out + d.kernels.StripPixels - 1) / d.kernels.StripPixels
	tasks := call.Batch * call.Depth.Out * call.Height.Out * j.strips * j.blocks
	return fallback.Parallel(ctx, tasks, d.cost(&call)/float64(tasks), j)
}

// TakesResidual is false: no common model adds one to a depthwise convolution.
func (*depthwise) TakesResidual() bool { return false }

// cost returns the nanoseconds of the whole convolution, which is bound by loads and stores.
func (d *depthwise) cost(call *Call) float64 {
	return float64(call.pixels()*d.channels) * float64(call.Taps()+8) * 2 / d.kernels.FlopsPerNanosecond
}

// depthwiseJob has a task for each line of the output, strip of that line, and block of channels.
type depthwiseJob struct {
	depthwiseCall
	strips, blocks int
}

func (j depthwiseJob) Run(_, lo, hi int) {
	g := &j.call.Geometry
	var memory [8]matrix.FilterRow
	for lo < hi {
		strip, block := lo/j.blocks, lo%j.blocks
		line, x := strip/j.strips, strip%j.strips*j.kernels.StripPixels
		part := linePart{line: line, x: x, pixels: j.kernels.StripPixels, channel: block * channelBlock, inStride: j.channels}
		tasks := min(j.blocks-block, hi-lo)
		part.channels = min(tasks*channelBlock, j.channels-part.channel)
		if tasks == j.blocks { // Go on for as much of the line as this run has.
			strips := min((hi-lo)/j.blocks, j.strips-strip%j.strips)
			part.pixels, tasks = strips*part.pixels, strips*tasks
		}
		part.pixels = min(part.pixels, g.Width.Out-x)
		rows := j.appendRows(memory[:0], locate(g, line*g.Width.Out), math.MaxInt, g.Width.In*j.channels)
		j.compute(part, j.call.In[min(part.channel, len(j.call.In)):], rows)
		lo += tasks
	}
}

// depthwiseCall is a call with what all its parts need.
type depthwiseCall struct {
	*depthwise
	call Call
	// byRows is set if there is a kernel for a whole row of the filter. Otherwise each tap is a row.
	byRows bool
}

func (d *depthwise) prepare(call Call) depthwiseCall {
	if len(call.Bias) == 0 {
		call.Bias = d.noBias
	}
	width := call.Width
	return depthwiseCall{d, call, matrix.HasStrip(width.Size, width.Stride) && width.Dilation == 1 && width.Before < width.Size}
}

// appendRows lists the rows of the filter that meet the input for an output line, from the start of each.
// The input's lines lie in a ring of that many.
func (d *depthwiseCall) appendRows(rows []matrix.FilterRow, p pixel, ring, lineLen int) []matrix.FilterRow {
	g := &d.call.Geometry
	zLo, zHi := g.Depth.Taps(p.z)
	yLo, yHi := g.Height.Taps(p.y)
	for z := zLo; z < zHi; z++ {
		plane := p.batch*g.Depth.In + g.Depth.Start(p.z) + z*g.Depth.Dilation
		for y := yLo; y < yHi; y++ {
			line := plane*g.Height.In + g.Height.Start(p.y) + y*g.Height.Dilation
			rows = append(rows, matrix.FilterRow{In: line % ring * lineLen, Weights: (z*g.Height.Size + y) * g.Width.Size * d.stride})
		}
	}
	return rows
}

// linePart is some pixels and channels of one line of the output.
type linePart struct {
	line, x, pixels   int
	channel, channels int
	// inStride leads from one pixel of the input to the next.
	inStride int
}

// compute makes a part of a line from in, which starts at the part's first channel.
func (d *depthwiseCall) compute(part linePart, in []float32, rows []matrix.FilterRow) {
	width := &d.call.Width
	k := d.kernels
	outStride := d.call.OutStride
	out := d.call.Out[(part.line*width.Out+part.x)*outStride+part.channel:]
	strip := matrix.Strip{
		In: in, Weights: d.weights[part.channel:], Bias: d.call.Bias[part.channel:], Rows: rows, Channels: part.channels,
		InStride: part.inStride, WeightStride: d.stride, OutStride: outStride, Clamp: d.call.Clamp(),
	}
	for done := 0; done < part.pixels; done += k.StripPixels {
		strip.Out = out[done*outStride:]
		strip.Pixels = min(k.StripPixels, part.pixels-done)
		if !d.byRows {
			d.computeByTaps(strip, part.x+done)
			continue
		}
		start := width.Start(part.x + done)
		strip.First, strip.End = max(-start, 0), min(width.In-start, (strip.Pixels-1)*width.Stride+width.Size)
		strip.In = in[min(max(start, 0)*part.inStride, len(in)):]
		k.Depthwise(&strip, width.Size, width.Stride)
	}
	d.call.Finish(k, out, part.pixels, part.channels, outStride)
}

// computeByTaps computes a strip from output x on, in runs that have the same taps inside the input.
func (d *depthwiseCall) computeByTaps(whole matrix.Strip, x int) {
	width, run := d.call.Width, whole
	run.InStride *= width.Stride
	var memory [64]matrix.FilterRow
	for done := 0; done < whole.Pixels; done += run.Pixels {
		lo, hi := width.Taps(x + done)
		for run.Pixels = 1; done+run.Pixels < whole.Pixels; run.Pixels++ {
			if nextLo, nextHi := width.Taps(x + done + run.Pixels); nextLo != lo || nextHi != hi {
				break
			}
		}
		taps := memory[:0]
		for _, row := range whole.Rows {
			for tap := lo; tap < hi; tap++ {
				position := width.Start(x+done) + tap*width.Dilation
				taps = append(taps, matrix.FilterRow{In: row.In + position*whole.InStride, Weights: row.Weights + tap*d.stride})
			}
		}
		run.Out = whole.Out[done*whole.OutStride:]
		run.Rows = taps
		run.End = run.Pixels
		d.kernels.Depthwise(&run, 1, 1)
	}
}
