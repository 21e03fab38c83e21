package png

import "math"

// greyWeigher turns colour into grey with the weights of ITU-R BT.601. If the file states a gamma, it weighs
// linear light, through tables that round as libpng's do.
type greyWeigher struct {
	rounding uint32
	// The tables are nil without a gamma. Their index is a sample without its dropBits lowest bits.
	toLinear, fromLinear []uint16
	// neutral serves a pixel that is grey already.
	neutral  []uint16
	dropBits int
}

// unitGamma is a gamma of 1.
const unitGamma = 100000

func isSignificant(gamma int) bool { return gamma < unitGamma*95/100 || gamma > unitGamma*105/100 }

// reciprocal returns 0 where the result has no room in 31 bits.
func reciprocal(gamma int) int {
	value := math.Floor(unitGamma*unitGamma/float64(gamma) + 0.5)
	if value > math.MaxInt32 {
		return 0
	}
	return int(value)
}

func newGreyWeigher(f *File, sampleBytes int) *greyWeigher {
	const half, indexBitsForBytes = 1 << 14, 11
	w := new(greyWeigher)
	hasGamma := f.gamma > 0 && (isSignificant(f.gamma) || isSignificant(reciprocal(f.gamma)))
	if hasGamma || f.Depth == 16 {
		w.rounding = half
	}
	if !hasGamma {
		return w
	}
	bits := max(f.Depth, 8)
	isNarrowed := bits == 16 && sampleBytes == 1
	if f.significantBits > 0 {
		w.dropBits = min(16-f.significantBits, 8)
	}
	if isNarrowed {
		w.dropBits = max(w.dropBits, 16-indexBitsForBytes)
	}
	w.toLinear = powerTable(bits-w.dropBits, bits, reciprocal(f.gamma))
	w.fromLinear = powerTable(bits-w.dropBits, bits, reciprocal(reciprocal(f.gamma)))
	if isNarrowed {
		w.neutral = nearestByteTable(bits - w.dropBits)
	} else {
		w.neutral = powerTable(bits-w.dropBits, bits, unitGamma)
	}
	return w
}

// powerTable raises fractions of indexBits to a power, and gives them with valueBits.
func powerTable(indexBits, valueBits, gamma int) []uint16 {
	table := make([]uint16, 1<<indexBits)
	last, largest := uint32(len(table)-1), uint32(1)<<valueBits-1
	for i := uint32(1); i <= last; i++ {
		if isSignificant(gamma) {
			power := math.Pow(float64(i)/float64(last), float64(gamma)/unitGamma)
			table[i] = uint16(float64(float64(largest)*power) + 0.5) // the conversion keeps the product from fusing
		} else {
			table[i] = uint16((i*largest + (last+1)/2) / last)
		}
	}
	return table
}

// nearestByteTable rounds fractions of indexBits to 8 bits, and gives them with 16.
func nearestByteTable(indexBits int) []uint16 {
	const byteToWord = 0x101
	table := make([]uint16, 1<<indexBits)
	last := int64(len(table) - 1)
	var level int64
	for i := range table {
		for level < math.MaxUint16 && int64(i) > ((level+byteToWord/2)*last+1<<15)/math.MaxUint16 {
			level += byteToWord
		}
		table[i] = uint16(level)
	}
	return table
}

func (w *greyWeigher) level(p pixel) uint16 {
	weigh := func(red, green, blue uint16) uint16 {
		return uint16((9797*uint32(red) + 19234*uint32(green) + 3737*uint32(blue) + w.rounding) >> 15)
	}
	if w.toLinear == nil {
		return weigh(p[0], p[1], p[2])
	}
	if p[0] == p[1] && p[1] == p[2] {
		return w.neutral[p[0]>>w.dropBits]
	}
	linear := weigh(w.toLinear[p[0]>>w.dropBits], w.toLinear[p[1]>>w.dropBits], w.toLinear[p[2]>>w.dropBits])
	return w.fromLinear[linear>>w.dropBits]
}
