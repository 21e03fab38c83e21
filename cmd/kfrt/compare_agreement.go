package main

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"

	"github.com/kfrt/kfrt/interop"
	"github.com/kfrt/kfrt/tensor"
)

// agreement measures one output against its float32 form, over all samples. A row lies along the last axis.
type agreement struct {
	squaredErrors, squaredValues, largestError float64
	cosines, lowestCosine                      float64
	// rows counts rows of floats, or else other elements, and matches those that agree.
	rows, matches int
	isFloat       bool
}

func newAgreement() *agreement { return &agreement{lowestCosine: 1} }

func (a *agreement) add(got, want *tensor.Tensor) {
	a.isFloat = want.DType().IsFloat()
	switch {
	case !got.Shape().Equal(want.Shape()):
		a.rows += max(want.Len(), 1)
		a.squaredErrors = math.Inf(1)
		a.largestError = math.Inf(1)
		a.lowestCosine = 0
	case want.Len() == 0:
	case a.isFloat:
		cols := 1
		if want.Rank() > 0 {
			cols = want.Dim(-1)
		}
		gotValues := float64sOf(got)
		wantValues := float64sOf(want)
		for first := 0; first < len(wantValues); first += cols {
			a.addRow(gotValues[first:][:cols], wantValues[first:][:cols])
		}
	case want.DType().IsPlain() || want.DType() == tensor.String:
		for i := range want.Len() {
			a.count(got.At(i) == want.At(i))
		}
	}
}

func float64sOf(t *tensor.Tensor) []float64 {
	wide, _ := interop.Convert(t, tensor.Float64) // Every float has that form.
	return tensor.Flat[float64](wide)
}

func (a *agreement) count(matches bool) {
	a.rows++
	if matches {
		a.matches++
	}
}

func (a *agreement) addRow(got, want []float64) {
	var dot, gotSquares, wantSquares float64
	for i, y := range want {
		x := got[i]
		if x == y && math.IsInf(y, 0) || math.IsNaN(x) && math.IsNaN(y) {
			continue
		}
		a.squaredErrors += (x - y) * (x - y)
		a.largestError = max(a.largestError, math.Abs(x-y))
		dot += x * y
		gotSquares += x * x
		wantSquares += y * y
	}
	a.squaredValues += wantSquares
	cosine := 1.0
	if gotSquares+wantSquares != 0 {
		cosine = dot / max(math.Sqrt(gotSquares*wantSquares), math.SmallestNonzeroFloat64)
	}
	a.cosines += cosine
	a.lowestCosine = min(a.lowestCosine, cosine)
	a.count(slices.Index(got, slices.Max(got)) == slices.Index(want, slices.Max(want)))
}

// figures returns the columns of the table. Those that do not apply are NaN.
func (a *agreement) figures() []float64 {
	top := float64(a.matches) / float64(a.rows)
	if !a.isFloat {
		return append(slices.Repeat([]float64{math.NaN()}, 4), top)
	}
	relative := math.Sqrt(a.squaredErrors / max(a.squaredValues, math.SmallestNonzeroFloat64))
	return []float64{relative, a.largestError, a.cosines / float64(a.rows), a.lowestCosine, top}
}

func (a *agreement) cells() []any {
	figures := a.figures()
	cells := []any{"-", "-", "-", "-", fmt.Sprintf("%.1f%%", 100*figures[4])}
	if a.isFloat {
		for i, format := range []string{"%.3g", "%.3g", "%.5f", "%.5f"} {
			cells[i] = fmt.Sprintf(format, figures[i])
		}
	}
	return cells
}

// MarshalJSON gives null for a figure that does not apply or is not finite.
func (a *agreement) MarshalJSON() ([]byte, error) {
	members := map[string]any{}
	figures := a.figures()
	for i, name := range []string{"relative_error", "largest_error", "mean_cosine", "lowest_cosine", "top1_agreement"} {
		members[name] = nil
		if math.Abs(figures[i]) <= math.MaxFloat64 {
			members[name] = figures[i]
		}
	}
	return json.Marshal(members)
}
