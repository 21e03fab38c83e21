package dsp

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kfrt/kfrt/internal/simd"
	"github.com/kfrt/kfrt/internal/testing/guardpage"
)

func randomBytes(random *rand.Rand, n int) []byte {
	values := make([]byte, n)
	for i := range values {
		values[i] = byte(random.Uint32())
	}
	return values
}

// compareWithTwin runs a routine on every instruction set, with its output next to a guard page.
func compareWithTwin(t *testing.T, before []byte, run func(k *Kernels, side guardpage.Side, dst []byte)) {
	t.Helper()
	want := slices.Clone(before)
	run(&scalarKernels, guardpage.After, want)
	for _, table := range simd.Available() {
		for _, side := range guardpage.Sides {
			got := guardpage.Copy(t, side, before)
			run(For(table), side, got)
			require.Equal(t, want, got, table.Name)
		}
	}
}

func TestInverseMatchesItsTwin(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for trial := range 64 {
		blocks := make([]Block, 1+trial%5)
		var quantizers [64]uint16
		for i := range quantizers {
			quantizers[i] = uint16(1 + random.IntN(8))
			for j := range blocks {
				blocks[j][i] = int16(random.Uint32()) >> (trial % 16) // the large ones overflow
			}
		}
		clear(blocks[random.IntN(len(blocks))][8+random.IntN(2):])
		stride := 8*len(blocks) + trial%3
		for _, accurate := range []bool{false, true} {
			transform := NewTransform(&quantizers, 8, accurate)
			compareWithTwin(t, randomBytes(random, 7*stride+8*len(blocks)), func(k *Kernels, side guardpage.Side, dst []byte) {
				k.Inverse(&transform, dst, stride, guardpage.Copy(t, side, blocks))
			})
		}
	}
}

func TestRowsMatchTheirTwins(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for _, width := range []int{1, 7, 8, 15, 16, 17, 32, 50, 4096} {
		a, b, c := randomBytes(random, width+2), randomBytes(random, width+2), randomBytes(random, width)
		for _, filter := range []*Filter{Repeat, SmoothAcross, SmoothBoth} {
			compareWithTwin(t, make([]byte, 2*width), func(k *Kernels, side guardpage.Side, dst []byte) {
				k.Double(filter, dst, guardpage.Copy(t, side, a), guardpage.Copy(t, side, b))
			})
		}
		compareWithTwin(t, make([]byte, 3*width), func(k *Kernels, side guardpage.Side, dst []byte) {
			k.RGB(dst, guardpage.Copy(t, side, a[:width]), guardpage.Copy(t, side, b[:width]), guardpage.Copy(t, side, c))
		})
	}
}

// exactSample is the inverse DCT as the standard defines it.
func exactSample(block *Block, quantizer float64, x, y int) float64 {
	basis := func(frequency, at int) float64 {
		if frequency == 0 {
			return math.Sqrt2 / 4
		}
		return math.Cos(float64((2*at+1)*frequency)*math.Pi/16) / 2
	}
	sum := float64(midGrey)
	for i, coefficient := range block {
		sum += float64(coefficient) * quantizer * basis(i%8, x) * basis(i/8, y)
	}
	return sum
}

func TestTransformsFollowTheDefinition(t *testing.T) {
	const quantizer = 16
	random := rand.New(rand.NewPCG(5, 6))
	quantizers := [64]uint16(slices.Repeat([]uint16{quantizer}, 64))
	for range 20 {
		var block Block
		for i := range block {
			block[i] = int16(random.IntN(3) - 1)
		}
		for _, c := range []struct {
			size     int
			accurate bool
			levels   float64
		}{{8, true, 1}, {8, false, 3}, {4, true, 1}, {2, true, 1}, {1, true, 1}} {
			transform := NewTransform(&quantizers, c.size, c.accurate)
			got := make([]byte, c.size*c.size)
			scalarKernels.Inverse(&transform, got, c.size, []Block{block})
			ratio := 8 / c.size
			want := make([]float64, len(got))
			for i := range 64 {
				x, y := i%8, i/8
				want[y/ratio*c.size+x/ratio] += exactSample(&block, quantizer, x, y) / float64(ratio*ratio)
			}
			require.InDeltaSlice(t, want, got, c.levels, "size %d", c.size)
		}
	}
}
