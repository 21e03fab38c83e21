package passes_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kfrt/kfrt/executor"
	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/hostctx"
	"github.com/kfrt/kfrt/internal/calibration"
	"github.com/kfrt/kfrt/internal/fused"
	"github.com/kfrt/kfrt/internal/qmatrix"
	"github.com/kfrt/kfrt/interop"
	"github.com/kfrt/kfrt/passes"
	"github.com/kfrt/kfrt/tensor"
)

func (m *model) levels(low, high int, dims ...int) value {
	values := make([]int8, tensor.Shape(dims).Len())
	for i := range values {
		values[i] = int8(low + m.random.IntN(high-low+1))
	}
	t, err := tensor.FromSlice(values, dims...)
	require.NoError(m.t, err)
	return m.Const(t)
}

func (m *model) castTo(dtype tensor.DType, x value) value { return m.With("DstT", dtype).Op("Cast", x) }

// dequantized returns weights with a scale for each column, and one zero point.
func (m *model) dequantized(zero float32, dims ...int) value {
	centered := m.Op("Sub", m.castTo(tensor.Float32, m.levels(-128, 127, dims...)), m.float(zero))
	return m.mul(centered, m.Const(m.noise(0.0005, 0.001, dims[len(dims)-1])))
}

// pair quantises and dequantises.
func (m *model) pair(x value, step float32, zero *tensor.Tensor) value {
	return m.Op(fused.OpDequantize, m.Op(fused.OpQuantize, x, m.float(step), m.Const(zero)), m.float(step), m.Const(zero))
}

func (m *model) fakeQuant(x value, low, high float32) value {
	return m.Op("FakeQuantWithMinMaxVars", x, m.float(low), m.float(high))
}

func (m *model) same(op string, x, filter value) value {
	return m.With("strides", []int{1, 1, 1, 1}).With("padding", "SAME").Op(op, x, filter)
}

// kerasDense is an int8 layer that rounds over some axes.
func (m *model) kerasDense(x value, axis int32, depth, cols int) value {
	largest := m.With("keep_dims", true).Op("Max", m.Op("Abs", x), m.ints(axis))
	factor := m.Op("RealDiv", m.float(127), m.add(largest, m.float(1e-7)))
	rounded := m.Op("Maximum", m.Op("Minimum", m.Op("Round", m.mul(x, factor)), m.float(127)), m.float(-127))
	sums := m.With("Tout", tensor.Int32).Op("BatchMatMulV3", m.castTo(tensor.Int8, rounded), m.levels(-127, 127, depth, cols))
	return m.Op("RealDiv", m.castTo(tensor.Float32, sums), m.mul(m.Const(m.noise(500, 900, cols)), factor))
}

// relativeError is the norm of the difference over the norm of want.
func relativeError(t *testing.T, got, want *tensor.Tensor) float64 {
	require.Equal(t, want.Shape(), got.Shape())
	var values [2][]float64
	for i, x := range []*tensor.Tensor{got, want} {
		wide, err := interop.Convert(x, tensor.Float64)
		require.NoError(t, err)
		values[i] = tensor.Flat[float64](wide)
	}
	var differences, squares float64
	for i, y := range values[1] {
		differences += (values[0][i] - y) * (values[0][i] - y)
		squares += y * y
	}
	return math.Sqrt(differences / squares)
}

// under runs the schedule with a plan in an environment, and returns the function with its error.
func (m *model) under(t *testing.T, original *graph.Function, plan *calibration.Plan, env *fallback.Environment) (*graph.Function, float64) {
	f := original.Clone()
	config := m.config(t, f)
	config.Environment = env
	require.NoError(t, passes.Default().Scheduled().Run(calibration.WithPlan(background, plan), f, config))
	want, err := m.call(t, original)
	require.NoError(t, err)
	got, err := m.call(t, f)
	require.NoError(t, err, "%v", f)
	return f, relativeError(t, got[0], want[0])
}

// checkQuantized holds each example to its outline, and to a relative error.
func checkQuantized(t *testing.T, plan *calibration.Plan, env *fallback.Environment, maxError float64, examples ...example) {
	for _, e := range examples {
		t.Run(e.name, func(t *testing.T) {
			m := newModel(t)
			m.result(e.write(m))
			f, found := m.under(t, m.build(), plan, env)
			assert.Equal(t, e.want, outline(f))
			assert.LessOrEqual(t, found, maxError)
		})
	}
}

func TestQuantizedModelsKeepTheirAnswers(t *testing.T) {
	unsigned, signed := tensor.Scalar[uint8](100), tensor.Scalar[int8](-20)
	checkQuantized(t, nil, newEnvironment(t), 2e-6,
		example{"Keras", "_QuantizedMatMul+Relu", func(m *model) value {
			return m.Op("Relu", m.add(m.kerasDense(m.input(-2, 5, 40), 2, 40, 24), m.weights(24)))
		}},
		example{"rounding over another axis", "Abs 2*Cast Max 2*Mul RealDiv Round 2*_Elementwise _IntegerMatMul", func(m *model) value {
			return m.kerasDense(m.input(2, 5, 40), 0, 40, 40)
		}},
		example{"dynamic quantisation", "_DynamicQuantize _QuantizedMatMul", func(m *model) value {
			q := m.Node(fused.OpDynamicQuantize, m.input(-3, 40)).Outputs()
			sums := m.Op(fused.OpIntegerMatMul, q[0], m.levels(-128, 127, 40, 24), q[2], m.Const(signed))
			return m.add(m.mul(m.castTo(tensor.Float32, sums), m.mul(q[1], m.positive(24))), m.weights(24))
		}},
		example{"dynamic quantisation, channels first", "2*Transpose 2*_DynamicQuantize 2*_QuantizedConv2D", func(m *model) value {
			convolve := func(x value) value {
				q := m.Node(fused.OpDynamicQuantize, x).Outputs()
				sums := m.With("strides", []int{1, 1, 1, 1}).With("padding", "SAME").
					Op(fused.OpIntegerConv, m.Op("Transpose", q[0], m.ints(0, 2, 3, 1)), m.levels(-128, 127, 2, 2, 4, 4), q[2], m.Const(signed))
				return m.mul(m.castTo(tensor.Float32, m.Op("Transpose", sums, m.ints(0, 3, 1, 2))), m.mul(q[1], m.float(0.01)))
			}
			return convolve(convolve(m.input(1, 4, 3, 3)))
		}},
		example{"a pair before a product", "_Quantize _QuantizedMatMul", func(m *model) value {
			return m.Op("MatMul", m.pair(m.input(-3, 40), 0.02, signed), m.dequantized(5, 40, 24))
		}},
		example{"a pair before float weights", "_Dequantize _MatMul _Quantize", func(m *model) value {
			return m.Op("MatMul", m.pair(m.input(-3, 40), 0.02, unsigned), m.weights(40, 24))
		}},
		example{"groups", "_Conv2D _Dequantize _Quantize", func(m *model) value {
			return m.same("Conv2D", m.pair(m.input(1, 4, 4, 8), 0.02, unsigned), m.dequantized(0, 1, 1, 4, 8))
		}},
		example{"weights alone", "_NarrowMatMul+Tanh", func(m *model) value {
			return m.Op("Tanh", m.With("transpose_b", true).Op("MatMul", m.input(-3, 256), m.Op("Transpose", m.dequantized(0, 256, 256), m.ints(1, 0))))
		}},
		example{"weights whose grid misses 0", "_NarrowMatMul", func(m *model) value {
			return m.Op("MatMul", m.input(-20, 256), m.dequantized(0.37, 256, 256))
		}},
		example{"4-bit blocks", "_NarrowMatMul", func(m *model) value {
			blocks := m.mul(m.castTo(tensor.Float32, m.levels(-8, 7, 2, 128, 256)), m.positive(2, 1, 256))
			return m.Op("MatMul", m.input(-1, 256), m.Op("Reshape", blocks, m.ints(256, 256)))
		}},
		example{"float weights", "_MatMul", func(m *model) value { return m.Op("MatMul", m.input(-3, 256), m.weights(256, 256)) }},
	)
	checkQuantized(t, nil, newEnvironment(t), 0, example{"widened integers", "Cast _IntegerMatMul", func(m *model) value {
		a := m.castTo(tensor.Int32, m.castTo(tensor.Int8, m.input(-3, 40)))
		return m.With("transpose_b", true).Op("MatMul", a, m.castTo(tensor.Int32, m.levels(-128, 127, 24, 40)))
	}})
}

// A sum next to a tie may round the other way, as it may in float32 when its order changes.
func TestQuantizedModelsStayIn8Bits(t *testing.T) {
	block := func(round func(m *model, x value) value) func(m *model) value {
		return func(m *model) value {
			x := round(m, m.input(-2, 5, 5, 16))
			y := round(m, m.Op("Relu6", m.same("Conv2D", x, m.dequantized(0, 3, 3, 16, 16))))
			y = round(m, m.same("DepthwiseConv2dNative", y, m.dequantized(3, 3, 3, 16, 1)))
			return m.add(m.same("Conv2D", y, m.dequantized(0, 1, 1, 16, 16)), x)
		}
	}
	const layers = "_Quantize _QuantizedConv2D _QuantizedConv2D+Relu6 _QuantizedDepthwiseConv2D"
	checkQuantized(t, nil, newEnvironment(t), 1e-4,
		example{"unsigned", layers, block(func(m *model, x value) value { return m.pair(x, 0.02, tensor.Scalar[uint8](100)) })},
		example{"signed", layers, block(func(m *model, x value) value { return m.pair(x, 0.02, tensor.Scalar[int8](-20)) })},
		example{"FakeQuant", "FakeQuantWithMinMaxVars " + layers, block(func(m *model, x value) value { return m.fakeQuant(x, -2, 3) })},
		example{"channels first", "2*Transpose _Quantize 2*_QuantizedConv2D", func(m *model) value {
			round := func(x value) value { return m.pair(x, 0.02, tensor.Scalar[uint8](100)) }
			convolve := func(x value) value {
				last := m.Op("Transpose", round(x), m.ints(0, 2, 3, 1))
				y := m.With("strides", []int{1, 1, 1, 1}).With("padding", "VALID").Op("Conv2D", last, m.dequantized(0, 2, 2, 8, 8))
				return m.Op("Transpose", y, m.ints(0, 3, 1, 2))
			}
			return convolve(m.Op("Pad", round(convolve(m.input(-2, 8, 4, 4))), m.pairs(0, 0, 0, 0, 0, 1, 0, 1)))
		}},
		example{"through a reshape", "Reshape _Quantize _QuantizedConv2D _QuantizedMatMul", func(m *model) value {
			y := m.same("Conv2D", m.pair(m.input(-2, 2, 2, 8), 0.02, tensor.Scalar[uint8](100)), m.dequantized(0, 1, 1, 8, 8))
			return m.Op("MatMul", m.pair(m.Op("Reshape", y, m.ints(-1, 32)), 0.01, tensor.Scalar[uint8](100)), m.dequantized(0, 32, 8))
		}},
	)
}

func TestWarmLayersAllocateNothingButTheResult(t *testing.T) {
	m := newModel(t)
	round := func(x value) value { return m.pair(x, 0.02, tensor.Scalar[uint8](100)) }
	y := round(m.same("Conv2D", round(m.input(1, 4, 4, 16)), m.dequantized(3, 3, 3, 16, 17)))
	y = round(m.same("DepthwiseConv2dNative", y, m.dequantized(0, 3, 3, 17, 1)))
	y = m.Op("MatMul", m.Op("Reshape", y, m.ints(1, 272)), m.dequantized(0, 272, 256))
	m.result(m.kerasDense(m.Op("MatMul", y, m.dequantized(0, 256, 256)), 1, 256, 8))
	env := newEnvironment(t)
	f, _ := m.under(t, m.build(), nil, env)
	assert.Equal(t, "Reshape _NarrowMatMul _Quantize _QuantizedConv2D _QuantizedDepthwiseConv2D 2*_QuantizedMatMul", outline(f))
	runs := executor.New(env, executor.Options{})
	program, err := runs.Compile(f)
	require.NoError(t, err)
	runner := runs.NewRunner()
	results := make([]*tensor.Tensor, 1)
	assert.LessOrEqual(t, testing.AllocsPerRun(20, func() {
		err = runner.Run(background, program, m.arguments, results)
		results[0].Release()
	}), 2.0, "a header and its elements")
	assert.NoError(t, err)
}

func TestExactMathLeavesQuantizedModelsInFloat32(t *testing.T) {
	env := newEnvironment(t)
	env.ExactMath = true
	checkQuantized(t, nil, env, 1e-6, example{"weights", "_MatMul", func(m *model) value {
		return m.Op("MatMul", m.input(-3, 256), m.dequantized(0, 256, 256))
	}})
}

// environmentOf returns one whose integer kernels gain much over its float32 ones, or else nothing.
func environmentOf(t *testing.T, gains bool) *fallback.Environment {
	for _, isa := range hostctx.ISAs() {
		if speedup := qmatrix.For(isa).Speedup; gains && speedup > 1.5 || !gains && isa == "scalar" {
			host, err := hostctx.New(hostctx.Options{Threads: 1, ISA: isa})
			require.NoError(t, err)
			t.Cleanup(func() { host.Close() })
			return &fallback.Environment{Host: host}
		}
	}
	t.Skip("this CPU gains little from 8 bits")
	return nil
}

func TestInt8TakesTheLayersThatGain(t *testing.T) {
	dense := func(m *model) value { return m.Op("Relu", m.Op("MatMul", m.input(-3, 256), m.weights(256, 128))) }
	checkQuantized(t, new(calibration.Plan), environmentOf(t, false), 1e-6, example{"no gain", "_MatMul+Relu", dense})
	checkQuantized(t, new(calibration.Plan), environmentOf(t, true), 0.025,
		example{"dense", "_QuantizedMatMul+Relu", dense},
		example{"small", "_MatMul", func(m *model) value { return m.Op("MatMul", m.input(-3, 16), m.weights(16, 16)) }},
		example{"convolution", "_QuantizedConv2D", func(m *model) value { return m.same("Conv2D", m.input(-2, 4, 4, 32), m.weights(2, 2, 32, 64)) }},
		example{"loop", "StatelessWhile{AddV2 _QuantizedMatMul}{Less}", func(m *model) value {
			weights := m.weights(256, 256)
			return m.loop(m.scalarInput(tensor.Scalar[int32](1)), []value{m.input(1, 256), weights}, func(m *model, _ value, vars []value) []value {
				return []value{m.Op("MatMul", vars[0], vars[1]), vars[1]}
			})[0]
		}},
		example{"table", "_Join", func(m *model) value { return lookUp(m, 4096) }},
		example{"short table", "GatherV2", func(m *model) value { return lookUp(m, 512) }},
		example{"joined tables", "_Join", func(m *model) value {
			return m.Op("ConcatV2", lookUp(m, 4096), lookUp(m, 512), lookUp(m, 4100), m.int(1))
		}},
	)
}

func lookUp(m *model, rows int) value {
	indices := m.argument(tensor.Vector(3, int32(rows-1)), tensor.Partial(2))
	return m.Op("GatherV2", m.Const(m.noise(-1, 1, rows, 19)), indices, m.int(0))
}

func TestCalibratedConvolutionsStayIn8Bits(t *testing.T) {
	m := newModel(t)
	filters := []value{m.weights(1, 1, 16, 16), m.weights(1, 1, 16, 32), m.weights(3, 3, 32, 1), m.weights(1, 1, 32, 16)}
	x := m.Op("Relu6", m.same("Conv2D", m.input(-2, 6, 6, 16), filters[0]))
	y := m.Op("Relu6", m.same("Conv2D", x, filters[1]))
	y = m.Op("Relu6", m.same("DepthwiseConv2dNative", y, filters[2]))
	m.result(m.add(m.same("Conv2D", y, filters[3]), x))
	original := m.build()
	var layers []calibration.Layer
	for _, filter := range filters {
		layers = append(layers, calibration.Layer{Key: calibration.KeyOf(filter.Constant()), Input: &calibration.Range{High: 6}})
	}
	layers[0].Input = &calibration.Range{Low: -3, High: 3}
	env := environmentOf(t, true)

	f, all := m.under(t, original, calibration.NewPlan(layers), env)
	assert.Equal(t, "_Quantize _QuantizedConv2D 2*_QuantizedConv2D+Relu6 _QuantizedDepthwiseConv2D+Relu6", outline(f))
	assert.Less(t, all, 0.03)

	layers[3].StaysFloat32 = true
	f, fewer := m.under(t, original, calibration.NewPlan(layers), env)
	assert.Equal(t, "_Conv2D _DepthwiseConv2D+Relu6 2*_Quantize 2*_QuantizedConv2D+Relu6", outline(f))
	assert.Less(t, fewer, all)
}
