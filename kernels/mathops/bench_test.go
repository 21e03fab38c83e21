package mathops

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/kfrt/kfrt/kerneltest"
	"github.com/kfrt/kfrt/tensor"
)

type namedCall struct {
	name string
	call kerneltest.Call
}

// everydayCalls are shapes from vision and language models, and from the bodies of loops.
func everydayCalls() []namedCall {
	op, axes := kerneltest.Op, tensor.Vector[int32]
	image, tokens, tiny := random(1, 1, 56, 56, 64), random(2, 1, 128, 768), random(3, 4)
	pixels, one, half := random(4, 1, 224, 224, 3), tensor.Scalar[int32](1), tensor.Scalar[float32](0.5)
	return []namedCall{
		{"Add/scalars", op("AddV2", one, one)},
		{"Add/tiny", op("AddV2", tiny, tiny)},
		{"Add/image", op("AddV2", image, image)},
		{"Less/scalars", op("Less", one, one)},
		{"Mul/tiny_by_scalar", op("Mul", tiny, half)},
		{"Mul/channels", op("Mul", random(1, 4, 28, 28, 96), random(2, 4, 1, 1, 96))},
		{"Sub/column", op("Sub", tokens, random(1, 1, 128, 1))},
		{"Sub/colors", op("Sub", pixels, random(1, 3))},
		{"Greater/scalar", op("Greater", image, half)},
		{"Pow/cube", op("Pow", tokens, tensor.Scalar[float32](3))},
		{"BiasAdd", op("BiasAdd", image, random(1, 64))},
		{"AddN", op("AddN", image, image, image)},
		{"Relu", op("Relu", image)},
		{"Tanh/tiny", op("Tanh", tiny)},
		{"Tanh/tokens", op("Tanh", tokens)},
		{"Softplus", op("Softplus", image)},
		{"ClipByValue", op("ClipByValue", image, tensor.Scalar[float32](0), half)},
		{"Select/mask", op("SelectV2", kerneltest.Zeros(tensor.Bool, 1, 1, 1, 128), random(1, 1, 12, 128, 128), half)},
		{"Cast/scalar", op("Cast", one).Attr("DstT", tensor.Float32)},
		{"Cast/pixels", op("Cast", kerneltest.Zeros(tensor.Uint8, 224, 224, 3)).Attr("DstT", tensor.Float32)},
		{"Sum/tiny", op("Sum", tiny, axes(0))},
		{"Sum/all", op("Sum", tokens, axes(0, 1, 2))},
		{"Mean/rows", op("Mean", tokens, axes(-1))},
		{"Mean/pooling", op("Mean", image, axes(1, 2))},
		{"Mean/last_pooling", op("Mean", random(1, 1, 7, 7, 2048), axes(1, 2))},
		{"Mean/colors", op("Mean", pixels, axes(1, 2))},
		{"Max/colors", op("Max", pixels, axes(3))},
		{"ArgMax", op("ArgMax", tokens, tensor.Scalar[int32](-1))},
		{"Cumsum", op("Cumsum", tokens, one)},
		{"Gelu", op("_KfrtActivation", tokens).Attr("activation", "Gelu")},
		{"ScaleShift/colors", op("_KfrtScaleShift", pixels, random(1, 3), random(2, 3))},
		{"ScaleShift/image", op("_KfrtScaleShift", image, random(1, 64), random(2, 64)).Attr("activation", "Relu")},
		{"Chain/tiny", chain([]string{"Mul", "Add", "Tanh"}, []int{0, 1, 2, 0, 3, -1}, tiny, half)},
		{"Chain/plain", chain([]string{"Mul", "Add", "Neg", "Maximum"}, []int{0, 1, 3, 2, 0, -1, 4, 5}, tiny, half, random(4, 4))},
		{"Chain/tokens", gated(tokens, random(1, 768), random(2, 1, 128, 1))},
	}
}

func TestWarmCallsDoNotAllocate(t *testing.T) {
	for _, c := range everydayCalls() {
		assert.Zero(t, c.call.Allocations(t), c.name)
	}
}

func BenchmarkOps(b *testing.B) {
	for _, c := range everydayCalls() {
		b.Run(c.name, c.call.Benchmark)
	}
}
