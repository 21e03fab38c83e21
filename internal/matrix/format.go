package matrix

import (
	"math"
	"unsafe"

	"github.com/x448/float16"

	"github.com/kfrt/kfrt/internal/simd"
)

// Format is the type of the elements of a product's right operand. Sums are float32 in each.
type Format int

// The formats. The assembly knows their values.
const (
	Float32 Format = iota
	Float16
	BFloat16
)

// NarrowRows is the most rows of a tile in a 16-bit format.
const NarrowRows = 4

// Floats returns the room that an even count of elements takes.
func (f Format) Floats(elements int) int {
	if f == Float32 {
		return elements
	}
	return elements / 2
}

// Narrow writes src into dst, which is half as long, in a 16-bit format.
func (f Format) Narrow(vector *simd.Table, dst, src []float32) {
	if f == Float16 {
		vector.FloatToHalf(halves(dst), src)
	} else {
		vector.FloatToBFloat16(halves(dst), src)
	}
}

// Widen is the reverse of [Format.Narrow].
func (f Format) Widen(vector *simd.Table, dst, src []float32) {
	if f == Float16 {
		vector.HalfToFloat(dst, halves(src))
	} else {
		vector.BFloat16ToFloat(dst, halves(src))
	}
}

// widen returns the four elements in two floats.
func (f Format) widen(pairs []float32) (wide [4]float32) {
	for i, bits := range halves(pairs) {
		if f == Float16 {
			wide[i] = float16.Frombits(bits).Float32()
		} else {
			wide[i] = math.Float32frombits(uint32(bits) << 16)
		}
	}
	return wide
}

func halves(pairs []float32) []uint16 {
	return unsafe.Slice((*uint16)(unsafe.Pointer(unsafe.SliceData(pairs))), 2*len(pairs))
}

// Narrowing returns the kernels whose tiles take the 16-bit formats, and whether they gain anything by them.
func (k *Kernels) Narrowing() (narrowing *Kernels, gains bool) {
	for _, other := range vectorKernels {
		if other.isa == k.narrowISA() {
			other.Vector = k.Vector
			other.Memory = k.Memory
			return &other, true
		}
	}
	return k, false
}
