package simd

import "math"

const (
	signBit = 1 << 31

	// (1+tanh(u))/2 is sigmoid(2u), so these are twice the textbook's coefficients.
	geluTanhLinear = 2 * math.Sqrt2 / math.SqrtPi
	geluTanhCubic  = geluTanhLinear * 0.044715
)

// flush turns a denormal into a zero of its sign, as the CPU does for the assembly. Shifting drops the sign, and
// subtracting 1 keeps zero itself off the rare branch.
func flush(x float32) float32 {
	if bits := math.Float32bits(x); bits<<1-1 < 1<<24-1 {
		return math.Float32frombits(bits & signBit)
	}
	return x
}

func sigmoid(x float32) float32     { return flush(float32(1 / (1 + math.Exp(-float64(x))))) }
func tanh(x float32) float32        { return float32(math.Tanh(float64(x))) }
func hardSigmoid(x float32) float32 { return min(max(x+3, 0), 6) / 6 }

func negGo(dst, src []float32) {
	for i, x := range src[:len(dst)] {
		dst[i] = -x
	}
}

func absGo(dst, src []float32) {
	for i, x := range src[:len(dst)] {
		dst[i] = math.Float32frombits(math.Float32bits(x) &^ signBit)
	}
}

func squareGo(dst, src []float32) {
	for i, x := range src[:len(dst)] {
		dst[i] = flush(x * x)
	}
}

func floorGo(dst, src []float32) {
	for i, x := range src[:len(dst)] {
		dst[i] = float32(math.Floor(float64(flush(x))))
	}
}

func sqrtGo(dst, src []float32) {
	for i, x := range src[:len(dst)] {
		dst[i] = float32(math.Sqrt(float64(flush(x))))
	}
}

func reciprocalGo(dst, src []float32) {
	for i, x := range src[:len(dst)] {
		dst[i] = flush(1 / flush(x))
	}
}

func rsqrtGo(dst, src []float32) {
	for i, x := range src[:len(dst)] {
		dst[i] = float32(1 / math.Sqrt(float64(flush(x))))
	}
}

func expGo(dst, src []float32) {
	for i, x := range src[:len(dst)] {
		dst[i] = flush(float32(math.Exp(float64(x))))
	}
}

func logGo(dst, src []float32) {
	for i, x := range src[:len(dst)] {
		dst[i] = float32(math.Log(float64(flush(x))))
	}
}

func tanhGo(dst, src []float32) {
	for i, x := range src[:len(dst)] {
		dst[i] = tanh(x)
	}
}

func sigmoidGo(dst, src []float32) {
	for i, x := range src[:len(dst)] {
		dst[i] = sigmoid(x)
	}
}

func erfGo(dst, src []float32) {
	for i, x := range src[:len(dst)] {
		dst[i] = float32(math.Erf(float64(x)))
	}
}

func erfcGo(dst, src []float32) {
	for i, x := range src[:len(dst)] {
		dst[i] = float32(math.Erfc(float64(x)))
	}
}

func swishGo(dst, src []float32) {
	for i, x := range src[:len(dst)] {
		dst[i] = x * sigmoid(x)
	}
}

func hardSwishGo(dst, src []float32) {
	for i, x := range src[:len(dst)] {
		dst[i] = x * hardSigmoid(x)
	}
}

func hardSigmoidGo(dst, src []float32) {
	for i, x := range src[:len(dst)] {
		dst[i] = hardSigmoid(x)
	}
}

func geluGo(dst, src []float32) {
	for i, x := range src[:len(dst)] {
		dst[i] = x * float32(0.5*math.Erfc(float64(x)/-math.Sqrt2))
	}
}

func geluTanhGo(dst, src []float32) {
	for i, x := range src[:len(dst)] {
		dst[i] = x * sigmoid(x*(geluTanhLinear+geluTanhCubic*x*x))
	}
}

func eluGo(dst, src []float32) {
	for i, x := range src[:len(dst)] {
		if x < 0 {
			x = float32(math.Expm1(float64(x)))
		}
		dst[i] = x
	}
}

func clampGo(dst, src []float32, lo, hi float32) {
	for i, x := range src[:len(dst)] {
		dst[i] = min(max(x, lo), hi)
	}
}

func leakyReluGo(dst, src []float32, alpha float32) {
	for i, x := range src[:len(dst)] {
		if x <= 0 {
			x *= alpha
		}
		dst[i] = x
	}
}

var plainActivationsGo = [activationCount]Unary{
	Elu: eluGo, Sigmoid: sigmoidGo, HardSigmoid: hardSigmoidGo, Tanh: tanhGo,
	Swish: swishGo, HardSwish: hardSwishGo, Gelu: geluGo, GeluTanh: geluTanhGo,
}

func activateGo(kind Activation, alpha float32, x []float32, rows, cols, stride int) {
	if kind == Identity || cols == 0 {
		return
	}
	for r := range rows {
		row := x[r*stride:][:cols]
		switch kind {
		case Relu:
			clampGo(row, row, 0, infinity)
		case Relu6:
			clampGo(row, row, 0, 6)
		case LeakyRelu:
			leakyReluGo(row, row, alpha)
		default:
			plainActivationsGo[kind](row, row)
		}
	}
}

func sinGo(dst, src []float32) {
	for i, x := range src[:len(dst)] {
		dst[i] = float32(math.Sin(float64(x)))
	}
}

func cosGo(dst, src []float32) {
	for i, x := range src[:len(dst)] {
		dst[i] = float32(math.Cos(float64(x)))
	}
}
