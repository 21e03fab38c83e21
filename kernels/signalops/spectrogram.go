package signalops

import (
	"cmp"
	"context"
	"math"
	"sync"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// maxWindowSize keeps the length of the transform within 32 bits.
const maxWindowSize = 1 << 30

func init() {
	kernelkit.Define(opmeta.Op("AudioSpectrogram").Input("input: float").Output("spectrogram: float").
		Attr("window_size: int", "stride: int", "magnitude_squared: bool = false"), newSpectrogram)
}

type spectrogram struct {
	windowSize, stride int
	isSquared          bool
	// window is made once an input is long enough to need it.
	window func() []float64
	plans  planCache
}

func newSpectrogram(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	k := &spectrogram{plans: planCache{isReal: true}}
	if err := cmp.Or(c.GetAttr("window_size", &k.windowSize), c.GetAttr("stride", &k.stride), c.GetAttr("magnitude_squared", &k.isSquared)); err != nil {
		return nil, err
	}
	if k.windowSize < 2 || k.windowSize > maxWindowSize || k.stride < 1 {
		return nil, status.Errorf(status.InvalidArgument, "window_size must be from 2 to %d and stride positive, got %d and %d",
			maxWindowSize, k.windowSize, k.stride)
	}
	k.window = sync.OnceValue(func() []float64 { return periodicHann(k.windowSize) })
	return k, nil
}

func periodicHann(n int) []float64 {
	window := make([]float64, n)
	for i := range window {
		window[i] = (1 - math.Cos(2*math.Pi*float64(i)/float64(n))) / 2
	}
	return window
}

func (k *spectrogram) Compute(ctx *fallback.OpKernelContext) error {
	audio := ctx.Input(0)
	if err := kernelkit.CheckRank(audio, "the input", 2); err != nil {
		return err
	}
	job := spectrogramJob{kernel: k, audio: tensor.Flat[float32](audio), channels: audio.Dim(1), n: nextPowerOfTwo(k.windowSize)}
	if audio.Dim(0) >= k.windowSize {
		job.frames = (audio.Dim(0)-k.windowSize)/k.stride + 1
	}
	var err error
	if job.out, err = kernelkit.Output[float32](ctx, 0, job.channels, job.frames, job.n/2+1); err != nil {
		return err
	}
	if err := checkMemory(ctx, job.n, job.channels*job.frames); err != nil {
		return err
	}
	job.call = ctx.Context()
	return cmp.Or(fallback.Parallel(ctx, job.channels*job.frames, transformCost(job.n), job), job.call.Err())
}

// spectrogramJob has the frames of every channel for items.
type spectrogramJob struct {
	call                context.Context
	kernel              *spectrogram
	out, audio          []float32
	channels, frames, n int
}

func (j spectrogramJob) Run(_, lo, hi int) {
	k := j.kernel
	p, window := k.plans.take(j.n), k.window()
	defer k.plans.giveBack(p)
	clear(p.samples[len(window):])
	bins := p.halfSpectrum()
	for item := lo; item < hi; item++ {
		channel, frame := item/j.frames, item%j.frames
		audio := j.audio[frame*k.stride*j.channels+channel:]
		for i, weight := range window {
			p.samples[i] = float64(audio[i*j.channels]) * weight
		}
		p.forwardReal(j.call)
		out := j.out[item*len(bins):]
		for i, bin := range bins {
			power := real(bin)*real(bin) + imag(bin)*imag(bin)
			if !k.isSquared {
				power = math.Sqrt(power)
			}
			out[i] = float32(power)
		}
	}
}
