package fuse

import (
	"slices"
	"strings"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/internal/einsum"
	"github.com/kfrt/kfrt/passes/internal/rewrite"
)

// labelled is a tensor with a label for each dimension.
type labelled struct {
	value  graph.Output
	labels string
}

// batchedProduct is a product of two float32 tensors of rank 3 or 4, as an equation.
type batchedProduct struct {
	operands [2]labelled
	output   string
	// broadcasts is set if the operands' batch dimensions may be 1 in one of them.
	broadcasts bool
}

func productOf(r *rewrite.Rewriter, n *graph.Node) (p batchedProduct, ok bool) {
	rank := r.Of(n.Input(0)).Rank()
	if n.NumInputs() != 2 || rank != 3 && rank != 4 || r.Of(n.Input(1)).Rank() != rank || !rewrite.IsFloat32(n.Input(0)) || !rewrite.IsFloat32(n.Input(1)) {
		return p, false
	}
	batch := "ab"[:rank-2]
	labels := []string{batch + "ik", batch + "kj"}
	switch {
	case n.Is("Einsum"):
		equation, ok := einsum.LabelsOf(n.Attrs(), r.Inputs(n)...)
		if !ok {
			return p, false
		}
		labels, p.output = equation.Inputs, equation.Output
		p.broadcasts = equation.Broadcasting != ""
		if p.broadcasts && !namedLabelsAgree(r, n, equation) {
			return p, false
		}
	case n.Is(batchMatMulOps...):
		p.output = batch + "ij"
		p.broadcasts = !n.Is("BatchMatMul")
		if n.Attr("adj_x").GetB() {
			labels[0] = batch + "ki"
		}
		if n.Attr("adj_y").GetB() {
			labels[1] = batch + "jk"
		}
	}
	p.operands = [2]labelled{{n.Input(0), labels[0]}, {n.Input(1), labels[1]}}
	// Each of the three tensors lacks just one of the labels.
	return p, len(p.output) == rank && countLabels(labels[0]+labels[1]+p.output) == rank+1 &&
		distinct(labels[0]) && distinct(labels[1]) && distinct(p.output)
}

// namedLabelsAgree reports whether the batch dimensions of an Einsum that may not broadcast are known to be equal.
func namedLabelsAgree(r *rewrite.Rewriter, n *graph.Node, equation einsum.Labels) bool {
	for left, label := range equation.Inputs[0] {
		right := strings.IndexRune(equation.Inputs[1], label)
		isNamedBatch := right >= 0 && strings.ContainsRune(equation.Output, label) && !strings.ContainsRune(equation.Broadcasting, label)
		if isNamedBatch && r.Of(n.Input(0)).Dim(left) != r.Of(n.Input(1)).Dim(right) {
			return false
		}
	}
	return true
}

func countLabels(labels string) int {
	return len(slices.Compact(slices.Sorted(slices.Values([]byte(labels)))))
}

func distinct(labels string) bool { return countLabels(labels) == len(labels) }

// beforeTranspose looks through the transposes that serve an operand alone.
func beforeTranspose(r *rewrite.Rewriter, operand labelled) labelled {
	for rewrite.IsPrivate(operand.value) {
		order, ok := r.Permutation(operand.value)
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
func arranged(r *rewrite.Rewriter, user *graph.Node, operand labelled, layout string) graph.Output {
	if operand.labels == layout {
		return operand.value
	}
	var order []int
	for _, label := range layout {
		order = append(order, strings.IndexRune(operand.labels, label))
	}
	return r.Add(user, layout, "Transpose", nil, operand.value, r.Constant(user, "perm", rewrite.Int32Vector(order...)))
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
