package strided

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/hostctx"
	"github.com/kfrt/kfrt/kerneltest"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/tensor"
)

// inKernel runs body as a kernel on three threads.
func inKernel(t *testing.T) func(body fallback.ComputeFunc) {
	host, err := hostctx.New(hostctx.Options{Threads: 3})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, host.Close()) })
	env := &fallback.Environment{Host: host, Ops: opmeta.NewRegistry(nil), Kernels: fallback.NewRegistry(nil)}
	var current fallback.ComputeFunc
	require.NoError(t, env.Ops.Register(opmeta.Op("Body")))
	require.NoError(t, env.Kernels.Register("Body", fallback.FactoryOf(func(ctx *fallback.OpKernelContext) error { return current(ctx) })))
	return func(body fallback.ComputeFunc) {
		current = body
		kerneltest.Op("Body").In(env).Expect(t)
	}
}

var dtypes = []tensor.DType{tensor.Uint8, tensor.Float16, tensor.Float32, tensor.Int64, tensor.Complex128, tensor.String, tensor.Variant}

func distinctElements(dtype tensor.DType, n int) *tensor.Tensor {
	t := kerneltest.Zeros(dtype, n)
	for i := range t.Bytes() {
		t.Bytes()[i] = byte(i%251 + i/251)
	}
	for i := range n {
		switch dtype {
		case tensor.String:
			tensor.Flat[string](t)[i] = strconv.Itoa(i)
		case tensor.Variant:
			tensor.Flat[any](t)[i] = i
		}
	}
	return t
}

func copyOneByOne(dst *tensor.Tensor, to int, src *tensor.Tensor, from int, axes []Axis) {
	if len(axes) == 0 {
		tensor.Copy(dst, to, src, from, 1)
		return
	}
	for i := range axes[0].Size {
		copyOneByOne(dst, to+i*axes[0].DstStep, src, from+i*axes[0].SrcStep, axes[1:])
	}
}

func areEqual(a, b *tensor.Tensor) bool {
	switch a.DType() {
	case tensor.String:
		return slices.Equal(tensor.Flat[string](a), tensor.Flat[string](b))
	case tensor.Variant:
		return slices.Equal(tensor.Flat[any](a), tensor.Flat[any](b))
	default:
		return bytes.Equal(a.Bytes(), b.Bytes())
	}
}

func TestCopyEqualsItsLoops(t *testing.T) {
	run, random := inKernel(t), rand.New(rand.NewPCG(1, 2))
	for round := range 600 {
		shape := make(tensor.Shape, random.IntN(9))
		for i := range shape {
			shape[i] = 1 + random.IntN([]int{2, 3, 9}[random.IntN(3)])
		}
		if round%10 == 0 { // large enough for threads
			shape = [][]int{{3, 30_001}, {30_001, 3}, {301, 299}, {5, 130, 131}}[round/10%4]
		}
		axes, from := AppendAxes(nil, shape, shape), 0
		for i := range axes {
			switch axis := &axes[i]; random.IntN(8) {
			case 0:
				from, axis.SrcStep = from+(axis.Size-1)*axis.SrcStep, -axis.SrcStep
			case 1:
				axis.SrcStep = 0
			case 2:
				axis.Size, axis.SrcStep = (axis.Size+1)/2, 2*axis.SrcStep
			}
		}
		if random.IntN(2) == 0 {
			random.Shuffle(len(axes), func(i, j int) { axes[i], axes[j] = axes[j], axes[i] })
			Pack(axes)
		}
		src := distinctElements(dtypes[round%len(dtypes)], shape.Len())
		got, want := kerneltest.Zeros(src.DType(), src.Len()), kerneltest.Zeros(src.DType(), src.Len())
		copyOneByOne(want, 0, src, from, axes)
		run(func(ctx *fallback.OpKernelContext) error { return Copy(ctx, got, 0, src, from, axes...) })
		require.True(t, areEqual(got, want), "%s from %d along %v", src.DType(), from, axes)
	}
}

func TestGatherCrossesGroupsAndBatchesInParallel(t *testing.T) {
	run := inKernel(t)
	for _, width := range []int{1, 3} {
		selection := Selection{Rows: make([]int, 2*4999), Batches: 2, Groups: 3, Height: 7, Width: width}
		for i := range selection.Rows {
			selection.Rows[i] = i%8 - 1
		}
		src := distinctElements(tensor.Int64, 2*3*7*width)
		got, want := distinctElements(tensor.Int64, 3*len(selection.Rows)*width), kerneltest.Zeros(tensor.Int64,
			3*len(selection.Rows)*width)
		for group := range 6 {
			for i, row := range selection.Rows[group/3*4999:][:4999] {
				if row >= 0 {
					tensor.Copy(want, (group*4999+i)*width, src, (group*7+row)*width, width)
				}
			}
		}
		run(func(ctx *fallback.OpKernelContext) error { return Gather(ctx, got, src, selection) })
		require.True(t, areEqual(got, want), "width %d", width)
	}
}
