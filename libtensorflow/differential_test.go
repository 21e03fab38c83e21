//go:build (linux || darwin) && (amd64 || arm64)

package libtensorflow_test

import (
	"errors"
	"flag"
	"fmt"
	"hash/crc64"
	"math"
	"math/cmplx"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/conformance"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

var (
	seed      = flag.Uint64("seed", 1, "seed of the differential test")
	numTrials = flag.Int("trials", 20, "random calls of each op in the differential test")
	logTrials = flag.Bool("log-trials", false, "print each call before TensorFlow gets it, to find one that ends the process")
)

// TestDifferential sends the same random calls through each Go kernel and through TensorFlow. Wherever
// TensorFlow has an answer, the kernel must give the same one, or refuse the call as Unimplemented.
func TestDifferential(t *testing.T) {
	ours, theirs := goEnvironment(t), foreignEnvironment(t, tensorFlow(t))
	recorded, compared, ops := recordedTrials(t), 0, 0
	for _, op := range fallback.Default().Ops() {
		meta, _ := opmeta.Lookup(op)
		if !theirs.Kernels.IsForeign(op, nil) || !isComparable(meta) {
			continue
		}
		t.Run(op, func(t *testing.T) {
			g := generator{rand.New(rand.NewPCG(*seed, crc64.Checksum([]byte(op), crc64.MakeTable(crc64.ISO)))), meta, ours}
			before, known := compared, exceptionsOf(op)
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
					compared++
				}
			}
			if compared == before {
				t.Skip("no call had an answer on both sides")
			}
			ops++
		})
	}
	t.Logf("compared %d answers of %d ops", compared, ops)
}

func (g generator) next(recorded []trial) (trial, bool) {
	if len(recorded) == 0 {
		return g.fromSignature()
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

func compare(ours, theirs *fallback.Environment, op string, tr trial) (isCompared bool, err error) {
	got, ourErr := execute(ours, op, tr.attrs, tr.inputs...)
	if errors.Is(ourErr, status.Internal) {
		return false, ourErr
	}
	if errors.Is(ourErr, status.Unimplemented) || errors.Is(ourErr, status.ResourceExhausted) {
		return false, nil
	}
	// With nothing to compute, many of TensorFlow's kernels return before they check the call, or crash.
	if ourErr != nil && slices.ContainsFunc(tr.inputs, isEmpty) {
		return false, nil
	}
	if *logTrials {
		fmt.Println(op, tr, "\nkfrt:", ourErr)
	}
	want, theirErr := execute(theirs, op, tr.attrs, tr.inputs...)
	if theirErr != nil {
		return false, nil //nolint:nilerr // Our kernels may accept more than TensorFlow's.
	}
	if ourErr != nil && (slices.ContainsFunc(want, isEmpty) || uncheckedByTensorFlow.MatchString(op)) {
		return false, nil
	} else if ourErr != nil {
		return false, fmt.Errorf("%w; TensorFlow answers %v", ourErr, want)
	}
	if defined, ok := definedOutputs[op]; ok {
		want = want[:defined]
	}
	for i := range want {
		if op == "Cholesky" && !isFinite(want[i]) {
			continue // Nothing else is defined for a matrix that is not positive definite.
		}
		if want[i].DType().IsComplex() && !isFinite(want[i]) {
			continue // Libraries disagree on which parts of an infinite complex number are NaN.
		}
		if strings.HasPrefix(op, "Decode") && got[i].DType() == tensor.Uint8 && want[i].DType() == tensor.Uint8 {
			// Decoders round differently, and the recorded tolerance says by how many levels.
			got[i], want[i] = cast(ours, got[i], tensor.Float64), cast(ours, want[i], tensor.Float64)
		}
		if err := conformance.Compare(got[i], want[i], tolerance(tr, want[i])); err != nil {
			return false, fmt.Errorf("output %d: %w", i, err)
		}
	}
	return true, nil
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
