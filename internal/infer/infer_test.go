package infer_test

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kfrt/kfrt/executor"
	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/hostctx"
	"github.com/kfrt/kfrt/internal/infer"
	"github.com/kfrt/kfrt/internal/testing/conformance"
	_ "github.com/kfrt/kfrt/kernels"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/savedmodel"
	"github.com/kfrt/kfrt/tensor"
)

type program struct{ *graph.Library }

func (p program) Size() int { return 1 << 10 }

func (p program) Function(ref opmeta.Func) *graph.Function {
	instance, _ := p.Instantiate(ref)
	return instance
}

func solverFor(f *graph.Function) *infer.Solver { return infer.NewSolver(program{f.Library()}) }

// witness holds the value that each symbol has in one run.
type witness map[opmeta.Dim]int

func (w witness) check(t *testing.T, s *infer.Solver, claim opmeta.Dim, actual int) {
	if claim == opmeta.Unknown {
		return
	}
	if number, ok := claim.Value(); ok {
		require.Equal(t, actual, number)
		return
	}
	for other, value := range w {
		if ratio, ok := s.Quotient(claim, other).Value(); ok {
			require.Equal(t, actual, ratio*value, "%v is %d times %v", claim, ratio, other)
		}
		if rest, ok := w[s.Quotient(claim, other)]; ok {
			require.Equal(t, actual, rest*value, "%v is a product with %v", claim, other)
		}
	}
	w[claim] = actual
}

// checkFacts compares the facts of f's results with their values. Arguments are described in full,
// or else only by their ranks and, if they are short lists of integers, their values.
func checkFacts(t *testing.T, f *graph.Function, arguments, results []*tensor.Tensor, inFull bool) {
	s, seen := solverFor(f), witness{}
	args := make([]opmeta.Fact, len(arguments))
	for i, argument := range arguments {
		args[i] = opmeta.FactOfTensor(argument)
		if !inFull && args[i].Values == nil {
			args[i] = s.Settle(opmeta.OfRank(argument.Rank()))
		}
		for axis, d := range args[i].Dims {
			seen.check(t, s, d, argument.Dim(axis))
		}
	}
	for i, fact := range s.Results(f, args) {
		if results == nil || !fact.Ranked {
			continue
		}
		require.Equal(t, results[i].Rank(), fact.Rank())
		for axis, d := range fact.Dims {
			seen.check(t, s, d, results[i].Dim(axis))
		}
		if fact.Values != nil {
			values, _ := opmeta.IntsOf(results[i])
			require.Len(t, fact.Values, len(values))
			for j, value := range values {
				seen.check(t, s, fact.Values[j], value)
			}
		}
	}
}

// checkCosts makes sure that the cost of each node is a number, whatever its shapes.
func checkCosts(t *testing.T, f *graph.Function, arguments []*tensor.Tensor) {
	var args []opmeta.Fact
	for _, argument := range arguments {
		args = append(args, opmeta.FactOfTensor(argument))
	}
	table := solverFor(f).NewTable(args)
	for _, n := range f.Nodes() {
		cost, _ := table.Cost(n)
		require.GreaterOrEqual(t, cost.Operations, 0.0, n.Op())
		require.GreaterOrEqual(t, cost.Bytes, 0.0, n.Op())
	}
}

// TestFactsHoldOfTheConformanceCases runs each case of an op that has a rule, and of control flow.
// Cases that fail check that a rule survives bad shapes and attributes.
func TestFactsHoldOfTheConformanceCases(t *testing.T) {
	host, err := hostctx.New(hostctx.Options{Threads: 1})
	require.NoError(t, err)
	defer host.Close()
	suites := slices.DeleteFunc(conformance.Suites(t, "ops"), func(path string) bool {
		meta, ok := opmeta.Lookup(strings.TrimSuffix(filepath.Base(path), ".zip"))
		return ok && meta.Shapes == nil && meta.Cost == nil
	})
	checked := 0
	for _, path := range append(suites, conformance.Suites(t, "flow")...) {
		for _, c := range conformance.Read(t, path) {
			t.Run(filepath.Base(path)+"/"+c.Name, func(t *testing.T) {
				f, arguments := functionOf(t, c)
				if f == nil {
					return
				}
				var results []*tensor.Tensor
				if c.Error == "" {
					runs := executor.New(&fallback.Environment{Host: host}, executor.Options{})
					program, err := runs.Compile(f.Clone())
					require.NoError(t, err)
					results = make([]*tensor.Tensor, len(f.Rets))
					require.NoError(t, runs.NewRunner().Run(t.Context(), program, arguments, results))
					checked++
				}
				checkCosts(t, f, arguments)
				checkFacts(t, f, arguments, results, true)
				checkFacts(t, f, arguments, results, false)
			})
		}
	}
	assert.Positive(t, checked)
}

// functionOf returns nil for a case that is no well-formed GraphDef, which passes never see.
func functionOf(t *testing.T, c conformance.Case) (*graph.Function, []*tensor.Tensor) {
	model, err := savedmodel.OpenFS(c.FS, c.Model, c.Tags...)
	if err != nil || model.IsSavedModel {
		return nil, nil
	}
	g, err := graph.Import(model.Graph, graph.NewLibrary(nil, graph.Limits{}))
	if err != nil {
		return nil, nil
	}
	inputs := c.Inputs(t)
	feeds := slices.Sorted(maps.Keys(inputs))
	f, err := g.Prune("Case", feeds, c.Outputs, nil)
	if err != nil || f.Verify() != nil {
		return nil, nil
	}
	arguments := make([]*tensor.Tensor, len(feeds))
	for i, feed := range feeds {
		arguments[i] = inputs[feed]
	}
	return f, arguments
}
