package main

import "github.com/kfrt/kfrt/internal/gen/simd/machine"

// comparisons generates the routines between floats and booleans, which take whole vectors only.
func (g *generator) comparisons() {
	const yes, no = machine.Bits(1), machine.Bits(0)
	g.comparison("less", machine.Less, yes, no)
	g.comparison("lessEqual", machine.LessEqual, yes, no)
	g.comparison("equal", machine.Equal, yes, no)
	g.comparison("notEqual", machine.Equal, no, yes)
	g.routine("choose", "func(dst *uint32, condition *bool, then, otherwise *uint32, vectors int)", g.choose)
}

func (g *generator) comparison(field string, condition machine.Cond, then, otherwise machine.Bits) {
	g.routine(field, "func(dst *bool, a, b *float32, vectors int)", func() {
		g.FlushDenormals()
		dst, a, b := g.intArg("dst"), g.intArg("a"), g.intArg("b")
		holds, fails := g.Load(1, then), g.Load(1, otherwise)
		g.Repeat(g.intArg("vectors"), func() {
			x := g.Load(1, machine.At(a, 0))
			g.Select(x, x, condition, machine.At(b, 0), holds, fails)
			g.StoreNarrow(machine.Uint8, machine.At(dst, 0), x)
			g.AddInt(dst, dst, machine.Imm(g.Lanes))
			g.Advance(a, machine.Imm(g.Lanes))
			g.Advance(b, machine.Imm(g.Lanes))
		})
	})
}

func (g *generator) choose() {
	dst, condition, then, otherwise := g.intArg("dst"), g.intArg("condition"), g.intArg("then"), g.intArg("otherwise")
	g.Repeat(g.intArg("vectors"), func() {
		x := g.Vec(1)
		g.LoadNarrow(machine.Uint8, x, machine.At(condition, 0))
		g.ToFloat(x, x)
		g.Select(x, x, machine.Equal, machine.Const(0), machine.At(otherwise, 0), machine.At(then, 0))
		g.Store(machine.At(dst, 0), x)
		g.AddInt(condition, condition, machine.Imm(g.Lanes))
		for _, pointer := range []machine.Reg{dst, then, otherwise} {
			g.Advance(pointer, machine.Imm(g.Lanes))
		}
	})
}
