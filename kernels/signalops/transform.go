package signalops

import (
	"math"
	"math/bits"
	"math/cmplx"
	"slices"

	"gonum.org/v1/gonum/dsp/fourier"
)

const (
	// longestRadixTransform bounds the use of gonum's quickest routines, whose errors grow with the length.
	longestRadixTransform = 4096
	// largestDirectFactor is the prime up to which gonum, which is quadratic in a length's prime factors, is
	// quicker than Bluestein's detour.
	largestDirectFactor = 61
)

// transform replaces a line of one length by its Fourier transform. It serves one goroutine at a time.
type transform func(line []complex128)

func newTransform(n int) transform {
	switch isRadix := n == nextPowerOfTwo(n) && n <= longestRadixTransform; {
	case isRadix && bits.TrailingZeros(uint(n))%2 == 0:
		return func(line []complex128) { fourier.CoefficientsRadix4(line) }
	case isRadix:
		return func(line []complex128) { fourier.CoefficientsRadix2(line) }
	case hasLargeFactor(n):
		return newBluestein(n)
	default:
		mixedRadix := fourier.NewCmplxFFT(n)
		return func(line []complex128) { mixedRadix.Coefficients(line, line) }
	}
}

// invert undoes the transform, but for a factor of the length.
func (t transform) invert(line []complex128) {
	t(line)
	slices.Reverse(line[1:])
}

// transformCost is roughly the nanoseconds that a line of n takes.
func transformCost(n int) float64 { return float64(n) * float64(bits.Len(uint(n))) }

func nextPowerOfTwo(n int) int { return 1 << bits.Len(uint(n-1)) }

func hasLargeFactor(n int) bool {
	for factor := 2; factor <= largestDirectFactor; factor++ {
		for n%factor == 0 {
			n /= factor
		}
	}
	return n > 1
}

// newBluestein computes a transform of any length as a convolution with a chirp, at a length that is a power
// of two. It rests on jk = (j² + k² - (k-j)²)/2.
func newBluestein(n int) transform {
	m := nextPowerOfTwo(2*n - 1)
	chirp := make([]complex128, n)
	filter := make([]complex128, m)
	padded := make([]complex128, m)
	longer := newTransform(m)
	for i := range chirp {
		turn := int64(i) * int64(i) % int64(2*n)
		chirp[i] = cmplx.Rect(1, -math.Pi*float64(turn)/float64(n))
		filter[i] = cmplx.Conj(chirp[i]) / complex(float64(m), 0)
		filter[(m-i)%m] = filter[i]
	}
	longer(filter)
	return func(line []complex128) {
		for i, v := range line {
			padded[i] = v * chirp[i]
		}
		clear(padded[n:])
		longer(padded)
		for i, v := range filter {
			padded[i] *= v
		}
		longer.invert(padded)
		for i, v := range chirp {
			line[i] = padded[i] * v
		}
	}
}
