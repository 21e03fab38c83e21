package machine

import "fmt"

func words3(word uint32, name string) encoding {
	return encoding{word, name + " v%d.8h, v%d.8h, v%d.8h"}
}

var arm64WordOps = map[wordOp]encoding{
	wordAdd: words3(0x4e608400, "add"), wordSub: words3(0x6e608400, "sub"),
	wordMul: words3(0x4e609c00, "mul"), wordMulHigh: words3(0x4e60b400, "sqdmulh"),
	wordZipLow: words3(0x4e403800, "zip1"), wordZipHigh: words3(0x4e407800, "zip2"),
	byteShuffle: {0x4e000000, "tbl v%d.16b, {v%d.16b}, v%d.16b"},
}

// arm64Packs has the instructions that fill the low and the high half of a register.
var arm64Packs = map[wordOp][2]encoding{
	wordPack: {{0x0e614800, "sqxtn v%d.4h, v%d.4s"}, {0x4e614800, "sqxtn2 v%d.8h, v%d.4s"}},
	bytePack: {{0x2e212800, "sqxtun v%d.8b, v%d.8h"}, {0x6e212800, "sqxtun2 v%d.16b, v%d.8h"}},
}

func (b *arm64) binaryWords(op wordOp, dst, a register, x source) {
	defer b.m.scope()()
	switch op {
	case wordDotPairs:
		low := b.m.temporary()
		b.encode(encoding{0x0e60c000, "smull v%d.4s, v%d.4h, v%d.4h"}, low, a, x.reg)
		b.encode(encoding{0x4e60c000, "smull2 v%d.4s, v%d.8h, v%d.8h"}, dst, a, x.reg)
		b.encode(lanes3(0x4ea0bc00, "addp"), dst, low, dst)
	case wordPack, bytePack:
		packed := dst
		if x.is(dst) {
			packed = b.m.temporary()
		}
		b.encode(arm64Packs[op][0], packed, a)
		b.encode(arm64Packs[op][1], packed, x.reg)
		b.m.Move(Vec{dst}, Vec{packed})
	default:
		b.encode(arm64WordOps[op], dst, a, x.reg)
	}
}

func (b *arm64) shiftWords(op vectorOp, dst, src register, count int) {
	name, field := "sshr", 32-count
	if op == opShiftLeft {
		name, field = "shl", 16+count
	}
	b.encode(encoding{arm64Ops[op].word | uint32(field)<<16, fmt.Sprintf("%s v%%d.8h, v%%d.8h, #%d", name, count)}, dst, src)
}

func (b *arm64) loadBytes(dst register, at Mem) {
	b.emit("FMOVD %s, F%d", b.mem(at), dst)
	b.emit("VUXTL V%d.B8, V%[1]d.H8", dst)
}

func (b *arm64) storeBytes(at Mem, src register) {
	defer b.m.scope()()
	packed := b.m.temporary()
	b.encode(arm64Packs[bytePack][0], packed, src)
	b.emit("FMOVD F%d, %s", packed, b.mem(at))
}

func (b *arm64) loadBlocks(dst register, at Mem, _ int)  { b.move(dst, source{mem: &at}) }
func (b *arm64) storeBlocks(at Mem, src register, _ int) { b.store(at, src) }
