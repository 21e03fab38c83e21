package async_test

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/kfrt/kfrt/async"
	"github.com/kfrt/kfrt/status"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var errBroken = errors.New("broken")

func Example() {
	width := async.New[int]()
	area := async.Map(width, func(w int) (int, error) { return w * w, nil })
	fmt.Println(area.IsAvailable())
	width.Set(7)
	fmt.Println(area.Get())
	// Output:
	// false
	// 49 <nil>
}

func TestValueIsSetOnce(t *testing.T) {
	v := async.New[int]()
	require.ErrorIs(t, v.Err(), async.ErrUnavailable)
	require.Panics(t, func() { v.SetError(nil) })
	require.Panics(t, func() { v.ForwardTo(v) })
	v.Set(1)
	require.Panics(t, func() { v.Set(2) })
	require.Panics(t, func() { v.SetError(errBroken) })
	require.Panics(t, func() { v.ForwardTo(async.Ready(3)) })
	got, err := v.Get()
	require.NoError(t, err)
	require.Equal(t, 1, got)
}

func TestContinuationsRunInOrder(t *testing.T) {
	v := async.New[int]()
	var order []int
	for i := range 3 {
		v.AndThen(func() { order = append(order, i) })
	}
	require.Empty(t, order)
	v.SetError(errBroken)
	v.AndThen(func() { order = append(order, 3) })
	require.Equal(t, []int{0, 1, 2, 3}, order)
}

func TestNoContinuationIsLostInARace(t *testing.T) {
	const rounds, consumers = 2000, 4
	var sum atomic.Int64
	for range rounds {
		v := async.New[int64]()
		var wg sync.WaitGroup
		for range consumers {
			wg.Go(func() {
				v.AndThen(func() {
					got, _ := v.Get()
					sum.Add(got)
				})
			})
		}
		wg.Go(func() { v.Set(1) })
		wg.Wait()
	}
	require.EqualValues(t, rounds*consumers, sum.Load())
}

func TestErrorsFlowPastForwardAndMap(t *testing.T) {
	source, indirect := async.New[int](), async.New[int]()
	mapped := async.Map(indirect, func(int) (int, error) { panic("not skipped") })
	indirect.ForwardTo(source)
	require.False(t, mapped.IsAvailable())
	source.SetError(errBroken)
	require.ErrorIs(t, mapped.Err(), errBroken)
	require.ErrorIs(t, async.Map(async.Ready(1), func(int) (int, error) { return 0, errBroken }).Err(), errBroken)
}

func TestJoinWaitsForAll(t *testing.T) {
	require.NoError(t, async.Join().Err())
	text, number := async.New[string](), async.New[int]()
	joined := async.Join(async.Ready(1.5), text, async.Failed[bool](errors.New("later")), number)
	text.SetError(errBroken)
	require.False(t, joined.IsAvailable())
	number.Set(1)
	require.ErrorIs(t, joined.Err(), errBroken)
}

func TestAwaitHonoursItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := async.New[int]().Await(ctx)
	require.ErrorIs(t, err, context.Canceled)
	require.Equal(t, status.Cancelled, status.CodeOf(err))
	_, err = async.Ready(1).Await(ctx)
	require.NoError(t, err)
}

func TestMillionContinuationsFitASmallStack(t *testing.T) {
	defer debug.SetMaxStack(debug.SetMaxStack(1 << 20))
	const length = 1_000_000
	first := async.New[int]()
	last := first
	for i := range length {
		previous, next := last, async.New[int]()
		if i%2 == 0 {
			next.ForwardTo(previous)
		} else {
			previous.AndThen(func() {
				n, _ := previous.Get()
				next.Set(n + 2)
			})
		}
		last = next
	}
	first.Set(0)
	got, err := last.Await(t.Context())
	require.NoError(t, err)
	require.Equal(t, length, got)
}

func BenchmarkAndThenAvailable(b *testing.B) {
	v := async.Ready(1)
	b.ReportAllocs()
	for b.Loop() {
		v.AndThen(func() {})
	}
}

func BenchmarkSetWithWaiter(b *testing.B) {
	b.ReportAllocs()
	for b.Loop() {
		v := async.New[int]()
		v.AndThen(func() {})
		v.Set(1)
	}
}
