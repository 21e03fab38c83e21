package invoke

import (
	"math"
	"slices"
	"sync"

	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// minCharge is the size below which a tensor's payload is no more than the overhead of any tensor.
const minCharge = 1 << 10

// Sized is the value of a variant or a resource that holds memory, such as a list or a table.
type Sized interface {
	// PayloadBytes must be quick, and safe for concurrent use if the value is.
	PayloadBytes() int
}

// PayloadBytes returns the size of what count elements of t, from offset on, point to: the text of strings, or the
// contents of [Sized] values. Text that is shared counts each time, since the next op may well copy it.
func PayloadBytes(t *tensor.Tensor, offset, count int) int {
	var bytes uint64
	switch t.DType() {
	case tensor.String:
		for _, text := range tensor.Flat[string](t)[offset:][:count] {
			bytes += uint64(len(text))
		}
	case tensor.Variant, tensor.Resource:
		for _, value := range tensor.Flat[any](t)[offset:][:count] {
			if sized, ok := value.(Sized); ok {
				bytes += uint64(sized.PayloadBytes())
			}
		}
	}
	return int(min(bytes, math.MaxInt/2))
}

// Meter counts the payloads of one call's tensors, which no allocator sees. The goroutines of the call share it.
type Meter struct {
	// Limit bounds the payloads together with Others, the call's other memory.
	Limit  int
	Others interface{ LiveBytes() int }
	ledger *ledger
}

// ledger belongs to one call, and to the tensors that outlive it.
type ledger struct {
	mu    sync.Mutex
	bytes int
}

// Free implements [tensor.Owner].
func (l *ledger) Free(buffer tensor.Buffer) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.bytes -= buffer.Tag
}

// Reset starts a call.
func (m *Meter) Reset() {
	if m.ledger != nil {
		m.ledger.mu.Lock()
		isClear := m.ledger.bytes == 0
		m.ledger.mu.Unlock()
		if isClear {
			return
		}
	}
	m.ledger = new(ledger)
}

func (m *Meter) charge(pool *tensor.Pool, t *tensor.Tensor, bytes int) error {
	l := m.ledger
	l.mu.Lock()
	if previous, ok := pool.Charge(t, l, bytes); ok {
		l.bytes += bytes - previous
	}
	total := max(l.bytes, bytes)
	l.mu.Unlock()
	if total > m.Limit-m.Others.LiveBytes() {
		return status.Errorf(status.ResourceExhausted,
			"strings, lists and tables of %d bytes, beside the call's other tensors, exceed the limit of %d bytes per call", total, m.Limit)
	}
	return nil
}

// isMetered reports whether a kernel can make a payload, or add to one.
func (k *KernelSpec) isMetered() bool {
	for _, dtype := range k.OutputTypes {
		if !dtype.IsPlain() {
			return true
		}
	}
	return slices.Contains(k.InputTypes, tensor.Resource)
}

// meterPayloads holds a kernel that has run to the limits. Every kernel comes through here.
func (f *Frame) meterPayloads() error {
	for i, t := range f.Outputs {
		bytes := PayloadBytes(t, 0, t.Len())
		if t.DType() == tensor.String && bytes > f.Pool.MaxBytes {
			return status.Errorf(status.ResourceExhausted, "the text of output %d exceeds the limit of %d bytes per tensor", i, f.Pool.MaxBytes)
		}
		if err := f.charge(t, bytes); err != nil {
			return err
		}
	}
	for i, t := range f.Inputs {
		if f.Kernel.InputTypes[i] == tensor.Resource && t != nil {
			if err := f.charge(t, PayloadBytes(t, 0, t.Len())); err != nil {
				return err
			}
		}
	}
	return nil
}

func (f *Frame) charge(t *tensor.Tensor, bytes int) error {
	if f.Meter == nil || bytes < minCharge {
		return nil
	}
	return f.Meter.charge(&f.Pool, t, bytes)
}
