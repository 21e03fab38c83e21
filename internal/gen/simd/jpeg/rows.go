package main

import (
	"slices"

	"github.com/kfrt/kfrt/internal/gen/simd/machine"
)

// double takes near and far at the left neighbour of the first sample.
func (g generator) double() {
	dst := g.argument("dst")
	near := g.argument("near")
	far := g.argument("far")
	reach := g.argument("reach")
	biases := g.argument("biases")
	leftBias := g.Load(1, machine.Splat(machine.At(biases, 0)))
	rightBias := g.Load(1, machine.Splat(machine.At(biases, 4)))
	three := g.Load(1, machine.Word(3))
	mixed := func(distance int) machine.Vec {
		at := func(row machine.Reg) machine.Mem {
			if distance == 0 {
				return machine.At(row, 0)
			}
			return machine.At(row, 0).Indexed(reach, distance)
		}
		v := g.LoadBytes(at(near))
		g.MulWords(v, v, three)
		g.AddWords(v, v, g.LoadBytes(at(far)))
		return v
	}
	g.Repeat(g.argument("steps"), func() {
		left, centre, right := mixed(0), mixed(1), mixed(2)
		g.MulWords(centre, centre, three)
		g.AddWords(left, left, leftBias)
		g.AddWords(right, right, rightBias)
		both := slices.Concat(left, right)
		g.AddWords(both, both, centre)
		g.ShiftWordsRight(both, both, 4)
		g.ShiftWordsLeft(right, right, 8)
		g.Or(left, left, right)
		g.Store(machine.At(dst, 0), left)
		g.advance(g.stepSamples(), near, far)
		g.advance(2*g.stepSamples(), dst)
	})
}

// rgb splits each factor of the colour matrix into a whole number and a fraction that fits in a word.
func (g generator) rgb() {
	const groupBytes = 3 * 8
	dst := g.argument("dst")
	luma := g.argument("luma")
	blue := g.argument("blue")
	red := g.argument("red")
	table := g.argument("shuffles")
	var shuffles machine.Vec
	for i := range 4 {
		shuffles = append(shuffles, g.LoadBlocks(machine.At(table, 16*i), 0)...)
	}
	g.Repeat(g.argument("steps"), func() {
		y := g.LoadBytes(machine.At(luma, 0))
		cb := g.LoadBytes(machine.At(blue, 0))
		cr := g.LoadBytes(machine.At(red, 0))
		chroma := slices.Concat(cb, cr)
		g.SubWords(chroma, chroma, machine.Word(midGrey))
		pairs := slices.Concat(g.result(g.ZipLowWords, cb, cr), g.result(g.ZipHighWords, cb, cr))
		lumaPlus := func(ofBlue, ofRed int16) machine.Vec {
			sums := g.Vec(2)
			g.DotPairs(sums, pairs, machine.Pair(ofBlue, ofRed))
			g.AddBits(sums, sums, machine.Bits(1<<15))
			g.ShiftBitsRightSigned(sums, sums, 16)
			level := sums.At(0)
			g.PackWords(level, level, sums.At(1))
			g.Free(sums.At(1))
			g.AddWords(level, level, y)
			return level
		}
		reds := lumaPlus(0, 91881-1<<16)
		g.AddWords(reds, reds, cr)
		greens := lumaPlus(-22554, -46802+1<<16)
		g.SubWords(greens, greens, cr)
		blues := lumaPlus(116130-2<<16, 0)
		g.AddWords(blues, blues, cb)
		g.AddWords(blues, blues, cb)
		g.Free(y, chroma, pairs)

		// Two stores of 16 bytes, which overlap, write the 24 bytes of eight pixels.
		g.PackBytes(reds, reds, greens)
		g.PackBytes(blues, blues, blues)
		for i := range 2 {
			bytes := g.result(g.ShuffleBytes, reds, shuffles.At(2*i))
			g.Or(bytes, bytes, g.result(g.ShuffleBytes, blues, shuffles.At(2*i+1)))
			g.StoreBlocks(machine.At(dst, 8*i), bytes, groupBytes)
		}
		g.advance(g.stepSamples(), luma, blue, red)
		g.advance(3*g.stepSamples(), dst)
	})
}
