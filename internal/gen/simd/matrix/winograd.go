package main

import (
	"fmt"
	"math"

	"github.com/kfrt/kfrt/internal/gen/simd/machine"
)

// winogradRoots lists, by the side of an output tile, the positive interpolation points. The others are
// their negatives, zero and infinity, in the order of package matrix: 0, a, -a, b, -b, ∞.
var winogradRoots = map[int][]float64{2: {1}, 4: {0.625, 1.5}}

func winogradKernels(m *machine.Machine) string {
	var inputs, outputs dispatcher
	for _, side := range []int{2, 4} {
		inputs.add(side, kernel(m, fmt.Sprintf("winogradInput%d", side), "InputPatch", func(args arguments) { winogradInput(args, side) }))
		outputs.add(side, kernel(m, fmt.Sprintf("winogradOutput%d", side), "OutputPatch", func(args arguments) { winogradOutput(args, side) }))
	}
	return inputs.source("winogradInput"+m.Name, "InputPatch") + outputs.source("winogradOutput"+m.Name, "OutputPatch")
}

// transformInput applies Bᵀ to d, which it destroys, and returns the registers of the result.
func transformInput(m *machine.Machine, d machine.Vec) machine.Vec {
	if len(d) == 4 {
		r := m.Vec(1)
		m.Sub(d.At(0), d.At(2), d.At(0))
		m.Sub(d.At(3), d.At(3), d.At(1))
		m.Sub(r, d.At(2), d.At(1))
		m.Add(d.At(1), d.At(2), d.At(1))
		return machine.Vec{d[0], d[1], r[0], d[3]}
	}
	a, b := winogradRoots[4][0], winogradRoots[4][1]
	result := machine.Vec{d[0]}
	for _, pair := range [][2]float64{{a, b}, {b, a}} {
		root, other := machine.Const(pair[0]), machine.Const(pair[1]*pair[1])
		plus, minus, odd := m.Vec(1), m.Vec(1), m.Vec(1)
		m.NegMulAdd(minus, d.At(2), other, d.At(4))
		m.NegMulAdd(odd, d.At(1), other, d.At(3))
		m.MulAdd(plus, odd, root, minus)
		m.NegMulAdd(minus, odd, root, minus)
		m.Free(odd)
		result = append(result, plus[0], minus[0])
	}
	sum, product := machine.Const(a*a+b*b), machine.Const(a*a*b*b)
	m.MulAdd(d.At(0), d.At(0), product, d.At(4))
	m.NegMulAdd(d.At(0), d.At(2), sum, d.At(0))
	m.MulAdd(d.At(5), d.At(1), product, d.At(5))
	m.NegMulAdd(d.At(5), d.At(3), sum, d.At(5))
	return append(result, d[5])
}

// transformOutput applies Aᵀ to v, which it destroys, and returns the registers of the result.
func transformOutput(m *machine.Machine, v machine.Vec) machine.Vec {
	side := len(v) - 2
	result := append(append(machine.Vec{v[0]}, m.Vec(side-2)...), v[side+1])
	difference := m.Vec(1)
	for i, root := range winogradRoots[side] {
		sum, minus := v.At(1+2*i), v.At(2+2*i)
		m.Sub(difference, sum, minus)
		m.Add(sum, sum, minus)
		for power := range side {
			term, factor, y := []machine.Vec{sum, difference}[power%2], math.Pow(root, float64(power)), result.At(power)
			switch {
			case i == 0 && power > 0 && power < side-1:
				m.Mul(y, term, machine.Const(factor))
			case factor == 1:
				m.Add(y, y, term)
			default:
				m.MulAdd(y, term, machine.Const(factor), y)
			}
		}
	}
	return result
}

// halfway reserves aligned room in the frame for the vectors between the two passes of a transform.
func halfway(m *machine.Machine, rows, cols int) func(row, col int) machine.Mem {
	base := m.Reg()
	m.Address(base, m.Local((rows*cols+1)*m.Bytes()).Plus(m.Bytes()-1))
	m.AndInt(base, base, machine.Imm(-m.Bytes()))
	return func(row, col int) machine.Mem { return machine.At(base, (row*cols+col)*m.Bytes()) }
}

// winogradInput generates Bᵀ·d·B, by columns and then by rows, for each vector of channels.
func winogradInput(args arguments, side int) {
	const sliceBytes = 24
	m, n := args.m, side+2
	half := halfway(m, n, n)
	first, end, inStride, outStride := args.load("First"), args.load("End"), args.load("InStride"), args.bytes("OutStride")
	m.Sweep(args.field("Channels"), nil, func(step machine.Step) {
		index, pointer := m.LoadInt(step.Index), m.Reg()
		for col := range n {
			padding, done := m.Label("padding"), m.Label("column")
			m.Branch(first, machine.Greater, machine.Imm(col), padding)
			m.Branch(end, machine.LessEqual, machine.Imm(col), padding)
			m.Scope(func() {
				d := m.Vec(n)
				for row := range n {
					m.Set(pointer, args.field("Rows").Plus(row*sliceBytes))
					m.Move(d.At(row), machine.At(pointer, 0).Indexed(index, floatBytes).Masked(step.Tail))
				}
				m.AddInt(index, index, inStride)
				for row, r := range transformInput(m, d) {
					m.Store(half(row, col), machine.Vec{r})
				}
			})
			m.Jump(done)
			m.Mark(padding)
			m.Scope(func() {
				zero := m.Load(1, machine.Const(0))
				for row := range n {
					m.Store(half(row, col), zero)
				}
			})
			m.Mark(done)
		}
		m.Set(pointer, args.field("Out"))
		m.Advance(pointer, step.Index)
		for row := range n {
			m.Scope(func() {
				for _, r := range transformInput(m, m.Load(n, half(row, 0))) {
					m.Store(machine.At(pointer, 0), machine.Vec{r})
					m.AddInt(pointer, pointer, outStride)
				}
			})
		}
	})
}

// winogradOutput generates Aᵀ·v·A, by rows and then by columns, with the epilogue.
func winogradOutput(args arguments, side int) {
	m, n := args.m, side+2
	half := halfway(m, n, side)
	rows, cols, rowStride := args.load("Height"), args.load("Width"), args.bytes("RowStride")
	m.Sweep(args.field("Channels"), nil, func(step machine.Step) {
		pointer := args.load("In")
		m.Advance(pointer, step.Index)
		m.Scope(func() {
			inStride := args.bytes("InStride")
			for row := range n {
				m.Scope(func() {
					v := m.Vec(n)
					for col := range n {
						m.Move(v.At(col), machine.At(pointer, 0))
						m.AddInt(pointer, pointer, inStride)
					}
					m.Store(half(row, 0), transformOutput(m, v))
				})
			}
		})
		m.Set(pointer, args.field("Bias"))
		bias := m.Load(1, machine.At(pointer, 0).Indexed(step.Index, floatBytes))
		index, done := m.LoadInt(step.Index), m.Label("stored")
		eachRow := func(operand string, visit func(row int, at machine.Mem)) {
			visited := m.Label("visited")
			m.Set(pointer, args.field(operand))
			m.Advance(pointer, index)
			for row := range side {
				if row > 0 {
					m.Branch(rows, machine.Equal, machine.Imm(row), visited)
					m.AddInt(pointer, pointer, rowStride)
				}
				visit(row, machine.At(pointer, 0).Masked(step.Tail))
			}
			m.Mark(visited)
		}
		for col := range side {
			if col > 0 {
				m.Branch(cols, machine.Equal, machine.Imm(col), done)
				m.AddInt(index, index, args.field("PixelStride"))
			}
			m.Scope(func() {
				v := m.Vec(n)
				for row := range n {
					m.Move(v.At(row), half(row, col))
				}
				y := transformOutput(m, v)
				m.Add(y, y, bias)
				m.If(m.LoadInt(args.length("Residual")), machine.Greater, machine.Imm(0), func() {
					eachRow("Residual", func(row int, at machine.Mem) { m.Add(y.At(row), y.At(row), at) })
				})
				args.clamp(y)
				eachRow("Out", func(row int, at machine.Mem) { m.Store(at, y.At(row)) })
			})
		}
		m.Mark(done)
	})
}
