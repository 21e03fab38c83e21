package passes_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kfrt/kfrt/executor"
	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/passes"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	identity := fallback.FactoryOf(func(ctx *fallback.OpKernelContext) error {
		ctx.SetOutput(0, ctx.Input(0))
		return nil
	})
	opmeta.Register(opmeta.Op("Declared").Input("x: float").Output("y: float").Elementwise())
	opmeta.Register(opmeta.Op("Undeclared").Input("x: float").Output("y: float"))
	fallback.RegisterKernel("Declared", identity)
	fallback.RegisterKernel("Undeclared", identity)
	opmeta.Register(opmeta.Op("ScaledSwish").Input("x: T").Output("y: T").Attr("T: type", "scale: float").
		Body(graph.Body(func(b graph.Builder, attrs opmeta.Attrs, in []graph.Output) ([]graph.Output, error) {
			scale := attrs["scale"].GetF()
			if scale == 0 {
				return nil, status.Errorf(status.InvalidArgument, "the scale is zero")
			}
			x := b.Op("Mul", in[0], b.Const(tensor.Scalar(scale)))
			return []graph.Output{b.Op("Mul", x, b.Op("Sigmoid", x))}, nil
		})))
}

// encoderLayer needs the rank and the last size of x in order to fuse.
func (m *model) encoderLayer(x value) value {
	mean := func(x value) value { return m.With("keep_dims", true).Op("Mean", x, m.int(-1)) }
	centered := m.Op("Sub", x, mean(x))
	normalised := m.mul(centered, m.Op("Rsqrt", m.add(mean(m.Op("Square", centered)), m.float(1e-3))))
	return m.Op("Relu", m.add(m.Op("BatchMatMulV2", normalised, m.weights(8, 5)), m.weights(5)))
}

func TestADeclaredShapeCostsNoFusion(t *testing.T) {
	after := func(op string) string {
		m := newModel(t)
		m.result(m.encoderLayer(m.Op(op, m.input(-2, -3, 8))))
		return outline(m.optimised(t, m.build()))
	}
	assert.Equal(t, "_LayerNorm _MatMul+Relu", after("Identity"))
	assert.Equal(t, "Declared _LayerNorm _MatMul+Relu", after("Declared"))
	assert.NotContains(t, after("Undeclared"), "_LayerNorm")
}

func TestABodyIsInlinedAndFused(t *testing.T) {
	m := newModel(t)
	m.result(m.With("scale", 2.0).Op("ScaledSwish", m.Op("MatMul", m.input(3, 8), m.weights(8, 5))))
	assert.Equal(t, "_MatMul+Swish", outline(m.optimised(t, m.build())))

	m = newModel(t)
	m.result(m.With("scale", 0.0).Op("ScaledSwish", m.input(3)))
	_, err := m.call(t, m.build())
	assert.ErrorContains(t, err, `the body of op "ScaledSwish": the scale is zero`)
}

func TestAReplacedKernelRuns(t *testing.T) {
	for _, c := range []struct {
		op    string
		write func(m *model) value
	}{
		{"MatMul", func(m *model) value { return m.Op("Relu", m.Op("MatMul", m.input(3, 8), m.weights(8, 5))) }},
		{"MatMul", func(m *model) value { return m.add(m.input(1), m.Op("MatMul", m.weights(3, 8), m.weights(8, 5))) }},
		{"MatMul", func(m *model) value {
			return m.loop(m.int(1), []value{m.input(3, 4)}, func(m *model, _ value, vars []value) []value {
				return []value{m.Op("MatMul", vars[0], m.weights(4, 4))}
			})[0]
		}},
		{"Conv2D", func(m *model) value {
			return m.With("strides", []int{1, 1, 1, 1}).With("padding", "SAME").Op("Conv2D", m.input(1, 4, 4, 2), m.weights(3, 3, 2, 2))
		}},
		{"Relu", func(m *model) value { return m.Op("Relu", m.Op("MatMul", m.input(3, 8), m.weights(8, 5))) }},
		{"Sigmoid", func(m *model) value { return m.With("scale", 2.0).Op("ScaledSwish", m.input(3)) }},
		{"ScaledSwish", func(m *model) value { return m.With("scale", 2.0).Op("ScaledSwish", m.input(3)) }},
		{"Reshape", func(m *model) value { return m.Op("Exp", m.Op("Reshape", m.input(3), m.ints(3))) }},
	} {
		t.Run(c.op, func(t *testing.T) {
			m := newModel(t)
			m.result(c.write(m))
			f := m.build()
			runs := 0
			config := m.config(t, f)
			config.Environment.Kernels = fallback.NewRegistry(fallback.Default())
			require.NoError(t, config.Environment.Kernels.Register(c.op, fallback.FactoryOf(func(ctx *fallback.OpKernelContext) error {
				runs++
				ctx.SetOutput(0, ctx.Input(0))
				return nil
			})))
			require.NoError(t, passes.Default().Scheduled().Run(background, f, config))
			require.Zero(t, runs, "it was folded")
			e := executor.New(config.Environment, executor.Options{})
			program, err := e.Compile(f)
			require.NoError(t, err)
			require.NoError(t, e.NewRunner().Run(background, program, m.arguments, make([]*tensor.Tensor, 1)))
			assert.Equal(t, 1, runs)
		})
	}
}

func TestRemarksNameTheNodeAtWhichShapesAreLost(t *testing.T) {
	m := newModel(t)
	m.result(m.encoderLayer(m.Op("Undeclared", m.input(-2, -3, 8))))
	f := m.build()
	config := m.config(t, f)
	var lost []string
	config.Remark = func(remark passes.Remark) {
		if remark.Kind == "unknown shape" {
			lost = append(lost, remark.Op+": "+remark.Reason)
		}
	}
	require.NoError(t, passes.Default().Scheduled().Run(background, f, config))
	assert.Equal(t, []string{"Undeclared: the op declares no shape function"}, lost)
}

func TestExactMathKeepsAScaleOutOfTheWeights(t *testing.T) {
	m := newModel(t)
	m.result(m.mul(m.Op("MatMul", m.input(3, 8), m.weights(8, 5)), m.weights(5)))
	f := m.build()
	assert.Equal(t, "_MatMul", outline(m.optimised(t, f)))
	config := m.config(t, f)
	config.Environment.ExactMath = true
	require.NoError(t, passes.Default().Scheduled().Run(background, f, config))
	assert.Equal(t, "Mul _MatMul", outline(f))
}
