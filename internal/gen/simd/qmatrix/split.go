package main

import (
	"slices"

	"github.com/kfrt/kfrt/internal/gen/simd/machine"
)

// splitRows is the most rows whose split sums fit in the registers.
const splitRows = 2

// split widens 16-bit terms without the multiplier, of which Zen 1 and 2 have one for integers. It keeps their sum
// wrapped to 16 bits, and the sum of their high bytes. The first less 256 times the second is the sum of their low
// bytes, which is exact for up to 128 terms.
type split struct {
	*tile
	wrapped, coarse machine.Vec
	// products has four registers for each row. Half are those of the 32-bit sums, which wait in the frame.
	products machine.Vec
	saved    machine.Mem
}

func (t *tile) accumulateSplit() {
	s := &split{tile: t, wrapped: t.Vec(len(t.sums)), coarse: t.Vec(len(t.sums)), saved: t.Local(len(t.sums) * t.Bytes())}
	s.products = slices.Concat(t.sums, t.Vec(len(t.sums)))
	const maxTerms = 128
	most := maxTerms
	if t.name == "Pairs" {
		most /= 2
	}
	t.eachTap(func(left machine.Reg) {
		t.While(left, machine.Greater, machine.Imm(0), func() {
			steps := t.LoadInt(machine.Imm(most))
			t.SetIf(steps, left, left, machine.Less, steps)
			t.SubInt(left, left, steps)
			s.sum(steps)
		})
	})
}

// sum adds some steps to the 32-bit sums. One row's additions alternate with the other's multiplications, which keeps
// them off the multiplier's port and gains a sixth on Zen 1. So the last row lags by half a step.
func (s *split) sum(steps machine.Reg) {
	last := s.rows - 1
	s.Store(s.saved, s.sums)
	s.Move(slices.Concat(s.wrapped, s.coarse, s.products[4*last:]), machine.Const(0))
	s.loop(steps, func() {
		if s.rows == 1 {
			interleave(slices.Concat(s.additions(0), s.multiplications(0)), nil)
			return
		}
		interleave(s.multiplications(0), s.additions(1))
		interleave(s.additions(0), s.multiplications(1))
	})
	interleave(s.additions(last), nil)
	s.ShiftWordsLeft(s.sums, s.coarse, 8)
	s.SubWords(s.wrapped, s.wrapped, s.sums)
	s.DotPairs(s.wrapped, s.wrapped, machine.Word(1))
	s.DotPairs(s.coarse, s.coarse, machine.Word(256))
	s.AddBits(s.sums, s.wrapped, s.saved)
	s.AddBits(s.sums, s.sums, s.coarse)
}

// interleave emits two lists of instructions at an even pace.
func interleave(a, b []func()) {
	done := 0
	for i, emit := range a {
		emit()
		for ; done < (i+1)*len(b)/len(a); done++ {
			b[done]()
		}
	}
}

// multiplications lists the first half of a row's step.
func (s *split) multiplications(row int) (list []func()) {
	p := s.products[4*row:]
	for i, depth := range []int{0, 4} {
		left, right := p.At(2*i), p.At(2*i+1)
		list = append(list,
			func() { s.Move(right, machine.Splat(s.activation(row, depth))) },
			func() { s.DotBytePairs(left, right, s.weights(depth)) },
			func() { s.DotBytePairs(right, right, s.Nth(s.weights(depth), 1)) })
	}
	if s.name == "Quads" {
		list = append(list, func() { s.AddWords(p.At(0), p.At(0), p.At(2)) })
	}
	return list
}

// additions lists the second half.
func (s *split) additions(row int) (list []func()) {
	p := s.products[4*row:][:4]
	pending := p
	if s.name == "Quads" {
		list = append(list, func() { s.AddWords(p.At(1), p.At(1), p.At(3)) })
		pending = p[:2]
	}
	for terms := range slices.Chunk(pending, 2) {
		wrapped := s.wrapped[2*row:]
		coarse := s.coarse[2*row:]
		list = append(list,
			func() { s.AddWords(wrapped.At(0), wrapped.At(0), terms.At(0)) },
			func() { s.AddWords(wrapped.At(1), wrapped.At(1), terms.At(1)) },
			func() { s.ShiftWordsRight(terms.At(1), terms.At(1), 8) },
			func() { s.ShiftWordsRight(terms.At(0), terms.At(0), 8) },
			func() { s.AddWords(coarse.At(0), coarse.At(0), terms.At(0)) },
			func() { s.AddWords(coarse.At(1), coarse.At(1), terms.At(1)) })
	}
	return list
}
