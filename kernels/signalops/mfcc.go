package signalops

import (
	"cmp"
	"math"
	"sync/atomic"

	"gonum.org/v1/gonum/floats"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

const (
	// quietestBand keeps the logarithm of silence finite.
	quietestBand = 1e-12
	// maxBands is far beyond any use, and bounds the table of cosines.
	maxBands = 2048
)

func init() {
	kernelkit.Define(opmeta.Op("Mfcc").Input("spectrogram: float", "sample_rate: int32").Output("output: float").
		Attr("upper_frequency_limit: float = 4000", "lower_frequency_limit: float = 20",
			"filterbank_channel_count: int = 40", "dct_coefficient_count: int = 13"), newMFCC)
}

// mfcc turns power spectra into the cosine transforms of the logarithms of their mel bands.
type mfcc struct {
	lowest, highest     float64
	bands, coefficients int
	// cosines has a row for each coefficient.
	cosines []float64
	// latest is immutable; calls with another sample rate or number of bins replace it.
	latest atomic.Pointer[filterbank]
}

func newMFCC(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	k := &mfcc{}
	if err := cmp.Or(c.GetAttr("lower_frequency_limit", &k.lowest), c.GetAttr("upper_frequency_limit", &k.highest),
		c.GetAttr("filterbank_channel_count", &k.bands), c.GetAttr("dct_coefficient_count", &k.coefficients)); err != nil {
		return nil, err
	}
	switch ascends := 0 <= k.lowest && k.lowest < k.highest; {
	case !ascends:
		return nil, status.Errorf(status.InvalidArgument, "the frequency limits must ascend from 0 or more, got %g and %g", k.lowest, k.highest)
	case k.coefficients < 1 || k.coefficients > k.bands:
		return nil, status.Errorf(status.InvalidArgument, "dct_coefficient_count must be from 1 to filterbank_channel_count, %d; got %d", k.bands, k.coefficients)
	case k.bands > maxBands:
		return nil, status.Errorf(status.ResourceExhausted, "filterbank_channel_count is %d, above the limit of %d", k.bands, maxBands)
	}
	bands := float64(k.bands)
	for coefficient := range k.coefficients {
		for band := range k.bands {
			k.cosines = append(k.cosines, math.Sqrt(2/bands)*math.Cos(math.Pi/bands*float64(coefficient)*(float64(band)+0.5)))
		}
	}
	return k, nil
}

// filterbank shares each bin between two neighbouring triangular bands.
type filterbank struct {
	bins, sampleRate int
	firstBin         int
	shares           []binShare
}

// binShare gives a bin's weight to the band that peaks below it, and the rest to the next. Bands count from 1:
// numbers 0 and bands+1 collect what falls outside.
type binShare struct {
	band   int
	weight float64
}

func binWidth(bins, sampleRate int) float64 { return float64(sampleRate) / 2 / float64(bins-1) }

func mel(hertz float64) float64 { return 1127 * math.Log1p(hertz/700) }

func (k *mfcc) filterbank(bins, sampleRate int) *filterbank {
	if bank := k.latest.Load(); bank != nil && bank.bins == bins && bank.sampleRate == sampleRate {
		return bank
	}
	binWidth := binWidth(bins, sampleRate)
	bandWidth := (mel(k.highest) - mel(k.lowest)) / float64(k.bands+1)
	bank := &filterbank{bins: bins, sampleRate: sampleRate, firstBin: int(min(1.5+k.lowest/binWidth, float64(bins)))}
	for bin := bank.firstBin; bin < bins && float64(bin) <= k.highest/binWidth; bin++ {
		position := (mel(float64(bin)*binWidth) - mel(k.lowest)) / bandWidth
		band := min(int(position), k.bands)
		bank.shares = append(bank.shares, binShare{band, float64(band+1) - position})
	}
	k.latest.Store(bank)
	return bank
}

func (k *mfcc) Compute(ctx *fallback.OpKernelContext) error {
	spectra := ctx.Input(0)
	sampleRate, err := kernelkit.Int(ctx.Input(1), "sample_rate")
	if err = cmp.Or(kernelkit.CheckRank(spectra, "spectrogram", 3), err); err != nil {
		return err
	}
	if spectra.Dim(2) < 2 || sampleRate < 1 {
		return status.Errorf(status.InvalidArgument, "a spectrogram needs 2 bins or more and a positive sample rate, got %d and %d", spectra.Dim(2), sampleRate)
	}
	out, err := kernelkit.Output[float32](ctx, 0, spectra.Dim(0), spectra.Dim(1), k.coefficients)
	if err != nil || len(out) == 0 {
		return err
	}
	if binWidth(spectra.Dim(2), sampleRate)*float64(spectra.Dim(2)) <= k.highest {
		clear(out) // as TensorFlow does when the bands reach past the last bin
		return nil
	}
	job := mfccJob{kernel: k, bank: k.filterbank(spectra.Dim(2), sampleRate), out: out, spectra: tensor.Flat[float32](spectra)}
	frames := len(out) / k.coefficients
	cost := float64(4*len(job.bank.shares) + 10*k.bands + len(k.cosines)/2)
	if job.energies, err = fallback.Scratch[float64](ctx, kernelkit.Workers(ctx, frames, cost)*(k.bands+2)); err != nil {
		return err
	}
	return fallback.Parallel(ctx, frames, cost, job)
}

type mfccJob struct {
	kernel       *mfcc
	bank         *filterbank
	out, spectra []float32
	energies     []float64
}

func (j mfccJob) Run(worker, lo, hi int) {
	k := j.kernel
	energies := j.energies[worker*(k.bands+2):][:k.bands+2]
	bands := energies[1:][:k.bands]
	for frame := lo; frame < hi; frame++ {
		clear(energies)
		powers := j.spectra[frame*j.bank.bins+j.bank.firstBin:]
		for i, share := range j.bank.shares {
			magnitude := math.Sqrt(float64(powers[i]))
			energies[share.band] += magnitude * share.weight
			energies[share.band+1] += magnitude * (1 - share.weight)
		}
		for i, energy := range bands {
			bands[i] = math.Log(max(energy, quietestBand))
		}
		for i := range k.coefficients {
			j.out[frame*k.coefficients+i] = float32(floats.Dot(bands, k.cosines[i*k.bands:][:k.bands]))
		}
	}
}
