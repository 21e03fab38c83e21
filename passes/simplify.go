package passes

import (
	"maps"
	"math"
	"slices"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/passes/internal/shapes"
	"github.com/kfrt/kfrt/tensor"
)

var viewOps = []string{"Reshape", "Squeeze", "ExpandDims"}

// simplifications holds, by op, the rules that remove work which changes nothing.
var simplifications = map[string]func(*rewriter, *graph.Node){
	"Reshape": simplifyView, "Squeeze": simplifyView, "ExpandDims": simplifyView,
	"Transpose":   simplifyTranspose,
	"Cast":        simplifyCast,
	"EnsureShape": simplifyEnsureShape,
	"BroadcastTo": simplifyGrowth, "Tile": simplifyGrowth, "Pad": simplifyGrowth,
	"Mul": simplifyScaling, "RealDiv": simplifyScaling,
	"MatMul": simplifyProduct, "BatchMatMul": simplifyProduct, "BatchMatMulV2": simplifyProduct,
}

var simplifyOps = atEach(func(r *rewriter, n *graph.Node) { simplifications[n.Op()](r, n) },
	slices.Collect(maps.Keys(simplifications))...)

// viewSource returns the input of a node that is known to succeed in giving it another shape.
func (r *rewriter) viewSource(view graph.Output) (graph.Output, bool) {
	if !view.Is(viewOps...) {
		return graph.Output{}, false
	}
	source := view.Node.Input(0)
	length := r.Len(r.Of(source))
	return source, length != shapes.Unknown && length == r.Len(r.Of(view)) && !source.IsRef() && len(view.Node.ControlInputs()) == 0
}

// simplifyView shortens a chain of reshapes, and spares a Reshape the arithmetic for its shape.
func simplifyView(r *rewriter, n *graph.Node) {
	const maxChain = 8
	result := r.Of(n.Output(0))
	source, ok := r.viewSource(n.Output(0))
	if !ok {
		return
	}
	for range maxChain {
		if r.Of(source).SameShape(result) {
			r.bypass(n, source)
			return
		}
		earlier, ok := r.viewSource(source)
		if !ok {
			break
		}
		source = earlier
	}
	hasConstantShape := n.Input(1).Is("Const") || !n.Is("Reshape")
	if shape, ok := constantShape(result); ok && n.Is("Reshape") && (source != n.Input(0) || !hasConstantShape) {
		r.replace(n, "Reshape", nil, source, r.constant(n, "shape", shape))
	}
}

// constantShape returns the second input of a Reshape to this shape, if at most one size is open.
func constantShape(fact shapes.Fact) (*tensor.Tensor, bool) {
	dims, open := fact.Partial().Dims, 0
	for _, size := range dims {
		if size < 0 {
			open++
		} else if size == 0 || size > math.MaxInt32 {
			return nil, false
		}
	}
	return int32Vector(dims...), fact.Ranked && open <= 1
}

// permutation returns the order of a Transpose, if it is known to be a valid one.
func (r *rewriter) permutation(transposed graph.Output) ([]int, bool) {
	if !transposed.Is("Transpose") {
		return nil, false
	}
	order, ok := r.Of(transposed.Node.Input(1)).Ints()
	for i, axis := range slices.Sorted(slices.Values(order)) {
		ok = ok && axis == i
	}
	return order, ok && r.Of(transposed.Node.Input(1)).Rank() == 1 && r.Of(transposed.Node.Input(0)).Rank() == len(order)
}

func simplifyTranspose(r *rewriter, n *graph.Node) {
	order, ok := r.permutation(n.Output(0))
	if !ok {
		return
	}
	source := n.Input(0)
	if earlier, ok := r.permutation(source); ok && len(source.Node.ControlInputs()) == 0 && !source.Node.Input(0).IsRef() {
		for i, axis := range order {
			order[i] = earlier[axis]
		}
		source = source.Node.Input(0)
	}
	// Moving dimensions of size 1 moves no element.
	moved := slices.DeleteFunc(slices.Clone(order), func(axis int) bool { return r.Of(source).Dim(axis).Is(1) })
	shape, hasShape := constantShape(r.Of(n.Output(0)))
	switch {
	case slices.IsSorted(order):
		r.bypass(n, source)
	case slices.IsSorted(moved) && hasShape && r.canRun("Reshape"):
		r.replace(n, "Reshape", nil, source, r.constant(n, "shape", shape))
	case source != n.Input(0):
		r.replace(n, "Transpose", nil, source, r.constant(n, "perm", int32Vector(order...)))
	}
}

func simplifyCast(r *rewriter, n *graph.Node) {
	if n.Input(0).DType() == n.Output(0).DType() {
		r.bypass(n, n.Input(0))
	}
}

func simplifyEnsureShape(r *rewriter, n *graph.Node) {
	var required tensor.PartialShape
	if n.Attrs().Get("shape", &required) != nil {
		return
	}
	known := r.Of(n.Input(0))
	holds := !required.KnownRank || known.Rank() == len(required.Dims)
	for i, size := range required.Dims {
		holds = holds && (size < 0 || known.Dim(i).Is(size))
	}
	if holds {
		r.bypass(n, n.Input(0))
	}
}

// simplifyGrowth removes an op that can only enlarge its input, and does not.
func simplifyGrowth(r *rewriter, n *graph.Node) {
	margins, ok := shapes.Ints(n.Input(1).Constant())
	if n.Is("Pad") && (!ok || slices.ContainsFunc(margins, func(margin int) bool { return margin != 0 })) {
		return
	}
	if r.Of(n.Input(0)).SameShape(r.Of(n.Output(0))) {
		r.bypass(n, n.Input(0))
	}
}

// simplifyScaling removes a multiplication or division by ones, such as a dropout mask at inference.
func simplifyScaling(r *rewriter, n *graph.Node) {
	for side := range 2 {
		x, factor := n.Input(side), n.Input(1-side)
		if (side == 0 || n.Is("Mul")) && isAll(factor, 1) && r.Of(factor).BroadcastsTo(r.Of(x)) {
			r.bypass(n, x)
			return
		}
	}
}

// isAll reports whether every element of a float32 tensor is known to be this number.
func isAll(value graph.Output, want float32) bool {
	if value.Is("Fill") {
		value = value.Node.Input(1)
	}
	elements := floatsOf(value)
	return want == 1 && value.Is("OnesLike") || len(elements) > 0 && !slices.ContainsFunc(elements, func(x float32) bool { return x != want })
}

// simplifyProduct lets a product transpose its operands as it reads them.
func simplifyProduct(r *rewriter, n *graph.Node) {
	flags := []string{"adj_x", "adj_y"}
	if n.Is("MatMul") {
		flags = []string{"transpose_a", "transpose_b"}
	}
	for i, flag := range flags {
		operand := n.Input(i)
		order, ok := r.permutation(operand)
		if !ok || len(order) < 2 || !isPrivate(operand) || !operand.DType().IsFloat() || operand.Node.Input(0).IsRef() {
			continue
		}
		if slices.Reverse(order[len(order)-2:]); slices.IsSorted(order) {
			attrs, inputs := maps.Clone(n.Attrs()), slices.Clone(n.Inputs())
			attrs.Set(flag, !n.Attr(flag).GetB())
			inputs[i] = operand.Node.Input(0)
			r.replace(n, n.Op(), attrs, inputs...)
		}
	}
}
