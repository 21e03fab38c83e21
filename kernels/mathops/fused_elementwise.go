package mathops

import (
	"slices"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/fused"
	"github.com/kfrt/kfrt/kernels/internal/broadcast"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	fallback.RegisterKernel(fused.OpElementwise, func(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
		p, err := compileProgram(c)
		return &fusedElementwise{p}, err
	})
}

// fusedElementwise runs a whole program on one cache-sized block after another.
type fusedElementwise struct{ program *program }

// fusedState is what a call needs on the heap.
type fusedState struct {
	registers [][]float32
	operands  []broadcast.Operand[float32]
	shapes    []tensor.Shape
	// temporaries serve small tensors, for which even taking scratch memory would count.
	temporaries [broadcast.BlockLen]float32
}

func (k *fusedElementwise) Compute(ctx *fallback.OpKernelContext) error {
	p, inputs := k.program, ctx.Inputs()
	largest, isFlat := largestIfFlat(inputs)
	n := largest.Len()
	if !isFlat || n*max(1, p.temporaries) > broadcast.BlockLen {
		return k.computeInBlocks(ctx)
	}
	out, err := forwardAny(ctx, largest.Shape())
	if err != nil || n == 0 {
		return err
	}
	if n <= maxQuadElements && p.isPlain && p.registers() <= quadRegisters {
		p.runInQuads(tensor.Flat[float32](out), inputs)
		return nil
	}
	state := fallback.Local[fusedState](ctx)
	state.registers = slices.Grow(state.registers[:0], p.registers())
	registers := state.registers[:p.registers()]
	for i, input := range inputs {
		registers[i] = tensor.Flat[float32](input)
	}
	registers[p.inputs] = tensor.Flat[float32](out)
	for i := range p.temporaries {
		registers[p.inputs+1+i] = state.temporaries[i*n:][:n]
	}
	p.run(registers)
	clear(registers[:p.inputs+1])
	return nil
}

// largestIfFlat reports whether each input is laid out like the largest, or is a scalar.
func largestIfFlat(inputs []*tensor.Tensor) (largest *tensor.Tensor, isFlat bool) {
	largest = inputs[0]
	for _, input := range inputs[1:] {
		if input.Len() > largest.Len() || input.Len() == largest.Len() && input.Rank() > largest.Rank() {
			largest = input
		}
	}
	for _, input := range inputs {
		if input == largest || input.Rank() == 0 {
			continue
		}
		if input.Len() != 1 && input.Len() != largest.Len() || !broadcast.IsRowOf(input.Shape(), largest.Shape()) {
			return largest, false
		}
	}
	return largest, true
}

func forwardAny(ctx *fallback.OpKernelContext, shape tensor.Shape) (*tensor.Tensor, error) {
	for i := range ctx.NumInputs() {
		if out := ctx.ForwardInputToOutput(i, 0, shape); out != nil {
			return out, nil
		}
	}
	return ctx.AllocateOutput(0, shape)
}

func (k *fusedElementwise) computeInBlocks(ctx *fallback.OpKernelContext) error {
	p, state := k.program, fallback.Local[fusedState](ctx)
	defer state.forgetTensors()
	for _, input := range ctx.Inputs() {
		state.shapes = append(state.shapes, input.Shape())
	}
	plan, err := broadcast.NewPlan(ctx, state.shapes...)
	if err != nil {
		return err
	}
	out, err := forwardAny(ctx, plan.Shape())
	if err != nil || out.Len() == 0 {
		return err
	}
	workers := kernelkit.Workers(ctx, out.Len(), p.cost)
	job := fusedJob{program: p, inputs: ctx.Inputs(), dst: tensor.Flat[float32](out), blockLen: min(out.Len(), broadcast.BlockLen)}
	if job.temporaries, err = fallback.Scratch[float32](ctx, workers*p.temporaries*job.blockLen); err != nil {
		return err
	}
	for i, input := range ctx.Inputs() {
		var operand broadcast.Operand[float32]
		if input.Len() > 1 {
			if operand, err = broadcast.NewOperand[float32](ctx, plan, i, input, workers); err != nil {
				return err
			}
		}
		state.operands = append(state.operands, operand)
	}
	job.registerStride = p.registers() + registerPadding
	state.registers = slices.Grow(state.registers[:0], workers*job.registerStride)[:workers*job.registerStride]
	job.operands, job.registers = state.operands, state.registers
	return fallback.Parallel(ctx, out.Len(), p.cost, job)
}

func (s *fusedState) forgetTensors() {
	clear(s.registers)
	clear(s.operands)
	clear(s.shapes)
	s.operands, s.shapes = s.operands[:0], s.shapes[:0]
}

// registerPadding keeps the registers of two workers out of one cache line.
const registerPadding = 6

type fusedJob struct {
	program                  *program
	inputs                   []*tensor.Tensor
	operands                 []broadcast.Operand[float32]
	dst, temporaries         []float32
	registers                [][]float32
	blockLen, registerStride int
}

func (j fusedJob) Run(worker, lo, hi int) {
	p := j.program
	registers := j.registers[worker*j.registerStride:]
	temporaries := j.temporaries[worker*p.temporaries*j.blockLen:]
	for ; lo < hi; lo += j.blockLen {
		end := min(hi, lo+j.blockLen)
		for i, input := range j.inputs {
			if input.Len() == 1 {
				registers[i] = tensor.Flat[float32](input)
			} else {
				registers[i] = j.operands[i].Read(worker, lo, end)
			}
		}
		registers[p.inputs] = j.dst[lo:end]
		for i := range p.temporaries {
			registers[p.inputs+1+i] = temporaries[i*j.blockLen:][:end-lo]
		}
		p.run(registers)
	}
}
