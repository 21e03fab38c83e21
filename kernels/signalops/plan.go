package signalops

import (
	"context"
	"math"
	"math/cmplx"
	"sync"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/status"
)

// plan transforms lines of one length, in its own buffers. It serves one goroutine at a time. Inverse
// transforms are not scaled.
//
// A real line of even length is transformed as a complex one of half the length, with the even samples for
// real parts and the odd ones for imaginary parts. The two spectra are then told apart by their symmetry.
type plan struct {
	n         int
	samples   []float64
	bins      []complex128
	transform transform
	// twiddles are set if the transform has half the length. They shift the odd samples into place.
	twiddles []complex128
}

// planCache keeps idle plans of the length that was last asked for.
type planCache struct {
	isReal bool
	idle   sync.Pool
}

// checkMemory refuses lines whose plans, one for each thread, would exceed the limit on a call.
func checkMemory(ctx *fallback.OpKernelContext, n, lines int) error {
	const shortLine, elementBytes = 1 << 10, 16
	if n <= shortLine {
		return nil
	}
	bytes := elementBytes * (2*float64(n) + transformElements(n)) * float64(min(lines, ctx.Host().Cores()))
	if limit := ctx.Limits().CallBytes; bytes > float64(limit) {
		return status.Errorf(status.ResourceExhausted, "a transform of length %d needs %.0f bytes, which exceed the limit of %d bytes per call", n, bytes, limit)
	}
	return nil
}

func (c *planCache) take(n int) *plan {
	if p, ok := c.idle.Get().(*plan); ok && p.n == n {
		return p
	}
	p := &plan{n: n, bins: make([]complex128, n)}
	if c.isReal {
		p.samples = make([]float64, n)
	}
	if !c.isReal || n%2 != 0 {
		p.transform = newTransform(n)
		return p
	}
	p.transform = newTransform(n / 2)
	p.twiddles = make([]complex128, n/4+1)
	for k := range p.twiddles {
		p.twiddles[k] = cmplx.Rect(1, -2*math.Pi*float64(k)/float64(n))
	}
	return p
}

func (c *planCache) giveBack(p *plan) { c.idle.Put(p) }

// halfSpectrum is the bins that determine a real signal.
func (p *plan) halfSpectrum() []complex128 { return p.bins[:p.n/2+1] }

// forwardReal transforms the samples into the half spectrum.
func (p *plan) forwardReal(call context.Context) {
	if p.twiddles == nil {
		for i, sample := range p.samples {
			p.bins[i] = complex(sample, 0)
		}
		p.transform(call, p.bins)
		return
	}
	half, bins := p.n/2, p.bins
	for i := range half {
		bins[i] = complex(p.samples[2*i], p.samples[2*i+1])
	}
	p.transform(call, bins[:half])
	bins[half] = bins[0]
	for k, twiddle := range p.twiddles {
		low, high := bins[k], cmplx.Conj(bins[half-k])
		even, odd := (low+high)*0.5, (low-high)*-0.5i*twiddle
		bins[k], bins[half-k] = even+odd, cmplx.Conj(even-odd)
	}
}

// inverseReal transforms the half spectrum into the samples.
func (p *plan) inverseReal(call context.Context) {
	half, bins := p.n/2, p.bins
	if p.twiddles == nil {
		for k := half + 1; k < p.n; k++ {
			bins[k] = cmplx.Conj(bins[p.n-k])
		}
		p.transform.invert(call, bins)
		for i, bin := range bins {
			p.samples[i] = real(bin)
		}
		return
	}
	bins[0], bins[half] = complex(real(bins[0]), 0), complex(real(bins[half]), 0)
	for k, twiddle := range p.twiddles {
		low, high := bins[k], cmplx.Conj(bins[half-k])
		even, odd := low+high, (low-high)*1i*cmplx.Conj(twiddle)
		bins[k], bins[half-k] = even+odd, cmplx.Conj(even-odd)
	}
	p.transform.invert(call, bins[:half])
	for i, pair := range bins[:half] {
		p.samples[2*i], p.samples[2*i+1] = real(pair), imag(pair)
	}
}
