package main

import (
	"github.com/kfrt/kfrt/internal/gen/simd/machine"
)

func conversions(m *machine.Machine) string {
	f := family{m: m, name: "vectorConversion", goType: "conversion"}
	f.add("findsBounds", "bounds", bounds)
	f.add("multiplies", "multiplyToLevels", func(a arguments) { levels(a, "Factor", multiply) })
	f.add("divides", "divideToLevels", func(a arguments) { levels(a, "Scale", divide) })
	f.add("widens", "widen", widen)
	return f.source()
}

// eachRow visits the rows of a conversion.
func eachRow(a arguments, visit func(row, floats machine.Reg)) {
	row := a.load("rows")
	floats := a.load("floats")
	a.Repeat(a.LoadInt(a.length("rows")), func() {
		visit(row, floats)
		a.AddInt(row, row, machine.Imm(rowBytes))
		a.Advance(floats, a.field("stride"))
	})
}

// bounds leaves the lowest value of each row in its Scale, and the highest in its Factor.
func bounds(a arguments) {
	const width = 2
	zero := a.Load(1, machine.Const(0))
	eachRow(a, func(row, floats machine.Reg) {
		low := a.Load(width, zero)
		high := a.Load(width, zero)
		poison := a.Load(2*width, zero) // 0·x is NaN unless x is finite
		a.Sweep(a.field("cols"), []int{2 * width}, func(s machine.Step) {
			x := a.Load(s.Width, s.At(floats))
			a.MulAdd(poison[:s.Width], x, zero, poison[:s.Width])
			for i := range x {
				a.AtMost(low.At(i%width), x.At(i), low.At(i%width))
				a.AtLeast(high.At(i%width), x.At(i), high.At(i%width))
			}
		})
		a.Add(poison[:width], poison[:width], poison[width:])
		a.Add(poison.At(0), poison.At(0), poison.At(1))
		a.StoreFirst(rowField(row, 0, "Scale"), a.Fold(a.AtMost, low))
		highest := a.Fold(a.AtLeast, high)
		a.Add(highest, highest, a.Fold(a.Add, poison.At(0)))
		a.StoreFirst(rowField(row, 0, "Factor"), highest)
	})
}

func multiply(a arguments, x, factor machine.Vec) { a.Mul(x, x, factor) }

// divide bounds the quotient, so that any float has a level.
func divide(a arguments, x, scale machine.Vec) {
	const beyondLevels = 512
	a.Div(x, x, scale)
	a.MaxOverNaN(x, machine.Const(-beyondLevels), x)
	a.AtMost(x, x, machine.Const(beyondLevels))
}

// levels rounds rows of whole vectors.
func levels(a arguments, field string, scale func(a arguments, x, by machine.Vec)) {
	eachRow(a, func(row, floats machine.Reg) {
		by := a.Load(1, machine.Splat(rowField(row, 0, field)))
		zero := a.Load(1, machine.Splat(rowField(row, 0, "Zero")))
		to := a.load("levels")
		a.AddInt(to, to, rowField(row, 0, "Offset"))
		from := a.LoadInt(floats)
		left := a.load("cols")
		for _, width := range []int{4, 1} {
			elements := machine.Imm(width * a.Lanes)
			a.While(left, machine.GreaterEqual, elements, func() {
				x := a.Load(width, machine.At(from, 0))
				scale(a, x, by)
				a.RoundToInt(x, x)
				a.AddBits(x, x, zero)
				a.StoreSaturated(machine.At(to, 0), x)
				a.Advance(from, elements)
				a.AddInt(to, to, elements)
				a.SubInt(left, left, elements)
			})
		}
	})
}

// widen turns levels into words, a register at a time.
func widen(a arguments) {
	from := a.load("levels")
	to := a.load("words")
	a.Repeat(a.load("cols"), func() {
		a.Store(machine.At(to, 0), a.LoadBytes(machine.At(from, 0)))
		a.AddInt(from, from, machine.Imm(a.Bytes()/2))
		a.AddInt(to, to, machine.Imm(a.Bytes()))
	})
}
