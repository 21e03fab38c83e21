package matrixops_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/gonum"

	"github.com/kfrt/kfrt/internal/matrix"
	"github.com/kfrt/kfrt/internal/simd"
	"github.com/kfrt/kfrt/kerneltest"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func TestFusedProductEqualsItsFormula(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for _, size := range [][3]int{
		{1, 1, 1}, {1, 130, 530}, {3, 9, 150}, {4, 7, 64}, {5, 0, 3}, {7, 33, 17}, {13, 5, 96}, {250, 6, 70}, {6, 2100, 5}, {0, 3, 2},
		{27, 403, 173}, {23, 70, 901}, {9, 200, 330},
	} {
		rows, depth, cols := size[0], size[1], size[2]
		a, b := random(1, rows, depth), random(2, depth, cols)
		for _, constants := range [][]int{nil, {1, 2, 3}} {
			f := randomEpilogue(r, []int{rows, cols})
			f.call("_KfrtMatMul", a, b).Constant(constants...).Expect(t, tabulate([]int{rows, cols}, func(i []int) float64 {
				return f.apply(sum(depth, func(d int) float64 { return at(a, i[0], d) * at(b, d, i[1]) }), i)
			}))
		}
	}
}

// Weights that are not constant are never paired.
func TestExactMathKeepsProductsPlain(t *testing.T) {
	const rows, depth, cols = 32, 256, 256
	a, b := random(1, rows, depth), random(2, depth, cols)
	whole := kerneltest.Op("MatMul", a, b).Constant(1).In(exactMath(t)).Run(t)[0]
	plain := kerneltest.Op("MatMul", a, b).In(exactMath(t)).Run(t)[0]
	assert.Equal(t, tensor.Flat[float32](plain), tensor.Flat[float32](whole))
}

func TestWeightsThatFit16BitsLoseNothing(t *testing.T) {
	const depth, cols = 130, 533
	for name, weight := range map[string]func(i int) float64{
		"float16":          func(i int) float64 { return float64(i%2001-1000) / 1024 },
		"bfloat16":         func(i int) float64 { return math.Ldexp(float64(i%201-100), -7-40*(i%2)) },
		"all but the last": func(i int) float64 { return float64(i%7-3) + float64((i+1)/(depth*cols))*4096.5 },
	} {
		b := tabulate([]int{depth, cols}, func(i []int) float64 { return weight(i[0]*cols + i[1]) })
		for rows := 1; rows <= 5; rows++ {
			a := tabulate([]int{rows, depth}, func(i []int) float64 { return float64((i[0]+i[1])%3 + 1) })
			want := tabulate([]int{rows, cols}, func(i []int) float64 {
				return sum(depth, func(d int) float64 { return at(a, i[0], d) * at(b, d, i[1]) })
			})
			t.Run(fmt.Sprint(name, "/", rows), func(t *testing.T) {
				kerneltest.Op("_KfrtMatMul", a, b, absent, absent).Constant(1, 2, 3).Within(1e-6, 1e-6).Expect(t, want)
			})
		}
	}
}

func TestFusedProductContractsSeveralDimensions(t *testing.T) {
	a, b := random(1, 2, 3, 4, 5), random(2, 4, 5, 2, 3)
	want := tabulate([]int{2, 3, 2, 3}, func(i []int) float64 {
		return sum(20, func(d int) float64 { return at(a, i[0], i[1], d/5, d%5) * at(b, d/5, d%5, i[2], i[3]) })
	})
	call := kerneltest.Op("_KfrtMatMul", a, b, absent, absent).Constant(1, 2).Within(1e-5, 1e-5)
	call.Attr("contract_dims", 2).Expect(t, want)
	call.ExpectError(t, status.InvalidArgument, "[2,3,4,5]", "[4,5,2,3]")
}

func TestFloat64ProductKeepsNaN(t *testing.T) {
	kerneltest.Op("MatMul", kerneltest.Tensor([]float64{0}, 1, 1), kerneltest.Tensor([]float64{math.Inf(1), 2}, 1, 2)).
		Expect(t, kerneltest.Tensor([]float64{math.NaN(), 0}, 1, 2))
}

func TestEinsumCopiesWhatItCannotStride(t *testing.T) {
	a, b := random(1, 2, 3, 4, 5), random(2, 5, 6, 3, 7)
	want := tabulate([]int{7, 4, 6, 2}, func(i []int) float64 {
		return sum(15, func(d int) float64 { return at(a, i[3], d/5, i[1], d%5) * at(b, d%5, i[2], d/5, i[0]) })
	})
	kerneltest.Op("Einsum", a, b).Attr("equation", "abcd,debf->fcea").Within(1e-5, 1e-5).Expect(t, want)
}

func TestEinsumRefusesBadEquations(t *testing.T) {
	for _, equation := range []string{"", "ab", "ab,bc->ac", "ab->c", "a..b->a", "......->", "ab->a->b", "...a->a", "aa->a"} {
		kerneltest.Op("Einsum", random(1, 2, 3)).Attr("equation", equation).ExpectError(t, status.InvalidArgument, "equation")
	}
}

func FuzzEinsum(f *testing.F) {
	for _, seed := range []string{"ab,bc->ac", "...a,a...->...", "ab,ba->aab"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, equation string) {
		if len(equation) > 24 {
			return
		}
		if _, err := kerneltest.Op("Einsum", random(1, 2, 2), random(2, 2, 2)).Attr("equation", equation).Try(t); err != nil {
			assert.ErrorIs(t, err, status.InvalidArgument)
		}
	})
}

func TestAttentionEqualsItsFormula(t *testing.T) {
	const batch, heads, queries, keys, depth, valueDepth, scale = 2, 3, 9, 19, 5, 18, 0.7
	swap := func(x *tensor.Tensor) *tensor.Tensor {
		return tabulate([]int{x.Dim(0), x.Dim(2), x.Dim(1), x.Dim(3)}, func(i []int) float64 { return at(x, i[0], i[2], i[1], i[3]) })
	}
	q, k, v := random(1, batch, heads, queries, depth), random(2, batch, 1, keys, depth), random(3, batch, heads, keys, valueDepth)
	for _, masks := range [][]*tensor.Tensor{nil, {random(4, batch, 1, 1, keys)}, {random(4, queries, keys)}, {random(4, heads, queries, 1)}} {
		want := tabulate([]int{batch, heads, queries, valueDepth}, func(i []int) float64 {
			weight := func(key int) float64 {
				score := scale * sum(depth, func(d int) float64 { return at(q, i[0], i[1], i[2], d) * at(k, i[0], i[1], key, d) })
				return math.Exp(score + sum(len(masks), func(int) float64 { return at(masks[0], i[0], i[1], i[2], key) }))
			}
			return sum(keys, func(key int) float64 { return weight(key) * at(v, i[0], i[1], key, i[3]) }) / sum(keys, weight)
		})
		attend := func(inputs ...*tensor.Tensor) kerneltest.Call {
			return kerneltest.Op("_KfrtAttention", append(inputs, masks...)...).Attr("scale", scale).Attr("num_masks", len(masks))
		}
		attend(q, k, v).Attr("heads_first", true).Expect(t, swap(want))
		attend(swap(q), swap(k), swap(v)).Attr("output_heads_first", true).Expect(t, want)
		attend(q, v, k).Attr("heads_first", true).ExpectError(t, status.InvalidArgument, "query")
	}
}

func TestAttentionMaskBroadcastsTheScores(t *testing.T) {
	q, k, v, mask := random(1, 1, 1, 1, 4), random(2, 1, 1, 1, 4), random(3, 1, 1, 3, 2), random(4, 5, 3)
	want := tabulate([]int{1, 5, 1, 2}, func(i []int) float64 {
		weight := func(key int) float64 { return math.Exp(at(mask, i[1], key)) } // the one score cancels
		return sum(3, func(key int) float64 { return weight(key) * at(v, 0, 0, key, i[3]) }) / sum(3, weight)
	})
	kerneltest.Op("_KfrtAttention", q, k, v, mask).Attr("num_masks", 1).Attr("heads_first", true).Expect(t, want)
}

func TestSqueezeExciteEqualsItsFormula(t *testing.T) {
	const batch, side, channels, reduced = 2, 5, 19, 3
	x, w1, b1, w2 := random(1, batch, side, side, channels), random(2, 1, 1, channels, reduced), random(3, reduced), random(4, reduced, channels)
	want := tabulate(x.Shape(), func(i []int) float64 {
		hidden := func(r int) float64 {
			return max(0, at(b1, r)+sum(side*side*channels, func(j int) float64 {
				return at(x, i[0], j/channels/side, j/channels%side, j%channels) / side / side * at(w1, 0, 0, j%channels, r)
			}))
		}
		return at(x, i...) / (1 + math.Exp(-sum(reduced, func(r int) float64 { return hidden(r) * at(w2, r, i[3]) })))
	})
	call := kerneltest.Op("_KfrtSqueezeExcite", x, w1, b1, w2, absent).Attr("activation", "Relu").Attr("gate", "Sigmoid")
	call.Expect(t, want)
	call.Constant(1, 2, 3, 4).Expect(t, want)
}

func TestWarmProductsDoNotAllocate(t *testing.T) {
	x := random(1, 2, 40, 3, 16)
	for name, call := range map[string]kerneltest.Call{
		"packed":    kerneltest.Op("MatMul", random(1, 50, 60), random(2, 60, 70)).Constant(1),
		"paired":    kerneltest.Op("MatMul", random(1, 50, 200), random(2, 200, 270)).Constant(1),
		"thin":      kerneltest.Op("MatMul", random(1, 1, 300), random(2, 300, 500)).Constant(1),
		"batched":   kerneltest.Op("BatchMatMulV2", x, x).Attr("adj_y", true),
		"einsum":    kerneltest.Op("Einsum", x, x).Attr("equation", "aecd,abcd->acbe"),
		"attention": kerneltest.Op("_KfrtAttention", x, x, x),
	} {
		assert.Zero(t, call.Allocations(t), name)
	}
}

// BenchmarkPeak is the most that one core can do, beside which to read the others.
func BenchmarkPeak(b *testing.B) {
	kernels, count := matrix.For(simd.Best()), 0
	for b.Loop() {
		count, _ = kernels.MultiplyAdds(10_000, 0.3)
	}
	b.ReportMetric(2*float64(count)*float64(b.N)/float64(b.Elapsed()), "GFLOP/s")
}

func BenchmarkMatMul(b *testing.B) {
	for _, size := range [][3]int{{1024, 1024, 1024}, {128, 384, 1536}, {49, 2048, 512}, {12544, 16, 96}, {1, 256, 1024}} {
		rows, depth, cols := size[0], size[1], size[2]
		x, w, name := random(1, rows, depth), random(2, depth, cols), fmt.Sprintf("%dx%dx%d", rows, depth, cols)
		b.Run(name+"/kfrt", kerneltest.Op("MatMul", x, w).Constant(1).Benchmark)
		b.Run(name+"/gonum", func(b *testing.B) {
			y := make([]float32, rows*cols)
			for b.Loop() {
				gonum.Implementation{}.Sgemm(blas.NoTrans, blas.NoTrans, rows, cols, depth, 1, tensor.Flat[float32](x), depth, tensor.Flat[float32](w), cols, 0, y, cols)
			}
			b.ReportMetric(2*float64(rows*depth*cols)*float64(b.N)/float64(b.Elapsed()), "GFLOP/s")
		})
	}
}

func BenchmarkAttention(b *testing.B) {
	x := random(1, 1, 128, 12, 32)
	kerneltest.Op("_KfrtAttention", x, x, x).Benchmark(b)
}
