// Command matrix generates the assembly of package internal/matrix.
package main

//go:generate go run . ../../../matrix

import (
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/kfrt/kfrt/internal/gen/simd/machine"
)

const floatBytes, cacheLine = 4, 64

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: matrix FOLDER")
	}
	families := map[string]func(*machine.Machine) string{
		"tile": tiles, "depthwise": depthwiseKernels, "winograd": winogradKernels, "peak": peak,
	}
	write := func(isa machine.ISA, name string, generate func(*machine.Machine) string) {
		m := machine.New(isa)
		if err := m.Write(os.Args[1], "matrix", name, generate(m)); err != nil {
			log.Fatal(err)
		}
	}
	for _, isa := range machine.All {
		for name, generate := range families {
			write(isa, name, generate)
		}
	}
	write(machine.AVX2, "paired", pairedKernels)
}

// dispatcher writes a Go function that switches to one of a family's kernels. The calls are direct, so
// that the arguments can stay on the stack.
type dispatcher struct{ cases strings.Builder }

func (d *dispatcher) add(variant int, kernel string) {
	fmt.Fprintf(&d.cases, "case %d:\n%s(args)\n", variant, kernel)
}

func (d *dispatcher) source(name, argumentType string) string {
	return fmt.Sprintf("func %s(variant int, args *%s) {\nswitch variant {\n%s}\n}\n\n", name, argumentType, &d.cases)
}

// arguments reads the fields of the Go struct that is a kernel's one parameter.
type arguments struct {
	m      *machine.Machine
	base   machine.Reg
	goType string
}

// kernel generates a function that takes a pointer to a goType, and flushes denormals while it runs.
func kernel(m *machine.Machine, name, goType string, body func(arguments)) string {
	return m.Func(name, "func(args *"+goType+")", func() {
		m.FlushDenormals()
		body(arguments{m, m.LoadInt(m.Arg("args")), goType})
	})
}

// field is the address of a field. For a slice, that is where its pointer lies.
func (a arguments) field(name string) machine.Mem { return machine.Field(a.base, a.goType, name) }

// length is the address of a slice's length.
func (a arguments) length(name string) machine.Mem { return a.field(name).Plus(8) }

func (a arguments) load(name string) machine.Reg { return a.m.LoadInt(a.field(name)) }

// bytes loads a count of floats as one of bytes.
func (a arguments) bytes(name string) machine.Reg {
	r := a.load(name)
	a.m.ShiftLeft(r, r, 2)
	return r
}

// clamp applies the arguments' Clamp to the accumulators, skipping a bound that is absent.
func (a arguments) clamp(accumulators machine.Vec) {
	m := a.m
	m.Scope(func() {
		clamp := a.field("Clamp")
		bounds := m.LoadInt(clamp)
		m.If(bounds, machine.GreaterEqual, machine.Imm(1), func() { m.AtLeast(accumulators, accumulators, machine.Const(0)) })
		m.If(bounds, machine.GreaterEqual, machine.Imm(2), func() { m.AtMost(accumulators, accumulators, machine.Const(6)) })
	})
}
