package fallback_test

import (
	"bytes"
	"cmp"
	"fmt"
	"log/slog"
	"math"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/hostctx"
	"github.com/kfrt/kfrt/kerneltest"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func TestForwardingReusesOnlyAnUnsharedBuffer(t *testing.T) {
	for _, shape := range []tensor.Shape{{100}, {4, 25}} {
		env := unaryEnvironment(t, func(ctx *fallback.OpKernelContext) error {
			assert.Nil(t, ctx.ForwardInputToOutput(0, 0, tensor.Shape{99}))
			_, err := ctx.ForwardOrAllocateOutput(0, shape, 0)
			assert.False(t, ctx.OwnsInput(0), "an input is handed over once")
			return err
		})
		sole, shared := pooledFloats(t, env), pooledFloats(t, env).Retain()
		for x, isReused := range map[*tensor.Tensor]bool{sole: true, shared: false, shared.Clone(): false} {
			memory := &x.Bytes()[0]
			y, err := invokeUnary(t, env, x)
			require.NoError(t, err)
			assert.Equal(t, isReused, memory == &y.Bytes()[0])
			assert.Equal(t, shape, y.Shape())
			y.Release()
		}
		shared.Release()
		assert.Zero(t, env.Host.Allocator().Stats().LentBytes)
	}
}

func TestFailuresNameTheNodeAndFreeEverything(t *testing.T) {
	const costly = 1e6
	for message, fail := range map[string]fallback.ComputeFunc{
		"refused": func(*fallback.OpKernelContext) error { return status.Errorf(status.OutOfRange, "refused") },
		"oops":    func(*fallback.OpKernelContext) error { panic("oops") },
		"in a loop": func(ctx *fallback.OpKernelContext) error {
			return ctx.ParallelFor(8, costly, func(int, int) { panic("in a loop") })
		},
		"to a bool tensor": func(ctx *fallback.OpKernelContext) error {
			ctx.SetOutput(0, tensor.Scalar(true))
			return nil
		},
		"bytes per tensor": func(ctx *fallback.OpKernelContext) error {
			_, err := fallback.Scratch[float64](ctx, math.MaxInt/8)
			return err
		},
	} {
		env := unaryEnvironment(t, func(ctx *fallback.OpKernelContext) error {
			_, outputErr := ctx.AllocateOutput(0, tensor.Shape{500})
			_, tempErr := ctx.AllocateTemp(tensor.Int64, tensor.Shape{500})
			return cmp.Or(outputErr, tempErr, fail(ctx))
		})
		y, err := invokeUnary(t, env, pooledFloats(t, env))
		require.ErrorContains(t, err, message)
		assert.Equal(t, "node", status.From(err).Node)
		assert.Nil(t, y)
		assert.Zero(t, env.Host.Allocator().Stats().LentBytes)
	}
}

func TestInputsAndOutputsAreChecked(t *testing.T) {
	env := unaryEnvironment(t, func(*fallback.OpKernelContext) error { return nil })
	for message, x := range map[string]*tensor.Tensor{"did not set output 0": scalarOne, "got bool": tensor.Scalar(true), "nil": nil} {
		_, err := invokeUnary(t, env, x)
		assert.ErrorContains(t, err, message)
	}
	kerneltest.Op(testOp, scalarOne, scalarOne).In(env).ExpectError(t, status.InvalidArgument, "takes 1 inputs")
}

func TestWarnLogsTheKernelsFileAndLine(t *testing.T) {
	var line int
	env := unaryEnvironment(t, func(ctx *fallback.OpKernelContext) error {
		assert.NoError(t, ctx.Warn(nil))
		_, _, line, _ = runtime.Caller(0)
		return ctx.Warn(status.Errorf(status.DataLoss, "bad block"))
	})
	var log bytes.Buffer
	var err error
	env.Host, err = hostctx.New(hostctx.Options{Threads: 1, Logger: slog.New(slog.NewTextHandler(&log, nil))})
	require.NoError(t, err)

	_, err = invokeUnary(t, env, scalarOne)
	require.ErrorIs(t, err, status.DataLoss)
	assert.Contains(t, status.From(err).File, "context_test.go")
	assert.Equal(t, line+1, status.From(err).Line)
	assert.Regexp(t, fmt.Sprintf(`^[^\n]*WARN.*node=node.*bad block.*context_test.go line=%d\n$`, line+1), log.String())
}

func TestContextDescribesTheCall(t *testing.T) {
	env := environmentWith(t, unaryOp().Input("other: int32"), fallback.FactoryOf(func(ctx *fallback.OpKernelContext) error {
		assert.Equal(t, []int{2, 1}, []int{ctx.NumInputs(), ctx.NumOutputs()})
		assert.Equal(t, tensor.Float32, ctx.ExpectedOutputDType(0))
		_, err := ctx.Open("secret")
		assert.ErrorIs(t, err, status.PermissionDenied)
		return cmp.Or(ctx.ValidateInputsAreSameShape(), ctx.SetOutputView(0, ctx.Input(0), 1, nil))
	}))
	pair := tensor.Vector[float32](1, 2)
	kerneltest.Op(testOp, pair, tensor.Vector[int32](3, 4)).In(env).Expect(t, tensor.Scalar[float32](2))
	kerneltest.Op(testOp, pair, tensor.Vector[int32](3)).In(env).ExpectError(t, status.InvalidArgument, "[2]", "[1]")
}

func TestKeepCopiesWhatTheCallerMayChange(t *testing.T) {
	var kept *tensor.Tensor
	env := unaryEnvironment(t, func(ctx *fallback.OpKernelContext) (err error) {
		kept, err = ctx.Keep(ctx.Input(0))
		return cmp.Or(err, passOn(ctx))
	})
	for x, isCopied := range map[*tensor.Tensor]bool{scalarOne: true, pooledFloats(t, env): false} {
		y, err := invokeUnary(t, env, x)
		require.NoError(t, err)
		assert.Equal(t, y.Bytes(), kept.Bytes())
		assert.Equal(t, isCopied, kept != y)
	}
}

type negateJob struct{ dst, src []float32 }

func (j negateJob) Run(_, lo, hi int) {
	for i := lo; i < hi; i++ {
		j.dst[i] = -j.src[i]
	}
}

func negate(ctx *fallback.OpKernelContext) error {
	out, err := ctx.ForwardOrAllocateOutput(0, ctx.Input(0).Shape(), 0)
	if err != nil {
		return err
	}
	return fallback.Parallel(ctx, out.Len(), 100, negateJob{tensor.Flat[float32](out), tensor.Flat[float32](ctx.Input(0))})
}

func TestKernelsComposeWithoutAllocating(t *testing.T) {
	env := unaryEnvironment(t, negate)
	require.NoError(t, env.Ops.Register(opmeta.Op("Twice").Input("x: T").Output("y: T").Attr("T: type")))
	require.NoError(t, env.Kernels.Register("Twice", func(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
		inner, err := c.NewKernel(fallback.Node{Op: testOp, Attrs: c.Attrs()})
		return fallback.ComputeFunc(func(ctx *fallback.OpKernelContext) error {
			outputs, err := ctx.Call(inner, ctx.Input(0))
			if err == nil {
				outputs, err = ctx.Call(inner, outputs[0])
			}
			if err == nil {
				ctx.SetOutput(0, outputs[0])
			}
			return err
		}), err
	}))
	x := kerneltest.Random[float32](1, 1000)
	kerneltest.Op("Twice", x).In(env).Expect(t, x)
	assert.Zero(t, kerneltest.Op("Twice", x).In(env).Allocations(t))
}
