package async

import (
	"context"

	"github.com/kfrt/kfrt/status"
)

// Value is a handle to a future result of type T. Copies of a handle share one result. The zero
// Value is not usable: make one with [New], [Ready] or [Failed].
type Value[T any] struct{ cell *cell[T] }

type cell[T any] struct {
	core
	result T
}

// Chain is a value that carries no result. It orders side effects and reports their failure.
type Chain = Value[struct{}]

// Future is a [Value] of any type.
type Future interface {
	IsAvailable() bool
	AndThen(continuation func())
	Err() error
}

// ErrUnavailable is what [Value.Get] and [Value.Err] report for a value that is not yet available.
var ErrUnavailable = status.Errorf(status.FailedPrecondition, "async value is not yet available")

// New returns an unavailable value.
func New[T any]() Value[T] { return Value[T]{new(cell[T])} }

// Ready returns an available value that holds result.
func Ready[T any](result T) Value[T] {
	v := New[T]()
	v.Set(result)
	return v
}

// Failed returns an available value that holds err.
func Failed[T any](err error) Value[T] {
	v := New[T]()
	v.SetError(err)
	return v
}

// Set makes v available with a result, and runs its continuations.
func (v Value[T]) Set(result T) {
	v.cell.claim()
	v.cell.result = result
	v.cell.publish()
}

// SetError makes v available with an error, which must not be nil, and runs its continuations.
func (v Value[T]) SetError(err error) {
	if err == nil {
		panic("async: SetError with a nil error")
	}
	v.cell.claim()
	v.cell.err = err
	v.cell.publish()
}

// ForwardTo makes v stand for source: v becomes available when source does, with the same result or
// error. It lets a producer hand out v before it knows which value will supply the answer.
func (v Value[T]) ForwardTo(source Value[T]) {
	if v == source {
		panic("async: value forwarded to itself")
	}
	v.cell.claim()
	source.AndThen(func() {
		v.cell.result, v.cell.err = source.cell.result, source.cell.err
		v.cell.publish()
	})
}

// IsAvailable reports whether v holds its result or error.
func (v Value[T]) IsAvailable() bool { return v.cell.isAvailable() }

// Get returns the result or error of v, or [ErrUnavailable]. It never blocks.
func (v Value[T]) Get() (T, error) {
	if !v.IsAvailable() {
		var none T
		return none, ErrUnavailable
	}
	return v.cell.result, v.cell.err
}

// Err returns the error that [Value.Get] would.
func (v Value[T]) Err() error {
	_, err := v.Get()
	return err
}

// AndThen runs continuation once v is available, whether with a result or an error.
func (v Value[T]) AndThen(continuation func()) { v.cell.andThen(continuation) }

// Await blocks until v is available or ctx ends. An available value wins over an ended context.
func (v Value[T]) Await(ctx context.Context) (T, error) {
	if !v.IsAvailable() {
		available := make(chan struct{})
		v.AndThen(func() { close(available) })
		select {
		case <-available:
		case <-ctx.Done():
			if !v.IsAvailable() {
				var none T
				return none, status.From(ctx.Err())
			}
		}
	}
	return v.Get()
}
