package kernels_test

import (
	"cmp"
	"flag"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kfrt/kfrt/internal/testing/conformance"
	"github.com/kfrt/kfrt/tensor"
)

var inflatedElements = flag.Int("misuse.elements", 1<<14, "the size to which TestKernelsHeedLimitsAndDeadlines inflates tensors")

// TestKernelsHeedLimitsAndDeadlines inflates valid calls of every op, with long axes and long strings. Under a
// deadline a kernel must stop before the watchdog, and must not take much more memory than the limits allow.
func TestKernelsHeedLimitsAndDeadlines(t *testing.T) {
	if conformance.UnderRaceDetector {
		t.Skip("the race detector empties every sync.Pool, so garbage would count as growth")
	}
	const callsPerOp = 4
	m := newMisuser(t, max(tensorLimit, 16**inflatedElements))
	m.patience = 10 * time.Millisecond
	for _, op := range slices.Sorted(maps.Keys(m.valid)) {
		t.Run(op, func(t *testing.T) {
			m.reseed(op)
			for i := range callsPerOp {
				call := pick(m.random, m.valid[op]...)
				if i%2 == 1 {
					call = m.spoil(call)
				}
				m.try(t, m.inflate(call))
			}
		})
	}
}

// inflate makes one size as long as it can be wherever it occurs, and the strings of one input long.
func (m *misuser) inflate(call conformance.Call) conformance.Call {
	call.Inputs = slices.Clone(call.Inputs)
	var sizes []int
	for _, input := range call.Inputs {
		sizes = append(sizes, input.Shape()...)
	}
	from := pick(m.random, append(sizes, -1)...)
	for to := *inflatedElements; to > from && from > 0; to /= 2 {
		if inputs, fit := resized(call.Inputs, from, to); fit {
			call.Inputs = inputs
			break
		}
	}
	for i, input := range call.Inputs {
		if input.DType() == tensor.String && input.Len() > 0 && m.random.IntN(2) == 0 {
			text := cmp.Or(input.At(0).(string), "a")
			long := strings.Repeat(text, *inflatedElements/len(text))
			call.Inputs[i] = tiled(tensor.Scalar(long), input.Shape())
		}
	}
	return call
}

func resized(inputs []*tensor.Tensor, from, to int) (results []*tensor.Tensor, fit bool) {
	for _, input := range inputs {
		shape := withSize(input.Shape(), from, to)
		if n, err := shape.CheckedLen(); err != nil || n > *inflatedElements {
			return nil, false
		}
		results = append(results, tiled(input, shape))
	}
	return results, true
}
