package executor

import (
	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/internal/infer"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/tensor"
)

// The estimates, in nanoseconds, by which a function is cut into streams.
const (
	// The speeds of one core, at products and at streaming from its outer caches.
	operationsPerNanosecond, bytesPerNanosecond = 80, 24
	// stepCost is what the smallest kernel takes.
	stepCost = 80
	// handOffCost is the least work that is worth a stream.
	handOffCost = 5_000
	// loopCost stands for a loop, whose trips are not known.
	loopCost = 1_000_000
	// shareCost is the least that each thread must get, for splitting an op to be as good as overlapping two.
	shareCost = 15_000
)

// costModel estimates nodes by their ops' declared costs. The shapes that the arguments declare are taken on trust,
// since a wrong estimate costs only time.
type costModel struct{ shapes *infer.Table }

// noCallees leaves the results of branches and loops unknown.
type noCallees struct{}

func (noCallees) Function(opmeta.Func) *graph.Function { return nil }
func (noCallees) Size() int                            { return 0 }

// newCostModel spares the inference of shapes unless the costs will matter.
func newCostModel(a *analysis, matters bool) costModel {
	if !matters {
		return costModel{}
	}
	solver := infer.NewSolver(noCallees{})
	var declared []tensor.PartialShape
	for _, arg := range a.function.Args {
		declared = append(declared, arg.Output(0).DeclaredShape())
	}
	shapes := solver.NewTable(solver.Declare(declared...))
	for _, n := range a.nodes {
		shapes.Visit(n.Node)
	}
	return costModel{shapes}
}

// of takes a nil node for a frame.
func (m costModel) of(n *node, conduct conduct) float64 {
	switch {
	case conduct&hasLoop != 0:
		return loopCost
	case n == nil || len(n.callees) > 0:
		return handOffCost
	case n.kind != kindKernel || m.shapes == nil:
		return 0
	case n.Has(opmeta.View) || n.Has(opmeta.ReadsShapeOnly) || n.Has(opmeta.PassThrough):
		return stepCost
	}
	cost, _ := m.shapes.Cost(n.Node)
	return stepCost + max(cost.Operations/operationsPerNanosecond, cost.Bytes/bytesPerNanosecond)
}

// latency estimates how long a part takes when its kernel has all the cores to split its work among.
func (p *part) latency(cores int) float64 {
	if p.conduct&hasLoop != 0 {
		return p.nanoseconds
	}
	return p.nanoseconds / max(1, min(p.nanoseconds/shareCost, float64(cores)))
}
