package fallback_test

import (
	"fmt"
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kerneltest"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// inspecting returns a factory that looks at its construction, and makes a kernel that passes its input on.
func inspecting(inspect func(c *fallback.OpKernelConstruction) error) fallback.Factory {
	return func(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
		return fallback.ComputeFunc(passOn), inspect(c)
	}
}

var scalarOne = tensor.Scalar[float32](1)

func TestGetAttrReadsEveryKind(t *testing.T) {
	for _, value := range []any{
		"text", true, 7, int32(7), int64(7), float32(0.5), 0.5, tensor.Int8, opmeta.PaddingSame, tensor.Partial(-1, 2),
		[]string{"a"}, []bool{true}, []int{1, 2}, []float32{0.5}, []tensor.DType{tensor.Bool}, []tensor.PartialShape{tensor.Partial(3)},
		opmeta.Func{Name: "body"}, tensor.Vector[int64](1, 2),
	} {
		got := reflect.New(reflect.TypeOf(value))
		env := environmentWith(t, unaryOp(), inspecting(func(c *fallback.OpKernelConstruction) error { return c.GetAttr("setting", got.Interface()) }))
		kerneltest.Op(testOp, scalarOne).Attr("setting", value).In(env).Run(t)
		assert.Equal(t, fmt.Sprint(value), fmt.Sprint(got.Elem().Interface()))
	}
}

func TestGetAttrNamesABadAttribute(t *testing.T) {
	env := environmentWith(t, unaryOp(), inspecting(func(c *fallback.OpKernelConstruction) error { return c.GetAttr("setting", new(*tensor.Tensor)) }))
	env.Limits.TensorBytes = 8
	call := kerneltest.Op(testOp, scalarOne).In(env)
	call.ExpectError(t, status.InvalidArgument, `"setting"`, `node "test"`)
	call.Attr("setting", 3).ExpectError(t, status.InvalidArgument, `"setting"`)
	call.Attr("setting", tensor.Vector[int64](1, 2)).ExpectError(t, status.ResourceExhausted, `"setting"`)
}

func TestConstructionDescribesTheNode(t *testing.T) {
	op := unaryOp().Input("more: N * int64").Attr("N: int", "shared_name: string = ''", "container: string = 'box'")
	inputs, outputs := []tensor.DType{tensor.Float32, tensor.Int64, tensor.Int64}, []tensor.DType{tensor.Float32}
	env := environmentWith(t, op, inspecting(func(c *fallback.OpKernelConstruction) error {
		assert.Equal(t, []int{3, 1}, []int{c.NumInputs(), c.NumOutputs()})
		assert.Equal(t, []tensor.DType{tensor.Int64, tensor.Float32}, []tensor.DType{c.InputDType(2), c.OutputDType(0)})
		assert.Equal(t, fallback.ResourceName{Container: "box", Name: c.Name()}, c.ResourceName())
		assert.ErrorIs(t, c.MatchSignature(inputs[:2], outputs), status.InvalidArgument)
		assert.ErrorIs(t, c.MatchSignature(inputs, inputs[2:]), status.InvalidArgument)
		return c.MatchSignature(inputs, outputs)
	}))
	kerneltest.Op(testOp, scalarOne, tensor.Scalar[int64](1), tensor.Scalar[int64](2)).In(env).Run(t)
}

func TestOnlyConstantsCanBeDropped(t *testing.T) {
	env := environmentWith(t, unaryOp().Input("weights: T", "mistyped: T"), inspecting(func(c *fallback.OpKernelConstruction) error {
		assert.Nil(t, c.ConstantInput(0))
		assert.Same(t, scalarOne, c.ConstantInput(1))
		assert.Nil(t, c.ConstantInput(2))
		for i := range c.NumInputs() {
			c.DropInput(i)
		}
		return nil
	}))
	kernel, err := env.NewKernel(fallback.Node{
		Op: testOp, Attrs: opmeta.Attrs{"T": opmeta.Value(tensor.Float32)}, Constants: []*tensor.Tensor{nil, scalarOne, tensor.Scalar(true)},
	})
	require.NoError(t, err)
	assert.Equal(t, []bool{true, false, true}, []bool{kernel.NeedsInput(0), kernel.NeedsInput(1), kernel.NeedsInput(2)})
	assert.NoError(t, env.NewInvoker(nil).Invoke(kernel, []*tensor.Tensor{scalarOne, nil, scalarOne}, make([]*tensor.Tensor, 1)))
}

func TestBrokenFactoriesBecomeErrors(t *testing.T) {
	for _, factory := range []fallback.Factory{
		func(*fallback.OpKernelConstruction) (fallback.OpKernel, error) { panic("oops") },
		func(*fallback.OpKernelConstruction) (fallback.OpKernel, error) { return nil, nil },
	} {
		_, err := environmentWith(t, opmeta.Op(testOp), factory).NewKernel(fallback.Node{Name: "node", Op: testOp})
		require.ErrorIs(t, err, status.Internal)
		assert.Equal(t, "node", status.From(err).Node)
	}
}

func TestPrepareSharesByKeyAndConstants(t *testing.T) {
	other, builds := scalarOne.Clone(), 0
	env := environmentWith(t, unaryOp(), inspecting(func(c *fallback.OpKernelConstruction) error {
		prepare := func(key string, constant *tensor.Tensor) int {
			return fallback.Prepare(c, key, []*tensor.Tensor{constant}, func() int { builds++; return builds })
		}
		assert.Equal(t, []int{1, 2, 3}, []int{prepare("a", scalarOne), prepare("b", scalarOne), prepare("a", other)})
		return nil
	}))
	floatKernel(t, env)
	floatKernel(t, env)
	assert.Equal(t, 3, builds)
}
