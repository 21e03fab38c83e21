package main

import (
	"github.com/kfrt/kfrt/internal/gen/simd/machine"
)

// widely runs the sums in AVX-512, where one register holds a panel's columns. The two registers of a row then serve
// the two halves of a step.
func (t *tile) widely(sumTaps func()) {
	ones := t.Local(4)
	if t.constant != nil {
		t.StoreFirst(ones, t.constant)
	}
	t.Widely(func() {
		t.Move(t.constant, machine.Splat(ones))
		for i := range t.rows {
			t.JoinHalves(t.row(i))
			t.Move(t.row(i).At(1), machine.Const(0))
		}
		sumTaps()
		for i := range t.rows {
			t.AddBits(t.row(i).At(0), t.row(i).At(0), t.row(i).At(1))
			t.SplitHalves(t.row(i))
		}
	})
}

// eachRowOfLanes visits the sums of each row with two registers that repeat its activations from two depths.
func (t *tile) eachRowOfLanes(near, far int, visit func(sums, activations machine.Vec)) {
	activations := t.Vec(2)
	for i := range t.rows {
		t.Move(activations.At(0), machine.Splat(t.activation(i, near)))
		t.Move(activations.At(1), machine.Splat(t.activation(i, far)))
		visit(t.row(i), activations)
	}
	t.Free(activations)
}

func (t *tile) wideDots() {
	weights := t.Load(2, t.weights(0))
	t.eachRowOfLanes(0, 4, func(sums, x machine.Vec) { t.DotBytes(sums, x, weights) })
}

func (t *tile) wideQuads() {
	weights := t.Load(2, t.weights(0))
	t.eachRowOfLanes(0, 4, func(sums, x machine.Vec) {
		t.DotBytePairs(x, x, weights)
		t.AddWords(x.At(0), x.At(0), x.At(1))
		t.DotPairs(x.At(0), x.At(0), t.constant)
		t.AddBits(sums.At(0), sums.At(0), x.At(0))
	})
}

func (t *tile) widePairs() {
	weights := t.Load(2, t.weights(0))
	t.eachRowOfLanes(0, 4, func(sums, x machine.Vec) {
		t.DotBytePairs(x, x, weights)
		t.DotPairs(x, x, t.constant)
		t.AddBits(sums, sums, x)
	})
}

func (t *tile) wideWords() {
	weights := t.Vec(2)
	for depth := 0; depth < stepDepth; depth += 4 {
		t.LoadSignedBytes(weights, t.weights(depth))
		t.eachRowOfLanes(depth, depth+2, func(sums, x machine.Vec) {
			t.DotPairs(x, x, weights)
			t.AddBits(sums, sums, x)
		})
	}
}
