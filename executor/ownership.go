package executor

import "slices"

// borrowableInputs is how many of a kernel's inputs the mask of borrowed ones can describe.
const borrowableInputs = 64

// ownershipPlan walks a routine backwards. The first reader that it meets is a register's last, and takes
// the reference. That holds in frames too: a register is read in one scope only, and the frame pins
// those that its next iteration reads again.
type ownershipPlan struct {
	isPinned, isRead []bool
	// leavesCall marks the results of the entry function.
	leavesCall []bool
	isTraced   bool
}

func newOwnershipPlan(registers int, isPinned []bool, isTraced bool) *ownershipPlan {
	p := &ownershipPlan{isPinned: make([]bool, registers), isRead: make([]bool, registers), leavesCall: make([]bool, registers), isTraced: isTraced}
	copy(p.isPinned, isPinned)
	return p
}

func planOwnership(r *routine, isPinned []bool, role role, isTraced bool) {
	p := newOwnershipPlan(r.registers, isPinned, isTraced)
	for i := range slices.Backward(r.results) {
		o := &r.results[i].operand
		p.read(o)
		if role == asEntry && o.access != fixed {
			p.leavesCall[o.register] = true
		}
	}
	p.walk(r.steps)
	for i := range int32(len(r.argumentTypes)) {
		if p.isRead[i] {
			r.read = append(r.read, i)
		} else if !isPinned[i] {
			r.ignored = append(r.ignored, i)
		}
	}
}

func (p *ownershipPlan) read(o *operand) {
	if o.access == fixed {
		return
	}
	if !p.isRead[o.register] && !p.isPinned[o.register] {
		o.access = move
	}
	p.isRead[o.register] = true
}

func (p *ownershipPlan) readAll(operands []operand) {
	for i := range slices.Backward(operands) {
		p.read(&operands[i])
	}
}

func (p *ownershipPlan) walk(steps []step) {
	for i := len(steps) - 1; i >= 0; i-- {
		s := &steps[i]
		if f, isFrame := s.action.(*frame); isFrame {
			p.walk(f.steps)
			continue
		}
		end := s.end
		if s.guard != nil {
			p.readAll(s.guard.controls)
			end++
		}
		for register := s.first; register < end; register++ {
			if !p.isRead[register] && !p.isPinned[register] {
				s.unused = append(s.unused, register)
			}
		}
		p.readAll(s.inputs)
		if s.kernel != nil {
			p.planKernel(s)
		}
	}
}

func (p *ownershipPlan) planKernel(s *step) {
	s.isForHost = slices.Contains(p.leavesCall[s.first:s.end], true)
	s.isPlain = s.guard == nil && !s.isForHost && !p.isTraced
	var moved []int32
	for i, o := range slices.Backward(s.inputs) {
		switch {
		case o.access == move:
			moved = append(moved, o.register)
		// A tensor that is also moved in must not look exclusive, or the kernel would overwrite what it reads.
		case o.access == borrow && (i >= borrowableInputs || slices.Contains(moved, o.register)):
			s.inputs[i].access = share
		case i < borrowableInputs:
			s.borrowed |= 1 << i
		}
	}
}
