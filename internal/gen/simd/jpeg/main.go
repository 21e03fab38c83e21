// Command jpeg generates the assembly of package internal/codec/jpeg/dsp, whose Go twins explain the arithmetic.
package main

//go:generate go run . ../../../codec/jpeg/dsp

import (
	"fmt"
	"log"
	"os"

	"github.com/kfrt/kfrt/internal/gen/simd/machine"
)

// generator writes routines that repeat a step, which handles eight samples in each block of a register.
type generator struct{ *machine.Machine }

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: jpeg FOLDER")
	}
	const (
		transformType = "func(dst *byte, stride int, blocks, factors *Block, steps int)"
		doubleType    = "func(dst, near, far *byte, reach int, biases *[4]int16, steps int)"
		rgbType       = "func(dst, luma, blue, red *byte, shuffles *[4][16]byte, steps int)"
	)
	for _, isa := range []machine.ISA{machine.AVX2, machine.NEON} {
		g := generator{machine.New(isa)}
		table := fmt.Sprintf("var vectorKernels = Kernels{stepSamples: %d, fast: %s, accurate: %s, double: %s, rgb: %s}\n",
			g.stepSamples(),
			g.Func("fast", transformType, g.fastTransform),
			g.Func("accurate", transformType, g.accurateTransform),
			g.Func("double", doubleType, g.double),
			g.Func("rgb", rgbType, g.rgb))
		if err := g.Write(os.Args[1], "dsp", "generated", table); err != nil {
			log.Fatal(err)
		}
	}
}

func (g generator) stepSamples() int { return 8 * g.Blocks() }

func (g generator) argument(name string) machine.Reg { return g.LoadInt(g.Arg(name)) }

// advance moves pointers by a number of bytes.
func (g generator) advance(bytes int, pointers ...machine.Reg) {
	for _, p := range pointers {
		g.AddInt(p, p, machine.Imm(bytes))
	}
}

// result allocates a register and sets it to op(a, b).
func (g generator) result(op machine.BinaryOp, a, b machine.Operand) machine.Vec {
	v := g.Vec(1)
	op(v, a, b)
	return v
}
