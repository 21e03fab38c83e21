package fuse

import (
	"cmp"
	"slices"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/internal/fused"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/passes/internal/rewrite"
	"github.com/kfrt/kfrt/tensor"
)

// TinyLoops makes one op of a While that only does arithmetic on scalars and on tiny tensors of one shape.
var TinyLoops = atEach(fuseTinyLoop, "While", "StatelessWhile")

const (
	// maxTinyElements bounds the tensors, with each open size counted as 1.
	maxTinyElements = 64
	maxTinySteps    = 256
)

var (
	comparisonOps = []string{"Less", "LessEqual", "Greater", "GreaterEqual", "Equal", "NotEqual"}
	scalarOps     = map[tensor.DType][]string{
		tensor.Float32: comparisonOps,
		tensor.Int32:   append([]string{"Add", "AddV2", "Sub", "Mul", "Maximum", "Minimum"}, comparisonOps...),
		tensor.Bool:    {"LogicalAnd", "LogicalOr", "LogicalNot"},
	}
)

// tinyLoop is a loop that is being translated.
type tinyLoop struct {
	*rewrite.Rewriter
	fused.TinyLoop
	constants []*tensor.Tensor
	numbers   map[*graph.Node]int
	// isVector tells, for each value, whether it has the common shape.
	isVector []bool
	shape    opmeta.Fact
}

func fuseTinyLoop(r *rewrite.Rewriter, n *graph.Node) {
	var functions []*graph.Function
	for _, ref := range rewrite.NestedFunctions(n) {
		callee := r.Calls.Find(ref)
		if !callee.CanExpand() || callee.Function.Len() > maxTinySteps {
			return
		}
		functions = append(functions, callee.Function)
	}
	l := &tinyLoop{Rewriter: r, numbers: map[*graph.Node]int{}}
	if n.NumInputs() == 0 || !r.CanRun(fused.OpTinyLoop) || !l.addInputs(n, functions) || !l.addSteps(functions[0]) {
		return
	}
	l.ConditionSteps = len(l.Steps)
	verdict := functions[0].Rets[0].Input(0)
	l.Condition = l.numbers[verdict.Node]
	if verdict.DType() != tensor.Bool || !l.addSteps(functions[1]) {
		return
	}
	for i, ret := range functions[1].Rets {
		l.Next = append(l.Next, l.numbers[ret.Input(0).Node])
		if l.isVector[l.Next[i]] != l.isVector[i] {
			return
		}
	}
	inputs := slices.Clone(n.Inputs())
	constantTypes := []tensor.DType{}
	for _, constant := range l.constants {
		inputs = append(inputs, r.Constant(n, "constant", constant))
		constantTypes = append(constantTypes, constant.DType())
	}
	attrs := fused.Attrs(l.TinyLoop)
	attrs["T"] = n.Attr("T")
	attrs.Set("Tconstants", constantTypes)
	rewrite.Replace(n, fused.OpTinyLoop, attrs, inputs...)
}

func (l *tinyLoop) addInputs(n *graph.Node, functions []*graph.Function) bool {
	for _, input := range n.Inputs() {
		if input.IsRef() || !l.addInput(input.DType(), l.Of(input)) {
			return false
		}
	}
	for _, f := range functions {
		for i, arg := range f.Args {
			l.numbers[arg] = i
		}
		for _, inner := range f.Nodes() {
			if !inner.Is("Const") {
				continue
			}
			value := inner.Output(0).Constant()
			l.numbers[inner] = len(l.isVector)
			l.constants = append(l.constants, value)
			if value == nil || !l.addInput(value.DType(), opmeta.FactOfTensor(value)) {
				return false
			}
		}
	}
	return true
}

func (l *tinyLoop) addInput(dtype tensor.DType, fact opmeta.Fact) bool {
	l.isVector = append(l.isVector, fact.Rank() != 0)
	if fact.Rank() == 0 {
		return scalarOps[dtype] != nil
	}
	if !l.shape.Ranked {
		l.shape = fact
	}
	elements := 1.0
	for _, size := range fact.Partial().Dims {
		elements *= float64(max(size, 1))
	}
	return dtype == tensor.Float32 && fact.SameShape(l.shape) && elements <= maxTinyElements
}

func (l *tinyLoop) addSteps(f *graph.Function) bool {
	order, err := f.Order()
	l.HideReplaced(f, true)
	defer l.HideReplaced(f, false)
	for _, n := range order {
		switch {
		case n.Is(graph.OpArg, graph.OpRetval, graph.OpControlRet, "Const", "NoOp"):
		case n.Is("Identity"):
			l.numbers[n] = l.numbers[n.Input(0).Node]
		case !l.addStep(n):
			return false
		}
	}
	return err == nil
}

func (l *tinyLoop) addStep(n *graph.Node) bool {
	if n.NumInputs() == 0 || n.NumInputs() > 2 || n.Is("BiasAdd") {
		return false
	}
	operands := []int{fused.NoOperand, fused.NoOperand}
	isVector := false
	for i, input := range n.Inputs() {
		operands[i] = l.numbers[input.Node]
		isVector = isVector || l.isVector[operands[i]]
	}
	function, ok := stepOf(l.Rewriter, n)
	if dtype := n.Input(0).DType(); !ok && !isVector {
		function.name = cmp.Or(stepNames[n.Op()], n.Op())
		ok = n.Is(scalarOps[dtype]...) || n.Is("Cast") && dtype == tensor.Int32 && rewrite.IsFloat32(n.Output(0))
	}
	l.numbers[n] = len(l.isVector)
	l.isVector = append(l.isVector, isVector)
	l.Steps = append(l.Steps, function.name)
	l.Alphas = append(l.Alphas, function.alpha)
	l.Operands = append(l.Operands, operands...)
	return ok
}
