package gemm

import (
	"math/bits"

	"github.com/klauspost/cpuid/v2"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/matrix"
)

// CacheFloats is the size of one core's second-level cache, kept within what the blocking was made for.
var CacheFloats = min(max(cpuid.CPU.Cache.L2, 512<<10), 2<<20) / 4

// MaxDepth returns how many rows of a panel one pass over a block of rows uses: an eighth of the cache,
// which leaves room for the rows and for the next panel.
func MaxDepth(k *matrix.Kernels) int { return min(CacheFloats/8/(k.PanelVectors()*k.Lanes), 2048) }

const (
	// minBlockRows reuses a panel often enough to hide fetching it, and maxBlockRows keeps a call of the
	// assembly short and its result in the cache for the activation.
	minBlockRows, maxBlockRows = 48, 192
	// minSharedRows is the smallest block that is made only to occupy more threads.
	minSharedRows = 12
	// ownRows is enough rows for a thread to fetch all the weights without waiting. Threads that keep to their
	// own rows pass nothing between their caches from one layer to the next.
	ownRows = 32
	// tasksPerThread bounds the time that threads wait for the last task.
	tasksPerThread = 4
)

// Split cuts a product into tasks, each one block of rows by one panel.
type Split struct {
	Rows, Blocks, Panels int
	// isPanelMajor gives each thread its own panels, rather than its own rows.
	isPanelMajor bool
	// tileShift makes the rows of each block but the last a multiple of 1<<tileShift.
	tileShift uint8
}

// Width returns among how many threads to share a product of that size now.
func Width(ctx *fallback.OpKernelContext, k *matrix.Kernels, rows, depth, cols int) int {
	return ctx.Host().Width(Split{Rows: rows, Blocks: 1, Panels: 1}.Cost(k, depth, cols))
}

// NewSplit plans a product of rows by depth with weights of that many columns and panels. Each thread gets
// its own rows if there are enough, and otherwise its own panels.
func NewSplit(rows, depth, cols, panels, threads int) Split {
	blockRows := min(max(CacheFloats/2/max(depth, 1), minBlockRows), maxBlockRows)
	s := Split{Rows: rows, Blocks: max((rows+blockRows/4)/blockRows, 1), Panels: panels}
	if threads == 1 {
		return s
	}
	s.isPanelMajor = s.Blocks == 1 && rows <= cols && rows < ownRows*threads
	if s.isPanelMajor && (panels%threads == 0 || panels >= tasksPerThread*threads) {
		return s
	}
	wanted := max(s.Blocks, (tasksPerThread*threads+panels-1)/panels)
	wanted = (wanted + threads - 1) / threads * threads
	s.Blocks = max(s.Blocks, min(wanted, rows/minSharedRows))
	return s
}

// Tasks returns the count of tasks.
func (s Split) Tasks() int { return s.Blocks * s.Panels }

// Task returns the block and the panel of a task.
func (s Split) Task(task int) (block, panel int) {
	if s.isPanelMajor {
		return task % s.Blocks, task / s.Blocks
	}
	return task / s.Panels, task % s.Panels
}

// Block returns the rows of a block.
func (s Split) Block(block int) (lo, hi int) {
	size, larger := s.tiles()/s.Blocks, s.tiles()%s.Blocks
	lo, hi = block*size+min(block, larger), (block+1)*size+min(block+1, larger)
	return lo << s.tileShift, min(hi<<s.tileShift, s.Rows)
}

// BlockRows returns the size of the largest block.
func (s Split) BlockRows() int { return (s.tiles() + s.Blocks - 1) / s.Blocks << s.tileShift }

func (s Split) tiles() int { return (s.Rows + 1<<s.tileShift - 1) >> s.tileShift }

// inWholeTiles moves the edges of the blocks to those of paired tiles, of which a short one takes as long as a full one.
func (s Split) inWholeTiles() Split {
	s.tileShift = uint8(bits.TrailingZeros(matrix.PairedHeight))
	s.Blocks = min(s.Blocks, s.tiles())
	return s
}

// Cost returns the nanoseconds of one task, for a product of that depth and that many columns in all.
func (s Split) Cost(k *matrix.Kernels, depth, cols int) float64 {
	const storeDepth = 8 // what storing a result costs, in steps along the depth
	return 2 * float64(s.Rows) * float64(depth+storeDepth) * float64(k.Padded(cols)) / k.FlopsPerNanosecond / float64(s.Tasks())
}
