package qmatrix

import (
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/assert"
	must "github.com/stretchr/testify/require"

	"github.com/kfrt/kfrt/internal/aligned"
	"github.com/kfrt/kfrt/internal/simd"
	"github.com/kfrt/kfrt/internal/testing/guardpage"
)

func eachKernels(t *testing.T, test func(t *testing.T, k *Kernels, random *rand.Rand)) {
	for _, k := range Available() {
		t.Run(k.Name, func(t *testing.T) { test(t, k, rand.New(rand.NewPCG(1, 2))) })
	}
}

func generate[T any](n int, next func() T) []T {
	values := make([]T, n)
	for i := range values {
		values[i] = next()
	}
	return values
}

// edgy draws from a range, and half the time one of its ends.
func edgy[T int8 | uint8 | int16](random *rand.Rand, low, high int) func() T {
	return func() T { return T([]int{low, high, low + random.IntN(high-low+1)}[min(random.IntN(4), 2)]) }
}

func guarded[T any](t *testing.T, values []T) []T { return guardpage.Copy(t, guardpage.After, values) }

func TestSizesAreTheGenerators(t *testing.T) {
	if bits.UintSize == 64 {
		sizes := []uintptr{unsafe.Sizeof(Row{}), unsafe.Sizeof(Columns{}), unsafe.Sizeof(channelGroup{}), unsafe.Sizeof(blockSteps{})}
		assert.Equal(t, []uintptr{24, 256, 200, 128}, sizes)
	}
}

// product is a tile's operands, with the sums that a plain loop gives.
type product struct {
	Tile
	form Form
	want []int32
}

func newProduct(t *testing.T, k *Kernels, layout Layout, rows int, a func() uint8, weights []int8, zero func() int8) *product {
	const tapGap, rowGap = 3, 5
	w := k.Pack(weights, layout, generate(layout.Panels()*layout.PanelBytes(), a), make([]int32, layout.Cols))
	p := &product{form: w.Form}
	p.Tile = Tile{B: guarded(t, w.Data), Steps: layout.Steps(), Columns: make([]Columns, layout.Panels()), ZeroPoints: 1, PrefetchStep: 64}
	p.Stride = layout.Cols
	for tap := range layout.Taps {
		p.Taps = append(p.Taps, tap*(layout.Run+tapGap))
	}
	zeros := generate(layout.Cols, zero)
	for col, sum := range w.Sums {
		columns := &p.Columns[col/PanelCols]
		columns.NegatedSums[col%PanelCols] = -sum
		columns.NegatedZeros[col%PanelCols] = -int32(zeros[col])
		columns.Scales[col%PanelCols] = 1 / float32(64+col)
		columns.Biases[col%PanelCols] = float32(col)
	}
	levels := generate((rows-1)*rowGap+p.Taps[layout.Taps-1]+p.Steps*StepDepth, a)
	for i := range rows {
		row := Row{Offset: i * rowGap, Zero: int32(255 - a()), Scale: 1 / float32(100+i)}
		sums := make([]int32, layout.Cols)
		for depth := range layout.Depth() {
			x := int32(levels[row.Offset+p.Taps[depth/layout.Run]+depth%layout.Run]) - row.Zero
			row.Sum += x
			for col := range sums {
				sums[col] += x * (int32(weights[depth*layout.Cols+col]) - int32(zeros[col]))
			}
		}
		p.Rows = append(p.Rows, row)
		p.want = append(p.want, sums...)
	}
	if w.Form == Words {
		words := make([]byte, 2*len(levels))
		k.Widen(words, guarded(t, levels))
		levels = words
	}
	p.A = guarded(t, levels)
	return p
}

func (p *product) checkSums(t *testing.T, k *Kernels) {
	p.Sums = guarded(t, make([]int32, len(p.want)))
	k.Multiply(p.form, &p.Tile, p.Stride)
	must.Equal(t, p.want, p.Sums, "form %d", p.form)
}

func TestSumsAreExactInEveryForm(t *testing.T) {
	eachKernels(t, func(t *testing.T, k *Kernels, random *rand.Rand) {
		var used []Form
		for trial := range 80 {
			layout := Layout{1 + random.IntN(3), 1 + random.IntN(60), 1 + random.IntN(50)}
			if trial%4 == 0 {
				layout.Run += 370 // A lone row reads so deep a tap in halves.
			}
			bound := []int{32, 33, 64, 65, 128}[trial%5]
			weights := generate(layout.Depth()*layout.Cols, edgy[int8](random, -bound, min(bound, 127)))
			p := newProduct(t, k, layout, 1+random.IntN(21), edgy[uint8](random, 0, 255), weights, edgy[int8](random, -128, 127))
			p.checkSums(t, k)
			used = append(used, p.form)
		}
		assert.Subset(t, used, k.forms)
	})
}

func TestTheLongestSumsOfTheLargestValues(t *testing.T) {
	eachKernels(t, func(t *testing.T, k *Kernels, _ *rand.Rand) {
		for _, weight := range []int8{-128, 127, -64, 64, -32, 32} {
			weights := slices.Repeat([]int8{weight}, MaxDepth)
			p := newProduct(t, k, Layout{1, MaxDepth, 1}, 1, func() uint8 { return 255 }, weights, func() int8 { return ^weight })
			p.checkSums(t, k)
			assert.EqualValues(t, MaxDepth*255*(2*int64(weight)+1), p.Sums[0])
		}
	})
}

func TestEpilogues(t *testing.T) {
	eachKernels(t, func(t *testing.T, k *Kernels, random *rand.Rand) {
		for trial := range 60 {
			layout := Layout{1, 12, 1 + random.IntN(40)}
			level := edgy[uint8](random, 0, 255)
			weights := generate(layout.Depth()*layout.Cols, edgy[int8](random, -128, 127))
			p := newProduct(t, k, layout, 1+random.IntN(21), level, weights, func() int8 { return 0 })
			p.ZeroPoints = 0
			p.Bounds = Bounds{-30, 200, 70}
			p.ResidualScale = 0.25
			residual := generate(len(p.want), level)
			switch trial % 3 {
			case 0:
				clear(residual)
			case 1:
				p.LevelResidual = guarded(t, residual)
			default:
				p.FloatResidual = guarded(t, make([]float32, len(residual)))
				simd.Best().Uint8ToFloat(p.FloatResidual, residual)
			}
			if trial%2 == 0 {
				p.Floats = guarded(t, make([]float32, len(p.want)))
			} else {
				p.Levels = guarded(t, make([]uint8, len(p.want)))
			}
			k.Multiply(p.form, &p.Tile, layout.Cols)
			for i, sum := range p.want {
				col := float64(i % layout.Cols)
				want := min(max(float64(sum)/float64(100+i/layout.Cols)/(64+col)+col+float64(residual[i])/4, -30), 200)
				if p.Floats != nil {
					must.InDelta(t, want, p.Floats[i], 1e-4)
				} else {
					must.InDelta(t, min(want+70, 255), p.Levels[i], 0.5001)
				}
			}
		}
	})
}

func TestRoundedWeightsSuitTheFastestForm(t *testing.T) {
	eachKernels(t, func(t *testing.T, k *Kernels, random *rand.Rand) {
		layout := Layout{3, 21, 50}
		for _, next := range []func() float32{
			func() float32 { return float32(random.NormFloat64()) }, func() float32 { return -1 }, func() float32 { return 0 },
		} {
			weights := generate(layout.Depth()*layout.Cols, next)
			levels, scales, ok := k.Round(weights, layout)
			must.True(t, ok)
			assert.Equal(t, k.forms[0], k.exactForm(levels, layout))
			for i, weight := range weights {
				scale := float64(scales[i%layout.Cols])
				must.InDelta(t, weight, float64(levels[i])*scale, (0.5001+maxNudge)*scale)
				must.Less(t, scale, 0.1)
			}
			weights[7] = float32(math.NaN())
			_, _, ok = k.Round(weights, layout)
			assert.False(t, ok)
		}
	})
}

func TestRoundingErrorsOfAColumnCancel(t *testing.T) {
	eachKernels(t, func(t *testing.T, k *Kernels, random *rand.Rand) {
		layout := Layout{1, 1200, 40}
		weights := generate(layout.Depth()*layout.Cols, func() float32 { return float32(random.NormFloat64()) })
		levels, scales, _ := k.Round(weights, layout)
		sums := make([]float64, layout.Cols)
		var squaredErrors, squaredSums float64
		for i, weight := range weights {
			excess := float64(levels[i]) - float64(weight/scales[i%layout.Cols])
			sums[i%layout.Cols] += excess
			squaredErrors += excess * excess
		}
		for _, sum := range sums {
			squaredSums += sum * sum
		}
		assert.Less(t, squaredErrors/float64(len(weights)), 1.02/12, "each is as small as plain rounding's")
		assert.Less(t, squaredSums, squaredErrors/4, "plain rounding would make the two equal")
	})
}

func TestRowsAreQuantizedAsByTheTwins(t *testing.T) {
	eachKernels(t, func(t *testing.T, k *Kernels, random *rand.Rand) {
		for cols := 1; cols < 80; cols++ {
			floats := guarded(t, generate(3*cols, func() float32 { return float32(random.NormFloat64()) }))
			quantize := func(k *Kernels) ([]Row, []uint8) {
				rows := []Row{{}, {Offset: cols}, {Offset: 2 * cols}}
				k.Measure(rows, floats, cols)
				for i := range rows {
					rows[i].Spread(rows[i].Range())
				}
				levels := guarded(t, make([]uint8, len(floats)))
				k.Quantize(levels, rows, floats, cols)
				return rows, levels
			}
			rows, levels := quantize(k)
			wantRows, wantLevels := quantize(scalarKernels)
			must.Equal(t, wantRows, rows)
			must.Equal(t, wantLevels, levels)
			for i, x := range floats {
				row := rows[i/cols]
				must.InDelta(t, x, float32(int32(levels[i])-row.Zero)*row.Scale, 0.51*float64(row.Scale))
			}
			for _, bad := range []float64{math.NaN(), math.Inf(1), math.Inf(-1)} {
				floats[random.IntN(cols)] = float32(bad)
				must.True(t, math.IsNaN(float64(k.RangeOf(floats[:cols]).High)))
				clear(floats)
			}
		}
	})
}

func TestAnyFloatHasALevel(t *testing.T) {
	eachKernels(t, func(t *testing.T, k *Kernels, _ *rand.Rand) {
		floats := []float32{1, 3, 5, -1, -3, 1e30, -1e30, float32(math.NaN()), float32(math.Inf(1))}
		levels := guarded(t, make([]uint8, 5*len(floats)))
		k.QuantizeAny(levels, guarded(t, slices.Repeat(floats, 5)), 2, 11)
		assert.Equal(t, slices.Repeat([]uint8{11, 13, 13, 11, 9, 255, 0, 0, 255}, 5), levels)
	})
}

func TestDepthwiseStrips(t *testing.T) {
	eachKernels(t, func(t *testing.T, k *Kernels, random *rand.Rand) {
		for range 40 {
			channels, taps, pixels := MinChannels+random.IntN(30), 1+random.IntN(9), 1+random.IntN(10)
			weights := generate(taps*channels, edgy[int16](random, -255, 255))
			scales := generate(channels, func() float32 { return random.Float32() / 500 })
			biases := generate(channels, random.Float32)
			s := Strip{Depthwise: k.PackDepthwise(weights, 100, scales, biases), Pixels: pixels, InStep: 2 * channels, Bounds: Bounds{-90, 200, 100}}
			for tap := range taps + taps%2 {
				s.Taps = append(s.Taps, tap%taps*channels)
			}
			s.In = guarded(t, generate((pixels-1)*s.InStep+taps*channels, edgy[uint8](random, 0, 255)))
			s.Out = guarded(t, make([]uint8, pixels*channels))
			k.Convolve(s)
			for i, level := range s.Out {
				channel, sum := i%channels, 0.0
				for tap := range taps {
					sum += (float64(s.In[i/channels*s.InStep+tap*channels+channel]) - 100) * float64(weights[tap*channels+channel])
				}
				must.InDelta(t, min(max(sum*float64(scales[channel])+float64(biases[channel]), -90)+100, 255), level, 0.5001)
			}
		}
	})
}

func TestNarrowWeights(t *testing.T) {
	eachKernels(t, func(t *testing.T, k *Kernels, random *rand.Rand) {
		for trial := range 60 {
			n := &Narrow{Bits: 4 + trial%2*4, Depth: 1 + random.IntN(40), Cols: PanelCols + 3, BlockSize: []int{2, 16, 41}[trial%3]}
			levels := generate(n.Depth*n.Cols, edgy[uint8](random, 0, 1<<n.Bits-1))
			step := func(block, col int) (scale, zero float32) { return 1 / float32(50+block+col), float32(block+col) / 2 }
			n.Fill(func(bytes int) []byte { return guarded(t, make([]byte, bytes)) }, func(row, col int) uint8 { return levels[row*n.Cols+col] }, step)
			rows := 1 + random.IntN(TileRows)
			a := guarded(t, make([]float32, rows*n.EvenDepth()))
			for i := range rows {
				copy(a[i*n.EvenDepth():], generate(n.Depth, random.Float32))
			}
			const stride = 2 * PanelCols
			weights := guarded(t, make([]float32, n.EvenDepth()*stride))
			products := guarded(t, make([]float32, rows*stride))
			for panel := range 2 {
				k.Expand(weights[panel*PanelCols:], stride, n, panel)
				k.MultiplyNarrow(products[panel*PanelCols:], stride, a, rows, n, panel)
			}
			for i := range rows * n.Cols {
				row, col, sum := i/n.Cols, i%n.Cols, 0.0
				for depth := range n.Depth {
					scale, zero := step(depth/n.BlockSize, col)
					must.Equal(t, (float32(levels[depth*n.Cols+col])-zero)*scale, weights[depth*stride+col])
					sum += float64(a[row*n.EvenDepth()+depth]) * float64(weights[depth*stride+col])
				}
				must.InDelta(t, sum, products[row*stride+col], 1e-4)
			}
		}
	})
}

func BenchmarkTile(b *testing.B) {
	layout := Layout{1, 512, 128}
	const rows = 64
	for _, k := range Available() {
		for _, form := range k.forms {
			t := Tile{
				A: make([]byte, 2*rows*layout.Run), Taps: []int{0}, Steps: layout.Steps(), Columns: make([]Columns, layout.Panels()),
				B: aligned.Bytes(layout.Panels() * layout.PanelBytes()), Destination: Destination{Floats: make([]float32, rows*layout.Cols), Stride: layout.Cols},
			}
			for i := range rows {
				t.Rows = append(t.Rows, Row{Offset: i * layout.Run})
			}
			b.Run(k.Name+"/"+[]string{Bytes: "bytes", Quads: "quads", Pairs: "pairs", Words: "words"}[form], func(b *testing.B) {
				fastest := time.Hour
				for b.Loop() {
					start := time.Now()
					k.Multiply(form, &t, layout.Cols)
					fastest = min(fastest, time.Since(start))
				}
				b.ReportMetric(float64(rows*layout.Run*layout.Cols)/float64(fastest), "peak-GMAC/s")
			})
		}
	}
}
