package passes

import (
	"math"
	"slices"

	"github.com/kfrt/kfrt/graph"
)

// maxCancellation bounds a shift that is moved past a scale. (x-mean)/deviation is exact where
// x/deviation - mean/deviation loses a bit for each doubling of the second term.
const maxCancellation = 16

// maxAffineSteps bounds how far back each node looks, which keeps the pass linear.
const maxAffineSteps = 8

// fuseScaleShifts makes one op of a batch norm, or a run of per-channel arithmetic, and its activation.
var fuseScaleShifts = atEachBackward(fuseScaleShift, slices.Concat(affineOps, activationOps)...)

func fuseScaleShift(r *rewriter, n *graph.Node) {
	channels, ok := r.channelsOf(n.Output(0))
	if !ok || !r.canRun(opScaleShift) {
		return
	}
	x, total := n.Output(0), identityAffine(channels.Len())
	steps, variesByChannel, hasBatchNorm := 0, false, false
	function, isActivation := activationOf(n)
	if isActivation {
		x, steps = n.Input(0), 1
	}
	for steps < maxAffineSteps && x.Index == 0 && (x.Node == n || isPrivate(x)) && r.Of(affineOperand(x.Node)).Dim(-1).Is(channels[0]) {
		step, ok := r.affineOf(x.Node, channels)
		if !ok || cancels(step, total) {
			break
		}
		both, ok := step.then(total)
		if !ok {
			break
		}
		variesByChannel = variesByChannel || slices.ContainsFunc(x.Node.Inputs(), func(o graph.Output) bool { return len(floatsOf(o)) > 1 })
		hasBatchNorm = hasBatchNorm || x.Is(batchNormOps...)
		x, total, steps = affineOperand(x.Node), both, steps+1
	}
	// Amid other elementwise ops, one pass for them all is better.
	_, continues := r.stepOf(n.SoleUser())
	_, isPreceded := r.stepOf(x.Node)
	isAmidOthers := continues || isPreceded && isPrivate(x)
	if hasBatchNorm || variesByChannel && steps > 1 && !isAmidOthers {
		scale, shift := r.affineInputs(n, total)
		r.replace(n, opScaleShift, function.attrs(), x, scale, shift)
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
