package signalops

import (
	"math"
	"math/bits"
	"math/cmplx"
	"slices"
	"sync"

	"gonum.org/v1/gonum/dsp/fourier"
)

// largestDirectFactor is the prime up to which gonum, which is quadratic in a length's prime factors, is
// quicker than Bluestein's detour.
const largestDirectFactor = 61

// plan transforms lines of one length, in its own buffers. It serves one goroutine at a time. Inverse
// transforms are not scaled.
type plan struct {
	n       int
	samples []float64
	bins    []complex128

	// Each of these is made when it is first needed.
	ofReals     *fourier.FFT
	ofComplexes *fourier.CmplxFFT
	// chirp is set instead if n has a large prime factor.
	chirp *bluestein
}

// planCache keeps idle plans of the length that was last asked for.
type planCache struct{ idle sync.Pool }

func (c *planCache) take(n int) *plan {
	if p, ok := c.idle.Get().(*plan); ok && p.n == n {
		return p
	}
	p := &plan{n: n, samples: make([]float64, n), bins: make([]complex128, n)}
	if hasLargeFactor(n) {
		p.chirp = newBluestein(n)
	}
	return p
}

func (c *planCache) giveBack(p *plan) { c.idle.Put(p) }

func hasLargeFactor(n int) bool {
	for factor := 2; factor <= largestDirectFactor; factor++ {
		for n%factor == 0 {
			n /= factor
		}
	}
	return n > 1
}

// transformCost is roughly the nanoseconds that a line of n takes.
func transformCost(n int) float64 { return 2 * float64(n) * float64(bits.Len(uint(n))) }

// forward replaces the bins by their transform.
func (p *plan) forward() {
	if p.chirp != nil {
		p.chirp.transform(p.bins)
		return
	}
	if p.ofComplexes == nil {
		p.ofComplexes = fourier.NewCmplxFFT(p.n)
	}
	p.ofComplexes.Coefficients(p.bins, p.bins)
}

func (p *plan) inverse() {
	p.forward()
	slices.Reverse(p.bins[1:])
}

// halfSpectrum is the bins that determine a real signal.
func (p *plan) halfSpectrum() []complex128 { return p.bins[:p.n/2+1] }

func (p *plan) realTransform() *fourier.FFT {
	if p.ofReals == nil {
		p.ofReals = fourier.NewFFT(p.n)
	}
	return p.ofReals
}

// forwardReal transforms the samples into the half spectrum.
func (p *plan) forwardReal() {
	if p.chirp == nil {
		p.realTransform().Coefficients(p.halfSpectrum(), p.samples)
		return
	}
	for i, sample := range p.samples {
		p.bins[i] = complex(sample, 0)
	}
	p.forward()
}

// inverseReal transforms the half spectrum into the samples.
func (p *plan) inverseReal() {
	if p.chirp == nil {
		p.realTransform().Sequence(p.samples, p.halfSpectrum())
		return
	}
	for i := p.n/2 + 1; i < p.n; i++ {
		p.bins[i] = cmplx.Conj(p.bins[p.n-i])
	}
	p.inverse()
	for i, bin := range p.bins {
		p.samples[i] = real(bin)
	}
}

// bluestein computes a transform of any length as a convolution with a chirp, at a length that is a power
// of two. It rests on jk = (j² + k² - (k-j)²)/2.
type bluestein struct {
	chirp, filter, padded []complex128
	transformer           *fourier.CmplxFFT
}

func newBluestein(n int) *bluestein {
	m := nextPowerOfTwo(2*n - 1)
	b := &bluestein{make([]complex128, n), make([]complex128, m), make([]complex128, m), fourier.NewCmplxFFT(m)}
	for i := range b.chirp {
		turn := int64(i) * int64(i) % int64(2*n)
		b.chirp[i] = cmplx.Rect(1, -math.Pi*float64(turn)/float64(n))
		b.filter[i] = cmplx.Conj(b.chirp[i]) / complex(float64(m), 0)
		b.filter[(m-i)%m] = b.filter[i]
	}
	b.transformer.Coefficients(b.filter, b.filter)
	return b
}

func (b *bluestein) transform(line []complex128) {
	for i, v := range line {
		b.padded[i] = v * b.chirp[i]
	}
	clear(b.padded[len(line):])
	b.transformer.Coefficients(b.padded, b.padded)
	for i, v := range b.filter {
		b.padded[i] *= v
	}
	b.transformer.Sequence(b.padded, b.padded)
	for i, v := range b.chirp {
		line[i] = b.padded[i] * v
	}
}

func nextPowerOfTwo(n int) int { return 1 << bits.Len(uint(n-1)) }
