package fallback_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kerneltest"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func constantKernel(value *tensor.Tensor) fallback.Factory {
	return fallback.FactoryOf(func(ctx *fallback.OpKernelContext) error {
		ctx.SetOutput(0, value)
		return nil
	})
}

func TestTypeConstraintsPickTheKernel(t *testing.T) {
	env, number, word := environmentWith(t, unaryOp(), nil), tensor.Scalar[int32](1), tensor.Scalar("kernel")
	kerneltest.Op(testOp, number).In(env).ExpectError(t, status.NotFound, "no kernel is registered")
	kerneltest.Op("Other", number).In(env).ExpectError(t, status.NotFound, `"Other" is not registered`)

	require.NoError(t, env.Kernels.Register(testOp, constantKernel(number), fallback.TypeConstraint("T", tensor.Int32)))
	require.NoError(t, env.Kernels.Register(testOp, constantKernel(word), fallback.TypeConstraint("T", tensor.String, tensor.Bool)))
	kerneltest.Op(testOp, tensor.Scalar[int32](9)).In(env).Expect(t, number)
	kerneltest.Op(testOp, tensor.Scalar("input")).In(env).Expect(t, word)
	kerneltest.Op(testOp, tensor.Scalar(1.5)).In(env).ExpectError(t, status.NotFound, "float64", "T in [int32]; T in [string bool]")
}

func TestConstraintsNeedTheirAttribute(t *testing.T) {
	registry := fallback.NewRegistry(nil)
	require.NoError(t, registry.Register(testOp, fallback.FactoryOf(passOn), fallback.TypeConstraint("T", tensor.Int32, tensor.Int64)))
	check := func(value any) error { return registry.Check(testOp, opmeta.Attrs{"T": opmeta.Value(value)}) }
	assert.NoError(t, check([]tensor.DType{tensor.Int64, tensor.Int32}))
	assert.ErrorIs(t, check([]tensor.DType{tensor.Int64, tensor.Bool}), status.NotFound)
	assert.ErrorIs(t, check("int32"), status.NotFound)
	assert.ErrorIs(t, registry.Check(testOp, nil), status.NotFound)
}

func TestBadRegistrationsFail(t *testing.T) {
	registry, factory := fallback.NewRegistry(nil), fallback.FactoryOf(passOn)
	require.NoError(t, registry.Register(testOp, factory, fallback.TypeConstraint("T", tensor.Int32, tensor.Int64)))
	assert.ErrorIs(t, registry.Register(testOp, factory, fallback.TypeConstraint("T", tensor.Int64)), status.AlreadyExists)
	assert.ErrorIs(t, registry.Register(testOp, factory), status.AlreadyExists)
	assert.ErrorIs(t, registry.RegisterAsync("Other", nil), status.InvalidArgument)
	assert.Panics(t, func() { fallback.RegisterKernel("Other", nil) })
}

func TestPrivateRegistryHidesItsParentAndLeavesItAlone(t *testing.T) {
	env, parent := unaryEnvironment(t, passOn), fallback.NewRegistry(nil)
	require.NoError(t, parent.Register(testOp, fallback.FactoryOf(passOn)))
	env.Kernels = fallback.NewRegistry(parent)
	require.NoError(t, env.Kernels.Register(testOp, constantKernel(tensor.Scalar("own")), fallback.TypeConstraint("T", tensor.String)))

	kerneltest.Op(testOp, tensor.Scalar("input")).In(env).Expect(t, tensor.Scalar("own"))
	kerneltest.Op(testOp, tensor.Scalar(true)).In(env).Expect(t, tensor.Scalar(true))
	assert.Equal(t, []string{testOp}, env.Kernels.Ops())
	assert.Len(t, env.Kernels.Kernels(testOp), 2)
	assert.Len(t, parent.Kernels(testOp), 1)
	assert.NotContains(t, fallback.Default().Ops(), testOp)
}
