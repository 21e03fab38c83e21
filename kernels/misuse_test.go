package kernels_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"hash/crc32"
	"log/slog"
	"math/rand/v2"
	"runtime/metrics"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/hostctx"
	"github.com/kfrt/kfrt/internal/invoke"
	"github.com/kfrt/kfrt/internal/testing/conformance"
	"github.com/kfrt/kfrt/kerneltest"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/tensor"
)

var (
	misuseSeed  = flag.Uint64("misuse.seed", 1, "the seed of TestKernelsSurviveMisuse")
	misuseCalls = flag.Int("misuse.calls", 100, "how many wrong calls TestKernelsSurviveMisuse makes of each op")
)

const (
	// Under these limits no call has an excuse for being slow or for taking much memory.
	tensorLimit = 1 << 18
	imageLimit  = 1 << 16
	hugeHeap    = 128 << 20
	hang        = time.Minute
)

// TestKernelsSurviveMisuse spoils valid calls of every op: their ranks, sizes, values, dtypes and attributes.
// A kernel may answer or refuse, but must not panic, hang or take much more memory than the limits allow.
// The valid calls come from the conformance suites; for an op with none, they are guessed from its signature.
func TestKernelsSurviveMisuse(t *testing.T) {
	m := newMisuser(t, tensorLimit)
	destroyers := slices.DeleteFunc(fallback.Default().Ops(), func(op string) bool { return !destroys(op) })
	for _, op := range append(slices.DeleteFunc(fallback.Default().Ops(), destroys), destroyers...) {
		t.Run(op, func(t *testing.T) {
			m.reseed(op)
			for range *misuseCalls {
				var call conformance.Call
				if len(m.valid[op]) > 0 {
					call = m.spoil(pick(m.random, m.valid[op]...))
				} else {
					call = m.guess(op)
				}
				m.try(t, call)
			}
		})
	}
}

// destroys reports whether an op ends the life of a resource, which the other ops need first.
func destroys(op string) bool {
	return strings.Contains(op, "Close") || strings.HasPrefix(op, "Destroy")
}

// misuser makes wrong calls.
type misuser struct {
	env    *fallback.Environment
	random *rand.Rand
	valid  map[string][]conformance.Call
	// handles holds resources and variants that kernels have made, by the Go type of their value.
	handles map[string][]*tensor.Tensor
	// patience is the time from the start of a call to its deadline.
	patience time.Duration
}

func newMisuser(t *testing.T, tensorBytes int) *misuser {
	host, err := hostctx.New(hostctx.Options{Threads: 1, Logger: slog.New(slog.DiscardHandler)})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, host.Close()) })
	m := &misuser{
		env:      &fallback.Environment{Host: host, Limits: fallback.Limits{TensorBytes: tensorBytes, ImagePixels: imageLimit}},
		valid:    map[string][]conformance.Call{},
		handles:  map[string][]*tensor.Tensor{},
		patience: hang,
	}
	m.collectValidCalls(t)
	return m
}

// reseed makes the calls of one op independent of which others are tested.
func (m *misuser) reseed(name string) {
	m.random = rand.New(rand.NewPCG(*misuseSeed, uint64(crc32.ChecksumIEEE([]byte(name)))))
}

func (m *misuser) collectValidCalls(t *testing.T) {
	const mostElements = 4096
	calls := fusedCalls()
	calls = append(calls, onnxCalls()...)
	for _, path := range conformance.Suites(t, "ops") {
		for _, c := range conformance.Read(t, path) {
			if c.Error == "" {
				calls = append(calls, c.Calls(t, m.env.Host)...)
			}
		}
	}
	for _, call := range calls {
		if !slices.ContainsFunc(call.Inputs, func(input *tensor.Tensor) bool { return input.Len() > mostElements }) {
			m.valid[call.Op] = append(m.valid[call.Op], call)
		}
	}

	// Later rounds can use the lists, variables and tables that earlier ones made.
	const rounds, guesses, enough = 3, 500, 4
	unrecorded := slices.DeleteFunc(fallback.Default().Ops(), func(op string) bool { return len(m.valid[op]) > 0 || destroys(op) })
	m.reseed("")
	for round := range rounds {
		for _, op := range unrecorded {
			for i := 0; i < guesses && len(m.valid[op]) < (round+1)*enough; i++ {
				call := m.guess(op)
				if outputs, ok := m.try(t, call); ok {
					m.valid[op] = append(m.valid[op], call)
					m.keepHandles(outputs)
				}
			}
		}
	}
}

func (m *misuser) keepHandles(outputs []*tensor.Tensor) {
	for _, output := range outputs {
		if isHandle(output.DType()) && output.Len() == 1 {
			kind := fmt.Sprintf("%s %T", output.DType(), output.At(0))
			m.handles[kind] = append(m.handles[kind], output)
		}
	}
}

// try reports whether the kernel accepts a call, and fails the test if it misbehaves.
func (m *misuser) try(t *testing.T, call conformance.Call) (outputs []*tensor.Tensor, ok bool) {
	t.Helper()
	node := fallback.Node{Name: "misused", Op: call.Op, Attrs: call.Attrs}
	if m.random.IntN(2) == 0 {
		for _, input := range call.Inputs {
			if isHandle(input.DType()) {
				input = nil
			}
			node.Constants = append(node.Constants, input)
		}
	}
	// A kernel that hangs cannot be stopped, so the whole test ends.
	watchdog := time.AfterFunc(hang, func() { panic("a kernel hangs on " + describeCall(call)) })
	defer watchdog.Stop()
	before := heapAllocated()
	start := time.Now()
	outputs, err := m.run(node, call.Inputs)
	if late := time.Since(start) - m.patience; late > time.Second {
		t.Logf("%s ends %v after its deadline", describeCall(call), late)
	}
	if taken := heapAllocated() - before; taken > hugeHeap {
		t.Errorf("%s allocates %d MiB", describeCall(call), taken>>20)
	}
	if panicked := (*hostctx.PanicError)(nil); errors.As(err, &panicked) {
		t.Errorf("%s panics: %v\n%s", describeCall(call), panicked.Value, panicked.Stack)
	}
	return outputs, err == nil
}

func (m *misuser) run(node fallback.Node, inputs []*tensor.Tensor) ([]*tensor.Tensor, error) {
	kernel, err := m.env.NewKernel(node)
	if err != nil {
		return nil, err
	}
	outputs, finished := make([]*tensor.Tensor, kernel.NumOutputs()), make(chan error, 1)
	arguments := slices.Clone(inputs)
	for _, argument := range arguments {
		argument.Retain()
	}
	ctx, cancel := context.WithTimeout(context.Background(), m.patience)
	defer cancel()
	invoker := invoke.New(m.env.Host, m.env, m.env.Limits.WithDefaults().TensorBytes, nil)
	invoker.SetContext(ctx)
	invoker.Start((*invoke.Kernel)(kernel), arguments, outputs, func(err error) { finished <- err })
	return outputs, <-finished
}

func heapAllocated() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

func describeCall(call conformance.Call) string {
	return fmt.Sprintf("%s%.300s with %s", call.Op, fmt.Sprint(call.Inputs), call.Attrs)
}

func isHandle(dtype tensor.DType) bool { return dtype == tensor.Resource || dtype == tensor.Variant }

// fusedCalls returns valid calls of our own ops, which have no suites and are too particular to guess.
func fusedCalls() []conformance.Call {
	type attrs = map[string]any
	call := func(op string, values attrs, shapes ...tensor.Shape) conformance.Call {
		c := conformance.Call{Op: op, Attrs: opmeta.Attrs{}}
		for name, value := range values {
			c.Attrs.Set(name, value)
		}
		for _, shape := range shapes {
			c.Inputs = append(c.Inputs, kerneltest.Random[float32](1, shape...))
		}
		return c
	}
	ones, image, channels, heads := []int{1, 1, 1, 1}, tensor.Shape{1, 8, 8, 16}, tensor.Shape{16}, tensor.Shape{2, 5, 3, 8}
	return []conformance.Call{
		call("_KfrtConv2D", attrs{"strides": ones, "padding": "SAME", "num_residuals": 1, "input_shape": image},
			image, tensor.Shape{3, 3, 16, 16}, channels, channels, image),
		call("_KfrtPlacedConv2D", attrs{"strides": ones, "padding": "SAME", "num_wholes": 1, "first_channel": 4, "channels": 16},
			image, tensor.Shape{3, 3, 16, 8}, tensor.Shape{8}, tensor.Shape{8}, image),
		call("_KfrtPlace", attrs{"first_channel": 4, "channels": 16}, tensor.Shape{1, 8, 8, 5}, image),
		call("_KfrtDepthwiseConv2D", attrs{"strides": ones, "padding": "SAME"}, image, tensor.Shape{3, 3, 16, 1}, channels, channels),
		call("_KfrtExpandDepthwise", attrs{"strides": ones, "padding": "SAME"},
			image, tensor.Shape{3, 3, 16, 1}, channels, channels, tensor.Shape{1, 1, 16, 16}, channels, channels),
		call("_KfrtMatMul", attrs{"num_residuals": 1}, image, tensor.Shape{16, 16}, channels, channels, image),
		call("_KfrtAttention", attrs{"num_masks": 1}, heads, heads, heads, tensor.Shape{2, 1, 5, 5}),
		call("_KfrtAttention", attrs{"num_masks": 1, "num_appended": 1}, heads, heads, heads, tensor.Shape{2, 1, 5, 10}, heads, heads),
		call("_KfrtSqueezeExcite", attrs{"gate": "Sigmoid"}, image, tensor.Shape{16, 4}, tensor.Shape{4}, tensor.Shape{4, 16}, channels),
		call("_KfrtJoin", attrs{"Tparts": []tensor.DType{tensor.Float32}}, image, channels, channels),
		call("_KfrtDenseStack", attrs{"N": 1, "activations": []string{"Relu"}, "alphas": []float32{0}}, image, tensor.Shape{16, 16}, channels, channels),
		call("_KfrtLayerNorm", attrs{"epsilon": 0.1}, image, channels, channels),
		call("_KfrtScaleShift", attrs{"activation": "Relu"}, image, channels, channels),
		call("_KfrtRotate", attrs{"is_interleaved": false}, image),
		call("_KfrtLSTMCell", nil, tensor.Shape{2, 12}, tensor.Shape{2, 3}),
		call("_KfrtGRUCell", nil, tensor.Shape{2, 9}, tensor.Shape{2, 9}, tensor.Shape{2, 3}),
		call("_KfrtElementwise", attrs{"N": 2, "steps": []string{"Add", "Tanh"}, "operands": []int{0, 1, 2, -1}, "alphas": []float32{0, 0}},
			image, channels),
	}
}
