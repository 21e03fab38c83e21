package executor

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/kfrt/kfrt/async"
	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/hostctx"
	"github.com/kfrt/kfrt/internal/invoke"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// maxHeldBytes bounds the tensors that lists refer to in place of a copy. They stay until the call ends, and
// a loop could make any number of lists.
const maxHeldBytes = 16 << 20

// maxClonedBytes is the size up to which a copy of a result makes less garbage than giving away the pool's
// header, which has room for more.
const maxClonedBytes = 128

// Runner is the memory of one call at a time: an arena, registers and tensor headers. Once it has run a
// program with some shapes, doing so again allocates only the results.
type Runner struct {
	executor *Executor
	arena    *hostctx.Arena
	meter    invoke.Meter
	main     *lane
	streams  streamCall
	// callBytes bounds the arena, and the results too. resultBytes counts those that kernels have made so far, and
	// exportedBytes those that have been handed over.
	callBytes                  int
	resultBytes, exportedBytes atomic.Int64

	mu sync.Mutex
	// spare holds the idle lanes of launched steps.
	spare []*lane
}

// NewRunner returns a runner for any of the executor's programs.
func (e *Executor) NewRunner() *Runner {
	callBytes := e.env.Limits.WithDefaults().CallBytes
	r := &Runner{executor: e, arena: e.env.Host.NewArena(callBytes), callBytes: callBytes}
	r.meter = invoke.Meter{Limit: callBytes, Others: r.arena}
	r.main = r.newLane(r.arena)
	r.streams.runner = r
	return r
}

// ScratchBytes returns the size of the memory that the runner keeps between calls.
func (r *Runner) ScratchBytes() int {
	bytes := r.arena.SlabBytes()
	for _, l := range r.streams.lanes {
		bytes += l.ownArena.SlabBytes()
	}
	return bytes
}

// Close gives back the memory that the runner keeps between calls, without waiting for the collector.
func (r *Runner) Close() {
	r.arena.Clear()
	for _, l := range r.streams.lanes {
		l.ownArena.Clear()
	}
}

// Run runs a program on the caller's goroutine, and on idle workers. The arguments stay the caller's, and are only read.
// On success results holds tensors that share memory with nothing else, and on failure nils.
func (r *Runner) Run(ctx context.Context, p *Program, arguments, results []*tensor.Tensor) error {
	if err := p.entry.checkCall(arguments, results); err != nil {
		return err
	}
	clear(results)
	host := r.executor.env.Host
	host.BeginCall()
	defer host.EndCall()
	r.beginCall()
	if p.overlapping != nil && (p.isFinest || host.HasSpareCore()) {
		return r.runStreams(ctx, p, arguments, results)
	}
	l := r.main
	l.begin(ctx, 0)
	l.allowHolding(p)
	registers := l.push(p.entry.registers)
	err := l.runEntry(p, registers, arguments, results)
	if err != nil {
		l.releaseAll(registers)
		l.releaseAll(results)
	}
	l.pop(registers)
	err = l.end(err)
	l.invoker.ResetHolding(0)
	r.arena.Reset()
	return err
}

func (r *Runner) runStreams(ctx context.Context, p *Program, arguments, results []*tensor.Tensor) error {
	if err := ctx.Err(); err != nil {
		return status.From(err)
	}
	call := &r.streams
	call.results = results
	call.begin(ctx, p, p.overlapping)
	for i, t := range arguments {
		call.receive(i, t, nil)
	}
	call.open()
	call.await()
	err := call.end()
	if err != nil {
		r.main.releaseAll(results)
	}
	return err
}

// Start runs a program on async values, and returns at once. Work begins when the arguments that it needs are available,
// each result is set when it has been computed, and an error reaches only the results that depend on it. Every argument
// must become available in the end, if only with an error.
//
// whenOver is called once, with the first error, when all has ended and the runner and the arguments are free. A call
// that waits holds no goroutine, unless it waits inside a loop or a branch. It panics if the counts are not the function's.
func (r *Runner) Start(ctx context.Context, p *Program, arguments, results []async.Value[*tensor.Tensor], whenOver func(error)) {
	if len(arguments) != len(p.entry.argumentTypes) || len(results) != len(p.entry.resultTypes) {
		panic("executor: wrong count of arguments or results")
	}
	r.beginCall()
	call := &r.streams
	call.outputs = results
	call.whenOver = whenOver
	call.begin(ctx, p, p.asynchronous())
	for i, argument := range arguments {
		argument.AndThen(func() {
			t, err := argument.Get()
			if call.receive(i, t, cmp.Or(err, p.entry.checkArgument(i, t))) {
				r.executor.resumer.resume(call.help)
			}
		})
	}
	if call.open() {
		whenOver(call.end())
		return
	}
	r.executor.resumer.resume(call.help)
}

func (r *Runner) beginCall() {
	if r.resultBytes.Load()|r.exportedBytes.Load() != 0 {
		r.resultBytes.Store(0)
		r.exportedBytes.Store(0)
	}
	r.meter.Reset()
}

func (l *lane) allowHolding(p *Program) {
	if !p.leaksVariants {
		l.invoker.ResetHolding(min(maxHeldBytes, l.runner.callBytes/8))
	}
}

func (r *routine) checkCall(arguments, results []*tensor.Tensor) error {
	if len(arguments) != len(r.argumentTypes) || len(results) != len(r.resultTypes) {
		return status.Errorf(status.InvalidArgument, "function %q takes %d arguments and gives %d results, not %d and %d",
			r.name, len(r.argumentTypes), len(r.resultTypes), len(arguments), len(results))
	}
	for i, t := range arguments {
		if err := r.checkArgument(i, t); err != nil {
			return err
		}
	}
	return nil
}

func (r *routine) checkArgument(i int, t *tensor.Tensor) error {
	switch want := r.argumentTypes[i]; {
	case t == nil:
		return status.Errorf(status.InvalidArgument, "argument %d of function %q is nil", i, r.name)
	case t.DType() != want:
		return status.Errorf(status.InvalidArgument, "argument %d of function %q must be %s, not %s", i, r.name, want, t.DType())
	}
	return nil
}

// adopt returns the call's own reference to an argument. It may run on any goroutine.
func (r *Runner) adopt(p *Program, t *tensor.Tensor) (*tensor.Tensor, error) {
	// A variable would take a counted tensor for the engine's own, and keep it without a copy.
	if p.isStateful && !t.IsBorrowed() {
		return new(tensor.Pool).Export(r.arena, t.Retain())
	}
	return t.Retain(), nil
}

func (l *lane) runEntry(p *Program, registers, arguments, results []*tensor.Tensor) (err error) {
	if err := l.ctx.Err(); err != nil {
		return err
	}
	for i, t := range arguments {
		if registers[i], err = l.runner.adopt(p, t); err != nil {
			return err
		}
	}
	if err := l.invoke(p.entry, registers, results); err != nil {
		return err
	}
	if err := l.runner.checkResultBytes(int64(totalBytes(results))); err != nil {
		return err
	}
	for _, r := range p.entry.results {
		if results[r.index], err = l.export(results[r.index], p.entry.resultTypes[r.index]); err != nil {
			return err
		}
	}
	return nil
}

// exportResult takes one result of a stream for the host.
func (l *lane) exportResult(r *result, registers []*tensor.Tensor, dtype tensor.DType) (*tensor.Tensor, error) {
	t, err := r.takeAlive(registers)
	if err != nil {
		return nil, err
	}
	if t.DType().IsPlain() {
		if err := l.runner.checkResultBytes(l.runner.exportedBytes.Add(int64(len(t.Bytes())))); err != nil {
			l.pool.Release(t)
			return nil, err
		}
	}
	return l.export(t, dtype)
}

func (r *Runner) checkResultBytes(bytes int64) error {
	if bytes > int64(r.callBytes) {
		return status.Errorf(status.ResourceExhausted, "results of %d bytes exceed the limit of %d bytes per call", bytes, r.callBytes)
	}
	return nil
}

// export trades a reference to a result for a tensor that is the host's alone.
func (l *lane) export(t *tensor.Tensor, dtype tensor.DType) (*tensor.Tensor, error) {
	t, err := l.dense(t, dtype)
	if err != nil {
		return nil, err
	}
	if t.DType().IsPlain() && len(t.Bytes()) <= maxClonedBytes {
		defer l.pool.Release(t)
		return t.Clone(), nil
	}
	return l.pool.Export(l.runner.executor.env.Host.Allocator(), t)
}

// dense trades a reference to t for one to the tensor that it stands for, such as a variable's value.
func (l *lane) dense(t *tensor.Tensor, dtype tensor.DType) (*tensor.Tensor, error) {
	if t.DType() == dtype {
		return t, nil
	}
	defer l.pool.Release(t)
	return fallback.Dense(t, dtype)
}

// streamMemory keeps a lane's small tensors in an arena of its own, so that streams which overlap contend for neither
// a lock nor a cache line. Larger ones lie in the call's arena, which holds them to its limit.
type streamMemory struct {
	own, shared *hostctx.Arena
	ownBytes    int
}

func (m *streamMemory) Allocate(bytes int) (tensor.Buffer, error) {
	if bytes <= m.ownBytes/16 && m.own.LiveBytes() <= m.ownBytes/2 {
		return m.own.Allocate(bytes)
	}
	return m.shared.Allocate(bytes)
}

func (r *Runner) newStreamLane() *lane {
	host := r.executor.env.Host
	ownBytes := min(4<<20, r.callBytes/8/host.Cores())
	own := host.NewArena(ownBytes)
	l := r.newLane(&streamMemory{own: own, shared: r.arena, ownBytes: ownBytes})
	l.ownArena = own
	return l
}

func (r *Runner) newLane(memory tensor.Allocator) *lane {
	e := r.executor
	invoker := invoke.New(e.env.Host, e.env, e.env.Limits.WithDefaults().TensorBytes, memory)
	invoker.SetMeter(&r.meter)
	return &lane{
		runner: r, invoker: invoker, pool: invoker.Pool(),
		id: int(e.lanes.Add(1)) - 1, tracer: e.options.Tracer, maxDepth: e.options.CallDepth,
	}
}

func (r *Runner) takeLane() *lane {
	r.mu.Lock()
	defer r.mu.Unlock()
	last := len(r.spare) - 1
	if last < 0 {
		return r.newLane(r.arena)
	}
	l := r.spare[last]
	r.spare = slices.Delete(r.spare, last, last+1)
	return l
}

func (r *Runner) returnLane(l *lane) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.spare = append(r.spare, l)
}
