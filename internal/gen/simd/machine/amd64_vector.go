package machine

import (
	"github.com/mmcloughlin/avo/ir"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
	"github.com/mmcloughlin/avo/x86"
)

// constructor builds an instruction from operands in Go's order: sources reversed, destination last.
type constructor func(...operand.Op) (*ir.Instruction, error)

var (
	amd64Masks   = []reg.Register{reg.K1, reg.K2, reg.K3, reg.K4, reg.K5, reg.K6}
	comparedMask = reg.K7
)

var amd64Ops = map[vectorOp]constructor{
	opAdd: x86.VADDPS, opSub: x86.VSUBPS, opMul: x86.VMULPS, opDiv: x86.VDIVPS,
	opMax: x86.VMAXPS, opMin: x86.VMINPS, opMaxOrSecond: x86.VMAXPS, opMinOrSecond: x86.VMINPS,
	opAnd: x86.VANDPS, opOr: x86.VORPS, opXor: x86.VXORPS, opAddBits: x86.VPADDD, opSubBits: x86.VPSUBD,
	opShiftLeft: x86.VPSLLD, opShiftRight: x86.VPSRLD, opShiftRightSigned: x86.VPSRAD,
	opSqrt: x86.VSQRTPS, opToInt: x86.VCVTTPS2DQ, opToFloat: x86.VCVTDQ2PS, opScale: x86.VSCALEFPS,
	opRoundToInt: x86.VCVTPS2DQ, opMulBits: x86.VPMULLD,
	opZipLow: x86.VUNPCKLPS, opZipHigh: x86.VUNPCKHPS, opZipLowPairs: x86.VUNPCKLPD, opZipHighPairs: x86.VUNPCKHPD,
}

// Immediate operands.
const (
	roundToEven      = operand.U8(0)
	roundDownQuietly = operand.U8(9)
	unordered        = operand.U8(3)
	ordered          = operand.U8(7)
)

var amd64Predicates = map[Cond]operand.U8{Equal: 0x00, Less: 0x11, LessEqual: 0x12}

func (b *amd64) is512() bool { return b.m.ISA == AVX512 }

func xmm(r register) reg.Register { return reg.Vector.Lookup(reg.Index(r), reg.S128) }

func (b *amd64) vec(r register) reg.Register {
	if b.is512() {
		return reg.Vector.Lookup(reg.Index(r), reg.S512)
	}
	return reg.Vector.Lookup(reg.Index(r), reg.S256)
}

func (b *amd64) operand(s source) operand.Op {
	if s.mem != nil {
		return b.mem(*s.mem)
	}
	return b.vec(s.reg)
}

// folded emits an instruction that has s among its operands.
func (b *amd64) folded(build constructor, s source, operands ...operand.Op) {
	instruction, err := build(operands...)
	b.emit(instruction, err)
	if s.broadcast {
		instruction.Suffixes = []string{"BCST"}
	}
}

// laneMask returns the mask of one vector of a tail. On AVX2 it is loaded into scratch.
func (b *amd64) laneMask(tail *Tail, vector int, scratch register) reg.Register {
	if b.is512() {
		return amd64Masks[tail.masks[vector]]
	}
	b.move(scratch, source{mem: new(At(tail.reg, vector*b.m.Bytes()))})
	return b.vec(scratch)
}

func (b *amd64) move(dst register, src source) {
	switch {
	case src.mem == nil:
		b.emit(x86.VMOVAPS(b.vec(src.reg), b.vec(dst)))
	case src.broadcast:
		b.emit(x86.VBROADCASTSS(b.operand(src), b.vec(dst)))
	case src.mem.tail == nil:
		b.emit(x86.VMOVUPS(b.operand(src), b.vec(dst)))
	case b.is512():
		b.emit(x86.VMOVUPS_Z(b.operand(src), b.laneMask(src.mem.tail, src.mem.vector, dst), b.vec(dst)))
	default:
		b.emit(x86.VMASKMOVPS(b.operand(src), b.laneMask(src.mem.tail, src.mem.vector, dst), b.vec(dst)))
	}
}

func (b *amd64) zero(dst register) { b.emit(x86.VXORPS(xmm(dst), xmm(dst), xmm(dst))) }

func (b *amd64) store(at Mem, src register) {
	defer b.m.scope()()
	switch {
	case at.tail == nil:
		b.emit(x86.VMOVUPS(b.vec(src), b.mem(at)))
	case b.is512():
		b.emit(x86.VMOVUPS(b.vec(src), b.laneMask(at.tail, at.vector, src), b.mem(at)))
	default:
		b.emit(x86.VMASKMOVPS(b.vec(src), b.laneMask(at.tail, at.vector, b.m.temporary()), b.mem(at)))
	}
}

func (b *amd64) storeFirst(at Mem, src register) { b.emit(x86.VMOVSS(xmm(src), b.mem(at))) }

func (b *amd64) loadNarrow(format Narrow, dst register, at Mem) {
	widen := map[Narrow]constructor{Uint8: x86.VPMOVZXBD, Uint16: x86.VPMOVZXWD, Float16: x86.VCVTPH2PS}
	b.emit(widen[format](b.mem(at), b.vec(dst)))
}

func (b *amd64) storeNarrow(format Narrow, at Mem, src register) {
	defer b.m.scope()()
	switch {
	case format == Float16:
		b.emit(x86.VCVTPS2PH(roundToEven, b.vec(src), b.mem(at)))
	case b.is512() && format == Uint16:
		b.emit(x86.VPMOVDW(b.vec(src), b.mem(at)))
	case b.is512():
		b.emit(x86.VPMOVDB(b.vec(src), b.mem(at)))
	default:
		low, high := xmm(src), xmm(b.m.temporary())
		b.emit(x86.VEXTRACTI128(operand.U8(1), b.vec(src), high))
		b.emit(x86.VPACKUSDW(high, low, low))
		if format == Uint16 {
			b.emit(x86.VMOVUPS(low, b.mem(at)))
			return
		}
		b.emit(x86.VPACKUSWB(low, low, low))
		b.emit(x86.VMOVQ(low, b.mem(at)))
	}
}

func (b *amd64) unary(op vectorOp, dst, src register) {
	switch {
	case op == opFraction:
		b.emit(x86.VREDUCEPS(roundDownQuietly, b.vec(src), b.vec(dst)))
	case op == opFloor && b.is512():
		b.emit(x86.VRNDSCALEPS(roundDownQuietly, b.vec(src), b.vec(dst)))
	case op == opFloor:
		b.emit(x86.VROUNDPS(roundDownQuietly, b.vec(src), b.vec(dst)))
	default:
		b.emit(amd64Ops[op](b.vec(src), b.vec(dst)))
	}
}

func (b *amd64) binary(op vectorOp, dst, a register, x source) {
	switch op {
	case opMax, opMin:
		b.extreme(amd64Ops[op], dst, a, x)
	case opEvenBlocks:
		b.shuffleBlocks(0x88, 0x20, dst, a, x.reg)
	case opOddBlocks:
		b.shuffleBlocks(0xdd, 0x31, dst, a, x.reg)
	default:
		b.folded(amd64Ops[op], x, b.operand(x), b.vec(a), b.vec(dst))
	}
}

// extreme makes up for VMAXPS and VMINPS dropping a NaN in their first source.
func (b *amd64) extreme(build constructor, dst, a register, x source) {
	defer b.m.scope()()
	if x.is(dst) {
		a, x = dst, source{reg: a}
	}
	if b.is512() {
		b.m.Move(Vec{dst}, Vec{a})
		b.emit(x86.VCMPPS(ordered, b.vec(a), b.vec(a), comparedMask))
		b.folded(build, x, b.operand(x), b.vec(a), comparedMask, b.vec(dst))
		return
	}
	isNaN := b.vec(b.m.temporary()) // all ones, which is itself a NaN
	b.emit(x86.VCMPPS(unordered, b.vec(a), b.vec(a), isNaN))
	b.emit(build(b.operand(x), b.vec(a), b.vec(dst)))
	b.emit(x86.VORPS(isNaN, b.vec(dst), b.vec(dst)))
}

func (b *amd64) shuffleBlocks(of4, of2 operand.U8, dst, first, second register) {
	if b.is512() {
		b.emit(x86.VSHUFF32X4(of4, b.vec(second), b.vec(first), b.vec(dst)))
	} else {
		b.emit(x86.VPERM2F128(of2, b.vec(second), b.vec(first), b.vec(dst)))
	}
}

func (b *amd64) swapLanes(dst, src register, distance int) {
	const neighbours, halves = operand.U8(0xb1), operand.U8(0x4e)
	switch distance {
	case 1:
		b.emit(x86.VPERMILPS(neighbours, b.vec(src), b.vec(dst)))
	case 2:
		b.emit(x86.VPERMILPS(halves, b.vec(src), b.vec(dst)))
	case 4:
		b.shuffleBlocks(neighbours, 0x01, dst, src, src)
	default:
		b.shuffleBlocks(halves, 0, dst, src, src)
	}
}

func (b *amd64) shift(op vectorOp, dst, src register, count int) {
	b.emit(amd64Ops[op](operand.U8(count), b.vec(src), b.vec(dst)))
}

func (b *amd64) mulAdd(subtract bool, dst, a register, x, c source) {
	var form132, form213, form231 constructor = x86.VFMADD132PS, x86.VFMADD213PS, x86.VFMADD231PS
	if subtract {
		form132, form213, form231 = x86.VFNMADD132PS, x86.VFNMADD213PS, x86.VFNMADD231PS
	}
	if x.is(dst) {
		a, x = dst, source{reg: a}
	}
	switch {
	case c.is(dst) || a != dst:
		if !c.is(dst) {
			b.move(dst, c)
		}
		b.folded(form231, x, b.operand(x), b.vec(a), b.vec(dst))
	case x.mem != nil:
		b.folded(form132, x, b.operand(x), b.vec(c.reg), b.vec(dst))
	default:
		b.folded(form213, c, b.operand(c), b.vec(x.reg), b.vec(dst))
	}
}

func (b *amd64) choose(cond Cond, dst, a register, x source, then, otherwise register) {
	defer b.m.scope()()
	var mask reg.Register = comparedMask
	if !b.is512() {
		mask = b.vec(b.m.temporary())
	}
	b.folded(x86.VCMPPS, x, amd64Predicates[cond], b.operand(x), b.vec(a), mask)
	b.blend(dst, mask, then, otherwise)
}

func (b *amd64) blend(dst register, mask reg.Register, then, otherwise register) {
	if b.is512() {
		b.emit(x86.VBLENDMPS(b.vec(then), b.vec(otherwise), mask, b.vec(dst)))
	} else {
		b.emit(x86.VBLENDVPS(mask, b.vec(then), b.vec(otherwise), b.vec(dst)))
	}
}

func (b *amd64) tail(count Reg, width int) *Tail {
	r := b.m.Reg()
	if !b.is512() {
		b.address(r, Mem{space: inConstants, offset: maskMiddle})
		for range floatBytes { // repeated, since multiplying would take another register
			b.integer(intSub, r, r, count)
		}
		return &Tail{reg: r}
	}
	defer b.m.FreeReg(r)
	tail := &Tail{}
	b.set(r, Imm(-1))
	b.emit(x86.BZHIQ(gp(count), gp(r), gp(r)))
	for i := range width {
		if i > 0 {
			b.integer(intShiftRight, r, r, Imm(b.m.Lanes))
		}
		tail.masks = append(tail.masks, b.m.masks.take())
		b.emit(x86.KMOVW(gp(r).As32(), amd64Masks[tail.masks[i]]))
	}
	return tail
}

func (b *amd64) fill(dst register, tail *Tail, vector int, value register) {
	defer b.m.scope()()
	b.blend(dst, b.laneMask(tail, vector, b.m.temporary()), dst, value)
}
