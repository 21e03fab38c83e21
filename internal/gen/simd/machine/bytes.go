package machine

import (
	"fmt"

	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/x86"
)

// The operations of this file serve products of 8-bit integers. They exist for AVX2 and NEON, unless a comment
// names one of the two.

// MulBits multiplies lanes as 32-bit integers, wrapping around.
func (m *Machine) MulBits(dst Vec, a, b Operand) { m.binary(opMulBits, dst, a, b) }

// Xor sets dst to the bits of a^b.
func (m *Machine) Xor(dst Vec, a, b Operand) { m.binary(opXor, dst, a, b) }

// RoundToInt converts floats to the nearest 32-bit integers, ties to even. The result for NaN or a value out of
// range depends on the ISA.
func (m *Machine) RoundToInt(dst, src Vec) { m.unary(opRoundToInt, dst, src) }

// DotBytePairs sets each word of dst to the sum of the products of its two bytes, which are unsigned in a and signed
// in b. The sum saturates. It exists on AVX2.
func (m *Machine) DotBytePairs(dst Vec, a, b Operand) { m.binaryWords(byteDotPairs, dst, a, b) }

// LoadSignedBytes widens consecutive signed bytes into the words of dst.
func (m *Machine) LoadSignedBytes(dst Vec, at Mem) {
	for i, r := range dst {
		from := at.Plus(i * m.Bytes() / 2)
		switch b := m.backend.(type) {
		case *amd64:
			b.emit(x86.VPMOVSXBW(b.mem(from), b.vec(r)))
		case *arm64:
			m.LoadHalf(dst.At(i), from)
			b.encode(encoding{0x0f08a400, "sxtl v%d.8h, v%d.8b"}, r, r)
		}
	}
}

// LoadHalf loads the low 64 bits of a register. It exists on NEON.
func (m *Machine) LoadHalf(dst Vec, at Mem) {
	b := m.backend.(*arm64)
	b.emit("FMOVD %s, F%d", b.mem(at), dst[0])
}

// DotBytesLane adds to each lane of acc the products of its four signed bytes in a with the four in one lane of b.
// It exists on NEON, and runs only with the dot-product extension.
func (m *Machine) DotBytesLane(acc, a, b Vec, lane int) {
	word := 0x4f80e000 | uint32(lane&1)<<21 | uint32(lane>>1)<<11
	for i, r := range acc {
		m.backend.(*arm64).encode(encoding{word, fmt.Sprintf("sdot v%%d.4s, v%%d.16b, v%%d.4b[%d]", lane)}, r, a[i], b[0])
	}
}

// MulAddWordsLane adds to acc, which is twice as wide as a, the products of a's words with one word of b. It
// exists on NEON, where b must be one of the first 16 registers.
func (m *Machine) MulAddWordsLane(acc, a, b Vec, lane int) {
	if b[0] >= 16 {
		panic("machine: a word can be picked only from the first 16 registers")
	}
	word := 0x0f402000 | uint32(lane&3)<<20 | uint32(lane>>2)<<11
	halves := []encoding{
		{word, fmt.Sprintf("smlal v%%d.4s, v%%d.4h, v%%d.h[%d]", lane)},
		{word | 1<<30, fmt.Sprintf("smlal2 v%%d.4s, v%%d.8h, v%%d.h[%d]", lane)},
	}
	for i, r := range acc {
		m.backend.(*arm64).encode(halves[i%2], r, a[i/2], b[0])
	}
}

// StoreSaturated writes the 32-bit lanes of src, in order, as unsigned bytes that saturate. It destroys src and needs
// a temporary.
func (m *Machine) StoreSaturated(at Mem, src Vec) {
	for i := 0; i < len(src); i += 2 {
		first := src.At(i)
		to := at.Plus(i * m.Lanes)
		if i+1 < len(src) {
			m.PackWords(first, first, src.At(i+1))
			m.storeWordPair(to, first)
		} else {
			m.storeLoneVector(to, first[0])
		}
	}
}

// storeWordPair stores the words that PackWords has made of two vectors.
func (m *Machine) storeWordPair(at Mem, words Vec) {
	if b, isAMD64 := m.backend.(*amd64); isAMD64 {
		const evenQuartersFirst = operand.U8(0xd8)
		b.emit(x86.VPERMQ(evenQuartersFirst, b.vec(words[0]), b.vec(words[0])))
	}
	m.StoreBytes(at, words)
}

func (m *Machine) storeLoneVector(at Mem, src register) {
	defer m.scope()()
	switch b := m.backend.(type) {
	case *amd64:
		low := xmm(src)
		high := xmm(m.temporary())
		b.emit(x86.VEXTRACTI128(upperBlock, b.vec(src), high))
		b.emit(x86.VPACKSSDW(high, low, low))
		b.emit(x86.VPACKUSWB(low, low, low))
		b.emit(x86.VMOVQ(low, b.mem(at)))
	case *arm64:
		b.encode(arm64Packs[wordPack][0], src, src)
		b.encode(arm64Packs[bytePack][0], src, src)
		b.storeFirst(at, src)
	}
}
