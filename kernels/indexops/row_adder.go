package indexops

import "github.com/kfrt/kfrt/internal/simd"

const rowsPerBatch = 256

// rowAdder adds weighted rows of one matrix to rows of another. It collects them, because a call for one short row costs
// more than its arithmetic.
type rowAdder struct {
	vector       *simd.Table
	dst, src     []float32
	width, count int
	to, from     [rowsPerBatch]int
	weights      [rowsPerBatch]float32
}

// begin clears dst.
func (a *rowAdder) begin(vector *simd.Table, dst, src []float32, width int) {
	clear(dst)
	a.vector, a.dst, a.src, a.width, a.count = vector, dst, src, width, 0
}

func (a *rowAdder) add(to, from int, weight float32) {
	if a.count == rowsPerBatch {
		a.flush()
	}
	i := a.count
	a.to[i], a.from[i], a.weights[i] = to*a.width, from*a.width, weight
	a.count++
}

func (a *rowAdder) flush() {
	a.vector.AddRows(a.dst, a.src, a.weights[:a.count], a.to[:], a.from[:], a.width)
	a.count = 0
}

// end adds the last rows, and lets go of the matrices.
func (a *rowAdder) end() {
	a.flush()
	a.dst, a.src = nil, nil
}
