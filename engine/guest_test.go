package engine_test

import (
	"context"
	"runtime"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/kfrt/kfrt/engine"
	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/kerneltest"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func TestNilArgumentsAreErrors(t *testing.T) {
	_, err := engine.Load("../examples/digits/model", nil)
	require.ErrorIs(t, err, status.InvalidArgument)
	_, err = engine.LoadFS(nil, "model")
	require.ErrorIs(t, err, status.InvalidArgument)

	var none context.Context
	model, err := engine.Load("../examples/digits/model", engine.WithLoadContext(none))
	require.NoError(t, err)
	defer model.Close()
	_, err = model.Run(none, nil)
	require.ErrorIs(t, err, status.InvalidArgument)
}

// heavyGraph is a GraphDef that adds 16 MiB of weights to x.
func heavyGraph(t *testing.T) fstest.MapFS {
	b := graph.NewBuilder("Heavy", nil)
	b.Return("y", b.Op("AddV2", b.Arg("x", tensor.Float32), b.Const(kerneltest.Random[float32](1, 2048, 2048))))
	f, err := b.Build()
	require.NoError(t, err)
	def, err := f.GraphDef()
	require.NoError(t, err)
	data, err := proto.Marshal(def)
	require.NoError(t, err)
	return fstest.MapFS{"heavy.pb": {Data: data}}
}

func TestCloseFreesTheWeightsOfAModelThatIsStillHeld(t *testing.T) {
	live := func() int64 {
		runtime.GC()
		runtime.GC()
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	files := heavyGraph(t)
	before := live()
	model, err := engine.LoadFS(files, "heavy.pb")
	require.NoError(t, err)
	callable, err := model.Bind("", nil, nil)
	require.NoError(t, err)
	require.Greater(t, live()-before, int64(8<<20))
	require.NoError(t, model.Close())
	require.Less(t, live()-before, int64(4<<20))
	runtime.KeepAlive(callable)
	runtime.KeepAlive(model)
	runtime.KeepAlive(files)
}

func TestLoadingForcesNoCollection(t *testing.T) {
	var before, after runtime.MemStats
	files := heavyGraph(t)
	runtime.ReadMemStats(&before)
	model, err := engine.LoadFS(files, "heavy.pb")
	require.NoError(t, err)
	_, err = model.Bind("", nil, nil)
	require.NoError(t, err)
	require.NoError(t, model.Close())
	runtime.ReadMemStats(&after)
	require.Equal(t, before.NumForcedGC, after.NumForcedGC)
}

func TestAnInterruptedCompilationStartsAgain(t *testing.T) {
	model, err := engine.LoadFS(heavyGraph(t), "heavy.pb")
	require.NoError(t, err)
	defer model.Close()
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = model.BindContext(ended, "", nil, nil)
	require.ErrorIs(t, err, status.Cancelled)
	_, err = model.BindContext(t.Context(), "", nil, nil)
	require.NoError(t, err)
}
