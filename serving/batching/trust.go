package batching

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"sync/atomic"

	"github.com/kfrt/kfrt/engine"
	"github.com/kfrt/kfrt/tensor"
)

const (
	// trialRows is how many rows must get the same answer in a batch and apart, before batches run unchecked.
	trialRows = 64
	// auditInterval is how many batches then pass between two trials.
	auditInterval = 1024
	// Kernels sum in another order when there are more rows. The tolerances are shares of an output's largest value.
	tolerance     = 1e-4
	halfTolerance = 2e-2
)

// trust is what has been seen of whether each row of the outputs follows from that row of the inputs alone.
type trust struct {
	logger *slog.Logger
	isLost atomic.Bool
	// Copies of one row hide much, such as the subtraction of the batch's mean. So a trial on them vouches
	// only for other such batches.
	variedRows, uniformRows atomic.Int64
	batches                 atomic.Int64
}

// checkSignature returns the reason, if a signature shows that its calls cannot be joined.
func checkSignature(callable Callable) error {
	if callable.ChangesState() {
		return errors.New("it changes variables or tables")
	}
	inputs := callable.Inputs()
	outputs := callable.Outputs()
	for _, info := range slices.Concat(inputs, outputs) {
		if info.Shape.KnownRank && (len(info.Shape.Dims) == 0 || info.Shape.Dims[0] >= 0) {
			return fmt.Errorf("%v has no open first axis", info)
		}
	}
	hasOpenRows := func(info engine.TensorInfo) bool {
		return info.Shape.KnownRank && slices.Contains(info.Shape.Dims[1:], -1)
	}
	mayVary := func(info engine.TensorInfo) bool { return hasOpenRows(info) || !info.Shape.KnownRank }
	if i := slices.IndexFunc(outputs, hasOpenRows); i >= 0 && !slices.ContainsFunc(inputs, mayVary) {
		return fmt.Errorf("the rows of %v have a size that may depend on the other rows", outputs[i])
	}
	return nil
}

func (t *trust) lose(reason error) {
	if !t.isLost.Swap(true) {
		t.logger.Warn("requests to this signature will not be batched", "reason", reason)
	}
}

// checkRows loses the trust unless every output has that many rows.
func (t *trust) checkRows(outputs []*tensor.Tensor, rows int) error {
	for _, output := range outputs {
		if output.Rank() == 0 || output.Dim(0) != rows {
			err := fmt.Errorf("%d rows gave an output of shape %v", rows, output.Shape())
			t.lose(err)
			return err
		}
	}
	return nil
}

func (t *trust) wantsTrial(inputs []*tensor.Tensor) bool {
	isProven := t.variedRows.Load() >= trialRows || t.uniformRows.Load() >= trialRows && isUniform(inputs)
	return !isProven || t.batches.Add(1)%auditInterval == 0
}

// try runs the parts of a batch apart, and loses the trust unless they get the answers that the batch gave them.
func (t *trust) try(ctx context.Context, callable Callable, inputs, outputs []*tensor.Tensor, sizes []int) error {
	parts, err := splitAll(inputs, sizes)
	if err != nil {
		return err
	}
	answers, err := splitAll(outputs, sizes)
	if err != nil {
		return err
	}
	scales := make([]float64, len(outputs))
	for i, output := range outputs {
		scales[i] = largestFinite(output)
	}
	for p, part := range parts {
		alone, err := callable.Call(ctx, part...)
		if err != nil {
			return err
		}
		for i := range alone {
			if !agree(alone[i], answers[p][i], scales[i]) {
				err := fmt.Errorf("output %q of a request depends on the others in its batch, or on chance", callable.Outputs()[i].Name)
				t.lose(err)
				return err
			}
		}
		release(alone)
	}
	if len(parts) < 2 {
		return nil
	}
	if isUniform(inputs) {
		t.uniformRows.Add(int64(sum(sizes)))
	} else {
		t.variedRows.Add(int64(sum(sizes)))
	}
	return nil
}

// isUniform reports whether each input is copies of one row: whether it equals itself moved on by a row.
func isUniform(inputs []*tensor.Tensor) bool {
	for _, input := range inputs {
		row := input.Len() / input.Dim(0)
		if !equalElements(input, 0, input, row, input.Len()-row) {
			return false
		}
	}
	return true
}

// equalElements compares n elements of a, from i on, with those of b from j on. Handles are never equal.
func equalElements(a *tensor.Tensor, i int, b *tensor.Tensor, j, n int) bool {
	if a.DType() == tensor.String {
		return slices.Equal(tensor.Flat[string](a)[i:i+n], tensor.Flat[string](b)[j:j+n])
	}
	size := a.DType().Size()
	return a.DType().IsPlain() && bytes.Equal(a.Bytes()[i*size:][:n*size], b.Bytes()[j*size:][:n*size])
}

func agree(a, b *tensor.Tensor, scale float64) bool {
	if a.DType() != b.DType() || !a.Shape().Equal(b.Shape()) {
		return false
	}
	if !a.DType().IsFloat() {
		return equalElements(a, 0, b, 0, a.Len())
	}
	allowed := scale * tolerance
	if a.DType().Size() == 2 {
		allowed = scale * halfTolerance
	}
	for i := range a.Len() {
		x, y := floatAt(a, i), floatAt(b, i)
		isClose := x == y || math.Abs(x-y) <= allowed || math.IsNaN(x) && math.IsNaN(y)
		if !isClose {
			return false
		}
	}
	return true
}

// largestFinite returns the largest finite magnitude in a tensor of floats, and 0 for any other.
func largestFinite(t *tensor.Tensor) (largest float64) {
	if !t.DType().IsFloat() {
		return 0
	}
	for i := range t.Len() {
		if x := math.Abs(floatAt(t, i)); x > largest && !math.IsInf(x, 0) {
			largest = x
		}
	}
	return largest
}

func floatAt(t *tensor.Tensor, i int) float64 {
	switch t.DType() {
	case tensor.Float32:
		return float64(tensor.Flat[float32](t)[i])
	case tensor.Float64:
		return tensor.Flat[float64](t)[i]
	default:
		return float64(t.At(i).(float32))
	}
}
