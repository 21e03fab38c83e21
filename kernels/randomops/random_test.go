package randomops

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/invoke"
	"github.com/kfrt/kfrt/kerneltest"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func TestCallsMoveAlongTheStream(t *testing.T) {
	const n = 5
	attrs := opmeta.Attrs{}
	for name, value := range map[string]any{"seed": 7, "seed2": 9, "dtype": tensor.Float32, "T": tensor.Int32} {
		attrs.Set(name, value)
	}
	env, shape := kerneltest.NewEnvironment(t), tensor.Vector[int32](n)
	kernel, err := env.NewKernel(fallback.Node{Name: "noise", Op: "RandomUniform", Attrs: attrs})
	require.NoError(t, err)
	for call := range uint64(3) {
		outputs := make([]*tensor.Tensor, 1)
		require.NoError(t, invoke.New(env.Host, env, 0, nil).Invoke((*invoke.Kernel)(kernel), []*tensor.Tensor{shape}, outputs, 0))
		kerneltest.Op("StatelessRandomUniformV2", shape, tensor.Vector[uint64](7), tensor.Vector(call*n*256, 9), tensor.Scalar[int32](philoxAlgorithm)).
			Within(0, 0).Expect(t, outputs[0])
		outputs[0].Release()
	}
}

func TestUnseededNodesDiffer(t *testing.T) {
	draw := func() []float64 {
		return tensor.Flat[float64](kerneltest.Op("RandomUniform", tensor.Vector[int32](4)).Attr("dtype", tensor.Float64).Run(t)[0])
	}
	first, second := draw(), draw()
	assert.NotEqual(t, first, second)
}

func TestThreadsDoNotChangeTheSamples(t *testing.T) {
	seed := tensor.Vector[int32](1, 2)
	// Run compares the answers of all thread counts.
	for _, v := range tensor.Flat[float32](kerneltest.Op("StatelessTruncatedNormal", tensor.Vector[int32](3001), seed).Run(t)[0]) {
		require.Less(t, math.Abs(float64(v)), 2.0)
	}
	logits := kerneltest.Zeros(tensor.Float32, 100, 2)
	for row := range 100 {
		tensor.Flat[float32](logits)[2*row] = float32(math.Log(3))
	}
	ones := 0.0
	for _, class := range tensor.Flat[int64](kerneltest.Op("StatelessMultinomial", logits, tensor.Scalar[int32](51), seed).Run(t)[0]) {
		ones += float64(class)
	}
	assert.InDelta(t, 0.25, ones/5100, 0.03)
}

func TestReadAndSkip(t *testing.T) {
	env, variable := kerneltest.NewEnvironment(t), fallback.NewVariable("state")
	skip := kerneltest.Op("RngReadAndSkip", tensor.NewHandle(tensor.Resource, variable), tensor.Scalar[int32](philoxAlgorithm), tensor.Scalar[uint64](2)).In(env)
	skip.ExpectError(t, status.FailedPrecondition, "state")
	variable.Assign(tensor.Vector[int64](-1, 4, 77))
	skip.Expect(t, tensor.Vector[int64](-1, 4, 77))
	skip.Expect(t, tensor.Vector[int64](511, 5, 77))
	variable.Assign(tensor.Vector[int64](1))
	skip.ExpectError(t, status.InvalidArgument, "at least 3")
}

func TestBadRequests(t *testing.T) {
	keyed := func(shape, counter *tensor.Tensor, alg int32) kerneltest.Call {
		return kerneltest.Op("StatelessRandomNormalV2", shape, tensor.Vector[uint64](1), counter, tensor.Scalar(alg))
	}
	shape, counter := tensor.Vector[int32](2), tensor.Vector[uint64](0, 0)
	keyed(shape, counter, 2).ExpectError(t, status.InvalidArgument, "alg 2")
	keyed(shape, tensor.Vector[uint64](0), 1).ExpectError(t, status.InvalidArgument, "counter")
	keyed(tensor.Vector[int32](-1), counter, 1).ExpectError(t, status.InvalidArgument, "negative")
	keyed(tensor.Vector[int32](math.MaxInt32), counter, 1).ExpectError(t, status.ResourceExhausted)
}

func BenchmarkOps(b *testing.B) {
	shape, seed := tensor.Vector[int32](256, 256), tensor.Vector[int32](1, 2)
	for _, op := range []string{"StatelessRandomUniform", "StatelessRandomNormal", "StatelessTruncatedNormal"} {
		b.Run(op, kerneltest.Op(op, shape, seed).Benchmark)
	}
	b.Run("StatelessMultinomial", kerneltest.Op("StatelessMultinomial", kerneltest.Random[float32](1, 1, 32000), tensor.Scalar[int32](1), seed).Benchmark)
}
