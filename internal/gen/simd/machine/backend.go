package machine

// backend emits the instructions of one architecture. Each vector method handles one register.
// Only amd64 is given sources in memory, and then one at most, except that move takes any source.
type backend interface {
	wordBackend

	move(dst register, src source)
	zero(dst register)
	store(at Mem, src register)
	storeFirst(at Mem, src register)
	loadNarrow(format Narrow, dst register, at Mem)
	storeNarrow(format Narrow, at Mem, src register)
	unary(op vectorOp, dst, src register)
	binary(op vectorOp, dst, a register, b source)
	shift(op vectorOp, dst, src register, count int)
	mulAdd(subtract bool, dst, a register, b, c source)
	choose(cond Cond, dst, a register, b source, then, otherwise register)
	swapLanes(dst, src register, distance int)

	tail(count Reg, width int) *Tail
	fill(dst register, tail *Tail, vector int, value register)

	set(dst Reg, src Int)
	storeInt(at Mem, src Reg)
	address(dst Reg, at Mem)
	integer(op integerOp, dst, a Reg, b Int)
	setIf(dst, src Reg, cond Cond, a Reg, b Int)
	prefetch(at Mem, level Cache)

	label(l Label, align bool)
	jump(l Label)
	branch(cond Cond, a Reg, b Int, l Label)
	countDown(counter Reg, l Label)
	comment(text string)

	flushDenormals(saved Mem)
	restoreControl(saved Mem)
	finish(f *function)
	text() (string, error)
}

type vectorOp int

const (
	opAdd vectorOp = iota
	opSub
	opMul
	opDiv
	opMax
	opMin
	opMaxOrSecond // gives the second source if that is NaN, and anything if only the first is
	opMinOrSecond
	opAnd
	opOr
	opXor
	opAddBits
	opSubBits
	opShiftLeft
	opShiftRight
	opShiftRightSigned
	opSqrt
	opFloor
	opToInt
	opToFloat
	opRoundToInt
	opMulBits

	// Interleave the low or high halves of each 128-bit block, by lanes or by pairs of lanes.
	opZipLow
	opZipHigh
	opZipLowPairs
	opZipHighPairs
	// Gather the even or odd 128-bit blocks of both sources. Not on NEON.
	opEvenBlocks
	opOddBlocks

	// x-floor(x), and a*2^floor(b). Only on AVX-512.
	opFraction
	opScale
)

type integerOp int

const (
	intAdd integerOp = iota
	intSub
	intMul
	intAnd
	intShiftLeft
	intShiftRight
)
