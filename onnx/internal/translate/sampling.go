package translate

import (
	"slices"
	"strings"

	"github.com/kfrt/kfrt/onnx/internal/emit"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	standard.define(16, "GridSample(X grid) align_corners mode padding_mode", gridSample)
	standard.define(20, "AffineGrid(theta size) align_corners", affineGrid)
	standard.define(19, "DeformConv(X W offset B? mask?) group offset_group"+windowAttrs, deformConv)
}

// tap is a position along one axis and its weight, for each point that is sampled. Both are floats.
type tap struct{ position, weight value }

// tapsAround returns the positions between which a mode interpolates.
func (n *node) tapsAround(position value, mode string) []tap {
	if mode == "nearest" {
		return []tap{{n.Op("Rint", position), n.Number(position, 1)}}
	}
	floor := n.Op("Floor", position)
	fraction := n.Sub(position, floor)
	rest := n.Sub(n.Number(position, 1), fraction)
	if !strings.HasSuffix(mode, "cubic") {
		return []tap{{floor, rest}, {n.Shift(floor, 1), fraction}}
	}
	const a = -0.75
	near := func(d value) value { return n.Shift(n.Mul(affine(n.Builder, d, a+2, -a-3), n.Mul(d, d)), 1) }
	far := func(d, other value) value { return n.Scale(n.Mul(d, n.Mul(other, other)), a) }
	return []tap{{n.Shift(floor, -1), far(fraction, rest)}, {floor, near(fraction)}, {n.Shift(floor, 1), near(rest)}, {n.Shift(floor, 2), far(rest, fraction)}}
}

// interpolated samples a channels-last x, which is 0 outside, at points of [batch, ...]. taps lists each axis's.
func (n *node) interpolated(x value, taps [][]tap) value {
	if len(taps) > 3 {
		refuse("sampling along %d axes", len(taps))
	}
	corners := []tap{{n.Int(0), n.Number(x, 1)}}
	for axis, along := range taps {
		length := n.Size(x, 1+axis)
		var next []tap
		for _, t := range along {
			isInside := n.Op("LogicalAnd", n.Op("GreaterEqual", t.position, n.Number(x, 0)), n.Op("Less", t.position, n.Cast(length, x.DType())))
			index := n.Cast(n.Select(isInside, t.position, n.Number(x, 0)), tensor.Int64)
			weight := n.Select(isInside, t.weight, n.Number(x, 0))
			for _, c := range corners {
				next = append(next, tap{n.Add(n.Mul(c.position, length), index), n.Mul(c.weight, weight)})
			}
		}
		corners = next
	}
	pixels := n.Reshape(x, n.Size(x, 0), n.Int(-1), n.Size(x, -1))
	var sum value
	for _, c := range corners {
		sum = n.plus(n.Op("MulNoNan", n.OpWith("GatherV2", attrs{"batch_dims": 1}, pixels, c.position, n.Int(1)), n.ExpandDims(c.weight, -1)), sum)
	}
	return sum
}

func gridSample(n *node) value {
	x := n.MoveAxis(n.asFloat(n.in(0)), 1, -1)
	dims := n.Rank(x) - 2
	emit.Require(dims > 0, "the input has no spatial axis")
	mode := n.choice("mode", "linear", "bilinear", "nearest", "cubic", "bicubic")
	grid := n.Node("Unpack", attrs{"num": dims, "axis": -1}, n.Cast(n.OfRank(n.in(1), dims+2, "the grid"), x.DType()))
	taps := make([][]tap, dims)
	for axis := range taps {
		length := n.Cast(n.Size(x, 1+axis), x.DType())
		// The grid's -1 and 1 lie at edge and at edge + extent.
		edge, extent := -0.5, length
		if n.flag("align_corners") {
			edge, extent = 0, n.Shift(length, -1)
		}
		confined := func(position value) value {
			switch n.choice("padding_mode", "zeros", "border", "reflection") {
			case "zeros":
				return position
			case "reflection":
				folded := n.Op("FloorMod", n.Shift(position, -edge), n.Op("Maximum", n.Scale(extent, 2), n.Number(x, 1)))
				position = n.Shift(n.Sub(extent, n.Op("Abs", n.Sub(folded, extent))), edge)
			}
			return n.Op("Minimum", n.Op("Maximum", position, n.Number(x, 0)), n.Shift(length, -1))
		}
		position := n.Shift(n.Scale(n.Mul(n.Shift(grid[dims-1-axis], 1), extent), 0.5), edge)
		if !strings.HasSuffix(mode, "cubic") {
			position = confined(position)
		}
		for _, t := range n.tapsAround(position, mode) {
			taps[axis] = append(taps[axis], tap{confined(t.position), t.weight})
		}
	}
	return n.Cast(n.MoveAxis(n.interpolated(x, taps), -1, 1), n.in(0).DType())
}

func affineGrid(n *node) value {
	theta := n.OfRank(n.in(0), 3, "theta")
	dims := n.KnownSize(n.in(1), 0, "the size") - 2
	emit.Require(dims == 2 || dims == 3, "the size must have 4 or 5 values")
	column := func(i int) value {
		return n.ExpandDims(n.Gather(theta, n.Int(i), 2), emit.Count(1, 1+dims)...)
	}
	grid := column(dims)
	for axis := range dims {
		count := n.Element(n.in(1), 2+axis)
		doubled := n.Scale(n.Cast(n.Iota(count), theta.DType()), 2)
		length := n.Cast(count, theta.DType())
		places := n.Div(n.Shift(doubled, 1), length)
		if n.flag("align_corners") {
			places = n.Op("DivNoNan", doubled, n.Shift(length, -1))
		}
		grid = n.Add(grid, n.Mul(column(dims-1-axis), n.alignedAt(n.Shift(places, -1), 1+axis, dims+2)))
	}
	return grid
}

// deformConv samples what each tap of the filter sees, and then multiplies.
func deformConv(n *node) value {
	shape := n.filterShape(n.in(1))
	w := n.windowOf(shape[2:])
	dims := len(w.size)
	x := n.OfRank(n.in(0), dims+2, "the input")
	batch := n.Size(x, 0)
	outputSizes := n.Sizes(n.OfRank(n.in(2), dims+2, "the offsets"))[2:]
	// Each group of offsets moves its channels as if they were an image of their own.
	images := n.Mul(batch, n.Int(n.countAttr("offset_group", 1)))
	x = n.MoveAxis(n.Reshape(x, append([]value{images, n.Int(-1)}, n.Sizes(x)[2:]...)...), 1, -1)
	window := mapped(w.size, n.Int)
	offsets := n.Reshape(n.in(2), slices.Concat([]value{images}, window, []value{n.Int(dims)}, outputSizes)...)
	taps := make([][]tap, dims)
	for axis := range taps {
		inWindow := n.alignedAt(n.Mul(n.Iota(window[axis]), n.Int(w.dilations[axis])), axis, 2*dims)
		starts := n.alignedAt(n.Sub(n.Mul(n.Iota(outputSizes[axis]), n.Int(w.strides[axis])), n.Int(w.before[axis])), dims+axis, 2*dims)
		taps[axis] = n.tapsAround(n.Add(n.Gather(offsets, n.Int(axis), 1+dims), n.Cast(n.Add(inWindow, starts), x.DType())), "linear")
	}
	seen := n.MoveAxis(n.interpolated(x, taps), -1, 1)
	if n.has(4) {
		seen = n.Mul(seen, n.Reshape(n.in(4), slices.Concat([]value{images, n.Int(1)}, window, outputSizes)...))
	}
	groups := n.countAttr("group", 1)
	columns := n.Reshape(seen, batch, n.Int(groups), n.Int(-1), n.Product(outputSizes...))
	y := n.matMul(n.ReshapeTo(n.in(1), groups, shape[0]/groups, -1), columns, false, false)
	y = n.Reshape(y, append([]value{batch, n.Int(shape[0])}, outputSizes...)...)
	if n.has(3) {
		return n.Add(y, n.alignedAt(n.in(3), 1, dims+2))
	}
	return y
}
