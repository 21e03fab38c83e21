package main

import (
	"math"

	"github.com/kfrt/kfrt/internal/gen/simd/machine"
)

func (g *generator) layers() {
	g.routine("softmax", "func(dst, src *float32, rows, cols, stride int, scale float32)", g.softmax)
	g.routine("layerNorm", "func(dst, src, residual, gamma, beta *float32, rows, cols int, divisor, epsilon float32)", g.layerNorm)
	g.routine("lstmCell", "func(h, c, cPrev, gates *float32, count, stride int)", g.lstmCell)
	g.routine("gruCell", "func(h, hPrev, x, recurrent *float32, count, stride int)", g.gruCell)
}

// softmax makes each of its three passes over a group of rows before the next, so that the long
// latency of folding one row overlaps the work on the following rows.
func (g *generator) softmax() {
	const groupRows = 8
	g.FlushDenormals()
	dst, src, rows := g.intArg("dst"), g.intArg("src"), g.intArg("rows")
	cols, stride, scale := g.intArg("cols"), g.intArg("stride"), g.floatArg("scale")
	g.Mul(scale, scale, machine.Const(math.Log2E))
	perRow := g.Local(groupRows * floatBytes)

	g.While(rows, machine.Greater, machine.Imm(0), func() {
		group := g.LoadInt(machine.Imm(groupRows))
		g.SetIf(group, rows, rows, machine.Less, group)
		pass := func(body func(out, in machine.Reg, slot machine.Mem)) {
			g.Scope(func() {
				out, in, slot := g.LoadInt(dst), g.LoadInt(src), g.Reg()
				g.Address(slot, perRow)
				g.Repeat(g.LoadInt(group), func() {
					body(out, in, machine.At(slot, 0))
					g.Advance(out, stride)
					g.Advance(in, stride)
					g.Advance(slot, machine.Imm(1))
				})
			})
		}
		pass(func(_, in machine.Reg, slot machine.Mem) {
			// The maximum may drop a NaN, which reaches the sum all the same.
			largest := monoid{op: func(dst machine.Vec, a, b machine.Operand) { g.AtLeast(dst, b, a) }, identity: machine.Const(math.Inf(-1))}
			g.StoreFirst(slot, g.foldRow(largest, in, cols))
		})
		pass(func(out, in machine.Reg, slot machine.Mem) {
			g.StoreFirst(slot, g.exponentials(out, in, cols, g.Load(1, machine.Splat(slot)), scale))
		})
		pass(func(out, _ machine.Reg, slot machine.Mem) {
			reciprocal := g.Vec(1)
			g.Div(reciprocal, machine.Const(1), machine.Splat(slot))
			g.Sweep(cols, []int{accumulators}, func(s machine.Step) {
				x := g.Vec(s.Width)
				g.Mul(x, reciprocal, s.At(out))
				g.Store(s.At(out), x)
			})
		})
		g.SubInt(rows, rows, group)
		g.MulInt(group, group, stride)
		g.Advance(dst, group)
		g.Advance(src, group)
	})
}

// exponentials stores 2^((x-largest)*scale) for a row, and allocates and returns their sum.
func (g *generator) exponentials(out, in, cols machine.Reg, largest, scale machine.Vec) machine.Vec {
	width := g.unroll(5)
	sums := g.Load(width, machine.Const(0))
	g.Sweep(cols, []int{width}, func(s machine.Step) {
		x := g.Load(s.Width, s.At(in))
		g.Sub(x, x, largest)
		g.Mul(x, x, scale)
		g.Exp2NonPositive(x)
		g.Store(s.At(out), x)
		g.Fill(x, s.Tail, machine.Const(0))
		g.Add(sums[:s.Width], sums[:s.Width], x)
	})
	return g.Fold(g.Add, sums)
}

// layerNorm takes the variance around the mean, in a pass of its own, since E[x²]-E[x]² cancels.
func (g *generator) layerNorm() {
	g.FlushDenormals()
	dst, src, residual := g.intArg("dst"), g.intArg("src"), g.intArg("residual")
	gamma, beta, cols := g.intArg("gamma"), g.intArg("beta"), g.intArg("cols")
	divisor, epsilon := g.floatArg("divisor"), g.floatArg("epsilon")
	g.Repeat(g.intArg("rows"), func() {
		row, mean := g.LoadInt(src), g.Vec(1)
		g.If(residual, machine.Equal, machine.Imm(0), func() { g.Div(mean, g.foldRow(g.sum(), src, cols), divisor) })
		g.If(residual, machine.NotEqual, machine.Imm(0), func() {
			total := g.foldSweep(g.sum(), cols, func(s machine.Step, sums machine.Vec) {
				x := g.Load(s.Width, s.At(src))
				g.Add(x, x, s.At(residual))
				g.Store(s.At(dst), x)
				g.Add(sums, sums, x)
			})
			g.Div(mean, total, divisor)
			g.Set(row, dst)
			g.Advance(residual, cols)
		})
		centred := func(s machine.Step) machine.Vec {
			x := g.Load(s.Width, s.At(row))
			g.Sub(x, x, mean)
			return x
		}
		scale := g.foldSweep(g.sum(), cols, func(s machine.Step, sums machine.Vec) {
			x := centred(s)
			g.Fill(x, s.Tail, machine.Const(0))
			g.MulAdd(sums, x, x, sums)
		})
		g.Div(scale, scale, divisor)
		g.Add(scale, scale, epsilon)
		g.Sqrt(scale, scale)
		g.Div(scale, machine.Const(1), scale)
		g.Sweep(cols, []int{accumulators}, func(s machine.Step) {
			x, y := centred(s), g.Load(s.Width, s.At(beta))
			g.Mul(x, x, scale)
			g.MulAdd(y, x, s.At(gamma), y)
			g.Store(s.At(dst), y)
		})
		g.Advance(dst, cols)
		g.Advance(src, cols)
	})
}

// gatePointers returns the addresses of count arrays, which start at an argument and lie stride apart.
func (g *generator) gatePointers(argument string, count int) []machine.Reg {
	pointers := []machine.Reg{g.intArg(argument)}
	for i := range count - 1 {
		pointers = append(pointers, g.LoadInt(pointers[i]))
		g.Advance(pointers[i+1], g.Arg("stride"))
	}
	return pointers
}

// lstmCell updates all of c before any of h, which halves the length of its dependency chains.
func (g *generator) lstmCell() {
	g.FlushDenormals()
	h, c, cPrev, gates := g.intArg("h"), g.intArg("c"), g.intArg("cPrev"), g.gatePointers("gates", 4)
	input, forget, candidate, output := gates[0], gates[1], gates[2], gates[3]
	gate := func(s machine.Step, x machine.Vec, by machine.Reg) {
		divisor := g.Load(s.Width, s.At(by))
		g.SigmoidDivisor(divisor)
		g.Div(x, x, divisor)
		g.Free(divisor)
	}
	gatedTanh := func(s machine.Step, of, by machine.Reg) machine.Vec {
		x := g.Load(s.Width, s.At(of))
		g.Tanh(x)
		gate(s, x, by)
		return x
	}
	widths := []int{g.unroll(6)}
	g.Sweep(g.Arg("count"), widths, func(s machine.Step) {
		state, kept := gatedTanh(s, candidate, input), g.Load(s.Width, s.At(cPrev))
		gate(s, kept, forget)
		g.Add(state, state, kept)
		g.Store(s.At(c), state)
	})
	g.Sweep(g.Arg("count"), widths, func(s machine.Step) { g.Store(s.At(h), gatedTanh(s, c, output)) })
}

func (g *generator) gruCell() {
	const update, reset, candidate = 0, 1, 2
	g.FlushDenormals()
	h, hPrev, x, recurrent := g.intArg("h"), g.intArg("hPrev"), g.gatePointers("x", 3), g.gatePointers("recurrent", 3)
	g.Sweep(g.Arg("count"), []int{g.unroll(5)}, func(s machine.Step) {
		divisor := func(gate int) machine.Vec {
			sum := g.Load(s.Width, s.At(x[gate]))
			g.Add(sum, sum, s.At(recurrent[gate]))
			g.SigmoidDivisor(sum)
			return sum
		}
		state := divisor(reset)
		g.Div(state, s.At(recurrent[candidate]), state)
		g.Add(state, state, s.At(x[candidate]))
		g.Tanh(state)
		updateDivisor, kept := divisor(update), g.Load(s.Width, s.At(hPrev))
		g.Sub(kept, kept, state)
		g.Div(kept, kept, updateDivisor)
		g.Add(state, state, kept)
		g.Store(s.At(h), state)
	})
}
