package machine

import (
	"fmt"
	"math"
)

type register int

// Vec is a group of vector registers. Slicing and appending regroup them.
type Vec []register

// At returns register i alone.
func (v Vec) At(i int) Vec { return v[i : i+1 : i+1] }

// Reg is a general register, holding a pointer or a signed 64-bit integer. The zero value is none.
type Reg int

// Imm is an integer constant that fits in 32 bits.
type Imm int

// Int is an integer source: a [Reg], an [Imm], or the 64 bits at a [Mem].
type Int interface{ isInt() }

func (Reg) isInt() {}
func (Imm) isInt() {}
func (Mem) isInt() {}

// Operand is a vector source, as described in the package comment.
type Operand interface{ isOperand() }

func (Vec) isOperand()   {}
func (Mem) isOperand()   {}
func (Bits) isOperand()  {}
func (splat) isOperand() {}

// Bits is a bit pattern in every lane.
type Bits uint32

// Const returns x, rounded to float32, in every lane.
func Const(x float64) Bits { return Bits(math.Float32bits(float32(x))) }

type splat struct{ Mem }

// Splat returns the float32 at an address in every lane.
func Splat(at Mem) Operand { return splat{at} }

// space tells what an address is relative to.
type space int

const (
	inRegister space = iota
	inArguments
	inFrame
	inConstants
)

// Mem is an address.
type Mem struct {
	space       space
	base, index Reg
	scale       int
	symbol      string
	offset      int
	tail        *Tail
	vector      int // which vector of the tail lies at this address
}

// At returns the address base+offset, in bytes.
func At(base Reg, offset int) Mem { return Mem{base: base, offset: offset} }

// Field returns the address of a field of the Go struct that base points at. The struct is declared
// in the package of the generated file, and the assembler supplies the offset.
func Field(base Reg, structName, field string) Mem {
	return Mem{base: base, symbol: structName + "_" + field}
}

// Plus moves the address by a number of bytes.
func (a Mem) Plus(bytes int) Mem {
	a.offset += bytes
	return a
}

// Indexed adds index*scale to the address, where scale is 1, 2, 4 or 8. On arm64 that costs an
// addition, which consecutive accesses with the same base and index share.
func (a Mem) Indexed(index Reg, scale int) Mem {
	a.index, a.scale = index, scale
	return a
}

// Masked limits vector loads and stores at the address to the lanes of tail. A nil tail is no limit.
func (a Mem) Masked(tail *Tail) Mem {
	a.tail, a.vector = tail, 0
	return a
}

// Nth returns the address of the i-th vector from a, keeping its place in any tail.
func (m *Machine) Nth(a Mem, i int) Mem {
	a.vector += i
	return a.Plus(i * m.Bytes())
}

// source is an operand of one instruction: a register, unless mem is set.
type source struct {
	reg       register
	mem       *Mem
	broadcast bool
}

func (s source) is(r register) bool { return s.mem == nil && s.reg == r }

// sources returns the operand of each of width instructions. If fold is set, it may be in memory.
// The caller's scope owns any temporary.
func (m *Machine) sources(x Operand, width int, fold bool) func(i int) source {
	fold = fold && m.ISA != NEON
	var repeated source
	switch x := x.(type) {
	case Vec:
		if len(x) != 1 && len(x) != width {
			panic(fmt.Sprintf("machine: a source of %d registers for a destination of %d", len(x), width))
		}
		return func(i int) source { return source{reg: x[i%len(x)]} }
	case Mem:
		if fold && x.tail == nil {
			return func(i int) source { return source{mem: new(m.Nth(x, i))} }
		}
		loaded := m.Vec(1)
		return func(i int) source {
			m.Move(loaded, m.Nth(x, i))
			return source{reg: loaded[0]}
		}
	case splat:
		repeated = source{mem: &x.Mem, broadcast: true}
		fold = fold && m.ISA == AVX512 && width == 1
	case Bits:
		repeated = m.constant(x)
		fold = fold && (m.ISA == AVX2 || width == 1)
	}
	if !fold {
		loaded := m.Vec(1)
		m.Move(loaded, x)
		repeated = source{reg: loaded[0]}
	}
	return func(int) source { return repeated }
}
