package translate

import (
	"slices"

	"github.com/kfrt/kfrt/onnx/internal/emit"
)

const windowAttrs = " auto_pad dilations kernel_shape pads strides"

// window is how a filter moves. Each list has a value for each spatial axis.
type window struct {
	size, strides, dilations, before, after []int
	// padding is NOTSET, SAME_UPPER or SAME_LOWER.
	padding string
}

// perAxis returns a list of bounded numbers, which are all least by default.
func (n *node) perAxis(name string, count, least int) []int {
	list := n.intsAttr(name)
	if list == nil {
		return slices.Repeat([]int{least}, count)
	}
	emit.Require(len(list) == count, "attribute %q must have %d values, not %d", name, count, len(list))
	emit.Require(slices.Min(list) >= least && slices.Max(list) <= maxCount, "attribute %q must be between %d and %d, not %v", name, least, maxCount, list)
	return list
}

func (n *node) windowOf(size []int) window {
	dims := len(size)
	emit.Require(dims > 0 && slices.Min(size) > 0 && slices.Max(size) <= maxCount, "a window cannot have the shape %v", size)
	pads := n.perAxis("pads", 2*dims, 0)
	w := window{size, n.perAxis("strides", dims, 1), n.perAxis("dilations", dims, 1), pads[:dims], pads[dims:], "NOTSET"}
	if n.textAttr("auto_pad", "") == "" {
		return w
	}
	if padding := n.choice("auto_pad", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"); padding == "VALID" {
		clear(pads)
	} else {
		w.padding = padding
	}
	return w
}

// span is how far the window reaches along an axis.
func (w window) span(axis int) int { return (w.size[axis]-1)*w.dilations[axis] + 1 }

func (w window) isPadded() bool { return slices.Max(w.before) > 0 || slices.Max(w.after) > 0 }

// planar turns a window over one axis into one over images that are one row high.
func (w window) planar() window {
	if len(w.size) != 1 {
		return w
	}
	return window{
		[]int{1, w.size[0]}, []int{1, w.strides[0]}, []int{1, w.dilations[0]}, []int{0, w.before[0]}, []int{0, w.after[0]}, w.padding,
	}
}

// allAxes adds the batch and the channels to a list for the spatial axes.
func allAxes(spatial []int) []int { return slices.Concat([]int{1}, spatial, []int{1}) }

// placed returns the strides and the padding of an op on a channels-last x. Where the op cannot pad so, x is padded
// with filler.
func (n *node) placed(x value, w window, filler value) (value, attrs) {
	placement := attrs{"strides": allAxes(w.strides), "padding": "VALID"}
	switch {
	case w.padding == "SAME_UPPER":
		placement["padding"] = "SAME"
	case w.padding == "SAME_LOWER" || len(w.size) > 2:
		x = n.padded(x, n.marginsOf(x, w), filler)
	case w.isPadded():
		placement["padding"] = "EXPLICIT"
		placement["explicit_paddings"] = []int{0, 0, w.before[0], w.after[0], w.before[1], w.after[1], 0, 0}
	}
	return x, placement
}

// marginsOf returns the padding of each axis of a channels-last x.
func (n *node) marginsOf(x value, w window) []margin {
	margins := make([]margin, len(w.size)+2)
	for axis, stride := range w.strides {
		m := margin{n.Int(w.before[axis]), n.Int(w.after[axis])}
		if w.padding != "NOTSET" {
			lastStep := n.Op("FloorMod", n.Sub(n.Size(x, 1+axis), n.Int(1)), n.Int(stride))
			total := n.Op("Maximum", n.Sub(n.Int(w.span(axis)-1), lastStep), n.Int(0))
			m.before = n.Div(total, n.Int(2))
			m.after = n.Sub(total, m.before)
		}
		if w.padding == "SAME_LOWER" {
			m.before, m.after = m.after, m.before
		}
		margins[1+axis] = m
	}
	return margins
}

// channelsLast applies a function of channels-last images or volumes to an x with so many spatial axes.
func (n *node) channelsLast(x value, dims int, apply func(x value) value) value {
	if dims > 3 {
		refuse("a window over %d axes", dims)
	}
	x = n.MoveAxis(n.OfRank(x, dims+2, "the input"), 1, -1)
	if dims == 1 {
		return n.MoveAxis(n.Squeeze(apply(n.ExpandDims(x, 1)), 1), -1, 1)
	}
	return n.MoveAxis(apply(x), -1, 1)
}
