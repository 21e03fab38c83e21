package translate

import (
	"github.com/kfrt/kfrt/kernels/onnxops"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	standard.defineMany(1, "TopK(X K?) axis k largest sorted", topK)
	standard.defineMany(11, "Unique(X) axis sorted", unique)
}

func topK(n *node) []value {
	x := n.in(0)
	count := n.in(1)
	if !isGiven(count) {
		count = n.Int(n.countAttr("k", 0))
	}
	axis := n.intAttr("axis", -1)
	reverseOrder := "Identity"
	if n.intAttr("largest", 1) == 0 {
		reverseOrder = "Neg"
		if x.DType().IsInteger() {
			reverseOrder = "Invert"
		}
	}
	top := n.Node("TopKV2", attrs{"index_type": tensor.Int64}, n.Op(reverseOrder, n.MoveAxis(x, axis, -1)), n.Scalar(count))
	return []value{n.MoveAxis(n.Op(reverseOrder, top[0]), -1, axis), n.MoveAxis(top[1], -1, axis)}
}

func unique(n *node) []value {
	x := n.in(0)
	if !n.hasAttr("axis") {
		x = n.ReshapeTo(x, -1)
	}
	axis := n.Axis(x, n.intAttr("axis", 0))
	rows := n.flattened(n.MoveAxis(x, axis, 0), 1)
	found := n.Node(onnxops.UniqueRows, attrs{"sorted": n.intAttr("sorted", 1) != 0}, rows)
	return append([]value{n.Gather(x, found[0], axis)}, found...)
}
