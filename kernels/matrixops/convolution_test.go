package matrixops_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/kfrt/kfrt/kerneltest"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// layer is a convolution over images, with the same padding on all sides.
type layer struct {
	batch, height, width, in, out int
	groups, size, stride          int
	dilation, padding             int
}

func (l layer) inputShape() []int  { return []int{l.batch, l.height, l.width, l.in} }
func (l layer) filterShape() []int { return []int{l.size, l.size, l.in / l.groups, l.out} }

func (l layer) outputShape() []int {
	side := func(in int) int { return (in+2*l.padding-(l.size-1)*l.dilation-1)/l.stride + 1 }
	return []int{l.batch, side(l.height), side(l.width), l.out}
}

func (l layer) attrs(call kerneltest.Call) kerneltest.Call {
	p := l.padding
	return call.Attr("strides", []int{1, l.stride, l.stride, 1}).Attr("dilations", []int{1, l.dilation, l.dilation, 1}).
		Attr("padding", "EXPLICIT").Attr("explicit_paddings", []int{0, 0, p, p, p, p, 0, 0})
}

// eachTerm visits the pairs of an input and a weight that make one output.
func (l layer) eachTerm(o []int, visit func(input, weight int)) {
	groupIn := l.in / l.groups
	for tap := range l.size * l.size {
		y, x := o[1]*l.stride+tap/l.size*l.dilation-l.padding, o[2]*l.stride+tap%l.size*l.dilation-l.padding
		for c := 0; c < groupIn && y >= 0 && y < l.height && x >= 0 && x < l.width; c++ {
			visit(((o[0]*l.height+y)*l.width+x)*l.in+o[3]/(l.out/l.groups)*groupIn+c, (tap*groupIn+c)*l.out+o[3])
		}
	}
}

func (l layer) reference(x, w *tensor.Tensor, f fused) *tensor.Tensor {
	inputs, weights := tensor.Flat[float32](x), tensor.Flat[float32](w)
	return tabulate(l.outputShape(), func(o []int) (total float64) {
		l.eachTerm(o, func(input, weight int) { total += float64(inputs[input]) * float64(weights[weight]) })
		return f.apply(total, o)
	})
}

func randomLayer(r *rand.Rand) layer {
	pick := func(values ...int) int { return values[r.IntN(len(values))] }
	l := layer{batch: pick(1, 1, 2), groups: pick(1, 1, 1, 3), size: pick(1, 2, 3, 3, 5, 7), stride: pick(1, 1, 2, 3), dilation: pick(1, 1, 2), padding: r.IntN(4)}
	l.in, l.out = l.groups*pick(1, 2, 5), l.groups*pick(1, 3, 18)
	if r.IntN(3) == 0 {
		l.in = pick(3, 17, 33)
		l.groups, l.out = l.in, l.in*pick(1, 1, 2)
	}
	span := (l.size-1)*l.dilation + 1
	l.height, l.width = max(span-2*l.padding, 1)+r.IntN(4), max(span-2*l.padding, 1)+r.IntN(36)
	return l
}

func randomEpilogue(r *rand.Rand, shape []int) fused {
	channels := shape[len(shape)-1]
	f := fused{scale: random(3, channels*r.IntN(2)), bias: random(4, channels*r.IntN(2)), activation: activationNames[r.IntN(len(activationNames))]}
	f.residual = []*tensor.Tensor{nil, random(5, shape...), random(5, shape...), random(5, channels)}[r.IntN(4)]
	return f
}

func testLayer(t *testing.T, r *rand.Rand, l layer, hint tensor.PartialShape) {
	t.Run(fmt.Sprint(l), func(t *testing.T) {
		x, w, f := random(1, l.inputShape()...), random(2, l.filterShape()...), randomEpilogue(r, l.outputShape())
		call := l.attrs(f.call("_KfrtConv2D", x, w)).Attr("input_shape", hint)
		if hint.KnownRank || r.IntN(2) == 0 {
			call = call.Constant(1, 2, 3)
		}
		call.Expect(t, l.reference(x, w, f))
	})
}

func TestFusedConvolutionEqualsItsFormula(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for i := range 60 {
		l, hint := randomLayer(r), tensor.PartialShape{}
		if i%2 == 0 {
			hint = tensor.Partial(-1, l.height, -1, l.in)
		}
		testLayer(t, r, l, hint)
	}
}

func TestManyGroups(t *testing.T) {
	r := rand.New(rand.NewPCG(11, 12))
	for _, l := range []layer{
		{1, 7, 7, 104, 104, 13, 3, 1, 1, 1}, {2, 9, 29, 36, 27, 9, 3, 2, 1, 1}, {1, 15, 14, 100, 90, 5, 1, 1, 1, 0}, {1, 5, 5, 64, 256, 2, 3, 1, 2, 2},
	} {
		testLayer(t, r, l, tensor.PartialShape{})
	}
}

// The hint, not the input, picks the method, so small inputs can test those made for large ones.
func TestWinogradIsRightForAnySize(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	for _, side := range []int{6, 64} {
		for _, l := range []layer{
			{1, 1, 1, 16, 16, 1, 3, 1, 1, 1}, {2, 7, 9, 17, 19, 1, 3, 1, 1, 1}, {1, 6, 5, 16, 70, 1, 3, 1, 1, 0},
			{1, 9, 11, 16, 16, 1, 3, 1, 2, 2}, {1, 3, 4, 16, 16, 1, 3, 1, 5, 7}, {1, 34, 33, 16, 16, 1, 3, 1, 1, 1},
		} {
			testLayer(t, r, l, tensor.Partial(4096/side/side, side, side, l.in))
		}
	}
}

func TestPlacedConvolutionWritesOnlyItsChannels(t *testing.T) {
	const before, after = 5, 2
	r := rand.New(rand.NewPCG(13, 14))
	for i := range 30 {
		l := randomLayer(r)
		if i == 0 {
			l = layer{1, 34, 33, 16, 19, 1, 3, 1, 1, 1} // Winograd's
		}
		x, w, f := random(1, l.inputShape()...), random(2, l.filterShape()...), randomEpilogue(r, l.outputShape())
		f.residual = nil
		part, shape := l.reference(x, w, f), l.outputShape()
		shape[3] += before + after
		whole := random(6, shape...)
		want := tabulate(shape, func(o []int) float64 {
			if c := o[3] - before; c >= 0 && c < l.out {
				return at(part, o[0], o[1], o[2], c)
			}
			return at(whole, o...)
		})
		placed := func(call kerneltest.Call) kerneltest.Call {
			return call.Attr("first_channel", before).Attr("channels", shape[3]).Within(1e-4, 2e-4)
		}
		l.attrs(placed(kerneltest.Op("_KfrtPlacedConv2D", x, w, f.scale, f.bias, whole))).Attr("activation", f.activation).Constant(1, 2).Expect(t, want)
		placed(kerneltest.Op("_KfrtPlace", part, whole)).Expect(t, want)
	}
}

func TestBottleneckEqualsItsTwoConvolutions(t *testing.T) {
	r := rand.New(rand.NewPCG(9, 10))
	for range 25 {
		second := randomLayer(r)
		second.in = []int{5, 24, 70, 157}[r.IntN(4)]
		second.out, second.groups, second.height = second.in, second.in, second.height+r.IntN(9)
		first := layer{second.batch, second.height, second.width, 3, second.in, 1, 1, 1, 1, 0}
		x, w1, w2 := random(1, first.inputShape()...), random(2, first.filterShape()...), random(3, second.size, second.size, second.in, 1)
		f1, f2 := randomEpilogue(r, first.outputShape()), randomEpilogue(r, second.outputShape())
		f1.residual, f2.residual = nil, nil
		call := second.attrs(kerneltest.Op("_KfrtExpandDepthwise", x, w2, f2.scale, f2.bias, w1, f1.scale, f1.bias)).
			Attr("expand_activation", f1.activation).Attr("activation", f2.activation).Within(1e-4, 1e-4)
		call.Constant(1, 2, 3, 4, 5, 6).Expect(t, second.reference(first.reference(x, w1, f1), w2, f2))
		call.ExpectError(t, status.InvalidArgument, "constant")
	}
}

func TestTransposedConvolutionEqualsItsFormula(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 6))
	for range 25 {
		l := randomLayer(r)
		w, gradient, want := random(1, l.filterShape()...), random(2, l.outputShape()...), kerneltest.Zeros(tensor.Float32, l.inputShape()...)
		tabulate(l.outputShape(), func(o []int) float64 {
			l.eachTerm(o, func(input, weight int) {
				tensor.Flat[float32](want)[input] += float32(at(gradient, o...)) * tensor.Flat[float32](w)[weight]
			})
			return 0
		})
		sizes := tensor.Vector(int32(l.batch), int32(l.height), int32(l.width), int32(l.in))
		l.attrs(kerneltest.Op("Conv2DBackpropInput", sizes, w, gradient)).Constant(1).Within(1e-4, 2e-4).Expect(t, want)
		if l.groups == l.in {
			perChannel := kerneltest.Tensor(tensor.Flat[float32](w), l.size, l.size, l.in, l.out/l.in)
			l.attrs(kerneltest.Op("DepthwiseConv2dNativeBackpropInput", sizes, perChannel, gradient)).Within(1e-4, 2e-4).Expect(t, want)
		}
	}
}

func TestChannelsFirst(t *testing.T) {
	channelsFirst := func(x *tensor.Tensor) *tensor.Tensor {
		return tabulate([]int{x.Dim(0), x.Dim(3), x.Dim(1), x.Dim(2)}, func(i []int) float64 { return at(x, i[0], i[2], i[3], i[1]) })
	}
	l := layer{2, 6, 7, 5, 4, 1, 3, 2, 1, 0}
	x, w := random(1, l.inputShape()...), random(2, l.filterShape()...)
	kerneltest.Op("Conv2D", channelsFirst(x), w).Attr("data_format", "NCHW").Attr("strides", []int{1, 1, 2, 2}).Attr("padding", "VALID").
		Within(1e-4, 1e-5).Expect(t, channelsFirst(l.reference(x, w, fused{scale: absent, bias: absent})))
}

func TestConvolutionOfPaddingAlone(t *testing.T) {
	r := rand.New(rand.NewPCG(7, 8))
	for _, l := range []layer{{1, 0, 3, 16, 16, 1, 3, 1, 1, 2}, {1, 2, 0, 16, 16, 16, 3, 1, 1, 2}, {1, 0, 0, 4, 4, 4, 2, 1, 1, 2}} {
		testLayer(t, r, l, tensor.Partial(1, 64, 64, l.in))
	}
}

func TestConvolutionErrors(t *testing.T) {
	l := layer{1, 4, 4, 4, 6, 1, 3, 1, 1, 1}
	x, w := random(1, l.inputShape()...), random(2, l.filterShape()...)
	l.attrs(kerneltest.Op("_KfrtConv2D", x, w, absent, random(3, 5))).ExpectError(t, status.InvalidArgument, "bias", "6")
	l.attrs(kerneltest.Op("Conv2D", x, random(2, 3, 3, 0, 6))).ExpectError(t, status.InvalidArgument, "empty")
	l.attrs(kerneltest.Op("_KfrtConv2D", x, w, absent, absent)).Constant(1, 2).Attr("input_shape", tensor.Partial(1, 4, 4, 8)).
		ExpectError(t, status.InvalidArgument, "declares 8")
	l.padding = 1 << 20
	l.attrs(kerneltest.Op("Conv2D", x, w)).ExpectError(t, status.ResourceExhausted)
}

// layers are typical of image models, one for each algorithm.
var layers = map[string]layer{
	"stem":              {1, 224, 224, 3, 64, 1, 7, 2, 1, 3},
	"pointwise":         {1, 56, 56, 64, 256, 1, 1, 1, 1, 0},
	"winograd":          {1, 28, 28, 128, 128, 1, 3, 1, 1, 1},
	"strided":           {1, 14, 14, 256, 256, 1, 3, 2, 1, 1},
	"grouped":           {1, 14, 14, 208, 208, 26, 3, 1, 1, 1},
	"depthwise3":        {1, 56, 56, 144, 144, 144, 3, 1, 1, 1},
	"depthwise5":        {1, 14, 14, 672, 672, 672, 5, 1, 1, 2},
	"depthwise3Strided": {1, 112, 112, 96, 96, 96, 3, 2, 1, 1},
}

func (l layer) packed() kerneltest.Call {
	f := fused{scale: absent, bias: random(3, l.out), activation: "Relu"}
	return l.attrs(f.call("_KfrtConv2D", random(1, l.inputShape()...), random(2, l.filterShape()...))).
		Constant(1, 2, 3).Attr("input_shape", tensor.Partial(l.inputShape()...))
}

func TestWarmConvolutionsDoNotAllocate(t *testing.T) {
	for name, l := range layers {
		l.height = 7
		assert.Zero(t, l.packed().Allocations(t), name)
	}
}

func BenchmarkConvolution(b *testing.B) {
	for name, l := range layers {
		b.Run(name, l.packed().Benchmark)
	}
}
