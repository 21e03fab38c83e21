// Command qmatrix generates the assembly of package internal/qmatrix, whose Go twins explain the arithmetic.
package main

//go:generate go run . ../../../qmatrix

import (
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/kfrt/kfrt/internal/gen/simd/machine"
)

// The layout of packed weights, as in package qmatrix.
const (
	panelCols = 16
	stepDepth = 8
	tileRows  = 4
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: qmatrix FOLDER")
	}
	for _, isa := range []machine.ISA{machine.AVX2, machine.NEON} {
		m := machine.New(isa)
		source := tiles(m) + conversions(m) + strips(m) + sweeps(m)
		if err := m.Write(os.Args[1], "qmatrix", "generated", source); err != nil {
			log.Fatal(err)
		}
	}
}

// family is the kernels that take one struct of arguments. It writes a Go function that switches between them. The
// calls are direct, so that the arguments can stay on the stack.
type family struct {
	m            *machine.Machine
	name, goType string
	cases        strings.Builder
}

// add generates a kernel. Its variant is a constant expression of package qmatrix.
func (f *family) add(variant, name string, body func(arguments)) {
	m := f.m
	symbol := m.Func(name, "func(args *"+f.goType+")", func() { body(arguments{m, m.LoadInt(m.Arg("args")), f.goType}) })
	fmt.Fprintf(&f.cases, "case %s:\n%s(args)\n", variant, symbol)
}

func (f *family) source() string {
	return fmt.Sprintf("func %s(variant int, args *%s) {\nswitch variant {\n%s}\n}\n\n", f.name, f.goType, &f.cases)
}

// arguments reads the fields of the Go struct that is a kernel's one parameter.
type arguments struct {
	*machine.Machine
	base   machine.Reg
	goType string
}

// embeddedIn names the embedded struct of each field that has one.
var embeddedIn = map[string]string{
	"Sums": "Destination", "Floats": "Destination", "Levels": "Destination", "Stride": "Destination",
	"FloatResidual": "Destination", "LevelResidual": "Destination",
	"Low": "Bounds", "High": "Bounds", "Zero": "Bounds",
	"groups": "Depthwise", "weights": "Depthwise", "tapPairs": "Depthwise", "channels": "Depthwise",
}

// field is the address of a field. For a slice, that is where its pointer lies.
func (a arguments) field(name string) machine.Mem {
	if inner, isEmbedded := embeddedIn[name]; isEmbedded {
		name = fmt.Sprintf("%s+%[1]s_%s", inner, name)
	}
	return machine.Field(a.base, a.goType, name)
}

// length is the address of a slice's length.
func (a arguments) length(name string) machine.Mem { return a.field(name).Plus(8) }

func (a arguments) load(name string) machine.Reg { return a.LoadInt(a.field(name)) }

// local keeps an integer in the frame.
func (a arguments) local(value machine.Int) machine.Mem {
	at := a.Local(8)
	a.set(at, value)
	return at
}

func (a arguments) set(local machine.Mem, value machine.Int) {
	a.Scope(func() { a.StoreInt(local, a.LoadInt(value)) })
}

func (a arguments) increase(local machine.Mem, amount machine.Int) {
	a.Scope(func() {
		sum := a.LoadInt(local)
		a.AddInt(sum, sum, amount)
		a.StoreInt(local, sum)
	})
}

// repeat is Repeat with the counter in the frame.
func (a arguments) repeat(count machine.Int, body func()) {
	left := a.local(count)
	loop := a.Label("loop")
	a.Mark(loop)
	a.Scope(body)
	a.increase(left, machine.Imm(-1))
	a.Scope(func() { a.Branch(a.LoadInt(left), machine.Greater, machine.Imm(0), loop) })
}

// ifAny runs body unless a slice is empty.
func (a arguments) ifAny(slice string, body func()) {
	a.Scope(func() { a.If(a.LoadInt(a.length(slice)), machine.Greater, machine.Imm(0), body) })
}

// storeLevels clamps floats to the arguments' bounds, NaN to the lower, and rounds them to bytes.
func (a arguments) storeLevels(values machine.Vec, store func()) {
	a.Scope(func() {
		low := a.Load(1, machine.Splat(a.field("Low")))
		for i := range values {
			a.MaxOverNaN(values.At(i), low, values.At(i))
		}
	})
	a.AtMost(values, values, machine.Splat(a.field("High")))
	a.RoundToInt(values, values)
	a.AddBits(values, values, machine.Splat(a.field("Zero")))
	store()
}
