package fuse

import (
	"strings"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/internal/fused"
	"github.com/kfrt/kfrt/passes/internal/rewrite"
	"github.com/kfrt/kfrt/passes/pattern"
	"github.com/kfrt/kfrt/tensor"
)

// Attention makes one op of softmax(scale*q·kᵀ + mask)·v, written with Einsum or BatchMatMul.
//
// Both ways of writing it come down to labelled dimensions: batch b, head h, query position t, key
// position s and depth d. The two products fix the labels of query, key and value, and the
// transposes around them only reorder those.
var Attention = atEach(fuseAttention, append([]string{"Einsum"}, batchMatMulOps...)...)

// hidingScore is a score so low that adding any real one leaves it as it is.
const hidingScore = -1e30

type attention struct {
	*rewrite.Rewriter
	rank              int
	query, key, value labelled
	scale             float64
	// mask is added to the scores. Or else visible selects between them and the constant hidden.
	mask, visible, hidden graph.Output
	// scores lists the product of query and key, and each scaling of it.
	scores []graph.Output
}

func fuseAttention(r *rewrite.Rewriter, n *graph.Node) {
	operands, output, ok := productOf(r, n)
	if !ok || !r.CanRun(fused.OpAttention) {
		return
	}
	if !operands[0].value.Is("Softmax") {
		operands[0], operands[1] = operands[1], operands[0]
	}
	a := &attention{Rewriter: r, rank: len(output)}
	weights := operands[0]
	names := namesOf(weights.labels, a.layout("bhts"))
	a.value = labelled{operands[1].value, names.apply(operands[1].labels)}
	output = names.apply(output)
	if !weights.value.Is("Softmax") || !hasLabels(a.value.labels, a.layout("bhsd")) || !hasLabels(output, a.layout("bhtd")) ||
		!a.matchScores(weights.value.Node.Input(0)) {
		return
	}
	root := n
	if user := n.SoleUser(); user != nil {
		if order, ok := r.Permutation(user.Output(0)); ok && a.isLayout(permuted(output, order)) {
			root, output = user, permuted(output, order)
		}
	}
	a.query, a.key, a.value = beforeTranspose(r, a.unscaled(a.query)), beforeTranspose(r, a.unscaled(a.key)), beforeTranspose(r, a.value)
	a.readShapesFromOperands()
	if a.isLayout(output) && float32(a.scale) > 0 && rewrite.IsFinite(a.scale) && pattern.Encloses(root, a.query.value, a.key.value, a.value.value, a.mask) {
		a.fuse(root, output == a.layout("bhtd"))
	}
}

// layout drops the batch from the labels of rank 4 if the tensors have rank 3. Theirs counts as the heads.
func (a *attention) layout(labels string) string { return labels[len(labels)-a.rank:] }

// isLayout reports whether the fused op can write its output with these labels.
func (a *attention) isLayout(labels string) bool {
	return labels == a.layout("bthd") || labels == a.layout("bhtd")
}

func (a *attention) fuse(root *graph.Node, outputHeadsFirst bool) {
	headsFirst := a.query.labels == a.layout("bhtd")
	layouts := []string{"bthd", "bshd", "bshd"}
	if headsFirst {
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
	if a.visible.Node != nil {
		a.mask = a.Add(root, "mask", "SelectV2", nil, a.visible, a.Constant(root, "visible", tensor.Scalar[float32](0)), a.hidden)
	}
	if a.mask.Node != nil {
		inputs = append(inputs, a.mask)
	}
	attrs := fused.Attrs(fused.Attention{Scale: float32(a.scale), HasMask: a.mask.Node != nil, HeadsFirst: headsFirst, OutputHeadsFirst: outputHeadsFirst})
	if a.rank == 3 {
		rewrite.Replace(root, "Squeeze", rewrite.AttrsOf("squeeze_dims", []int{0}), a.Add(root, "attention", fused.OpAttention, attrs, inputs...))
	} else {
		rewrite.Replace(root, fused.OpAttention, attrs, inputs...)
	}
}

// matchScores reads what goes into the softmax.
func (a *attention) matchScores(logits graph.Output) bool {
	var hidden float64
	switch n := logits.Node; {
	case n.Is("AddV2", "Add"):
		for side := range 2 {
			a.mask = n.Input(1 - side)
			if a.matchProduct(n.Input(side)) && a.canMask(a.mask) {
				return true
			}
		}
		return false
	case n.Is("SelectV2") && pattern.Scalar(&hidden).Matches(n.Input(2)) && hidden <= hidingScore:
		a.visible, a.hidden = n.Input(0), n.Input(2)
		if !a.matchProduct(n.Input(1)) {
			return false
		}
		a.visible = a.withoutAllTrue(a.visible)
		return a.canMask(a.visible)
	}
	return a.matchProduct(logits)
}

func (a *attention) matchProduct(scores graph.Output) bool {
	a.scale, a.scores = 1, []graph.Output{scores}
	if scaled := a.withoutScale(scores); scaled != scores {
		scores, a.scores = scaled, append(a.scores, scaled)
	}
	operands, output, ok := productOf(a.Rewriter, scores.Node)
	if !ok || len(output) != a.rank {
		return false
	}
	names := namesOf(output, a.layout("bhts"))
	a.query = labelled{operands[0].value, names.apply(operands[0].labels)}
	a.key = labelled{operands[1].value, names.apply(operands[1].labels)}
	if strings.Contains(a.key.labels, "t") {
		a.query, a.key = a.key, a.query
	}
	return hasLabels(a.query.labels, a.layout("bhtd")) && hasLabels(a.key.labels, a.layout("bhsd"))
}

// canMask reports whether a mask is known to have no more dimensions than the scores.
func (a *attention) canMask(mask graph.Output) bool {
	return a.Of(mask).Ranked && a.Of(mask).Rank() <= a.rank
}

// withoutAllTrue drops the tensor of trues, as large as the scores, from which Keras 3 starts its mask.
func (a *attention) withoutAllTrue(visible graph.Output) graph.Output {
	var fill, rest graph.Output
	isAllTrue := func(value graph.Output) bool {
		truth, ok := rewrite.ConstantBranch(value.Node.Input(1))
		return ok && truth == 1 && a.Of(value).SameShape(a.Of(a.scores[0]))
	}
	if pattern.Commuted("LogicalAnd", pattern.Op("Fill").Where(isAllTrue).As(&fill), pattern.Capture(&rest)).Matches(visible) {
		return rest
	}
	return visible
}

// readShapesFromOperands makes whatever reads the shape of the scores, as a causal mask does, read
// those of query and key instead, since the scores will not exist.
func (a *attention) readShapesFromOperands() {
	product := a.scores[len(a.scores)-1].Node
	if !product.Is("Einsum") || strings.Contains(string(product.Attr("equation").GetS()), "...") || !a.CanRun("GatherV2") {
		return // The others broadcast.
	}
	var places []int
	for _, label := range a.layout("bhts") {
		places = append(places, strings.IndexRune(a.query.labels+a.key.labels, label))
	}
	for _, scores := range a.scores {
		for _, use := range scores.Uses() {
			if n := use.Node; n.Is("Shape") {
				axis := a.Constant(n, "axis", tensor.Scalar[int32](0))
				sizes := a.Add(n, "sizes", "ConcatV2", nil,
					a.Add(n, "query", "Shape", n.Attrs(), a.query.value), a.Add(n, "key", "Shape", n.Attrs(), a.key.value), axis)
				rewrite.Replace(n, "GatherV2", nil, sizes, a.Constant(n, "places", rewrite.Int32Vector(places...)), axis)
			}
		}
	}
}

// withoutScale takes a multiplication or division by a positive number into the scale.
func (a *attention) withoutScale(value graph.Output) graph.Output {
	var x graph.Output
	var factor float64
	if pattern.Mul(pattern.Capture(&x), pattern.Scalar(&factor)).Matches(value) && factor > 0 {
		a.scale *= factor
		return x
	}
	if pattern.Div(pattern.Capture(&x), pattern.Scalar(&factor)).Matches(value) && factor > 0 {
		a.scale /= factor
		return x
	}
	return value
}

func (a *attention) unscaled(operand labelled) labelled {
	if rewrite.IsPrivate(operand.value) {
		operand.value = a.withoutScale(operand.value)
	}
	return operand
}
