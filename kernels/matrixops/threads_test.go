package matrixops_test

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/hostctx"
	"github.com/kfrt/kfrt/kerneltest"
	"github.com/kfrt/kfrt/tensor"
)

func exactMath(t *testing.T) *fallback.Environment {
	env := kerneltest.NewEnvironment(t)
	env.ExactMath = true
	return env
}

// How products and convolutions are cut depends on the threads and on the load. The bits must not.
func TestTheBitsDoNotDependOnTheThreads(t *testing.T) {
	var environments []*fallback.Environment
	for _, threads := range []int{1, 2, 3, 7, 16, 33, 128} {
		host, err := hostctx.New(hostctx.Options{Threads: threads, Cores: threads})
		require.NoError(t, err)
		t.Cleanup(func() { require.NoError(t, host.Close()) })
		environments = append(environments, &fallback.Environment{Host: host})
	}
	rapid.Check(t, func(draw *rapid.T) {
		size := func(name string, most int) int { return rapid.IntRange(1, most).Draw(draw, name) }
		random := func(dims ...int) *tensor.Tensor { return kerneltest.Random[float32](1, dims...) }
		in, out, window, stride := 8*size("in", 6), size("out", 80), 2*size("window", 2)-1, size("stride", 2)
		image, none := random(size("batch", 2), 2*size("height", 16), 2*size("width", 16), in), random(0)
		var call kerneltest.Call
		switch size("op", 5) {
		case 1:
			call = kerneltest.Op("MatMul", random(size("rows", 300), 8*in), random(8*in, 4*out)).Constant(1)
		case 2:
			call = kerneltest.Op("Conv2D", image, random(window, window, in, out)).Constant(1)
		case 3:
			call = kerneltest.Op("DepthwiseConv2dNative", image, random(3, 3, in, 1)).Constant(1)
		case 4: // Large enough for pairs, with rows that do not suit them.
			a := random(size("rows", 300), 64*in)
			for row := size("sparse row", 5); row < a.Dim(0); row += 7 {
				clear(tensor.Flat[float32](a)[row*a.Dim(1):][2:a.Dim(1)])
			}
			call = kerneltest.Op("MatMul", a, random(64*in, 200+out)).Constant(1)
		default:
			call = kerneltest.Op("_KfrtExpandDepthwise", image, random(3, 3, 2*out, 1), none, none, random(1, 1, in, 2*out), none, none).
				Constant(1, 2, 3, 4, 5, 6)
		}
		call = call.Attr("strides", []int{1, stride, stride, 1}).Attr("padding", "SAME")
		want := call.In(environments[0]).Run(t)[0]
		got := call.In(environments[size("host", len(environments)-1)]).Run(t)[0]
		require.True(draw, bytes.Equal(want.Bytes(), got.Bytes()))
	})
}
