package executor

import (
	"context"
	"slices"
	"sync"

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
	// callBytes bounds the arena, and the results too. resultBytes counts those that kernels have made so far.
	callBytes, resultBytes int

	mu sync.Mutex
	// spare holds the idle lanes of launched steps.
	spare []*lane
}

// NewRunner returns a runner for any of the executor's programs.
func (e *Executor) NewRunner() *Runner {
	callBytes := e.env.Limits.WithDefaults().CallBytes
	r := &Runner{executor: e, arena: e.env.Host.NewArena(callBytes), callBytes: callBytes}
	r.meter = invoke.Meter{Limit: callBytes, Others: r.arena}
	r.main = r.newLane()
	return r
}

// ScratchBytes returns the size of the memory that the runner keeps between calls.
func (r *Runner) ScratchBytes() int { return r.arena.SlabBytes() }

// Close gives back the memory that the runner keeps between calls, without waiting for the collector.
func (r *Runner) Close() { r.arena.Clear() }

// Run runs a program on the caller's goroutine. The arguments stay the caller's, and are only read. On
// success results holds tensors that share memory with nothing else, and on failure nils.
func (r *Runner) Run(ctx context.Context, p *Program, arguments, results []*tensor.Tensor) error {
	if err := p.entry.checkCall(arguments, results); err != nil {
		return err
	}
	clear(results)
	host, l := r.executor.env.Host, r.main
	host.BeginCall()
	defer host.EndCall()
	r.resultBytes = 0
	r.meter.Reset()
	l.begin(ctx, 0)
	if !p.leaksVariants {
		l.invoker.ResetHolding(min(maxHeldBytes, r.callBytes/8))
	}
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

func (r *routine) checkCall(arguments, results []*tensor.Tensor) error {
	if len(arguments) != len(r.argumentTypes) || len(results) != len(r.resultTypes) {
		return status.Errorf(status.InvalidArgument, "function %q takes %d arguments and gives %d results, not %d and %d",
			r.name, len(r.argumentTypes), len(r.resultTypes), len(arguments), len(results))
	}
	for i, t := range arguments {
		switch want := r.argumentTypes[i]; {
		case t == nil:
			return status.Errorf(status.InvalidArgument, "argument %d of function %q is nil", i, r.name)
		case t.DType() != want:
			return status.Errorf(status.InvalidArgument, "argument %d of function %q must be %s, not %s", i, r.name, want, t.DType())
		}
	}
	return nil
}

func (l *lane) runEntry(p *Program, registers, arguments, results []*tensor.Tensor) (err error) {
	if err := l.ctx.Err(); err != nil {
		return err
	}
	for i, t := range arguments {
		registers[i] = t.Retain()
		// A variable would take a counted tensor for the engine's own, and keep it without a copy.
		if p.isStateful && !t.IsBorrowed() {
			if registers[i], err = l.pool.Export(l.runner.arena, t); err != nil {
				return err
			}
		}
	}
	if err := l.invoke(p.entry, registers, results); err != nil {
		return err
	}
	if err := l.runner.checkResultBytes(totalBytes(results)); err != nil {
		return err
	}
	for i, t := range results {
		if results[i], err = l.export(t, p.entry.resultTypes[i]); err != nil {
			return err
		}
	}
	return nil
}

func (r *Runner) checkResultBytes(bytes int) error {
	if bytes > r.callBytes {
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

func (r *Runner) newLane() *lane {
	e := r.executor
	invoker := invoke.New(e.env.Host, e.env, e.env.Limits.WithDefaults().TensorBytes, r.arena)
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
		return r.newLane()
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
