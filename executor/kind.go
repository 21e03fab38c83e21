package executor

import (
	"cmp"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/graph"
)

// kind is what the executor makes of a node.
type kind uint8

const (
	kindKernel kind = iota
	kindArgument
	kindResult
	kindNoOp
	kindConstant
	kindPacked
	kindCall
	kindIf
	kindCase
	kindWhile
	// The kinds from here on make or see dead values.
	kindSwitch
	kindMerge
	kindEnter
	kindExit
	kindNextIteration
	kindLoopCond
	kindControlTrigger
)

var kinds = map[string]kind{
	graph.OpArg: kindArgument, graph.OpRetval: kindResult,
	graph.OpControlRet: kindNoOp, "NoOp": kindNoOp,
	"Const": kindConstant, opPacked: kindPacked,
	"PartitionedCall": kindCall, "StatefulPartitionedCall": kindCall, "BatchFunction": kindCall,
	"If": kindIf, "StatelessIf": kindIf,
	"Case": kindCase, "StatelessCase": kindCase,
	"While": kindWhile, "StatelessWhile": kindWhile,
	"Switch": kindSwitch, "RefSwitch": kindSwitch, "_SwitchN": kindSwitch,
	"Merge": kindMerge, "RefMerge": kindMerge,
	"Enter": kindEnter, "RefEnter": kindEnter,
	"Exit": kindExit, "RefExit": kindExit,
	"NextIteration": kindNextIteration, "RefNextIteration": kindNextIteration,
	"LoopCond": kindLoopCond, "ControlTrigger": kindControlTrigger,
}

func kindOf(env *fallback.Environment, n *graph.Node) kind {
	if k, ok := kinds[n.Op()]; ok {
		return k
	}
	if _, isCall := n.Callee(); !isCall {
		return kindKernel
	}
	// A kernel takes the place of an op's body.
	if meta := n.Meta(); meta != nil && meta.Body != nil && cmp.Or(env.Kernels, fallback.Default()).Check(n.Op(), n.Attrs()) == nil {
		return kindKernel
	}
	return kindCall
}

// Implements reports whether the executor runs an op itself, so that it needs no kernel.
func Implements(op string) bool {
	_, ok := kinds[op]
	return ok
}
