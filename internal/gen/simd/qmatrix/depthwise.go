package main

import (
	"fmt"

	"github.com/kfrt/kfrt/internal/gen/simd/machine"
)

const (
	stripPixels = 4
	// channelsBytes is the size of package qmatrix's channelGroup.
	channelsBytes = 8 + 3*4*panelCols
)

func strips(m *machine.Machine) string {
	f := family{m: m, name: "vectorStrip", goType: "Strip"}
	for pixels := 1; pixels <= stripPixels; pixels++ {
		f.add(fmt.Sprint(pixels), fmt.Sprintf("strip%d", pixels), func(a arguments) { strip(a, pixels) })
	}
	return f.source()
}

// strip generates a depthwise convolution of a few pixels at a time, one group of channels after another.
func strip(a arguments, pixels int) {
	in := a.local(a.field("In"))
	out := a.local(a.field("Out"))
	inStep := a.load("InStep")
	sums := a.Vec(2 * pixels)
	a.repeat(a.field("count"), func() {
		group := a.load("groups")
		weights := a.load("weights")
		a.repeat(a.length("groups"), func() {
			field := func(name string) machine.Mem { return machine.Field(group, "channelGroup", name) }
			for i := range pixels {
				a.Move(sums[2*i:][:2], field("starts"))
			}
			a.Scope(func() {
				first := a.LoadInt(in)
				a.AddInt(first, first, field("first"))
				sumTaps(a, sums, first, inStep, weights)
			})
			a.ToFloat(sums, sums)
			a.Scope(func() {
				scales := a.Load(2, field("scales"))
				for i := range pixels {
					a.MulAdd(sums[2*i:][:2], sums[2*i:][:2], scales, field("biases"))
				}
			})
			a.storeLevels(sums, func() {
				to := a.LoadInt(out)
				a.AddInt(to, to, field("first"))
				for i := range pixels {
					// Packing undoes the order in which zipping left the channels.
					a.PackWords(sums.At(2*i), sums.At(2*i), sums.At(2*i+1))
					a.StoreBytes(machine.At(to, 0), sums.At(2*i))
					a.AddInt(to, to, a.field("channels"))
				}
			})
			a.AddInt(group, group, machine.Imm(channelsBytes))
		})
		step := a.Reg()
		a.MulInt(step, inStep, machine.Imm(pixels))
		a.increase(in, step)
		a.Set(step, a.field("channels"))
		a.MulInt(step, step, machine.Imm(pixels))
		a.increase(out, step)
	})
}

// sumTaps takes two taps at a time, and moves past their weights.
func sumTaps(a arguments, sums machine.Vec, first, inStep, weights machine.Reg) {
	starts := []machine.Reg{first}
	for i := 1; i < len(sums)/2; i++ {
		starts = append(starts, a.Reg())
		a.AddInt(starts[i], starts[i-1], inStep)
	}
	tap := a.load("Taps")
	a.Repeat(a.load("tapPairs"), func() {
		near := a.LoadInt(machine.At(tap, 0))
		far := a.LoadInt(machine.At(tap, 8))
		factors := a.Load(2, machine.At(weights, 0))
		for i, start := range starts {
			a.Scope(func() {
				x := a.LoadBytes(machine.At(start, 0).Indexed(near, 1))
				y := a.LoadBytes(machine.At(start, 0).Indexed(far, 1))
				products := append(a.Vec(1), y...)
				a.ZipLowWords(products.At(0), x, y)
				a.ZipHighWords(products.At(1), x, y)
				a.DotPairs(products, products, factors)
				a.AddBits(sums[2*i:][:2], sums[2*i:][:2], products)
			})
		}
		a.AddInt(tap, tap, machine.Imm(16))
		a.AddInt(weights, weights, machine.Imm(2*a.Bytes()))
	})
}
