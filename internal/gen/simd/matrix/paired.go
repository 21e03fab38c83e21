package main

import (
	"fmt"

	"github.com/kfrt/kfrt/internal/gen/simd/machine"
)

// These are as in package matrix, which explains the method.
const (
	pairedHeight, pairedWidth, octet = 4, 2, 8
	prefetchLines                    = 3
	balancedRowBytes                 = 16
)

func pairedKernels(m *machine.Machine) string {
	var d dispatcher
	for rows := 1; rows <= pairedHeight; rows++ {
		d.add(rows, kernel(m, fmt.Sprintf("pairedTile%d", rows), "pairedPass", func(args arguments) {
			(&pairedTile{results: results{arguments: args, rows: rows, width: pairedWidth}}).generate()
		}))
	}
	kernel(m, "balance", "balancing", balance)
	return d.source("pairedTile"+m.Name, "pairedPass")
}

// pairedTile generates the product of a few balanced rows with a panel.
type pairedTile struct {
	results
	// first points at the balancedRow of the tile's first row.
	first                        machine.Reg
	a, b, prefetch, prefetchStep machine.Reg
}

func (t *pairedTile) rowField(i int, name string) machine.Mem {
	return machine.Field(t.first, "balancedRow", name).Plus(i * balancedRowBytes)
}

func (t *pairedTile) eachPlacedRow(operand string, visit func(i int, row machine.Mem)) {
	m := t.m
	m.Scope(func() {
		base, at := t.load(operand), m.Reg()
		for i := range t.rows {
			m.Set(at, t.rowField(i, "At"))
			visit(i, machine.At(base, 0).Indexed(at, floatBytes))
		}
	})
}

func (t *pairedTile) generate() {
	m := t.m
	t.sums, t.eachRow = m.Vec(t.rows*t.width), t.eachPlacedRow
	t.first, t.prefetch, t.prefetchStep = t.load("Rows"), t.load("B"), t.load("PrefetchStep")
	m.AddInt(t.prefetch, t.prefetch, t.field("Prefetch"))
	tileA := t.load("A")
	m.Repeat(t.load("Count"), func() {
		m.Scope(t.start)
		m.Scope(func() {
			t.a, t.b = m.LoadInt(tileA), t.load("B")
			t.accumulate()
		})
		m.Scope(t.unscale)
		m.Scope(t.finish)
		m.Advance(tileA, t.field("AStep"))
		m.AddInt(t.first, t.first, machine.Imm(pairedHeight*balancedRowBytes))
	})
}

// start sets the sums to what cancels the surplus of the pairs.
func (t *pairedTile) start() {
	m := t.m
	started := m.Label("started")
	m.If(m.LoadInt(t.length("Deficit")), machine.Greater, machine.Imm(0), func() {
		columns := m.Load(t.width, machine.At(t.load("Deficit"), 0))
		for i := range t.rows {
			m.Sub(t.row(t.sums, i), columns, machine.Splat(t.rowField(i, "Surplus")))
		}
		m.Jump(started)
	})
	m.Move(t.sums, machine.Const(0))
	m.Mark(started)
	t.prefetchRows()
}

func (t *pairedTile) accumulate() {
	m := t.m
	left := t.load("PairedOctets")
	if t.rows == pairedHeight {
		m.If(t.prefetchStep, machine.LessEqual, machine.Imm(cacheLine), func() {
			m.While(left, machine.GreaterEqual, machine.Imm(2), func() {
				t.octets(2, 1, t.pairedOctet)
				m.SubInt(left, left, machine.Imm(2))
			})
		})
	}
	m.If(left, machine.Greater, machine.Imm(0), func() { m.Repeat(left, func() { t.octets(1, prefetchLines, t.pairedOctet) }) })
	repeat := func(field string, body func()) {
		m.Set(left, t.field(field))
		m.If(left, machine.Greater, machine.Imm(0), func() { m.Repeat(left, body) })
	}
	repeat("PlainOctets", func() { t.octets(1, prefetchLines, t.plainOctet) })
	repeat("Singles", func() {
		t.single(0)
		m.Advance(t.a, machine.Imm(1))
		m.Advance(t.b, machine.Imm(t.width*m.Lanes))
	})
}

// octets takes some, and prefetches that many lines for each.
func (t *pairedTile) octets(count, lines int, steps func(k int)) {
	m := t.m
	for i := range count {
		steps(i * octet)
		for line := range lines {
			m.Prefetch(machine.At(t.prefetch, line*cacheLine), machine.L2)
		}
		m.AddInt(t.prefetch, t.prefetch, t.prefetchStep)
	}
	m.Advance(t.a, machine.Imm(count*octet*pairedHeight))
	m.Advance(t.b, machine.Imm(count*octet*t.width*m.Lanes))
}

func (t *pairedTile) pairedOctet(k int) {
	t.pair(k, t.m.Add, t.m.MulAdd)
	t.single(k + 2)
	t.single(k + 3)
	t.pair(k+4, t.m.Sub, t.m.NegMulAdd)
	t.single(k + 6)
	t.single(k + 7)
}

func (t *pairedTile) plainOctet(k int) {
	for i := range octet {
		t.single(k + i)
	}
}

func (t *pairedTile) element(row, k int) machine.Operand {
	return machine.Splat(machine.At(t.a, ((k/octet*pairedHeight+row)*octet+k%octet)*floatBytes))
}

func (t *pairedTile) loadRow(k int) machine.Vec {
	return t.m.Load(t.width, machine.At(t.b, k*t.width*t.m.Bytes()))
}

func (t *pairedTile) single(k int) {
	bRow := t.loadRow(k)
	defer t.m.Free(bRow)
	for i := range t.rows {
		t.m.MulAdd(t.row(t.sums, i), bRow, t.element(i, k), t.row(t.sums, i))
	}
}

func (t *pairedTile) pair(k int, combine machine.BinaryOp, accumulate func(dst, a machine.Vec, b, c machine.Operand)) {
	m := t.m
	b0, b1 := t.loadRow(k), t.loadRow(k+1)
	a0, a1, left, right := m.Vec(1), m.Vec(1), m.Vec(1), m.Vec(1)
	defer m.Free(b0, b1, a0, a1, left, right)
	for i := range t.rows {
		m.Move(a0, t.element(i, k))
		m.Move(a1, t.element(i, k+1))
		for w := range t.width {
			sum := t.row(t.sums, i).At(w)
			combine(left, a0, b1.At(w))
			combine(right, a1, b0.At(w))
			accumulate(sum, left, right, sum)
		}
	}
}

func (t *pairedTile) unscale() {
	m := t.m
	bias := m.Load(t.width, machine.At(t.load("Bias"), 0))
	for i := range t.rows {
		m.MulAdd(t.row(t.sums, i), t.row(t.sums, i), machine.Splat(t.rowField(i, "Unscale")), bias)
	}
}
