// Package budget bounds the memory that the requests in flight hold together.
//
// A request reserves bytes before it allocates them: for its body, for the tensors that are decoded from that,
// and for its reply. Bodies are admitted only into the first half of the budget. The rest is kept for the
// requests that are under way, so that a flood of new ones does not undo work that has been done.
package budget

import (
	"errors"
	"math"
	"sync/atomic"

	"github.com/kfrt/kfrt/status"
)

// ErrTooLarge is inside the error for a request that would not fit an idle server either.
var ErrTooLarge = errors.New("the request is too large")

// Budget is a number of bytes. It is safe for concurrent use.
type Budget struct {
	limit int64
	used  atomic.Int64
}

// New returns a budget of that many bytes.
func New(limit int64) *Budget { return &Budget{limit: limit} }

// Used returns the bytes that are reserved now.
func (b *Budget) Used() int64 { return b.used.Load() }

// Lease is one request's share of a budget. It serves one goroutine at a time.
type Lease struct {
	budget *Budget
	bytes  int64
}

// Lease returns a lease that holds nothing yet.
func (b *Budget) Lease() *Lease { return &Lease{budget: b} }

// Reserve takes room for count things of that size, or fails with ResourceExhausted.
func (l *Lease) Reserve(count, size int) error {
	if size > 0 && int64(count) > math.MaxInt64/2/int64(size) {
		return l.tooLarge(l.budget.limit)
	}
	return l.take(int64(count)*int64(size), l.budget.limit)
}

// Admit is Reserve for the bytes of a body.
func (l *Lease) Admit(bytes int) error { return l.take(int64(bytes), l.budget.limit/2) }

// WouldAdmit returns the error that Admit would return now, and takes nothing.
func (l *Lease) WouldAdmit(bytes int) error {
	if l.budget.used.Load()+int64(bytes) > l.budget.limit/2 {
		return errBusy()
	}
	return nil
}

func (l *Lease) take(bytes, ceiling int64) error {
	if bytes > ceiling-l.bytes {
		return l.tooLarge(ceiling)
	}
	for {
		used := l.budget.used.Load()
		if used+bytes > ceiling {
			return errBusy()
		}
		if l.budget.used.CompareAndSwap(used, used+bytes) {
			l.bytes += bytes
			return nil
		}
	}
}

// Release gives back all that the lease holds.
func (l *Lease) Release() {
	l.budget.used.Add(-l.bytes)
	l.bytes = 0
}

func (l *Lease) tooLarge(ceiling int64) error {
	return status.Errorf(status.ResourceExhausted, "%w: with its tensors and its reply it needs more than %d bytes", ErrTooLarge, ceiling)
}

func errBusy() error {
	return status.Errorf(status.ResourceExhausted, "the server holds as many requests as it has memory for; try again later")
}
