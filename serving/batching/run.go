package batching

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// serve answers the requests of a batch, and reports whether all of them succeeded.
func (b *Batcher) serve(batch []*request) bool {
	if len(batch) == 1 {
		return b.serveAlone(batch[0])
	}
	var err error
	if !b.trust.isLost.Load() {
		var isWhole bool
		isWhole, err = b.serveTogether(batch)
		if err == nil {
			return isWhole
		}
	}
	half := len(batch) / 2
	firstSucceeded := b.serve(batch[:half])
	secondSucceeded := b.serve(batch[half:])
	if !firstSucceeded || !secondSucceeded {
		return false
	}
	if err != nil && status.CodeOf(err) != status.ResourceExhausted {
		b.trust.lose(fmt.Errorf("requests that succeed apart fail together: %w", err))
	}
	return true
}

func (b *Batcher) serveAlone(r *request) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.hasWithdrawn {
		return false
	}
	outputs, err := b.callAlone(r.ctx, r.inputs, r.rows)
	r.answer(outputs, err)
	return err == nil
}

// serveTogether answers all the requests that have not withdrawn, and reports whether that is all of them.
// On an error it answers none.
func (b *Batcher) serveTogether(batch []*request) (isWhole bool, err error) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	present, joined, sizes, err := b.joinPresent(batch, cancel)
	if err != nil || len(present) == 0 {
		return false, err
	}
	outputs, err := b.call(ctx, joined, sum(sizes))
	if err != nil {
		return false, err
	}
	defer release(outputs)
	if err := b.trust.checkRows(outputs, sum(sizes)); err != nil {
		return false, err
	}
	if b.trust.wantsTrial(joined) {
		if err := b.trust.try(ctx, b.callable, joined, outputs, sizes); err != nil {
			return false, err
		}
	}
	answers, err := splitAll(outputs, sizes)
	if err != nil {
		return false, err
	}
	for i, r := range present {
		r.answer(answers[i], nil)
	}
	return len(present) == len(batch), nil
}

// joinPresent copies the inputs of the requests that have not withdrawn, and calls cancel when they all have.
// The sizes are the rows of each, and then of any filler.
func (b *Batcher) joinPresent(batch []*request, cancel func()) (present []*request, joined []*tensor.Tensor, sizes []int, err error) {
	var remaining atomic.Int32
	onWithdraw := func() {
		if remaining.Add(-1) == 0 {
			cancel()
		}
	}
	present = make([]*request, 0, len(batch))
	for _, r := range batch {
		r.mu.Lock()
		if !r.hasWithdrawn {
			r.onWithdraw = onWithdraw
			present = append(present, r)
		}
	}
	remaining.Store(int32(len(present)))
	if len(present) > 0 {
		joined, sizes, err = joinRequests(present, b.options.AllowedBatchSizes)
	}
	for _, r := range batch {
		r.mu.Unlock()
	}
	return present, joined, sizes, err
}

// callAlone runs one request: whole, or in pieces if it is large and the host asks for that.
func (b *Batcher) callAlone(ctx context.Context, inputs []*tensor.Tensor, rows int) ([]*tensor.Tensor, error) {
	most := b.options.MaxBatchSize
	if !b.options.SplitLargeRequests || rows <= most || b.trust.isLost.Load() {
		return b.call(ctx, inputs, rows)
	}
	sizes := slices.Repeat([]int{most}, rows/most)
	if rows%most > 0 {
		sizes = append(sizes, rows%most)
	}
	if !b.trust.wantsTrial(inputs) {
		outputs, err := b.callInPieces(ctx, inputs, sizes)
		if err == nil || !b.trust.isLost.Load() {
			return outputs, err
		}
	}
	outputs, err := b.call(ctx, inputs, rows)
	if err == nil && b.trust.checkRows(outputs, rows) == nil {
		_ = b.trust.try(ctx, b.callable, inputs, outputs, sizes) // The whole's answer stands in any case.
	}
	return outputs, err
}

func (b *Batcher) callInPieces(ctx context.Context, inputs []*tensor.Tensor, sizes []int) ([]*tensor.Tensor, error) {
	pieces, err := splitAll(inputs, sizes)
	if err != nil {
		return nil, err
	}
	answers := make([][]*tensor.Tensor, len(pieces))
	for i, piece := range pieces {
		answers[i], err = b.call(ctx, piece, sizes[i])
		if err != nil {
			return nil, err
		}
		if err := b.trust.checkRows(answers[i], sizes[i]); err != nil {
			return nil, err
		}
	}
	outputs, err := joinAll(answers)
	if err != nil {
		b.trust.lose(err)
	}
	return outputs, err
}

// call calls the model, and keeps track of its speed.
func (b *Batcher) call(ctx context.Context, inputs []*tensor.Tensor, rows int) ([]*tensor.Tensor, error) {
	start := time.Now()
	outputs, err := b.callable.Call(ctx, inputs...)
	if err != nil {
		return nil, err
	}
	elapsed := time.Since(start)
	rows = max(rows, 1)
	b.mu.Lock()
	b.speed.record(rows, elapsed)
	b.mu.Unlock()
	b.options.OnRun(rows, elapsed)
	return outputs, nil
}
