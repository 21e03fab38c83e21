package shapes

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
	"github.com/kfrt/kfrt/internal/conformance"
	_ "github.com/kfrt/kfrt/kernels"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/savedmodel"
	"github.com/kfrt/kfrt/tensor"
)

func solverFor(f *graph.Function) *Solver {
	return NewSolver(func(ref opmeta.Func) *graph.Function {
		instance, _ := f.Library().Instantiate(ref)
		return instance
	})
}

// witness holds the value that each symbol has in one run.
type witness map[Dim]int

func (w witness) check(t *testing.T, s *Solver, claim Dim, actual int) {
	if claim == Unknown {
		return
	}
	if known, ok := w[claim]; ok {
		require.Equal(t, known, actual, "one symbol has two values")
	}
	w[claim] = actual
	value := int(claim.number)
	for _, symbol := range s.products[claim.product] {
		factor, ok := w[Dim{1, symbol}]
		if !ok {
			return
		}
		value *= factor
	}
	require.Equal(t, actual, value)
}

// checkFacts compares the facts of f's results with their values. Arguments are described in full,
// or else only by their ranks and, if they are short lists of integers, their values.
func checkFacts(t *testing.T, f *graph.Function, arguments, results []*tensor.Tensor, inFull bool) {
	s, seen := solverFor(f), witness{}
	args := make([]Fact, len(arguments))
	for i, argument := range arguments {
		if args[i] = constantFact(argument); !inFull && args[i].Values == nil {
			args[i] = s.Declare(tensor.Partial(slices.Repeat([]int{-1}, argument.Rank())...))
		}
		for axis, d := range args[i].Dims {
			seen.check(t, s, d, argument.Dim(axis))
		}
	}
	for i, fact := range s.results(f, args) {
		if results == nil || !fact.Ranked {
			continue
		}
		require.Equal(t, results[i].Rank(), fact.Rank())
		for axis, d := range fact.Dims {
			seen.check(t, s, d, results[i].Dim(axis))
		}
		if fact.Values != nil {
			values, _ := Ints(results[i])
			require.Len(t, fact.Values, len(values))
			for j, value := range values {
				seen.check(t, s, fact.Values[j], value)
			}
		}
	}
}

// TestFactsHoldOfTheConformanceCases runs each case of an op that has a rule, and of control flow.
// Cases that fail check that a rule survives bad shapes and attributes.
func TestFactsHoldOfTheConformanceCases(t *testing.T) {
	host, err := hostctx.New(hostctx.Options{Threads: 1})
	require.NoError(t, err)
	defer host.Close()
	suites := slices.DeleteFunc(conformance.Suites(t, "ops"), func(path string) bool {
		op := strings.TrimSuffix(filepath.Base(path), ".zip")
		return rules[op] == nil && listRules[op] == nil || slices.Contains(UnaryOps[1:], op)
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

func TestProductsOfSymbolsCancel(t *testing.T) {
	s := NewSolver(nil)
	batch, length := s.fresh(), s.fresh()
	whole := s.Product(batch, Known(6), length)
	assert.Equal(t, s.Product(Known(2), length, Known(3), batch), whole)
	assert.Equal(t, s.Product(length, Known(2)), s.quotient(whole, s.Product(batch, Known(3))))
	assert.Equal(t, Unknown, s.quotient(whole, Known(4)))
	assert.Equal(t, Unknown, s.quotient(batch, length))
	assert.Equal(t, Unknown, s.Product(Known(1<<30), Known(1<<30), Known(1<<30)))
	assert.Equal(t, Unknown, s.Product(batch, Known(-1)), "a symbol never stands for a negative number")
}

func TestBroadcastingTwiceChangesNothing(t *testing.T) {
	s := NewSolver(nil)
	a, b := shaped(s.fresh(), Known(1)), shaped(s.fresh(), Known(3))
	both := s.Broadcast(a, b)
	assert.False(t, both.SameShape(b), "either batch may be the one of size 1")
	assert.True(t, both.SameShape(s.Broadcast(b, both)))
}
