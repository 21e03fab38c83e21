package nnops

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/kfrt/kfrt/kerneltest"
	"github.com/kfrt/kfrt/tensor"
)

// layers returns calls of the sizes found in common networks.
func layers() map[string]kerneltest.Call {
	random := func(dims ...int) *tensor.Tensor { return kerneltest.Random[float32](1, dims...) }
	image, channel := random(1, 56, 56, 64), random(64)
	variance := kerneltest.Tensor(slices.Repeat([]float32{1}, 64), 64)
	state, peephole := random(1, 128), random(128)
	return map[string]kerneltest.Call{
		"MaxPool":        poolCall("MaxPool", image, []int{1, 3, 3, 1}, []int{1, 2, 2, 1}),
		"MaxPoolNCHW":    poolCall("MaxPool", image, []int{1, 1, 3, 3}, []int{1, 1, 2, 2}).Attr("data_format", "NCHW"),
		"AvgPool":        poolCall("AvgPool", image, []int{1, 3, 3, 1}, []int{1, 1, 1, 1}),
		"FusedBatchNorm": kerneltest.Op("FusedBatchNormV3", image, channel, channel, channel, variance).Attr("is_training", false),
		"LRN":            kerneltest.Op("LRN", image).Attr("depth_radius", 2).Attr("beta", 0.75),
		"FakeQuant":      kerneltest.Op("FakeQuantWithMinMaxArgs", image),
		"Softmax":        kerneltest.Op("Softmax", random(12, 128, 128)),
		"LogSoftmax":     kerneltest.Op("LogSoftmax", random(32, 1000)),
		"TopK":           kerneltest.Op("TopKV2", random(4, 30000), tensor.Scalar[int32](10)),
		"LayerNorm":      kerneltest.Op("_KfrtLayerNorm", random(128, 384), random(384), random(384)).Attr("epsilon", 1e-6),
		"LSTMCell":       kerneltest.Op("_KfrtLSTMCell", random(1, 512), state),
		"GRUCell":        kerneltest.Op("_KfrtGRUCell", random(1, 384), random(1, 384), state),
		"BlockLSTM": kerneltest.Op("BlockLSTMV2", tensor.Scalar[int64](16), random(16, 1, 64), state, state,
			random(192, 512), peephole, peephole, peephole, random(512)).Constant(4),
	}
}

func TestWarmCallsDoNotAllocate(t *testing.T) {
	for name, call := range layers() {
		assert.Zero(t, call.Allocations(t), name)
	}
}

func BenchmarkLayers(b *testing.B) {
	calls := layers()
	for _, name := range slices.Sorted(maps.Keys(calls)) {
		b.Run(name, calls[name].Benchmark)
	}
}
