package conv

import (
	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/matrix"
	"github.com/kfrt/kfrt/kernels/internal/gemm"
)

// Bottleneck is a 1×1 convolution that expands the channels, and the depthwise one that follows it. The
// expanded image is the largest tensor of a mobile network, and here it never exists: a task makes a group
// of its channels a few lines at a time, in a ring that stays in the cache. It is immutable.
type Bottleneck struct {
	expansion gemm.Weights
	epilogue  gemm.Epilogue
	depthwise *depthwise
}

// NewBottleneck packs the two filters. The epilogue is the expansion's, and has no residual.
func NewBottleneck(k *matrix.Kernels, expansion Filter, epilogue gemm.Epilogue, depthwise Filter) *Bottleneck {
	return &Bottleneck{
		expansion: gemm.PackPlain(k, gemm.RowMajor(expansion.Data, expansion.In, expansion.Out), expansion.Scale),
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
		// groupChannels is about how many channels a task makes. Fewer would not repay a call of the depthwise kernel.
		groupChannels = 64
		// bandCost, in nanoseconds, bounds a task. Neighbouring bands both expand the lines that they share.
		bandCost = 150_000
	)
	k := b.expansion.Kernels
	flops := 2 * int64(len(call.In)) * int64(b.expansion.Cols)
	ctx.CountFlops(flops)
	countFlops(ctx, &call, b.depthwise.channels)
	cost := float64(flops)/k.FlopsPerNanosecond + b.depthwise.cost(&call)

	j := bottleneckJob{Bottleneck: b, second: b.depthwise.prepare(call), step: max(stepPixels/max(call.Width.In, 1), 1)}
	// The ring holds a window of lines and a step more, and ends where a step does.
	span := min((call.Height.Size-1)*call.Height.Dilation+1, call.Height.In)
	j.ring = ((span+j.step-2)/j.step + 1) * j.step
	panelWidth := k.PanelVectors() * k.Lanes
	together := (groupChannels + panelWidth - 1) / panelWidth
	groups := (b.expansion.Panels + together - 1) / together
	j.groups = gemm.Split{Rows: b.expansion.Panels, Blocks: groups}
	bands := int(cost/float64(call.Batch*groups)/bandCost) + 1
	threads := ctx.Host().Width(cost)
	if call.Width.In == 1 {
		threads = 1 // A band could be a tile of one row, which sums in another order.
	}
	// Past this, the lines that are expanded twice cost more than further threads gain.
	mostBands := max(call.Height.Out/2, bands)
	for call.Batch*bands*groups%threads != 0 && call.Batch*bands*groups < 4*threads && bands < mostBands {
		bands++
	}
	j.bands = gemm.Split{Rows: call.Height.Out, Blocks: min(bands, call.Height.Out)}
	if j.memory, err = gemm.NewWorkerMemory(ctx, j.ring*call.Width.In*together*panelWidth); err != nil {
		return err
	}
	tasks := call.Batch * j.bands.Blocks * groups
	return fallback.Parallel(ctx, tasks, cost/float64(tasks), j)
}

type bottleneckJob struct {
	*Bottleneck
	second depthwiseCall
	// bands splits the lines of the output, and groups the panels.
	bands, groups gemm.Split
	// step and ring count lines of the expanded image.
	step, ring int
	memory     gemm.WorkerMemory
}

func (j bottleneckJob) Run(worker, lo, hi int) {
	for task := lo; task < hi; task++ {
		band := task / j.groups.Blocks
		j.runBand(j.memory.Of(worker), band/j.bands.Blocks, band%j.bands.Blocks, task%j.groups.Blocks)
	}
}

func (j *bottleneckJob) runBand(ring []float32, image, band, group int) {
	k, g := j.expansion.Kernels, &j.second.call.Geometry
	firstPanel, endPanel := j.groups.Block(group)
	channel, firstCols := j.expansion.Span(firstPanel)
	last, lastCols := j.expansion.Span(endPanel - 1)
	channels := last + lastCols - channel
	stride, depth := k.Padded(channels), j.expansion.Depth
	lineLen := g.Width.In * stride
	in := j.second.call.In[image*g.InPixels()*depth:]

	first, end := j.bands.Block(band)
	endOfWindow := func(y int) int { return min(g.Height.Start(y)+(g.Height.Size-1)*g.Height.Dilation+1, g.Height.In) }
	expanded := max(g.Height.Start(first), 0)
	needed := endOfWindow(end - 1)
	tile := matrix.Tile{Taps: gemm.OneTap, Depth: depth, AStride: depth, CStride: stride, Clamp: j.epilogue.Clamp()}
	// Each panel prefetches its counterpart in the next group.
	tile.Cols, tile.BStride = firstCols, k.Padded(firstCols)
	gemm.PrefetchNext(k, &tile, max((needed-expanded)*g.Width.In, 1))
	tile.Prefetch *= endPanel - firstPanel

	var memory [8]matrix.FilterRow
	for y := first; y < end; y++ {
		for expanded < endOfWindow(y) && lineLen > 0 {
			lines := min(j.step-expanded%j.step, needed-expanded)
			block := ring[expanded%j.ring*lineLen:]
			tile.A = in[expanded*g.Width.In*depth:]
			prefetched := tile.Prefetch
			for panel := firstPanel; panel < endPanel; panel++ {
				col, cols := j.expansion.Span(panel)
				tile.B, tile.BStride = j.expansion.From(col, cols, 0)
				tile.C, tile.Bias, tile.Cols = block[col-channel:], j.epilogue.BiasFrom(col), tile.BStride
				tile.Prefetch = prefetched
				k.Panel(&tile, lines*g.Width.In)
			}
			j.epilogue.Finish(k, block, 1, lines*lineLen, lines*lineLen)
			expanded += lines
		}
		part := linePart{line: image*g.Height.Out + y, pixels: g.Width.Out, channel: channel, channels: channels, inStride: stride}
		j.second.compute(part, ring, j.second.appendRows(memory[:0], pixel{y: y}, j.ring, lineLen))
	}
}
