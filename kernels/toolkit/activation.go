package toolkit

import "github.com/kfrt/kfrt/internal/simd"

// Activation is a function that a [Product] applies while its result is still in the cache. The zero value
// does nothing.
type Activation struct {
	kind  simd.Activation
	alpha float32
}

// Relu is max(x, 0).
func Relu() Activation { return Activation{kind: simd.Relu} }

// Relu6 is x limited to between 0 and 6.
func Relu6() Activation { return Activation{kind: simd.Relu6} }

// Elu is x if that is positive, and otherwise eˣ - 1.
func Elu() Activation { return Activation{kind: simd.Elu} }

// Sigmoid is 1/(1 + e⁻ˣ).
func Sigmoid() Activation { return Activation{kind: simd.Sigmoid} }

// Tanh is the hyperbolic tangent.
func Tanh() Activation { return Activation{kind: simd.Tanh} }

// Swish is x * sigmoid(x).
func Swish() Activation { return Activation{kind: simd.Swish} }

// HardSwish is x * relu6(x + 3)/6.
func HardSwish() Activation { return Activation{kind: simd.HardSwish} }

// Gelu is x * (1 + erf(x/√2))/2.
func Gelu() Activation { return Activation{kind: simd.Gelu} }

// GeluTanh is the approximation of Gelu by tanh.
func GeluTanh() Activation { return Activation{kind: simd.GeluTanh} }

// LeakyRelu is x if that is positive, and otherwise slope * x.
func LeakyRelu(slope float32) Activation { return Activation{simd.LeakyRelu, slope} }
