package conv

import (
	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/matrix"
	"github.com/kfrt/kfrt/internal/window"
	"github.com/kfrt/kfrt/kernels/internal/gemm"
)

// direct is a convolution as a product of pixels by filter, one for each group. The left operand is the
// input itself for a 1×1 filter, the input seen through a table of offsets where the output's lines are long
// enough to fill tiles, and otherwise a cache-sized block of windows copied side by side.
type direct struct {
	kernels *matrix.Kernels
	groups  []gemm.Weights
	in, out int // the channels of one group
}

func newDirect(k *matrix.Kernels, f Filter, choice Choice) *direct {
	d := &direct{kernels: k, in: f.In, out: f.Out / choice.Groups}
	if choice.Groups == 1 && choice.Taps == 1 {
		d.groups = []gemm.Weights{gemm.Pack(k, gemm.RowMajor(f.Data, f.In, f.Out), f.Scale)}
		return d
	}
	// The groups lie end to end, so that one call of the assembly can step through them.
	each := gemm.PackedLen(k, choice.Taps*f.In, d.out)
	memory := k.Memory.Floats(choice.Groups * each)
	for first := 0; first < f.Out; first += d.out {
		var scale []float32
		if len(f.Scale) > 0 {
			scale = f.Scale[first:]
		}
		columns := gemm.Matrix{Data: f.Data[first:], Rows: choice.Taps * f.In, Cols: d.out, RowStride: f.Out, ColStride: 1}
		weights := gemm.NewWeights(k, memory[len(d.groups)*each:], columns.Rows, columns.Cols)
		weights.Fill(columns, scale)
		d.groups = append(d.groups, weights)
	}
	return d
}

func (*direct) TakesResidual() bool { return true }

func (d *direct) Run(ctx *fallback.OpKernelContext, call Call) error {
	const minLine = 12
	rows, weights := call.pixels(), &d.groups[0]
	if isPointwise(&call.Geometry) && len(d.groups) == 1 {
		product := d.product(&call, 0)
		product.A = call.In
		product.AStride = call.Channels
		product.Rows = rows
		return product.Run(ctx)
	}
	countFlops(ctx, &call, d.in*d.out*len(d.groups))
	if d.bundle() > 1 && isWorthPadding(&call.Geometry) {
		return d.runBundled(ctx, call)
	}
	threads := gemm.Width(ctx, weights.Kernels, rows, weights.Depth, d.out*len(d.groups))
	split := gemm.NewSplit(rows, weights.Depth, d.out*len(d.groups), weights.Panels*len(d.groups), threads)
	cost := split.Cost(d.kernels, weights.Depth, d.kernels.Padded(d.out)*len(d.groups))
	if call.Width.Out >= minLine && weights.Depth <= 3*gemm.MaxDepth(d.kernels) && isWorthPadding(&call.Geometry) {
		return d.runIndirect(ctx, call, split, cost)
	}
	memory, err := gemm.NewWorkerMemory(ctx, split.BlockRows()*weights.Depth)
	if err != nil {
		return err
	}
	return fallback.Parallel(ctx, split.Tasks(), cost, gatherJob{d, call, split, memory})
}

func isPointwise(g *window.Geometry) bool {
	isIdentity := func(a window.Axis) bool {
		return a.Size == 1 && a.Before == 0 && a.Out == a.In && (a.Stride == 1 || a.In == 1)
	}
	return isIdentity(g.Depth) && isIdentity(g.Height) && isIdentity(g.Width)
}

// product returns a group's product, without its left operand.
func (d *direct) product(call *Call, group int) gemm.Product {
	first := group * d.out
	p := gemm.Product{B: d.groups[group], C: call.Out[first:], CStride: call.OutStride, Epilogue: call.Epilogue}
	p.Residual = call.ResidualFrom(first)
	if len(p.Bias) > 0 {
		p.Bias = p.Bias[first:]
	}
	return p
}

type gatherJob struct {
	*direct
	call   Call
	split  gemm.Split
	memory gemm.WorkerMemory
}

func (j gatherJob) Run(worker, lo, hi int) {
	windows := j.memory.Of(worker)
	depth := j.groups[0].Depth
	panels := j.groups[0].Panels
	for task := lo; task < hi; task++ {
		block, panel := j.split.Task(task)
		first, end := j.split.Block(block)
		group := panel / panels
		if j.memory.Claim(worker, block*len(j.groups)+group) {
			for row := first; row < end; row++ {
				j.gather(windows[(row-first)*depth:][:depth], locate(&j.call.Geometry, row), group)
			}
		}
		product := j.product(&j.call, group)
		product.AStride = depth
		product.Block(windows, first, end-first, panel%panels)
	}
}

// gather copies a group's channels of the window of one output, with zeros for the padding.
func (j *gatherJob) gather(dst []float32, p pixel, group int) {
	g := &j.call.Geometry
	zLo, zHi := g.Depth.Taps(p.z)
	yLo, yHi := g.Height.Taps(p.y)
	xLo, xHi := g.Width.Taps(p.x)
	if (zHi-zLo)*(yHi-yLo)*(xHi-xLo) < g.Taps() {
		clear(dst)
	}
	run := 1 // how many taps of a row are neighbours in memory
	if g.Width.Dilation == 1 && len(j.groups) == 1 {
		run = xHi - xLo
	}
	for z := zLo; z < zHi; z++ {
		for y := yLo; y < yHi; y++ {
			line := lineOffset(g, p.batch, g.Depth.Start(p.z)+z*g.Depth.Dilation, g.Height.Start(p.y)+y*g.Height.Dilation)
			for x := xLo; x < xHi; x += run {
				from := (line+g.Width.Start(p.x)+x*g.Width.Dilation)*g.Channels + group*j.in
				copy(dst[((z*g.Height.Size+y)*g.Width.Size+x)*j.in:], j.call.In[from:from+run*j.in])
			}
		}
	}
}
