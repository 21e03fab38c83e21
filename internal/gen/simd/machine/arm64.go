package machine

import (
	"fmt"
	"math/bits"
	"strings"
)

// arm64 is the back end for NEON.
type arm64 struct {
	m             *Machine
	file, body    strings.Builder
	usesConstants bool
	indexed       Mem // the base, index and scale whose sum is in indexedAddress
}

// R18 belongs to the platform, and R27 and up to Go.
var arm64Integers = []int{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 19, 20, 21, 22, 23, 24, 25}

const (
	indexedAddress   = "R16"
	scratch          = "R17"
	constantsAddress = "R26"
)

var (
	arm64Conditions = map[Cond]string{Equal: "EQ", NotEqual: "NE", Less: "LT", GreaterEqual: "GE", LessEqual: "LE", Greater: "GT"}
	arm64IntegerOps = map[integerOp]string{intAdd: "ADD", intSub: "SUB", intMul: "MUL", intAnd: "AND", intShiftLeft: "LSL", intShiftRight: "ASR"}
)

func (b *arm64) emit(format string, args ...any) { fmt.Fprintf(&b.body, "\t"+format+"\n", args...) }

func general(r Reg) string { return fmt.Sprintf("R%d", arm64Integers[r-1]) }

// written names a register that the instruction about to be emitted changes.
func (b *arm64) written(r Reg) string {
	if r == b.indexed.base || r == b.indexed.index {
		b.indexed = Mem{}
	}
	return general(r)
}

// split returns an address as a register and an offset, emitting the addition of any index.
func (b *arm64) split(at Mem) (base, offset string) {
	offset = fmt.Sprint(at.offset)
	if at.symbol != "" {
		offset = fmt.Sprintf("%s%+d", at.symbol, at.offset)
	}
	switch at.space {
	case inRegister:
		base = general(at.base)
	case inArguments:
		base = "FP"
	case inFrame:
		base, offset = "RSP", fmt.Sprint(at.offset+wordBytes) // above the saved link register
	case inConstants:
		base, b.usesConstants = constantsAddress, true
	}
	if at.index == 0 {
		return base, offset
	}
	if at.space != inRegister {
		panic("machine: only an address in a register can be indexed")
	}
	if sum := (Mem{base: at.base, index: at.index, scale: at.scale}); sum != b.indexed {
		b.emit("ADD %s, %s, %s", scaled(at), base, indexedAddress)
		b.indexed = sum
	}
	return indexedAddress, offset
}

func scaled(at Mem) string {
	return fmt.Sprintf("%s<<%d", general(at.index), bits.TrailingZeros(uint(at.scale)))
}

func (b *arm64) mem(at Mem) string {
	base, offset := b.split(at)
	return offset + "(" + base + ")"
}

// pointer returns a register that holds the address, for instructions that take no offset.
func (b *arm64) pointer(at Mem) string {
	base, offset := b.split(at)
	if offset == "0" {
		return base
	}
	b.emit("ADD $(%s), %s, %s", offset, base, scratch)
	return scratch
}

func (b *arm64) intOperand(x Int) string {
	switch x := x.(type) {
	case Reg:
		return general(x)
	case Imm:
		return fmt.Sprintf("$%d", x)
	default:
		b.emit("MOVD %s, %s", b.mem(x.(Mem)), scratch)
		return scratch
	}
}

func (b *arm64) set(dst Reg, src Int) {
	if at, ok := src.(Mem); ok {
		b.emit("MOVD %s, %s", b.mem(at), b.written(dst))
	} else {
		b.emit("MOVD %s, %s", b.intOperand(src), b.written(dst))
	}
}

func (b *arm64) storeInt(at Mem, src Reg) { b.emit("MOVD %s, %s", general(src), b.mem(at)) }

func (b *arm64) address(dst Reg, at Mem) {
	if at.index != 0 && at == At(at.base, 0).Indexed(at.index, at.scale) {
		b.emit("ADD %s, %s, %s", scaled(at), general(at.base), b.written(dst))
		return
	}
	base, offset := b.split(at)
	b.emit("ADD $(%s), %s, %s", offset, base, b.written(dst))
}

func (b *arm64) integer(op integerOp, dst, a Reg, x Int) {
	second := b.intOperand(x)
	if _, isConstant := x.(Imm); isConstant && op == intMul {
		b.emit("MOVD %s, %s", second, scratch)
		second = scratch
	}
	b.emit("%s %s, %s, %s", arm64IntegerOps[op], second, general(a), b.written(dst))
}

func (b *arm64) setIf(dst, src Reg, cond Cond, a Reg, x Int) {
	b.emit("CMP %s, %s", b.intOperand(x), general(a))
	b.emit("CSEL %s, %s, %s, %s", arm64Conditions[cond], general(src), general(dst), b.written(dst))
}

func (b *arm64) prefetch(at Mem, level Cache) {
	b.emit("PRFM (%s), PLDL%dKEEP", b.pointer(at), level-L1+1)
}

func (b *arm64) label(l Label, align bool) {
	if align {
		b.emit("PCALIGN $32")
	}
	b.indexed = Mem{}
	fmt.Fprintf(&b.body, "%s:\n", l)
}

func (b *arm64) jump(l Label) { b.emit("B %s", l) }

func (b *arm64) branch(cond Cond, a Reg, x Int, l Label) {
	b.emit("CMP %s, %s", b.intOperand(x), general(a))
	b.emit("B%s %s", arm64Conditions[cond], l)
}

func (b *arm64) countDown(counter Reg, l Label) {
	b.emit("SUBS $1, %s", b.written(counter))
	b.emit("BGT %s", l)
}

func (b *arm64) comment(text string) { b.emit("// %s", text) }

func (b *arm64) flushDenormals(saved Mem) {
	const flushToZero = 1 << 24
	b.emit("MRS FPCR, %s", scratch)
	b.emit("MOVD %s, %s", scratch, b.mem(saved))
	b.emit("ORR $%#x, %s", flushToZero, scratch)
	b.emit("MSR %s, FPCR", scratch)
}

func (b *arm64) restoreControl(saved Mem) { b.emit("MSR %s, FPCR", b.intOperand(saved)) }

func (b *arm64) finish(f *function) {
	flags := "0"
	if f.frameBytes <= smallFrame {
		flags = "NOSPLIT"
	}
	fmt.Fprintf(&b.file, "\n// func %s%s\nTEXT ·%[1]s(SB), %[3]s, $%d-%d\n", f.name, f.signature, flags, f.frameBytes, f.argumentBytes)
	if b.usesConstants {
		fmt.Fprintf(&b.file, "\tMOVD $constants<>(SB), %s\n", constantsAddress)
	}
	b.emit("RET")
	b.file.WriteString(b.body.String())
	b.body.Reset()
	b.usesConstants, b.indexed = false, Mem{}
}

func (b *arm64) text() (string, error) { return b.file.String(), nil }
