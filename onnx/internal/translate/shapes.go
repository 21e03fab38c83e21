package translate

import (
	"math"
	"slices"

	"github.com/kfrt/kfrt/onnx/internal/emit"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	standard.define(1, "Identity(input)", func(n *node) value { return n.in(0) }).withContainers().withPacked()
	standard.define(1, "Shape(data) start end", shape).withHalves().withPacked()
	standard.define(1, "Size(data)", size).withHalves().withPacked()
	standard.define(5, "Reshape(data shape) allowzero", reshape)
	standard.define(1, "Flatten(input) axis", flatten)
	standard.define(1, "Squeeze(data axes?) axes", squeeze)
	standard.define(1, "Unsqueeze(data axes?) axes", unsqueeze)
	standard.define(1, "Transpose(data) perm", transpose)
	standard.define(8, "Expand(input shape)", expand)
	standard.define(6, "Tile(input repeats)", as("Tile"))
	standard.define(1, "DepthToSpace(input) blocksize mode", depthToSpace)
	standard.define(1, "SpaceToDepth(input) blocksize mode", spaceToDepth)
}

func shape(n *node) value {
	sizes := n.Shape(n.in(0))
	if len(n.attributes) == 0 {
		return sizes
	}
	return n.Slice(sizes, 0, n.Int(n.intAttr("start", 0)), n.Int(n.intAttr("end", math.MaxInt)))
}

func size(n *node) value { return n.OpWith("Size", attrs{"out_type": tensor.Int64}, n.in(0)) }

// reshape replaces each 0 by the input's own size. One that was read from a tensor's shape is taken as it is.
func reshape(n *node) value {
	x := n.in(0)
	sizes := n.OfRank(n.indices(n.in(1)), 1, "the shape")
	if n.flag("allowzero") {
		return n.Op("Reshape", x, sizes)
	}
	elements := n.Fact(sizes).Values
	isOpen := func(d opmeta.Dim) bool {
		_, isNumber := d.Value()
		return !isNumber && !d.IsSize()
	}
	if elements == nil || slices.ContainsFunc(elements, isOpen) {
		own := n.Slice(n.Concat(0, n.Shape(x), sizes), 0, n.Int(0), n.Size(sizes, 0))
		settled := n.Select(n.Op("Equal", sizes, n.Int(0)), own, sizes)
		if elements == nil {
			return n.Op("Reshape", x, settled)
		}
		return n.reshapeBy(x, sizes, func(axis int) value {
			if isOpen(elements[axis]) {
				return n.Element(settled, axis)
			}
			return n.Element(sizes, axis)
		})
	}
	if !slices.Contains(elements, opmeta.Known(0)) {
		return n.Op("Reshape", x, sizes)
	}
	return n.reshapeBy(x, sizes, func(axis int) value { return n.Element(sizes, axis) })
}

// reshapeBy copies the sizes that are known to be 0, and asks for the others.
func (n *node) reshapeBy(x, sizes value, sizeOf func(axis int) value) value {
	var settled []value
	for axis, d := range n.Fact(sizes).Values {
		if d.Is(0) {
			settled = append(settled, n.Size(x, axis))
		} else {
			settled = append(settled, sizeOf(axis))
		}
	}
	return n.Reshape(x, settled...)
}

func flatten(n *node) value {
	x := n.in(0)
	axis := n.intAttr("axis", 1)
	if axis != n.Rank(x) {
		axis = n.Axis(x, axis)
	}
	return n.flattened(x, axis)
}

// flattened returns the matrix whose columns are the axes of x from one on.
func (n *node) flattened(x value, axis int) value {
	sizes := n.Sizes(x)
	return n.Reshape(x, n.Product(sizes[:axis]...), n.Product(sizes[axis:]...))
}

// otherAxes returns the axes of a tensor of some rank that are not among axes.
func (n *node) otherAxes(axes, rank value) value {
	return n.Op("ListDiff", n.Iota(rank), n.checkedIndices(axes, rank, "an axis is outside the tensor"))
}

func squeeze(n *node) value {
	x := n.in(0)
	axes := n.intsOrInput("axes", 1)
	if n.isEmpty(axes) {
		return n.Op("Squeeze", x)
	}
	if known, ok := emit.KnownInts(axes); ok {
		return n.Squeeze(x, known...)
	}
	return n.Op("Reshape", x, n.Gather(n.Shape(x), n.otherAxes(n.ReshapeTo(axes, -1), n.RankValue(x)), 0))
}

func unsqueeze(n *node) value {
	x := n.in(0)
	axes := n.intsOrInput("axes", 1)
	emit.Require(isGiven(axes), "the axes are missing")
	known, ok := emit.KnownInts(axes)
	if !ok {
		axes = n.ReshapeTo(axes, -1)
		rank := n.Add(n.RankValue(x), n.Size(axes, 0))
		return n.Op("Reshape", x, n.replaced(n.Fill(n.Int(1), rank), n.otherAxes(axes, rank), n.Shape(x)))
	}
	if len(known) > 1 {
		known = mapped(known, func(axis int) int { return emit.AxisOf(axis, n.Rank(x)+len(known)) })
		slices.Sort(known)
		emit.Require(len(slices.Compact(slices.Clone(known))) == len(known), "an axis is named twice")
	}
	return n.ExpandDims(x, known...)
}

// replaced returns a vector with other elements at some positions.
func (n *node) replaced(vector, positions, elements value) value {
	return n.Op("TensorScatterUpdate", vector, n.ExpandDims(positions, 1), elements)
}

func transpose(n *node) value {
	order := n.intsAttr("perm")
	if order == nil {
		order = emit.Count(0, n.Rank(n.in(0)))
		slices.Reverse(order)
	}
	return n.Transpose(n.in(0), order...)
}

func expand(n *node) value {
	x := n.in(0)
	return n.Op("BroadcastTo", x, n.FromOrigins(n.Op("BroadcastArgs", n.Shape(x), n.indices(n.in(1)))))
}

func depthToSpace(n *node) value {
	x := n.OfRank(n.in(0), 4, "the input")
	block := n.Int(n.countAttr("blocksize", 0))
	sizes := n.Sizes(x)
	batch, height, width := sizes[0], sizes[2], sizes[3]
	channels := n.Div(sizes[1], n.Mul(block, block))
	if n.choice("mode", "DCR", "CRD") == "DCR" {
		x = n.Transpose(n.Reshape(x, batch, block, block, channels, height, width), 0, 3, 4, 1, 5, 2)
	} else {
		x = n.Transpose(n.Reshape(x, batch, channels, block, block, height, width), 0, 1, 4, 2, 5, 3)
	}
	return n.Reshape(x, batch, channels, n.Mul(height, block), n.Mul(width, block))
}

func spaceToDepth(n *node) value {
	x := n.OfRank(n.in(0), 4, "the input")
	block := n.Int(n.countAttr("blocksize", 0))
	sizes := n.Sizes(x)
	batch, channels := sizes[0], sizes[1]
	height := n.Div(sizes[2], block)
	width := n.Div(sizes[3], block)
	x = n.Reshape(x, batch, channels, height, block, width, block)
	if n.choice("mode", "DCR", "CRD") == "DCR" {
		x = n.Transpose(x, 0, 3, 5, 1, 2, 4)
	} else {
		x = n.Transpose(x, 0, 1, 3, 5, 2, 4)
	}
	return n.Reshape(x, batch, n.Product(channels, block, block), height, width)
}
