package batching

import (
	"cmp"
	"log/slog"
	"math"
	"runtime"
	"slices"
	"time"

	"github.com/kfrt/kfrt/status"
)

// Options configures a [Batcher]. The zero value of each field picks its default. Sizes are in rows.
type Options struct {
	// MaxBatchSize bounds a batch. At 1 nothing is joined, and only the bounded queue is left.
	// Default: 64, or as many rows as take 50 ms if that is fewer.
	MaxBatchSize int
	// MaxRequestSize makes a larger request an InvalidArgument error. Default: no bound.
	MaxRequestSize int
	// SplitLargeRequests runs a request of more than MaxBatchSize rows in pieces. By default it runs whole.
	SplitLargeRequests bool
	// AllowedBatchSizes, in increasing order, are the sizes to which a batch is filled up with copies of
	// a row. The last is the default for MaxBatchSize, and must equal it.
	AllowedBatchSizes []int
	// PadVariableLength joins requests whose sizes differ on later axes. Each input is padded with its own
	// first element, and the outputs are those of the padded inputs.
	PadVariableLength bool
	// Timeout is how long a batch that has begun to form may wait to be filled. A lone request never waits
	// for company. Default: a batch runs as soon as it can.
	Timeout time.Duration
	// Concurrency bounds the calls of the model that run at once. Default: GOMAXPROCS.
	Concurrency int

	// MaxQueuedBatches bounds the queue, in full batches. Past it comes ResourceExhausted. Default: 1024.
	MaxQueuedBatches int
	// MaxQueueDelay refuses a request in the same way if, at the model's recent speed, it would wait longer.
	// Default: 5 s.
	MaxQueueDelay time.Duration

	// Logger is told why a signature is not batched. Default: [slog.Default].
	Logger *slog.Logger
	// OnWait, unless nil, is told how long each request waited. It may be called from several goroutines at once.
	OnWait func(time.Duration)
	// OnRun is the same for each successful call of the model.
	OnRun func(rows int, elapsed time.Duration)
}

const (
	defaultBatchSize = 64
	// defaultBatchTime keeps slow models from large batches, which gain them nothing and delay every answer.
	defaultBatchTime = 50 * time.Millisecond
	// maxSize keeps the product of two sizes from overflowing.
	maxSize = math.MaxInt32
)

// Validate returns InvalidArgument for options that [New] would refuse.
func (o Options) Validate() error {
	sizes := append([]int{o.MaxBatchSize, o.MaxRequestSize, o.Concurrency, o.MaxQueuedBatches}, o.AllowedBatchSizes...)
	if slices.Min(sizes) < 0 || slices.Max(sizes) > maxSize {
		return status.Errorf(status.InvalidArgument, "batching sizes must be between 0 and %d", maxSize)
	}
	if o.Timeout < 0 || o.MaxQueueDelay < 0 {
		return status.Errorf(status.InvalidArgument, "batching times must not be negative")
	}
	last := 0
	for _, size := range o.AllowedBatchSizes {
		if size <= last {
			return status.Errorf(status.InvalidArgument, "the allowed batch sizes %v must be positive and increasing", o.AllowedBatchSizes)
		}
		last = size
	}
	if last != 0 && o.MaxBatchSize != 0 && last != o.MaxBatchSize {
		return status.Errorf(status.InvalidArgument, "the last allowed batch size, %d, must be the largest batch size, %d", last, o.MaxBatchSize)
	}
	return nil
}

func (o Options) withDefaults() Options {
	o.AllowedBatchSizes = slices.Clone(o.AllowedBatchSizes)
	if len(o.AllowedBatchSizes) > 0 {
		o.MaxBatchSize = slices.Max(o.AllowedBatchSizes)
	}
	o.MaxBatchSize = cmp.Or(o.MaxBatchSize, defaultBatchSize)
	o.Concurrency = cmp.Or(o.Concurrency, runtime.GOMAXPROCS(0))
	o.MaxQueuedBatches = cmp.Or(o.MaxQueuedBatches, 1024)
	o.MaxQueueDelay = cmp.Or(o.MaxQueueDelay, 5*time.Second)
	o.Logger = cmp.Or(o.Logger, slog.Default())
	if o.OnWait == nil {
		o.OnWait = func(time.Duration) {}
	}
	if o.OnRun == nil {
		o.OnRun = func(int, time.Duration) {}
	}
	return o
}
