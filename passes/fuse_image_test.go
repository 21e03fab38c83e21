package passes_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/passes"
	"github.com/kfrt/kfrt/tensor"
)

func (m *model) window(op, padding string, stride int, x value, filter ...int) value {
	return m.With("strides", []int{1, stride, stride, 1}).With("padding", padding).Op(op, x, m.weights(filter...))
}

func (m *model) conv(x value, filter ...int) value {
	return m.window("Conv2D", "SAME", 1, x, filter...)
}

func (m *model) conv1D(x value, padding string, taps, channels int) value {
	image := m.window("Conv2D", padding, 1, m.Op("ExpandDims", x, m.int(-3)), 1, taps, channels, channels)
	return m.With("squeeze_dims", []int{-3}).Op("Squeeze", image)
}

func (m *model) batchNorm(x value, channels int, training bool) value {
	return m.With("is_training", training).Op("FusedBatchNormV3", x, m.weights(channels), m.weights(channels), m.weights(channels), m.positive(channels))
}

func (m *model) maxPool(x value) value {
	return m.With("ksize", []int{1, 3, 3, 1}).With("strides", []int{1, 2, 2, 1}).With("padding", "VALID").Op("MaxPool", x)
}

func TestFuseEpiloguesOfConvolutions(t *testing.T) {
	fires(t, "fuse-epilogues",
		example{"a residual block", "_Conv2D+Relu", func(m *model) value {
			x := m.input(-2, 5, 5, 4)
			return m.Op("Relu", m.add(x, m.batchNorm(m.Op("BiasAdd", m.conv(x, 3, 3, 4, 4), m.weights(4)), 4, false)))
		}},
		example{"a spelled-out batch norm", "_DepthwiseConv2D+Relu6", func(m *model) value {
			y := m.window("DepthwiseConv2dNative", "SAME", 2, m.input(2, 5, 5, 3), 3, 3, 3, 2)
			return m.Op("Relu6", m.Op("Sub", m.weights(1, 1, 1, 6), m.Op("RealDiv", m.Op("Sub", y, m.weights(6)), m.positive(6))))
		}},
		example{"a ReLU after a ReLU6", "_Conv2D+Relu6", func(m *model) value {
			return m.Op("Relu", m.Op("Relu6", m.conv(m.input(2, 5, 5, 4), 1, 1, 4, 4)))
		}},
		example{"a residual that broadcasts after all", "_Conv2D", func(m *model) value {
			return m.add(m.conv(m.input(-1, 5, 5, 4), 1, 1, 4, 4), m.input(-3, 5, 5, 4))
		}},
		example{"a scale after the residual stays", "Mul _Conv2D", func(m *model) value {
			x := m.input(2, 5, 5, 4)
			return m.mul(m.add(m.add(m.conv(x, 1, 1, 4, 4), x), m.weights(4)), m.weights(4))
		}},
		example{"through the views of a 1-D convolution", "2*ExpandDims Squeeze _Conv2D+Tanh", func(m *model) value {
			x := m.input(-2, -7, 4)
			return m.Op("Tanh", m.add(m.Op("BiasAdd", m.conv1D(x, "SAME", 3, 4), m.weights(4)), x))
		}})
	holdsBack(t, "fuse-epilogues",
		example{"a result that is fetched too", "Relu _Conv2D", func(m *model) value {
			y := m.conv(m.input(2, 5, 5, 4), 1, 1, 4, 4)
			m.result(y)
			return m.Op("Relu", y)
		}},
		example{"training", "FusedBatchNormV3 _Conv2D", func(m *model) value { return m.batchNorm(m.conv(m.input(2, 5, 5, 4), 1, 1, 4, 4), 4, true) }},
		example{"a constant along the width", "Mul _Conv2D", func(m *model) value { return m.mul(m.conv(m.input(2, 4, 4, 4), 1, 1, 4, 4), m.weights(4, 1)) }},
		example{"a constant of higher rank", "Mul _Conv2D", func(m *model) value {
			return m.mul(m.conv(m.input(2, 4, 4, 4), 1, 1, 4, 4), m.weights(1, 1, 1, 1, 4))
		}},
		example{"a short bias fails", "BiasAdd _Conv2D", func(m *model) value { return m.Op("BiasAdd", m.conv(m.input(2, 4, 4, 4), 1, 1, 4, 4), m.weights(1)) }})
}

func TestFusionSharesWeightsAndNeedsItsKernel(t *testing.T) {
	m := newModel(t)
	y := m.conv(m.input(2, 5, 5, 4), 3, 3, 4, 4)
	m.result(m.batchNorm(y, 4, false))
	f := m.build()
	assert.Same(t, y.Node.Input(1).Constant(), m.optimised(t, f).Rets[0].Input(0).Node.Input(1).Constant())

	config := m.config(t, f)
	config.Environment.Kernels = fallback.NewRegistry(nil)
	require.NoError(t, passes.Default().Scheduled().Run(t.Context(), f, config))
	assert.Equal(t, "Conv2D FusedBatchNormV3", outline(f))
}

func TestFuseScaleShifts(t *testing.T) {
	fires(t, "fuse-scale-shifts",
		example{"a batch norm alone", "_ScaleShift+Relu", func(m *model) value { return m.Op("Relu", m.batchNorm(m.input(-2, 3, 3, 5), 5, false)) }},
		example{"input normalisation", "_ScaleShift", func(m *model) value {
			return m.Op("RealDiv", m.Op("Sub", m.mul(m.input(-2, 3), m.float(0.5)), m.weights(3)), m.positive(1, 3))
		}})
	holdsBack(t, "fuse-scale-shifts", example{"a mean far from zero", "_Elementwise", func(m *model) value {
		x := m.argument(tensor.Vector[float32](1000.001, 2000.002), tensor.Partial(2))
		return m.Op("RealDiv", m.Op("Sub", x, m.Const(tensor.Vector[float32](1000, 2000))), m.Const(tensor.Vector[float32](0.003, 0.007)))
	}})
}

func TestFusePadding(t *testing.T) {
	border := func(m *model, x value, width int32) value {
		return m.Op("Pad", x, m.pairs(0, 0, width, 0, 1, width, 0, 0))
	}
	fires(t, "fuse-padding",
		example{"convolution", "_Conv2D", func(m *model) value {
			return m.window("Conv2D", "VALID", 2, border(m, m.input(2, -6, -5, 3), 4), 3, 3, 3, 4)
		}},
		example{"causal", "ExpandDims Squeeze _Conv2D", func(m *model) value {
			return m.conv1D(m.Op("Pad", m.input(2, -6, 3), m.pairs(0, 0, 2, 0, 0, 0)), "VALID", 3, 3)
		}},
		example{"pooling after Relu", "MaxPool Relu", func(m *model) value { return m.maxPool(border(m, m.Op("Relu", m.input(2, 6, 6, 3)), 2)) }})
	holdsBack(t, "fuse-padding",
		example{"channels", "Pad _Conv2D", func(m *model) value {
			return m.window("Conv2D", "VALID", 1, m.Op("Pad", m.input(2, 4, 4, 2), m.pairs(0, 0, 1, 1, 1, 1, 0, 1)), 3, 3, 3, 4)
		}},
		example{"pooling of negative values", "MaxPool Pad", func(m *model) value { return m.maxPool(border(m, m.input(2, 6, 6, 3), 1)) }},
		example{"a window of zeros alone", "MaxPool Pad Relu", func(m *model) value { return m.maxPool(border(m, m.Op("Relu", m.input(2, 6, 6, 3)), 3)) }})
}

func TestRestoreDilations(t *testing.T) {
	dilated := func(m *model, crops ...int32) value {
		spread := m.Op("SpaceToBatchND", m.input(-2, 5, 6, 3), m.ints(2, 3), m.pairs(2, 3, 3, 3))
		return m.Op("BatchToSpaceND", m.window("Conv2D", "VALID", 1, spread, 3, 3, 3, 4), m.ints(2, 3), m.pairs(crops...))
	}
	fires(t, "restore-dilations",
		example{"known sizes", "_Conv2D", func(m *model) value { return dilated(m, 0, 1, 0, 0) }},
		example{"two convolutions of one input", "2*ExpandDims Mul 2*Squeeze 2*_Conv2D", func(m *model) value {
			spread := m.Op("SpaceToBatchND", m.input(2, 8, 3), m.ints(2), m.pairs(4, 0))
			branch := func() value { return m.Op("BatchToSpaceND", m.conv1D(spread, "VALID", 3, 3), m.ints(2), m.pairs(0, 0)) }
			return m.mul(branch(), branch())
		}},
		example{"a length known only at run time", "ExpandDims Squeeze _Conv2D", func(m *model) value {
			x := m.input(2, -7, 3)
			extra := m.Op("FloorMod", m.size(x, 1), m.int(2))
			row := func(before, after value) value {
				rows := m.Op("ConcatV2", m.pairs(9, 9), m.Op("Pack", m.Op("Pack", before, after)), m.int(0))
				return m.Op("StridedSlice", rows, m.ints(1), m.ints(2), m.ints(1))
			}
			spread := m.Op("SpaceToBatchND", x, m.ints(2), row(m.int(2), m.add(m.int(2), extra)))
			return m.Op("BatchToSpaceND", m.conv1D(spread, "VALID", 3, 3), m.ints(2), row(m.int(0), extra))
		}})
	holdsBack(t, "restore-dilations", example{"crops beyond the padding", "BatchToSpaceND SpaceToBatchND _Conv2D", func(m *model) value { return dilated(m, 3, 0, 0, 0) }})
}

func TestHoistStrides(t *testing.T) {
	stage := func(m *model, side, secondStride int) value {
		x := m.input(-2, side, side, 4)
		y := m.Op("Relu", m.add(x, m.conv(m.Op("Relu", m.conv(x, 3, 2, 4, 3)), 1, 1, 3, 4)))
		m.result(m.window("Conv2D", "VALID", secondStride, y, 1, 1, 4, 5))
		return m.window("Conv2D", "SAME", 2, y, 1, 1, 4, 2)
	}
	fires(t, "hoist-strides",
		example{"even", "StridedSlice 2*_Conv2D 2*_Conv2D+Relu", func(m *model) value { return stage(m, 6, 2) }},
		example{"odd", "StridedSlice 2*_Conv2D 2*_Conv2D+Relu", func(m *model) value { return stage(m, -7, 2) }})
	holdsBack(t, "hoist-strides", example{"a user of every pixel", "2*_Conv2D 2*_Conv2D+Relu", func(m *model) value { return stage(m, 6, 1) }})
}

func TestHoistPooling(t *testing.T) {
	transition := func(m *model, padding string, activate func(value) value) value {
		y := activate(m.batchNorm(m.conv(m.input(-2, 7, -6, 4), 1, 1, 4, 3), 3, false))
		return m.With("ksize", []int{1, 3, 2, 1}).With("strides", []int{1, 2, 2, 1}).With("padding", padding).Op("AvgPool", y)
	}
	for _, padding := range []string{"SAME", "VALID"} {
		m := newModel(t)
		m.result(transition(m, padding, func(y value) value { return y }))
		assert.Equal(t, "_KfrtConv2D", m.optimised(t, m.build()).Rets[0].Input(0).Node.Op())
	}
	m := newModel(t)
	m.result(transition(m, "VALID", func(y value) value { return m.Op("Relu", y) }))
	assert.Equal(t, "AvgPool", m.optimised(t, m.build()).Rets[0].Input(0).Node.Op())
}

func TestFuseBottlenecks(t *testing.T) {
	block := func(m *model, groupWidth int) value {
		wide := m.Op("Relu6", m.batchNorm(m.conv(m.input(-2, 7, 7, 4), 1, 1, groupWidth, 24), 24, false))
		return m.Op("Relu", m.batchNorm(m.window("DepthwiseConv2dNative", "SAME", 2, wide, 3, 3, 24, 1), 24, false))
	}
	fires(t, "fuse-bottlenecks", example{"inverted residual", "_ExpandDepthwise+Relu", func(m *model) value { return block(m, 4) }})
	holdsBack(t, "fuse-bottlenecks", example{"grouped", "_Conv2D+Relu6 _DepthwiseConv2D+Relu", func(m *model) value { return block(m, 2) }})
}

func TestFuseSqueezeExcite(t *testing.T) {
	byConvolutions := func(m *model, axes ...int32) value {
		x := m.input(-2, 4, 4, 6)
		squeezed := m.Op("Relu", m.Op("BiasAdd", m.conv(m.With("keep_dims", true).Op("Mean", x, m.ints(axes...)), 1, 1, 6, 2), m.weights(2)))
		return m.mul(x, m.Op("Sigmoid", m.conv(squeezed, 1, 1, 2, 6)))
	}
	fires(t, "fuse-squeeze-excite",
		example{"convolutions", "_SqueezeExcite+Relu", func(m *model) value { return byConvolutions(m, 1, 2) }},
		example{"dense layers", "_SqueezeExcite+Tanh", func(m *model) value {
			x := m.input(-2, 4, 4, 6)
			squeezed := m.Op("Tanh", m.Op("MatMul", m.Op("Mean", x, m.ints(-2, 1)), m.weights(6, 2)))
			gate := m.Op("Sigmoid", m.Op("BiasAdd", m.Op("MatMul", squeezed, m.weights(2, 6)), m.weights(6)))
			return m.mul(m.Op("Reshape", gate, m.ints(-1, 1, 1, 6)), x)
		}})
	holdsBack(t, "fuse-squeeze-excite", example{"one axis", "Mean Mul _Conv2D+Relu _Conv2D+Sigmoid", func(m *model) value { return byConvolutions(m, 1) }})
}
