package quantize

import (
	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/internal/calibration"
	"github.com/kfrt/kfrt/internal/fused"
	"github.com/kfrt/kfrt/passes/internal/rewrite"
)

func isObservable(n *graph.Node) bool {
	_, isLayer := layerOf(n)
	return isLayer || isLargeLookup(n)
}

// observe tells a calibration of a layer. Only convolutions have their inputs observed: a dense layer does better
// with a range for each row.
func observe(r *rewrite.Rewriter, n *graph.Node) {
	weights := n.Input(fused.WeightsInput)
	if isLargeLookup(n) {
		weights = n.Input(0)
	}
	key := calibration.KeyOf(weights.Constant())
	calibration.PlanOf(r.Ctx).Recorder.Add(key, n.Name())
	if n.Is(fused.OpConv, fused.OpDepthwise) && r.CanRun(fused.OpObserve) {
		n.SetInput(fused.DataInput, r.Add(n, "observe", fused.OpObserve, fused.Attrs(fused.Observe{Layer: key}), n.Input(fused.DataInput)))
	}
}
