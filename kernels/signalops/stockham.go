package signalops

import (
	"context"
	"math"
	"math/cmplx"
)

// largestRadix is the prime up to which a butterfly, which is quadratic, is quicker than Bluestein's detour.
const largestRadix = 31

// radicesOf splits n into the sizes of butterflies. It reports false if a prime factor is too large for one.
func radicesOf(n int) (radices []int, ok bool) {
	for ; n%4 == 0; n /= 4 {
		radices = append(radices, 4)
	}
	for radix := 2; radix <= largestRadix; radix++ {
		for ; n%radix == 0; n /= radix {
			radices = append(radices, radix)
		}
	}
	return radices, n == 1
}

// stockham is Stockham's transform. Each stage splits every sequence into radix shorter ones, and writes
// them interleaved into the other of two buffers, so the result comes out in order.
type stockham struct {
	radices []int
	// roots holds exp(-2πik/n).
	roots, spare []complex128
}

func newStockham(n int, radices []int) *stockham {
	s := &stockham{radices: radices, roots: make([]complex128, n), spare: make([]complex128, n)}
	for k := range n/2 + 1 {
		root := cmplx.Rect(1, -2*math.Pi*float64(k)/float64(n))
		s.roots[(n-k)%n] = cmplx.Conj(root)
		s.roots[k%n] = root
	}
	return s
}

func (s *stockham) apply(call context.Context, line []complex128) {
	const shortLine = 1 << 14
	src, dst := line, s.spare
	sequences := 1
	for _, radix := range s.radices {
		if len(line) > shortLine && call.Err() != nil {
			return
		}
		switch radix {
		case 2:
			s.split2(dst, src, sequences)
		case 4:
			s.split4(dst, src, sequences)
		default:
			s.splitOdd(dst, src, sequences, radix)
		}
		src, dst = dst, src
		sequences *= radix
	}
	if len(s.radices)%2 == 1 {
		copy(line, src)
	}
}

func timesMinusI(x complex128) complex128 { return complex(imag(x), -real(x)) }

func (s *stockham) split2(dst, src []complex128, sequences int) {
	part := len(src) / 2
	for first := 0; first < part; first += sequences {
		root := s.roots[first]
		out := dst[2*first:]
		for i, a := range src[first:][:sequences] {
			b := src[first+part+i]
			out[i] = a + b
			out[sequences+i] = (a - b) * root
		}
	}
}

func (s *stockham) split4(dst, src []complex128, sequences int) {
	part := len(src) / 4
	for first := 0; first < part; first += sequences {
		root1, root2, root3 := s.roots[first], s.roots[2*first], s.roots[3*first]
		out := dst[4*first:]
		for i, a := range src[first:][:sequences] {
			b, c, d := src[first+part+i], src[first+2*part+i], src[first+3*part+i]
			evenSum, evenDifference := a+c, a-c
			oddSum, oddDifference := b+d, timesMinusI(b-d)
			out[i] = evenSum + oddSum
			out[sequences+i] = (evenDifference + oddDifference) * root1
			out[2*sequences+i] = (evenSum - oddSum) * root2
			out[3*sequences+i] = (evenDifference - oddDifference) * root3
		}
	}
}

// splitOdd pairs each term with its mirror image, whose root is the conjugate, so all factors are real.
func (s *stockham) splitOdd(dst, src []complex128, sequences, radix int) {
	part := len(src) / radix
	half := radix / 2
	var sums, differences [largestRadix/2 + 1]complex128
	for first := 0; first < part; first += sequences {
		for i := range sequences {
			in, out := src[first+i:], dst[radix*first+i:]
			total := in[0]
			for j := 1; j <= half; j++ {
				a, b := in[j*part], in[(radix-j)*part]
				sums[j], differences[j] = a+b, timesMinusI(b-a)
				total += a + b
			}
			out[0] = total
			for k := 1; k <= half; k++ {
				even, odd := in[0], complex128(0)
				turn := 0
				for j := 1; j <= half; j++ {
					turn += k
					if turn >= radix {
						turn -= radix
					}
					root := s.roots[turn*part]
					even += complex(real(sums[j])*real(root), imag(sums[j])*real(root))
					odd += complex(real(differences[j])*imag(root), imag(differences[j])*imag(root))
				}
				out[k*sequences] = (even + odd) * s.roots[k*first]
				out[(radix-k)*sequences] = (even - odd) * s.roots[(radix-k)*first]
			}
		}
	}
}
