package engine_test

import (
	"context"
	"io/fs"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/kfrt/kfrt/engine"
	"github.com/kfrt/kfrt/internal/testing/conformance"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tfpb"
)

// damage makes one node of a graph or of its functions wrong, with parts of another.
func damage(def *tfpb.GraphDef, random *rand.Rand) {
	nodes := def.GetNode()
	if functions := def.GetLibrary().GetFunction(); len(functions) > 0 && random.IntN(2) == 0 {
		nodes = functions[random.IntN(len(functions))].GetNodeDef()
	}
	if len(nodes) == 0 {
		return
	}
	n, other := nodes[random.IntN(len(nodes))], nodes[random.IntN(len(nodes))]
	pick := func(names []string) string { return names[random.IntN(len(names))] }
	attrs, otherAttrs := slices.Sorted(maps.Keys(n.GetAttr())), slices.Sorted(maps.Keys(other.GetAttr()))
	switch change := random.IntN(8); {
	case change == 0:
		n.Op = other.GetOp()
	case change == 1 && len(attrs) > 0:
		delete(n.Attr, pick(attrs))
	case change == 2 && len(attrs) > 0 && len(otherAttrs) > 0:
		n.Attr[pick(attrs)] = other.Attr[pick(otherAttrs)]
	case change == 3 && len(n.GetInput()) > 0:
		n.Input = n.Input[1:]
	case change > 4 && len(n.GetInput()) > 0 && len(other.GetInput()) > 0:
		n.Input[random.IntN(len(n.Input))] = pick(other.Input)
	default:
		n.Input = append(n.Input, "^"+other.GetName())
	}
}

func TestDamagedGraphsNeverCauseAnInternalError(t *testing.T) {
	const trialsPerSuite = 12
	random := rand.New(rand.NewPCG(3, 4))
	pipelines := []engine.Option{engine.WithoutOptimization(), engine.WithPasses(""), engine.WithPasses("lower-functional-ops")}
	for _, path := range conformance.Suites(t, "flow") {
		cases := conformance.Read(t, path)
		for trial := range trialsPerSuite {
			c, def := cases[random.IntN(len(cases))], new(tfpb.GraphDef)
			data, err := fs.ReadFile(c.FS, c.Model)
			require.NoError(t, err)
			if len(data) > 50_000 || proto.Unmarshal(data, def) != nil { // Large, or text.
				continue
			}
			damage(def, random)
			data, err = proto.Marshal(def)
			require.NoError(t, err)
			model, err := engine.LoadFS(fstest.MapFS{"model.pb": {Data: data}}, "model.pb", engine.WithThreads(1), pipelines[trial%len(pipelines)])
			if err == nil {
				ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond) // A loop may have lost its end.
				_, err = model.Run(ctx, c.Inputs(t), c.Outputs...)
				cancel()
				require.NoError(t, model.Close())
			}
			require.NotContains(t, []status.Code{status.Internal, status.Unknown}, status.CodeOf(err), "%s, trial %d, %s: %v", path, trial, c.Name, err)
		}
	}
}
