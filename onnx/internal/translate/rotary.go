package translate

import "github.com/kfrt/kfrt/onnx/internal/emit"

func init() {
	standard.define(23, "RotaryEmbedding(X cos_cache sin_cache position_ids?) interleaved num_heads rotary_embedding_dim", func(n *node) value {
		return n.rotaryEmbedding(n.in(1), n.in(2), n.in(3))
	})
	microsoft.define(1, "RotaryEmbedding(X position_ids cos_cache sin_cache) interleaved num_heads rotary_embedding_dim scale is_packed_batching",
		func(n *node) value {
			n.refuseFlags("is_packed_batching")
			positions := n.in(1)
			if n.Rank(positions) < 2 { // Only the first is given.
				positions = n.ExpandDims(n.Add(n.Scalar(positions), n.Iota(n.Size(n.in(0), -2))), 0)
			}
			return n.rotaryEmbedding(n.in(2), n.in(3), positions)
		}).except("is_packed_batching")
}

// rotation turns pairs of elements at the start of each head.
type rotation struct {
	// cosines and sines are [batch, positions, pairs].
	cosines, sines value
	// isInterleaved pairs neighbours, and otherwise the first half goes with the second.
	isInterleaved bool
}

func (n *node) rotaryEmbedding(cosines, sines, positions value) value {
	if isGiven(positions) {
		cosines = n.Gather(cosines, positions, 0)
		sines = n.Gather(sines, positions, 0)
	}
	if turned := n.intAttr("rotary_embedding_dim", 0); turned > 0 {
		cosines = n.Slice(cosines, -1, n.Int(0), n.Int(turned/2))
		sines = n.Slice(sines, -1, n.Int(0), n.Int(turned/2))
	}
	turn := rotation{cosines, sines, n.flag("interleaved")}
	x := n.in(0)
	if n.Rank(x) == 4 {
		return n.rotated(x, turn)
	}
	heads := n.intAttr("num_heads", 0)
	if heads <= 0 {
		heads = n.KnownSize(x, -1, "the input") / max(2*n.KnownSize(cosines, -1, "the cosines"), 1)
	}
	return n.packHeads(n.rotated(n.splitHeads(x, heads), turn))
}

// rotated takes [batch, heads, positions, depth].
func (n *node) rotated(x value, turn rotation) value {
	cosines := n.ExpandDims(n.OfRank(turn.cosines, 3, "the cosines"), 1)
	sines := n.ExpandDims(n.OfRank(turn.sines, 3, "the sines"), 1)
	pairs := n.Size(cosines, -1)
	width := n.Mul(pairs, n.Int(2))
	if n.Fact(width).Element() == n.Fact(x).Dim(-1) {
		return n.rotatedWhole(x, cosines, sines, turn.isInterleaved)
	}
	return n.Concat(-1, n.rotatedWhole(n.Slice(x, -1, n.Int(0), width), cosines, sines, turn.isInterleaved), n.Slice(x, -1, width, value{}))
}

func (n *node) rotatedWhole(x, cosines, sines value, isInterleaved bool) value {
	if !isInterleaved {
		pairs := n.Size(cosines, -1)
		swapped := n.Concat(-1, n.Op("Neg", n.Slice(x, -1, pairs, value{})), n.Slice(x, -1, n.Int(0), pairs))
		return n.Add(n.Mul(x, n.Concat(-1, cosines, cosines)), n.Mul(swapped, n.Concat(-1, sines, sines)))
	}
	even := n.Subscript(x, emit.Span{Axis: -1, Start: n.Int(0), Step: n.Int(2)})
	odd := n.Subscript(x, emit.Span{Axis: -1, Start: n.Int(1), Step: n.Int(2)})
	turned := n.OpWith("Pack", attrs{"axis": -1}, n.Sub(n.Mul(even, cosines), n.Mul(odd, sines)), n.Add(n.Mul(odd, cosines), n.Mul(even, sines)))
	return n.Op("Reshape", turned, n.Shape(x))
}
