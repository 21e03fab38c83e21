package executor

import (
	"cmp"
	"sync/atomic"
	"time"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/tensor"
)

// Options configures an [Executor]. The zero value of each field picks its default.
type Options struct {
	// CallDepth bounds how deeply calls, branches and loop bodies nest at run time. Default: 10,000.
	CallDepth int
	// Nodes bounds the nodes of a program, all its functions together. Default: 1,048,576.
	Nodes int
	// Tracer, unless nil, is told of each run of a kernel, perhaps from several goroutines at once.
	Tracer func(TraceEvent)
	// FinestStreams makes a stream of every node of an entry function, whatever it costs. It is for finding faults.
	FinestStreams bool
}

// TraceEvent describes one run of one kernel.
type TraceEvent struct {
	Node, Op   string
	Start, End time.Time
	// Lane is a small number. Events of one lane never overlap.
	Lane int
	// Stream numbers the stream within its call, and After lists the streams that it waited for; do not change that.
	// A call that runs in the serial order has only stream 0.
	Stream int
	After  []int
	// Flops counts the floating-point operations, if the kernel does.
	Flops int64
	// Inputs and Outputs are the shapes. A constant that the kernel has packed has none.
	Inputs, Outputs []tensor.Shape
}

// Executor compiles and runs the programs of one environment.
type Executor struct {
	env     *fallback.Environment
	options Options
	resumer resumer
	// lanes numbers the lanes. It orders nothing.
	lanes atomic.Int32
}

// New returns an executor whose kernels come from, and run in, env.
func New(env *fallback.Environment, options Options) *Executor {
	options.CallDepth = cmp.Or(options.CallDepth, 10_000)
	options.Nodes = cmp.Or(options.Nodes, 1<<20)
	return &Executor{env: env, options: options, resumer: resumer{host: env.Host}}
}
