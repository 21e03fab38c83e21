package simd

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

type unaryCase struct {
	name    string
	routine Unary
	allowed bound
}

func unaryCases(t *Table) []unaryCase {
	return []unaryCase{
		{"Neg", t.Neg, exact}, {"Abs", t.Abs, exact}, {"Square", t.Square, exact}, {"Floor", t.Floor, exact},
		{"Sqrt", t.Sqrt, exact}, {"Reciprocal", t.Reciprocal, exact},
		{"Rsqrt", t.Rsqrt, relative(4)}, {"Exp", t.Exp, relative(4)}, {"Log", t.Log, relative(4)},
		{"Tanh", t.Tanh, relative(4)}, {"Sigmoid", t.Sigmoid, relative(4)}, {"Erf", t.Erf, relative(4)},
		{"Erfc", t.Erfc, relative(8)},
		{"Swish", t.Swish, mixed(8)}, {"HardSwish", t.HardSwish, mixed(8)}, {"HardSigmoid", t.HardSigmoid, mixed(8)},
		{"Gelu", t.Gelu, mixed(8)}, {"GeluTanh", t.GeluTanh, mixed(8)}, {"Elu", t.Elu, mixed(8)},
		{"Clamp", func(dst, src []float32) { t.Clamp(dst, src, -1, 2) }, exact},
		{"LeakyRelu", func(dst, src []float32) { t.LeakyRelu(dst, src, 1.5) }, exact},
		{"Affine", func(dst, src []float32) { t.Affine(dst, src, 0.75, 1) }, mixed(1)},
	}
}

// everyMagnitude samples all normal floats, more densely where the functions bend, and the specials.
func everyMagnitude() []float32 {
	values := []float32{0, 1, nan, infinity, math.MaxFloat32, 87.3, 88.5, 88.72, 88.73, 104}
	for bits := uint32(1 << 23); bits < 0xff<<23; bits += 200_003 {
		values = append(values, math.Float32frombits(bits))
	}
	for x := float32(0x1p-10); x < 110; x *= 1.0004 {
		values = append(values, x)
	}
	for _, x := range values {
		values = append(values, -x)
	}
	return values
}

func TestUnaryErrorBounds(t *testing.T) {
	src := everyMagnitude()
	want, got := make([]float32, len(src)), make([]float32, len(src))
	for i, twin := range unaryCases(For(Scalar)) {
		twin.routine(want, src)
		t.Run(twin.name, func(t *testing.T) {
			eachTable(t, func(t *testing.T, table *Table) {
				unaryCases(table)[i].routine(got, src)
				for j, x := range src {
					if !twin.allowed.holds(want[j], got[j]) {
						require.Failf(t, "outside the bound", "at %g: want %g, got %g", x, want[j], got[j])
					}
				}
			})
		})
	}
}

func TestUnaryLengths(t *testing.T) {
	eachTable(t, func(t *testing.T, table *Table) {
		for i, c := range unaryCases(table) {
			t.Run(c.name, func(t *testing.T) {
				for _, n := range lengths {
					compare(t, table, c.allowed, func(table *Table, s [][]float32) {
						routine := unaryCases(table)[i].routine
						routine(s[0], s[1])
						routine(s[1], s[1])
					}, random(0, n), random(1, n))
				}
			})
		}
	})
}

func TestSaturationIsExact(t *testing.T) {
	eachTable(t, func(t *testing.T, table *Table) {
		got := make([]float32, 3)
		for _, odd := range []Unary{table.Tanh, table.Erf} {
			odd(got, []float32{-20, 0, 20})
			require.Equal(t, []float32{-1, 0, 1}, got)
		}
		for _, gate := range []Unary{table.Sigmoid, table.HardSigmoid} {
			gate(got, []float32{-200, 0, 20})
			require.Equal(t, []float32{0, 0.5, 1}, got)
		}
	})
}

func TestActivate(t *testing.T) {
	eachTable(t, func(t *testing.T, table *Table) {
		for kind := range activationCount {
			for _, m := range []shape{{0, 3}, {3, 0}, {5, 3}, {4, 83}} {
				for _, stride := range []int{m.cols, m.cols + 2} {
					compare(t, table, mixed(8), func(table *Table, s [][]float32) {
						table.Activate(kind, 0.25, s[0], m.rows, m.cols, stride)
					}, random(0, m.extent(stride)))
				}
			}
		}
		compare(t, table, exact, func(table *Table, s [][]float32) {
			table.Activate(Relu, 0, s[0], 2, long, long+1)
		}, random(0, 2*long+1))
	})
}

func TestDenormalModeIsRestored(t *testing.T) {
	eachTable(t, func(t *testing.T, table *Table) {
		x := []float32{smallestNormal}
		table.Exp(make([]float32, 1), x)
		require.NotZero(t, math.Float32bits(x[0]/2))
	})
}

func TestDenormalsAreZeroInEveryTable(t *testing.T) {
	x := []float32{1e-40, -1e-40, 2e-38, -2e-38, 1e-20, 1e38, 0, -100}
	huge := slices.Repeat([]float32{1e30}, len(x))
	eachTable(t, func(t *testing.T, table *Table) {
		for name, c := range map[string]struct {
			run  func(dst []float32)
			want []float32
		}{
			"Floor":      {func(dst []float32) { table.Floor(dst, x) }, []float32{0, 0, 0, -1}},
			"Sqrt":       {func(dst []float32) { table.Sqrt(dst, x) }, []float32{0, 0}},
			"Log":        {func(dst []float32) { table.Log(dst, x) }, []float32{-infinity, -infinity}},
			"Rsqrt":      {func(dst []float32) { table.Rsqrt(dst, x) }, []float32{infinity, -infinity}},
			"Square":     {func(dst []float32) { table.Square(dst, x) }, []float32{0, 0, 0, 0, 0}},
			"Exp":        {func(dst []float32) { table.Exp(dst, x[7:]) }, []float32{0}},
			"Mul":        {func(dst []float32) { table.Mul.Vectors(dst, x, huge) }, []float32{0, 0}},
			"Affine":     {func(dst []float32) { table.Affine(dst, x, 1e30, 0) }, []float32{0, 0}},
			"Div":        {func(dst []float32) { table.Div.ScalarVector(dst, 1e-30, x) }, []float32{infinity, -infinity}},
			"Reciprocal": {func(dst []float32) { table.Reciprocal(dst, x[5:]) }, []float32{0}},
		} {
			got := make([]float32, len(c.want))
			c.run(got)
			require.Equal(t, c.want, got, name)
		}
	})
}
