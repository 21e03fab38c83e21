package randomops

import (
	"math"

	"github.com/kfrt/kfrt/tensor"
)

// distribution draws values in groups that do not depend on each other, so that threads can share them.
type distribution[T any] struct {
	groupLen int
	// groupBlocks is the distance in the stream from one group to the next.
	groupBlocks uint64
	// cost is roughly the nanoseconds that a group takes.
	cost float64
	draw func(start philox) [4]T
}

const uniformCost, normalCost = 15, 80

// ofWords makes a value of each 32 bits.
func ofWords[T any](convert func(word uint32) T) *distribution[T] {
	return &distribution[T]{4, 1, uniformCost, func(start philox) [4]T {
		block := start.block()
		return [4]T{convert(block[0]), convert(block[1]), convert(block[2]), convert(block[3])}
	}}
}

// ofWordPairs makes a value of each 64 bits.
func ofWordPairs[T any](convert func(first, second uint32) T) *distribution[T] {
	return &distribution[T]{2, 1, uniformCost, func(start philox) [4]T {
		block := start.block()
		return [4]T{convert(block[0], block[1]), convert(block[2], block[3])}
	}}
}

// A float from 0 up to 1 is a random fraction under the exponent of 1, less 1.

func unitFloat32(word uint32) float32 { return math.Float32frombits(127<<23|word&(1<<23-1)) - 1 }

func unitFloat64(high, low uint32) float64 {
	return math.Float64frombits(1023<<52|join(low, high)&(1<<52-1)) - 1
}

func unitFloat16(word uint32) tensor.F16   { return tensor.F16From(unitFloat32(word << (23 - 10))) }
func unitBFloat16(word uint32) tensor.BF16 { return tensor.BF16From(unitFloat32(word << (23 - 7))) }

// boxMuller turns two uniform numbers into two independent normal ones.
func boxMuller[T tensor.Float](first, second T) (T, T) {
	const smallest = 1e-7
	radius := math.Sqrt(-2 * math.Log(float64(max(first, smallest))))
	sin, cos := math.Sincos(float64(T(2 * math.Pi * float64(second))))
	return T(sin * radius), T(cos * radius)
}

func normalPairFloat32(w *words) (float32, float32) {
	return boxMuller(unitFloat32(w.next()), unitFloat32(w.next()))
}

func normalPairFloat64(w *words) (float64, float64) {
	return boxMuller(unitFloat64(w.next(), w.next()), unitFloat64(w.next(), w.next()))
}

// normal draws values until enough of them lie within bound of the mean.
func normal[T tensor.Float](bound float64) *distribution[T] {
	isSingle := tensor.DTypeOf[T]() == tensor.Float32
	d := &distribution[T]{groupLen: 2, groupBlocks: 1, cost: normalCost}
	if isSingle {
		d.groupLen = 4
	}
	if !math.IsInf(bound, 1) {
		d.groupBlocks = uint64(d.groupLen) * blocksPerValue / 4
	}
	d.draw = func(start philox) (group [4]T) {
		stream := words{position: start}
		for n := 0; n < d.groupLen; {
			var pair [2]float64
			if isSingle {
				first, second := normalPairFloat32(&stream)
				pair = [2]float64{float64(first), float64(second)}
			} else {
				pair[0], pair[1] = normalPairFloat64(&stream)
			}
			for _, v := range pair {
				if n < d.groupLen && math.Abs(v) < bound {
					group[n] = T(v)
					n++
				}
			}
		}
		return group
	}
	return d
}
