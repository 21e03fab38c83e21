package fuse

import (
	"math"
	"slices"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/internal/fused"
	"github.com/kfrt/kfrt/passes/internal/rewrite"
)

// maxCancellation is tighter than maxMovedShift: a chain of elementwise steps is almost as fast, and exact.
const maxCancellation = 16

// maxAffineSteps bounds how far back each node looks, which keeps the pass linear.
const maxAffineSteps = 8

// ScaleShifts makes one op of a batch norm, or a run of per-channel arithmetic, and its activation.
var ScaleShifts = atEachBackward(fuseScaleShift, slices.Concat(affineOps, activationOps)...)

func fuseScaleShift(r *rewrite.Rewriter, n *graph.Node) {
	channels, ok := channelsOf(r, n.Output(0))
	if !ok || r.IsExactMath() || !r.CanRun(fused.OpScaleShift) {
		return
	}
	x, total := n.Output(0), identityAffine(channels.Len())
	steps := 0
	variesByChannel := false
	hasBatchNorm := false
	function, isActivation := activationOf(n)
	if isActivation {
		x, steps = n.Input(0), 1
	}
	for steps < maxAffineSteps && x.Index == 0 && (x.Node == n || rewrite.IsPrivate(x)) && r.Of(affineOperand(x.Node)).Dim(-1).Is(channels[0]) {
		step, ok := affineOf(r, x.Node, channels)
		if !ok || cancels(step, total) {
			break
		}
		both, ok := step.then(total)
		if !ok {
			break
		}
		variesByChannel = variesByChannel || slices.ContainsFunc(x.Node.Inputs(), func(o graph.Output) bool { return len(rewrite.FloatsOf(o)) > 1 })
		hasBatchNorm = hasBatchNorm || x.Is(batchNormOps...)
		x = affineOperand(x.Node)
		total = both
		steps++
	}
	// Amid other elementwise ops, one pass for them all is better.
	_, continues := stepOf(r, n.SoleUser())
	_, isPreceded := stepOf(r, x.Node)
	isAmidOthers := continues || isPreceded && rewrite.IsPrivate(x)
	if hasBatchNorm || variesByChannel && steps > 1 && !isAmidOthers {
		scale, shift := affineInputs(r, n, total)
		rewrite.Replace(n, fused.OpScaleShift, activate(function), x, scale, shift)
	}
}

// cancels reports whether merging first into the functions after it would lose precision.
func cancels(first, rest affine) bool {
	for i, shift := range first.shift {
		if (rest.scale[i] != 1 || rest.shift[i] != 0) && math.Abs(shift*rest.scale[i]) > maxCancellation {
			return true
		}
	}
	return false
}
