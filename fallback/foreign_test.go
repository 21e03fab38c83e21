package fallback_test

import (
	"context"
	"fmt"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/kfrt/kfrt/async"
	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/hostctx"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// toyRuntime is a second runtime whose ops return their input. It counts what crosses the boundary.
type toyRuntime struct{ imports, exports, live atomic.Int64 }

type toyHandle struct {
	runtime *toyRuntime
	value   *tensor.Tensor
	dtype   tensor.DType
}

func (r *toyRuntime) handle(value *tensor.Tensor, dtype tensor.DType) fallback.ForeignHandle {
	r.live.Add(1)
	return &toyHandle{r, value, dtype}
}

func (r *toyRuntime) Signatures() (signatures []*opmeta.Meta) {
	for _, name := range []string{"Echo", "Both", "Interpreted", "Refuse"} {
		meta, _ := echoOp(name).Build()
		signatures = append(signatures, meta)
	}
	return signatures
}

func echoOp(name string) *opmeta.Builder {
	return opmeta.Op(name).Input("x: T").Output("y: T").Attr("T: type")
}

func (r *toyRuntime) NewOp(op string, _ opmeta.Attrs) (fallback.ForeignOp, error) {
	return func(_ context.Context, inputs []fallback.ForeignHandle) ([]fallback.ForeignHandle, error) {
		if op == "Refuse" {
			return nil, status.Errorf(status.OutOfRange, "refused")
		}
		input := inputs[0].(*toyHandle)
		return []fallback.ForeignHandle{r.handle(input.value.Retain(), input.dtype)}, nil
	}, nil
}

func (r *toyRuntime) Import(t *tensor.Tensor) (fallback.ForeignHandle, error) {
	r.imports.Add(1)
	return r.handle(t, t.DType()), nil
}

func (h *toyHandle) DType() tensor.DType          { return h.dtype }
func (h *toyHandle) Shape() (tensor.Shape, error) { return h.value.Shape(), nil }

func (h *toyHandle) Export() (*tensor.Tensor, error) {
	h.runtime.exports.Add(1)
	return h.value.Retain(), nil
}

func (h *toyHandle) Release() {
	h.value.Release()
	h.runtime.live.Add(-1)
}

type freeCounter struct{ frees atomic.Int64 }

func (c *freeCounter) Free(tensor.Buffer) { c.frees.Add(1) }

func countedBytes(t *testing.T) (*tensor.Tensor, *freeCounter) {
	owner := new(freeCounter)
	counted, err := tensor.Wrap(tensor.Uint8, tensor.Buffer{Bytes: []byte{1, 2, 3, 4, 5, 6}, Owner: owner}, 2, 3)
	require.NoError(t, err)
	return counted, owner
}

// toyEnvironment has Go kernels for Local, and for Both on uint8 only.
func toyEnvironment(t *testing.T, toy *toyRuntime) *fallback.Environment {
	host, err := hostctx.New(hostctx.Options{Threads: 1})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, host.Close()) })
	ops, kernels := opmeta.NewRegistry(nil), fallback.NewRegistry(nil)
	echo := fallback.FactoryOf(func(ctx *fallback.OpKernelContext) error {
		ctx.SetOutput(0, ctx.Input(0))
		return nil
	})
	for _, name := range []string{"Local", "Both", "Interpreted"} {
		require.NoError(t, ops.Register(echoOp(name)))
	}
	require.NoError(t, kernels.Register("Local", echo))
	require.NoError(t, kernels.Register("Both", echo, fallback.TypeConstraint("T", tensor.Uint8)))
	env := &fallback.Environment{Host: host}
	env.Ops, env.Kernels = fallback.WithForeignRuntime(toy, ops, kernels)
	return env
}

func typed(dtype tensor.DType) opmeta.Attrs { return opmeta.Attrs{"T": opmeta.Value(dtype)} }

// runChain feeds each op with the result of the last, and consumes a reference to value.
func runChain(t *testing.T, env *fallback.Environment, dtype tensor.DType, value *tensor.Tensor, ops ...string) (*tensor.Tensor, error) {
	for _, op := range ops {
		kernel, err := env.NewKernel(fallback.Node{Name: "node", Op: op, Attrs: typed(dtype)})
		if err != nil {
			return nil, err
		}
		results, _ := env.Run(t.Context(), kernel, async.Ready(value))
		result, err := results[0].Await(t.Context())
		value.Release()
		if value = result; err != nil {
			return nil, err
		}
	}
	return value, nil
}

func TestOnlyNodesWithoutAGoKernelFallBack(t *testing.T) {
	kernels := toyEnvironment(t, new(toyRuntime)).Kernels
	require.True(t, kernels.IsForeign("Echo", typed(tensor.Uint8)))
	require.True(t, kernels.IsForeign("Both", typed(tensor.String)))
	require.False(t, kernels.IsForeign("Both", typed(tensor.Uint8)))
	require.False(t, kernels.IsForeign("Local", typed(tensor.Uint8)))
	require.ErrorIs(t, kernels.Check("Interpreted", typed(tensor.Uint8)), status.NotFound)

	require.NoError(t, kernels.Register("Echo", fallback.FactoryOf(nil)))
	require.False(t, kernels.IsForeign("Echo", typed(tensor.Uint8)))
}

func TestResultsStayForeignUntilAGoKernelReadsThem(t *testing.T) {
	toy := new(toyRuntime)
	input, owner := countedBytes(t)
	result, err := runChain(t, toyEnvironment(t, toy), tensor.Uint8, input, "Echo", "Echo", "Echo", "Local")
	require.NoError(t, err)
	require.Equal(t, []byte{1, 2, 3, 4, 5, 6}, result.Bytes())
	require.Equal(t, []int64{1, 1, 0}, []int64{toy.imports.Load(), toy.exports.Load(), toy.live.Load()})
	require.Zero(t, owner.frees.Load())
	result.Release()
	require.EqualValues(t, 1, owner.frees.Load())
}

func TestForeignFailures(t *testing.T) {
	toy := new(toyRuntime)
	env := toyEnvironment(t, toy)
	_, err := runChain(t, env, tensor.Bool, tensor.Scalar(true), "Echo", "Refuse")
	require.ErrorIs(t, err, status.OutOfRange)
	require.ErrorContains(t, err, `op "Refuse"`)

	for _, dtype := range []tensor.DType{tensor.Resource, tensor.Variant} {
		_, err = runChain(t, env, dtype, tensor.NewHandle(dtype, "state"), "Echo")
		require.ErrorIs(t, err, status.Unimplemented)
		require.ErrorContains(t, err, fmt.Sprintf("a %s cannot cross", dtype))
	}

	env.Limits.TensorBytes = 2
	_, err = runChain(t, env, tensor.Int8, tensor.Vector[int8](1, 2, 3), "Echo")
	require.ErrorIs(t, err, status.ResourceExhausted)

	const unknown = tensor.DType(99)
	_, err = fallback.NewRuntimeFallbackTensor(toy, toy.handle(tensor.Scalar(true), unknown))
	require.ErrorIs(t, err, status.Unimplemented)
	require.Zero(t, toy.live.Load())
}

func TestABufferIsFreedOnceByItsLastHolder(t *testing.T) {
	toy := new(toyRuntime)
	source, owner := countedBytes(t)
	moved, err := fallback.MoveToRuntime(toy, source)
	require.NoError(t, err)
	require.Equal(t, tensor.Shape{2, 3}, moved.Shape())
	require.Zero(t, toy.exports.Load(), "the dtype and the shape need no data")
	moved.Release()
	moved.Release()
	require.EqualValues(t, 1, owner.frees.Load())
	_, err = moved.Dense()
	require.ErrorIs(t, err, status.FailedPrecondition)

	for first := range 2 {
		source, owner := countedBytes(t)
		shared, err := fallback.ShareWithRuntime(toy, source)
		require.NoError(t, err)
		holders := []func(){source.Release, shared.Release}
		holders[first]()
		require.Zero(t, owner.frees.Load())
		holders[1-first]()
		require.EqualValues(t, 1, owner.frees.Load())
	}
}

func TestAForgottenForeignTensorIsCollected(t *testing.T) {
	toy := new(toyRuntime)
	_, err := fallback.ShareWithRuntime(toy, tensor.Scalar(true))
	require.NoError(t, err)
	require.Eventually(t, func() bool {
		runtime.GC()
		return toy.live.Load() == 0
	}, time.Minute, time.Millisecond)
}

func TestForeignTensorsPrint(t *testing.T) {
	text := func(value *tensor.Tensor) string {
		foreign, err := fallback.MoveToRuntime(new(toyRuntime), value)
		require.NoError(t, err)
		defer foreign.Release()
		return strings.TrimPrefix(foreign.String(), "RuntimeFallbackTensor ")
	}
	matrix, _ := countedBytes(t)
	require.Equal(t, "dtype = uint8, shape = [2, 3], values = [1, 2, 3, 4, 5, 6]", text(matrix))
	require.Equal(t, `dtype = string, shape = [], values = ["a\n"]`, text(tensor.Scalar("a\n")))
	require.Equal(t, "dtype = float16, shape = [1], values = [1.5]", text(tensor.Vector(tensor.F16From(1.5))))
	for dtype := range tensor.Uint64 + 1 {
		if dtype.IsPlain() {
			large, err := tensor.New(dtype, 1000)
			require.NoError(t, err)
			require.Regexp(t, `^dtype = `+dtype.String()+`, shape = \[1000\], values = \[.{1,300}, \.\.\.\]$`, text(large))
		}
	}
}

func TestConversions(t *testing.T) {
	toy := new(toyRuntime)
	conversions, ctx := fallback.NewConversions(toyEnvironment(t, toy).Host, toy), t.Context()
	source := tensor.Vector[int32](4, 5)
	foreign, err := fallback.Convert[*fallback.RuntimeFallbackTensor](ctx, conversions, source).Await(ctx)
	require.NoError(t, err)
	defer foreign.Release()
	dense, err := fallback.Convert[*tensor.Tensor](ctx, conversions, foreign).Await(ctx)
	require.NoError(t, err)
	require.Same(t, source, dense)

	require.ErrorIs(t, fallback.Convert[[]int32](ctx, conversions, source).Err(), status.NotFound)
	toSlice := func(_ context.Context, t *tensor.Tensor) async.Value[[]int32] {
		return async.Ready(tensor.Flat[int32](t))
	}
	require.NoError(t, fallback.RegisterConversion(conversions, toSlice))
	require.ErrorIs(t, fallback.RegisterConversion(conversions, toSlice), status.AlreadyExists)
	values, err := fallback.Convert[[]int32](ctx, conversions, source).Await(ctx)
	require.NoError(t, err)
	require.Equal(t, []int32{4, 5}, values)

	cancelled, cancel := context.WithCancel(ctx)
	cancel()
	_, err = fallback.Convert[*tensor.Tensor](cancelled, conversions, foreign).Await(ctx)
	require.ErrorIs(t, err, context.Canceled)
}
