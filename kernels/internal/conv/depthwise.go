package conv

import (
	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/aligned"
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
	d.weights, d.noBias = aligned.Floats(taps*d.stride), make([]float32, d.stride)
	for tap := range taps {
		row := d.weights[tap*d.stride:][:f.Out]
		if copy(row, f.Data[tap*f.Out:]); len(f.Scale) > 0 {
			k.Vector.Mul.Vectors(row, row, f.Scale)
		}
	}
	return d
}

// channelBlock is the most channels of one task, where there are too few lines to share among the threads.
const channelBlock = 256

func (d *depthwise) Run(ctx *fallback.OpKernelContext, call Call) error {
	countFlops(ctx, &call, 1)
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
	j := d.job(call)
	tasks := call.Batch * call.Depth.Out * call.Height.Out * j.strips * j.blocks
	return fallback.Parallel(ctx, tasks, d.cost(&call)/float64(tasks), j)
}

// cost returns the nanoseconds of the whole convolution, which is bound by loads and stores.
func (d *depthwise) cost(call *Call) float64 {
	return float64(len(call.Out)) * float64(call.Taps()+8) * 2 / d.kernels.FlopsPerNanosecond
}

func (d *depthwise) job(call Call) depthwiseJob {
	if len(call.Bias) == 0 {
		call.Bias = d.noBias
	}
	width := call.Width
	return depthwiseJob{
		depthwise: d, call: call,
		strips: (width.Out + d.kernels.StripPixels - 1) / d.kernels.StripPixels,
		blocks: (d.channels + channelBlock - 1) / channelBlock,
		byRows: matrix.HasStrip(width.Size, width.Stride) && width.Dilation == 1 && width.Before < width.Size,
	}
}

// depthwiseJob has a task for each line of the output, strip of that line, and block of channels.
type depthwiseJob struct {
	*depthwise
	call           Call
	strips, blocks int
	// byRows is set if there is a kernel for a whole row of the filter. Otherwise each tap is a row.
	byRows bool
}

func (j depthwiseJob) Run(_, lo, hi int) {
	perLine := j.strips * j.blocks
	for lo < hi {
		line, task := lo/perLine, lo%perLine
		count := min(perLine-task, hi-lo)
		j.runLine(line, task, task+count)
		lo += count
	}
}

func (j *depthwiseJob) runLine(line, lo, hi int) {
	g, k := &j.call.Geometry, j.kernels
	var rowsMemory, tapsMemory [32]matrix.FilterRow
	rows := j.appendRows(rowsMemory[:0], locate(g, line*g.Width.Out))
	strip := matrix.Strip{WeightStride: j.stride, OutStride: j.channels, Clamp: j.call.Clamp()}
	for lo < hi {
		x, block := lo/j.blocks*k.StripPixels, lo%j.blocks
		blocks := min(j.blocks-block, hi-lo)
		lo += blocks
		channel := block * channelBlock
		channels, pixels := min(blocks*channelBlock, j.channels-channel), min(k.StripPixels, g.Width.Out-x)
		at := (line*g.Width.Out+x)*j.channels + channel
		out := j.call.Out[at:]
		strip.Channels, strip.Weights, strip.Bias = channels, j.weights[channel:], j.call.Bias[channel:]
		if j.byRows {
			start := g.Width.Start(x)
			strip.First, strip.End = max(-start, 0), min(g.Width.In-start, (pixels-1)*g.Width.Stride+g.Width.Size)
			strip.In, strip.InStride = j.call.In[min(max(start, 0)*j.channels+channel, len(j.call.In)):], j.channels
			strip.Out, strip.Pixels, strip.Rows = out, pixels, rows
			k.Depthwise(&strip, g.Width.Size, g.Width.Stride)
		} else {
			strip.In, strip.Out = j.call.In[min(channel, len(j.call.In)):], out
			j.runByTaps(strip, rows, tapsMemory[:0], x, x+pixels)
		}
		j.call.Finish(k, out, pixels, channels, j.channels)
	}
}

// appendRows lists the rows of the filter that meet the input for an output line, from the start of each.
func (j *depthwiseJob) appendRows(rows []matrix.FilterRow, p pixel) []matrix.FilterRow {
	g := &j.call.Geometry
	zLo, zHi := g.Depth.Taps(p.z)
	yLo, yHi := g.Height.Taps(p.y)
	for z := zLo; z < zHi; z++ {
		for y := yLo; y < yHi; y++ {
			line := lineOffset(g, p.batch, g.Depth.Start(p.z)+z*g.Depth.Dilation, g.Height.Start(p.y)+y*g.Height.Dilation)
			rows = append(rows, matrix.FilterRow{In: line * j.channels, Weights: (z*g.Height.Size + y) * g.Width.Size * j.stride})
		}
	}
	return rows
}

// runByTaps computes the outputs from x up to end, in runs that have the same taps inside the input.
func (j *depthwiseJob) runByTaps(strip matrix.Strip, rows, taps []matrix.FilterRow, x, end int) {
	width := j.call.Width
	strip.InStride = width.Stride * j.channels
	for out := strip.Out; x < end; x += strip.Pixels {
		lo, hi := width.Taps(x)
		for strip.Pixels = 1; x+strip.Pixels < end; strip.Pixels++ {
			if nextLo, nextHi := width.Taps(x + strip.Pixels); nextLo != lo || nextHi != hi {
				break
			}
		}
		taps = taps[:0]
		for _, row := range rows {
			for tap := lo; tap < hi; tap++ {
				taps = append(taps, matrix.FilterRow{In: row.In + (width.Start(x)+tap*width.Dilation)*j.channels, Weights: row.Weights + tap*j.stride})
			}
		}
		strip.Out, strip.Rows, strip.End = out, taps, strip.Pixels
		j.kernels.Depthwise(&strip, 1, 1)
		out = out[min(strip.Pixels*j.channels, len(out)):]
	}
}

// TakesResidual is false: no common model adds one to a depthwise convolution.
func (*depthwise) TakesResidual() bool { return false }
