package hostctx

import (
	"cmp"
	"log/slog"
	"runtime"

	"github.com/kfrt/kfrt/internal/simd"
	"github.com/kfrt/kfrt/internal/simulate"
	"github.com/kfrt/kfrt/status"
)

// maxThreads is far above any machine's count of cores. It turns a typing mistake into an error.
const maxThreads = 4096

// Options configures a [Host]. The zero value of each field picks its default.
type Options struct {
	// Threads is how many goroutines compute one call, the caller's included. Default: GOMAXPROCS.
	Threads int
	// Cores bounds the threads that compute at once, since more would only take turns. Default: the cores that the
	// process may use.
	Cores int
	// ISA names the instruction set, one of [ISAs]. Default: that in the environment variable KFRT_ISA, or the fastest.
	ISA string
	// BlockingThreads bounds the blocking tasks that run at once. Default: 16.
	BlockingThreads int
	// BlockingQueue bounds the blocking tasks that wait. Default: 4096.
	BlockingQueue int
	// MaxPooledBytes bounds the idle memory that the allocator keeps. Default: 256 MiB.
	MaxPooledBytes int
	// Logger receives warnings. Default: [slog.Default].
	Logger *slog.Logger
}

// Host is the host context. Make one with [New], and close it when its models are closed.
type Host struct {
	threads, cores int
	isa            string
	logger         *slog.Logger
	allocator      *Allocator
	blocking       blockingQueue
	workers        workerSet
	// observer is nil outside a simulation.
	observer simulate.Observer
}

// ISAs lists the instruction sets that this CPU and build can run, fastest first.
func ISAs() []string {
	var names []string
	for _, table := range simd.Available() {
		names = append(names, table.Name)
	}
	return names
}

// New starts a host.
func New(options Options) (*Host, error) {
	if options.Threads < 0 || options.Threads > maxThreads {
		return nil, status.Errorf(status.InvalidArgument, "threads must be between 0 and %d, got %d", maxThreads, options.Threads)
	}
	if min(options.Cores, options.BlockingThreads, options.BlockingQueue, options.MaxPooledBytes) < 0 {
		return nil, status.Errorf(status.InvalidArgument, "Cores, BlockingThreads, BlockingQueue and MaxPooledBytes must not be negative")
	}
	table, err := simd.Lookup(cmp.Or(options.ISA, simd.Best().Name))
	if err != nil {
		return nil, err
	}
	h := &Host{
		threads:   cmp.Or(options.Threads, runtime.GOMAXPROCS(0)),
		isa:       cmp.Or(options.ISA, table.Name),
		logger:    cmp.Or(options.Logger, slog.Default()),
		allocator: &Allocator{maxPooled: cmp.Or(options.MaxPooledBytes, 256<<20)},
	}
	h.blocking.maxRunning = cmp.Or(options.BlockingThreads, 16)
	h.blocking.maxWaiting = cmp.Or(options.BlockingQueue, 4096)
	h.cores = min(h.threads, cmp.Or(options.Cores, min(runtime.NumCPU(), runtime.GOMAXPROCS(0))))
	h.workers.start(h.cores)
	return h, nil
}

// Threads returns how many goroutines can compute one call.
func (h *Host) Threads() int { return h.threads }

// Cores returns how many of those threads can compute at once.
func (h *Host) Cores() int { return h.cores }

// ISA returns the name of the instruction set that kernels use.
func (h *Host) ISA() string { return h.isa }

// Logger returns the host's logger.
func (h *Host) Logger() *slog.Logger { return h.logger }

// Allocator returns the host's allocator.
func (h *Host) Allocator() *Allocator { return h.allocator }

// BeginCall tells the host that the calling goroutine occupies a core until [Host.EndCall], so that one
// worker fewer competes for the cores.
func (h *Host) BeginCall() {
	if h.cores > 1 {
		h.workers.calls.Add(1)
	}
}

// EndCall undoes [Host.BeginCall].
func (h *Host) EndCall() {
	if h.cores > 1 {
		h.workers.calls.Add(-1)
	}
}

// HasSpareCore reports whether the calls in flight leave a core for a worker.
func (h *Host) HasSpareCore() bool { return h.workers.fitting() > 0 }

// Offer gives a task that does not block to a worker that is idle and has a core, and reports whether there was
// one. It allocates nothing.
func (h *Host) Offer(task func()) bool { return h.workers.assign(1, assignment{task: task}) }

// HelpUntil is for a call that waits for tasks that it has offered. It helps with parallel loops until isOver
// holds, and reports false if nothing has happened for so long that the caller had better block.
func (h *Host) HelpUntil(isOver func() bool) bool { return h.workers.helpUntil(isOver) }

// Enqueue hands a task that does not block to a worker. On a host with one thread, or a closed one, it
// runs the task at once.
func (h *Host) Enqueue(task func()) {
	// With several threads on one core there is no worker, but the task still leaves its caller.
	isTaken := h.workers.enqueue(task) || h.threads > h.cores && h.blocking.enqueue(task) == nil
	if !isTaken {
		task()
	}
}

// EnqueueBlocking runs a task that may block on a goroutine apart from the compute workers. It fails with
// ResourceExhausted when the queue is full, and with FailedPrecondition after [Host.Close].
func (h *Host) EnqueueBlocking(task func()) error { return h.blocking.enqueue(task) }

// Close finishes the queued tasks, stops the workers and drops pooled memory. It is safe to call twice,
// but not from a task.
func (h *Host) Close() error {
	h.blocking.close()
	h.workers.close()
	h.allocator.close()
	return nil
}

func init() {
	simulate.Attach = func(host any, observer simulate.Observer) {
		h := host.(*Host)
		h.workers.close()
		h.observer = observer
	}
}
