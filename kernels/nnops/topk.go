package nnops

import (
	"cmp"
	"math"
	"slices"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	const sorted, targetTypes = "sorted: bool = true", "T: {int32, int64} = DT_INT32"
	defineWithHalves(opmeta.Op("TopK").Input("input: T").Output("values: T", "indices: int32").Attr("k: int >= 0", sorted, realTypes))
	defineWithHalves(opmeta.Op("TopKV2").Input("input: T", "k: Tk").Output("values: T", "indices: index_type").
		Attr(sorted, realTypes, "Tk: {int16, int32, int64} = DT_INT32", "index_type: {int16, int32, int64} = DT_INT32").
		Shapes(topKShapes).CostPerElement(kernelkit.LoopOperations))
	defineWithHalves(opmeta.Op("NthElement").Input("input: T", "n: int32").Output("values: T").Attr("reverse: bool = false", realTypes))
	kernelkit.Define(opmeta.Op("InTopK").Input("predictions: float", "targets: T").Output("precision: bool").Attr("k: int", targetTypes), newInTopK(true))
	kernelkit.Define(opmeta.Op("InTopKV2").Input("predictions: float", "targets: T", "k: T").Output("precision: bool").Attr(targetTypes), newInTopK(false))
}

func topKShapes(c *opmeta.ShapeContext) []opmeta.Fact {
	best := c.Input(0).Splice(-1, 1, c.Size(c.Input(1).Element()))
	return []opmeta.Fact{best, best}
}

// withK returns a kernel that passes compute the attribute k, or else the last input.
func withK(c *fallback.OpKernelConstruction, isAttr bool, compute func(ctx *fallback.OpKernelContext, k int) error) (fallback.OpKernel, error) {
	if isAttr {
		var k int
		err := c.GetAttr("k", &k)
		return fallback.ComputeFunc(func(ctx *fallback.OpKernelContext) error { return compute(ctx, k) }), err
	}
	return fallback.ComputeFunc(func(ctx *fallback.OpKernelContext) error {
		k, err := kernelkit.Int(ctx.Input(ctx.NumInputs()-1), "k")
		if err != nil {
			return err
		}
		return compute(ctx, k)
	}), nil
}

// newTopK makes a kernel that always sorts, since that is one of the orders that sorted=false allows.
func newTopK[T tensor.Real](kIsAttr bool) fallback.Factory {
	return func(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
		largest, _ := any(kernelkit.Table(c).ReduceMax.Rows).(func(dst, src []T, cols int))
		return withK(c, kIsAttr, func(ctx *fallback.OpKernelContext, k int) error { return topK(ctx, k, largest) })
	}
}

// topK takes a vector routine for the maxima of rows, or nil.
func topK[T tensor.Real](ctx *fallback.OpKernelContext, k int, largest func(dst, src []T, cols int)) error {
	input := ctx.Input(0)
	if err := kernelkit.CheckMinRank(input, "input", 1); err != nil {
		return err
	}
	cols := input.Dim(-1)
	if k < 0 || k > cols {
		return status.Errorf(status.InvalidArgument, "k must be between 0 and the %d columns of the input, got %d", cols, k)
	}
	shape := append(kernelkit.CopyShape(input.Shape()[:input.Rank()-1]...), k)
	values, err := kernelkit.Output[T](ctx, 0, shape...)
	if err != nil {
		return err
	}
	indices, err := fallback.Scratch[int](ctx, len(values))
	job := topKJob[T]{values: values, in: tensor.Flat[T](input), indices: indices, cols: cols, k: k}
	if err == nil && largest != nil && cols/topKBlock >= 2*k {
		job.largest = largest
		job.maxima, err = fallback.Scratch[T](ctx, ctx.Host().Cores()*(cols/topKBlock))
	}
	if err == nil && len(values) > 0 {
		err = fallback.Parallel(ctx, len(values)/k, selectionCost(cols, k), job)
	}
	if err != nil {
		return err
	}
	return setIndices(ctx, 1, indices, cols, shape)
}

func selectionCost(cols, k int) float64 {
	return scalarCost * (float64(cols) + 4*float64(k)*math.Log2(float64(cols)))
}

type topKJob[T tensor.Real] struct {
	values, in []T
	indices    []int
	cols, k    int
	// maxima, unless empty, has room for the largest value of each block of a row, for each worker.
	maxima  []T
	largest func(dst, src []T, cols int)
}

// topKBlock is how many values of a long row are passed over at once.
const topKBlock = 64

func (j topKJob[T]) Run(worker, lo, hi int) {
	for r := lo; r < hi; r++ {
		row := ranking[T](j.in[r*j.cols:][:j.cols])
		indices := j.indices[r*j.k:][:j.k]
		if blocks := j.cols / topKBlock; len(j.maxima) > 0 {
			maxima := j.maxima[worker*blocks:][:blocks]
			j.largest(maxima, row, topKBlock)
			row.selectBestByBlocks(indices, maxima)
		} else {
			row.selectBest(indices)
		}
		slices.SortFunc(indices, func(a, b int) int { return row.compare(a, b) })
		for i, index := range indices {
			j.values[r*j.k+i] = row[index]
		}
	}
}

// ranking orders the indices of a row: the largest value first, NaN last, and ties by index.
type ranking[T tensor.Real] []T

func (r ranking[T]) compare(a, b int) int {
	if order := cmp.Compare(r[b], r[a]); order != 0 {
		return order
	}
	return a - b
}

// selectBest fills best with the first indices of the ranking, as a heap with the last of them on top.
func (r ranking[T]) selectBest(best []int) {
	for i := range best {
		best[i] = i
	}
	for i := len(best)/2 - 1; i >= 0; i-- {
		r.sink(best, i)
	}
	r.admit(best, len(best), len(r))
}

// admit puts in the heap those of the indices from lo up to hi that beat its top.
func (r ranking[T]) admit(best []int, lo, hi int) {
	threshold := r[best[0]]
	for i := lo; i < hi; i++ {
		if cmp.Less(threshold, r[i]) {
			best[0] = i
			r.sink(best, 0)
			threshold = r[best[0]]
		}
	}
}

// selectBestByBlocks is selectBest, given the maximum of each whole block. At least k values reach the k-th largest maximum,
// so a block below that holds none of the best. A block with a NaN has no maximum to go by.
func (r ranking[T]) selectBestByBlocks(best []int, maxima ranking[T]) {
	maxima.selectBest(best)
	floor := maxima[best[0]]
	r[:len(best)].selectBest(best)
	for block, largest := range maxima {
		if isHopeless := largest < floor || largest <= r[best[0]]; !isHopeless {
			r.admit(best, max(block*topKBlock, len(best)), (block+1)*topKBlock)
		}
	}
	r.admit(best, len(maxima)*topKBlock, len(r))
}

func (r ranking[T]) sink(best []int, parent int) {
	for child := 2*parent + 1; child < len(best); parent, child = child, 2*child+1 {
		if child+1 < len(best) && r.compare(best[child+1], best[child]) > 0 {
			child++
		}
		if r.compare(best[child], best[parent]) < 0 {
			return
		}
		best[parent], best[child] = best[child], best[parent]
	}
}

func newNthElement[T tensor.Real](c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	var fromLargest bool
	err := c.GetAttr("reverse", &fromLargest)
	return fallback.ComputeFunc(func(ctx *fallback.OpKernelContext) error {
		input := ctx.Input(0)
		n, err := kernelkit.Int(ctx.Input(1), "n")
		if err = cmp.Or(err, kernelkit.CheckMinRank(input, "input", 1)); err != nil {
			return err
		}
		cols := input.Dim(-1)
		if n < 0 || n >= cols {
			return status.Errorf(status.InvalidArgument, "n = %d is not in [0, %d)", n, cols)
		}
		k := cols - n
		if fromLargest {
			k = n + 1
		}
		values, err := kernelkit.Output[T](ctx, 0, input.Shape()[:input.Rank()-1]...)
		if err != nil || len(values) == 0 {
			return err
		}
		heaps, err := fallback.Scratch[int](ctx, kernelkit.MultiplySizes(k, ctx.Host().Cores()))
		if err != nil {
			return err
		}
		return fallback.Parallel(ctx, len(values), selectionCost(cols, k), nthElementJob[T]{values: values, in: tensor.Flat[T](input), indices: heaps, cols: cols, k: k})
	}), err
}

// nthElementJob finds the k-th largest value of rows. indices has room for k for each worker.
type nthElementJob[T tensor.Real] topKJob[T]

func (j nthElementJob[T]) Run(worker, lo, hi int) {
	best := j.indices[worker*j.k:][:j.k]
	for r := lo; r < hi; r++ {
		row := ranking[T](j.in[r*j.cols:][:j.cols])
		row.selectBest(best)
		j.values[r] = row[best[0]]
	}
}

func newInTopK(kIsAttr bool) fallback.Factory {
	return func(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) { return withK(c, kIsAttr, inTopK) }
}

func inTopK(ctx *fallback.OpKernelContext, k int) error {
	predictions := ctx.Input(0)
	if err := kernelkit.CheckRank(predictions, "predictions", 2); err != nil {
		return err
	}
	rows, cols := predictions.Dim(0), predictions.Dim(1)
	targets, err := kernelkit.ScratchInts(ctx, ctx.Input(1))
	if err = cmp.Or(err, kernelkit.CheckShape(ctx.Input(1), "targets", rows)); err != nil {
		return err
	}
	out, err := kernelkit.Output[bool](ctx, 0, rows)
	if err != nil {
		return err
	}
	return fallback.Parallel(ctx, rows, float64(cols)*scalarCost, inTopKJob{out, tensor.Flat[float32](predictions), targets, cols, k})
}

type inTopKJob struct {
	out     []bool
	scores  []float32
	targets []int
	cols, k int
}

func (j inTopKJob) Run(_, lo, hi int) {
	for r := lo; r < hi; r++ {
		j.out[r] = isInTopK(j.scores[r*j.cols:][:j.cols], j.targets[r], j.k)
	}
}

// isInTopK counts ties in the target's favour. A target out of range, or a score that is not finite, gives false.
func isInTopK(scores []float32, target, k int) bool {
	if target < 0 || target >= len(scores) {
		return false
	}
	better := 0
	for _, score := range scores {
		if !(math.Abs(float64(score)) <= math.MaxFloat32) {
			return false
		}
		if score > scores[target] {
			better++
		}
	}
	return better < k
}
