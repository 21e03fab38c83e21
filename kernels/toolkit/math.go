package toolkit

import (
	"fmt"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/simd"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
)

// Math computes on slices of float32 with vector instructions. The slices of one call are equally long. The
// destination may be one of the sources, but must not overlap one in any other way. Like TensorFlow's, the
// arithmetic takes denormals for zero. It is safe for concurrent use, and allocates nothing.
type Math struct{ table *simd.Table }

// NewMath returns the routines of the model's instruction set.
func NewMath(c *fallback.OpKernelConstruction) Math { return Math{kernelkit.Table(c)} }

// like returns x, after checking that it is as long as dst.
func like(dst, x []float32) []float32 {
	if len(x) != len(dst) {
		panic(fmt.Sprintf("toolkit: a slice has %d elements, but must have %d", len(x), len(dst)))
	}
	return x
}

// Add sets dst to x + y.
func (m Math) Add(dst, x, y []float32) { m.table.Add.Vectors(dst, like(dst, x), like(dst, y)) }

// Sub sets dst to x - y.
func (m Math) Sub(dst, x, y []float32) { m.table.Sub.Vectors(dst, like(dst, x), like(dst, y)) }

// Mul sets dst to x * y.
func (m Math) Mul(dst, x, y []float32) { m.table.Mul.Vectors(dst, like(dst, x), like(dst, y)) }

// Div sets dst to x / y.
func (m Math) Div(dst, x, y []float32) { m.table.Div.Vectors(dst, like(dst, x), like(dst, y)) }

// Max sets dst to the larger of x and y, or NaN if either is.
func (m Math) Max(dst, x, y []float32) { m.table.Max.Vectors(dst, like(dst, x), like(dst, y)) }

// Min sets dst to the smaller of x and y, or NaN if either is.
func (m Math) Min(dst, x, y []float32) { m.table.Min.Vectors(dst, like(dst, x), like(dst, y)) }

// MulAdd sets dst to x*y + z.
func (m Math) MulAdd(dst, x, y, z []float32) {
	if len(dst) > 0 {
		m.table.ScaleShift(dst, like(dst, x), like(dst, y), like(dst, z))
	}
}

// Affine sets dst to x*scale + shift.
func (m Math) Affine(dst, x []float32, scale, shift float32) {
	m.table.Affine(dst, like(dst, x), scale, shift)
}

// Clamp sets dst to x limited to between lo and hi. It passes NaN on.
func (m Math) Clamp(dst, x []float32, lo, hi float32) { m.table.Clamp(dst, like(dst, x), lo, hi) }

// Abs sets dst to |x|.
func (m Math) Abs(dst, x []float32) { m.table.Abs(dst, like(dst, x)) }

// Sqrt sets dst to √x.
func (m Math) Sqrt(dst, x []float32) { m.table.Sqrt(dst, like(dst, x)) }

// Rsqrt sets dst to 1/√x.
func (m Math) Rsqrt(dst, x []float32) { m.table.Rsqrt(dst, like(dst, x)) }

// Exp sets dst to eˣ.
func (m Math) Exp(dst, x []float32) { m.table.Exp(dst, like(dst, x)) }

// Log sets dst to the natural logarithm of x.
func (m Math) Log(dst, x []float32) { m.table.Log(dst, like(dst, x)) }

// Erf sets dst to the error function of x.
func (m Math) Erf(dst, x []float32) { m.table.Erf(dst, like(dst, x)) }

// Tanh sets dst to the hyperbolic tangent of x.
func (m Math) Tanh(dst, x []float32) { m.table.Tanh(dst, like(dst, x)) }

// Sigmoid sets dst to 1/(1 + e⁻ˣ).
func (m Math) Sigmoid(dst, x []float32) { m.table.Sigmoid(dst, like(dst, x)) }

// Activate applies an activation to x, in place.
func (m Math) Activate(x []float32, activation Activation) {
	m.table.Activate(activation.kind, activation.alpha, x, 1, len(x), len(x))
}

// Softmax sets dst to eˣ divided by its sum.
func (m Math) Softmax(dst, x []float32) { m.table.Softmax(dst, like(dst, x), 1, len(dst), len(dst), 1) }

// Sum adds up x, in no fixed order.
func (m Math) Sum(x []float32) float32 { return m.table.ReduceSum.All(x) }

// Largest returns the maximum of x: NaN if x holds one, and -Inf if it is empty.
func (m Math) Largest(x []float32) float32 { return m.table.ReduceMax.All(x) }

// Smallest returns the minimum of x: NaN if x holds one, and +Inf if it is empty.
func (m Math) Smallest(x []float32) float32 { return m.table.ReduceMin.All(x) }

// Dot returns the sum of x*y.
func (m Math) Dot(x, y []float32) float32 { return m.table.Dot(x, like(x, y)) }
