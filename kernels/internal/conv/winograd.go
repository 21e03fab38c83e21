package conv

import (
	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/matrix"
	"github.com/kfrt/kfrt/internal/window"
	"github.com/kfrt/kfrt/kernels/internal/gemm"
)

// winograd is a 3×3 convolution in three steps: transform a block of patches; for each position of a
// transformed patch, multiply the block by that position's weights; transform the products into squares of
// outputs. A dilated convolution is several plain ones, interleaved.
type winograd struct {
	method  *matrix.Winograd
	kernels *matrix.Kernels
	// weights has a row for each position and input channel.
	weights gemm.Weights
	in      int
}

// chooseWinograd returns the cheapest method, or nil if a direct convolution is cheaper still. A larger
// square saves more arithmetic, but wastes more at the edges and has more weights to fetch.
func chooseWinograd(k *matrix.Kernels, f Filter, g *window.Geometry) *matrix.Winograd {
	const (
		minChannels    = 8
		fetchCost      = 0.25 // nanoseconds for one float from main memory
		transformDepth = 7    // what transforming one value costs, in multiply-adds
	)
	suits := func(a window.Axis) bool { return a.Size == 3 && a.Stride == 1 }
	if !suits(g.Height) || !suits(g.Width) || !f.IsPlanar || min(f.In, f.Out) < minChannels {
		return nil
	}
	cost := func(positions, rows, transformed int) float64 {
		weights := float64(positions * f.In * k.Padded(f.Out))
		arithmetic := float64(rows) * (weights + float64(positions*transformed*transformDepth)) * 2 / k.FlopsPerNanosecond
		return max(arithmetic, weights*fetchCost) + min(arithmetic, weights*fetchCost)/4
	}
	var best *matrix.Winograd
	least := cost(9, g.Batch*g.OutPixels(), 0)
	for _, method := range []*matrix.Winograd{matrix.Winograd2, matrix.Winograd4} {
		patches := g.Batch * squaresAlong(g.Height, method) * squaresAlong(g.Width, method)
		if c := cost(method.Positions(), patches, k.Padded(f.In)+k.Padded(f.Out)); c < least {
			best, least = method, c
		}
	}
	return best
}

func squaresAlong(a window.Axis, method *matrix.Winograd) int {
	span := method.Side * a.Dilation
	return a.Out/span*a.Dilation + min(a.Out%span, a.Dilation)
}

// square returns the first output of a square along an axis, and how many of its outputs exist.
func square(a window.Axis, method *matrix.Winograd, index int) (first, count int) {
	if a.Dilation == 1 {
		return index * method.Side, min(method.Side, a.Out-index*method.Side)
	}
	first = index/a.Dilation*method.Side*a.Dilation + index%a.Dilation
	return first, min(method.Side, (a.Out-first+a.Dilation-1)/a.Dilation)
}

func newWinograd(k *matrix.Kernels, f Filter, method *matrix.Winograd) *winograd {
	positions := method.Positions()
	w := &winograd{method: method, kernels: k, in: f.In}
	w.weights = gemm.NewWeights(k, k.Memory.Floats(gemm.PackedLen(k, positions*f.In, f.Out)), positions*f.In, f.Out)
	taps := make([]float32, 9*f.In*k.PanelVectors()*k.Lanes)
	for panel := range w.weights.Panels {
		col, cols := w.weights.Span(panel)
		var scale []float32
		if len(f.Scale) > 0 {
			scale = f.Scale[col:]
		}
		plain := gemm.NewWeights(k, taps, 9*f.In, cols)
		plain.Fill(gemm.Matrix{Data: f.Data[col:], Rows: 9 * f.In, Cols: cols, RowStride: f.Out, ColStride: 1}, scale)
		// The transform is itself a product, of a small matrix with the panel's nine taps.
		dst, stride := w.weights.From(col, cols, 0)
		transform := gemm.Product{
			A: method.FilterTransform(), Rows: positions, AStride: 9,
			B: gemm.Borrow(k, nil, gemm.RowMajor(taps, 9, f.In*stride)), C: dst, CStride: f.In * stride,
		}
		transform.RunSerial()
	}
	return w
}

// positionGap keeps the positions of one patch from falling into one set of the cache.
const positionGap = 16

func (*winograd) TakesResidual() bool { return true }

func (w *winograd) Run(ctx *fallback.OpKernelContext, call Call) (err error) {
	const minBlock, maxBlock = 24, 64
	countFlops(ctx, &call, w.in*w.weights.Cols)
	k := w.kernels
	positions := w.method.Positions()
	j := winogradJob{winograd: w, call: call, down: squaresAlong(call.Height, w.method), across: squaresAlong(call.Width, w.method)}
	patches := call.Batch * j.down * j.across
	threads := gemm.Width(ctx, k, patches, positions*w.in, w.weights.Cols)
	patchLen := positions * k.Padded(w.in)
	if j.zeros, err = fallback.Scratch[float32](ctx, min((w.method.Side+1)*call.Width.Dilation+1, call.Width.In)*w.in); err != nil {
		return err
	}
	clear(j.zeros)

	// Weights that overflow the cache are fetched again for every block, so blocks are then large.
	block := maxBlock
	if gemm.PackedLen(k, w.weights.Depth, w.weights.Cols) < gemm.CacheFloats {
		block = min(max(gemm.CacheFloats/4/patchLen, minBlock), maxBlock)
	}
	j.split = gemm.Split{Rows: patches, Blocks: (patches + block - 1) / block, Panels: w.weights.Panels}
	isShared := j.split.Blocks < threads
	if !isShared {
		j.split.Blocks = min((j.split.Blocks+threads-1)/threads*threads, patches)
	} else if j.split.Tasks() < threads {
		j.split.Blocks = max(min((threads+j.split.Panels-1)/j.split.Panels, patches/4), 1)
	}

	j.productStride = j.split.BlockRows()*k.PanelVectors()*k.Lanes + positionGap
	j.inputStride = j.split.BlockRows()*k.Padded(w.in) + positionGap
	each := positions * (j.productStride + j.inputStride)
	if isShared { // There are too few blocks for each thread to have its own, so they transform them together.
		j.inputStride = patches*k.Padded(w.in) + positionGap
		each = positions * j.productStride
		if j.shared, err = fallback.Scratch[float32](ctx, positions*j.inputStride); err != nil {
			return err
		}
		if err = fallback.Parallel(ctx, patches, float64(patchLen)*gemm.CopyCost, winogradInputJob{j}); err != nil {
			return err
		}
	}
	if j.memory, err = gemm.NewWorkerMemory(ctx, each); err != nil {
		return err
	}
	return fallback.Parallel(ctx, j.split.Tasks(), j.split.Cost(k, w.weights.Depth, w.weights.Cols), j)
}

type winogradJob struct {
	*winograd
	call         Call
	down, across int
	split        gemm.Split
	// Transformed inputs and products are laid out as [position, patch, channel]; the strides are a position's.
	inputStride, productStride int
	shared                     []float32
	// zeros stands in for a row of padding.
	zeros  []float32
	memory gemm.WorkerMemory
}

type winogradInputJob struct{ job winogradJob }

func (j winogradInputJob) Run(_, lo, hi int) {
	j.job.transformInputs(j.job.shared[lo*j.job.kernels.Padded(j.job.in):], lo, hi)
}

func (j winogradJob) Run(worker, lo, hi int) {
	memory := j.memory.Of(worker)
	products := memory[:j.method.Positions()*j.productStride]
	inputs := memory[j.method.Positions()*j.productStride:]
	for task := lo; task < hi; task++ {
		block, panel := j.split.Task(task)
		first, end := j.split.Block(block)
		if j.shared != nil {
			inputs = j.shared[first*j.kernels.Padded(j.in):]
		} else if j.memory.Claim(worker, block) {
			j.transformInputs(inputs, first, end)
		}
		j.multiply(products, inputs, end-first, panel)
		j.transformOutputs(products, first, end, panel)
	}
}

func (j *winogradJob) transformInputs(dst []float32, first, end int) {
	g, padded := &j.call.Geometry, j.kernels.Padded(j.in)
	height, width := g.Height, g.Width
	height.Size, width.Size = j.method.Side+2, j.method.Side+2
	patch := matrix.InputPatch{Channels: j.in, InStride: width.Dilation * j.in, OutStride: j.inputStride}
	for index := first; index < end; index++ {
		line := index / j.across
		y, _ := square(height, j.method, line%j.down)
		x, _ := square(width, j.method, index%j.across)
		patch.First, patch.End = width.Taps(x)
		for i := range height.Size {
			patch.Rows[i] = j.zeros
			if row := height.Start(y) + i*height.Dilation; row >= 0 && row < height.In && patch.First < patch.End {
				patch.Rows[i] = j.call.In[(lineOffset(g, line/j.down, 0, row)+width.Start(x)+patch.First*width.Dilation)*j.in:]
			}
		}
		patch.Out = dst[(index-first)*padded:]
		j.kernels.TransformInput(j.method, &patch)
	}
}

func (j *winogradJob) multiply(products, inputs []float32, patches, panel int) {
	k := j.kernels
	col, cols := j.weights.Span(panel)
	tile := matrix.Tile{
		Bias: new(gemm.Epilogue).BiasFrom(0), Taps: gemm.OneTap, Depth: j.in, Cols: k.Padded(cols),
		AStride: k.Padded(j.in), CStride: k.Padded(cols),
	}
	for position := range j.method.Positions() {
		tile.A = inputs[position*j.inputStride:]
		tile.C = products[position*j.productStride:]
		tile.B, tile.BStride = j.weights.From(col, cols, position*j.in)
		gemm.PrefetchNext(k, &tile, patches)
		k.Panel(&tile, patches)
	}
}

func (j *winogradJob) transformOutputs(products []float32, first, end, panel int) {
	call := &j.call
	k := j.kernels
	channels := j.call.OutStride
	col, cols := j.weights.Span(panel)
	patch := matrix.OutputPatch{
		Bias: call.BiasFrom(col), Channels: cols, InStride: j.productStride, Clamp: call.Clamp(),
		RowStride: call.Height.Dilation * call.Width.Out * channels, PixelStride: call.Width.Dilation * channels,
	}
	for index := first; index < end; index++ {
		line := index / j.across
		var y, x int
		y, patch.Height = square(call.Height, j.method, line%j.down)
		x, patch.Width = square(call.Width, j.method, index%j.across)
		at := ((line/j.down*call.Height.Out+y)*call.Width.Out+x)*channels + col
		patch.In = products[(index-first)*k.Padded(cols):]
		patch.Out = call.Out[at:]
		patch.Residual = call.ResidualFrom(at)
		k.TransformOutput(j.method, &patch)
		for row := range patch.Height {
			call.Finish(k, call.Out[at+row*patch.RowStride:], patch.Width, cols, patch.PixelStride)
		}
	}
}
