package main

import "github.com/kfrt/kfrt/internal/gen/simd/machine"

// How an elementwise function loads the machine.
type weight int

const (
	bitwise  weight = iota // no arithmetic that a denormal could slow
	light                  // a few instructions
	heavy                  // a polynomial
	heaviest               // several
)

// start prepares a routine of that weight and returns the widths of its loops.
func (g *generator) start(w weight) []int {
	if w != bitwise {
		g.FlushDenormals()
	}
	registersEach := [...]int{bitwise: 2, light: 2, heavy: 5, heaviest: 6}
	return []int{g.unroll(registersEach[w])}
}

func (g *generator) unaryRoutines() {
	plain := func(field string, w weight, apply func(x machine.Vec)) {
		g.unary(field, w, nil, func(x machine.Vec, _ []machine.Vec) { apply(x) })
	}
	one := machine.Const(1)
	plain("neg", bitwise, func(x machine.Vec) { g.Neg(x, x) })
	plain("abs", bitwise, func(x machine.Vec) { g.Abs(x, x) })
	plain("floor", light, func(x machine.Vec) { g.Floor(x, x) })
	plain("square", light, func(x machine.Vec) { g.Mul(x, x, x) })
	plain("sqrt", light, func(x machine.Vec) { g.Sqrt(x, x) })
	plain("reciprocal", light, func(x machine.Vec) { g.Div(x, one, x) })
	plain("rsqrt", light, func(x machine.Vec) {
		g.Sqrt(x, x)
		g.Div(x, one, x)
	})
	plain("hardSigmoid", light, g.HardSigmoid)
	plain("hardSwish", light, g.HardSwish)
	plain("exp", heavy, g.Exp)
	plain("log", heavy, g.Log)
	plain("tanh", heavy, g.Tanh)
	plain("sigmoid", heavy, g.Sigmoid)
	plain("erf", heavy, g.Erf)
	plain("erfc", heaviest, g.Erfc)
	plain("swish", heavy, g.Swish)
	plain("gelu", heavy, g.Gelu)
	plain("geluTanh", heavy, g.GeluTanh)
	plain("elu", heavy, g.Elu)
	plain("sin", heavy, g.Sin)
	plain("cos", heavy, g.Cos)

	both := []string{"alpha", "beta"}
	g.unary("clamp", bitwise, both, func(x machine.Vec, p []machine.Vec) { g.Clamp(x, p[0], p[1]) })
	g.unary("affine", light, both, func(x machine.Vec, p []machine.Vec) { g.MulAdd(x, x, p[0], p[1]) })
	g.withAlpha("leakyRelu", light, func(x, alpha machine.Vec) { g.LeakyRelu(x, alpha) })
}

// unary generates a function of x and of the named parameters.
func (g *generator) unary(field string, w weight, parameters []string, apply func(x machine.Vec, parameters []machine.Vec)) {
	g.routine(field, "func(dst, src *float32, rows, cols, stride int, alpha, beta float32)", func() {
		widths := g.start(w)
		var values []machine.Vec
		for _, name := range parameters {
			values = append(values, g.floatArg(name))
		}
		dst, src, stride := g.intArg("dst"), g.intArg("src"), g.intArg("stride")
		g.Repeat(g.intArg("rows"), func() {
			g.Sweep(g.Arg("cols"), widths, func(s machine.Step) {
				x := g.Load(s.Width, s.At(src))
				apply(x, values)
				g.Store(s.At(dst), x)
			})
			g.Advance(dst, stride)
			g.Advance(src, stride)
		})
	})
}

func (g *generator) withAlpha(field string, w weight, apply func(x, alpha machine.Vec)) {
	g.unary(field, w, []string{"alpha"}, func(x machine.Vec, p []machine.Vec) { apply(x, p[0]) })
}

func (g *generator) binaryRoutines() {
	squaredDifference := func(dst machine.Vec, a, b machine.Operand) {
		g.Sub(dst, a, b)
		g.Mul(dst, dst, dst)
	}
	for _, op := range []struct {
		field   string
		weight  weight
		apply   machine.BinaryOp
		ordered bool
	}{
		{"add", light, g.Add, false},
		{"sub", light, g.Sub, true},
		{"mul", light, g.Mul, false},
		{"div", light, g.Div, true},
		{"max", bitwise, g.Max, false},
		{"min", bitwise, g.Min, false},
		{"squaredDifference", light, squaredDifference, false},
	} {
		g.binary(op.field, op.weight, func(a machine.Vec, b machine.Mem, _ machine.Vec) { op.apply(a, a, b) })
		g.withAlpha(op.field+"Alpha", op.weight, func(x, alpha machine.Vec) { op.apply(x, x, alpha) })
		if op.ordered {
			g.withAlpha(op.field+"Reversed", op.weight, func(x, alpha machine.Vec) { op.apply(x, alpha, x) })
		}
	}
	g.binary("axpy", light, func(a machine.Vec, b machine.Mem, alpha machine.Vec) { g.MulAdd(a, alpha, b, a) })
	g.binary("lerp", light, func(a machine.Vec, b machine.Mem, alpha machine.Vec) {
		difference := g.Load(len(a), b)
		g.Sub(difference, difference, a)
		g.MulAdd(a, difference, alpha, a)
	})
	g.routine("scaleShift", "func(dst, src, scale, shift *float32, rows, cols int)", g.scaleShift)
}

// binary generates a function of a, b and alpha, which apply leaves in a.
func (g *generator) binary(field string, w weight, apply func(a machine.Vec, b machine.Mem, alpha machine.Vec)) {
	g.routine(field, "func(dst, a, b *float32, rows, cols, aStride, bStride int, alpha float32)", func() {
		widths := g.start(w)
		dst, a, b, cols, alpha := g.intArg("dst"), g.intArg("a"), g.intArg("b"), g.intArg("cols"), g.floatArg("alpha")
		aStride, bStride := g.intArg("aStride"), g.intArg("bStride")
		g.Repeat(g.intArg("rows"), func() {
			g.Sweep(cols, widths, func(s machine.Step) {
				x := g.Load(s.Width, s.At(a))
				apply(x, s.At(b), alpha)
				g.Store(s.At(dst), x)
			})
			g.Advance(dst, cols)
			g.Advance(a, aStride)
			g.Advance(b, bStride)
		})
	})
}

func (g *generator) scaleShift() {
	widths := g.start(light)
	dst, src, scale, shift, cols := g.intArg("dst"), g.intArg("src"), g.intArg("scale"), g.intArg("shift"), g.intArg("cols")
	g.Repeat(g.intArg("rows"), func() {
		g.Sweep(cols, widths, func(s machine.Step) {
			x, y := g.Load(s.Width, s.At(src)), g.Load(s.Width, s.At(shift))
			g.MulAdd(y, x, s.At(scale), y)
			g.Store(s.At(dst), y)
		})
		g.Advance(dst, cols)
		g.Advance(src, cols)
	})
}
