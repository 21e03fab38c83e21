package passes

import (
	"slices"
	"strings"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/tensor"
)

// fuseAttentions makes one op of softmax(scale*q·kᵀ + mask)·v, written with Einsum or BatchMatMul.
//
// Both ways of writing it come down to labelled dimensions: batch b, head h, query position t, key
// position s and depth d. The two products fix the labels of query, key and value, and the
// transposes around them only reorder those.
var fuseAttentions = atEach(fuseAttention, append([]string{"Einsum"}, batchMatMulOps...)...)

// hidingScore is a score so low that adding any real one leaves it as it is.
const hidingScore = -1e30

// labelled is a tensor with a label for each dimension.
type labelled struct {
	value  graph.Output
	labels string
}

type attention struct {
	*rewriter
	query, key, value labelled
	scale             float64
	// mask is added to the scores. Or else visible selects between them and the constant hidden.
	mask, visible, hidden graph.Output
	// scores lists the product of query and key, and each scaling of it.
	scores []graph.Output
}

func fuseAttention(r *rewriter, n *graph.Node) {
	a := &attention{rewriter: r, scale: 1}
	operands, output, ok := r.productOf(n)
	if !ok || !r.canRun(opAttention) {
		return
	}
	if !operands[0].value.Is("Softmax") {
		operands[0], operands[1] = operands[1], operands[0]
	}
	weights := operands[0]
	names := namesOf(weights.labels, "bhts")
	a.value, output = labelled{operands[1].value, names.apply(operands[1].labels)}, names.apply(output)
	if !weights.value.Is("Softmax") || !hasLabels(a.value.labels, "bhsd") || !hasLabels(output, "bhtd") || !a.matchScores(weights.value.Node.Input(0)) {
		return
	}
	root := n
	if user := n.SoleUser(); user != nil {
		if order, ok := r.permutation(user.Output(0)); ok {
			root, output = user, permuted(output, order)
		}
	}
	a.readShapesFromOperands()
	a.query, a.key, a.value = a.beforeTranspose(a.unscaled(a.query)), a.beforeTranspose(a.unscaled(a.key)), a.beforeTranspose(a.value)
	if output != "bthd" && output != "bhtd" || a.scale <= 0 || !isFinite(a.scale) || float32(a.scale) == 0 ||
		!encloses(root, a.query.value, a.key.value, a.value.value, a.mask) {
		return
	}
	queryLayout, keyLayout := "bthd", "bshd"
	if a.query.labels == "bhtd" {
		queryLayout, keyLayout = "bhtd", "bhsd"
	}
	inputs := []graph.Output{a.arranged(root, a.query, queryLayout), a.arranged(root, a.key, keyLayout), a.arranged(root, a.value, keyLayout)}
	if a.visible.Node != nil {
		a.mask = r.add(root, "mask", "SelectV2", nil, a.visible, r.constant(root, "visible", tensor.Scalar[float32](0)), a.hidden)
	}
	if a.mask.Node != nil {
		inputs = append(inputs, a.mask)
	}
	attrs := attrsOf("num_masks", len(inputs)-3, "scale", a.scale, "heads_first", queryLayout == "bhtd", "output_heads_first", output == "bhtd")
	r.replace(root, opAttention, attrs, inputs...)
}

// productOf reads a product of two float32 tensors of rank 4 as an equation.
func (r *rewriter) productOf(n *graph.Node) (operands [2]labelled, output string, ok bool) {
	if n.NumInputs() != 2 || slices.ContainsFunc(n.Inputs(), func(o graph.Output) bool { return !isFloat32(o) || r.Of(o).Rank() != 4 }) {
		return operands, "", false
	}
	labels := []string{"abik", "abkj"}
	switch {
	case n.Is("Einsum"):
		equation, ok := r.Equation(n)
		if !ok {
			return operands, "", false
		}
		labels, output = equation.Inputs, equation.Output
	case n.Is(batchMatMulOps...):
		output = "abij"
		for i, adjoint := range []string{"adj_x", "adj_y"} {
			if n.Attr(adjoint).GetB() {
				labels[i] = permuted(labels[i], []int{0, 1, 3, 2})
			}
		}
	}
	operands = [2]labelled{{n.Input(0), labels[0]}, {n.Input(1), labels[1]}}
	// With five labels in all, the one that the first operand or the output lacks is the depth.
	all := slices.Compact(slices.Sorted(slices.Values([]byte(labels[0] + labels[1] + output))))
	return operands, output, len(output) == 4 && len(all) == 5 && distinct(labels[0]) && distinct(labels[1]) && distinct(output)
}

// matchScores reads what goes into the softmax.
func (a *attention) matchScores(logits graph.Output) bool {
	var hidden float64
	switch n := logits.Node; {
	case n.Is("AddV2", "Add"):
		for side := range 2 {
			if a.mask = n.Input(1 - side); a.matchProduct(n.Input(side)) && a.canMask(a.mask) {
				return true
			}
		}
		return false
	case n.Is("SelectV2") && scalar(&hidden).matches(n.Input(2)) && hidden <= hidingScore:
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
	operands, output, ok := a.productOf(scores.Node)
	if !ok {
		return false
	}
	names := namesOf(output, "bhts")
	a.query = labelled{operands[0].value, names.apply(operands[0].labels)}
	a.key = labelled{operands[1].value, names.apply(operands[1].labels)}
	if strings.Contains(a.key.labels, "t") {
		a.query, a.key = a.key, a.query
	}
	return hasLabels(a.query.labels, "bhtd") && hasLabels(a.key.labels, "bhsd")
}

// canMask reports whether a mask leaves the scores of rank 4, with a size of 1 wherever theirs is known to be.
func (a *attention) canMask(mask graph.Output) bool {
	fact, scores := a.Of(mask), a.Of(a.scores[0])
	fits := fact.Ranked && fact.Rank() <= 4
	for i := 1; fits && i <= fact.Rank(); i++ {
		fits = fact.Dim(-i).Is(1) || !scores.Dim(-i).Is(1)
	}
	return fits
}

// withoutAllTrue drops the tensor of trues, as large as the scores, from which Keras 3 starts its mask.
func (a *attention) withoutAllTrue(visible graph.Output) graph.Output {
	var fill, rest graph.Output
	isAllTrue := func(value graph.Output) bool {
		truth, ok := constantBranch(value.Node.Input(1))
		return ok && truth == 1 && a.Of(value).SameShape(a.Of(a.scores[0]))
	}
	if commuted("LogicalAnd", applied("Fill").where(isAllTrue).as(&fill), capture(&rest)).matches(visible) {
		return rest
	}
	return visible
}

// readShapesFromOperands makes whatever reads the shape of the scores, as a causal mask does, read
// those of query and key instead, since the scores will not exist.
func (a *attention) readShapesFromOperands() {
	if !a.scores[len(a.scores)-1].Is("Einsum") || !a.canRun("GatherV2") || !a.canRun("ConcatV2") {
		return // A BatchMatMul broadcasts.
	}
	var places []int
	for _, label := range "bhts" {
		places = append(places, strings.IndexRune(a.query.labels+a.key.labels, label))
	}
	for _, scores := range a.scores {
		for _, use := range scores.Uses() {
			if n := use.Node; n.Is("Shape") {
				axis := a.constant(n, "axis", tensor.Scalar[int32](0))
				sizes := a.add(n, "sizes", "ConcatV2", nil,
					a.add(n, "query", "Shape", n.Attrs(), a.query.value), a.add(n, "key", "Shape", n.Attrs(), a.key.value), axis)
				a.replace(n, "GatherV2", nil, sizes, a.constant(n, "places", int32Vector(places...)), axis)
			}
		}
	}
}

// withoutScale takes a multiplication or division by a positive number into the scale.
func (a *attention) withoutScale(value graph.Output) graph.Output {
	var x graph.Output
	var factor float64
	if times(capture(&x), scalar(&factor)).matches(value) && factor > 0 {
		a.scale *= factor
		return x
	}
	if over(capture(&x), scalar(&factor)).matches(value) && factor > 0 {
		a.scale /= factor
		return x
	}
	return value
}

func (a *attention) unscaled(operand labelled) labelled {
	if isPrivate(operand.value) {
		operand.value = a.withoutScale(operand.value)
	}
	return operand
}

func (a *attention) beforeTranspose(operand labelled) labelled {
	for isPrivate(operand.value) {
		order, ok := a.permutation(operand.value)
		if !ok {
			break
		}
		labels := make([]byte, len(order))
		for i, axis := range order {
			labels[axis] = operand.labels[i]
		}
		operand = labelled{operand.value.Node.Input(0), string(labels)}
	}
	return operand
}

// arranged returns an operand with its dimensions in the order of layout.
func (a *attention) arranged(user *graph.Node, operand labelled, layout string) graph.Output {
	if operand.labels == layout {
		return operand.value
	}
	var order []int
	for _, label := range layout {
		order = append(order, strings.IndexRune(operand.labels, label))
	}
	return a.add(user, layout, "Transpose", nil, operand.value, a.constant(user, "perm", int32Vector(order...)))
}

// labelNames maps the labels of an equation to ours. The one that it lacks is the depth.
type labelNames map[rune]rune

func namesOf(theirs, ours string) labelNames {
	names := labelNames{}
	for i, label := range theirs {
		names[label] = rune(ours[i])
	}
	return names
}

func (names labelNames) apply(labels string) string {
	return strings.Map(func(label rune) rune {
		if name, ok := names[label]; ok {
			return name
		}
		return 'd'
	}, labels)
}

func hasLabels(labels, set string) bool {
	return len(labels) == len(set) && distinct(labels) && strings.Trim(labels, set) == ""
}

func permuted(labels string, order []int) string {
	result := make([]byte, len(order))
	for i, axis := range order {
		result[i] = labels[axis]
	}
	return string(result)
}
