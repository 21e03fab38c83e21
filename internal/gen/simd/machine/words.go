package machine

import "slices"

// The operations of this file treat a register as 16-bit words, in blocks of 128 bits that do not mix.
// They exist for AVX2 and NEON.

// wordBackend emits them, for one register each.
type wordBackend interface {
	binaryWords(op wordOp, dst, a register, b source)
	shiftWords(op vectorOp, dst, src register, count int)
	loadBytes(dst register, at Mem)
	storeBytes(at Mem, src register)
	loadBlocks(dst register, at Mem, stride int)
	storeBlocks(at Mem, src register, stride int)
}

type wordOp int

const (
	wordAdd wordOp = iota
	wordSub
	wordMul
	wordMulHigh // doubles the product on NEON
	wordDotPairs
	wordZipLow
	wordZipHigh
	wordPack
	bytePack
	byteShuffle
	byteDotPairs
)

// Blocks returns the number of 128-bit blocks in a register.
func (isa ISA) Blocks() int { return isa.Bytes() / 16 }

// Pair returns two words in every lane.
func Pair(low, high int16) Bits { return Bits(uint16(low)) | Bits(uint16(high))<<16 }

// Word returns x in every word.
func Word(x int16) Bits { return Pair(x, x) }

func (m *Machine) binaryWords(op wordOp, dst Vec, a, b Operand) {
	defer m.scope()()
	first := m.sources(a, len(dst), false)
	second := m.sources(b, len(dst), true)
	for i, r := range dst {
		m.backend.binaryWords(op, r, first(i).reg, second(i))
	}
}

// AddWords sets dst to a+b, wrapping around.
func (m *Machine) AddWords(dst Vec, a, b Operand) { m.binaryWords(wordAdd, dst, a, b) }

// SubWords sets dst to a-b, wrapping around.
func (m *Machine) SubWords(dst Vec, a, b Operand) { m.binaryWords(wordSub, dst, a, b) }

// MulWords sets dst to the low 16 bits of a*b.
func (m *Machine) MulWords(dst Vec, a, b Operand) { m.binaryWords(wordMul, dst, a, b) }

// MulWordsHigh sets dst to the high 16 bits of a*factor, which must be even.
func (m *Machine) MulWordsHigh(dst, a Vec, factor int16) {
	if factor%2 != 0 {
		panic("machine: the factor is odd")
	}
	if m.ISA == NEON {
		factor /= 2
	}
	m.binaryWords(wordMulHigh, dst, a, Word(factor))
}

// DotPairs sets each 32-bit lane of dst to the sum of the products of its two words in a and b.
// On NEON it needs a temporary, as do PackWords and PackBytes.
func (m *Machine) DotPairs(dst Vec, a, b Operand) { m.binaryWords(wordDotPairs, dst, a, b) }

// ZipLowWords interleaves the first four words of each block of a and b.
func (m *Machine) ZipLowWords(dst Vec, a, b Operand) { m.binaryWords(wordZipLow, dst, a, b) }

// ZipHighWords interleaves the last four words of each block of a and b.
func (m *Machine) ZipHighWords(dst Vec, a, b Operand) { m.binaryWords(wordZipHigh, dst, a, b) }

// PackWords fills each block of dst with the 32-bit lanes of a's and then of b's, saturated to words.
func (m *Machine) PackWords(dst Vec, a, b Operand) { m.binaryWords(wordPack, dst, a, b) }

// PackBytes fills each block of dst with the words of a's and then of b's, saturated to unsigned bytes.
func (m *Machine) PackBytes(dst Vec, a, b Operand) { m.binaryWords(bytePack, dst, a, b) }

// ShuffleBytes picks bytes within each block of a. An index of 128 or more gives zero.
func (m *Machine) ShuffleBytes(dst Vec, a, indices Operand) {
	m.binaryWords(byteShuffle, dst, a, indices)
}

// ShiftWordsLeft shifts each word left.
func (m *Machine) ShiftWordsLeft(dst, src Vec, count int) {
	for i, r := range dst {
		m.backend.shiftWords(opShiftLeft, r, src[i], count)
	}
}

// ShiftWordsRight shifts each word right, keeping its sign.
func (m *Machine) ShiftWordsRight(dst, src Vec, count int) {
	for i, r := range dst {
		m.backend.shiftWords(opShiftRightSigned, r, src[i], count)
	}
}

// LoadBytes allocates a register and widens consecutive unsigned bytes into its words.
func (m *Machine) LoadBytes(at Mem) Vec {
	v := m.Vec(1)
	m.backend.loadBytes(v[0], at)
	return v
}

// StoreBytes saturates the words of one register to consecutive unsigned bytes. It needs a temporary.
func (m *Machine) StoreBytes(at Mem, src Vec) { m.backend.storeBytes(at, src[0]) }

// LoadBlocks allocates a register and fills its blocks from addresses that are stride bytes apart.
func (m *Machine) LoadBlocks(at Mem, stride int) Vec {
	v := m.Vec(1)
	m.backend.loadBlocks(v[0], at, stride)
	return v
}

// StoreBlocks is the reverse of LoadBlocks.
func (m *Machine) StoreBlocks(at Mem, src Vec, stride int) { m.backend.storeBlocks(at, src[0], stride) }

// TransposeWords transposes the 8×8 words in each block of eight registers, and returns the registers that
// hold the result. It needs a temporary.
func (m *Machine) TransposeWords(rows Vec) Vec {
	v := slices.Clone(rows)
	zipLanes := func(op vectorOp) BinaryOp {
		return func(dst Vec, a, b Operand) { m.binary(op, dst, a, b) }
	}
	mix := func(low, high BinaryOp, distance int) {
		for i := range v {
			if i&distance == 0 {
				a, b := v.At(i), v.At(i+distance)
				lows := m.Vec(1)
				low(lows, a, b)
				high(b, a, b)
				m.Free(a)
				v[i] = lows[0]
			}
		}
	}
	mix(m.ZipLowWords, m.ZipHighWords, 1)
	mix(zipLanes(opZipLow), zipLanes(opZipHigh), 2)
	mix(zipLanes(opZipLowPairs), zipLanes(opZipHighPairs), 4)
	return Vec{v[0], v[4], v[2], v[6], v[1], v[5], v[3], v[7]} // each step reversed one bit of the index
}
