package main

import (
	"fmt"

	"github.com/kfrt/kfrt/internal/gen/simd/machine"
)

// blockBytes is the size of package qmatrix's blockSteps.
const blockBytes = 2 * 4 * panelCols

// sweeps generates the kernels that turn a panel of narrow weights into floats. That of no rows stores them.
func sweeps(m *machine.Machine) string {
	f := family{m: m, name: "vectorSweep", goType: "sweep"}
	for _, bits := range []int{4, 8} {
		for rows := range tileRows + 1 {
			f.add(fmt.Sprintf("%d*sweepVariants + %d", bits, rows), fmt.Sprintf("sweep%dBits%d", bits, rows), func(a arguments) {
				a.FlushDenormals()
				if rows == 0 {
					storeWeights(a, bits)
				} else {
					multiplyWeights(a, bits, rows)
				}
			})
		}
	}
	return f.source()
}

// eachDepth visits the weights of the panel as floats, two depths in a turn, after which it calls next.
func eachDepth(a arguments, bits int, visit func(depth int, weights machine.Vec), next func()) {
	width := panelCols / a.Lanes
	levels := a.load("levels")
	block := a.load("steps")
	left := a.load("pairs")
	a.While(left, machine.Greater, machine.Imm(0), func() {
		scales := a.Load(width, machine.Field(block, "blockSteps", "scales"))
		zeros := a.Load(width, machine.Field(block, "blockSteps", "zeros"))
		pairs := a.load("blockPairs")
		a.SetIf(pairs, left, left, machine.Less, pairs)
		a.SubInt(left, left, pairs)
		a.Repeat(pairs, func() {
			weights := a.Vec(width)
			for depth := range 2 {
				a.LoadNarrow(machine.Uint8, weights, machine.At(levels, depth*bits/8*panelCols))
				switch {
				case bits == 4 && depth == 0:
					a.And(weights, weights, machine.Bits(0xf))
				case bits == 4:
					a.ShiftBitsRight(weights, weights, 4)
				}
				a.ToFloat(weights, weights)
				a.Sub(weights, weights, zeros)
				a.Mul(weights, weights, scales)
				visit(depth, weights)
			}
			a.AddInt(levels, levels, machine.Imm(2*bits*panelCols/8))
			next()
		})
		a.AddInt(block, block, machine.Imm(blockBytes))
	})
}

func storeWeights(a arguments, bits int) {
	to := a.load("out")
	stride := a.load("outStride")
	eachDepth(a, bits, func(_ int, weights machine.Vec) {
		a.Store(machine.At(to, 0), weights)
		a.Advance(to, stride)
	}, func() {})
}

func multiplyWeights(a arguments, bits, rows int) {
	width := panelCols / a.Lanes
	// One row has too few sums to hide the latency of a multiply-add, so it keeps a set for each depth.
	sums := a.Load(max(rows, 2)*width, machine.Const(0))
	set := func(i int) machine.Vec { return sums[i*width:][:width] }
	starts := []machine.Reg{a.load("a")}
	for i := 1; i < rows; i++ {
		starts = append(starts, a.LoadInt(starts[i-1]))
		a.Advance(starts[i], a.field("aStride"))
	}
	eachDepth(a, bits, func(depth int, weights machine.Vec) {
		for i, start := range starts {
			if rows == 1 {
				i = depth
			}
			a.MulAdd(set(i), weights, machine.Splat(machine.At(start, 4*depth)), set(i))
		}
	}, func() {
		for _, start := range starts {
			a.Advance(start, machine.Imm(2))
		}
	})
	if rows == 1 {
		a.Add(set(0), set(0), set(1))
	}
	to := a.load("out")
	for i := range rows {
		a.Store(machine.At(to, 0), set(i))
		a.Advance(to, a.field("outStride"))
	}
}
