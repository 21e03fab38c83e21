package executor

import (
	"sync/atomic"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// Program is a compiled function, with all the functions that it can call. It is immutable.
type Program struct {
	programTraits
	blueprint *blueprint
	// entry is the serial order. overlapping is nil unless streams are faster when a core is spare, and asynchronous
	// is for [Runner.Start].
	entry        *routine
	overlapping  *streamPlan
	asynchronous func() *streamPlan
	// selections is replaced, never changed.
	selections atomic.Pointer[[]subprogram]

	// kernels, by node of the entry function, and routines are what [Executor.Recompile] reuses.
	kernels  map[string]builtKernel
	routines map[routineKey]*routine
}

// programTraits is what a program has in common with its pruned forms.
type programTraits struct {
	// isStateful is true if a kernel may store a tensor beyond the call.
	isStateful bool
	// leaksVariants is true if a variant may outlive the call.
	leaksVariants bool
	constantBytes int64
	cores         int
	isFinest      bool
}

// ConstantBytes returns the size of the program's constants, as they were before kernels packed them.
func (p *Program) ConstantBytes() int64 { return p.constantBytes }

// role is the way in which a function is called, which decides who owns its arguments.
type role uint8

const (
	// asEntry owns its arguments, and its results leave the call.
	asEntry role = iota
	// asCallee owns its arguments.
	asCallee
	// asCondition borrows its arguments from the loop.
	asCondition
	// asBody owns the arguments that it replaces, and borrows those that it passes through.
	asBody
)

// routine is one compiled function. Its arguments are its first registers. After a run that succeeds, the
// only registers that are not empty are the results and the borrowed arguments.
type routine struct {
	name      string
	registers int
	steps     []step
	results   []result
	conduct   conduct
	// read lists the arguments that something reads, and ignored the owned ones that nothing does.
	read, ignored              []int32
	argumentTypes, resultTypes []tensor.DType
}

// result is where a routine leaves one of its results. A body has none for an argument that it passes through.
type result struct {
	operand
	index int
	node  string
}

// step runs a synchronous kernel, or else an action.
type step struct {
	kernel *fallback.Kernel
	inputs []operand
	// borrowed has a bit for each input that comes with no reference of its own.
	borrowed uint64
	// The outputs are the registers from first up to end.
	first, end int32
	// unused lists the outputs that nothing reads.
	unused []int32
	// isPlain marks the common case: a kernel that cannot be dead, whose outputs stay in the call.
	isPlain, isForHost bool

	action   action
	guard    *guard
	node, op string
}

// action is a step that is not a synchronous kernel. It takes or discards each of the step's inputs, and
// on failure leaves what it has not consumed in registers.
type action interface {
	perform(l *lane, s *step, registers []*tensor.Tensor) error
}

// operand is where an input comes from, and how.
type operand struct {
	constant *tensor.Tensor
	register int32
	access   access
}

type access uint8

const (
	// borrow reads a register that is needed again.
	borrow access = iota
	// share is borrow with a reference added.
	share
	// move takes the reference, and leaves the register empty.
	move
	// fixed is a constant, which is never counted.
	fixed
)

// peek returns the operand's tensor, or nil if it is dead, and leaves it where it is.
func (o *operand) peek(registers []*tensor.Tensor) *tensor.Tensor {
	if o.access == fixed {
		return o.constant
	}
	return registers[o.register]
}

// take returns a reference to the operand's tensor, or nil if it is dead.
func (o *operand) take(registers []*tensor.Tensor) *tensor.Tensor {
	t := o.peek(registers)
	if o.access == move {
		registers[o.register] = nil
	} else if t != nil {
		t.Retain()
	}
	return t
}

func takeAll(operands []operand, registers []*tensor.Tensor) []*tensor.Tensor {
	tensors := make([]*tensor.Tensor, len(operands))
	for i := range tensors {
		tensors[i] = operands[i].take(registers)
	}
	return tensors
}

// takeAlive returns a reference to a result, which must not be dead.
func (r *result) takeAlive(registers []*tensor.Tensor) (*tensor.Tensor, error) {
	if t := r.take(registers); t != nil {
		return t, nil
	}
	return nil, status.Errorf(status.InvalidArgument, "result %d, from node %q, is dead: it lies on a branch that was not taken", r.index, r.node)
}
