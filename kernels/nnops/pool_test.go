package nnops

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kfrt/kfrt/kerneltest"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// channelsFirst moves the last axis of a float32 tensor to second place.
func channelsFirst(t *tensor.Tensor) *tensor.Tensor {
	batch, channels := t.Dim(0), t.Dim(-1)
	in, out, pixels := tensor.Flat[float32](t), make([]float32, t.Len()), t.Len()/batch/channels
	for b := range batch {
		transpose(out[b*pixels*channels:], in[b*pixels*channels:], pixels, channels, pixels, channels)
	}
	return kerneltest.Tensor(out, slices.Concat([]int{batch, channels}, t.Shape()[1:t.Rank()-1])...)
}

func poolCall(op string, x *tensor.Tensor, sizes, strides []int) kerneltest.Call {
	return kerneltest.Op(op, x).Attr("ksize", sizes).Attr("strides", strides).Attr("padding", "SAME")
}

func TestChannelsFirstPoolsMatchChannelsLast(t *testing.T) {
	image, volume := kerneltest.Random[float32](1, 2, 7, 6, 19), kerneltest.Random[float32](2, 2, 4, 5, 6, 3)
	for _, op := range []string{"MaxPool", "AvgPool"} {
		want := poolCall(op, image, []int{1, 3, 2, 1}, []int{1, 2, 1, 1}).Run(t)[0]
		poolCall(op, channelsFirst(image), []int{1, 1, 3, 2}, []int{1, 1, 2, 1}).Attr("data_format", "NCHW").Expect(t, channelsFirst(want))

		want = poolCall(op+"3D", volume, []int{1, 2, 3, 2, 1}, []int{1, 1, 2, 3, 1}).Run(t)[0]
		poolCall(op+"3D", channelsFirst(volume), []int{1, 1, 2, 3, 2}, []int{1, 1, 1, 2, 3}).Attr("data_format", "NCDHW").Expect(t, channelsFirst(want))
	}
}

func TestLargePoolsMatchFloat64(t *testing.T) {
	narrow := kerneltest.Random[float32](1, 2, 31, 29, 40)
	wide := make([]float64, narrow.Len())
	for i, x := range tensor.Flat[float32](narrow) {
		wide[i] = float64(x)
	}
	for _, op := range []string{"MaxPool", "AvgPool"} {
		sizes, strides := []int{1, 5, 4, 1}, []int{1, 2, 1, 1}
		exact, err := poolCall(op, kerneltest.Tensor(wide, narrow.Shape()...), sizes, strides).Try(t)
		require.NoError(t, err)
		var want []float32
		for _, x := range tensor.Flat[float64](exact[0]) {
			want = append(want, float32(x))
		}
		poolCall(op, narrow, sizes, strides).In(kerneltest.NewEnvironment(t)).Expect(t, kerneltest.Tensor(want, exact[0].Shape()...))
	}
}

func TestWindowInsidePaddingGivesTheLowestValue(t *testing.T) {
	ones := []int{1, 1, 1, 1}
	poolCall("MaxPool", kerneltest.Tensor([]int8{5}, 1, 1, 1, 1), ones, ones).
		Attr("padding", "EXPLICIT").Attr("explicit_paddings", []int{0, 0, 0, 0, 1, 0, 0, 0}).
		Expect(t, kerneltest.Tensor([]int8{math.MinInt8, 5}, 1, 1, 2, 1))
}

func TestUnsupportedPoolsAreRefused(t *testing.T) {
	x, ones := kerneltest.Random[float32](1, 2, 4, 4, 6), []int{1, 1, 1, 1}
	poolCall("MaxPool", x, []int{2, 1, 1, 1}, ones).ExpectError(t, status.Unimplemented, "ksize", "batch")
	poolCall("MaxPool", x, []int{1, 1, 1, 4}, []int{1, 1, 1, 4}).ExpectError(t, status.Unimplemented, "6 channels")
	poolCall("MaxPool", x, ones, ones).Attr("data_format", "NCHW_VECT_C").ExpectError(t, status.Unimplemented, "NCHW_VECT_C")
	poolCall("AvgPool", x, []int{1, 0, 1, 1}, ones).ExpectError(t, status.InvalidArgument, "ksize")
}
