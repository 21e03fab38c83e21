package kerneltest_test

import (
	"fmt"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"go.uber.org/goleak"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kerneltest"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func init() {
	opmeta.Register(opmeta.Op("Total").Input("terms: N * T").Output("sum: T").Attr("N: int", "T: type", "fault: string = ''"))
	fallback.RegisterKernel("Total", func(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
		k := &total{sawConstant: c.ConstantInput(0) != nil}
		return k, c.GetAttr("fault", &k.fault)
	})
	opmeta.Register(opmeta.Op("Later").Input("in: T").Output("out: T").Attr("T: list(type)"))
	fallback.RegisterAsyncKernel("Later", func(*fallback.OpKernelConstruction) (fallback.AsyncOpKernel, error) { return later{}, nil })
}

// total adds its inputs, and misbehaves on request.
type total struct {
	fault       string
	sawConstant bool
}

func (k *total) Compute(ctx *fallback.OpKernelContext) error {
	if err := ctx.ValidateInputsAreSameShape(); err != nil {
		return err
	}
	out, err := ctx.AllocateOutput(0, ctx.Input(0).Shape())
	if err != nil {
		return err
	}
	sum := tensor.Flat[float32](out)
	if k.fault != "junk" {
		clear(sum)
	}
	for _, input := range ctx.Inputs() {
		for i, x := range tensor.Flat[float32](input) {
			sum[i] += x
		}
	}
	switch {
	case k.fault == "leak":
		ctx.Input(0).Retain()
	case k.fault == "write":
		tensor.Flat[float32](ctx.Input(1))[0]++
	case k.fault == "panic":
		panic("oops")
	case k.fault == "threads" && ctx.Host().Threads() == 3, k.fault == "constant" && k.sawConstant:
		sum[0]++
	}
	return nil
}

type later struct{}

func (later) ComputeAsync(ctx *fallback.OpKernelContext, done func(error)) {
	ctx.RunBlocking(done, func() error {
		for i, input := range ctx.Inputs() {
			ctx.SetOutput(i, input)
		}
		return nil
	})
}

type recorder struct {
	testing.TB
	message string
}

func (r *recorder) Fatalf(format string, args ...any) {
	r.message = fmt.Sprintf(format, args...)
	runtime.Goexit()
}

// failureOf returns the message with which check fails its test.
func failureOf(t *testing.T, check func(testing.TB)) string {
	r, done := &recorder{TB: t}, make(chan struct{})
	go func() {
		defer close(done)
		check(r)
	}()
	<-done
	return r.message
}

var (
	onePlusTwo = kerneltest.Op("Total", tensor.Vector[float32](1), tensor.Vector[float32](2))
	three      = tensor.Vector[float32](3)
)

func TestSoundKernelsPass(t *testing.T) {
	onePlusTwo.Expect(t, three)
	onePlusTwo.Within(0, 0.2).Expect(t, tensor.Vector[float32](3.1))
	onePlusTwo.In(kerneltest.NewEnvironment(t)).Expect(t, three)
	assert.Zero(t, onePlusTwo.Allocations(t))

	word := tensor.Scalar("word")
	kerneltest.Op("Later", three, word).Expect(t, nil, word)
	kerneltest.Op("Total", three, kerneltest.Random[float32](1, 2)).ExpectError(t, status.InvalidArgument, "same shape")
	_, err := kerneltest.Op("Absent").Try(t)
	assert.ErrorIs(t, err, status.NotFound)
}

func TestFaultsFailTheTest(t *testing.T) {
	for fault, message := range map[string]string{
		"junk": "NaN", "leak": "leaked 1", "write": "wrote to input 1", "panic": "oops", "threads": "3 thread", "constant": "is 4",
	} {
		call := onePlusTwo.Attr("fault", fault)
		if fault == "constant" {
			call = call.Constant(0)
		}
		assert.Contains(t, failureOf(t, func(t testing.TB) { call.Expect(t, three) }), message)
	}
	assert.Contains(t, failureOf(t, func(t testing.TB) { onePlusTwo.Attr("fault", "threads").Run(t) }), "3 thread")
	assert.Contains(t, failureOf(t, func(t testing.TB) { onePlusTwo.ExpectError(t, status.NotFound) }), "want NotFound")
	assert.Contains(t, failureOf(t, func(t testing.TB) { onePlusTwo.Expect(t, tensor.Scalar[float32](3)) }), "want float32[]")
}

func BenchmarkTotal(b *testing.B) {
	x := kerneltest.Random[float32](1, 1024)
	kerneltest.Op("Total", x, x).Benchmark(b)
}
