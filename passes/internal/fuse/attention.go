package fuse

import (
	"slices"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/internal/fused"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/passes/internal/rewrite"
	"github.com/kfrt/kfrt/passes/pattern"
	"github.com/kfrt/kfrt/tensor"
)

// Attention makes one op of softmax(q·kᵀ)·v with whatever elementwise steps lie before the softmax.
//
// Exporters spell it in many ways, so it is matched by meaning. Both Einsum and BatchMatMul come down to labelled
// dimensions: batch b, head h, query position t, key position s and depth d. The two products fix the labels of
// query, key and value. Transposes around them only reorder those, scalings commute with them, and reshapes that
// merge the batch with the heads change nothing.
var Attention = atEach(fuseAttention, append([]string{"Einsum"}, batchMatMulOps...)...)

type attention struct {
	*rewrite.Rewriter
	fused.Attention
	// rank is that of the products.
	rank              int
	query, key, value labelled
	scale             float64
	// operands are those of the steps.
	operands []graph.Output
	// inner lists the tensors from the first product to the weights, none of which will exist.
	inner []graph.Output
	// split is the batch and the heads, if products of rank 3 have them merged.
	split []opmeta.Dim
	// hasMergedOperand is set if a step varies along that merged dimension.
	hasMergedOperand bool
}

func fuseAttention(r *rewrite.Rewriter, n *graph.Node) {
	product, ok := productOf(r, n)
	if !ok || !r.CanRun(fused.OpAttention) {
		return
	}
	for side := range 2 {
		a := &attention{Rewriter: r, rank: len(product.output)}
		softmax, ok := a.matchWeights(product.operands[side].value)
		if !ok {
			continue
		}
		if obstacle := a.fuse(n, product, side, softmax); obstacle != "" {
			r.Remarkf(rewrite.Unfused, softmax, "it looks like attention, but %s", obstacle)
		}
		return
	}
}

// fuse replaces n, the product of the weights on one side with the values, or says what is in the way.
func (a *attention) fuse(n *graph.Node, mix batchedProduct, side int, softmax *graph.Node) (obstacle string) {
	names := namesOf(mix.operands[side].labels, a.layout("bhts"))
	a.value = labelled{mix.operands[1-side].value, names.apply(mix.operands[1-side].labels)}
	a.StrictValues = !mix.broadcasts
	output := labelled{n.Output(0), names.apply(mix.output)}
	switch {
	case !hasLabels(a.value.labels, a.layout("bhsd")) || !hasLabels(output.labels, a.layout("bhtd")):
		return "the softmax is not over the keys"
	case !a.matchScores(softmax.Input(0)):
		return "its scores are no product of float32 tensors of known rank, followed by arithmetic and selections"
	case !a.splitHeads(&output):
		return "its heads are merged with a batch in a way that cannot be undone"
	}
	a.query = a.beforeScalesAndTransposes(a.query)
	a.key = a.beforeScalesAndTransposes(a.key)
	a.value = beforeTranspose(a.Rewriter, a.value)
	root := a.afterTranspose(output)
	switch {
	case !a.isLayout(root.labels):
		return "its result is in an unusual order"
	case !a.readShapesFromOperands() || !a.innerValuesArePrivate(n):
		return "its scores or weights have other users"
	}
	a.replace(root)
	return ""
}

// layout drops the batch from the labels of rank 4 if the tensors have rank 3. Theirs counts as the heads.
func (a *attention) layout(labels string) string { return labels[len(labels)-a.rank:] }

// isLayout reports whether the fused op can write its output with these labels.
func (a *attention) isLayout(labels string) bool {
	return labels == a.layout("bthd") || labels == a.layout("bhtd")
}

// afterTranspose takes in a transpose that is the only user of the output.
func (a *attention) afterTranspose(output labelled) labelled {
	user := output.value.Node.SoleUser()
	if user == nil || a.Of(output.value).Rank() != a.rank {
		return output
	}
	if order, ok := a.Permutation(user.Output(0)); ok && a.isLayout(permuted(output.labels, order)) {
		return labelled{user.Output(0), permuted(output.labels, order)}
	}
	return output
}

func (a *attention) beforeScalesAndTransposes(operand labelled) labelled {
	for {
		operand = beforeTranspose(a.Rewriter, operand)
		unscaled := operand.value
		if rewrite.IsPrivate(operand.value) {
			unscaled = a.withoutScale(operand.value)
		}
		if unscaled == operand.value {
			return operand
		}
		operand.value = unscaled
	}
}

// withoutScale takes a multiplication or division by a moderate positive number into the scale.
func (a *attention) withoutScale(value graph.Output) graph.Output {
	var x graph.Output
	var factor float64
	switch {
	case pattern.Mul(pattern.Capture(&x), pattern.Scalar(&factor)).Matches(value):
	case pattern.Div(pattern.Capture(&x), pattern.Scalar(&factor)).Matches(value):
		factor = 1 / factor
	default:
		return value
	}
	if scale := a.scale * factor; scale >= 1/maxScale && scale <= maxScale && factor >= 1/maxScale && factor <= maxScale {
		a.scale = scale
		return x
	}
	return value
}

// innerValuesArePrivate reports whether the product n is all that needs the scores and the weights.
func (a *attention) innerValuesArePrivate(n *graph.Node) bool {
	isOutside := func(use graph.Use) bool { return use.Node != n && !slices.Contains(a.inner, use.Node.Output(0)) }
	isInner := func(value graph.Output) bool { return slices.Contains(a.inner, value) }
	return !slices.ContainsFunc(a.operands, isInner) && !isInner(a.value.value) &&
		!slices.ContainsFunc(a.inner, func(value graph.Output) bool {
			return len(value.Node.ControlUsers()) > 0 || slices.ContainsFunc(value.Node.Uses(), isOutside)
		})
}

func (a *attention) replace(output labelled) {
	root := output.value.Node
	a.Scale = float32(a.scale)
	a.OutputHeadsFirst = output.labels == a.layout("bhtd")
	// Keys and values are the larger tensors when they come from a cache, so their order wins.
	a.HeadsFirst = a.value.labels == a.layout("bhsd")
	layouts := []string{"bthd", "bshd", "bshd"}
	if a.HeadsFirst {
		layouts = []string{"bhtd", "bhsd", "bhsd"}
	}
	var inputs []graph.Output
	for i, operand := range []labelled{a.query, a.key, a.value} {
		input := arranged(a.Rewriter, root, operand, a.layout(layouts[i]))
		if a.rank == 3 {
			input = a.Add(root, "batched", "ExpandDims", nil, input, a.Constant(root, "axis", tensor.Scalar[int32](0)))
		}
		inputs = append(inputs, input)
	}
	for _, operand := range a.operands {
		a.OperandTypes = append(a.OperandTypes, operand.DType())
	}
	inputs = append(inputs, a.operands...)
	attrs := fused.Attrs(a.Attention)
	switch {
	case a.rank == 3:
		rewrite.Replace(root, "Squeeze", rewrite.AttrsOf("squeeze_dims", []int{0}), a.Add(root, "attention", fused.OpAttention, attrs, inputs...))
	case a.Of(output.value).Rank() == 3:
		shape, _ := rewrite.ConstantShape(a.Of(output.value))
		rewrite.Replace(root, "Reshape", nil, a.Add(root, "attention", fused.OpAttention, attrs, inputs...), a.Constant(root, "shape", shape))
	default:
		rewrite.Replace(root, fused.OpAttention, attrs, inputs...)
	}
}
