package stateops

import (
	"bytes"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/hostctx"
	"github.com/kfrt/kfrt/internal/testing/badinput"
	"github.com/kfrt/kfrt/kerneltest"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func variableOf(value *tensor.Tensor) *tensor.Tensor {
	variable := fallback.NewVariable("v")
	variable.Assign(value)
	return tensor.NewHandle(tensor.Resource, variable)
}

func TestBadInput(t *testing.T) {
	badinput.Check(t, func(dtype tensor.DType) []*tensor.Tensor {
		row := sequence{dtype: tensor.Float32, items: []item{{}, {source: random(1, 2), shape: tensor.Shape{2}}}, bytes: 8}
		if dtype == tensor.Variant {
			list := &tensorList{sequence: row, maxItems: -1}
			return []*tensor.Tensor{tensor.NewHandle(dtype, list), tensor.NewHandle(dtype, list), tensor.Vector[any](list, nil),
				tensor.NewHandle(dtype, optional{})}
		}
		return []*tensor.Tensor{
			variableOf(nil), variableOf(random(1, 2)), variableOf(scalar(1)), tensor.NewHandle(dtype, &tensorStack{sequence: row.clone()}),
			tensor.NewHandle(dtype, &tensorArray{sequence: row.clone()}),
			tensor.NewHandle(dtype, &tensorArray{arrayOptions: arrayOptions{true, true, true}, sequence: row.clone()}),
		}
	})
}

func TestWarmVariableOpsDoNotAllocate(t *testing.T) {
	handle, value := variableOf(random(1, 512)), random(2, 512)
	assert.Zero(t, op("AssignVariableOp", handle, value).Allocations(t))
	assert.Zero(t, op("AssignAddVariableOp", handle, value).Allocations(t))
	assert.Zero(t, op("ReadVariableOp", handle).Attr("dtype", tensor.Float32).Allocations(t))
}

func TestConcurrentUpdatesAllCount(t *testing.T) {
	env, handle := kerneltest.NewEnvironment(t), variableOf(scalar(0))
	read := op("ReadVariableOp", handle).Attr("dtype", tensor.Int32).In(env)
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			for range 50 {
				_, addErr := op("AssignAddVariableOp", handle, scalar(1)).In(env).Try(t)
				_, readErr := read.Try(t)
				assert.NoError(t, errors.Join(addErr, readErr))
			}
		})
	}
	group.Wait()
	read.Expect(t, scalar(200))
}

func TestAssignChecksTheValue(t *testing.T) {
	handle := variableOf(floats(1, 2))
	op("AssignVariableOp", handle, scalar(1)).ExpectError(t, status.InvalidArgument, `"v" holds float32, not int32`)
	op("AssignVariableOp", handle, floats(1)).Attr("validate_shape", true).ExpectError(t, status.InvalidArgument, "[1]", "[2]")
	op("AssignVariableOp", handle, floats(7)).Expect(t)
	op("ReadVariableOp", handle).Attr("dtype", tensor.Float32).Expect(t, floats(7))
}

func TestOnlyNamedHandlesShareAVariable(t *testing.T) {
	env := kerneltest.NewEnvironment(t)
	for name, isShared := range map[string]bool{"v": true, anonymousName: false} {
		handle := op("VarHandleOp").Attr("dtype", tensor.Float32).Attr("shape", tensor.Shape{}).Attr("shared_name", name).In(env)
		op("AssignVariableOp", handle.Run(t)[0], random(1)).Expect(t)
		op("VarIsInitializedOp", handle.Run(t)[0]).Expect(t, tensor.Scalar(isShared))
	}
}

func TestRefSelect(t *testing.T) {
	first, second := variableOf(floats(1)), variableOf(floats(2))
	choose := func(index int32) kerneltest.Call {
		return op("RefSelect", scalar(index), first, second).Attr("T", tensor.Float32).In(kerneltest.NewEnvironment(t))
	}
	assert.Same(t, second.At(0), choose(1).Run(t)[0].At(0))
	choose(2).ExpectError(t, status.InvalidArgument, "index 2")
}

func TestAssertQuotesItsData(t *testing.T) {
	message := tensor.Scalar("\x1b[2J" + strings.Repeat("long ", 30) + "end")
	op("Assert", tensor.Scalar(true), message).Expect(t)
	op("Assert", tensor.Scalar(false), message, floats(1, 2, 3, 4)).
		ExpectError(t, status.InvalidArgument, `["\x1b[2Jlong`, `end"] [1, 2, 3, ...]`)
}

func TestPrintingGoesToTheLogger(t *testing.T) {
	var log bytes.Buffer
	host, err := hostctx.New(hostctx.Options{Threads: 1, Logger: slog.New(slog.NewTextHandler(&log, nil))})
	require.NoError(t, err)
	defer host.Close()
	env := &fallback.Environment{Host: host}

	op("Print", scalar(7), floats(1, 2)).Attr("message", "silent").Attr("first_n", 0).In(env).Expect(t, scalar(7))
	assert.Empty(t, log.String())
	op("Print", scalar(7), floats(1, 2)).Attr("message", "x=").In(env).Expect(t, scalar(7))
	op("PrintV2", tensor.Scalar("two\nlines")).Attr("output_stream", "file://out.txt").In(env).Expect(t)
	assert.Contains(t, log.String(), `text="x=[1, 2]"`)
	assert.Contains(t, log.String(), `text="two\nlines"`)
	assert.NoFileExists(t, "out.txt")
}

func TestTimestampCountsSecondsSince1970(t *testing.T) {
	assert.Greater(t, op("Timestamp").Run(t)[0].At(0), 1e9)
}
