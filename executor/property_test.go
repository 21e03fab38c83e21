package executor_test

import (
	"context"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kfrt/kfrt/executor"
	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// impatient is a context that ends after it has been asked a number of times, which stops an endless loop.
type impatient struct {
	context.Context
	checks int
}

func (c *impatient) Err() error {
	if c.checks--; c.checks < 0 {
		return context.Canceled
	}
	return nil
}

// miswire makes one random change to a node's edges or op.
func miswire(f *graph.Function, random *rand.Rand) {
	var nodes []*graph.Node
	for _, n := range f.Nodes() {
		if n.NumOutputs() > 0 {
			nodes = append(nodes, n)
		}
	}
	n, other := nodes[random.IntN(len(nodes))], nodes[random.IntN(len(nodes))]
	switch change := random.IntN(4); {
	case n.NumInputs() == 0:
	case change == 0:
		n.AddControlInputs(other)
	case change == 1 && n.NumInputs() == 1:
		op := []string{"Enter", "Exit", "NextIteration", "Neg"}[random.IntN(4)]
		n.Rewrite(op, opmeta.Attrs{"frame_name": opmeta.Value("loop"), "is_constant": opmeta.Value(random.IntN(2) == 0)}, n.Input(0))
	default:
		n.SetInput(random.IntN(n.NumInputs()), other.Output(random.IntN(other.NumOutputs())))
	}
}

func TestMiswiredFramesAreRefusedOrRunRepeatablyAndLeakNothing(t *testing.T) {
	r, random, ran := newRig(t, 1, executor.Options{}), rand.New(rand.NewPCG(1, 2)), 0
	sound := r.function("f", 2, func(b graph.Builder, args ...graph.Output) []graph.Output {
		return list(b.Op("Neg", frameCountdown(b, args[0], b.Op("Abs", args[1]), b.Op("Square", args[1]))))
	})
	for range 3000 {
		f := sound.Clone()
		for range 1 + random.IntN(3) {
			miswire(f, random)
		}
		program, err := r.Compile(f)
		if err != nil {
			require.Contains(t, []status.Code{status.InvalidArgument, status.Unimplemented}, status.CodeOf(err), "%v", f)
			continue
		}
		ran++
		runner, results := r.NewRunner(), make([]*tensor.Tensor, 1)
		outcome := func() any {
			if err := runner.Run(&impatient{t.Context(), 200}, program, []*tensor.Tensor{scalar(3), filled(2)}, results); err != nil {
				require.NotErrorIs(t, err, status.Internal, "%v", f)
				return err.Error()
			}
			defer results[0].Release()
			return results[0].At(0)
		}
		first, second := outcome(), outcome()
		require.Equal(t, first, second, "%v", f)
		require.Zero(t, r.env.Host.Allocator().Stats().LentBytes, "%v", f)
	}
	assert.Greater(t, ran, 300)
}
