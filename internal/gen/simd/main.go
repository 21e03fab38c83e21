// Command simd writes the assembly of package internal/simd for every instruction set.
package main

import (
	"fmt"
	"log"
	"strings"

	"github.com/kfrt/kfrt/internal/gen/simd/machine"
)

//go:generate go run .

const outputFolder = "../../simd"

// generator writes the routines of one instruction set.
type generator struct {
	*machine.Machine
	fields strings.Builder
}

// routine generates the function for a field of package simd's struct routines, which documents it.
func (g *generator) routine(field, signature string, body func()) {
	fmt.Fprintf(&g.fields, "%s: %s,\n", field, g.Func(field, signature, body))
}

// unroll returns how many vectors a loop takes at once if each occupies that many registers.
func (g *generator) unroll(registersEach int) int {
	const most, temporaries = 4, 3
	width := most
	for width*registersEach > g.Vectors-temporaries {
		width /= 2
	}
	return width
}

func (g *generator) intArg(name string) machine.Reg { return g.LoadInt(g.Arg(name)) }

func (g *generator) floatArg(name string) machine.Vec { return g.Load(1, machine.Splat(g.Arg(name))) }

func main() {
	for _, isa := range machine.All {
		g := &generator{Machine: machine.New(isa)}
		g.unaryRoutines()
		g.binaryRoutines()
		g.reductions()
		g.layers()
		g.moves()
		g.comparisons()
		table := fmt.Sprintf("func routines%s() *routines {\nreturn &routines{\nlanes: %d,\n%s}\n}\n", isa.Name, isa.Lanes, &g.fields)
		if err := g.Write(outputFolder, "simd", "generated", table); err != nil {
			log.Fatal(err)
		}
	}
}
