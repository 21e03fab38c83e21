package fallback_test

import (
	"cmp"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kerneltest"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func TestResourcesAreSharedByName(t *testing.T) {
	var resources fallback.Resources
	variableIn := func(container string) *fallback.Variable {
		variable, err := resources.Variable(fallback.ResourceName{Container: container, Name: "v"})
		require.NoError(t, err)
		return variable
	}
	first := variableIn("")
	assert.Same(t, first, variableIn(""))
	assert.NotSame(t, first, variableIn("other"))
	_, err := fallback.LookupOrCreate(&resources, fallback.ResourceName{Name: "v"}, func() int { return 1 })
	assert.ErrorIs(t, err, status.InvalidArgument)
}

func TestHandleValueChecksItsHandle(t *testing.T) {
	for _, handle := range []*tensor.Tensor{scalarOne, tensor.Vector[any](1, 2), tensor.NewHandle(tensor.Resource, "text")} {
		_, err := fallback.HandleValue[int](handle)
		assert.ErrorIs(t, err, status.InvalidArgument)
	}
}

func TestReferencesAreReadForPlainInputs(t *testing.T) {
	variable := fallback.NewVariable("weights")
	call := kerneltest.Op(testOp, tensor.NewHandle(tensor.Resource, variable)).Attr("T", tensor.Float32).In(unaryEnvironment(t, negate))
	call.ExpectError(t, status.FailedPrecondition, "weights")
	variable.Assign(tensor.Scalar(true))
	call.ExpectError(t, status.InvalidArgument, "got bool")
	variable.Assign(scalarOne)
	call.Expect(t, tensor.Scalar[float32](-1))
}

func TestReadersKeepTheValueTheyRead(t *testing.T) {
	const writers, updates = 4, 100
	variable, initial := fallback.NewVariable("count"), tensor.Scalar[int32](0)
	variable.Assign(initial)
	increment := func(value *tensor.Tensor) error {
		tensor.Flat[int32](value)[0]++
		return nil
	}
	var group sync.WaitGroup
	for range writers {
		group.Go(func() {
			for range updates {
				value, err := variable.Read()
				seen := value.At(0)
				assert.NoError(t, cmp.Or(err, variable.Update(increment)))
				assert.Equal(t, seen, value.At(0))
				value.Release()
			}
		})
	}
	group.Wait()
	final, err := variable.Read()
	require.NoError(t, err)
	assert.Equal(t, []any{int32(0), int32(writers * updates)}, []any{initial.At(0), final.At(0)})
}

func TestCopiedVariantsAreNeverExclusive(t *testing.T) {
	env := unaryEnvironment(t, func(ctx *fallback.OpKernelContext) error {
		out, err := ctx.AllocateOutput(0, nil)
		if err == nil {
			tensor.Copy(out, 0, ctx.Input(0), 0, 1)
		}
		return err
	})
	kernel, err := env.NewKernel(fallback.Node{Op: testOp, Attrs: opmeta.Attrs{"T": opmeta.Value(tensor.Variant)}})
	require.NoError(t, err)
	outputs := make([]*tensor.Tensor, 1)
	require.NoError(t, env.NewInvoker(nil).Invoke(kernel, []*tensor.Tensor{tensor.NewHandle(tensor.Variant, new(int))}, outputs))
	assert.False(t, outputs[0].IsExclusive())
}
