//go:build amd64 || arm64

package libtensorflow_test

import (
	"fmt"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/ebitengine/purego"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/aligned"
	"github.com/kfrt/kfrt/tensor"
)

type freeCounter struct{ frees atomic.Int64 }

func (c *freeCounter) Free(tensor.Buffer) { c.frees.Add(1) }

func lendBytes(t *testing.T, memory []byte) (*tensor.Tensor, *freeCounter) {
	owner := new(freeCounter)
	lent, err := tensor.Wrap(tensor.Uint8, tensor.Buffer{Bytes: memory, Owner: owner}, len(memory))
	require.NoError(t, err)
	return lent, owner
}

func TestAlignedMemoryCrossesBothWaysWithoutACopy(t *testing.T) {
	for name, keepsSource := range map[string]bool{"move": false, "share": true} {
		t.Run(name, func(t *testing.T) {
			memory := aligned.Bytes(1000)
			source, owner := lendBytes(t, memory)
			cross := fallback.MoveToRuntime
			if keepsSource {
				cross = fallback.ShareWithRuntime
			}
			foreign, err := cross(tensorFlow(t), source)
			require.NoError(t, err)
			back, err := foreign.Dense()
			require.NoError(t, err)
			require.Same(t, &memory[0], &back.Bytes()[0])
			require.False(t, back.IsExclusive(), "no kernel may overwrite it")

			foreign.Release()
			if keepsSource {
				source.Release()
			}
			require.Zero(t, owner.frees.Load())
			back.Release()
			require.EqualValues(t, 1, owner.frees.Load())
		})
	}
}

func TestAResultIsReadWhereTensorFlowPutIt(t *testing.T) {
	env := foreignEnvironment(t, tensorFlow(t))
	kernel, err := env.NewKernel(fallback.Node{Op: "Neg", Attrs: attrs("T", tensor.Float32)})
	require.NoError(t, err)
	input := aligned.Floats(100)
	input[0] = 3
	outputs, err := invoke(env, kernel, tensor.Vector(input...))
	require.NoError(t, err)
	var reads [2][]float32
	for i := range reads {
		dense, err := fallback.Dense(outputs[0], tensor.Float32)
		require.NoError(t, err)
		defer dense.Release()
		reads[i] = tensor.Flat[float32](dense)
	}
	outputs[0].Release()
	require.Same(t, &reads[0][0], &reads[1][0])
	require.Equal(t, []float32{3, -3}, []float32{input[0], reads[0][0]}, "TensorFlow does not write to what it borrows")
}

func TestUnalignedMemoryIsCopiedAndFreedAtOnce(t *testing.T) {
	memory := aligned.Bytes(4)[1:]
	copy(memory, "abc")
	source, owner := lendBytes(t, memory)
	foreign, err := fallback.MoveToRuntime(tensorFlow(t), source)
	require.NoError(t, err)
	defer foreign.Release()
	require.EqualValues(t, 1, owner.frees.Load())
	clear(memory)
	require.Equal(t, "RuntimeFallbackTensor dtype = uint8, shape = [3], values = [97, 98, 99]", foreign.String())
}

// heapBytes returns the bytes in use on Go's heap and on C's.
func heapBytes(t *testing.T) (goHeap, cHeap int) {
	libc, err := purego.Dlopen("libc.so.6", purego.RTLD_LAZY)
	require.NoError(t, err)
	var mallinfo func() struct{ Arena, _, _, _, Mapped, _, _, InUse, _, _ uint64 }
	purego.RegisterLibFunc(&mallinfo, libc, "mallinfo2")
	runtime.GC()
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	info := mallinfo()
	return int(stats.HeapAlloc), int(info.Mapped + info.InUse)
}

func TestMemoryIsFlatOverManyCalls(t *testing.T) {
	env := foreignEnvironment(t, tensorFlow(t))
	calls := []struct {
		op    string
		dtype tensor.DType
		input *tensor.Tensor
		fails bool
	}{
		{"Neg", tensor.Float32, tensor.Vector(aligned.Floats(256)...), false},
		{"Neg", tensor.Float32, tensor.Vector(aligned.Floats(3)[1:]...), false},
		{"StringUpper", tensor.String, tensor.Vector(strings.Repeat("long ", 20)), false},
		{"StringToNumber", tensor.Float32, tensor.Vector("no number"), true},
	}
	run := func(times int) {
		var group errgroup.Group
		for _, call := range calls {
			kernel, err := env.NewKernel(fallback.Node{Op: call.op, Attrs: attrs("T", call.dtype)})
			require.NoError(t, err)
			group.Go(func() error {
				for range times {
					if err := callAndRead(env, kernel, call.dtype, call.input); (err != nil) != call.fails {
						return fmt.Errorf("%s: %w", call.op, err)
					}
				}
				return nil
			})
		}
		require.NoError(t, group.Wait())
	}
	run(2_000)
	goBefore, cBefore := heapBytes(t)
	run(25_000)
	goAfter, cAfter := heapBytes(t)
	// Leaking the smallest object, in just one of the four kinds of call, would take 400 KB.
	const slack = 256 << 10
	require.Less(t, goAfter-goBefore, slack)
	require.Less(t, cAfter-cBefore, slack)
}
