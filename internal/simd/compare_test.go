package simd

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestSineAndCosine(t *testing.T) {
	src := slices.DeleteFunc(everyMagnitude(), func(x float32) bool { return max(x, -x) > MaxAngle })
	for x := float32(100); x < MaxAngle; x += 0.37 {
		src = append(src, x)
	}
	want, got := make([]float32, len(src)), make([]float32, len(src))
	eachTable(t, func(t *testing.T, table *Table) {
		sinGo(want, src)
		table.Sin(got, src)
		requireClose(t, mixed(2), want, got)
		cosGo(want, src)
		table.Cos(got, src)
		requireClose(t, mixed(2), want, got)
	})
}

func TestComparisonsAndChoice(t *testing.T) {
	specials := []float32{0, 1, -1, nan, infinity, -infinity, 1e-40, -1e-40, 2}
	eachTable(t, func(t *testing.T, table *Table) {
		for _, n := range lengths {
			a, b, then, otherwise := make([]float32, n), make([]float32, n), make([]uint32, n), make([]uint32, n)
			for i := range n {
				a[i], b[i] = specials[i%len(specials)], specials[i/len(specials)%len(specials)]
				then[i], otherwise[i] = math.Float32bits(a[i]), ^uint32(i)
			}
			twins := []Comparison{lessGo, lessEqualGo, equalGo, notEqualGo}
			for i, routine := range []Comparison{table.Less, table.LessEqual, table.Equal, table.NotEqual} {
				want, got := make([]bool, n+1), make([]bool, n+1)
				want[n], got[n] = true, true // It must stay so.
				twins[i](want[:n], a, b)
				routine(got[:n], a, b)
				require.Equal(t, want, got)
				wantBits, gotBits := make([]uint32, n+1), make([]uint32, n+1)
				chooseGo(wantBits[:n], want, then, otherwise)
				table.Choose(gotBits[:n], want, then, otherwise)
				require.Equal(t, wantBits, gotBits)
			}
		}
	})
}
