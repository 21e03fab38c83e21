//go:build (linux || darwin) && (amd64 || arm64)

package libtensorflow_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/aligned"
	"github.com/kfrt/kfrt/internal/testing/conformance"
	"github.com/kfrt/kfrt/libtensorflow"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func TestOpenAMissingLibrary(t *testing.T) {
	path := filepath.Join(t.TempDir(), "libtensorflow.so")
	_, err := libtensorflow.Open(path, libtensorflow.Options{})
	require.ErrorIs(t, err, status.NotFound)
	require.ErrorContains(t, err, path)
}

func TestEveryKindOfAttributeAndOutput(t *testing.T) {
	env := foreignEnvironment(t, tensorFlow(t))
	long := strings.Repeat("long ", 10)
	inputs := func(list ...*tensor.Tensor) []*tensor.Tensor { return list }
	floats := tensor.Vector[float32](-2, 0, 4)
	for op, test := range map[string]struct {
		attrs        opmeta.Attrs
		inputs, want []*tensor.Tensor
	}{
		"LeakyRelu": {attrs("alpha", 0.25), inputs(floats), inputs(tensor.Vector[float32](-0.5, 0, 4))},
		"Bucketize": {attrs("T", tensor.Float32, "boundaries", []float32{-1, 1}), inputs(floats), inputs(tensor.Vector[int32](0, 1, 2))},
		"Cumsum": {attrs("T", tensor.Float32, "reverse", true), inputs(floats, tensor.Scalar[int32](0)),
			inputs(tensor.Vector[float32](2, 4, 4))},
		"Squeeze": {attrs("T", tensor.Bool, "squeeze_dims", []int{0}), inputs(tensor.Vector(true)), inputs(tensor.Scalar(true))},
		"StringJoin": {attrs("N", 2, "separator", "\x00"), inputs(tensor.Vector("", long), tensor.Scalar("b")),
			inputs(tensor.Vector("\x00b", long+"\x00b"))},
		"Unpack": {attrs("T", tensor.String, "num", 2), inputs(tensor.Vector("a", long)), inputs(tensor.Scalar("a"), tensor.Scalar(long))},
		"IdentityN": {attrs("T", []tensor.DType{tensor.String, tensor.Int64}), inputs(tensor.Vector[string](), tensor.Vector[int64]()),
			inputs(tensor.Vector[string](), tensor.Vector[int64]())},
		"EnsureShape": {attrs("T", tensor.Float32, "shape", tensor.Partial(-1)), inputs(floats), inputs(floats)},
		"Const":       {attrs("dtype", tensor.Float32, "value", floats), nil, inputs(floats)},
		"NoOp":        {nil, nil, nil},
	} {
		t.Run(op, func(t *testing.T) {
			got, err := execute(env, op, test.attrs, test.inputs...)
			require.NoError(t, err)
			require.Len(t, got, len(test.want))
			for i, want := range test.want {
				require.NoError(t, conformance.Compare(got[i], want, conformance.Tolerance{}))
			}
		})
	}
}

func TestErrorsKeepTheirCodes(t *testing.T) {
	env := foreignEnvironment(t, tensorFlow(t))
	_, err := execute(env, "StringToNumber", nil, tensor.Scalar("\x1b[2J"))
	require.ErrorIs(t, err, status.InvalidArgument)
	require.ErrorContains(t, err, `op "StringToNumber"`)
	require.NotContains(t, err.Error(), "\x1b")
}

func TestAVariantStaysOnItsSide(t *testing.T) {
	env := foreignEnvironment(t, tensorFlow(t))
	kernel, err := env.NewKernel(fallback.Node{Op: "OptionalNone"})
	require.NoError(t, err)
	optional, err := invoke(env, kernel)
	require.NoError(t, err)
	defer optional[0].Release()

	hasValue, err := execute(env, "OptionalHasValue", nil, optional[0])
	require.NoError(t, err)
	require.Equal(t, []bool{false}, tensor.Flat[bool](hasValue[0]))
	_, err = fallback.Dense(optional[0], tensor.Variant)
	require.ErrorContains(t, err, "a variant cannot cross")
}

func TestOpsThatReachOutNeedPermission(t *testing.T) {
	tf := tensorFlow(t)
	kernels := foreignEnvironment(t, tf).Kernels
	for _, op := range strings.Fields(`ReadFile WriteFile MatchingFiles SaveV2 RestoreV2 ImmutableConst PrintV2 DebugIdentity
		TFRecordDataset GenerateVocabRemapping DecodeProtoV2 PyFunc PyFuncStateless EagerPyFunc Send Recv _Send RemoteCall
		CollectiveReduce PartitionedCall Abort FixedUnigramCandidateSampler`) {
		require.True(t, tf.Withholds(op), op)
		require.ErrorIs(t, kernels.Check(op, nil), status.NotFound)
		_, err := tf.NewOp(op, nil)
		require.ErrorIs(t, err, status.PermissionDenied)
	}
	require.True(t, kernels.IsForeign("RandomGamma", nil))

	permissive, err := libtensorflow.Open(libraryPath(t), libtensorflow.Options{Allow: []string{"ReadFile", "PartitionedCall", "VarHandleOp"}})
	require.NoError(t, err)
	env, file := foreignEnvironment(t, permissive), filepath.Join(t.TempDir(), "note")
	require.NoError(t, os.WriteFile(file, []byte("text"), 0o600))
	content, err := execute(env, "ReadFile", nil, tensor.Scalar(file))
	require.NoError(t, err)
	require.Equal(t, []string{"text"}, tensor.Flat[string](content[0]))

	none := []tensor.DType{}
	_, err = execute(env, "PartitionedCall", attrs("Tin", none, "Tout", none, "f", opmeta.Func{Name: "Absent"}))
	require.ErrorContains(t, err, "Absent", "a function attribute arrives, though functions do not")
	_, err = execute(env, "VarHandleOp", attrs("dtype", tensor.Float32, "shape", tensor.Shape{}))
	require.ErrorContains(t, err, "a resource cannot cross")

	_, err = libtensorflow.Open(libraryPath(t), libtensorflow.Options{Allow: []string{"ReadFiles"}})
	require.ErrorIs(t, err, status.NotFound)
}

func TestCustomOps(t *testing.T) {
	library := libraryPath(t)
	compiler, err := exec.LookPath("cc")
	if err != nil {
		t.Skip("skipped without a C compiler")
	}
	custom := filepath.Join(t.TempDir(), "custom_op.so")
	_, err = libtensorflow.Open(library, libtensorflow.Options{CustomOps: []string{custom}})
	require.ErrorIs(t, err, status.NotFound)

	framework := strings.Replace(library, "libtensorflow.", "libtensorflow_framework.", 1)
	output, err := exec.Command(compiler, "-shared", "-fPIC", "-o", custom, "testdata/custom_op.c", framework).CombinedOutput()
	require.NoError(t, err, "%s", output)
	tf, err := libtensorflow.Open(library, libtensorflow.Options{CustomOps: []string{custom}})
	require.NoError(t, err)
	echoed, err := execute(foreignEnvironment(t, tf), "EchoInC", nil, tensor.Vector[int32](7, 8))
	require.NoError(t, err)
	require.Equal(t, []int32{7, 8}, tensor.Flat[int32](echoed[0]))
}

// BenchmarkOneOp gives the cost of an op that falls back, with both conversions, beside that of its Go kernel.
func BenchmarkOneOp(b *testing.B) {
	envs := map[string]*fallback.Environment{"go": goEnvironment(b), "libtensorflow": foreignEnvironment(b, tensorFlow(b))}
	for _, size := range []int{1, 1 << 16} {
		for _, name := range []string{"go", "libtensorflow"} {
			b.Run(fmt.Sprintf("%d/%s", size, name), func(b *testing.B) {
				kernel, err := envs[name].NewKernel(fallback.Node{Op: "AddV2", Attrs: attrs("T", tensor.Float32)})
				require.NoError(b, err)
				x := tensor.Vector(aligned.Floats(size)...)
				for b.Loop() {
					require.NoError(b, callAndRead(envs[name], kernel, tensor.Float32, x, x))
				}
			})
		}
	}
}

func callAndRead(env *fallback.Environment, kernel *fallback.Kernel, dtype tensor.DType, inputs ...*tensor.Tensor) error {
	outputs, err := invoke(env, kernel, inputs...)
	if err != nil {
		return err
	}
	dense, err := fallback.Dense(outputs[0], dtype)
	outputs[0].Release()
	dense.Release()
	return err
}
