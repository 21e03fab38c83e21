package kerneltest

import (
	"cmp"
	"math"
	"testing"

	"github.com/kfrt/kfrt/internal/invoke"
	"github.com/kfrt/kfrt/tensor"
)

// Benchmark times the op as a warm model runs it, with GOMAXPROCS threads and the default instruction set:
// vary them with -cpu and KFRT_ISA. It reports allocations, the bytes of inputs and outputs per second, and
// GFLOP/s if the kernel counts its operations.
func (c Call) Benchmark(b *testing.B) {
	b.Helper()
	once, moved := c.warm(b)
	b.SetBytes(moved)
	b.ReportAllocs()
	var flops int64
	for b.Loop() {
		flops += once()
	}
	if flops > 0 {
		b.ReportMetric(float64(flops)/float64(b.Elapsed().Nanoseconds()), "GFLOP/s")
	}
}

// Allocations returns how many heap allocations a warm run of the op makes.
func (c Call) Allocations(t testing.TB) int {
	t.Helper()
	const runs = 20
	once, _ := c.In(cmp.Or(c.env, NewEnvironment(t))).warm(t)
	return int(testing.AllocsPerRun(runs, func() { once() }))
}

// warm returns a function that runs the op and gives its count of operations, and the bytes that it moves.
func (c Call) warm(t testing.TB) (once func() int64, moved int64) {
	t.Helper()
	env, closeHost := c.environment(t, setting{})
	t.Cleanup(closeHost)
	kernel, err := env.NewKernel(c.node())
	if err != nil {
		t.Fatal(err)
	}
	arena := env.Host.NewArena(math.MaxInt)
	invoker := invoke.New(env.Host, env, env.Limits.WithDefaults().TensorBytes, arena)
	inputs := make([]*tensor.Tensor, len(c.inputs))
	outputs := make([]*tensor.Tensor, kernel.NumOutputs())
	finished := make(chan error, 1)
	done := func(err error) { finished <- err }
	var size int64
	once = func() int64 {
		size = 0
		for i, input := range c.inputs {
			inputs[i] = input.Retain()
			size += int64(len(input.Bytes()))
		}
		env.Host.BeginCall()
		if kernel.IsAsync() {
			invoker.Start((*invoke.Kernel)(kernel), inputs, outputs, done)
			err = <-finished
		} else {
			err = invoker.Invoke((*invoke.Kernel)(kernel), inputs, outputs, 0)
		}
		env.Host.EndCall()
		if err != nil {
			t.Fatal(err)
		}
		for i, output := range outputs {
			size += int64(len(output.Bytes()))
			invoker.Pool().Release(output)
			outputs[i] = nil
		}
		arena.Reset()
		return invoker.TakeFlops()
	}
	once() // sizes the arena
	once()
	return once, size
}
