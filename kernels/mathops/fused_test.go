package mathops

import (
	"fmt"
	"math"
	"testing"

	"github.com/kfrt/kfrt/kerneltest"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

var activationFormulas = map[string]func(x float64) float64{
	"":            func(x float64) float64 { return x },
	"Relu":        func(x float64) float64 { return max(x, 0) },
	"Relu6":       func(x float64) float64 { return min(max(x, 0), 6) },
	"LeakyRelu":   func(x float64) float64 { return max(x, x/4) },
	"Elu":         elu,
	"Sigmoid":     sigmoid,
	"Tanh":        math.Tanh,
	"HardSigmoid": func(x float64) float64 { return min(max(x/6+0.5, 0), 1) },
	"Swish":       func(x float64) float64 { return x * sigmoid(x) },
	"HardSwish":   func(x float64) float64 { return x * min(max(x/6+0.5, 0), 1) },
	"Gelu":        func(x float64) float64 { return x * (1 + math.Erf(x/math.Sqrt2)) / 2 },
	"GeluTanh":    func(x float64) float64 { return x * (1 + math.Tanh(math.Sqrt(2/math.Pi)*(x+0.044715*x*x*x))) / 2 },
}

func chain(steps []string, operands []int, inputs ...*tensor.Tensor) kerneltest.Call {
	return kerneltest.Op("_KfrtElementwise", inputs...).Attr("steps", steps).Attr("operands", operands)
}

func TestActivations(t *testing.T) {
	x := tensor.Vector[float32](-9, -3.5, -1, -0.01, 0, 0.3, 2, 5, 7)
	for name, formula := range activationFormulas {
		t.Run(name, func(t *testing.T) {
			want := reference(t, func(v []float64) float64 { return formula(v[0]) }, x)
			kerneltest.Op("_KfrtActivation", x).Attr("activation", name).Attr("alpha", 0.25).Expect(t, want)
			chain([]string{name}, []int{0, -1}, x).Attr("alphas", []float32{0.25}).Expect(t, want)
		})
	}
	kerneltest.Op("_KfrtActivation", x).Attr("activation", "Mish").ExpectError(t, status.InvalidArgument, "Mish")
}

func TestScaleShift(t *testing.T) {
	for _, shape := range []tensor.Shape{{3}, {5, 17}, {2, 0}, {0, 4}, {14001, 3}, {4099, 1}, {300, 24}, {9, 2500}} {
		t.Run(shape.String(), func(t *testing.T) {
			channels := shape[len(shape)-1]
			x, scale, shift := random(1, shape...), random(2, channels), random(3, channels)
			kerneltest.Op("_KfrtScaleShift", x, scale, shift).Attr("activation", "Relu").
				Expect(t, reference(t, func(v []float64) float64 { return max(v[0]*v[1]+v[2], 0) }, x, scale, shift))
		})
	}
	x, absent := tensor.Vector[float32](1, 2, 3), kerneltest.Zeros(tensor.Float32, 0)
	kerneltest.Op("_KfrtScaleShift", x, absent, x).Expect(t, tensor.Vector[float32](2, 4, 6))
	kerneltest.Op("_KfrtScaleShift", x, tensor.Scalar[float32](3), absent).Expect(t, tensor.Vector[float32](3, 6, 9))
	kerneltest.Op("_KfrtScaleShift", x, x, random(1, 2)).ExpectError(t, status.InvalidArgument, "shift", "3 channels")
}

// gated computes (a-b)² * sigmoid(c) + (tanh(c) - a) / exp(b-c), reading values again long after they are made.
func gated(a, b, c *tensor.Tensor) kerneltest.Call {
	return chain([]string{"Sub", "Mul", "Sigmoid", "Tanh", "Mul", "Sub", "Sub", "Exp", "Div", "Add"},
		[]int{0, 1, 3, 3, 2, -1, 2, -1, 4, 5, 6, 0, 1, 2, 9, -1, 8, 10, 7, 11}, a, b, c)
}

func TestElementwiseChain(t *testing.T) {
	formula := func(v []float64) float64 {
		return (v[0]-v[1])*(v[0]-v[1])*sigmoid(v[2]) + (math.Tanh(v[2])-v[0])/math.Exp(v[1]-v[2])
	}
	for _, shapes := range [][3]tensor.Shape{
		{{}, {}, {}}, {{4}, {4}, {4}}, {{4}, {}, {}}, {{}, {1, 4}, {4}}, {{4}, {1, 1, 1}, {}}, {{0, 3}, {}, {3}}, {{0}, {}, {}},
		{{4, 1}, {1, 4}, {}}, {{5001}, {5001}, {}}, {{2, 33, 70}, {2, 33, 1}, {70}}, {{}, {1500, 3}, {3}},
	} {
		t.Run(fmt.Sprint(shapes), func(t *testing.T) {
			a, b, c := random(1, shapes[0]...), random(2, shapes[1]...), random(3, shapes[2]...)
			gated(a, b, c).Within(1e-5, 4e-6).Expect(t, reference(t, formula, a, b, c))
		})
	}
}

func TestPlainChain(t *testing.T) {
	steps := []string{"Mul", "Add", "Neg", "Maximum", "Abs", "Div", "Square", "Minimum", "Sub", "SquaredDifference", "Relu"}
	operands := []int{0, 1, 2, 0, 0, -1, 3, 4, 1, -1, 5, 6, 7, -1, 8, 0, 9, 1, 10, 0, 11, -1}
	formula := func(v []float64) float64 {
		ratio := max(v[0]*v[1]+v[0], -v[0]) / math.Abs(v[1])
		return math.Pow(min(ratio*ratio, v[0])-v[1]-v[0], 2)
	}
	for n := range maxQuadElements + 2 {
		for _, y := range []*tensor.Tensor{random(2), random(3, n)} {
			x := random(1, n)
			chain(steps, operands, x, y).Expect(t, reference(t, formula, x, y))
		}
	}
}

func TestElementwiseRefusesBadChains(t *testing.T) {
	x := random(1, 3)
	chain([]string{}, []int{}, x).ExpectError(t, status.InvalidArgument, "needs steps")
	chain([]string{"Neg"}, []int{0}, x).ExpectError(t, status.InvalidArgument, "two operands")
	chain([]string{"Add"}, []int{0, 1}, x).ExpectError(t, status.InvalidArgument, "step 0", "earlier values")
	chain([]string{"Add"}, []int{0, -1}, x).ExpectError(t, status.InvalidArgument, `unary function "Add"`)
	chain([]string{"Neg"}, []int{0, 0}, x).ExpectError(t, status.InvalidArgument, `binary function "Neg"`)
	chain([]string{"Add"}, []int{0, 1}, x, random(1, 2)).ExpectError(t, status.InvalidArgument, "[3] vs. [2]")
}
