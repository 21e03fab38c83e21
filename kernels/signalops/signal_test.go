package signalops

import (
	"math"
	"math/cmplx"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/kfrt/kfrt/kerneltest"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func directTransform(x []complex128) []complex128 {
	bins := make([]complex128, len(x))
	for k := range bins {
		for j, v := range x {
			bins[k] += v * cmplx.Rect(1, -2*math.Pi*float64(j*k%len(x))/float64(len(x)))
		}
	}
	return bins
}

func TestEveryShortLength(t *testing.T) {
	env := kerneltest.NewEnvironment(t)
	expect := func(want *tensor.Tensor, op string, inputs ...*tensor.Tensor) {
		kerneltest.Op(op, inputs...).Attr("Tcomplex", tensor.Complex128).Attr("Treal", tensor.Float64).In(env).Within(0, 1e-12).Expect(t, want)
	}
	for n := 1; n <= 140; n++ {
		samples, length := kerneltest.Random[float64](uint64(n), n), tensor.Vector(int32(n))
		realSignal, signal := make([]complex128, n), make([]complex128, n)
		for i, v := range tensor.Flat[float64](samples) {
			realSignal[i], signal[i] = complex(v, 0), complex(v, math.Sin(float64(i*i)))
		}
		spectrum, half := tensor.Vector(directTransform(signal)...), tensor.Vector(directTransform(realSignal)[:n/2+1]...)
		expect(spectrum, "FFT", tensor.Vector(signal...))
		expect(tensor.Vector(signal...), "IFFT", spectrum)
		expect(half, "RFFT", samples, length)
		expect(samples, "IRFFT", half, length)
	}
}

// A transform that is quadratic in a prime length would not finish this.
func TestLongPrimeLength(t *testing.T) {
	const n = 131071
	impulse, flat := kerneltest.Zeros(tensor.Complex64, n), kerneltest.Zeros(tensor.Complex64, n)
	tensor.Flat[complex64](impulse)[0] = 1
	for i := range n {
		tensor.Flat[complex64](flat)[i] = 1
	}
	kerneltest.Op("FFT", impulse).In(kerneltest.NewEnvironment(t)).Expect(t, flat)
}

func TestBadLengths(t *testing.T) {
	x := kerneltest.Zeros(tensor.Float32, 2, 8)
	kerneltest.Op("RFFT", x, tensor.Vector[int32](-2)).ExpectError(t, status.InvalidArgument, "length -2")
	kerneltest.Op("RFFT", x, tensor.Vector[int32](4, 4)).ExpectError(t, status.InvalidArgument, "fft_length")
	kerneltest.Op("RFFT", kerneltest.Zeros(tensor.Float32, 64, 0), tensor.Vector[int32](math.MaxInt32)).ExpectError(t, tooLarge())
	kerneltest.Op("AudioSpectrogram", x).Attr("window_size", 1).Attr("stride", 1).ExpectError(t, status.InvalidArgument, "window_size")
	kerneltest.Op("Mfcc", kerneltest.Zeros(tensor.Float32, 1, 1, 9), tensor.Scalar[int32](16000)).Attr("filterbank_channel_count", 1<<30).
		ExpectError(t, status.ResourceExhausted, "filterbank_channel_count")
}

// tooLarge is the code for a tensor whose count of elements overflows a 32-bit int.
func tooLarge() status.Code {
	if math.MaxInt == math.MaxInt32 {
		return status.InvalidArgument
	}
	return status.ResourceExhausted
}

func encoded(t *testing.T, audio *tensor.Tensor) string {
	return tensor.Flat[string](kerneltest.Op("EncodeWav", audio, tensor.Scalar[int32](8000)).Run(t)[0])[0]
}

func TestWavWithOtherChunks(t *testing.T) {
	audio := kerneltest.Tensor([]float32{0.5, -1, 0, 0.25}, 2, 2)
	for _, padding := range []string{"\x00", " ", ""} {
		file := strings.Replace(encoded(t, audio), "fmt ", "JUNK\x03\x00\x00\x00odd"+padding+"fmt ", 1)
		kerneltest.Op("DecodeWav", tensor.Scalar(file)).Expect(t, audio, tensor.Scalar[int32](8000))
	}
}

func TestDamagedWav(t *testing.T) {
	env, file := kerneltest.NewEnvironment(t), encoded(t, kerneltest.Zeros(tensor.Float32, 3, 2))
	for i := range len(file) {
		kerneltest.Op("DecodeWav", tensor.Scalar(file[:i])).In(env).ExpectError(t, status.InvalidArgument, "WAV")
		for _, value := range []string{"\x00", "\xff"} {
			if _, err := kerneltest.Op("DecodeWav", tensor.Scalar(file[:i]+value+file[i+1:])).In(env).Try(t); err != nil {
				assert.ErrorIs(t, err, status.InvalidArgument)
			}
		}
	}
}

func BenchmarkOps(b *testing.B) {
	random, length := kerneltest.Random[float32], tensor.Vector[int32]
	b.Run("RFFT/100x512", kerneltest.Op("RFFT", random(1, 100, 512), length(512)).Benchmark)
	b.Run("RFFT/100x400", kerneltest.Op("RFFT", random(1, 100, 400), length(400)).Benchmark)
	b.Run("IRFFT/100x512", kerneltest.Op("IRFFT", kerneltest.Zeros(tensor.Complex64, 100, 257), length(512)).Benchmark)
	b.Run("FFT2D/256x256", kerneltest.Op("FFT2D", kerneltest.Zeros(tensor.Complex64, 256, 256)).Benchmark)
	b.Run("AudioSpectrogram", kerneltest.Op("AudioSpectrogram", random(1, 16000, 1)).Attr("window_size", 480).Attr("stride", 160).Benchmark)
	b.Run("Mfcc", kerneltest.Op("Mfcc", kerneltest.Zeros(tensor.Float32, 1, 98, 257), tensor.Scalar[int32](16000)).Benchmark)
}
