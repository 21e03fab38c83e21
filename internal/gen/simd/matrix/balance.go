package main

import (
	"math"

	"github.com/kfrt/kfrt/internal/gen/simd/machine"
)

// These are as in package matrix.
const minSpread, minSquares, maxSquares = 5, 0x1p-60, 0x1p60

// balance measures each row, and then writes it scaled from the front of the output, or as it is from the back.
func balance(args arguments) {
	m := args.m
	in, at := args.load("In"), m.LoadInt(machine.Imm(0))
	front, back := m.LoadInt(machine.Imm(0)), m.LoadInt(args.length("Rows"))
	verdict := m.Local(8)
	m.StoreInt(verdict, front)
	m.While(front, machine.Less, back, func() {
		squares, spread, surplus := measureRow(args, in)
		scale := balancingScale(args, squares)
		one := m.Load(1, machine.Const(1))
		isFit := fitness(m, squares, spread)
		m.Select(scale, isFit, machine.Equal, one, scale, one)
		m.StoreFirst(verdict, isFit)

		// A branch, so that the next row need not wait for this one's verdict.
		slot, placed := m.LoadInt(front), m.Label("placed")
		m.Scope(func() {
			m.If(m.LoadInt(verdict), machine.Equal, machine.Imm(0), func() {
				m.SubInt(back, back, machine.Imm(1))
				m.Set(slot, back)
				m.Jump(placed)
			})
		})
		m.AddInt(front, front, machine.Imm(1))
		m.Mark(placed)

		m.Scope(func() {
			row := m.Reg()
			m.MulInt(row, slot, machine.Imm(balancedRowBytes))
			m.AddInt(row, row, args.field("Rows"))
			m.StoreInt(machine.Field(row, "balancedRow", "At"), at)
			m.Mul(surplus, surplus, scale)
			m.Mul(surplus, surplus, scale)
			m.StoreFirst(machine.Field(row, "balancedRow", "Surplus"), surplus)
			m.AddBits(one, one, one)
			m.SubBits(one, one, scale)
			m.StoreFirst(machine.Field(row, "balancedRow", "Unscale"), one)
		})
		storeScaled(args, slot, in, scale)
		m.Advance(in, args.field("InStride"))
		m.AddInt(at, at, args.field("AtStep"))
	})
	m.StoreInt(args.field("Paired"), front)
}

// measureRow allocates and returns three sums over a row, each in every lane.
func measureRow(args arguments, in machine.Reg) (squares, spread, surplus machine.Vec) {
	const width = 4
	m := args.m
	zeros := func() machine.Vec { return m.Load(width, machine.Const(0)) }
	squares, spread, surplus = zeros(), zeros(), zeros()
	m.Scope(func() {
		reach := args.load("Reach")
		m.Sweep(args.field("Depth"), []int{width}, func(s machine.Step) {
			x, other := m.Vec(1), m.Vec(1)
			for i := range s.Width {
				m.Move(x, m.Nth(s.At(in), i))
				m.MulAdd(squares.At(i), x, x, squares.At(i))
				if s.Tail == nil {
					m.SwapNeighbours(other, x)
					m.MulAdd(surplus.At(i), x, other, surplus.At(i))
				}
				m.Abs(x, x)
				m.MulAdd(spread.At(i), x, m.Nth(s.At(reach), i), spread.At(i))
			}
		})
	})
	defer m.Free(squares[1:], spread[1:], surplus[1:])
	m.Add(surplus[:2], surplus[:2], surplus[2:])
	m.Add(surplus[:1], surplus[:1], surplus[1:2])
	m.Mul(surplus[:1], surplus[:1], args.field("signs"))
	return m.Fold(m.Add, squares), m.Fold(m.Add, spread), m.Fold(m.Add, surplus[:1])
}

// balancingScale allocates and returns a power of two near √(Squares/squares). The bits of a float are nearly its logarithm.
func balancingScale(args arguments, squares machine.Vec) machine.Vec {
	const exponentMask = 0xff << 23
	m := args.m
	scale := m.Load(1, machine.Splat(args.field("Squares")))
	m.SubBits(scale, scale, squares)
	m.ShiftBitsRightSigned(scale, scale, 1)
	m.AddBits(scale, scale, machine.Const(math.Sqrt2))
	m.And(scale, scale, machine.Bits(exponentMask))
	return scale
}

// fitness allocates and returns 1 for a row that suits a paired product, and 0 for another. It destroys spread.
func fitness(m *machine.Machine, squares, spread machine.Vec) machine.Vec {
	isFit, no := m.Vec(1), machine.Const(0)
	m.Mul(spread, spread, spread)
	m.Mul(isFit, squares, machine.Const(minSpread))
	m.Select(isFit, isFit, machine.Less, spread, machine.Const(1), no)
	m.Select(isFit, machine.Const(minSquares), machine.Less, squares, isFit, no)
	m.Select(isFit, squares, machine.Less, machine.Const(maxSquares), isFit, no)
	return isFit
}

// storeScaled writes a row into its slot, an octet at a time. It destroys slot.
func storeScaled(args arguments, slot, in machine.Reg, scale machine.Vec) {
	m := args.m
	out, tile := args.load("Out"), m.Reg()
	m.ShiftRight(tile, slot, 2)
	m.MulInt(tile, tile, args.field("tileLen"))
	m.Advance(out, tile)
	m.FreeReg(tile)
	m.AndInt(slot, slot, machine.Imm(pairedHeight-1))
	m.MulInt(slot, slot, machine.Imm(octet))
	m.Advance(out, slot)
	m.Sweep(args.field("Depth"), []int{4}, func(s machine.Step) {
		x := m.Vec(s.Width)
		m.Mul(x, scale, s.At(in))
		for i := range s.Width {
			m.Store(machine.At(out, i*pairedHeight*m.Bytes()), x.At(i))
		}
		m.Advance(out, machine.Imm(s.Width*pairedHeight*octet))
	})
}
