package machine

import (
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/x86"
)

var amd64WordOps = map[wordOp]constructor{
	wordAdd: x86.VPADDW, wordSub: x86.VPSUBW, wordMul: x86.VPMULLW, wordMulHigh: x86.VPMULHW, wordDotPairs: x86.VPMADDWD,
	wordZipLow: x86.VPUNPCKLWD, wordZipHigh: x86.VPUNPCKHWD,
	wordPack: x86.VPACKSSDW, bytePack: x86.VPACKUSWB, byteShuffle: x86.VPSHUFB, byteDotPairs: x86.VPMADDUBSW,
}

const upperBlock = operand.U8(1)

func (b *amd64) binaryWords(op wordOp, dst, a register, x source) {
	b.emit(amd64WordOps[op](b.operand(x), b.vec(a), b.vec(dst)))
}

func (b *amd64) shiftWords(op vectorOp, dst, src register, count int) {
	shift := x86.VPSRAW
	if op == opShiftLeft {
		shift = x86.VPSLLW
	}
	b.emit(shift(operand.U8(count), b.vec(src), b.vec(dst)))
}

func (b *amd64) loadBytes(dst register, at Mem) { b.emit(x86.VPMOVZXBW(b.mem(at), b.vec(dst))) }

func (b *amd64) storeBytes(at Mem, src register) {
	defer b.m.scope()()
	packed := xmm(b.m.temporary())
	b.emit(x86.VEXTRACTI128(upperBlock, b.vec(src), packed))
	b.emit(x86.VPACKUSWB(packed, xmm(src), packed))
	b.emit(x86.VMOVDQU(packed, b.mem(at)))
}

func (b *amd64) loadBlocks(dst register, at Mem, stride int) {
	if stride == 0 {
		b.emit(x86.VBROADCASTI128(b.mem(at), b.vec(dst)))
		return
	}
	b.emit(x86.VMOVDQU(b.mem(at), xmm(dst)))
	b.emit(x86.VINSERTI128(upperBlock, b.mem(at.Plus(stride)), b.vec(dst), b.vec(dst)))
}

func (b *amd64) storeBlocks(at Mem, src register, stride int) {
	b.emit(x86.VMOVDQU(xmm(src), b.mem(at)))
	b.emit(x86.VEXTRACTI128(upperBlock, b.vec(src), b.mem(at.Plus(stride))))
}
