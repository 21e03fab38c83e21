package translate

import (
	"cmp"
	"slices"

	"github.com/kfrt/kfrt/kernels/onnxops"
	"github.com/kfrt/kfrt/onnx/internal/emit"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	standard.defineMany(1, "MaxPool(X) ceil_mode storage_order"+windowAttrs, maxPool)
	standard.define(7, "AveragePool(X) ceil_mode count_include_pad"+windowAttrs, func(n *node) value { return n.averagePool(n.in(0)) }).
		except("count_include_pad with both ceil_mode and dilations")
	standard.define(2, "LpPool(X) ceil_mode p"+windowAttrs, func(n *node) value {
		return n.lpNorm(n.in(0), func(x value) value { return n.pool(x, n.poolWindow(), "sum")[0] })
	})
	standard.define(1, "GlobalAveragePool(X)", func(n *node) value { return n.globalPool("Mean", n.in(0)) })
	standard.define(1, "GlobalMaxPool(X)", func(n *node) value { return n.globalPool("Max", n.in(0)) })
	standard.define(2, "GlobalLpPool(X) p", func(n *node) value {
		return n.lpNorm(n.in(0), func(x value) value { return n.globalPool("Sum", x) })
	})
	standard.define(9, "MaxUnpool(X I output_shape?) kernel_shape pads strides", maxUnpool)
	standard.define(18, "Col2Im(input image_shape block_shape) dilations pads strides", columnsToImage)
}

func (n *node) poolWindow() window {
	n.needAttr("kernel_shape")
	return n.windowOf(n.intsAttr("kernel_shape"))
}

// pool is the general case, which is slower than TensorFlow's ops.
func (n *node) pool(x value, w window, reduction string) []value {
	dtype := x.DType()
	if dtype != tensor.Float32 {
		x = n.Cast(x, tensor.Float64)
	}
	outputs := n.Node(onnxops.Pool, attrs{
		"reduction": reduction, "size": w.size, "strides": w.strides, "dilations": w.dilations, "before": w.before, "after": w.after,
		"auto_pad": w.padding, "rounds_up": n.flag("ceil_mode"), "column_major": n.flag("storage_order"),
	}, n.OfRank(x, len(w.size)+2, "the input"))
	return []value{n.Cast(outputs[0], dtype), outputs[1]}
}

// isPlain reports whether TensorFlow's pooling ops can have the window.
func (w window) isPlain() bool {
	return len(w.size) <= 2 && slices.Max(w.dilations) == 1 && w.padding != "SAME_LOWER"
}

func (n *node) plainPool(op string, x value, w window) value {
	x, placement := n.placed(x, w, value{})
	placement["ksize"] = allAxes(w.size)
	return n.OpWith(op, placement, x)
}

func maxPool(n *node) []value {
	w := n.poolWindow()
	plain := w
	plain.after = slices.Clone(w.after)
	isPlain := w.isPlain() && !n.wants(1) && (n.in(0).DType() == tensor.Float32 || n.in(0).DType().Size() == 1)
	for axis, size := range w.size {
		if n.flag("ceil_mode") { // The same as more padding, as long as no window starts in that.
			plain.after[axis] += w.strides[axis] - 1
		}
		isPlain = isPlain && max(plain.before[axis], plain.after[axis]) < size
	}
	if !isPlain {
		return n.pool(n.in(0), w, "max")
	}
	return []value{n.channelsLast(n.in(0), len(w.size), func(x value) value {
		return n.Cast(n.plainPool("MaxPool", n.Cast(x, tensor.Float32), plain.planar()), x.DType())
	})}
}

func (n *node) averagePool(x value) value {
	w := n.poolWindow()
	countsPadding := n.flag("count_include_pad")
	isSame := true
	for axis, size := range w.size {
		isSame = isSame && w.strides[axis] == 1 && w.before[axis] == (size-1)/2 && w.after[axis] == size/2
	}
	isPlain := w.isPlain() && (!n.flag("ceil_mode") || slices.Max(w.strides) == 1)
	switch {
	case countsPadding && n.flag("ceil_mode") && slices.Max(w.dilations) > 1: // ONNX's cases and ONNX Runtime disagree.
		refuse("count_include_pad with both ceil_mode and dilations")
	case countsPadding && !isPlain:
		return n.pool(x, w, "padded_mean")[0]
	case !countsPadding && (!isPlain || w.isPadded() && !isSame):
		return n.pool(x, w, "mean")[0]
	}
	return n.channelsLast(x, len(w.size), func(x value) value {
		w := w.planar()
		if countsPadding {
			x = n.padded(x, n.marginsOf(x, w), value{})
			w = window{size: w.size, strides: w.strides, before: []int{0}, after: []int{0}}
		} else if w.isPadded() {
			w.padding = "SAME_UPPER"
		}
		return n.plainPool("AvgPool", x, w)
	})
}

func (n *node) globalPool(op string, x value) value {
	return n.Reduce(op, x, true, emit.Count(2, n.Rank(x))...)
}

// lpNorm returns the norms of the node's order p, given how to sum.
func (n *node) lpNorm(x value, sum func(value) value) value {
	switch p := float64(n.countAttr("p", 2)); p {
	case 1:
		return sum(n.Op("Abs", x))
	case 2:
		return n.Op("Sqrt", sum(n.Op("Square", x)))
	default:
		return n.Op("Pow", sum(n.Op("Pow", n.Op("Abs", x), n.Number(x, p))), n.Number(x, 1/p))
	}
}

func maxUnpool(n *node) value {
	w := n.poolWindow()
	x := n.OfRank(n.in(0), len(w.size)+2, "the input")
	sizes := n.Sizes(x)
	for axis, stride := range w.strides {
		sizes[2+axis] = n.Add(n.Mul(sizes[2+axis], n.Int(stride)), n.Int(w.size[axis]-stride-w.before[axis]-w.after[axis]))
	}
	shape := cmp.Or(n.in(2), n.Vector(sizes...))
	zeros := n.ReshapeTo(n.Op("Fill", shape, n.Zero(x.DType())), -1)
	return n.Op("Reshape", n.replaced(zeros, n.ReshapeTo(n.in(1), -1), n.ReshapeTo(x, -1)), shape)
}

// columnsToImage sums each element of each block into its place in the padded image.
func columnsToImage(n *node) value {
	x := n.OfRank(n.in(0), 3, "the input")
	dims := n.KnownSize(n.in(1), 0, "the image's shape")
	emit.Require(dims > 0 && dims <= tensor.MaxRank/2, "an image cannot have %d axes", dims)
	w := n.windowOf(slices.Repeat([]int{1}, dims))
	places := n.Int(0) // By position in the block, and then by block.
	var padded, block []value
	var spans []emit.Span
	for axis := range dims {
		length := n.Element(n.in(1), axis)
		padded = append(padded, n.Add(length, n.Int(w.before[axis]+w.after[axis])))
		block = append(block, n.Element(n.in(2), axis))
		spans = append(spans, emit.Span{Axis: 2 + axis, Start: n.Int(w.before[axis]), End: n.Add(length, n.Int(w.before[axis]))})
		offsets := n.Mul(n.Iota(block[axis]), n.Int(w.dilations[axis]))
		starts := n.Op("Range", n.Int(0), n.Sub(padded[axis], n.Element(offsets, -1)), n.Int(w.strides[axis]))
		places = n.Add(n.Mul(places, padded[axis]), n.Add(n.alignedAt(offsets, axis, 2*dims), n.alignedAt(starts, dims+axis, 2*dims)))
	}
	planes := []value{n.Size(x, 0), n.Div(n.Size(x, 1), n.Product(block...))}
	columns := n.Transpose(n.Reshape(x, n.Product(planes...), n.Mul(n.Product(block...), n.Size(x, 2))), 1, 0)
	sums := n.Op("UnsortedSegmentSum", columns, n.ReshapeTo(places, -1), n.Product(padded...))
	return n.Subscript(n.Reshape(n.Transpose(sums, 1, 0), slices.Concat(planes, padded)...), spans...)
}
