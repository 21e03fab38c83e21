package machine

import "fmt"

// encoding is an instruction that Go's assembler lacks: its word with every register field zero,
// and its text in Arm's syntax, for a comment.
type encoding struct {
	word uint32
	text string
}

func lanes3(word uint32, name string) encoding {
	return encoding{word, name + " v%d.4s, v%d.4s, v%d.4s"}
}
func lanes2(word uint32, name string) encoding { return encoding{word, name + " v%d.4s, v%d.4s"} }
func bytes3(word uint32, name string) encoding {
	return encoding{word, name + " v%d.16b, v%d.16b, v%d.16b"}
}

var arm64Ops = map[vectorOp]encoding{
	opAdd: lanes3(0x4e20d400, "fadd"), opSub: lanes3(0x4ea0d400, "fsub"),
	opMul: lanes3(0x6e20dc00, "fmul"), opDiv: lanes3(0x6e20fc00, "fdiv"),
	opMax: lanes3(0x4e20f400, "fmax"), opMaxOrSecond: lanes3(0x4e20f400, "fmax"),
	opMin: lanes3(0x4ea0f400, "fmin"), opMinOrSecond: lanes3(0x4ea0f400, "fmin"),
	opAnd: bytes3(0x4e201c00, "and"), opOr: bytes3(0x4ea01c00, "orr"), opXor: bytes3(0x6e201c00, "eor"),
	opAddBits: lanes3(0x4ea08400, "add"), opSubBits: lanes3(0x6ea08400, "sub"),
	opSqrt: lanes2(0x6ea1f800, "fsqrt"), opFloor: lanes2(0x4e219800, "frintm"),
	opToInt: lanes2(0x4ea1b800, "fcvtzs"), opToFloat: lanes2(0x4e21d800, "scvtf"),
	opShiftLeft: lanes2(0x4f005400, "shl"), opShiftRight: lanes2(0x6f000400, "ushr"), opShiftRightSigned: lanes2(0x4f000400, "sshr"),
	opRoundToInt: lanes2(0x4e21a800, "fcvtns"), opMulBits: lanes3(0x4ea09c00, "mul"),
	opZipLow: lanes3(0x4e803800, "zip1"), opZipHigh: lanes3(0x4e807800, "zip2"),
	opZipLowPairs:  {0x4ec03800, "zip1 v%d.2d, v%d.2d, v%d.2d"},
	opZipHighPairs: {0x4ec07800, "zip2 v%d.2d, v%d.2d, v%d.2d"},
}

// The comparisons, which take their sources in reverse order.
var arm64Comparisons = map[Cond]encoding{
	Equal: lanes3(0x4e20e400, "fcmeq"), Less: lanes3(0x6ea0e400, "fcmgt"), LessEqual: lanes3(0x6e20e400, "fcmge"),
}

var (
	widenHalves  = encoding{0x0e217800, "fcvtl v%d.4s, v%d.4h"}
	narrowHalves = encoding{0x0e216800, "fcvtn v%d.4h, v%d.4s"}
	narrowTo16   = encoding{0x0e612800, "xtn v%d.4h, v%d.4s"}
	narrowTo8    = encoding{0x0e212800, "xtn v%d.8b, v%d.8h"}
)

// encode emits an instruction on a destination and one or two sources.
func (b *arm64) encode(e encoding, registers ...register) {
	fields := [...]int{0, 5, 16}
	names := make([]any, len(registers))
	for i, r := range registers {
		e.word |= uint32(r) << fields[i]
		names[i] = r
	}
	b.emit("WORD $0x%08x // %s", e.word, fmt.Sprintf(e.text, names...))
}

func (b *arm64) move(dst register, src source) {
	switch at := src.mem; {
	case at == nil:
		b.emit("VMOV V%d.B16, V%d.B16", src.reg, dst)
	case src.broadcast && at.space == inArguments:
		b.emit("FMOVS %s, F%d", b.mem(*at), dst)
		b.emit("VDUP V%d.S[0], V%[1]d.S4", dst)
	case src.broadcast:
		b.emit("VLD1R (%s), [V%d.S4]", b.pointer(*at), dst)
	case at.tail == nil:
		b.emit("FMOVQ %s, F%d", b.mem(*at), dst)
	default:
		b.zero(dst)
		b.partial(*at,
			func(opcode, address string) { b.emit("%s %s, F%d", opcode, address, dst) },
			func(pointer string) { b.emit("VLD1 (%s), V%d.S[2]", pointer, dst) })
	}
}

func (b *arm64) zero(dst register) { b.emit("VMOVI $0, V%d.B16", dst) }

func (b *arm64) store(at Mem, src register) {
	prefix := func(opcode, address string) { b.emit("%s F%d, %s", opcode, src, address) }
	if at.tail == nil {
		prefix("FMOVQ", b.mem(at))
		return
	}
	b.partial(at, prefix, func(pointer string) { b.emit("VST1 V%d.S[2], (%s)", src, pointer) })
}

// partial branches on how many lanes of a masked vector exist, since NEON has no masked access.
// prefix moves the first 1, 2 or 4 lanes, and third moves the third alone.
func (b *arm64) partial(at Mem, prefix func(opcode, address string), third func(pointer string)) {
	address, count, before := b.mem(at), at.tail.reg, Imm(at.vector*b.m.Lanes)
	indexed := b.indexed
	whole, done := b.m.Label("whole"), b.m.Label("moved")
	b.branch(GreaterEqual, count, before+4, whole)
	b.branch(Less, count, before+1, done)
	prefix("FMOVS", address)
	b.emit("BEQ %s", done)
	prefix("FMOVD", address)
	b.branch(Less, count, before+3, done)
	third(b.pointer(at.Plus(2 * floatBytes)))
	b.jump(done)
	b.label(whole, false)
	prefix("FMOVQ", address)
	b.label(done, false)
	b.indexed = indexed
}

func (b *arm64) storeFirst(at Mem, src register) { b.emit("FMOVS F%d, %s", src, b.mem(at)) }

func (b *arm64) loadNarrow(format Narrow, dst register, at Mem) {
	if format == Uint8 {
		b.emit("FMOVS %s, F%d", b.mem(at), dst)
		b.emit("VUXTL V%d.B8, V%[1]d.H8", dst)
	} else {
		b.emit("FMOVD %s, F%d", b.mem(at), dst)
	}
	if format == Float16 {
		b.encode(widenHalves, dst, dst)
	} else {
		b.emit("VUXTL V%d.H4, V%[1]d.S4", dst)
	}
}

func (b *arm64) storeNarrow(format Narrow, at Mem, src register) {
	if format == Float16 {
		b.encode(narrowHalves, src, src)
	} else {
		b.encode(narrowTo16, src, src)
	}
	if format == Uint8 {
		b.encode(narrowTo8, src, src)
		b.storeFirst(at, src)
	} else {
		b.emit("FMOVD F%d, %s", src, b.mem(at))
	}
}

func (b *arm64) unary(op vectorOp, dst, src register)          { b.encode(arm64Ops[op], dst, src) }
func (b *arm64) binary(op vectorOp, dst, a register, x source) { b.encode(arm64Ops[op], dst, a, x.reg) }

func (b *arm64) shift(op vectorOp, dst, src register, count int) {
	e, field := arm64Ops[op], 64-count
	if op == opShiftLeft {
		field = 32 + count
	}
	b.encode(encoding{e.word | uint32(field)<<16, fmt.Sprintf("%s, #%d", e.text, count)}, dst, src)
}

func (b *arm64) mulAdd(subtract bool, dst, a register, x, c source) {
	defer b.m.scope()()
	opcode, sum := "VFMLA", dst
	if subtract {
		opcode = "VFMLS"
	}
	if !c.is(dst) && (a == dst || x.is(dst)) {
		sum = b.m.temporary()
	}
	b.m.Move(Vec{sum}, Vec{c.reg})
	b.emit("%s V%d.S4, V%d.S4, V%d.S4", opcode, x.reg, a, sum)
	b.m.Move(Vec{dst}, Vec{sum})
}

func (b *arm64) mulAddLane(acc, a, x register, lane int) {
	word := 0x4f801000 | uint32(lane&1)<<21 | uint32(lane>>1)<<11
	b.encode(encoding{word, fmt.Sprintf("fmla v%%d.4s, v%%d.4s, v%%d.s[%d]", lane)}, acc, a, x)
}

func (b *arm64) choose(cond Cond, dst, a register, x source, then, otherwise register) {
	defer b.m.scope()()
	mask := b.m.temporary()
	b.encode(arm64Comparisons[cond], mask, x.reg, a)
	b.blend(dst, mask, then, otherwise)
}

// blend destroys mask.
func (b *arm64) blend(dst, mask, then, otherwise register) {
	switch dst {
	case otherwise:
		b.emit("VBIT V%d.B16, V%d.B16, V%d.B16", mask, then, dst)
	case then:
		b.emit("VBIF V%d.B16, V%d.B16, V%d.B16", mask, otherwise, dst)
	default:
		b.emit("VBSL V%d.B16, V%d.B16, V%d.B16", otherwise, then, mask)
		b.move(dst, source{reg: mask})
	}
}

func (b *arm64) swapLanes(dst, src register, distance int) {
	if distance == 1 {
		b.emit("VREV64 V%d.S4, V%d.S4", src, dst)
	} else {
		b.emit("VEXT $8, V%d.B16, V%[1]d.B16, V%d.B16", src, dst)
	}
}

func (b *arm64) tail(count Reg, _ int) *Tail { return &Tail{reg: b.m.LoadInt(count)} }

func (b *arm64) fill(dst register, tail *Tail, vector int, value register) {
	defer b.m.scope()()
	mask := b.m.temporary()
	base, offset := b.split(Mem{space: inConstants, offset: maskMiddle + vector*b.m.Bytes()})
	b.emit("SUB %s<<2, %s, %s", general(tail.reg), base, scratch)
	b.emit("FMOVQ %s(%s), F%d", offset, scratch, mask)
	b.blend(dst, mask, dst, value)
}
