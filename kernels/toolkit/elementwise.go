package toolkit

import (
	"slices"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/broadcast"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/tensor"
)

// blockLen is how many elements a loop gets at once if no input repeats. A block of each of a few inputs fits in
// the first-level cache.
const blockLen = 2 * broadcast.BlockLen

// Block is a run of elements in the same place of an op's inputs and output. All its slices are equally long,
// and none overlaps another.
type Block[T any] struct {
	// In holds a slice for each input, with any broadcasting spelled out. It is read-only.
	In [][]T
	// Out must be set whole. Spare is for a value on the way. Both start unspecified.
	Out, Spare []T
}

// Elementwise returns the kernel of an op whose inputs and one output all hold T, and whose inputs broadcast
// together. It checks the shapes, and calls loop on the host's threads, with blocks so short that several passes
// over one cost little more than the first. nanoseconds is roughly what one element takes: 0.2 for a few
// routines of [Math], and 1 for an operator in a Go loop.
func Elementwise[T tensor.Number](nanoseconds float64, loop func(Block[T])) fallback.OpKernel {
	return &elementwise[T]{nanoseconds, loop}
}

type elementwise[T tensor.Number] struct {
	cost float64
	loop func(Block[T])
}

// elementwiseState is what a call needs on the heap.
type elementwiseState[T any] struct {
	shapes   []tensor.Shape
	operands []broadcast.Operand[T]
	// blocks holds Block.In for each worker.
	blocks [][]T
}

func (s *elementwiseState[T]) forget() {
	clear(s.shapes)
	clear(s.operands)
	clear(s.blocks)
	s.shapes, s.operands = s.shapes[:0], s.operands[:0]
}

// blocksPadding keeps the slices of two workers out of one cache line.
const blocksPadding = 3

func (k *elementwise[T]) Compute(ctx *fallback.OpKernelContext) error {
	state := fallback.Local[elementwiseState[T]](ctx)
	defer state.forget()
	for _, input := range ctx.Inputs() {
		state.shapes = append(state.shapes, input.Shape())
	}
	plan, err := broadcast.NewPlan(ctx, state.shapes...)
	if err != nil {
		return err
	}
	out, err := ctx.AllocateOutput(0, plan.Shape())
	if err != nil || out.Len() == 0 {
		return err
	}
	job := elementwiseJob[T]{loop: k.loop, state: state, out: tensor.Flat[T](out), blockLen: min(out.Len(), blockLen)}
	workers := kernelkit.Workers(ctx, out.Len(), k.cost)
	for i, input := range ctx.Inputs() {
		operand, err := broadcast.NewOperand[T](ctx, plan, i, input, workers)
		if err != nil {
			return err
		}
		state.operands = append(state.operands, operand)
		if input.Len() < out.Len() {
			job.blockLen = min(job.blockLen, broadcast.BlockLen)
		}
	}
	if job.spare, err = fallback.Scratch[T](ctx, workers*job.blockLen); err != nil {
		return err
	}
	blocks := workers * (ctx.NumInputs() + blocksPadding)
	state.blocks = slices.Grow(state.blocks[:0], blocks)[:blocks]
	return fallback.Parallel(ctx, out.Len(), k.cost, job)
}

type elementwiseJob[T any] struct {
	loop       func(Block[T])
	state      *elementwiseState[T]
	out, spare []T
	blockLen   int
}

func (j elementwiseJob[T]) Run(worker, lo, hi int) {
	operands := j.state.operands
	in := j.state.blocks[worker*(len(operands)+blocksPadding):][:len(operands)]
	spare := j.spare[worker*j.blockLen:]
	for ; lo < hi; lo += j.blockLen {
		end := min(hi, lo+j.blockLen)
		for i := range operands {
			in[i] = operands[i].Read(worker, lo, end)
		}
		j.loop(Block[T]{In: in, Out: j.out[lo:end:end], Spare: spare[: end-lo : end-lo]})
	}
}
