//go:build (linux || darwin) && (amd64 || arm64)

package libtensorflow_test

import (
	"cmp"
	"context"
	"os"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kfrt/kfrt/async"
	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/hostctx"
	_ "github.com/kfrt/kfrt/kernels"
	"github.com/kfrt/kfrt/libtensorflow"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/tensor"
)

func libraryPath(t testing.TB) string {
	path := os.Getenv("KFRT_LIBTENSORFLOW")
	if path == "" {
		t.Skip("skipped without TensorFlow's C library: set KFRT_LIBTENSORFLOW to its path, or run make test-libtensorflow")
	}
	return path
}

var openShared = sync.OnceValues(func() (*libtensorflow.Runtime, error) {
	return libtensorflow.Open(os.Getenv("KFRT_LIBTENSORFLOW"), libtensorflow.Options{})
})

func tensorFlow(t testing.TB) *libtensorflow.Runtime {
	libraryPath(t)
	tf, err := openShared()
	require.NoError(t, err)
	return tf
}

func goEnvironment(t testing.TB) *fallback.Environment {
	host, err := hostctx.New(hostctx.Options{})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, host.Close()) })
	return &fallback.Environment{Host: host}
}

// foreignEnvironment has no Go kernel, so every op runs on tf.
func foreignEnvironment(t testing.TB, tf *libtensorflow.Runtime) *fallback.Environment {
	env := goEnvironment(t)
	env.Ops, env.Kernels = fallback.WithForeignRuntime(tf, opmeta.NewRegistry(nil), fallback.NewRegistry(nil))
	return env
}

// attrs takes pairs of name and value.
func attrs(pairs ...any) opmeta.Attrs {
	all := opmeta.Attrs{}
	for i := 0; i < len(pairs); i += 2 {
		all.Set(pairs[i].(string), pairs[i+1])
	}
	return all
}

// invoke runs a kernel. Its outputs may be stand-ins, and are the caller's to release.
func invoke(env *fallback.Environment, kernel *fallback.Kernel, inputs ...*tensor.Tensor) ([]*tensor.Tensor, error) {
	arguments := make([]async.Value[*tensor.Tensor], len(inputs))
	for i, input := range inputs {
		arguments[i] = async.Ready(input)
	}
	results, finished := env.Run(context.Background(), kernel, arguments...)
	if _, err := finished.Await(context.Background()); err != nil {
		return nil, err
	}
	outputs := make([]*tensor.Tensor, len(results))
	for i, result := range results {
		outputs[i], _ = result.Get()
	}
	return outputs, nil
}

// execute runs one op, and returns plain copies of its outputs.
func execute(env *fallback.Environment, op string, attrs opmeta.Attrs, inputs ...*tensor.Tensor) ([]*tensor.Tensor, error) {
	kernel, err := env.NewKernel(fallback.Node{Name: "node", Op: op, Attrs: attrs})
	if err != nil {
		return nil, err
	}
	outputs, err := invoke(env, kernel, inputs...)
	if err != nil {
		return nil, err
	}
	meta, _ := cmp.Or(env.Ops, opmeta.Default()).Lookup(op)
	dtypes, _ := meta.OutputTypes(attrs) // The kernel was made from the same.
	for i, output := range outputs {
		dense, err := fallback.Dense(output, dtypes[i])
		output.Release()
		if err != nil {
			return nil, err
		}
		outputs[i] = dense.Clone()
		dense.Release()
	}
	return outputs, nil
}
