package machine

const signBit = 1 << 31

// Move copies, loads or broadcasts src into dst.
func (m *Machine) Move(dst Vec, src Operand) {
	for i, r := range dst {
		switch src := src.(type) {
		case Vec:
			if from := m.sources(src, len(dst), false)(i); !from.is(r) {
				m.backend.move(r, from)
			}
		case Mem:
			m.backend.move(r, source{mem: new(m.Nth(src, i))})
		case splat:
			m.backend.move(r, source{mem: &src.Mem, broadcast: true})
		case Bits:
			if src == 0 {
				m.backend.zero(r)
			} else {
				m.backend.move(r, m.constant(src))
			}
		}
	}
}

// Load allocates width registers and moves src into them.
func (m *Machine) Load(width int, src Operand) Vec {
	v := m.Vec(width)
	m.Move(v, src)
	return v
}

// Store writes the registers of src one after another. On AVX2 a masked store needs a temporary.
func (m *Machine) Store(at Mem, src Vec) {
	for i, r := range src {
		m.backend.store(m.Nth(at, i), r)
	}
}

// StoreFirst writes the first lane of src.
func (m *Machine) StoreFirst(at Mem, src Vec) { m.backend.storeFirst(at, src[0]) }

// Narrow is a format in memory that is smaller than a lane.
type Narrow int

// The narrow formats. Integers are extended with zeros, and must fit when stored.
const (
	Uint8 Narrow = iota
	Uint16
	Float16
)

// Bytes returns the size of an element.
func (n Narrow) Bytes() int {
	if n == Uint8 {
		return 1
	}
	return 2
}

// LoadNarrow widens consecutive elements into the lanes of dst. It takes no mask.
func (m *Machine) LoadNarrow(format Narrow, dst Vec, at Mem) {
	for i, r := range dst {
		m.backend.loadNarrow(format, r, at.Plus(i*m.Lanes*format.Bytes()))
	}
}

// StoreNarrow is the reverse of LoadNarrow. It destroys src and needs a temporary.
func (m *Machine) StoreNarrow(format Narrow, at Mem, src Vec) {
	for i, r := range src {
		m.backend.storeNarrow(format, at.Plus(i*m.Lanes*format.Bytes()), r)
	}
}

func (m *Machine) binary(op vectorOp, dst Vec, a, b Operand) {
	defer m.scope()()
	first, second := m.sources(a, len(dst), false), m.sources(b, len(dst), true)
	for i, r := range dst {
		m.backend.binary(op, r, first(i).reg, second(i))
	}
}

func (m *Machine) unary(op vectorOp, dst, src Vec) {
	for i, r := range dst {
		m.backend.unary(op, r, src[i])
	}
}

func (m *Machine) shift(op vectorOp, dst, src Vec, count int) {
	for i, r := range dst {
		m.backend.shift(op, r, src[i], count)
	}
}

// BinaryOp is the type of [Machine.Add] and its kin. Only b can be folded into the instruction.
type BinaryOp func(dst Vec, a, b Operand)

// Add sets dst to a+b.
func (m *Machine) Add(dst Vec, a, b Operand) { m.binary(opAdd, dst, a, b) }

// Sub sets dst to a-b.
func (m *Machine) Sub(dst Vec, a, b Operand) { m.binary(opSub, dst, a, b) }

// Mul sets dst to a*b.
func (m *Machine) Mul(dst Vec, a, b Operand) { m.binary(opMul, dst, a, b) }

// Div sets dst to a/b.
func (m *Machine) Div(dst Vec, a, b Operand) { m.binary(opDiv, dst, a, b) }

// Max sets dst to the larger of a and b, or NaN if either is. On amd64 it needs a temporary, and
// takes more instructions than AtLeast.
func (m *Machine) Max(dst Vec, a, b Operand) { m.binary(opMax, dst, a, b) }

// Min is the counterpart of Max.
func (m *Machine) Min(dst Vec, a, b Operand) { m.binary(opMin, dst, a, b) }

// AtLeast sets dst to the larger of x and bound in one instruction. It passes on a NaN in x, but
// may drop one in bound. A bound that is not a Vec needs a temporary.
func (m *Machine) AtLeast(dst Vec, x, bound Operand) { m.binary(opMaxOrSecond, dst, bound, x) }

// MaxOverNaN sets dst to the larger of a and b, or to a if b is NaN. a must not be NaN. It needs temporaries.
func (m *Machine) MaxOverNaN(dst Vec, a, b Operand) {
	if m.ISA != NEON {
		m.AtLeast(dst, a, b)
		return
	}
	// NEON's own instruction for this passes on a signalling NaN.
	defer m.scope()()
	x := m.Load(len(dst), b)
	m.Select(dst, a, Less, x, x, a)
}

// AtMost is the counterpart of AtLeast.
func (m *Machine) AtMost(dst Vec, x, bound Operand) { m.binary(opMinOrSecond, dst, bound, x) }

// Clamp limits x to [lo, hi] in place, passing NaN on.
func (m *Machine) Clamp(x Vec, lo, hi Operand) {
	m.AtLeast(x, x, lo)
	m.AtMost(x, x, hi)
}

// And sets dst to the bits of a&b.
func (m *Machine) And(dst Vec, a, b Operand) { m.binary(opAnd, dst, a, b) }

// Or sets dst to the bits of a|b.
func (m *Machine) Or(dst Vec, a, b Operand) { m.binary(opOr, dst, a, b) }

// AddBits adds lanes as 32-bit integers.
func (m *Machine) AddBits(dst Vec, a, b Operand) { m.binary(opAddBits, dst, a, b) }

// SubBits subtracts lanes as 32-bit integers.
func (m *Machine) SubBits(dst Vec, a, b Operand) { m.binary(opSubBits, dst, a, b) }

// ShiftBitsLeft shifts each lane left.
func (m *Machine) ShiftBitsLeft(dst, src Vec, count int) { m.shift(opShiftLeft, dst, src, count) }

// ShiftBitsRight shifts each lane right, bringing in zeros.
func (m *Machine) ShiftBitsRight(dst, src Vec, count int) { m.shift(opShiftRight, dst, src, count) }

// ShiftBitsRightSigned shifts each lane right, keeping its sign.
func (m *Machine) ShiftBitsRightSigned(dst, src Vec, count int) {
	m.shift(opShiftRightSigned, dst, src, count)
}

// Neg sets dst to -src.
func (m *Machine) Neg(dst, src Vec) { m.binary(opXor, dst, src, Bits(signBit)) }

// Abs sets dst to |src|.
func (m *Machine) Abs(dst, src Vec) { m.And(dst, src, Bits(signBit-1)) }

// Sqrt sets dst to the square root of src.
func (m *Machine) Sqrt(dst, src Vec) { m.unary(opSqrt, dst, src) }

// Floor rounds src down.
func (m *Machine) Floor(dst, src Vec) { m.unary(opFloor, dst, src) }

// ToInt truncates floats to 32-bit integers. The result for a value out of range depends on the ISA.
func (m *Machine) ToInt(dst, src Vec) { m.unary(opToInt, dst, src) }

// ToFloat converts 32-bit integers to floats.
func (m *Machine) ToFloat(dst, src Vec) { m.unary(opToFloat, dst, src) }

// MulAdd sets dst to a*b+c, rounding once. Accumulating, where dst is c, is one instruction on every
// ISA. NEON needs a temporary and two moves if dst is a or b instead.
func (m *Machine) MulAdd(dst, a Vec, b, c Operand) { m.mulAdd(false, dst, a, b, c) }

// NegMulAdd is like MulAdd, but sets dst to c-a*b.
func (m *Machine) NegMulAdd(dst, a Vec, b, c Operand) { m.mulAdd(true, dst, a, b, c) }

func (m *Machine) mulAdd(subtract bool, dst, a Vec, b, c Operand) {
	defer m.scope()()
	_, addendInRegister := c.(Vec)
	first := m.sources(a, len(dst), false)
	second := m.sources(b, len(dst), addendInRegister)
	addend := m.sources(c, len(dst), true)
	for i, r := range dst {
		m.backend.mulAdd(subtract, r, first(i).reg, second(i), addend(i))
	}
}

// MulAddLane adds to acc the product of a and one lane of b, counting lanes through all of b's
// registers. It exists only where [ISA.ByLane] is set.
func (m *Machine) MulAddLane(acc, a, b Vec, lane int) {
	factor := m.sources(a, len(acc), false)
	for i, r := range acc {
		m.backend.(*arm64).mulAddLane(r, factor(i).reg, b[lane/m.Lanes], lane%m.Lanes)
	}
}

// Select sets each lane of dst to then if "a cond b" holds, and to otherwise if it does not or
// either is NaN. cond is Less, LessEqual or Equal. It needs a temporary.
func (m *Machine) Select(dst Vec, a Operand, cond Cond, b, then, otherwise Operand) {
	defer m.scope()()
	width := len(dst)
	left, right := m.sources(a, width, false), m.sources(b, width, true)
	yes, no := m.sources(then, width, false), m.sources(otherwise, width, false)
	for i, r := range dst {
		m.backend.choose(cond, r, left(i).reg, right(i), yes(i).reg, no(i).reg)
	}
}
