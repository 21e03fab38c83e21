package batching

import (
	"container/list"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/kfrt/kfrt/tensor"
)

const (
	// maxBatchBytes bounds the joined inputs, which padding could make far larger than the requests.
	maxBatchBytes = 64 << 20
	// maxPassedOver bounds the search for requests that suit a batch.
	maxPassedOver = 256
)

// request is a call that had to wait.
type request struct {
	ctx    context.Context
	inputs []*tensor.Tensor
	// rows is 0 if the request can only run alone. places is what it takes of the queue: at most one batch.
	rows, places int
	arrival      time.Time
	// element is nil once the request has left the queue. The Batcher's lock guards it.
	element *list.Element

	// mu is held by a worker while it reads the inputs, which are the caller's again once it has withdrawn.
	mu           sync.Mutex
	hasWithdrawn bool
	onWithdraw   func()

	// Closing done publishes the answer.
	outputs []*tensor.Tensor
	err     error
	done    chan struct{}
}

func newRequest(ctx context.Context, inputs []*tensor.Tensor, rows, maxBatchSize int) *request {
	r := &request{ctx: ctx, inputs: inputs, rows: rows, places: maxBatchSize, arrival: time.Now(), done: make(chan struct{})}
	if rows > 0 {
		r.places = min(rows, maxBatchSize)
	}
	return r
}

func (r *request) withdraw() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.hasWithdrawn = true
	if r.onWithdraw != nil {
		r.onWithdraw()
	}
}

func (r *request) answer(outputs []*tensor.Tensor, err error) {
	r.outputs, r.err = outputs, err
	close(r.done)
}

// queue holds the waiting requests, oldest first, and their totals.
type queue struct {
	requests     list.List
	rows, places int64
}

func (q *queue) push(r *request) {
	r.element = q.requests.PushBack(r)
	q.rows += int64(max(r.rows, 1))
	q.places += int64(r.places)
}

// remove does nothing if r has left already.
func (q *queue) remove(r *request) {
	if r.element == nil {
		return
	}
	q.requests.Remove(r.element)
	r.element = nil
	q.rows -= int64(max(r.rows, 1))
	q.places -= int64(r.places)
}

// peekBatch returns the oldest request and those that can join it, and whether the batch has reached mostRows.
func (q *queue) peekBatch(mostRequests, mostRows int, pads bool) (batch []*request, isFull bool) {
	front := q.requests.Front()
	if front == nil {
		return nil, false
	}
	first := front.Value.(*request)
	batch = append(make([]*request, 0, min(mostRequests, mostRows)), first)
	if first.rows == 0 || mostRequests == 1 {
		return batch, true
	}
	rows := first.rows
	shapes := rowShapes(first.inputs)
	passedOver := 0
	for e := front.Next(); e != nil && len(batch) < mostRequests && rows < mostRows && passedOver < maxPassedOver; e = e.Next() {
		r := e.Value.(*request)
		widened, suits := widen(shapes, r, pads)
		if !suits {
			passedOver++
			continue
		}
		if r.rows > mostRows-rows || rowBytes(widened, r.inputs)*float64(rows+r.rows) > maxBatchBytes {
			return batch, true
		}
		batch = append(batch, r)
		rows += r.rows
		shapes = widened
	}
	return batch, rows >= mostRows
}

// rowShapes returns each input's shape without its first axis.
func rowShapes(inputs []*tensor.Tensor) []tensor.Shape {
	shapes := make([]tensor.Shape, len(inputs))
	for i, input := range inputs {
		shapes[i] = input.Shape()[1:]
	}
	return shapes
}

// widen returns row shapes that hold both the given ones and r's, or false if r cannot join a batch of them.
func widen(shapes []tensor.Shape, r *request, pads bool) ([]tensor.Shape, bool) {
	if r.rows == 0 {
		return nil, false
	}
	widened := shapes
	for i, input := range r.inputs {
		own := input.Shape()[1:]
		if own.Equal(shapes[i]) {
			continue
		}
		if !pads || len(own) != len(shapes[i]) {
			return nil, false
		}
		widened = slices.Clone(widened)
		widened[i] = slices.Clone(own)
		for axis, size := range shapes[i] {
			widened[i][axis] = max(size, own[axis])
		}
	}
	return widened, true
}

// rowBytes is a float, which cannot overflow.
func rowBytes(shapes []tensor.Shape, inputs []*tensor.Tensor) (total float64) {
	for i, shape := range shapes {
		bytes := float64(inputs[i].DType().Size())
		for _, size := range shape {
			bytes *= float64(size)
		}
		total += bytes
	}
	return total
}
