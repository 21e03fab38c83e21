package main

import (
	"fmt"

	"github.com/kfrt/kfrt/internal/gen/simd/machine"
)

// depthwisePixels is how many neighbouring outputs one call computes.
var depthwisePixels = map[machine.ISA]int{machine.AVX512: 14, machine.AVX2: 7, machine.NEON: 14}

func depthwiseKernels(m *machine.Machine) string {
	var d dispatcher
	for _, shape := range [][2]int{{1, 1}, {3, 1}, {3, 2}, {5, 1}, {5, 2}, {7, 1}, {7, 2}} {
		width, stride := shape[0], shape[1]
		d.add(width*2+stride, kernel(m, fmt.Sprintf("depthwise%dStride%d", width, stride), "Strip", func(args arguments) {
			depthwise(args, width, stride)
		}))
	}
	return d.source("depthwise"+m.Name, "Strip") + fmt.Sprintf("const stripPixels%s = %d\n", m.Name, depthwisePixels[m.ISA])
}

// depthwise generates a strip of outputs for each vector of channels. A row of the filter stays in
// registers while each input pixel is loaded once, and added to every output whose window covers it.
// Branches skip the padding; they go the same way for all the channels.
func depthwise(args arguments, width, stride int) {
	m := args.m
	pixels := depthwisePixels[m.ISA]
	first, end, inStride := args.load("First"), args.load("End"), args.bytes("InStride")
	m.Sweep(args.field("Channels"), nil, func(step machine.Step) {
		pointer, weightPointer := m.Reg(), m.Reg()
		atChannel := func(r machine.Reg, field string) {
			m.Set(r, args.field(field))
			m.Advance(r, step.Index)
		}
		sums := m.Vec(pixels)
		atChannel(pointer, "Bias")
		m.Move(sums[:1], machine.At(pointer, 0))
		m.Move(sums[1:], sums[:1])

		m.Scope(func() {
			row, rowsLeft := args.load("Rows"), m.LoadInt(args.length("Rows"))
			m.While(rowsLeft, machine.Greater, machine.Imm(0), func() {
				weights, input, rowDone := m.Vec(width), m.Vec(1), m.Label("rowDone")
				atChannel(weightPointer, "Weights")
				m.Advance(weightPointer, machine.Field(row, "FilterRow", "Weights"))
				for tap := range width {
					if tap > 0 {
						m.Advance(weightPointer, args.field("WeightStride"))
					}
					m.Move(weights.At(tap), machine.At(weightPointer, 0))
				}
				atChannel(pointer, "In")
				m.Advance(pointer, machine.Field(row, "FilterRow", "In"))
				for x := range (pixels-1)*stride + width {
					m.Branch(end, machine.LessEqual, machine.Imm(x), rowDone)
					use := func() {
						m.Move(input, machine.At(pointer, 0).Masked(step.Tail))
						m.AddInt(pointer, pointer, inStride)
						for p := range pixels {
							if tap := x - p*stride; tap >= 0 && tap < width {
								m.MulAdd(sums.At(p), input, weights.At(tap), sums.At(p))
							}
						}
					}
					if x < width-1 {
						m.If(first, machine.LessEqual, machine.Imm(x), use)
					} else {
						use()
					}
				}
				m.Mark(rowDone)
				m.AddInt(row, row, machine.Imm(16))
				m.SubInt(rowsLeft, rowsLeft, machine.Imm(1))
			})
		})

		args.clamp(sums)
		count, outStride, stored := args.load("Pixels"), args.bytes("OutStride"), m.Label("stored")
		atChannel(pointer, "Out")
		for p := range pixels {
			if p > 0 {
				m.Branch(count, machine.Equal, machine.Imm(p), stored)
				m.AddInt(pointer, pointer, outStride)
			}
			m.Store(machine.At(pointer, 0).Masked(step.Tail), sums.At(p))
		}
		m.Mark(stored)
	})
}
