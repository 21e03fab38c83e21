package translate

import (
	"slices"

	"github.com/kfrt/kfrt/kernels/onnxops"
	"github.com/kfrt/kfrt/onnx/internal/emit"
)

func init() {
	standard.define(1, "Gather(data indices) axis", gather).withHalves()
	standard.define(11, "GatherElements(data indices) axis", func(n *node) value {
		return n.Gather(n.ReshapeTo(n.in(0), -1), n.flatIndices(n.in(0), n.in(1), n.intAttr("axis", 0)), 0)
	})
	standard.define(11, "GatherND(data indices) batch_dims", gatherND)
	standard.define(9, "Scatter(data indices updates) axis", scatterElements)
	standard.define(11, "ScatterElements(data indices updates) axis reduction", scatterElements)
	standard.define(11, "ScatterND(data indices updates) reduction", scatterND)
	standard.define(24, "TensorScatter(cache update write_indices?) axis mode", tensorScatter)
	standard.define(9, "NonZero(X)", nonZero)
	standard.define(9, "Compress(input condition) axis", compress)
}

// fromStart resolves int64 indices that count from the end.
func (n *node) fromStart(indices, size value) value {
	if known, ok := emit.KnownInts(indices); ok && !slices.ContainsFunc(known, func(i int) bool { return i < 0 }) {
		return indices
	}
	return n.Select(n.Op("Less", indices, n.Int(0)), n.Add(indices, size), indices)
}

// checkedIndices is fromStart for those who would not notice an index that is out of range.
func (n *node) checkedIndices(indices, size value, message string) value {
	indices = n.fromStart(indices, size)
	return n.Assert(indices, n.Op("LogicalAnd", n.Op("GreaterEqual", indices, n.Int(0)), n.Op("Less", indices, size)), message)
}

func gather(n *node) value {
	x := n.in(0)
	axis := n.intAttr("axis", 0)
	indices := n.fromStart(n.indices(n.in(1)), n.Size(x, axis))
	known, isKnown := emit.KnownInts(indices)
	if sizes := n.Fact(x).Values; isKnown && n.Fact(x).Rank() == 1 && sizes != nil && n.Fact(indices).Rank() == 0 && known[0] >= 0 && known[0] < len(sizes) {
		return n.Element(x, known[0])
	}
	return n.Gather(x, indices, axis)
}

// flatIndices returns the positions in x of the elements that indices along an axis pick.
func (n *node) flatIndices(x, indices value, axis int) value {
	return n.OpWith(onnxops.FlatIndices, attrs{"axis": axis}, n.indices(indices), n.Shape(x))
}

func gatherND(n *node) value {
	x := n.in(0)
	indices := n.indices(n.in(1))
	batchDims := n.intAttr("batch_dims", 0)
	first := n.Int(batchDims)
	indices = n.fromStart(indices, n.Slice(n.Shape(x), 0, first, n.Add(first, n.Size(indices, -1))))
	if batchDims == 0 {
		return n.Op("GatherNd", x, indices)
	}
	sizes := n.Sizes(indices)
	emit.Require(batchDims > 0 && batchDims < len(sizes), "batch_dims cannot be %d for indices of rank %d", batchDims, len(sizes))
	column := n.Vector(append(sizes[:len(sizes)-1], n.Int(1))...)
	var coordinates []value
	for axis := range batchDims {
		coordinates = append(coordinates, n.Op("BroadcastTo", n.alignedAt(n.Iota(n.Size(x, axis)), axis, len(sizes)), column))
	}
	return n.Op("GatherNd", x, n.Concat(-1, append(coordinates, indices)...))
}

// alignedAt makes a vector broadcast along one axis of a tensor of some rank.
func (n *node) alignedAt(vector value, axis, rank int) value {
	emit.Require(axis < rank, "a tensor of rank %d has no axis %d", rank, axis)
	return n.ReshapeTo(vector, append([]int{-1}, slices.Repeat([]int{1}, rank-axis-1)...)...)
}

func scatterElements(n *node) value {
	return n.scatterAlong(n.in(0), n.in(1), n.in(2), n.intAttr("axis", 0))
}

func (n *node) scatterAlong(x, indices, updates value, axis int) value {
	updates = n.Assert(updates, n.Op("Equal", n.Shape(indices), n.Shape(updates)), "the indices and the updates differ in shape")
	positions := n.ReshapeTo(n.flatIndices(x, indices, axis), -1, 1)
	return n.Op("Reshape", n.scatter(n.ReshapeTo(x, -1), positions, n.ReshapeTo(updates, -1)), n.Shape(x))
}

func scatterND(n *node) value {
	x := n.in(0)
	indices := n.indices(n.in(1))
	return n.scatter(x, n.fromStart(indices, n.Slice(n.Shape(x), 0, n.Int(0), n.Size(indices, -1))), n.in(2))
}

// scatter combines updates with the slices of x at some coordinates, by the node's reduction.
func (n *node) scatter(x, coordinates, updates value) value {
	reduction := n.choice("reduction", "none", "add", "max", "min", "mul", "mean")
	ops := map[string]string{"none": "TensorScatterUpdate", "add": "TensorScatterAdd", "max": "TensorScatterMax", "min": "TensorScatterMin"}
	switch reduction {
	case "mul":
		positions := n.Op("GatherNd", n.Op("Reshape", n.Iota(size(n)), n.Shape(x)), coordinates)
		return n.Mul(x, n.Op("Reshape", n.Op("UnsortedSegmentProd", updates, positions, size(n)), n.Shape(x)))
	case "mean":
		counts := n.Op("TensorScatterAdd", n.Op("OnesLike", x), coordinates, n.Op("OnesLike", updates))
		sums := n.Op("TensorScatterAdd", x, coordinates, updates)
		if x.DType().IsInteger() {
			return n.Op("FloorDiv", sums, counts)
		}
		return n.Div(sums, counts)
	}
	return n.Op(ops[reduction], x, coordinates, updates)
}

func tensorScatter(n *node) value {
	cache, update := n.in(0), n.in(1)
	rank := n.Rank(cache)
	axis := n.Axis(cache, n.intAttr("axis", -2))
	emit.Require(axis > 0, "the axis cannot be the batch's")
	positions := n.alignedAt(n.Iota(n.Size(update, axis)), axis, rank)
	if n.has(2) {
		positions = n.Add(positions, n.alignedAt(n.in(2), 0, rank))
	}
	if n.choice("mode", "linear", "circular") == "circular" {
		positions = n.Op("FloorMod", positions, n.Size(cache, axis))
	}
	return n.scatterAlong(cache, n.Op("BroadcastTo", positions, n.Shape(update)), update, axis)
}

func nonZero(n *node) value {
	x := n.in(0)
	return n.Transpose(n.Op("Where", n.Op("NotEqual", x, n.Zero(x.DType()))), 1, 0)
}

func compress(n *node) value {
	x := n.in(0)
	if !n.hasAttr("axis") {
		x = n.ReshapeTo(x, -1)
	}
	return n.Gather(x, n.Squeeze(n.Op("Where", n.OfRank(n.in(1), 1, "the condition")), 1), n.intAttr("axis", 0))
}
