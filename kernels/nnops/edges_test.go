package nnops

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kfrt/kfrt/kerneltest"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func TestTopKRanksNaNLast(t *testing.T) {
	nan := float32(math.NaN())
	kerneltest.Op("TopKV2", tensor.Vector(nan, 1, nan, 3), tensor.Scalar[int32](3)).
		Expect(t, tensor.Vector(3, 1, nan), tensor.Vector[int32](3, 1, 0))
}

func TestTopKRefusesIndicesThatDoNotFit(t *testing.T) {
	kerneltest.Op("TopKV2", kerneltest.Zeros(tensor.Uint8, 1<<15+1), tensor.Scalar[int32](1)).
		Attr("index_type", tensor.Int16).ExpectError(t, status.InvalidArgument, "int16")
}

func TestBeamSearchKeepsToTheMemoryLimit(t *testing.T) {
	env := kerneltest.NewEnvironment(t)
	env.Limits.TensorBytes = 1 << 20
	kerneltest.Op("CTCBeamSearchDecoder", kerneltest.Random[float32](1, 30, 1, 10), tensor.Vector[int32](30)).
		Attr("beam_width", math.MaxInt32).Attr("top_paths", 1).In(env).ExpectError(t, status.ResourceExhausted, "beam")
}

// TensorFlow no longer runs this op in current graphs, so there are no recorded cases.
func TestGlobalBatchNorm(t *testing.T) {
	pixel := func(values ...float64) *tensor.Tensor { return kerneltest.Tensor(values, 1, 1, 1, 2) }
	mean, variance, beta, gamma := tensor.Vector(1.0, 2), tensor.Vector(3.0, 15), tensor.Vector(10.0, 20), tensor.Vector(3.0, -1)
	call := kerneltest.Op("BatchNormWithGlobalNormalization", pixel(5, 6), mean, variance, beta, gamma).Attr("variance_epsilon", 1.0)
	call.Attr("scale_after_normalization", true).Expect(t, pixel(16, 19))
	call.Attr("scale_after_normalization", false).Expect(t, pixel(12, 21))
}

// The first versions of these ops are likewise only in old graphs.
func TestRetiredVersions(t *testing.T) {
	kerneltest.Op("TopK", tensor.Vector[int32](4, 9, 7)).Attr("k", 2).Expect(t, tensor.Vector[int32](9, 7), tensor.Vector[int32](1, 2))
	kerneltest.Op("QuantizeAndDequantize", tensor.Vector[float32](-1, 0.9, 3.2, 9)).Attr("signed_input", false).Attr("num_bits", 2).
		Attr("range_given", true).Attr("input_max", 6.0).Expect(t, tensor.Vector[float32](0, 0, 4, 6))
}

func TestBlockLSTMZeroesStepsPastTheLength(t *testing.T) {
	const steps, units = 3, 2
	state, peephole := kerneltest.Random[float32](1, 1, units), kerneltest.Zeros(tensor.Float32, units)
	hidden := func(length int64) []float32 {
		outputs := kerneltest.Op("BlockLSTM", tensor.Scalar(length), kerneltest.Random[float32](2, steps, 1, 5), state, state,
			kerneltest.Random[float32](3, 5+units, 4*units), peephole, peephole, peephole, kerneltest.Random[float32](4, 4*units)).Run(t)
		return tensor.Flat[float32](outputs[6])
	}
	want := hidden(steps)
	clear(want[units:])
	assert.InDeltaSlice(t, want, hidden(1), 1e-6)
}

// Long rows of float32 are searched block by block, and those of float64 plainly.
func TestTopKOfLongRows(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, k := range []int32{1, 7, 70} {
		for _, levels := range []int{1, 50, 1 << 20} {
			narrow, wide := make([]float32, 10_001), make([]float64, 10_001)
			for i := range wide {
				wide[i] = float64(random.IntN(levels))
				if random.IntN(10*int(k)) == 0 {
					wide[i] = math.NaN()
				}
				narrow[i] = float32(wide[i])
			}
			want := kerneltest.Op("TopKV2", tensor.Vector(wide...), tensor.Scalar(k)).Run(t)[1]
			got := kerneltest.Op("TopKV2", tensor.Vector(narrow...), tensor.Scalar(k)).Run(t)[1]
			require.Equal(t, tensor.Flat[int32](want), tensor.Flat[int32](got))
		}
	}
}

// TensorFlow divides by the step here. Multiplying by its inverse gives the next level up.
func TestFakeQuantWithVariablesRoundsANearTieAsTensorFlowDoes(t *testing.T) {
	call := kerneltest.Op("FakeQuantWithMinMaxVars", tensor.Vector[float32](0.7263778), tensor.Scalar[float32](-3), tensor.Scalar[float32](6))
	call.Attr("narrow_range", true).Expect(t, tensor.Vector[float32](0.70866144))
}
