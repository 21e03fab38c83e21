package matrix

import (
	"math"
	"unsafe"
)

const (
	// minSpread is how many elements, in effect, must share a row's weight. With fewer, a plain product is far more exact.
	minSpread = 5
	// minSquares and maxSquares keep a row's squares, and its scale, far from underflow and overflow.
	minSquares, maxSquares = 0x1p-60, 0x1p60
)

func valuesLen(rows, depth int) int {
	return (rows + PairedHeight - 1) &^ (PairedHeight - 1) * ((depth + Octet - 1) &^ (Octet - 1))
}

// balancedAt returns where an element lies. The rows of a tile take turns at octets, so that the tile reads one stream.
func balancedAt(row, d, depth int) int {
	return row/PairedHeight*valuesLen(PairedHeight, depth) + (d/Octet*PairedHeight+row%PairedHeight)*Octet + d%Octet
}

// IsBalanceable reports whether a sum of squares is in the range that paired products take.
func IsBalanceable(squares float32) bool { return squares > minSquares && squares < maxSquares }

// balancedRow describes a row that has been balanced.
type balancedRow struct {
	// At is the offset of the row's results in C.
	At               int
	Unscale, Surplus float32
}

type balancedSummary struct{ paired, lastAt int }

// Balanced is a copy of some rows of A. Those that suit a paired product come first, each scaled by a power of two. The others
// follow as they are, in reverse order, and get a plain product.
type Balanced struct {
	values  []float32
	rows    []balancedRow
	summary *balancedSummary
	depth   int
}

const rowFloats, summaryFloats = int(unsafe.Sizeof(balancedRow{}) / 4), int(unsafe.Sizeof(balancedSummary{}) / 4)

// BalancedLen returns how many floats that many balanced rows take.
func BalancedLen(rows, depth int) int { return valuesLen(rows, depth) + summaryFloats + rows*rowFloats }

// ViewBalanced lays rows out in aligned memory. All that is known of them lies there too, so views can be made again.
func ViewBalanced(memory []float32, rows, depth int) Balanced {
	require(rows > 0 && depth >= Octet)
	values := valuesLen(rows, depth)
	notes := memory[values:BalancedLen(rows, depth)]
	return Balanced{
		values: memory[:values], depth: depth, summary: (*balancedSummary)(unsafe.Pointer(&notes[0])),
		rows: unsafe.Slice((*balancedRow)(unsafe.Pointer(&notes[summaryFloats])), rows),
	}
}

// Len returns the count of rows.
func (b *Balanced) Len() int { return len(b.rows) }

// Counterweight is what rows are balanced against.
type Counterweight struct {
	// Squares is the sum of the squares of a typical column of B. A row's sum is brought near it.
	Squares float32
	// Reach says, from 0 to 1, how fully each element of a row takes part in every output.
	Reach []float32
}

// balancing is the arguments of the assembly, which sets Paired.
type balancing struct {
	In, Out, Reach                           []float32
	Rows                                     []balancedRow
	Depth, InStride, AtStep, Paired, tileLen int
	Squares                                  float32
	signs                                    [Octet]float32
}

// Balance fills dst from the rows of a, whose results will lie cStride apart.
func (k *Kernels) Balance(dst Balanced, a []float32, aStride, cStride int, against Counterweight) {
	last := len(dst.rows) - 1
	require(k.CanPair() && aStride|cStride >= 0 && last*aStride+dst.depth <= len(a) && dst.depth <= len(against.Reach))
	b := balancing{
		In: a, Out: dst.values, Reach: against.Reach, Rows: dst.rows, Depth: dst.depth, InStride: aStride, AtStep: cStride,
		tileLen: valuesLen(PairedHeight, dst.depth), Squares: against.Squares, signs: surplusSigns,
	}
	if k.isa == scalar {
		b.compute()
	} else {
		vectorBalance(&b)
	}
	*dst.summary = balancedSummary{paired: b.Paired, lastAt: last * cStride}
}

// compute is the Go twin of the balancing.
func (b *balancing) compute() {
	back := len(b.Rows)
	for i := range b.Rows {
		in := b.In[i*b.InStride:][:b.Depth]
		var squares, spread, surplus float32
		for d, x := range in {
			squares += x * x
			spread += float32(math.Abs(float64(x))) * b.Reach[d]
			if d < b.Depth/Octet*Octet {
				surplus += surplusSigns[d%Octet] * x * in[d^1]
			}
		}
		slot, scale := b.Paired, float32(1)
		if IsBalanceable(squares) && spread*spread > minSpread*squares {
			halfLogarithm := int32(math.Float32bits(b.Squares)-math.Float32bits(squares)) >> 1
			scale = math.Float32frombits((uint32(halfLogarithm) + math.Float32bits(math.Sqrt2)) & (0xff << 23))
			b.Paired++
		} else {
			back--
			slot = back
		}
		b.Rows[slot] = balancedRow{At: i * b.AtStep, Unscale: 1 / scale, Surplus: surplus * scale * scale}
		for d, x := range in {
			b.Out[balancedAt(slot, d, b.Depth)] = x * scale
		}
	}
}
