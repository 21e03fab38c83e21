package conv

import (
	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/matrix"
	"github.com/kfrt/kfrt/kernels/internal/gemm"
)

// Bottleneck is a 1×1 convolution that expands the channels, and the depthwise one that follows it. The
// expanded image is the largest tensor of a mobile network, and here it never exists: a task makes one panel
// of its channels a few lines at a time, in a ring that stays in the cache. It is immutable.
type Bottleneck struct {
	expansion gemm.Weights
	epilogue  gemm.Epilogue
	depthwise *depthwise
}

// NewBottleneck packs the two filters. The epilogue is the expansion's, and has no residual.
func NewBottleneck(k *matrix.Kernels, expansion Filter, epilogue gemm.Epilogue, depthwise Filter) *Bottleneck {
	return &Bottleneck{
		expansion: gemm.Pack(k, gemm.RowMajor(expansion.Data, expansion.In, expansion.Out), expansion.Scale),
		epilogue:  epilogue,
		depthwise: newDepthwise(k, depthwise, len(depthwise.Data)/depthwise.Out),
	}
}

// Run computes a call whose geometry and epilogue are the depthwise convolution's, and whose input is the
// expansion's.
func (b *Bottleneck) Run(ctx *fallback.OpKernelContext, call Call) (err error) {
	const (
		// stepPixels is how many pixels are expanded at once, unless one line is more.
		stepPixels = 96
		// bandCost, in nanoseconds, bounds a task. Neighbouring bands both expand the lines that they share.
		bandCost = 150_000
	)
	k, threads, panels := b.expansion.Kernels, ctx.Host().Threads(), b.expansion.Panels
	flops := 2 * int64(len(call.In)) * int64(b.expansion.Cols)
	ctx.CountFlops(flops)
	countFlops(ctx, &call, b.depthwise.channels)
	cost := float64(flops)/k.FlopsPerNanosecond + b.depthwise.cost(&call)

	j := bottleneckJob{Bottleneck: b, second: b.depthwise.prepare(call), step: max(stepPixels/max(call.Width.In, 1), 1)}
	bands := int(cost/float64(call.Batch*panels)/bandCost) + 1
	for call.Batch*bands*panels%threads != 0 && call.Batch*bands*panels < 4*threads {
		bands++
	}
	j.bands = gemm.Split{Rows: call.Height.Out, Blocks: min(bands, call.Height.Out)}
	// The ring holds a window of lines and a step more, and ends where a step does.
	span := min((call.Height.Size-1)*call.Height.Dilation+1, call.Height.In)
	j.ring = ((span+j.step-2)/j.step + 1) * j.step
	if j.memory, err = gemm.NewWorkerMemory(ctx, j.ring*call.Width.In*k.PanelVectors()*k.Lanes); err != nil {
		return err
	}
	tasks := call.Batch * j.bands.Blocks * panels
	return fallback.Parallel(ctx, tasks, cost/float64(tasks), j)
}

type bottleneckJob struct {
	*Bottleneck
	second depthwiseCall
	bands  gemm.Split
	// step and ring count lines of the expanded image.
	step, ring int
	memory     gemm.WorkerMemory
}

func (j bottleneckJob) Run(worker, lo, hi int) {
	for task := lo; task < hi; task++ {
		band := task / j.expansion.Panels
		j.runBand(j.memory.Of(worker), band/j.bands.Blocks, band%j.bands.Blocks, task%j.expansion.Panels)
	}
}

func (j *bottleneckJob) runBand(ring []float32, image, band, panel int) {
	k, g := j.expansion.Kernels, &j.second.call.Geometry
	channel, channels := j.expansion.Span(panel)
	stride, depth := k.Padded(channels), j.expansion.Depth
	lineLen := g.Width.In * stride
	in := j.second.call.In[image*g.InPixels()*depth:]

	tile := matrix.Tile{
		Bias: j.epilogue.BiasFrom(channel), Taps: gemm.OneTap, Depth: depth, Cols: stride, AStride: depth, CStride: stride, Clamp: j.epilogue.Clamp(),
	}
	tile.B, tile.BStride = j.expansion.From(channel, channels, 0)
	first, end := j.bands.Block(band)
	endOfWindow := func(y int) int { return min(g.Height.Start(y)+(g.Height.Size-1)*g.Height.Dilation+1, g.Height.In) }
	expanded, needed := max(g.Height.Start(first), 0), endOfWindow(end-1)
	gemm.PrefetchNext(k, &tile, max((needed-expanded)*g.Width.In, 1))

	var memory [8]matrix.FilterRow
	for y := first; y < end; y++ {
		for expanded < endOfWindow(y) && lineLen > 0 {
			lines := min(j.step-expanded%j.step, needed-expanded)
			block := ring[expanded%j.ring*lineLen:]
			tile.A, tile.C = in[expanded*g.Width.In*depth:], block
			k.Panel(&tile, lines*g.Width.In)
			j.epilogue.Finish(k, block, 1, lines*lineLen, lines*lineLen)
			expanded += lines
		}
		part := linePart{line: image*g.Height.Out + y, pixels: g.Width.Out, channel: channel, channels: channels, inStride: stride}
		j.second.compute(part, ring, j.second.appendRows(memory[:0], pixel{y: y}, j.ring, lineLen))
	}
}
