package arrayops

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/invoke"
	"github.com/kfrt/kfrt/kerneltest"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/tensor"
)

func TestDynamicUpdateWritesInPlaceUnlessShared(t *testing.T) {
	env := kerneltest.NewEnvironment(t)
	attrs := opmeta.Attrs{"T": opmeta.Value(tensor.Int32), "Tindices": opmeta.Value(tensor.Int32)}
	kernel, err := env.NewKernel(fallback.Node{Op: "XlaDynamicUpdateSlice", Attrs: attrs})
	require.NoError(t, err)
	invoker := invoke.New(env.Host, env, 0, nil)
	update := func(operand *tensor.Tensor, value, start int32, borrowed uint64) *tensor.Tensor {
		outputs := make([]*tensor.Tensor, 1)
		require.NoError(t, invoker.Invoke((*invoke.Kernel)(kernel), []*tensor.Tensor{operand, ints(value), ints(start)}, outputs, borrowed))
		return outputs[0]
	}

	first := update(kerneltest.Zeros(tensor.Int32, 1000), 1, 0, 0)
	second := update(first, 2, 1, 1)
	assert.Equal(t, []int32{1, 0, 0}, tensor.Flat[int32](first)[:3], "an operand that another holds")

	memory := &tensor.Flat[int32](second)[0]
	third := update(second, 3, 2, 0)
	assert.Same(t, memory, &tensor.Flat[int32](third)[0])
	assert.Equal(t, []int32{1, 2, 3}, tensor.Flat[int32](third)[:3])
}
