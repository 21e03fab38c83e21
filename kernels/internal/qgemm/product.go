package qgemm

import (
	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/qmatrix"
	"github.com/kfrt/kfrt/internal/simd"
)

const (
	// groupBytes is the most weights of a task, unless one panel is more.
	groupBytes = 96 << 10
	// blockRows keeps a call of the assembly short, and its result in the cache for the activation.
	blockRows = 64
	// cachedBytes is how many weights stay in the second-level cache while all the rows pass.
	cachedBytes = 256 << 10
	// tasksPerThread bounds the time that threads wait for the last task.
	tasksPerThread = 4
	// readCost and storeCost are roughly the nanoseconds of fetching a weight, and of finishing an output.
	readCost, storeCost = 0.016, 0.1
)

// Output is where a product goes, and what is done on the way. Its stride is the count of columns.
type Output struct {
	qmatrix.Destination
	qmatrix.Bounds
	ResidualScale float32
	// Activation follows the bounds. Only floats can have one, which Vectors applies.
	Activation simd.Activation
	Alpha      float32
	Vectors    *simd.Table
}

// Multiply computes a product on the host's threads.
func (l *Layer) Multiply(ctx *fallback.OpKernelContext, a Operand, out Output) error {
	if l.ones != nil {
		if err := l.sumRows(ctx, a); err != nil {
			return err
		}
	}
	ctx.CountFlops(2 * int64(len(a.Rows)) * int64(l.Depth()) * int64(l.Cols))
	out.Stride = l.Cols
	job := productJob{l, a, out, newSplit(len(a.Rows), l.Layout, ctx.Host().Threads())}
	rows := float64(len(a.Rows))
	weights := float64(len(l.Data))
	cost := max(rows*weights/l.Kernels.MacsPerNanosecond, weights*readCost) + rows*float64(l.Cols)*storeCost
	tasks := job.blocks * job.groups
	return fallback.Parallel(ctx, tasks, cost/float64(tasks), job)
}

// sumRows gives each row the sum with which the weights' zero points are taken out.
func (l *Layer) sumRows(ctx *fallback.OpKernelContext, a Operand) error {
	sums, err := fallback.Scratch[int32](ctx, len(a.Rows))
	if err != nil {
		return err
	}
	if err := l.ones.Multiply(ctx, a, Output{Destination: qmatrix.Destination{Sums: sums}}); err != nil {
		return err
	}
	for i, sum := range sums {
		a.Rows[i].Sum = sum
	}
	return nil
}

// split cuts a product into blocks of whole tiles, and groups of panels.
type split struct {
	tiles, blocks, groups int
	// isGroupMajor gives each thread its own weights, rather than its own rows.
	isGroupMajor bool
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }

func newSplit(rows int, layout qmatrix.Layout, threads int) split {
	panels := layout.Panels()
	s := split{tiles: ceilDiv(rows, qmatrix.TileRows), blocks: ceilDiv(rows, blockRows)}
	s.groups = ceilDiv(panels, max(groupBytes/layout.PanelBytes(), 1))
	s.isGroupMajor = panels*layout.PanelBytes() > cachedBytes || rows < blockRows && rows < layout.Cols
	if threads == 1 {
		return s
	}
	wanted := tasksPerThread * threads
	enough := func(have, others, most int) int {
		return min(ceilDiv(max(have, ceilDiv(wanted, others)), threads)*threads, most)
	}
	if s.isGroupMajor {
		s.groups = enough(s.groups, s.blocks, panels)
		s.blocks = min(max(s.blocks, ceilDiv(wanted, s.groups)), s.tiles)
	} else {
		s.blocks = enough(s.blocks, s.groups, s.tiles)
	}
	return s
}

// share returns the items of one of several nearly equal parts.
func share(items, parts, part int) (lo, hi int) {
	size, larger := items/parts, items%parts
	return part*size + min(part, larger), (part+1)*size + min(part+1, larger)
}

type productJob struct {
	layer *Layer
	a     Operand
	out   Output
	split
}

func (j productJob) Run(_, lo, hi int) {
	for task := lo; task < hi; task++ {
		if j.isGroupMajor {
			j.multiply(task%j.blocks, task/j.blocks)
		} else {
			j.multiply(task/j.groups, task%j.groups)
		}
	}
}

func (j *productJob) multiply(block, group int) {
	l := j.layer
	firstTile, endTile := share(j.tiles, j.blocks, block)
	rows := j.a.Rows[firstTile*qmatrix.TileRows : min(endTile*qmatrix.TileRows, len(j.a.Rows))]
	firstPanel, endPanel := share(len(l.columns), j.groups, group)
	firstCol := firstPanel * qmatrix.PanelCols
	cols := min(endPanel*qmatrix.PanelCols, l.Cols) - firstCol
	tile := qmatrix.Tile{
		A: j.a.data, Rows: rows, Taps: j.a.taps, Steps: l.Steps(),
		B: l.Data[firstPanel*l.PanelBytes() : endPanel*l.PanelBytes()], Columns: l.columns[firstPanel:endPanel],
		Destination: j.out.From(firstTile*qmatrix.TileRows*l.Cols + firstCol), Bounds: j.out.Bounds, ResidualScale: j.out.ResidualScale,
	}
	if l.ones != nil {
		tile.ZeroPoints = 1
	}
	j.planPrefetch(&tile, firstTile)
	l.Kernels.Multiply(l.Form, &tile, cols)
	if j.out.Activation != simd.Identity {
		j.out.Vectors.Activate(j.out.Activation, j.out.Alpha, tile.Floats, len(rows), cols, l.Cols)
	}
}

// planPrefetch makes the tiles that read a group fetch the next one between them. A lone tile reads no weight twice,
// and so fetches just ahead of itself.
func (j *productJob) planPrefetch(tile *qmatrix.Tile, firstTile int) {
	const stepBytes, lead = qmatrix.StepDepth * qmatrix.PanelCols, 2048
	switch {
	case j.tiles == 1:
		tile.Prefetch = lead
		tile.PrefetchStep = stepBytes
	case j.isGroupMajor:
		tile.Prefetch = len(tile.B) + len(tile.B)/j.tiles*firstTile
		tile.PrefetchStep = ceilDiv(stepBytes, j.tiles)
	}
}
