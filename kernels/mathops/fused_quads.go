package mathops

import "github.com/kfrt/kfrt/tensor"

// On a handful of elements, calling a vector routine for each step takes far longer than the arithmetic.
// A program of plain operators is then interpreted four elements at a time, in registers on the stack.

const maxQuadElements, quadRegisters = 12, 16

type opcode uint8

const (
	noOpcode opcode = iota
	addOpcode
	subOpcode
	mulOpcode
	divOpcode
	maxOpcode
	minOpcode
	squaredDifferenceOpcode
	negOpcode
	absOpcode
	reluOpcode
)

// opcodes counts Square as a product, because a unary step has its operand twice.
var opcodes = map[string]opcode{
	"Add": addOpcode, "Sub": subOpcode, "Mul": mulOpcode, "Square": mulOpcode, "Div": divOpcode,
	"Maximum": maxOpcode, "Minimum": minOpcode, "SquaredDifference": squaredDifferenceOpcode,
	"Neg": negOpcode, "Abs": absOpcode, "Relu": reluOpcode,
}

// quad is a struct, because the compiler keeps those in machine registers and arrays in memory.
type quad struct{ a, b, c, d float32 }

// runInQuads takes inputs that are as long as dst, or are one element.
func (p *program) runInQuads(dst []float32, inputs []*tensor.Tensor) {
	var registers [quadRegisters]quad
	for start := 0; start < len(dst); start += 4 {
		for i, input := range inputs {
			// Lanes past the end repeat the last element.
			values := tensor.Flat[float32](input)
			last := len(values) - 1
			registers[i] = quad{values[min(start, last)], values[min(start+1, last)], values[min(start+2, last)], values[min(start+3, last)]}
		}
		result, last := p.runQuad(&registers), len(dst)-1
		dst[min(start+3, last)], dst[min(start+2, last)], dst[min(start+1, last)], dst[start] = result.d, result.c, result.b, result.a
	}
}

func (p *program) runQuad(registers *[quadRegisters]quad) quad {
	for i := range p.steps {
		s := &p.steps[i]
		s.opcode.onQuads(&registers[s.dst], &registers[s.x], &registers[s.y])
	}
	return registers[p.inputs]
}

func (code opcode) onQuads(dst, x, y *quad) {
	switch code {
	case addOpcode:
		*dst = quad{x.a + y.a, x.b + y.b, x.c + y.c, x.d + y.d}
	case subOpcode:
		*dst = quad{x.a - y.a, x.b - y.b, x.c - y.c, x.d - y.d}
	case mulOpcode:
		*dst = quad{x.a * y.a, x.b * y.b, x.c * y.c, x.d * y.d}
	case divOpcode:
		*dst = quad{x.a / y.a, x.b / y.b, x.c / y.c, x.d / y.d}
	case maxOpcode:
		*dst = quad{max(x.a, y.a), max(x.b, y.b), max(x.c, y.c), max(x.d, y.d)}
	case minOpcode:
		*dst = quad{min(x.a, y.a), min(x.b, y.b), min(x.c, y.c), min(x.d, y.d)}
	case negOpcode:
		*dst = quad{-x.a, -x.b, -x.c, -x.d}
	case absOpcode:
		*dst = quad{max(x.a, -x.a), max(x.b, -x.b), max(x.c, -x.c), max(x.d, -x.d)}
	case reluOpcode:
		*dst = quad{max(x.a, 0), max(x.b, 0), max(x.c, 0), max(x.d, 0)}
	case squaredDifferenceOpcode:
		subOpcode.onQuads(dst, x, y)
		mulOpcode.onQuads(dst, dst, dst)
	}
}
