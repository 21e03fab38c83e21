package translate

import "github.com/kfrt/kfrt/tensor"

func init() {
	standard.define(12, "NegativeLogLikelihoodLoss(input target weight?) ignore_index reduction", func(n *node) value { return n.loss(n.in(0)) })
	standard.defineMany(12, "SoftmaxCrossEntropyLoss(scores labels weights?) ignore_index reduction", func(n *node) []value {
		logarithms := n.MoveAxis(n.Op("LogSoftmax", n.MoveAxis(n.in(0), 1, -1)), -1, 1)
		return []value{n.loss(logarithms), logarithms}
	})
}

// loss is the negative of the log-probabilities of the node's targets.
func (n *node) loss(logarithms value) value {
	targets := n.indices(n.in(1))
	counts := n.Op("Fill", n.Shape(targets), n.Const(tensor.Scalar(true)))
	if n.hasAttr("ignore_index") {
		counts = n.Op("NotEqual", targets, n.Int(n.intAttr("ignore_index", 0)))
	}
	targets = n.Select(counts, targets, n.Int(0))
	weights := n.Cast(counts, logarithms.DType())
	if n.has(2) {
		weights = n.Mul(weights, n.Gather(n.in(2), targets, 0))
	}
	positions := n.Squeeze(n.flatIndices(logarithms, n.ExpandDims(targets, 1), 1), 1)
	picked := n.Gather(n.ReshapeTo(logarithms, -1), positions, 0)
	losses := n.Select(counts, n.Op("Neg", n.Mul(picked, weights)), n.Number(picked, 0))
	total := func(x value) value { return n.Reduce("Sum", n.ReshapeTo(x, -1), false, 0) }
	switch n.choice("reduction", "mean", "sum", "none") {
	case "mean":
		return n.Div(total(losses), total(weights))
	case "sum":
		return total(losses)
	}
	return losses
}
