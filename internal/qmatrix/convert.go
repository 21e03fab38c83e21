package qmatrix

import (
	"encoding/binary"
	"math"
	"slices"
)

// smallestScale has a finite reciprocal, and stays a normal number when a weight's scale multiplies it.
const smallestScale = 0x1p-90

// conversion is the arguments of the routines that prepare activations.
type conversion struct {
	floats        []float32
	rows          []Row
	cols, stride  int
	levels, words []byte
}

// The variants of vectorConversion.
const (
	findsBounds = iota
	multiplies
	divides
	widens
)

// Range is the bounds of some floats and of 0. High is NaN unless all are finite.
type Range struct{ Low, High float32 }

// Union returns the range that covers both.
func (r Range) Union(other Range) Range { return Range{min(r.Low, other.Low), max(r.High, other.High)} }

// Spread sets the row's scale, factor and zero point so that its levels span a range.
func (r *Row) Spread(over Range) {
	r.Scale = max(over.High*(1.0/math.MaxUint8)-over.Low*(1.0/math.MaxUint8), smallestScale)
	r.Factor = 1 / r.Scale
	r.Zero = int32(0.5-over.Low*r.Factor) & math.MaxUint8
}

// Center is like Spread, but maps the largest magnitude plus epsilon to 127 levels from the middle.
func (r *Row) Center(over Range, epsilon float32) {
	r.Factor = math.MaxInt8 / max(max(over.High, -over.Low)+epsilon, smallestScale)
	r.Scale = 1 / r.Factor
	r.Zero = 128
}

// Range returns what [Kernels.Measure] has left in the row.
func (r *Row) Range() Range { return Range{r.Scale, r.Factor} }

// Measure finds the range of each row of a dense matrix.
func (k *Kernels) Measure(rows []Row, floats []float32, cols int) {
	require(len(rows) > 0 && cols > 0 && len(floats) >= len(rows)*cols)
	if k.isVector {
		vectorConversion(findsBounds, &conversion{floats: floats, rows: rows, cols: cols, stride: cols})
		return
	}
	for i := range rows {
		var low, high, poison float32
		for _, x := range floats[i*cols:][:cols] {
			low = min(low, x)
			high = max(high, x)
			poison += 0 * x
		}
		rows[i].Scale = low
		rows[i].Factor = high + poison
	}
}

// RangeOf returns the range of floats.
func (k *Kernels) RangeOf(floats []float32) (whole Range) {
	const chunk = 64 << 10
	for part := range slices.Chunk(floats, chunk) {
		var row [1]Row
		k.Measure(row[:], part, len(part))
		whole = whole.Union(row[0].Range())
	}
	return whole
}

// Quantize writes round(x·factor) + zero point for each row of a dense matrix, from the row's offset in levels on.
// The levels of floats outside the row's range are unspecified.
func (k *Kernels) Quantize(levels []uint8, rows []Row, floats []float32, cols int) {
	k.quantize(multiplies, levels, rows, floats, cols)
}

// QuantizeAny writes round(x / scale) + zero point, which saturates, for any floats. NaN gives 0.
func (k *Kernels) QuantizeAny(levels []uint8, floats []float32, scale float32, zero uint8) {
	const chunk = 64 << 10
	for first := 0; first < len(floats); first += chunk {
		row := [1]Row{{Offset: first, Scale: scale, Zero: int32(zero)}}
		k.quantize(divides, levels, row[:], floats[first:], min(chunk, len(floats)-first))
	}
}

func (k *Kernels) quantize(variant int, levels []uint8, rows []Row, floats []float32, cols int) {
	require(len(rows) > 0 && len(floats) >= len(rows)*cols)
	for i := range rows {
		require(rows[i].Offset >= 0 && rows[i].Offset <= len(levels)-cols)
	}
	done := 0
	if k.isVector {
		done = cols &^ (k.lanes - 1)
		vectorConversion(variant, &conversion{floats: floats, rows: rows, cols: done, stride: cols, levels: levels})
	}
	for i := 0; i < len(rows) && done < cols; i++ {
		row := &rows[i]
		bounds := Bounds{-math.MaxUint8, math.MaxUint8, row.Zero}
		for col := done; col < cols; col++ {
			x := floats[i*cols+col]
			if variant == divides {
				x /= row.Scale
			} else {
				x *= row.Factor
			}
			levels[row.Offset+col] = bounds.level(x)
		}
	}
}

// Widen writes each level as a little-endian word.
func (k *Kernels) Widen(words, levels []byte) {
	require(len(words) >= 2*len(levels))
	done := 0
	if vectors := len(levels) / (2 * k.lanes); k.isVector && vectors > 0 {
		vectorConversion(widens, &conversion{levels: levels, words: words, cols: vectors})
		done = vectors * 2 * k.lanes
	}
	for i := done; i < len(levels); i++ {
		binary.LittleEndian.PutUint16(words[2*i:], uint16(levels[i]))
	}
}

// Flip turns signed levels into unsigned ones 128 higher, or back.
func Flip(dst, src []byte) {
	done := len(src) &^ 7
	for i := 0; i < done; i += 8 {
		binary.LittleEndian.PutUint64(dst[i:], binary.LittleEndian.Uint64(src[i:])^0x8080808080808080)
	}
	for i := done; i < len(src); i++ {
		dst[i] = src[i] ^ 0x80
	}
}
