package arrayops

import (
	"maps"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/invoke"
	"github.com/kfrt/kfrt/internal/testing/badinput"
	"github.com/kfrt/kfrt/kerneltest"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

var (
	op     = kerneltest.Op
	random = kerneltest.Random[float32]
	ints   = tensor.Vector[int32]
	scalar = tensor.Scalar[int32]
)

func everydayCalls() map[string]kerneltest.Call {
	image, tokens, shape := random(1, 1, 56, 56, 64), random(2, 1, 128, 12, 64), ints(1, 56, 56, 64)
	halo := kerneltest.Tensor([]int32{0, 0, 1, 1, 1, 1, 0, 0}, 4, 2)
	return map[string]kerneltest.Call{
		"Shape":                 op("Shape", image),
		"Pack/scalars":          op("Pack", scalar(1), scalar(-1), scalar(64)),
		"StridedSlice/size":     op("StridedSlice", shape, ints(0), ints(1), ints(1)).Attr("shrink_axis_mask", 1),
		"ConcatV2/shapes":       op("ConcatV2", shape, ints(-1), scalar(0)),
		"Reshape":               op("Reshape", image, ints(-1, 64)),
		"ExpandDims":            op("ExpandDims", image, scalar(0)),
		"Squeeze":               op("Squeeze", image),
		"Fill":                  op("Fill", shape, random(3)),
		"Slice/channels":        op("Slice", image, ints(0, 0, 0, 32), ints(-1, -1, -1, -1)),
		"StridedSlice/pixels":   op("StridedSlice", image, ints(0, 0, 0), ints(1, 56, 56), ints(1, 2, 2)),
		"XlaDynamicSlice":       op("XlaDynamicSlice", tokens, ints(0, 0, 5, 0), ints(1, 128, 1, 64)),
		"XlaDynamicUpdateSlice": op("XlaDynamicUpdateSlice", tokens, random(3, 1, 128, 1, 64), ints(0, 0, 5, 0)),
		"ConcatV2/channels":     op("ConcatV2", image, image, scalar(3)),
		"Split/gates":           op("Split", scalar(1), random(4, 8, 1024)).Attr("num_split", 4),
		"SplitV":                op("SplitV", image, tensor.Vector[int64](16, -1), scalar(3)).Attr("num_split", 2),
		"Unpack":                op("Unpack", random(5, 1917, 4)).Attr("num", 4).Attr("axis", 1),
		"Transpose/heads":       op("Transpose", tokens, ints(0, 2, 1, 3)),
		"Transpose/channels":    op("Transpose", image, ints(0, 3, 1, 2)),
		"Transpose/colours":     op("Transpose", random(6, 1, 224, 224, 3), ints(0, 3, 1, 2)),
		"Pad":                   op("Pad", image, halo),
		"Pad/colours":           op("Pad", random(6, 1, 224, 224, 3), halo),
		"MirrorPad":             op("MirrorPad", image, halo).Attr("mode", "REFLECT"),
		"Tile":                  op("Tile", random(7, 1, 1, 768), ints(1, 128, 1)),
		"BroadcastTo":           op("BroadcastTo", random(8, 64), shape),
		"ReverseV2/colours":     op("ReverseV2", random(6, 1, 224, 224, 3), ints(-1)),
		"Roll":                  op("Roll", image, ints(-3, -3), ints(1, 2)),
		"OneHot":                op("OneHot", kerneltest.Zeros(tensor.Int32, 128), scalar(1000), random(1), random(2)),
		"DepthToSpace":          op("DepthToSpace", image).Attr("block_size", 2),
		"SpaceToBatchND":        op("SpaceToBatchND", image, ints(2, 2), kerneltest.Tensor([]int32{2, 2, 2, 2}, 2, 2)),
		"MatrixBandPart":        op("MatrixBandPart", random(9, 128, 128), scalar(-1), scalar(0)),
		"ExtractImagePatches": op("ExtractImagePatches", random(6, 1, 224, 224, 3)).Attr("padding", "VALID").
			Attr("ksizes", []int{1, 16, 16, 1}).Attr("strides", []int{1, 16, 16, 1}).Attr("rates", []int{1, 1, 1, 1}),
	}
}

func TestWarmCallsDoNotAllocate(t *testing.T) {
	for name, call := range everydayCalls() {
		assert.Zero(t, call.Allocations(t), name)
	}
}

func BenchmarkOps(b *testing.B) {
	calls := everydayCalls()
	for _, name := range slices.Sorted(maps.Keys(calls)) {
		b.Run(name, calls[name].Benchmark)
	}
}

func TestBadInput(t *testing.T) { badinput.Check(t, nil) }

func TestContiguousResultsAreViews(t *testing.T) {
	env, x := kerneltest.NewEnvironment(t), random(1, 4, 1, 300)
	for name, c := range map[string]struct {
		others []*tensor.Tensor
		attr   string
		offset int
	}{
		"Reshape":      {[]*tensor.Tensor{ints(-1)}, "Tshape", 0},
		"Transpose":    {[]*tensor.Tensor{ints(1, 0, 2)}, "Tperm", 0},
		"Slice":        {[]*tensor.Tensor{ints(1, 0, 0), ints(2, -1, -1)}, "Index", 300},
		"StridedSlice": {[]*tensor.Tensor{ints(3, 0, 5), ints(4, 1, 200), ints(1, 1, 1)}, "Index", 905},
	} {
		attrs := opmeta.Attrs{"T": opmeta.Value(tensor.Float32), c.attr: opmeta.Value(tensor.Int32)}
		kernel, err := env.NewKernel(fallback.Node{Op: name, Attrs: attrs})
		require.NoError(t, err)
		outputs := make([]*tensor.Tensor, 1)
		require.NoError(t, invoke.New(env.Host, env, 0, nil).Invoke((*invoke.Kernel)(kernel), append([]*tensor.Tensor{x}, c.others...), outputs, 0))
		assert.Same(t, &tensor.Flat[float32](x)[c.offset], &tensor.Flat[float32](outputs[0])[0], name)
	}
}

// TensorFlow's CPU kernels refuse NCHW, so the layouts are compared with each other.
func TestDepthShufflesInBothLayouts(t *testing.T) {
	channelsFirst := func(x *tensor.Tensor) *tensor.Tensor { return op("Transpose", x, ints(0, 3, 1, 2)).Run(t)[0] }
	x := random(1, 2, 4, 6, 8)
	for _, name := range []string{"SpaceToDepth", "DepthToSpace"} {
		want := channelsFirst(op(name, x).Attr("block_size", 2).Run(t)[0])
		op(name, channelsFirst(x)).Attr("block_size", 2).Attr("data_format", "NCHW").Expect(t, want)
		op(name, x).Attr("block_size", 2).Attr("data_format", "NCHW_VECT_C").ExpectError(t, status.Unimplemented, "NCHW_VECT_C")
	}
}

func TestCasesThatTensorFlowCannotRecord(t *testing.T) {
	x := kerneltest.Tensor([]int32{1, 2, 3, 4}, 2, 2)
	op("SplitV", x, ints(-1), scalar(0)).Attr("num_split", 1).Expect(t, x)
	op("Transpose", x, ints(-1, 0)).Expect(t, kerneltest.Tensor([]int32{1, 3, 2, 4}, 2, 2))
	op("ParallelConcat", ints(1), ints(2)).Attr("shape", tensor.Shape{2}).Expect(t, ints(1, 2))
	op("HostConst").Attr("value", x).Attr("dtype", tensor.Int32).Expect(t, x)
	op("Placeholder").Attr("dtype", tensor.Int32).ExpectError(t, status.InvalidArgument, "must be fed")
}

func TestHugeResultsAreRefused(t *testing.T) {
	op("Tile", random(1, 1000), ints(math.MaxInt32/1000)).ExpectError(t, status.ResourceExhausted)
	op("Pad", random(1, 3), kerneltest.Tensor([]int64{math.MaxInt64, math.MaxInt64}, 1, 2)).ExpectError(t, status.ResourceExhausted)
}
