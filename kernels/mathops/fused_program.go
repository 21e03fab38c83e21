package mathops

import (
	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/fused"
	"github.com/kfrt/kfrt/internal/simd"
	"github.com/kfrt/kfrt/kernels/internal/broadcast"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/status"
)

// program is a chain of elementwise steps over registers: the inputs, then the result, then the temporaries.
type program struct {
	steps               []step
	inputs, temporaries int
	cost                float64
	// isPlain is set if every step has an opcode.
	isPlain bool
}

// step applies one function to whole registers. It is unary unless that is nil.
type step struct {
	unary     simd.Unary
	binary    broadcast.Binary[float32, float32]
	opcode    opcode
	dst, x, y int
}

// compileProgram reads a [fused.Chain].
func compileProgram(c *fallback.OpKernelConstruction) (*program, error) {
	chain, err := fused.Read[fused.Chain](c.Attrs())
	if err != nil {
		return nil, err
	}
	names := chain.Steps
	operands := chain.Operands
	alphas := chain.Alphas
	if len(names) == 0 || len(operands) != 2*len(names) || len(alphas) != 0 && len(alphas) != len(names) {
		return nil, status.Errorf(status.InvalidArgument, "a chain needs steps, with two operands and an alpha each; got %d, %d and %d",
			len(names), len(operands), len(alphas))
	}
	if len(alphas) == 0 {
		alphas = make([]float32, len(names))
	}
	p := &program{inputs: c.NumInputs(), isPlain: true}
	for i, name := range names {
		if err := p.addStep(kernelkit.Table(c), name, operands[2*i], operands[2*i+1], alphas[i]); err != nil {
			return nil, status.Annotate(err, "step %d", i)
		}
	}
	p.assignRegisters()
	return p, nil
}

// addStep appends a step whose operands are still numbers of values.
func (p *program) addStep(t *simd.Table, name string, x, y int, alpha float32) error {
	s := step{opcode: opcodes[name], x: x, y: y}
	known := p.inputs + len(p.steps)
	if x < 0 || x >= known || y < fused.NoOperand || y >= known {
		return status.Errorf(status.InvalidArgument, "operands %d and %d are not among the %d earlier values", x, y, known)
	}
	if y >= 0 {
		s.binary = vectorizedBinary(t, name)
		if s.binary.ScalarVector == nil {
			return status.Errorf(status.InvalidArgument, "unknown binary function %q", name)
		}
		p.cost += s.binary.Cost
	} else {
		function := vectorizedUnary(t, name)
		if activation, err := fused.ParseActivation(name, alpha); err == nil {
			function = vectorizedActivation(t, activation)
		}
		if function.loop == nil {
			return status.Errorf(status.InvalidArgument, "unknown unary function %q", name)
		}
		s.unary, s.y = function.loop, x
		p.cost += function.cost
	}
	p.steps = append(p.steps, s)
	p.isPlain = p.isPlain && s.opcode != noOpcode
	return nil
}

// assignRegisters reuses each temporary after its value's last reader, so that few blocks are in the cache.
// Only the last step writes the result, whose memory may be an input's.
func (p *program) assignRegisters() {
	lastReader := make([]int, p.inputs+len(p.steps))
	for i, s := range p.steps {
		lastReader[s.x], lastReader[s.y] = i, i
	}
	var free []int
	read := func(value, reader int) (register int) {
		if value < p.inputs {
			return value
		}
		register = p.steps[value-p.inputs].dst
		if lastReader[value] == reader {
			free, lastReader[value] = append(free, register), -1
		}
		return register
	}
	for i := range p.steps {
		s := &p.steps[i]
		s.x, s.y = read(s.x, i), read(s.y, i)
		switch {
		case i == len(p.steps)-1:
			s.dst = p.inputs
		case len(free) > 0:
			s.dst, free = free[len(free)-1], free[:len(free)-1]
		default:
			p.temporaries++
			s.dst = p.inputs + p.temporaries
		}
	}
}

func (p *program) registers() int { return p.inputs + 1 + p.temporaries }

// run computes one block. All registers are equally long, except that an input may be one element.
func (p *program) run(registers [][]float32) {
	for i := range p.steps {
		s := &p.steps[i]
		dst := registers[s.dst]
		x := registers[s.x]
		y := registers[s.y]
		switch {
		case len(x) > len(y):
			s.binary.VectorScalar(dst, x, y[0])
			continue
		case len(x) < len(y):
			s.binary.ScalarVector(dst, x[0], y)
			continue
		case s.unary != nil:
			s.unary(dst[:len(x)], x)
		default:
			s.binary.Vectors(dst[:len(x)], x, y)
		}
		if len(x) < len(dst) {
			kernelkit.Repeat(dst, 1)
		}
	}
}
