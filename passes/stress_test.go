package passes_test

import (
	"flag"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/internal/testing/conformance"
	"github.com/kfrt/kfrt/passes"
	"github.com/kfrt/kfrt/tensor"
)

var stressTrials = flag.Int("stress.trials", 8, "how many hostile variants of each example are drawn")

// stress makes the values and the sizes of an example hostile. Two with one seed draw the same.
type stress struct {
	random *rand.Rand
	// sizes maps the example's sizes to those that stand in for them.
	sizes map[int]int
	// hasNaN puts a NaN in each input. Otherwise inputs and weights get offsets and scales.
	hasNaN bool
	// jitter, unless nil, moves every value by a few roundings. How far results then move is their uncertainty.
	jitter *rand.Rand
}

func newStress(seed uint64, jitter *rand.Rand) *stress {
	s := &stress{random: rand.New(rand.NewPCG(seed, 0)), hasNaN: seed%4 == 0, jitter: jitter}
	if seed%4 == 1 {
		s.sizes = map[int]int{}
	}
	return s
}

func oneOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// resize returns a size that may be empty or too small, and what the passes are told of it.
func (s *stress) resize(size, told int) (int, int) {
	if s.sizes == nil || size == 1 {
		return size, told
	}
	if _, isDrawn := s.sizes[size]; !isDrawn {
		s.sizes[size] = oneOf(s.random, 0, 1, 2, size)
	}
	return s.sizes[size], oneOf(s.random, -1, s.sizes[size])
}

func (s *stress) spoilInput(t *tensor.Tensor) *tensor.Tensor {
	switch {
	case s == nil || s.sizes != nil:
	case s.hasNaN:
		tensor.Flat[float32](t)[s.random.IntN(t.Len())] = float32(math.NaN())
	default:
		s.transform(t, oneOf[float32](s.random, 1, 1, 1e-15, 1e6, 1e15), oneOf[float32](s.random, 0, 0, 1e3, -1e6))
	}
	return t
}

func (s *stress) spoilWeights(t *tensor.Tensor) *tensor.Tensor {
	if s != nil && s.sizes == nil && !s.hasNaN {
		s.transform(t, oneOf[float32](s.random, 1, 1, 1, 1e-20, 1e6, 1e20), 0)
	}
	return t
}

func (s *stress) transform(t *tensor.Tensor, scale, offset float32) {
	const fewRoundings = 0x1p-20
	for i, x := range tensor.Flat[float32](t) {
		x = x*scale + offset
		if s.jitter != nil {
			x *= 1 + fewRoundings*(2*s.jitter.Float32()-1)
		}
		tensor.Flat[float32](t)[i] = x
	}
}

// checkUnderStress compares hostile variants of an example, optimised and not.
func checkUnderStress(t *testing.T, e example) {
	build := func(seed uint64, jitter *rand.Rand) (*model, *graph.Function) {
		m := newModel(t)
		m.stress = newStress(seed, jitter)
		m.result(e.write(m))
		return m, m.build()
	}
	for seed := range uint64(*stressTrials) {
		m, original := build(seed, nil)
		f := original.Clone()
		config := m.config(t, f)
		config.Environment.ExactMath = m.stress.hasNaN && strings.Contains(e.want, "MaxPool") // The manual states this difference.
		require.NoError(t, passes.Default().Scheduled().Run(background, f, config))
		want, wantErr := m.call(t, original)
		got, err := m.call(t, f)
		require.Equal(t, wantErr == nil, err == nil, "seed %d, inputs %v\nbefore: %v\nafter: %v\n%v", seed, m.shapes, wantErr, err, f)
		if err != nil {
			continue
		}
		last := len(want) - 1
		uncertainty := 0.0
		for run := range uint64(4) {
			moved, g := build(seed, rand.New(rand.NewPCG(run, 1)))
			results, err := moved.call(t, g)
			require.NoError(t, err)
			uncertainty = max(uncertainty, distance(results[last], want[last], m.stress.hasNaN))
		}
		if !math.IsNaN(uncertainty) && !math.IsInf(uncertainty, 0) { // Otherwise the graph itself overflows.
			tolerance := conformance.Tolerance{Relative: 1e-4, Absolute: 1e-4 + 4*uncertainty}
			require.NoError(t, conformance.Compare(got[last], want[last], tolerance), "seed %d of\n%v", seed, f)
		}
	}
}

// distance returns the largest difference between the elements of two tensors.
func distance(a, b *tensor.Tensor, skipsNaN bool) (largest float64) {
	if a.DType() != tensor.Float32 {
		return 0
	}
	for i, x := range tensor.Flat[float32](a) {
		if difference := math.Abs(float64(x) - float64(tensor.Flat[float32](b)[i])); !skipsNaN || !math.IsNaN(difference) {
			largest = max(largest, difference)
		}
	}
	return largest
}
