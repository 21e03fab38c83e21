package main

import (
	"fmt"

	"github.com/kfrt/kfrt/internal/gen/simd/machine"
)

// tileHeights gives the most rows of a tile that is 1, 2, ... vectors wide. The registers hold the
// accumulators, a row of B and, on NEON, a vector from each row of A.
var tileHeights = map[machine.ISA][]int{
	machine.AVX512: {8, 8, 8, 6},
	machine.AVX2:   {8, 6, 4},
	machine.NEON:   {8, 8, 6, 5},
}

// These space the variants' numbers, and bound the tiles of 16-bit weights, as in package matrix.
const heightsPerWidth, variantsPerFormat, narrowRows = 16, 128, 4

// minHalvedDepth is the depth from which one row reads the two halves of a panel at once. A core fetches two streams
// from memory a quarter faster than one, on Zen 3. Shallower weights tend to be in a cache, where one is faster.
const minHalvedDepth = 384

// format is the type of B's elements, as package matrix numbers them.
type format int

const (
	single format = iota
	half
	bfloat16
)

func tiles(m *machine.Machine) string {
	var d dispatcher
	for i, most := range tileHeights[m.ISA] {
		for rows := 1; rows <= most; rows++ {
			for f, prefix := range []string{single: "tile", half: "halfTile", bfloat16: "bfloat16Tile"} {
				// Memory limits the products of 16-bit weights, so AVX-512 uses those of AVX2.
				if format(f) != single && (rows > narrowRows || m.ISA == machine.AVX512) {
					continue
				}
				width := i + 1
				name := kernel(m, fmt.Sprintf("%s%dx%d", prefix, rows, width*m.Lanes), "Tile", func(args arguments) {
					(&tile{results: results{arguments: args, rows: rows, width: width}, format: format(f)}).generate()
				})
				d.add(f*variantsPerFormat+width*heightsPerWidth+rows, name)
			}
		}
	}
	return d.source("tile"+m.Name, "Tile") + fmt.Sprintf("var tileHeights%s = %#v\n", m.Name, tileHeights[m.ISA])
}

// tile generates the product of a few rows of A with a panel of B, whose sums stay in registers.
type tile struct {
	results
	format format
	// The start of the current tile in each operand. The residual shares the offset into C.
	a, b, bias, cOffset machine.Mem
	prefetch            machine.Reg
}

func (t *tile) generate() {
	m := t.m
	local := func(value machine.Int) machine.Mem {
		at := m.Local(8)
		m.Scope(func() { m.StoreInt(at, m.LoadInt(value)) })
		return at
	}
	t.a, t.b, t.bias, t.cOffset = local(t.field("A")), local(t.field("B")), local(t.field("Bias")), local(machine.Imm(0))
	t.sums, t.eachRow = m.Vec(t.rows*t.width), t.eachStridedRow
	t.prefetch = t.load("B")
	m.AddInt(t.prefetch, t.prefetch, t.field("Prefetch"))
	m.Repeat(t.load("Count"), func() {
		m.Scope(t.start)
		m.Scope(t.accumulate)
		m.Scope(t.finish)
		for _, operand := range []struct {
			at   machine.Mem
			step string
		}{{t.a, "AStep"}, {t.b, "BStep"}, {t.bias, "BiasStep"}, {t.cOffset, "CStep"}} {
			m.Scope(func() {
				pointer := m.LoadInt(operand.at)
				m.Advance(pointer, t.field(operand.step))
				m.StoreInt(operand.at, pointer)
			})
		}
	})
}

func (t *tile) eachStridedRow(operand string, visit func(i int, row machine.Mem)) {
	m := t.m
	m.Scope(func() {
		pointer, stride := t.load(operand), t.bytes("CStride")
		m.AddInt(pointer, pointer, t.cOffset)
		for i := range t.rows {
			if i > 0 {
				m.AddInt(pointer, pointer, stride)
			}
			visit(i, machine.At(pointer, 0))
		}
	})
}

// start loads the bias, and asks for the lines that finish will touch.
func (t *tile) start() {
	m := t.m
	m.Move(t.row(t.sums, 0), machine.At(m.LoadInt(t.bias), 0))
	for i := 1; i < t.rows; i++ {
		m.Move(t.row(t.sums, i), t.row(t.sums, 0))
	}
	t.prefetchRows()
}

// accumulate runs over the taps, and over the depth of each.
func (t *tile) accumulate() {
	m := t.m
	w := &depthWalk{tile: t, b: m.LoadInt(t.b), bStride: t.bytes("BStride"), aStride: t.bytes("AStride"), prefetchStep: t.load("PrefetchStep")}
	if t.rows > 3 {
		w.aStride3 = m.Reg()
		m.Address(w.aStride3, machine.At(w.aStride, 0).Indexed(w.aStride, 2))
	}
	// One row has too few sums to hide the latency of a multiply-add, so it keeps a second set.
	sets := []machine.Vec{t.sums}
	if t.rows == 1 {
		sets = append(sets, m.Load(t.width, machine.Const(0)))
	}
	unroll := max(len(sets), map[machine.ISA]int{machine.AVX2: 2, machine.NEON: 4}[m.ISA])

	tap, tapsLeft := t.load("Taps"), m.LoadInt(t.length("Taps"))
	m.Repeat(tapsLeft, func() {
		w.startTap(tap)
		m.AddInt(tap, tap, machine.Imm(8))
		left := t.load("Depth")
		isOneRowOnAVX2 := t.rows == 1 && m.ISA == machine.AVX2
		if isOneRowOnAVX2 {
			m.If(left, machine.GreaterEqual, machine.Imm(minHalvedDepth), func() { m.Scope(func() { w.halves(sets, left) }) })
		}
		if unroll > 1 {
			m.While(left, machine.GreaterEqual, machine.Imm(unroll), func() {
				if isOneRowOnAVX2 {
					w.twoSteps(sets)
				} else {
					w.steps(sets, unroll)
				}
				m.SubInt(left, left, machine.Imm(unroll))
			})
		}
		m.If(left, machine.Greater, machine.Imm(0), func() {
			loop := m.Label("depth")
			if unroll == 1 {
				m.MarkAligned(loop)
			} else {
				m.Mark(loop)
			}
			m.Scope(func() { w.steps(sets, 1) })
			m.CountDown(left, loop)
		})
	})
	for _, extra := range sets[1:] {
		m.Add(t.sums, t.sums, extra)
	}
}

// depthWalk holds the registers that move along the depth. Each base in A reaches four rows.
type depthWalk struct {
	*tile
	bases                                       []machine.Reg
	aStride, aStride3, b, bStride, prefetchStep machine.Reg
}

func (w *depthWalk) startTap(tap machine.Reg) {
	m := w.m
	first := m.LoadInt(w.a)
	m.Advance(first, machine.At(tap, 0))
	w.bases = []machine.Reg{first}
	if w.rows > 4 {
		w.bases = append(w.bases, m.Reg())
		m.Address(w.bases[1], machine.At(first, 0).Indexed(w.aStride, 4))
	}
}

func (w *depthWalk) element(row, k int) machine.Mem {
	at := machine.At(w.bases[row/4], k*floatBytes)
	switch row % 4 {
	case 1, 2:
		return at.Indexed(w.aStride, row%4)
	case 3:
		return at.Indexed(w.aStride3, 1)
	default:
		return at
	}
}

// fetchAhead prefetches as much as half a row of B, so that two tiles fetch a panel between them.
func (w *depthWalk) fetchAhead() {
	for offset := 0; offset < w.width*w.m.Bytes()/2; offset += cacheLine {
		w.m.Prefetch(machine.At(w.prefetch, offset), machine.L2)
	}
	w.m.AddInt(w.prefetch, w.prefetch, w.prefetchStep)
}

// halves sums each half of the depth into a set, and leaves an odd step.
func (w *depthWalk) halves(sets []machine.Vec, left machine.Reg) {
	m := w.m
	half, steps, gap := m.Reg(), m.Reg(), m.Reg()
	m.ShiftRight(half, left, 1)
	m.AndInt(left, left, machine.Imm(1))
	m.MulInt(gap, half, w.bStride)
	m.Set(steps, half)
	m.Repeat(steps, func() {
		w.addRow(sets[0], w.element(0, 0), machine.At(w.b, 0))
		w.addRow(sets[1], w.element(0, 0).Indexed(half, floatBytes), machine.At(w.b, 0).Indexed(gap, 1))
		m.AddInt(w.b, w.b, w.bStride)
		m.Advance(w.bases[0], machine.Imm(1))
	})
	m.AddInt(w.b, w.b, gap)
	m.Advance(w.bases[0], half)
}

// addRow adds a multiple of a row of B to the sums. Such a product waits for B, and the fewer instructions it takes, the further
// ahead a core loads.
func (w *depthWalk) addRow(sums machine.Vec, factor, row machine.Mem) {
	m := w.m
	m.Scope(func() {
		var bRow machine.Operand = row
		if w.format != single {
			widened := m.Vec(w.width)
			w.loadRow(widened, row)
			bRow = widened
		}
		m.MulAdd(sums, m.Load(1, machine.Splat(factor)), bRow, sums)
	})
}

// twoSteps is steps for one row on AVX2.
func (w *depthWalk) twoSteps(sets []machine.Vec) {
	m := w.m
	w.addRow(sets[0], w.element(0, 0), machine.At(w.b, 0))
	w.addRow(sets[1], w.element(0, 1), machine.At(w.b, 0).Indexed(w.bStride, 1))
	m.Address(w.b, machine.At(w.b, 0).Indexed(w.bStride, 2))
	m.Advance(w.bases[0], machine.Imm(2))
}

func (w *depthWalk) loadRow(bRow machine.Vec, at machine.Mem) {
	switch w.format {
	case single:
		w.m.Move(bRow, at)
	case half:
		w.m.LoadNarrow(machine.Float16, bRow, at)
	case bfloat16:
		w.m.LoadNarrow(machine.Uint16, bRow, at)
		w.m.ShiftBitsLeft(bRow, bRow, 16)
	}
}

// steps multiplies count columns of A by as many rows of B.
func (w *depthWalk) steps(sets []machine.Vec, count int) {
	m := w.m
	var columns machine.Vec
	if m.ByLane && count == m.Lanes {
		columns = m.Vec(w.rows)
		for i := range w.rows {
			m.Move(columns.At(i), w.element(i, 0))
		}
	}
	bRow := m.Vec(w.width)
	for k := range count {
		w.loadRow(bRow, machine.At(w.b, 0))
		m.AddInt(w.b, w.b, w.bStride)
		w.fetchAhead()
		for i := range w.rows {
			if sums := w.row(sets[k%len(sets)], i); columns != nil {
				m.MulAddLane(sums, bRow, columns.At(i), k)
			} else {
				m.MulAdd(sums, bRow, machine.Splat(w.element(i, k)), sums)
			}
		}
	}
	for _, base := range w.bases {
		m.Advance(base, machine.Imm(count))
	}
}
