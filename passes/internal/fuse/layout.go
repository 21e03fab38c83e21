package fuse

import (
	"slices"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/internal/fused"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/passes/internal/rewrite"
	"github.com/kfrt/kfrt/tensor"
)

// ChannelsLast gives the convolutions and poolings of a channels-first network their channels last, and moves the transposes
// after them forward until each meets its inverse. Only those at the network's edges remain.
func ChannelsLast(c *rewrite.Context, f *graph.Function) error {
	leavesWindow := func(n *graph.Node) bool { return n.Is("Transpose") && afterViews(n.Input(0)).Is(windowOps...) }
	if c.Environment == nil || !slices.ContainsFunc(f.Nodes(), func(n *graph.Node) bool { return isChannelsFirst(n) || leavesWindow(n) }) {
		return nil
	}
	l := layout{moving: map[*graph.Node][]int{}}
	rule := rewrite.Rule{Applies: func(n *graph.Node) bool { return n.NumInputs() > 0 }, Rewrite: func(r *rewrite.Rewriter, n *graph.Node) {
		l.Rewriter = r
		if order, ok := r.Permutation(n.Output(0)); ok && leavesWindow(n) && !rewrite.HasControlEdges(n) {
			l.moving[n] = order
		} else if r.CanRun("Transpose") && !n.IsStateful() {
			l.visit(n)
		}
	}}
	if err := rule.Run(c, f); err != nil {
		return err
	}
	return c.RunOn(f, "simplify", c.Args)
}

var windowOps = []string{"Conv2D", "DepthwiseConv2dNative", "MaxPool", "AvgPool", "Conv2DBackpropInput", fused.OpIntegerConv}

// afterViews looks back through the bias and the reshapes that follow a convolution.
func afterViews(value graph.Output) graph.Output {
	for i := 0; i < 3 && (value.Node.Has(opmeta.View) || value.Is("BiasAdd", "AddV2")); i++ {
		value = value.Node.Input(0)
	}
	return value
}

func isChannelsFirst(n *graph.Node) bool {
	return string(n.Attr("data_format").GetS()) == "NCHW" && n.Is(windowOps[:4]...) && rewrite.IsFloat32(n.Output(0))
}

type layout struct {
	*rewrite.Rewriter
	// moving holds the order of each Transpose that is on its way forward.
	moving map[*graph.Node][]int
}

func (l *layout) visit(n *graph.Node) {
	i := slices.IndexFunc(n.Inputs(), func(input graph.Output) bool { return l.moving[input.Node] != nil })
	toFirst := []int{0, 3, 1, 2}
	if isChannelsFirst(n) && l.Of(n.Input(0)).Rank() == 4 {
		l.changeFormat(n, toFirst)
	}
	if i < 0 || n.Is("Transpose") {
		return
	}
	switch order := l.moving[n.Input(i).Node]; {
	case n.Is("BiasAdd") || n.Is(batchNormOps...):
		othersUsed := slices.ContainsFunc(n.Uses(), func(use graph.Use) bool { return use.Source().Index > 0 })
		if i == 0 && !rewrite.IsChannelsLast(n) && slices.Equal(order, toFirst) && !othersUsed {
			l.changeFormat(n, order)
		}
	case n.Has(opmeta.Elementwise) && n.NumOutputs() == 1:
		l.passElementwise(n, order)
	case n.Is("ConcatV2"):
		l.passConcat(n, order)
	case n.Is("Split") && i == 1:
		l.passSplit(n, order, 1, 0)
	case i > 0:
	case n.Is(fused.OpQuantize, fused.OpDequantize, fused.OpDynamicQuantize):
		l.passConversion(n, order)
	case n.Is("SplitV"):
		l.passSplit(n, order, 0, 2)
	case n.Is("Mean", "Sum", "Max", "Min"):
		l.passReduction(n, order)
	case n.Is("Pad", "PadV2", "MirrorPad"):
		l.passByAxis(n, order, withoutHints(n), 1)
	case n.Is("Slice"):
		l.passByAxis(n, order, withoutHints(n), 1, 2)
	case n.Is("StridedSlice"):
		l.passStridedSlice(n, order)
	case n.Is("Shape") && l.CanRun("GatherV2"):
		shape := l.Add(n, "sizes", "Shape", withoutHints(n), n.Input(0).Node.Input(0))
		rewrite.Replace(n, "GatherV2", nil, shape, l.ints(n, order...), l.Constant(n, "axis", tensor.Scalar[int32](0)))
	}
}

func inverse(order []int) []int {
	result := make([]int, len(order))
	for i, axis := range order {
		result[axis] = i
	}
	return result
}

func (l *layout) ints(user *graph.Node, values ...int) graph.Output {
	return l.Constant(user, "axes", rewrite.Int32Vector(values...))
}

// before returns the tensor that a Transpose with some order would make value of.
func (l *layout) before(user *graph.Node, value graph.Output, order []int) graph.Output {
	if slices.Equal(l.moving[value.Node], order) {
		return value.Node.Input(0)
	}
	return l.Add(user, "channels_last", "Transpose", nil, value, l.ints(user, inverse(order)...))
}

// moveAfter makes n the Transpose of its own op on other inputs.
func (l *layout) moveAfter(n *graph.Node, order []int, attrs opmeta.Attrs, inputs ...graph.Output) {
	rewrite.Replace(n, "Transpose", nil, l.Add(n, "moved", n.Op(), attrs, inputs...), l.ints(n, order...))
	if len(n.ControlInputs()) == 0 {
		l.moving[n] = order
	}
}

// byAxis returns the groups of values that belong to each axis of a Transpose's output, in the order of its input.
func byAxis[T any](values []T, order []int) []T {
	each := len(values) / len(order)
	var moved []T
	for _, axis := range inverse(order) {
		moved = append(moved, values[axis*each:][:each]...)
	}
	return moved
}

func (l *layout) changeFormat(n *graph.Node, order []int) {
	attrs := withoutHints(n)
	attrs.Set("data_format", "NHWC")
	for _, name := range []string{"strides", "dilations", "ksize", "explicit_paddings"} {
		values := n.Attr(name).GetList().GetI()
		if len(values)%len(order) != 0 {
			return
		}
		if len(values) > 0 {
			attrs.Set(name, byAxis(values, order))
		}
	}
	inputs := slices.Clone(n.Inputs())
	inputs[0] = l.before(n, inputs[0], order)
	l.moveAfter(n, order, attrs, inputs...)
}

func (l *layout) passElementwise(n *graph.Node, order []int) {
	inputs := slices.Clone(n.Inputs())
	for _, input := range inputs {
		rank := l.Of(input).Rank()
		if rank != 0 && rank != len(order) && (input.Constant() == nil || rank > len(order)) {
			return
		}
	}
	for i, input := range inputs {
		if l.Of(input).Rank() == 0 {
			continue
		}
		if constant := input.Constant(); constant != nil && constant.Rank() < len(order) {
			padded, _ := constant.Reshape(append(slices.Repeat([]int{1}, len(order)-constant.Rank()), constant.Shape()...)...) // It only gains ones.
			input = l.Constant(n, "operand", padded)
		}
		inputs[i] = l.before(n, input, order)
	}
	l.moveAfter(n, order, withoutHints(n), inputs...)
}

// movedAxis returns a constant scalar axis of a Transpose's output as one of its input.
func (l *layout) movedAxis(user *graph.Node, axis graph.Output, order []int) (graph.Output, bool) {
	given, isKnown := l.Of(axis).Int()
	resolved, isValid := opmeta.Axis(given, len(order))
	if !isKnown || !isValid || axis.DType() != tensor.Int32 {
		return axis, false
	}
	return l.Constant(user, "axis", tensor.Scalar(int32(order[resolved]))), true
}

func (l *layout) passConcat(n *graph.Node, order []int) {
	inputs := slices.Clone(n.Inputs())
	last := len(inputs) - 1
	axis, ok := l.movedAxis(n, inputs[last], order)
	if !ok || slices.ContainsFunc(inputs[:last], func(part graph.Output) bool { return l.Of(part).Rank() != len(order) }) {
		return
	}
	for i, part := range inputs[:last] {
		inputs[i] = l.before(n, part, order)
	}
	inputs[last] = axis
	l.moveAfter(n, order, withoutHints(n), inputs...)
}

func (l *layout) passSplit(n *graph.Node, order []int, valueInput, axisInput int) {
	inputs := slices.Clone(n.Inputs())
	axis, ok := l.movedAxis(n, inputs[axisInput], order)
	if !ok || rewrite.HasControlEdges(n) {
		return
	}
	inputs[axisInput] = axis
	inputs[valueInput] = l.before(n, inputs[valueInput], order)
	parts := l.Add(n, "moved", n.Op(), withoutHints(n), inputs...).Node.Outputs()
	for i, part := range parts {
		parts[i] = l.Add(n, "part", "Transpose", nil, part, l.ints(n, order...))
		l.moving[parts[i].Node] = order
	}
	n.ReplaceWith(parts, nil)
}

func (l *layout) passReduction(n *graph.Node, order []int) {
	given, isKnown := l.Of(n.Input(1)).Ints()
	isReduced, isValid := opmeta.Axes(given, len(order))
	if !isKnown || !isValid || n.Input(1).DType() != tensor.Int32 || l.Of(n.Input(1)).Rank() > 1 {
		return
	}
	var reduced, kept []int
	for _, axis := range given {
		resolved, _ := opmeta.Axis(axis, len(order))
		reduced = append(reduced, order[resolved])
	}
	for axis, source := range order {
		if !isReduced[axis] || n.Attr("keep_dims").GetB() {
			kept = append(kept, source)
		}
	}
	sorted := slices.Sorted(slices.Values(kept))
	for i, source := range kept {
		kept[i] = slices.Index(sorted, source)
	}
	inputs := []graph.Output{l.before(n, n.Input(0), order), l.ints(n, reduced...)}
	if slices.IsSorted(kept) {
		rewrite.Replace(n, n.Op(), withoutHints(n), inputs...)
		return
	}
	l.moveAfter(n, kept, withoutHints(n), inputs...)
}

// passByAxis moves a Transpose past an op, some of whose inputs have a value or a row for each axis.
func (l *layout) passByAxis(n *graph.Node, order []int, attrs opmeta.Attrs, positions ...int) {
	inputs := slices.Clone(n.Inputs())
	if !l.CanRun("GatherV2") || slices.ContainsFunc(positions, func(i int) bool { return !l.Of(inputs[i]).Dim(0).Is(len(order)) }) {
		return
	}
	for _, i := range positions {
		inputs[i] = l.Add(n, "by_axis", "GatherV2", nil, inputs[i], l.ints(n, inverse(order)...), l.Constant(n, "axis", tensor.Scalar[int32](0)))
	}
	inputs[0] = l.before(n, inputs[0], order)
	l.moveAfter(n, order, attrs, inputs...)
}

func (l *layout) passStridedSlice(n *graph.Node, order []int) {
	if n.Attr("ellipsis_mask").GetI()|n.Attr("new_axis_mask").GetI()|n.Attr("shrink_axis_mask").GetI() != 0 {
		return
	}
	attrs := withoutHints(n)
	for _, name := range []string{"begin_mask", "end_mask"} {
		var mask int64
		for axis, source := range order {
			mask |= n.Attr(name).GetI() >> axis & 1 << source
		}
		attrs.Set(name, mask)
	}
	l.passByAxis(n, order, attrs, 1, 2, 3)
}
