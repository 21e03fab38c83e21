package fallback_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kerneltest"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/tensor"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// testOp is the name of the op that most tests define.
const testOp = "Probe"

func unaryOp() *opmeta.Builder { return opmeta.Op(testOp).Input("x: T").Output("y: T").Attr("T: type") }

// environmentWith returns an environment with private registries, which hold only op.
func environmentWith(t *testing.T, op *opmeta.Builder, factory fallback.Factory) *fallback.Environment {
	t.Helper()
	env := kerneltest.NewEnvironment(t)
	env.Ops, env.Kernels = opmeta.NewRegistry(nil), fallback.NewRegistry(nil)
	require.NoError(t, env.Ops.Register(op))
	if factory != nil {
		require.NoError(t, env.Kernels.Register(testOp, factory))
	}
	return env
}

func floatKernel(t *testing.T, env *fallback.Environment) *fallback.Kernel {
	t.Helper()
	kernel, err := env.NewKernel(fallback.Node{Name: "node", Op: testOp, Attrs: opmeta.Attrs{"T": opmeta.Value(tensor.Float32)}})
	require.NoError(t, err)
	return kernel
}

func passOn(ctx *fallback.OpKernelContext) error {
	ctx.SetOutput(0, ctx.Input(0))
	return nil
}

// pooledFloats returns a counted vector from the host's allocator.
func pooledFloats(t *testing.T, env *fallback.Environment) *tensor.Tensor {
	t.Helper()
	x, err := new(tensor.Pool).New(env.Host.Allocator(), tensor.Float32, tensor.Shape{100})
	require.NoError(t, err)
	clear(x.Bytes())
	return x
}

// unaryEnvironment returns an environment in which compute is the kernel of an op with one input and output.
func unaryEnvironment(t *testing.T, compute fallback.ComputeFunc) *fallback.Environment {
	t.Helper()
	return environmentWith(t, unaryOp(), fallback.FactoryOf(compute))
}

// invokeUnary consumes a reference to x.
func invokeUnary(t *testing.T, env *fallback.Environment, x *tensor.Tensor) (*tensor.Tensor, error) {
	t.Helper()
	outputs := make([]*tensor.Tensor, 1)
	err := env.NewInvoker(nil).Invoke(floatKernel(t, env), []*tensor.Tensor{x}, outputs)
	return outputs[0], err
}
