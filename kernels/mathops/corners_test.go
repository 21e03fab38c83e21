package mathops

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kerneltest"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// These are the cases that the conformance suites cannot hold: TensorFlow is wrong on them, or they are large.

func TestIntegerCorners(t *testing.T) {
	lowest, minusOne := tensor.Scalar[int32](math.MinInt32), tensor.Scalar[int32](-1)
	kerneltest.Op("Round", tensor.Vector[int32](-3, 7)).Expect(t, tensor.Vector[int32](-3, 7))
	kerneltest.Op("FloorDiv", lowest, minusOne).Expect(t, lowest)
	kerneltest.Op("FloorMod", lowest, minusOne).Expect(t, tensor.Scalar[int32](0))
	kerneltest.Op("TruncateDiv", lowest, tensor.Scalar[int32](0)).ExpectError(t, status.InvalidArgument, "division by zero")
	kerneltest.Op("Div", tensor.Vector[int32](), tensor.Scalar[int32](0)).Expect(t, tensor.Vector[int32]())
}

func TestRangeLimits(t *testing.T) {
	op := func(start, limit, delta int64) kerneltest.Call {
		return kerneltest.Op("Range", tensor.Scalar(start), tensor.Scalar(limit), tensor.Scalar(delta))
	}
	op(math.MinInt64, math.MaxInt64, math.MaxInt64).Expect(t, tensor.Vector[int64](math.MinInt64, -1, math.MaxInt64-1))
	op(math.MinInt64, math.MaxInt64, 1).ExpectError(t, status.InvalidArgument, "too many")
	op(0, math.MaxInt32-1, 1).ExpectError(t, status.ResourceExhausted)
	kerneltest.Op("Range", tensor.Scalar(0.0), tensor.Scalar(math.NaN()), tensor.Scalar(1.0)).ExpectError(t, status.InvalidArgument)
}

func TestLongSumsStayAccurate(t *testing.T) {
	x := kerneltest.Zeros(tensor.Float32, 100_000, 2)
	for i := range x.Len() {
		tensor.Flat[float32](x)[i] = 0.1
	}
	kerneltest.Op("Mean", x, tensor.Vector[int32](0)).Expect(t, tensor.Vector[float32](0.1, 0.1))
	kerneltest.Op("Mean", x, tensor.Vector[int32](0, 1)).Expect(t, tensor.Scalar[float32](0.1))
}

func TestSoftplusKeepsSmallResults(t *testing.T) {
	x := tensor.Vector[float32](-80, -30, -17, -16, -10, -3, 0, 3, 17, 90)
	kerneltest.Op("Softplus", x).Within(1e-6, 0).Expect(t, reference(t, func(v []float64) float64 { return softplus(v[0]) }, x))
}

func TestArgMaxOfLongRowsAndColumns(t *testing.T) {
	const n = 2*argStripLen + 3
	x, want := kerneltest.Zeros(tensor.Float32, n, n), make([]int64, n)
	values := tensor.Flat[float32](x)
	for i := range n {
		want[i] = int64(n - 1 - i)
		values[i*n+n-1-i] = 1
	}
	values[0] = float32(math.NaN())
	for axis := range int32(2) {
		kerneltest.Op("ArgMax", x, tensor.Scalar(axis)).Expect(t, tensor.Vector(want...))
	}
	kerneltest.Op("ArgMax", kerneltest.Zeros(tensor.Int8, 40_000), tensor.Scalar[int32](0)).Attr("output_type", tensor.Int16).
		ExpectError(t, status.InvalidArgument, "do not fit in int16")
}

func TestExclusiveScanOfOneRow(t *testing.T) {
	x, want := kerneltest.Tensor([]int32{4, 5}, 1, 2), kerneltest.Tensor([]int32{1, 1}, 1, 2)
	for _, reverse := range []bool{false, true} {
		kerneltest.Op("Cumprod", x, tensor.Scalar[int32](0)).Attr("exclusive", true).Attr("reverse", reverse).Expect(t, want)
	}
}

func TestCheckNumerics(t *testing.T) {
	check := func(values ...float32) kerneltest.Call {
		return kerneltest.Op("CheckNumerics", tensor.Vector(values...)).Attr("message", "logits")
	}
	check(3e38, 3e38).Expect(t, tensor.Vector[float32](3e38, 3e38))
	check(1, float32(math.Inf(1)), float32(math.NaN())).ExpectError(t, status.InvalidArgument, `"logits"`, "+Inf and NaN")
}

func TestZetaFarBelowZero(t *testing.T) {
	kerneltest.Op("Zeta", tensor.Scalar(2.0), tensor.Scalar(-1e15-0.5)).Expect(t, tensor.Scalar(math.Pi*math.Pi))
}

// TestElementwiseOpsTakeAnyValue looks for the panics and endless loops that lie outside a function's domain.
func TestElementwiseOpsTakeAnyValue(t *testing.T) {
	odd := []float64{math.NaN(), math.Inf(1), math.Inf(-1), 0, 1, -1, 0.5, -2.5, 3, 1e-300, -1e-300, 1e15, 1e300, -1e300}
	var pairs []complex128
	for _, re := range odd {
		for _, im := range odd {
			pairs = append(pairs, complex(re, im))
		}
	}
	env := kerneltest.NewEnvironment(t)
	for _, values := range []*tensor.Tensor{tensor.Vector(odd...), tensor.Vector(pairs...)} {
		attrs := opmeta.Attrs{}
		attrs.Set("T", values.DType())
		for _, op := range fallback.Default().Ops() {
			meta, _ := opmeta.Lookup(op)
			if len(meta.Attrs) != 1 || meta.Attrs[0].Name != "T" || fallback.Default().Check(op, attrs) != nil || !takesOnlyT(meta) {
				continue
			}
			_, err := kerneltest.Op(op, everyCombination(values, len(meta.Inputs))...).In(env).Try(t)
			assert.NotEqual(t, status.Internal, status.CodeOf(err), "%s: %v", op, err)
		}
	}
}

func takesOnlyT(meta *opmeta.Meta) bool {
	for _, input := range meta.Inputs {
		if input.TypeAttr != "T" {
			return false
		}
	}
	return true
}

func everyCombination(values *tensor.Tensor, operands int) (inputs []*tensor.Tensor) {
	const most = 40_000
	n := min(most, int(math.Pow(float64(values.Len()), float64(operands))))
	for period := 1; len(inputs) < operands; period *= values.Len() {
		input := kerneltest.Zeros(values.DType(), n)
		for i := range n {
			tensor.Copy(input, i, values, i/period%values.Len(), 1)
		}
		inputs = append(inputs, input)
	}
	return inputs
}
