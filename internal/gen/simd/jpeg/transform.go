package main

import (
	"slices"

	"github.com/kfrt/kfrt/internal/gen/simd/machine"
)

const (
	rowBytes   = 8 * 2
	blockBytes = 8 * rowBytes
	midGrey    = 128
)

// eachBlock loops over coefficient blocks, one in each block of a register. inverse takes their
// dequantized rows and returns rows of samples around zero.
func (g generator) eachBlock(inverse func(rows machine.Vec) machine.Vec) {
	dst := g.argument("dst")
	stride := g.argument("stride")
	blocks := g.argument("blocks")
	factors := g.argument("factors")
	g.Repeat(g.argument("steps"), func() {
		var rows machine.Vec
		for i := range 8 {
			row := g.LoadBlocks(machine.At(blocks, i*rowBytes), blockBytes)
			factor := g.LoadBlocks(machine.At(factors, i*rowBytes), 0)
			g.MulWords(row, row, factor)
			g.Free(factor)
			rows = append(rows, row...)
		}
		rows = inverse(rows)
		g.AddWords(rows, rows, machine.Word(midGrey))
		line := g.LoadInt(dst)
		for i := range rows {
			g.StoreBytes(machine.At(line, 0), rows.At(i))
			g.AddInt(line, line, stride)
		}
		g.advance(g.stepSamples(), dst)
		g.advance(g.Blocks()*blockBytes, blocks)
	})
}

func (g generator) fastTransform() {
	g.eachBlock(func(rows machine.Vec) machine.Vec {
		for range 2 {
			rows = g.TransposeWords(g.fastPass(rows))
		}
		g.ShiftWordsRight(rows, rows, 5)
		return rows
	})
}

// butterfly returns a+b and a-b, and takes over the registers of both.
func (g generator) butterfly(a, b machine.Vec) (sum, difference machine.Vec) {
	sum = g.result(g.AddWords, a, b)
	g.SubWords(b, a, b)
	g.Free(a)
	return sum, b
}

// scale sets dst to x*factor/256.
func (g generator) scale(dst, x machine.Vec, factor int16) {
	g.ShiftWordsLeft(dst, x, 2)
	g.MulWordsHigh(dst, dst, factor<<6)
}

// fastPass takes over the registers of x.
func (g generator) fastPass(x machine.Vec) machine.Vec {
	sum04, diff04 := g.butterfly(x.At(0), x.At(4))
	sum26, diff26 := g.butterfly(x.At(2), x.At(6))
	g.scale(diff26, diff26, 362)
	g.SubWords(diff26, diff26, sum26)
	even0, even3 := g.butterfly(sum04, sum26)
	even1, even2 := g.butterfly(diff04, diff26)

	sum53, diff53 := g.butterfly(x.At(5), x.At(3))
	sum17, diff17 := g.butterfly(x.At(1), x.At(7))
	odd0, odd2 := g.butterfly(sum17, sum53)
	shared := g.result(g.AddWords, diff53, diff17)
	g.scale(shared, shared, 473)
	odd1 := g.Vec(1)
	g.scale(odd1, diff53, -413)
	g.SubWords(odd1, odd1, diff53)
	g.AddWords(odd1, odd1, shared)
	g.SubWords(odd1, odd1, odd0)
	g.scale(odd2, odd2, 362)
	g.SubWords(odd2, odd2, odd1)
	odd4 := diff17
	g.scale(odd4, odd4, 277)
	g.SubWords(odd4, odd4, shared)
	g.AddWords(odd4, odd4, odd2)
	g.Free(shared, diff53)

	y0, y7 := g.butterfly(even0, odd0)
	y1, y6 := g.butterfly(even1, odd1)
	y2, y5 := g.butterfly(even2, odd2)
	y4, y3 := g.butterfly(even3, odd4)
	return slices.Concat(y0, y1, y2, y3, y4, y5, y6, y7)
}

func (g generator) accurateTransform() {
	inputs := g.Local(8 * g.Bytes())
	lows := g.Local(8 * g.Bytes())
	g.eachBlock(func(rows machine.Vec) machine.Vec {
		g.wrapLoneRow(rows)
		// Sums of 32 bits take two registers for a row, so a pass does half of the columns at a time.
		for _, dropBits := range []int{11, 18} {
			g.Store(inputs, rows)
			g.Free(rows)
			rows = g.accuratePass(inputs, g.ZipLowWords, dropBits)
			g.Store(lows, rows)
			g.Free(rows)
			rows = g.accuratePass(inputs, g.ZipHighWords, dropBits)
			g.PackWords(rows, lows, rows)
			rows = g.TransposeWords(rows)
		}
		return rows
	})
}

// wrapLoneRow drops the two highest bits of the first row, in a block that has no other.
func (g generator) wrapLoneRow(rows machine.Vec) {
	g.Scope(func() {
		others := g.result(g.Or, rows.At(1), rows.At(2))
		for i := 3; i < len(rows); i++ {
			g.Or(others, others, rows.At(i))
		}
		spare := g.Vec(1)
		for range 3 { // leaves the union of all eight words in each
			g.ZipLowWords(spare, others, others)
			g.ZipHighWords(others, others, others)
			g.Or(others, others, spare)
		}
		g.SubWords(spare, machine.Word(0), others)
		g.Or(others, others, spare)
		g.ShiftWordsRight(others, others, 15) // all ones unless the union is zero

		first := rows.At(0)
		wrapped := spare
		g.ShiftWordsLeft(wrapped, first, 2)
		g.ShiftWordsRight(wrapped, wrapped, 2)
		g.SubWords(first, first, wrapped)
		g.And(first, first, others)
		g.AddWords(first, first, wrapped)
	})
}

// accuratePass returns eight rows of 32-bit results, for the half of the columns that zip picks.
func (g generator) accuratePass(inputs machine.Mem, zip machine.BinaryOp, dropBits int) machine.Vec {
	x := func(i int) machine.Mem { return g.Nth(inputs, i) }
	// rotate returns two weighted sums of the same pairs, and takes over their register.
	rotate := func(pairs machine.Vec, first, second machine.Bits) (machine.Vec, machine.Vec) {
		sum := g.result(g.DotPairs, pairs, first)
		g.DotPairs(pairs, pairs, second)
		return sum, pairs
	}
	zipped := func(a, b machine.Vec) machine.Vec {
		zip(a, a, b)
		g.Free(b)
		return a
	}
	butterfly := func(a, b machine.Vec) (machine.Vec, machine.Vec) {
		sum := g.result(g.AddBits, a, b)
		g.SubBits(b, a, b)
		g.Free(a)
		return sum, b
	}

	ends := zipped(g.result(g.AddWords, x(0), x(4)), g.result(g.SubWords, x(0), x(4)))
	sum04, diff04 := rotate(ends, machine.Pair(1<<13, 0), machine.Pair(0, 1<<13))
	both := slices.Concat(sum04, diff04)
	g.AddBits(both, both, machine.Bits(1)<<(dropBits-1))
	outer, inner := rotate(g.result(zip, x(2), x(6)), machine.Pair(10703, 4433), machine.Pair(4433, -10704))
	even0, even3 := butterfly(sum04, outer)
	even1, even2 := butterfly(diff04, inner)

	sums := zipped(g.result(g.AddWords, x(7), x(3)), g.result(g.AddWords, x(5), x(1)))
	shared73, shared51 := rotate(sums, machine.Pair(-6436, 9633), machine.Pair(9633, 6437))
	odd3, odd0 := rotate(g.result(zip, x(7), x(1)), machine.Pair(-4927, -7373), machine.Pair(-7373, 4926))
	odd2, odd1 := rotate(g.result(zip, x(5), x(3)), machine.Pair(-4176, -20995), machine.Pair(-20995, 4177))
	g.AddBits(odd0, odd0, shared51)
	g.AddBits(odd1, odd1, shared73)
	g.AddBits(odd2, odd2, shared51)
	g.AddBits(odd3, odd3, shared73)
	g.Free(shared73, shared51)

	y0, y7 := butterfly(even0, odd0)
	y1, y6 := butterfly(even1, odd1)
	y2, y5 := butterfly(even2, odd2)
	y3, y4 := butterfly(even3, odd3)
	y := slices.Concat(y0, y1, y2, y3, y4, y5, y6, y7)
	g.ShiftBitsRightSigned(y, y, dropBits)
	return y
}
