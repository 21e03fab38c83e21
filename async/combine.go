package async

import (
	"slices"
	"sync/atomic"
)

// RunWhenReady runs continuation once all the values are available, with results or errors. Values
// of different types go in a []Future.
func RunWhenReady[F Future](values []F, continuation func()) {
	first := slices.IndexFunc(values, func(v F) bool { return !v.IsAvailable() })
	if first < 0 {
		continuation()
		return
	}
	// The last decrement follows all the others, so its goroutine sees every value.
	var missing atomic.Int64
	missing.Store(int64(len(values) - first))
	arrive := func() {
		if missing.Add(-1) == 0 {
			continuation()
		}
	}
	for _, v := range values[first:] {
		v.AndThen(arrive)
	}
}

// Join returns a chain that is available once all the values are. It holds the error of the first
// of them, in argument order, that failed.
func Join(values ...Future) Chain {
	values = slices.Clone(values)
	joined := New[struct{}]()
	RunWhenReady(values, func() {
		for _, v := range values {
			if err := v.Err(); err != nil {
				joined.SetError(err)
				return
			}
		}
		joined.Set(struct{}{})
	})
	return joined
}

// Map returns the value that transform makes of v's result. If v fails, transform is skipped and
// the error passes on.
func Map[T, U any](v Value[T], transform func(T) (U, error)) Value[U] {
	mapped := New[U]()
	v.AndThen(func() {
		var to U
		from, err := v.Get()
		if err == nil {
			to, err = transform(from)
		}
		if err != nil {
			mapped.SetError(err)
			return
		}
		mapped.Set(to)
	})
	return mapped
}
