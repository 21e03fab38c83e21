package main

import (
	"fmt"

	"github.com/kfrt/kfrt/internal/gen/simd/machine"
)

const floatBytes = 4

func (g *generator) moves() {
	g.routine("transpose", "func(dst, src *float32, tiles, dstStride, srcStride int)", g.transpose)

	toFloat := func(x machine.Vec) { g.ToFloat(x, x) }
	g.cast("uint8ToFloat", float32s, uint8s, toFloat)
	g.cast("int32ToFloat", float32s, int32s, toFloat)
	g.cast("floatToInt32", int32s, float32s, g.truncate)
	g.cast("floatToUint8", uint8s, float32s, func(x machine.Vec) {
		g.truncate(x)
		g.And(x, x, machine.Bits(0xff))
	})
	g.cast("halfToFloat", float32s, halves, func(machine.Vec) {})
	g.cast("floatToHalf", halves, float32s, func(machine.Vec) {})
	g.cast("bfloat16ToFloat", float32s, uint16s, func(x machine.Vec) { g.ShiftBitsLeft(x, x, 16) })
	g.cast("floatToBFloat16", uint16s, float32s, g.roundToBFloat16)
}

// transpose walks down the source's rows, so that it fills whole rows of the destination.
func (g *generator) transpose() {
	dst, src, dstStride, srcStride := g.intArg("dst"), g.intArg("src"), g.intArg("dstStride"), g.intArg("srcStride")
	g.Repeat(g.intArg("tiles"), func() {
		tile := g.Vec(g.Lanes)
		for i := range tile {
			g.Move(tile.At(i), machine.At(src, 0))
			g.Advance(src, srcStride)
		}
		tile = g.Transpose(tile)
		row := g.LoadInt(dst)
		for i := range tile {
			g.Store(machine.At(row, 0), tile.At(i))
			g.Advance(row, dstStride)
		}
		g.Advance(dst, machine.Imm(g.Lanes))
	})
}

// element is a type in memory. narrow applies if it is smaller than a lane.
type element struct {
	goType string
	bytes  int
	narrow machine.Narrow
}

var (
	float32s = element{goType: "float32", bytes: floatBytes}
	int32s   = element{goType: "int32", bytes: floatBytes}
	uint8s   = element{"uint8", 1, machine.Uint8}
	uint16s  = element{"uint16", 2, machine.Uint16}
	halves   = element{"uint16", 2, machine.Float16}
)

func (g *generator) cast(field string, to, from element, convert func(x machine.Vec)) {
	g.routine(field, fmt.Sprintf("func(dst *%s, src *%s, vectors int)", to.goType, from.goType), func() {
		dst, src := g.intArg("dst"), g.intArg("src")
		g.Repeat(g.intArg("vectors"), func() {
			x := g.Vec(1)
			if from.bytes == floatBytes {
				g.Move(x, machine.At(src, 0))
			} else {
				g.LoadNarrow(from.narrow, x, machine.At(src, 0))
			}
			convert(x)
			if to.bytes == floatBytes {
				g.Store(machine.At(dst, 0), x)
			} else {
				g.StoreNarrow(to.narrow, machine.At(dst, 0), x)
			}
			g.AddInt(dst, dst, machine.Imm(g.Lanes*to.bytes))
			g.AddInt(src, src, machine.Imm(g.Lanes*from.bytes))
		})
	})
}

// truncate converts as amd64 does, where whatever is out of range becomes the smallest integer.
func (g *generator) truncate(x machine.Vec) {
	if g.Arch == "amd64" {
		g.ToInt(x, x)
		return
	}
	const limit = 1 << 31
	whole := g.Vec(len(x))
	g.ToInt(whole, x)
	g.Select(x, x, machine.Less, machine.Const(limit), whole, machine.Bits(limit))
}

func (g *generator) roundToBFloat16(x machine.Vec) {
	const quietBit, almostHalf = 1 << 22, 0x7fff
	rounded, quiet := g.Vec(len(x)), g.Vec(len(x))
	g.ShiftBitsRight(rounded, x, 16)
	g.And(rounded, rounded, machine.Bits(1))
	g.AddBits(rounded, rounded, machine.Bits(almostHalf))
	g.AddBits(rounded, rounded, x)
	g.Or(quiet, x, machine.Bits(quietBit))
	g.Select(x, x, machine.Equal, x, rounded, quiet)
	g.ShiftBitsRight(x, x, 16)
}
