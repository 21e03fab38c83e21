package batching

import (
	"context"
	"runtime"
	"sync"
	"time"

	"github.com/kfrt/kfrt/engine"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// Callable is what a [Batcher] calls. An [*engine.Callable] is one.
type Callable interface {
	Call(ctx context.Context, inputs ...*tensor.Tensor) ([]*tensor.Tensor, error)
	Inputs() []engine.TensorInfo
	Outputs() []engine.TensorInfo
	ChangesState() bool
}

// Batcher stands in front of a callable. It is safe for concurrent use.
type Batcher struct {
	callable Callable
	inputs   []engine.TensorInfo
	options  Options
	// limitsBatchTime is true if the host left the size of batches to us.
	limitsBatchTime bool
	trust           trust

	mu    sync.Mutex
	queue queue
	speed speed
	// running counts the callers and workers that hold one of the Concurrency slots. Of the workers,
	// gathering are about to take a batch.
	running, gathering int
	// crowding is positive while requests have lately found others beside them. Each that has not takes one off.
	crowding int
	arrivals uint
	// holdTimer starts a worker when a batch has waited its Timeout.
	holdTimer *time.Timer
}

// New returns a Batcher for a callable.
func New(callable Callable, options Options) (*Batcher, error) {
	if err := options.Validate(); err != nil {
		return nil, err
	}
	b := &Batcher{
		callable:        callable,
		inputs:          callable.Inputs(),
		options:         options.withDefaults(),
		limitsBatchTime: options.MaxBatchSize == 0 && len(options.AllowedBatchSizes) == 0,
	}
	b.trust.logger = b.options.Logger
	if b.options.MaxBatchSize == 1 {
		b.trust.isLost.Store(true)
	} else if err := checkSignature(callable); err != nil {
		b.trust.lose(err)
	}
	return b, nil
}

// Call is the callable's Call. It fails at once with ResourceExhausted if the queue is full.
func (b *Batcher) Call(ctx context.Context, inputs ...*tensor.Tensor) ([]*tensor.Tensor, error) {
	rows := b.countRows(inputs)
	if limit := b.options.MaxRequestSize; limit > 0 && rows > limit {
		return nil, status.Errorf(status.InvalidArgument, "the request has %d rows, but the largest batch size is %d", rows, limit)
	}
	r, err := b.admit(ctx, inputs, rows)
	if err != nil {
		return nil, err
	}
	if r == nil {
		defer b.releaseSlot()
		b.options.OnWait(0)
		return b.callAlone(ctx, inputs, rows)
	}
	select {
	case <-r.done:
		return r.outputs, r.err
	case <-ctx.Done():
		b.mu.Lock()
		b.queue.remove(r)
		b.mu.Unlock()
		r.withdraw()
		return nil, status.From(ctx.Err())
	}
}

// countRows returns the size that the inputs share on their first axis. It is 0 if they cannot be joined
// to others, which includes those that the model will refuse.
func (b *Batcher) countRows(inputs []*tensor.Tensor) int {
	if len(inputs) == 0 || len(inputs) != len(b.inputs) {
		return 0
	}
	for i, input := range inputs {
		if input == nil || input.Rank() == 0 || input.Len() == 0 || input.Dim(0) != inputs[0].Dim(0) {
			return 0
		}
		if input.DType() != b.inputs[i].DType || !b.inputs[i].Shape.Accepts(input.Shape()) {
			return 0
		}
	}
	return inputs[0].Dim(0)
}

// admit either gives the caller a slot and returns nil, or queues a request.
func (b *Batcher) admit(ctx context.Context, inputs []*tensor.Tensor, rows int) (*request, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.arrivals++
	if b.running < b.options.Concurrency && b.queue.requests.Len() == 0 && !b.looksForCompany(rows) {
		b.running++
		return nil, nil
	}
	r := newRequest(ctx, inputs, rows, b.options.MaxBatchSize)
	if err := b.checkRoom(r); err != nil {
		return nil, err
	}
	b.queue.push(r)
	b.startWorker()
	return r, nil
}

// probeInterval is how many lone requests pass between two looks for company.
const probeInterval = 32

// looksForCompany reports whether a request goes through the queue although a slot is free.
//
// When calls fill every core, the requests that wait are not in our queue: their goroutines have no core on
// which to join it, and each that gets one finds a slot just freed. A worker brings them in, by yielding
// before it takes a batch. That hand-off is spared a lone caller, except now and then to see if it still is one.
func (b *Batcher) looksForCompany(rows int) bool {
	mayJoin := rows > 0 && rows < b.batchSize() && !b.trust.isLost.Load()
	return mayJoin && (b.crowding > 0 || b.arrivals%probeInterval == 0)
}

func (b *Batcher) checkRoom(r *request) error {
	if b.queue.places+int64(r.places) > int64(b.options.MaxQueuedBatches)*int64(b.options.MaxBatchSize) {
		return status.Errorf(status.ResourceExhausted, "the model's queue is full; try again later")
	}
	wait := b.speed.perRow() * float64(b.queue.rows) / float64(b.options.Concurrency)
	if wait > float64(b.options.MaxQueueDelay) {
		return status.Errorf(status.ResourceExhausted, "the model's queue holds more than %v of work; try again later", b.options.MaxQueueDelay)
	}
	return nil
}

// batchSize returns the most rows that a batch may have now.
func (b *Batcher) batchSize() int {
	perRow := b.speed.perRow()
	if b.limitsBatchTime && perRow*float64(b.options.MaxBatchSize) > float64(defaultBatchTime) {
		return max(1, int(float64(defaultBatchTime)/perRow))
	}
	return b.options.MaxBatchSize
}

func (b *Batcher) releaseSlot() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.running--
	b.startWorker()
}

// startWorker starts one if a slot is free, and a request has none coming for it. The caller holds mu.
func (b *Batcher) startWorker() {
	if b.running < b.options.Concurrency && b.queue.requests.Len() > b.gathering {
		b.running++
		b.gathering++
		go b.work()
	}
}

// work holds a slot, and serves batches until there are none.
func (b *Batcher) work() {
	for {
		b.gather()
		batch := b.takeBatch()
		if len(batch) == 0 {
			return
		}
		now := time.Now()
		for _, r := range batch {
			b.options.OnWait(now.Sub(r.arrival))
		}
		b.serve(batch)
		b.mu.Lock()
		b.gathering++
		b.mu.Unlock()
	}
}

// gather yields the core for as long as that brings requests into the queue: those that are being read, and those whose
// callers have just had an answer. With nothing else to run, it returns at once.
func (b *Batcher) gather() {
	const mostYields = 8
	seen := uint(0)
	for range mostYields {
		runtime.Gosched()
		b.mu.Lock()
		isGrowing := b.arrivals != seen && b.queue.rows > 0 && b.queue.rows < int64(b.batchSize()) && !b.trust.isLost.Load()
		seen = b.arrivals
		b.mu.Unlock()
		if !isGrowing {
			return
		}
	}
}

// takeBatch gives up the worker's slot if no batch is due.
func (b *Batcher) takeBatch() []*request {
	b.mu.Lock()
	defer b.mu.Unlock()
	waiting := b.queue.requests.Len()
	mostRequests := waiting
	if b.trust.isLost.Load() {
		mostRequests = 1
	} else if b.options.Timeout == 0 {
		mostRequests = (waiting + b.gathering - 1) / b.gathering // The other workers have cores too.
	}
	b.gathering--
	batch, isFull := b.queue.peekBatch(mostRequests, b.batchSize(), b.options.PadVariableLength)
	if len(batch) == 0 || len(batch) > 1 && !isFull && b.hold(batch[0]) {
		b.running--
		return nil
	}
	b.crowding = max(b.crowding-1, 0)
	if waiting > 1 {
		b.crowding = probeInterval
	}
	for _, r := range batch {
		b.queue.remove(r)
	}
	b.startWorker()
	return batch
}

// hold reports whether the batch that starts with oldest may wait for more rows. If so, a worker will come back for it.
func (b *Batcher) hold(oldest *request) bool {
	left := b.options.Timeout - time.Since(oldest.arrival)
	if left <= 0 {
		return false
	}
	if b.holdTimer != nil {
		b.holdTimer.Stop()
	}
	b.holdTimer = time.AfterFunc(left, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.startWorker()
	})
	return true
}

// speed is a moving average of how long the model takes.
type speed struct{ nanoseconds, rows float64 }

func (s *speed) record(rows int, elapsed time.Duration) {
	const decay = 7.0 / 8
	s.nanoseconds = s.nanoseconds*decay + float64(elapsed)
	s.rows = s.rows*decay + float64(rows)
}

// perRow is in nanoseconds, and 0 before the first call.
func (s *speed) perRow() float64 { return s.nanoseconds / max(s.rows, 1) }
