package main

import (
	"math"

	"github.com/kfrt/kfrt/internal/gen/simd/machine"
)

// accumulators is how many independent vectors hide the latency of a fold along a row.
const accumulators = 4

// columnWidths are the widths of loops that fold down columns, where each vector is one chain.
var columnWidths = []int{8, 4, 2}

// monoid is an associative operator and its identity.
type monoid struct {
	op       machine.BinaryOp
	identity machine.Bits
	weight   weight
}

func (g *generator) sum() monoid { return monoid{g.Add, machine.Const(0), light} }

func (g *generator) reductions() {
	largest := monoid{g.Max, machine.Const(math.Inf(-1)), bitwise}
	smallest := monoid{g.Min, machine.Const(math.Inf(1)), bitwise}
	g.reduction("sum", g.sum())
	g.reduction("max", largest)
	g.reduction("min", smallest)
	g.taps("sumTaps", g.sum(), true)
	g.taps("maxTaps", monoid{op: g.MaxOverNaN, weight: bitwise}, false)
	g.addRows()

	g.routine("dot", "func(a, b *float32, count int) (result float32)", func() {
		g.FlushDenormals()
		a, b := g.intArg("a"), g.intArg("b")
		g.StoreFirst(g.Arg("result"), g.foldSweep(g.sum(), g.Arg("count"), func(s machine.Step, sums machine.Vec) {
			g.MulAdd(sums, g.Load(s.Width, s.At(a)), s.At(b), sums)
		}))
	})
	g.routine("dotRows", "func(dst, matrix, vector *float32, rows, cols, stride int)", func() {
		g.FlushDenormals()
		dst, matrix, vector := g.intArg("dst"), g.intArg("matrix"), g.intArg("vector")
		cols, stride := g.intArg("cols"), g.intArg("stride")
		g.Repeat(g.intArg("rows"), func() {
			g.StoreFirst(machine.At(dst, 0), g.foldSweep(g.sum(), cols, func(s machine.Step, sums machine.Vec) {
				g.MulAdd(sums, g.Load(s.Width, s.At(matrix)), s.At(vector), sums)
			}))
			g.Advance(dst, machine.Imm(1))
			g.Advance(matrix, stride)
		})
	})
}

// foldSweep sweeps count elements, which step folds into partial results, and allocates and returns
// the total in every lane.
func (g *generator) foldSweep(m monoid, count machine.Int, step func(s machine.Step, partial machine.Vec)) machine.Vec {
	partial := g.Load(accumulators, m.identity)
	g.Sweep(count, []int{accumulators}, func(s machine.Step) { step(s, partial[:s.Width]) })
	defer g.Free(partial[1:])
	return g.Fold(m.op, partial)
}

// foldRow allocates and returns the fold of count elements at src, in every lane.
func (g *generator) foldRow(m monoid, src machine.Reg, count machine.Int) machine.Vec {
	return g.foldSweep(m, count, func(s machine.Step, partial machine.Vec) {
		if s.Tail == nil || m.identity == 0 {
			m.op(partial, partial, s.At(src))
			return
		}
		x := g.Load(s.Width, s.At(src))
		g.Fill(x, s.Tail, m.identity)
		m.op(partial, partial, x)
	})
}

func (g *generator) reduction(name string, m monoid) {
	g.routine(name+"All", "func(src *float32, count int) (result float32)", func() {
		g.start(m.weight)
		g.StoreFirst(g.Arg("result"), g.foldRow(m, g.intArg("src"), g.Arg("count")))
	})
	g.routine(name+"Rows", "func(dst, src *float32, rows, cols int)", func() {
		g.start(m.weight)
		dst, src, cols := g.intArg("dst"), g.intArg("src"), g.intArg("cols")
		g.Repeat(g.intArg("rows"), func() {
			g.StoreFirst(machine.At(dst, 0), g.foldRow(m, src, cols))
			g.Advance(dst, machine.Imm(1))
			g.Advance(src, cols)
		})
	})
	g.routine(name+"Columns", "func(acc, src *float32, rows, cols, stride int)", func() {
		g.start(m.weight)
		acc, src, stride := g.intArg("acc"), g.intArg("src"), g.intArg("stride")
		g.Sweep(g.Arg("cols"), columnWidths, func(s machine.Step) {
			partial, row := g.Load(s.Width, m.identity), g.LoadInt(src)
			g.Advance(row, s.Index)
			g.Repeat(g.intArg("rows"), func() {
				m.op(partial, partial, machine.At(row, 0).Masked(s.Tail))
				g.Advance(row, stride)
			})
			m.op(partial, partial, s.At(acc))
			g.Store(s.At(acc), partial)
		})
	})
}

// taps generates a fold over a window. If scaled is set, alpha multiplies the result. Otherwise the fold starts from it.
func (g *generator) taps(field string, m monoid, scaled bool) {
	const tapBytes = 8
	g.routine(field, "func(dst, src *float32, taps *int, tapCount, pixels, channels, step int, alpha float32)", func() {
		g.start(m.weight)
		dst, src, taps, alpha := g.intArg("dst"), g.intArg("src"), g.intArg("taps"), g.floatArg("alpha")
		var start machine.Operand = alpha
		if scaled {
			start = m.identity
		}
		g.Repeat(g.intArg("pixels"), func() {
			g.Sweep(g.Arg("channels"), columnWidths, func(s machine.Step) {
				partial, left := g.Load(s.Width, start), g.intArg("tapCount")
				g.Repeat(left, func() {
					tap := g.LoadInt(machine.At(taps, -tapBytes).Indexed(left, tapBytes))
					g.AddInt(tap, tap, s.Index)
					g.Address(tap, machine.At(src, 0).Indexed(tap, floatBytes))
					m.op(partial, partial, machine.At(tap, 0).Masked(s.Tail))
				})
				if scaled {
					g.Mul(partial, partial, alpha)
				}
				g.Store(s.At(dst), partial)
			})
			g.Advance(dst, g.Arg("channels"))
			g.Advance(src, g.Arg("step"))
		})
	})
}

// addRows loops over the rows innermost and without a branch, so that the cache misses of many overlap.
func (g *generator) addRows() {
	const offsetBytes = 8
	g.routine("addRows", "func(dst, src, weights *float32, to, from *int, rows, cols int)", func() {
		g.FlushDenormals()
		dst, src, weights, to, from := g.intArg("dst"), g.intArg("src"), g.intArg("weights"), g.intArg("to"), g.intArg("from")
		g.Sweep(g.Arg("cols"), columnWidths, func(s machine.Step) {
			row := g.LoadInt(machine.Imm(0))
			locate := func(base, offsets machine.Reg) machine.Mem {
				at := g.LoadInt(machine.At(offsets, 0).Indexed(row, offsetBytes))
				g.AddInt(at, at, s.Index)
				return machine.At(base, 0).Indexed(at, floatBytes).Masked(s.Tail)
			}
			g.While(row, machine.Less, g.Arg("rows"), func() {
				sumAt, termAt := locate(dst, to), locate(src, from)
				weight := g.Load(1, machine.Splat(machine.At(weights, 0).Indexed(row, floatBytes)))
				sum := g.Load(s.Width, sumAt)
				for i := range sum {
					g.MulAdd(sum[i:i+1], weight, g.Nth(termAt, i), sum[i:i+1])
				}
				g.Store(sumAt, sum)
				g.AddInt(row, row, machine.Imm(1))
			})
		})
	})
}
