package main

import "github.com/kfrt/kfrt/internal/gen/simd/machine"

// results is the sums of a tile, and the way in which they reach C.
type results struct {
	arguments
	rows, width int
	sums        machine.Vec
	// eachRow visits the tile's rows in C or the residual.
	eachRow func(operand string, visit func(i int, row machine.Mem))
}

func (t *results) row(sums machine.Vec, i int) machine.Vec { return sums[i*t.width : (i+1)*t.width] }

func (t *results) ifResidual(body func()) {
	t.m.Scope(func() { t.m.If(t.m.LoadInt(t.length("Residual")), machine.Greater, machine.Imm(0), body) })
}

// prefetchRows asks for the lines that finish will touch.
func (t *results) prefetchRows() {
	m := t.m
	fetch := func(_ int, row machine.Mem) {
		for offset := 0; offset < t.width*m.Bytes(); offset += cacheLine {
			m.Prefetch(row.Plus(offset), machine.L1)
		}
	}
	t.eachRow("C", fetch)
	t.ifResidual(func() { t.eachRow("Residual", fetch) })
}

// finish adds the residual, clamps and stores. Masks are free only on AVX-512, so the other instruction
// sets have a second version for whole vectors.
func (t *results) finish() {
	m := t.m
	lanes, done := t.load("Cols"), m.Label("stored")
	m.SubInt(lanes, lanes, machine.Imm((t.width-1)*m.Lanes))
	if m.ISA != machine.AVX512 {
		m.If(lanes, machine.Equal, machine.Imm(m.Lanes), func() {
			t.store(nil)
			m.Jump(done)
		})
	}
	t.store(m.Tail(lanes, 1))
	m.Mark(done)
}

func (t *results) store(tail *machine.Tail) {
	m := t.m
	eachVector := func(operand string, visit func(at machine.Mem, sum machine.Vec)) {
		t.eachRow(operand, func(i int, row machine.Mem) {
			sums, last := t.row(t.sums, i), t.width-1
			if last > 0 {
				visit(row, sums[:last])
			}
			visit(row.Plus(last*m.Bytes()).Masked(tail), sums[last:])
		})
	}
	t.ifResidual(func() { eachVector("Residual", func(at machine.Mem, sum machine.Vec) { m.Add(sum, sum, at) }) })
	t.clamp(t.sums)
	eachVector("C", m.Store)
}
