package gemm

import "github.com/kfrt/kfrt/fallback"

// WorkerMemory is scratch for each thread, which remembers which part of the work it was last filled for.
type WorkerMemory struct {
	floats []float32
	each   int
	holds  []int
}

// intsPerLine keeps the threads' notes on different cache lines.
const intsPerLine = 16

// NewWorkerMemory gives each thread that many floats, until Compute returns.
func NewWorkerMemory(ctx *fallback.OpKernelContext, each int) (m WorkerMemory, err error) {
	const floatsPerLine = 16
	threads := ctx.Host().Cores()
	m.each = (each + floatsPerLine - 1) &^ (floatsPerLine - 1)
	if m.floats, err = fallback.Scratch[float32](ctx, threads*m.each); err == nil {
		m.holds, err = fallback.Scratch[int](ctx, threads*intsPerLine)
		clear(m.holds)
	}
	return m, err
}

// Of returns a worker's floats.
func (m *WorkerMemory) Of(worker int) []float32 { return m.floats[worker*m.each:][:m.each] }

// Claim notes that a worker's memory is for a part, and reports whether it has yet to be filled.
func (m *WorkerMemory) Claim(worker, part int) bool {
	note := &m.holds[worker*intsPerLine]
	isNew := *note != part+1
	*note = part + 1
	return isNew
}
