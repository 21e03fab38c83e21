//go:build linux

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kfrt/kfrt/serving"
	"github.com/kfrt/kfrt/serving/server"
	"github.com/kfrt/kfrt/tensor"
)

func TestOnlyRightAnswersAreMeasured(t *testing.T) {
	const graph = `
		node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
		node { name: "y" op: "Neg" input: "x" attr { key: "T" value { type: DT_FLOAT } } }`
	path := filepath.Join(t.TempDir(), "negate.pbtxt")
	require.NoError(t, os.WriteFile(path, []byte(graph), 0o600))
	running, err := server.Start(t.Context(), server.Config{
		Models: []serving.Model{{Name: "m", BasePath: path}}, RESTAddress: "127.0.0.1:0", GRPCAddress: "127.0.0.1:0",
	})
	require.NoError(t, err)
	t.Cleanup(func() { _ = running.Shutdown(t.Context()) }) // That context has ended, so nothing is waited for.
	p := &process{rest: running.RESTAddress(), grpc: running.GRPCAddress(), cmd: &exec.Cmd{Process: &os.Process{Pid: os.Getpid()}}}

	right := sample{names: []string{"x:0"}, inputs: []*tensor.Tensor{tensor.Vector[float32](1, 2)}, want: []float32{-1, -2}}
	wrong := right
	wrong.want = []float32{-1, 2}
	b := new(bench) // With no duration, each client calls once in each round.
	for _, form := range []protocol{overGRPC, binaryREST, jsonREST, jsonInputs} {
		r := networkRow("negate", p, form, 2, []sample{right})
		require.NoError(t, b.measure([]*row{r}))
		assert.EqualValues(t, 2*rounds, r.calls, "the warm-up does not count")
		assert.ErrorContains(t, b.measure([]*row{networkRow("negate", p, form, 1, []sample{wrong})}), "value 1 of the answer")
	}
}
