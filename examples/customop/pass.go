package main

import (
	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/passes"
)

func init() {
	passes.Register(passes.Pass{
		Name:    "drop-idle-shrinks",
		Summary: "Turns a SoftShrink whose threshold is zero into an Identity.",
		Run:     dropIdleShrinks,
	})
	passes.Schedule(passes.PrePlacement, 0, "drop-idle-shrinks")
}

func dropIdleShrinks(_ *passes.Context, f *graph.Function) error {
	for _, node := range f.Nodes() {
		var threshold float32
		if node.Is("SoftShrink") && node.Attrs().Get("threshold", &threshold) == nil && threshold == 0 {
			node.Rewrite("Identity", opmeta.Attrs{"T": node.Attr("T")}, node.Input(0))
		}
	}
	return nil
}
