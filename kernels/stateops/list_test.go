package stateops

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/invoke"
	"github.com/kfrt/kfrt/kerneltest"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

var (
	op     = kerneltest.Op
	random = kerneltest.Random[float32]
	scalar = tensor.Scalar[int32]
	floats = tensor.Vector[float32]
)

// runner runs list ops as an executor does: each call consumes its inputs' references.
type runner struct {
	testing.TB
	env     *fallback.Environment
	invoker *invoke.Invoker
	kernels map[string]*fallback.Kernel
	inputs  [3]*tensor.Tensor
	outputs [2]*tensor.Tensor
	dtype   tensor.DType
}

func newRunner(t testing.TB, dtype tensor.DType, limits fallback.Limits) *runner {
	env := kerneltest.NewEnvironment(t)
	env.Limits = limits
	return &runner{TB: t, env: env, invoker: invoke.New(env.Host, env, 0, nil), kernels: map[string]*fallback.Kernel{}, dtype: dtype}
}

func (r *runner) try(name string, inputs ...*tensor.Tensor) (*tensor.Tensor, error) {
	kernel := r.kernels[name]
	if kernel == nil {
		attrs := opmeta.Attrs{"element_dtype": opmeta.Value(r.dtype)}
		if name == "TensorListReserve" {
			attrs.Set("shape_type", tensor.Int32)
		}
		var err error
		kernel, err = r.env.NewKernel(fallback.Node{Op: name, Attrs: attrs})
		require.NoError(r, err)
		r.kernels[name] = kernel
	}
	clear(r.outputs[:])
	err := r.invoker.Invoke((*invoke.Kernel)(kernel), append(r.inputs[:0], inputs...), r.outputs[:kernel.NumOutputs()], 0)
	return r.outputs[0], err
}

func (r *runner) run(name string, inputs ...*tensor.Tensor) *tensor.Tensor {
	out, err := r.try(name, inputs...)
	if err != nil {
		r.Fatal(err)
	}
	return out
}

var anyShape = scalar(-1)

func (r *runner) reserve(count int32) *tensor.Tensor {
	return r.run("TensorListReserve", anyShape, scalar(count))
}

func (r *runner) stacked(list *tensor.Tensor) []float32 {
	return tensor.Flat[float32](r.run("TensorListStack", list.Retain(), anyShape))
}

// The model is a slice of values for each list, and the items that were read must never change.
func TestListsBehaveAsValues(t *testing.T) {
	r, draw := newRunner(t, tensor.Float32, fallback.Limits{}), rand.New(rand.NewPCG(1, 2))
	lists, models := []*tensor.Tensor{r.run("TensorListPushBack", r.reserve(0), floats(0))}, [][]float32{{0}}
	read := map[*tensor.Tensor]float32{}
	for step := float32(1); step < 3000; step++ {
		i := draw.IntN(len(lists))
		index := draw.IntN(len(models[i]))
		switch action := draw.IntN(40); {
		case action == 0:
			lists, models = append(lists, lists[i].Retain()), append(models, slices.Clone(models[i]))
		case action == 1:
			read[r.run("TensorListGetItem", lists[i].Retain(), scalar(int32(index)), anyShape)] = models[i][index]
		case action < 8:
			lists[i], models[i] = r.run("TensorListPushBack", lists[i], floats(step)), append(models[i], step)
		case action < 12 && index > 0:
			lists[i], models[i] = r.run("TensorListPopBack", lists[i], anyShape), models[i][:len(models[i])-1]
			r.outputs[1].Release()
		default:
			lists[i], models[i][index] = r.run("TensorListSetItem", lists[i], scalar(int32(index)), floats(step)), step
		}
	}
	for i, list := range lists {
		require.Equal(t, models[i], r.stacked(list))
	}
	for item, want := range read {
		require.Equal(t, want, tensor.Flat[float32](item)[0])
	}
}

func TestInnerListsAreNotChangedThroughTheirCopies(t *testing.T) {
	inner, outer := newRunner(t, tensor.Float32, fallback.Limits{}), newRunner(t, tensor.Variant, fallback.Limits{})
	list := inner.run("TensorListPushBack", inner.reserve(0), floats(1))
	lists := outer.run("TensorListPushBack", outer.reserve(0), list.Retain())
	inner.run("TensorListPushBack", list, floats(2))
	inner.run("TensorListPushBack", outer.run("TensorListGetItem", lists.Retain(), scalar(0), anyShape), floats(3))
	assert.Equal(t, []float32{1}, inner.stacked(outer.run("TensorListGetItem", lists, scalar(0), anyShape)))
}

func TestLoopStepsDoNotAllocate(t *testing.T) {
	r, item, zero := newRunner(t, tensor.Float32, fallback.Limits{}), random(1, 128), scalar(0)
	list := r.reserve(1)
	assert.Zero(t, testing.AllocsPerRun(100, func() {
		list = r.run("TensorListSetItem", list, zero, item)
		r.invoker.Pool().Release(r.run("TensorListGetItem", list.Retain(), zero, anyShape))
	}), "overwriting")
	assert.Zero(t, testing.AllocsPerRun(1000, func() { list = r.run("TensorListPushBack", list, item) }), "pushing, on average")
}

func TestAReusedListShowsNothingOfTheLastCall(t *testing.T) {
	r := newRunner(t, tensor.Float32, fallback.Limits{})
	fill := func(index int32, value float32) *tensor.Tensor {
		r.invoker.ResetHolding(1 << 20)
		return r.run("TensorListSetItem", r.reserve(2), scalar(index), floats(value))
	}
	fill(0, 1)
	second := fill(1, 2)
	assert.Equal(t, []float32{0, 2}, r.stacked(second))
	outlasting := r.run("TensorListGetItem", second, scalar(1), anyShape)
	assert.Equal(t, []float32{3, 0}, r.stacked(fill(0, 3)))
	assert.Equal(t, []float32{2}, tensor.Flat[float32](outlasting))
}

func TestListsAreLimitedLikeTensors(t *testing.T) {
	r := newRunner(t, tensor.Float32, fallback.Limits{TensorBytes: 1 << 16})
	_, err := r.try("TensorListReserve", anyShape, scalar(math.MaxInt32))
	assert.ErrorIs(t, err, status.ResourceExhausted)

	list, err := r.reserve(0), nil
	for pushes := 0; err == nil && pushes <= 64; pushes++ {
		list, err = r.try("TensorListPushBack", list, random(1, 256))
	}
	assert.ErrorIs(t, err, status.ResourceExhausted)
}

func BenchmarkListLoop(b *testing.B) {
	const steps = 128
	r, item, indices := newRunner(b, tensor.Float32, fallback.Limits{}), random(1, 1, 256), make([]*tensor.Tensor, steps)
	for i := range indices {
		indices[i] = scalar(int32(i))
	}
	b.SetBytes(int64(steps * len(item.Bytes())))
	b.ReportAllocs()
	for b.Loop() {
		list := r.reserve(steps)
		for _, index := range indices {
			list = r.run("TensorListSetItem", list, index, item)
		}
		r.invoker.Pool().Release(r.run("TensorListStack", list, anyShape))
	}
}
