package executor

import (
	"slices"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/invoke"
	"github.com/kfrt/kfrt/tensor"
)

// streamPlan is a function as streams over one file of registers. No two streams that may overlap use the same
// register: each gets a reference of its own to a value that both read.
type streamPlan struct {
	// streams is in an order in which each follows those that it waits for.
	streams   []stream
	registers int
	// arguments holds the stream that receives each argument.
	arguments []int32
}

// stream is a list of steps that starts when all its inputs are available, and then waits for nothing.
type stream struct {
	steps      []step
	results    []result
	successors []int32
	// inputs counts the streams that it waits for, and arguments the arguments that it receives.
	inputs, arguments int
	// priority is lowest for the one to run first, among those that are ready.
	priority int
	mayBlock bool
	// after lists, for a tracer, the nearest streams with kernels that it waits for.
	after []int
}

// streamOutline is the parts of a stream, in the serial order, and the streams that it waits for.
type streamOutline struct{ parts, predecessors []int32 }

// outline sorts the streams of a cut.
func (c cut) outline(dependencies [][]int32) []streamOutline {
	members := map[int][]int32{}
	for i, number := range c {
		members[number] = append(members[number], int32(i))
	}
	waitsFor := map[int]map[int]bool{}
	users := map[int][]int{}
	var ready []int
	for i, number := range c {
		if members[number][0] != int32(i) {
			continue
		}
		waitsFor[number] = map[int]bool{}
		for _, part := range members[number] {
			for _, source := range dependencies[part] {
				if other := c[source]; other != number && !waitsFor[number][other] {
					waitsFor[number][other] = true
					users[other] = append(users[other], number)
				}
			}
		}
		if len(waitsFor[number]) == 0 {
			ready = append(ready, number)
		}
	}
	var streams []streamOutline
	predecessors := map[int][]int32{}
	for ; len(ready) > 0; ready = ready[1:] {
		number := ready[0]
		for _, user := range users[number] {
			predecessors[user] = append(predecessors[user], int32(len(streams)))
			if len(predecessors[user]) == len(waitsFor[user]) {
				ready = append(ready, user)
			}
		}
		streams = append(streams, streamOutline{members[number], predecessors[number]})
	}
	return streams
}

func (b *blueprint) planStreams(outlines []streamOutline) *streamPlan {
	plan := &streamPlan{
		streams: make([]stream, len(outlines)), registers: b.signature.registers, arguments: make([]int32, len(b.signature.argumentTypes)),
	}
	outputsOfTicket := map[int32]int32{}
	for i, outline := range outlines {
		s := &plan.streams[i]
		s.inputs = len(outline.predecessors)
		for _, source := range outline.predecessors {
			plan.streams[source].successors = append(plan.streams[source].successors, int32(i))
			s.after = append(s.after, plan.visibleAs(source)...)
		}
		s.after = slices.Compact(slices.Sorted(slices.Values(s.after)))
		for _, index := range outline.parts {
			plan.add(int32(i), &b.parts[index], outputsOfTicket)
		}
		// A stream with no kernel only hands a result over, or starts a wait.
		if s.hasWork() {
			s.priority = 1 + int(outline.parts[0])
		}
	}
	leavesCall := plan.resultRegisters()
	plan.fanOut()
	ownership := newOwnershipPlan(plan.registers, b.isPinned, b.isTraced)
	copy(ownership.leavesCall, leavesCall)
	for i := range slices.Backward(plan.streams) {
		s := &plan.streams[i]
		for j := range slices.Backward(s.results) {
			ownership.read(&s.results[j].operand)
		}
		ownership.walk(s.steps)
	}
	return plan
}

func (s *stream) hasWork() bool {
	return s.mayBlock || slices.ContainsFunc(s.steps, func(s step) bool {
		switch s.action.(type) {
		case nil, *loop, *frame, *call, *conditional, *selection:
			return true
		}
		return false
	})
}

func (plan *streamPlan) visibleAs(index int32) []int {
	if s := &plan.streams[index]; s.priority == 0 {
		return s.after
	}
	return []int{int(index)}
}

// add appends a part to a stream. An asynchronous kernel gets registers in which its outputs wait for its join.
func (plan *streamPlan) add(index int32, p *part, outputsOfTicket map[int32]int32) {
	s := &plan.streams[index]
	s.steps = appendCopies(s.steps, p.steps)
	s.results = append(s.results, p.results...)
	s.mayBlock = s.mayBlock || p.conduct&mayBlock != 0
	if p.kind == partWork {
		return
	}
	switch last := &s.steps[len(s.steps)-1]; p.kind {
	case partArgument:
		s.arguments++
		plan.arguments[last.first] = index
	case partLaunch:
		kernel := last.action.(launchKernel).kernel
		outputsOfTicket[last.first] = int32(plan.registers)
		last.action = startKernel{kernel: kernel, outputs: int32(plan.registers), stream: index}
		plan.registers += kernel.NumOutputs()
	case partJoin:
		last.action = collect{outputs: outputsOfTicket[last.inputs[0].register]}
	}
}

func (plan *streamPlan) resultRegisters() []bool {
	isResult := make([]bool, plan.registers)
	for _, s := range plan.streams {
		for _, r := range s.results {
			if r.access != fixed {
				isResult[r.register] = true
			}
		}
	}
	return isResult
}

// operands lists those of a stream that are registers. A frame reads only what its own part writes.
func (s *stream) operands() (all []*operand) {
	for i := range s.steps {
		step := &s.steps[i]
		for j := range step.inputs {
			all = append(all, &step.inputs[j])
		}
		for j := 0; step.guard != nil && j < len(step.guard.controls); j++ {
			all = append(all, &step.guard.controls[j])
		}
	}
	for i := range s.results {
		all = append(all, &s.results[i].operand)
	}
	return slices.DeleteFunc(all, func(o *operand) bool { return o.access == fixed })
}

func markWritten(writer []int, steps []step, stream int) {
	for _, s := range steps {
		if f, isFrame := s.action.(*frame); isFrame {
			markWritten(writer, f.steps, stream)
		}
		for register := s.first; register < s.end; register++ {
			writer[register] = stream
		}
		if s.guard != nil {
			writer[s.guard.token] = stream
		}
	}
}

// fanOut ends each stream with the steps that give a register of their own to the streams which share one of its values.
func (plan *streamPlan) fanOut() {
	writer := make([]int, plan.registers)
	readers := make([][]int, plan.registers)
	for i := range plan.streams {
		markWritten(writer, plan.streams[i].steps, i)
		for _, o := range plan.streams[i].operands() {
			others := readers[o.register]
			if writer[o.register] != i && (len(others) == 0 || others[len(others)-1] != i) {
				readers[o.register] = append(others, i)
			}
		}
	}
	copies := make([]int32, plan.registers)
	for register, streams := range readers {
		if len(streams) > 1 {
			copies[register] = int32(plan.registers)
			plan.registers += len(streams)
		}
	}
	for i := range plan.streams {
		for _, o := range plan.streams[i].operands() {
			if place, isReader := slices.BinarySearch(readers[o.register], i); isReader && len(readers[o.register]) > 1 {
				o.register = copies[o.register] + int32(place)
			}
		}
	}
	for register, streams := range readers {
		if s := &plan.streams[writer[register]]; len(streams) > 1 {
			first := copies[register]
			s.steps = append(s.steps, step{action: duplicate{}, inputs: []operand{{register: int32(register)}}, first: first, end: first + int32(len(streams))})
		}
	}
}

// duplicate puts a reference to its input, which may be dead, in each of its outputs.
type duplicate struct{}

func (duplicate) perform(_ *lane, s *step, registers []*tensor.Tensor) error {
	if t := s.inputs[0].take(registers); t != nil {
		t.RetainN(int(s.end-s.first) - 1)
		for register := s.first; register < s.end; register++ {
			registers[register] = t
		}
	}
	return nil
}

// startKernel starts an asynchronous kernel. It is the last step of a stream, which ends when the kernel does.
type startKernel struct {
	kernel          *fallback.Kernel
	outputs, stream int32
}

func (k startKernel) perform(l *lane, s *step, registers []*tensor.Tensor) error {
	call := &l.runner.streams
	inputs := takeAll(s.inputs, registers)
	outputs := registers[k.outputs:][:k.kernel.NumOutputs()]
	registers[s.first] = aliveToken
	done := func(err error) { call.finishOutside(k.stream, err) }
	if l.tracer != nil {
		own := l.runner.takeLane()
		event := own.startEvent(s, inputs)
		done = func(err error) {
			own.finishEvent(event, outputs)
			own.runner.returnLane(own)
			call.finishOutside(k.stream, err)
		}
	}
	l.isSuspended = true
	l.invoker.SetContext(call.ctx) // The kernel's context must outlast the lane's.
	l.invoker.Start((*invoke.Kernel)(k.kernel), inputs, outputs, done)
	l.invoker.SetContext(l.ctx)
	return nil
}

// collect gives the outputs of a kernel that has ended.
type collect struct{ outputs int32 }

func (c collect) perform(_ *lane, s *step, registers []*tensor.Tensor) error {
	s.inputs[0].take(registers)
	outputs := registers[c.outputs:][:s.end-s.first]
	copy(registers[s.first:], outputs)
	clear(outputs)
	return nil
}
