package conformance

import (
	"io/fs"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/hostctx"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
	"github.com/kfrt/kfrt/tfpb"
)

// Ops runs the suites of the named ops or, with no names, of every op that the test binary links.
//
// Each case runs on every instruction set, with one thread and with two. With one, kernels may
// overwrite their inputs; with two, the inputs are shared, and are also offered at construction as
// constants. Fresh buffers are filled with garbage, and all of them must come back. A case that needs
// an op of a family that is not linked is skipped: the root package's test runs them all.
func Ops(t *testing.T, names ...string) {
	t.Helper()
	if len(names) == 0 {
		names = fallback.Default().Ops()
	}
	paths := slices.DeleteFunc(Suites(t, "ops"), func(path string) bool { return !slices.Contains(names, suiteName(path)) })
	var runners []Runner
	for _, isa := range hostctx.ISAs() {
		for threads := 1; threads <= 2; threads++ {
			host, err := hostctx.New(hostctx.Options{ISA: isa, Threads: threads})
			require.NoError(t, err)
			t.Cleanup(func() { require.NoError(t, host.Close()) })
			runners = append(runners, kernelRunner(host))
		}
	}
	Run(t, paths, runners...)
}

func kernelRunner(host *hostctx.Host) Runner {
	return func(t *testing.T, c Case, inputs Tensors) (Tensors, error) {
		t.Logf("on %s with %d threads", host.ISA(), host.Threads())
		env := &fallback.Environment{Host: host, Ops: opmeta.NewRegistry(opmeta.Default()), Kernels: fallback.NewRegistry(fallback.Default())}
		lendCast(t, env)
		memory := new(JunkAllocator)
		run := newInterpreter(t, c.graph(t), env, memory, inputs)
		run.sharesInputs = host.Threads() > 1
		outputs, err := run.fetch(c.Outputs)
		if run.unlinked != "" {
			t.Skipf("the case needs op %s, which this test does not link", run.unlinked)
		}
		if !run.keepsState {
			require.Zero(t, memory.Lent(), "buffers were not released")
		}
		return outputs, err
	}
}

func (c Case) graph(t *testing.T) *tfpb.GraphDef {
	data, err := fs.ReadFile(c.FS, c.Model)
	require.NoError(t, err)
	graph := new(tfpb.GraphDef)
	require.NoError(t, proto.Unmarshal(data, graph))
	return graph
}

// lendCast gives a family that does not link Cast enough of it to run its bfloat16 cases,
// whose values enter and leave the graph as float32.
func lendCast(t *testing.T, env *fallback.Environment) {
	if _, linked := opmeta.Lookup("Cast"); linked {
		return
	}
	require.NoError(t, env.Ops.Register(opmeta.Op("Cast").Input("x: SrcT").Output("y: DstT").Attr("SrcT: type", "DstT: type")))
	from, to := tensor.Float32, tensor.BFloat16
	for _, kernel := range []fallback.ComputeFunc{castKernel(tensor.BF16From), castKernel(tensor.BF16.Float32)} {
		require.NoError(t, env.Kernels.Register("Cast", fallback.FactoryOf(kernel),
			fallback.TypeConstraint("SrcT", from), fallback.TypeConstraint("DstT", to)))
		from, to = to, from
	}
}

func castKernel[From, To any](convert func(From) To) fallback.ComputeFunc {
	return func(ctx *fallback.OpKernelContext) error {
		out, err := ctx.AllocateOutput(0, ctx.Input(0).Shape())
		if err != nil {
			return err
		}
		for i, x := range tensor.Flat[From](ctx.Input(0)) {
			tensor.Flat[To](out)[i] = convert(x)
		}
		return nil
	}
}

// isUnlinked reports whether err says that an op belongs to a family that the test does not link.
func isUnlinked(err error, op string) bool {
	return status.CodeOf(err) == status.NotFound && len(fallback.Default().Kernels(op)) == 0
}
