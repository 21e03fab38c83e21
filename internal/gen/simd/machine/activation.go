package machine

import "math"

// log₂(erfc(a/√2)/2) on [0, 6], 4.7ε of GELU. It keeps falling beyond.
var normalTailExponent = []float64{-1, -1.1510228, -0.45953164, -0.05220963, 0.0072239605, -0.0004916232}

// Relu computes max(x, 0). It needs one spare register.
func (m *Machine) Relu(x Vec) { m.AtLeast(x, x, Const(0)) }

// LeakyRelu multiplies the lanes that are not positive by alpha.
func (m *Machine) LeakyRelu(x Vec, alpha Operand) {
	defer m.scope()()
	scaled := m.Vec(len(x))
	m.Mul(scaled, x, alpha)
	m.Select(x, Const(0), Less, x, x, scaled)
}

// Elu replaces negative lanes by exp(x)-1.
func (m *Machine) Elu(x Vec) {
	defer m.scope()()
	negative := m.Vec(len(x))
	m.Mul(negative, x, Const(math.Log2E))
	m.exp2Minus1(negative)
	m.Select(x, x, Less, Const(0), negative, x)
}

// Sigmoid computes 1/(1+exp(-x)) with a relative error of at most 4ε.
func (m *Machine) Sigmoid(x Vec) {
	m.Neg(x, x)
	m.Exp(x)
	m.Add(x, x, Const(1))
	m.Div(x, Const(1), x)
}

// SigmoidDivisor computes 1+exp(-x). Dividing by it is the fast way to multiply by sigmoid(x), with
// an absolute error of at most 2ε.
func (m *Machine) SigmoidDivisor(x Vec) { m.sigmoidDivisor(x, x) }

func (m *Machine) sigmoidDivisor(dst, x Vec) {
	m.Mul(dst, x, Const(-math.Log2E))
	m.Exp2(dst)
	m.Add(dst, dst, Const(1))
}

// Tanh computes e/(e+2) for e = exp(2x)-1, which saturates at exactly ±1.
func (m *Machine) Tanh(x Vec) {
	defer m.scope()()
	m.Mul(x, x, Const(2*math.Log2E))
	m.exp2Minus1(x)
	divisor := m.Vec(len(x))
	m.Add(divisor, x, Const(2))
	m.Div(x, x, divisor)
}

// Swish computes x·sigmoid(x).
func (m *Machine) Swish(x Vec) {
	defer m.scope()()
	divisor := m.Vec(len(x))
	m.sigmoidDivisor(divisor, x)
	m.Div(x, x, divisor)
}

// HardSigmoid computes relu6(x+3)/6. It needs one spare register.
func (m *Machine) HardSigmoid(x Vec) { m.hardSigmoid(x, x) }

func (m *Machine) hardSigmoid(dst, x Vec) {
	m.Add(dst, x, Const(3))
	m.Clamp(dst, Const(0), Const(6))
	m.Mul(dst, dst, Const(1.0/6))
}

// HardSwish computes x·relu6(x+3)/6.
func (m *Machine) HardSwish(x Vec) {
	defer m.scope()()
	gate := m.Vec(len(x))
	m.hardSigmoid(gate, x)
	m.Mul(x, x, gate)
}

// Gelu computes x·Φ(x) as relu(x) - |x|·Φ(-|x|), which takes no division.
func (m *Machine) Gelu(x Vec) {
	defer m.scope()()
	const saturated = 32 // any bound where the tail is 0: it keeps +Inf from meeting that 0
	a := m.Vec(len(x))
	m.AtMost(a, x, Const(saturated))
	m.Abs(a, a)
	tail := m.polynomial(a, normalTailExponent)
	m.Exp2NonPositive(tail)
	m.Relu(x)
	m.NegMulAdd(x, a, tail, x)
}

// GeluTanh computes x·(1+tanh(√(2/π)·(x+0.044715x³)))/2, as x times the sigmoid of twice that argument.
func (m *Machine) GeluTanh(x Vec) {
	defer m.scope()()
	const linear = -2 * math.Sqrt2 / math.SqrtPi * math.Log2E
	square := m.Vec(len(x))
	m.Mul(square, x, x)
	divisor := m.polynomial(square, []float64{linear, linear * 0.044715})
	m.Free(square)
	m.Mul(divisor, divisor, x)
	m.Exp2(divisor)
	m.Add(divisor, divisor, Const(1))
	m.Div(x, x, divisor)
}
