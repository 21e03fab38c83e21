//go:build (linux || darwin) && (amd64 || arm64)

package libtensorflow_test

import (
	"flag"
	"fmt"
	"hash/crc32"
	"math"
	"math/cmplx"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/testing/conformance"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

var (
	seed      = flag.Uint64("seed", 1, "seed of the differential test")
	numTrials = flag.Int("trials", 20, "random calls of each op in the differential test")
)

// TestDifferential sends the same random calls through each Go kernel and through TensorFlow. Wherever
// TensorFlow has an answer, the kernel must give the same one, or refuse the call as Unimplemented.
func TestDifferential(t *testing.T) {
	offered := foreignEnvironment(t, tensorFlow(t)).Kernels
	ours, theirs := goEnvironment(t), newOracle(t)
	ours.Limits.TensorBytes = 1 << 20 // A random size can be huge.
	recorded, answers, ops := recordedTrials(t), 0, 0
	for _, op := range fallback.Default().Ops() {
		meta, _ := opmeta.Lookup(op)
		if !offered.IsForeign(op, nil) || !isComparable(meta) {
			continue
		}
		t.Run(op, func(t *testing.T) {
			g := generator{rand.New(rand.NewPCG(*seed, uint64(crc32.ChecksumIEEE([]byte(op))))), meta, ours}
			before, known := answers, exceptionsOf(op)
			for range *numTrials {
				tr, ok := g.next(recorded[op])
				if !ok || slices.ContainsFunc(known, func(e exception) bool { return e.applies(tr) }) {
					continue
				}
				isCompared, err := compare(ours, theirs, op, tr)
				if err != nil {
					t.Fatalf("%v\nseed %d: %s %v", err, *seed, op, tr)
				}
				if isCompared {
					answers++
				}
			}
			if answers == before {
				t.Skip("no call had an answer on both sides")
			}
			ops++
		})
	}
	t.Logf("compared %d answers of %d ops; TensorFlow aborted %d times", answers, ops, theirs.aborts)
	require.Positive(t, answers)
}

func (g generator) next(recorded []trial) (trial, bool) {
	if len(recorded) == 0 {
		return g.acceptedFromSignature()
	}
	tr := choose(g, recorded...)
	for range 1 + g.IntN(3) {
		tr = g.vary(tr)
	}
	return tr, true
}

// isComparable leaves out the ops whose answers are random, and those whose operands cannot cross.
func isComparable(op *opmeta.Meta) bool {
	return !op.IsStateful && !slices.ContainsFunc(slices.Concat(op.Inputs, op.Outputs), func(arg opmeta.Arg) bool {
		return arg.IsRef || arg.Type == tensor.Resource || arg.Type == tensor.Variant
	})
}

func compare(ours *fallback.Environment, theirs *oracle, op string, tr trial) (isCompared bool, err error) {
	got, err := execute(ours, op, tr.attrs, tr.inputs...)
	switch status.CodeOf(err) {
	case status.Internal:
		return false, err
	case status.Unimplemented, status.ResourceExhausted:
		return false, nil
	}
	want, isAnswered := theirs.ask(op, tr)
	switch isRefused := err != nil; {
	case !isAnswered: // Our kernels may accept more than TensorFlow's.
		return false, nil
	case isRefused && mayBeUnchecked(op, tr, want):
		return false, nil
	case isRefused:
		return false, fmt.Errorf("%w; TensorFlow answers %v", err, want)
	}
	for i := range want {
		if !isDefined(op, tr, i, got[i], want[i]) {
			continue
		}
		adoptUndefinedLevels(op, tr, got[i], want[i])
		if err := conformance.Compare(got[i], want[i], tolerance(tr, want[i])); err != nil {
			return false, fmt.Errorf("output %d: %w", i, err)
		}
		isCompared = true
	}
	return isCompared, nil
}

// tolerance is that of the recorded call, or else what rounding in the narrowest dtype involved explains.
func tolerance(tr trial, want *tensor.Tensor) conformance.Tolerance {
	byDType := map[tensor.DType]float64{tensor.BFloat16: 6e-2, tensor.Float16: 8e-3, tensor.Float32: 1e-4, tensor.Complex64: 1e-4}
	relative := max(1e-9, tr.tolerance.Relative, byDType[want.DType()])
	for _, input := range tr.inputs {
		relative = max(relative, byDType[input.DType()])
	}
	return conformance.Tolerance{Relative: relative, Absolute: max(tr.tolerance.Absolute, relative*largest(want))}
}

// magnitudes returns the absolute values in a tensor of floats or complex numbers.
func magnitudes(t *tensor.Tensor) (sizes []float64) {
	for i := range t.Len() {
		switch x := t.At(i).(type) {
		case float32:
			sizes = append(sizes, math.Abs(float64(x)))
		case float64:
			sizes = append(sizes, math.Abs(x))
		case complex64:
			sizes = append(sizes, cmplx.Abs(complex128(x)))
		case complex128:
			sizes = append(sizes, cmplx.Abs(x))
		}
	}
	return sizes
}

func isNotFinite(x float64) bool { return math.IsNaN(x) || math.IsInf(x, 0) }

func isFinite(t *tensor.Tensor) bool { return !slices.ContainsFunc(magnitudes(t), isNotFinite) }

// largest returns the largest finite magnitude.
func largest(t *tensor.Tensor) float64 {
	return slices.Max(append(slices.DeleteFunc(magnitudes(t), isNotFinite), 0))
}
