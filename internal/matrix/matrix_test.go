package matrix_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kfrt/kfrt/internal/matrix"
	"github.com/kfrt/kfrt/internal/simd"
	"github.com/kfrt/kfrt/internal/testing/guardpage"
)

var twins = matrix.For(simd.For(simd.Scalar))

// trial makes the operands of one comparison. The kernel's touch a guard page. The twin has narrower
// vectors, so it can read the same slices.
type trial struct {
	*testing.T
	*rand.Rand
	*matrix.Kernels
	side guardpage.Side
}

func eachTable(t *testing.T, test func(trial)) {
	for _, table := range simd.Available() {
		for _, side := range guardpage.Sides {
			t.Run(fmt.Sprint(table.Name, "/", side), func(t *testing.T) {
				test(trial{t, rand.New(rand.NewPCG(1, uint64(side))), matrix.For(table), side})
			})
		}
	}
}

func (t trial) floats(n int) []float32 {
	values := make([]float32, n)
	for i := range values {
		values[i] = 6*t.Float32() - 3
	}
	return guardpage.Copy(t.T, t.side, values)
}

// eighths returns values whose products sum exactly, in any order.
func (t trial) eighths(n int) []float32 {
	values := t.floats(n)
	for i, x := range values {
		values[i] = float32(int(8*x)) / 8
	}
	return values
}

// maybe returns values or nothing.
func (t trial) maybe(n int) []float32 { return t.floats(n * t.IntN(2)) }

func (t trial) clamp() matrix.Clamp { return matrix.Clamp(t.IntN(3)) }

func (t trial) same(want, got []float32, what any) {
	for i := range want {
		if w, g := float64(want[i]), float64(got[i]); !(math.Abs(w-g) <= 2e-4) && !(math.IsNaN(w) && math.IsNaN(g)) {
			t.Fatalf("element %d is %v, and the twin's %v, for %v", i, g, w, what)
		}
	}
}

func TestTilesEqualTheirTwin(t *testing.T) {
	eachTable(t, func(t trial) {
		for width := 1; width <= t.PanelVectors(); width++ {
			for rows := 1; rows <= t.TileHeight(width*t.Lanes); rows++ {
				for _, depth := range []int{0, 1, 4, 11} {
					for _, missing := range []int{0, 1 + t.IntN(t.Lanes-1)} {
						t.compareTiles(rows, depth, width*t.Lanes-missing)
					}
				}
			}
			// One deep row reads its panel in halves.
			t.compareTiles(1, 384, width*t.Lanes)
			t.compareTiles(1, 387, width*t.Lanes-1)
		}
	})
}

func (t trial) compareTiles(rows, depth, cols int) {
	taps, padded := []int{3, 0, 7}[:1+t.IntN(3)], t.Padded(cols)
	tile := matrix.Tile{
		Taps: taps, Depth: depth, Cols: cols, AStride: depth + t.IntN(3), BStride: padded + t.IntN(3), CStride: cols + t.IntN(3),
		Clamp: t.clamp(), Count: 2, AStep: 5, BStep: 6, BiasStep: 1, PrefetchStep: 1 << 20,
	}
	tile.CStep = rows * tile.CStride
	outLen := tile.CStep + (rows-1)*tile.CStride + cols
	operand := t.floats
	if depth > 100 { // The rounding of so long a sum would pass the bound.
		operand = t.eighths
	}
	tile.A = operand(tile.AStep + (rows-1)*tile.AStride + slices.Max(taps) + depth)
	tile.B = operand(tile.BStep + max(len(taps)*depth-1, 0)*tile.BStride + padded)
	tile.Bias, tile.C, tile.Residual = operand(1+padded), t.floats(outLen), t.maybe(outLen)
	tile.Bias[t.IntN(cols)] = float32(math.NaN())

	want := slices.Clone(tile.C)
	for n := range tile.Count {
		for col := 0; col < cols; col += twins.Lanes {
			twin, at := tile, n*tile.CStep+col
			twin.A, twin.B, twin.Bias = tile.A[n*tile.AStep:], tile.B[n*tile.BStep+col:], tile.Bias[n+col:]
			twin.C, twin.Cols = want[at:], min(twins.Lanes, cols-col)
			if len(tile.Residual) > 0 {
				twin.Residual = tile.Residual[at:]
			}
			twins.Panel(&twin, rows)
		}
	}
	t.Tiles(&tile, rows)
	t.same(want, tile.C, []int{rows, depth, cols})
}

func TestNarrowTilesEqualTheirTwinAndFloat32(t *testing.T) {
	eachTable(t, func(t trial) {
		k, _ := t.Narrowing()
		for _, format := range []matrix.Format{matrix.Float16, matrix.BFloat16} {
			for cols := 1; cols <= k.PanelVectors()*k.Lanes; cols += 3 {
				for rows := 1; rows <= matrix.NarrowRows; rows++ {
					const depth = 11
					padded := k.Padded(cols)
					wide := matrix.Tile{
						A: t.floats(rows * depth), B: t.floats(depth * padded), Bias: t.floats(padded), C: t.floats(rows * cols),
						Taps: []int{0}, Depth: depth, Cols: cols, AStride: depth, BStride: padded, CStride: cols, Count: 1,
					}
					narrow := wide
					narrow.Format, narrow.B, narrow.BStride = format, t.floats(depth*padded/2), padded/2
					narrow.C = t.floats(rows * cols)
					format.Narrow(k.Vector, narrow.B, wide.B)
					format.Widen(k.Vector, wide.B, narrow.B)
					k.Tiles(&wide, rows)
					k.Tiles(&narrow, rows)
					require.Equal(t, wide.C, narrow.C)

					narrow.C = t.floats(rows * cols)
					for col := 0; col < cols; col += twins.Lanes {
						twin := narrow
						twin.B, twin.Bias, twin.C = narrow.B[col/2:], narrow.Bias[col:], narrow.C[col:]
						twin.Cols = min(twins.Lanes, cols-col)
						twins.Tiles(&twin, rows)
					}
					t.same(narrow.C, wide.C, []int{int(format), rows, cols})
				}
			}
		}
	})
}

func TestStripsEqualTheirTwin(t *testing.T) {
	eachTable(t, func(t trial) {
		for _, shape := range [][2]int{{1, 1}, {3, 1}, {3, 2}, {5, 1}, {5, 2}, {7, 1}, {7, 2}} {
			for pixels := 1; pixels <= t.StripPixels; pixels++ {
				t.compareStrips(shape[0], shape[1], pixels, 1+t.IntN(3*t.Lanes))
			}
		}
	})
}

func (t trial) compareStrips(width, stride, pixels, channels int) {
	padded := t.Padded(channels)
	strip := matrix.Strip{
		Rows: []matrix.FilterRow{{In: 5, Weights: width * padded}, {}}[t.IntN(3):], Channels: channels, Pixels: pixels,
		First: t.IntN(width), End: (pixels-1)*stride + 1 + t.IntN(width),
		InStride: channels + 1, WeightStride: padded, OutStride: channels + 2, Clamp: t.clamp(),
	}
	strip.In = t.floats(5 + max(strip.End-strip.First-1, 0)*strip.InStride + channels)
	strip.Weights, strip.Bias, strip.Out = t.floats(2*width*padded), t.floats(padded), t.floats((pixels-1)*strip.OutStride+channels)

	want, wide := slices.Clone(strip.Out), *twins
	wide.StripPixels = pixels
	twin := strip
	twin.Out = want
	wide.Depthwise(&twin, width, stride)
	t.Depthwise(&strip, width, stride)
	t.same(want, strip.Out, []int{width, stride, pixels, channels})
}

func TestWinogradTransformsEqualTheirTwins(t *testing.T) {
	eachTable(t, func(t trial) {
		for _, method := range []*matrix.Winograd{matrix.Winograd2, matrix.Winograd4} {
			for channels := 1; channels <= 2*t.Lanes+1; channels++ {
				t.compareInputs(method, channels)
				t.compareOutputs(method, channels)
			}
		}
	})
}

func (t trial) compareInputs(method *matrix.Winograd, channels int) {
	padded := t.Padded(channels)
	patch := matrix.InputPatch{First: t.IntN(3), End: method.Side + t.IntN(3), Channels: channels, InStride: channels + 1, OutStride: padded}
	for i := range method.Side + 2 {
		patch.Rows[i] = t.floats(max(patch.End-patch.First-1, 0)*patch.InStride + channels)
	}
	patch.Out = t.floats(method.Positions() * padded)
	twin := patch
	twin.Out = slices.Clone(patch.Out)
	twins.TransformInput(method, &twin)
	t.TransformInput(method, &patch)
	for at := 0; at < len(patch.Out); at += padded {
		t.same(twin.Out[at:at+channels], patch.Out[at:], []int{method.Side, channels})
	}
}

func (t trial) compareOutputs(method *matrix.Winograd, channels int) {
	padded := t.Padded(channels)
	patch := matrix.OutputPatch{
		In: t.floats(method.Positions() * padded), Bias: t.floats(padded), Height: 1 + t.IntN(method.Side), Width: 1 + t.IntN(method.Side),
		Channels: channels, InStride: padded, PixelStride: channels + 1, RowStride: 5 * (channels + 1), Clamp: t.clamp(),
	}
	outLen := (patch.Height-1)*patch.RowStride + (patch.Width-1)*patch.PixelStride + channels
	patch.Out, patch.Residual = t.floats(outLen), t.maybe(outLen)
	twin := patch
	twin.Out = slices.Clone(patch.Out)
	twins.TransformOutput(method, &twin)
	t.TransformOutput(method, &patch)
	t.same(twin.Out, patch.Out, []int{method.Side, channels})
}

func TestKernelsRefuseShortSlices(t *testing.T) {
	eachTable(t, func(t trial) {
		n := t.Lanes
		tile := matrix.Tile{A: t.floats(1), B: t.floats(2 * n), Bias: t.floats(n), C: t.floats(n), Taps: []int{0}, Depth: 2, Cols: n, BStride: n, Count: 1}
		require.Panics(t, func() { t.Tiles(&tile, 1) })
		strip := matrix.Strip{In: t.floats(n - 1), Weights: t.floats(n), Bias: t.floats(n), Out: t.floats(n), Rows: make([]matrix.FilterRow, 1), Channels: n, Pixels: 1, End: 1}
		require.Panics(t, func() { t.Depthwise(&strip, 1, 1) })
		require.Panics(t, func() { t.TransformInput(matrix.Winograd2, &matrix.InputPatch{End: 4, Channels: n, Out: t.floats(n)}) })
		require.Panics(t, func() { t.TransformOutput(matrix.Winograd2, &matrix.OutputPatch{Height: 1, Width: 1, Channels: n}) })
	})
}

func TestMultiplyAddsDoesAllThatItCounts(t *testing.T) {
	eachTable(t, func(t trial) {
		count, total := t.MultiplyAdds(5, 3)
		require.Equal(t, float32(9*count), total)
	})
}

// BenchmarkTile is each tile on operands that stay in the first-level cache.
func BenchmarkTile(b *testing.B) {
	const depth, count = 64, 64
	for _, table := range simd.Available() {
		k := matrix.For(table)
		for width := 1; width <= k.PanelVectors(); width++ {
			cols := width * k.Lanes
			rows := k.TileHeight(cols)
			b.Run(fmt.Sprintf("%s/%dx%d", table.Name, rows, cols), func(b *testing.B) {
				tile := matrix.Tile{
					A: make([]float32, rows*depth), B: make([]float32, depth*cols), Bias: make([]float32, cols), C: make([]float32, rows*cols),
					Taps: []int{0}, Depth: depth, Cols: cols, AStride: depth, BStride: cols, CStride: cols, Count: count,
				}
				for b.Loop() {
					k.Tiles(&tile, rows)
				}
				b.ReportMetric(2*float64(rows*cols*depth*count)*float64(b.N)/float64(b.Elapsed()), "GFLOP/s")
			})
		}
	}
}
