package machine

import "math"

// sineSeries is sin(r)/r in r², which is within 0.01ε for r up to π/2.
var sineSeries = []float64{1, -1.0 / 6, 1.0 / 120, -1.0 / 5040, 1.0 / 362880, -1.0 / 39916800, 1.0 / 6227020800}

// The parts of π. The first two are short, so that their products with a small multiple are exact.
const (
	piHigh   = 201.0 / (1 << 6)
	piMiddle = 2029.0 / (1 << 21)
	piLow    = math.Pi - piHigh - piMiddle
)

// Sin computes the sine of an x of at most a few thousand.
func (m *Machine) Sin(x Vec) { m.shiftedSine(x, 0) }

// Cos is the counterpart of Sin.
func (m *Machine) Cos(x Vec) { m.shiftedSine(x, 0.5) }

// shiftedSine computes sin(x + shift·π), as ±sin(x - (n-shift)·π) for the nearest integer n.
func (m *Machine) shiftedSine(x Vec, shift float64) {
	defer m.scope()()
	const toLowBits = 3 << (mantissaBits - 1)
	sign, multiple := m.Load(len(x), Const(shift)), m.Vec(len(x))
	m.MulAdd(sign, x, Const(1/math.Pi), sign)
	m.Add(sign, sign, Const(toLowBits))
	m.Sub(multiple, sign, Const(toLowBits))
	m.Sub(multiple, multiple, Const(shift))
	for _, part := range []float64{piHigh, piMiddle, piLow} {
		m.NegMulAdd(x, multiple, Const(part), x)
	}
	square := multiple
	m.Mul(square, x, x)
	m.Mul(x, x, m.polynomial(square, sineSeries))
	m.ShiftBitsLeft(sign, sign, 31)
	m.binary(opXor, x, x, sign)
}
