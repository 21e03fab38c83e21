package fuse

import (
	"math"
	"slices"
	"strings"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/internal/fused"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/passes/internal/rewrite"
	"github.com/kfrt/kfrt/passes/pattern"
	"github.com/kfrt/kfrt/tensor"
)

const (
	// maxScoreSteps bounds the steps between a product and its softmax.
	maxScoreSteps = 8
	// negligibleShift is a number that a softmax ignores, in floating point too: it changes a weight by less than
	// rounding does.
	negligibleShift = 1e-7
)

// matchWeights returns the softmax from which the weights come.
func (a *attention) matchWeights(weights graph.Output) (*graph.Node, bool) {
	weights = a.beforeMergingViews(weights)
	var softmax, isNaN graph.Output
	if pattern.Op("SelectV2", pattern.Op("IsNan", pattern.Capture(&softmax)).As(&isNaN), pattern.Number(0), pattern.Capture(&softmax)).Matches(weights) {
		a.ZeroesNaN = true
		a.inner = append(a.inner, weights, isNaN)
		weights = a.beforeMergingViews(softmax)
	}
	a.inner = append(a.inner, weights)
	return weights.Node, weights.Is("Softmax")
}

// beforeMergingViews looks through the reshapes between [batch, heads, x, y] and [batch*heads, x, y].
func (a *attention) beforeMergingViews(value graph.Output) graph.Output {
	for {
		source, ok := mergingViewSource(a.Rewriter, value)
		if !ok && a.isMergeAfterMask(value) {
			source, ok = value.Node.Input(0), true
			a.StrictOperands = true
		}
		if !ok {
			return value
		}
		a.inner = append(a.inner, value)
		value = source
	}
}

// isMergeAfterMask reports whether value reshapes masked scores to as many elements as they had before the mask. That is a
// merging view, or else it fails because the mask has made them larger.
func (a *attention) isMergeAfterMask(value graph.Output) bool {
	merged := a.Of(value)
	if !value.Is("Reshape") || merged.Rank() != 3 || a.Of(value.Node.Input(0)).Rank() != 4 {
		return false
	}
	return slices.ContainsFunc(readingsOf(value.Node.Input(0)), func(step scoreStep) bool {
		scores := a.Of(step.scores)
		return scores.Rank() == 4 && scores.Splice(0, 2, a.Product(scores.Dims[:2]...)).SameShape(merged)
	})
}

func mergingViewSource(r *rewrite.Rewriter, value graph.Output) (graph.Output, bool) {
	source, ok := r.ViewSource(value)
	from, to := r.Of(source), r.Of(value)
	return source, ok && from.Rank()+to.Rank() == 7 && min(from.Rank(), to.Rank()) == 3 && from.Dim(-1) == to.Dim(-1) && from.Dim(-2) == to.Dim(-2)
}

// scoreStep is one elementwise function of the scores.
type scoreStep struct {
	name     fused.ScoreStep
	operands []graph.Output
	// scores is the tensor that the step reads.
	scores graph.Output
}

// readingsOf lists the ways in which a value can be a step.
func readingsOf(value graph.Output) []scoreStep {
	n := value.Node
	x, y := n.Input(0), n.Input(1)
	either := func(name fused.ScoreStep) []scoreStep {
		return []scoreStep{{name, []graph.Output{y}, x}, {name, []graph.Output{x}, y}}
	}
	switch {
	case n.Is("AddV2", "Add"):
		return either(fused.AddStep)
	case n.Is("Mul"):
		return either(fused.MulStep)
	case n.Is("Maximum"):
		return either(fused.MaxStep)
	case n.Is("Sub"):
		return either(fused.SubStep)[:1]
	case n.Is("RealDiv", "Div"):
		return either(fused.DivStep)[:1]
	case n.Is("Tanh"):
		return []scoreStep{{fused.TanhStep, nil, x}}
	case n.Is("SelectV2"):
		return []scoreStep{{fused.KeepStep, []graph.Output{x, n.Input(2)}, y}, {fused.FillStep, []graph.Output{x, y}, n.Input(2)}}
	}
	return nil
}

// matchScores reads what goes into the softmax.
func (a *attention) matchScores(logits graph.Output) bool {
	steps, scores, ok := a.traceSteps(logits, nil)
	if !ok {
		return false
	}
	product, _ := productOf(a.Rewriter, scores.Node)
	names := namesOf(product.output, a.layout("bhts"))
	a.query = labelled{product.operands[0].value, names.apply(product.operands[0].labels)}
	a.key = labelled{product.operands[1].value, names.apply(product.operands[1].labels)}
	if strings.Contains(a.key.labels, "t") {
		a.query, a.key = a.key, a.query
	}
	a.StrictKeys = !product.broadcasts
	a.scale = 1
	slices.Reverse(steps)
	for i, step := range steps {
		if !a.takeStep(step, i == len(steps)-1) {
			return false
		}
	}
	isScalar := func(operand graph.Output) bool { return a.Of(operand).Rank() == 0 }
	if a.StrictOperands && len(slices.DeleteFunc(slices.Clone(a.operands), isScalar)) > 1 {
		return false // One of the others may be free to broadcast.
	}
	return hasLabels(a.query.labels, a.layout("bhtd")) && hasLabels(a.key.labels, a.layout("bhsd"))
}

// traceSteps follows a value back to a product of the right rank. It appends the steps, last first.
func (a *attention) traceSteps(value graph.Output, steps []scoreStep) (_ []scoreStep, scores graph.Output, ok bool) {
	before := len(a.inner)
	value = a.beforeMergingViews(value)
	a.inner = append(a.inner, value)
	if product, ok := productOf(a.Rewriter, value.Node); ok && len(product.output) == a.rank {
		return steps, value, true
	}
	if len(steps) < maxScoreSteps && rewrite.IsFloat32(value) {
		for _, step := range readingsOf(value) {
			if all, scores, ok := a.traceSteps(step.scores, append(slices.Clip(steps), step)); ok {
				return all, scores, true
			}
		}
	}
	a.inner = a.inner[:before]
	return nil, graph.Output{}, false
}

// takeStep adds a step to the fused op, unless the scale or the softmax makes it needless.
func (a *attention) takeStep(step scoreStep, isLast bool) bool {
	var number float64
	isNumber := len(step.operands) == 1 && pattern.Scalar(&number).Matches(step.operands[0])
	if isNumber && isLast && (step.name == fused.AddStep || step.name == fused.SubStep) && math.Abs(number) <= negligibleShift {
		return true
	}
	if step.name == fused.DivStep {
		number = 1 / number
	}
	scale := a.scale * number
	if isNumber && len(a.Steps) == 0 && (step.name == fused.MulStep || step.name == fused.DivStep) && scale >= 1/maxScale && scale <= maxScale {
		a.scale = scale
		return true
	}
	scores := a.Of(step.scores)
	for _, operand := range step.operands {
		if step.name == fused.KeepStep && operand.DType() == tensor.Bool {
			operand = a.withoutAllTrue(operand, scores)
		}
		if !a.takeOperand(a.Of(operand), scores) {
			return false
		}
		a.operands = append(a.operands, operand)
	}
	a.Steps = append(a.Steps, step.name)
	return true
}

// takeOperand reports whether an operand broadcasts with the fused op's scores as it does with a view of them.
func (a *attention) takeOperand(operand, scores opmeta.Fact) bool {
	switch {
	case !operand.Ranked || operand.Rank() > scores.Rank():
		return false
	case operand.Rank() <= 2:
		return true
	case a.rank == 4:
		// The views keep the size of the whole, but need not split it into the same batch and heads.
		return scores.Rank() == 4 && !slices.ContainsFunc(a.inner, func(inner graph.Output) bool { return a.Of(inner).Rank() != 4 })
	case scores.Rank() == 3:
		a.hasMergedOperand = a.hasMergedOperand || !operand.Dim(0).Is(1)
		return true
	}
	isFirst := a.split == nil
	if isFirst {
		a.split = scores.Dims[:2]
	}
	return isFirst || slices.Equal(a.split, scores.Dims[:2])
}

// withoutAllTrue drops the tensor of trues, as large as the scores, from which Keras 3 starts its mask.
func (a *attention) withoutAllTrue(visible graph.Output, scores opmeta.Fact) graph.Output {
	var rest graph.Output
	isAllTrue := func(value graph.Output) bool {
		truth, ok := rewrite.ConstantBranch(value.Node.Input(1))
		return ok && truth == 1 && a.Of(value).SameShape(scores)
	}
	if pattern.Commuted("LogicalAnd", pattern.Op("Fill").Where(isAllTrue), pattern.Capture(&rest)).Matches(visible) {
		return rest
	}
	return visible
}
