package machine

import (
	"fmt"

	"github.com/mmcloughlin/avo/ir"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
	"github.com/mmcloughlin/avo/x86"
)

// The operations of this file let an AVX2 function use later extensions in its inner loop.

// Widely runs body with the registers seen as AVX-512's. It must use no constants but 0.
func (m *Machine) Widely(body func()) {
	defer func(isa ISA) { m.ISA = isa }(m.ISA)
	m.ISA = AVX512
	m.Scope(body)
}

func ymm(r register) reg.Register { return reg.Vector.Lookup(reg.Index(r), reg.S256) }

// JoinHalves makes the low half of pair[1] the high half of pair[0], within [Machine.Widely].
func (m *Machine) JoinHalves(pair Vec) {
	b := m.backend.(*amd64)
	b.emit(x86.VINSERTI64X4(upperBlock, ymm(pair[1]), b.vec(pair[0]), b.vec(pair[0])))
}

// SplitHalves undoes JoinHalves.
func (m *Machine) SplitHalves(pair Vec) {
	b := m.backend.(*amd64)
	b.emit(x86.VEXTRACTI64X4(upperBlock, b.vec(pair[0]), ymm(pair[1])))
}

// DotBytes adds to each lane of acc the products of its four bytes, which are unsigned in a and signed in b. It runs
// only with AVX-VNNI, or within [Machine.Widely] with AVX-512 VNNI.
func (m *Machine) DotBytes(acc, a, b Vec) {
	backend := m.backend.(*amd64)
	for i, sum := range acc {
		unsigned, signed := a[i%len(a)], b[i]
		if backend.is512() {
			backend.emit(x86.VPDPBUSD(backend.vec(signed), backend.vec(unsigned), backend.vec(sum)))
			continue
		}
		// Go's assembler knows only the EVEX form. This is VEX.256.66.0F38.W0 50 /r, whose register bits are inverted.
		m.Comment(fmt.Sprintf("{vex} VPDPBUSD Y%d, Y%d, Y%d", signed, unsigned, sum))
		for _, value := range []register{0xc4, 0xe2 ^ sum>>3<<7 ^ signed>>3<<5, 0x7d ^ unsigned<<3, 0x50, 0xc0 | sum&7<<3 | signed&7} {
			backend.emit(&ir.Instruction{Opcode: "BYTE", Operands: []operand.Op{operand.U8(value)}}, nil)
		}
	}
}
