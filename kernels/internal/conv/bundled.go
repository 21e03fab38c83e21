package conv

import (
	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/matrix"
	"github.com/kfrt/kfrt/kernels/internal/gemm"
)

// bundle returns how many groups one call of the assembly computes. Small groups would spend more on their
// calls than on arithmetic, so they go together, as many as keep their weights in the first-level cache.
func (d *direct) bundle() int {
	const bundleFloats = 6 << 10
	weights := &d.groups[0]
	if weights.Panels > 1 {
		return 1
	}
	return min(bundleFloats/gemm.PackedLen(d.kernels, weights.Depth, d.out), len(d.groups))
}

func (d *direct) runBundled(ctx *fallback.OpKernelContext, call Call) error {
	taps, err := d.tabulate(ctx, &call)
	if err != nil {
		return err
	}
	k, pixels := d.kernels, call.pixels()
	j := bundledJob{
		direct: d, call: call, taps: taps,
		bundles: gemm.Split{Rows: len(d.groups), Blocks: (len(d.groups)-1)/d.bundle() + 1},
		pixels:  gemm.NewSplit(pixels, call.Channels, d.out, 1, ctx.Host().Cores()), // The cut can change the bits.
	}
	j.pixels.Panels = j.bundles.Blocks
	return fallback.Parallel(ctx, j.pixels.Tasks(), j.pixels.Cost(k, d.groups[0].Depth, k.Padded(d.out)*len(d.groups)), j)
}

// bundledJob has a task for each block of pixels and bundle of groups.
type bundledJob struct {
	*direct
	call            Call
	taps            []int
	bundles, pixels gemm.Split
}

func (j bundledJob) Run(_, lo, hi int) {
	call, k := &j.call, j.kernels
	g := &call.Geometry
	outStride := call.OutStride
	height := k.TileHeight(j.out)
	tile := matrix.Tile{
		Taps: j.taps, Depth: j.in, Cols: j.out, AStride: g.Width.Stride * g.Channels, CStride: outStride, Clamp: call.Clamp(),
		AStep: j.in, BStep: gemm.PackedLen(k, j.groups[0].Depth, j.out), CStep: j.out,
	}
	if len(call.Bias) > 0 {
		tile.BiasStep = j.out
	}
	for task := lo; task < hi; task++ {
		block, bundle := j.pixels.Task(task)
		first, end := j.pixels.Block(block)
		group, endOfGroups := j.bundles.Block(bundle)
		channel := group * j.out
		tile.Count = endOfGroups - group
		tile.Bias = call.BiasFrom(channel)
		tile.B, tile.BStride = j.groups[group].From(0, j.out, 0)
		for row := first; row < end; {
			p := locate(g, row)
			left := min(g.Width.Out-p.x, end-row)
			at := row*outStride + channel
			rows := left / ((left-1)/height + 1)
			tile.A = call.In[corner(g, p)+group*j.in:]
			tile.C = call.Out[at:]
			tile.Residual = call.ResidualFrom(at)
			k.Tiles(&tile, rows)
			row += rows
		}
		call.Finish(k, call.Out[first*outStride+channel:], end-first, tile.Count*j.out, outStride)
	}
}
