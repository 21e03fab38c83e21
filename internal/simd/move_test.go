package simd

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kfrt/kfrt/internal/testing/guardpage"
)

func TestTranspose(t *testing.T) {
	sides := []int{1, 3, 4, 9, 16, 37, 150}
	eachTable(t, func(t *testing.T, table *Table) {
		for _, rows := range sides {
			for _, cols := range sides {
				dstStride, srcStride := rows+1, cols+2
				compare(t, table, exact, func(table *Table, s [][]float32) {
					table.Transpose(s[0], s[1], rows, cols, dstStride, srcStride)
				}, random(0, shape{cols, rows}.extent(dstStride)), random(1, shape{rows, cols}.extent(srcStride)))
			}
		}
	})
}

func checkCast[To, From uint8 | uint16 | int32 | float32](t *testing.T, routine, twin func([]To, []From), src []From) {
	t.Helper()
	for _, n := range []int{0, 3, 16, 37, len(src)} {
		want := make([]To, n)
		twin(want, src)
		for _, side := range guardpage.Sides {
			got := guardpage.Copy(t, side, make([]To, n))
			routine(got, guardpage.Copy(t, side, src[:n]))
			for i := range want {
				if want[i] != got[i] && (!math.IsNaN(float64(want[i])) || !math.IsNaN(float64(got[i]))) {
					require.Failf(t, "casts differ", "of %v: want %v, got %v", src[i], want[i], got[i])
				}
			}
		}
	}
}

func TestCasts(t *testing.T) {
	ties := []float32{1 + 0x1p-8, 1 + 0x3p-8, 1 + 0x1p-11, 1 + 0x3p-11, 65520, 0x1p-25, 1 << 31, -1 << 31, 1e-40}
	floats := slices.Concat(ties, everyMagnitude())
	var (
		bytes []uint8
		words []uint16
		ints  []int32
	)
	for i := range uint32(1 << 16) {
		bytes, words, ints = append(bytes, uint8(i)), append(words, uint16(i)), append(ints, int32(i*65537))
	}
	twin := For(Scalar)
	eachTable(t, func(t *testing.T, table *Table) {
		checkCast(t, table.Uint8ToFloat, twin.Uint8ToFloat, bytes)
		checkCast(t, table.Int32ToFloat, twin.Int32ToFloat, ints)
		checkCast(t, table.HalfToFloat, twin.HalfToFloat, words)
		checkCast(t, table.BFloat16ToFloat, twin.BFloat16ToFloat, words)
		checkCast(t, table.FloatToUint8, twin.FloatToUint8, floats)
		checkCast(t, table.FloatToInt32, twin.FloatToInt32, floats)
		checkCast(t, table.FloatToHalf, twin.FloatToHalf, floats)
		checkCast(t, table.FloatToBFloat16, twin.FloatToBFloat16, floats)
	})
}
