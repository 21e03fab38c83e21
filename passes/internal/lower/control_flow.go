package lower

import (
	"strconv"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/tensor"
)

// expansion collects the nodes that take the place of one If, Case or While.
type expansion struct {
	origin       *graph.Node
	nodes, calls []*graph.Node
}

// lowerControlFlow replaces a verified If, Case or While with dataflow nodes around calls of its
// functions. It returns all the new nodes, and those among them that are calls.
func lowerControlFlow(n *graph.Node) (nodes, calls []*graph.Node) {
	e := expansion{origin: n}
	switch {
	case n.Is("If", "StatelessIf"):
		// Output 0 of a Switch is the false side.
		branches := []opmeta.Func{e.function("else_branch"), e.function("then_branch")}
		e.branch("Switch", nil, e.toBool(n.Input(0), e.inputType(0)), branches)
	case n.Is("Case", "StatelessCase"):
		var branches []opmeta.Func
		for _, f := range n.Attr("branches").GetList().GetFunc() {
			branches = append(branches, opmeta.Func{Name: f.GetName(), Attrs: f.GetAttr()})
		}
		e.branch("_SwitchN", opmeta.Attrs{"num_outs": opmeta.Value(len(branches))}, n.Input(0), branches)
	default:
		e.loop()
	}
	return e.nodes, e.calls
}

func (e *expansion) add(name, op string, attrs opmeta.Attrs, inputs ...graph.Output) *graph.Node {
	n := e.origin.Graph().Add(e.origin.Name()+"/"+name, op, attrs, inputs...)
	e.nodes = append(e.nodes, n)
	return n
}

func (e *expansion) function(attr string) opmeta.Func {
	f := e.origin.Attr(attr).GetFunc()
	return opmeta.Func{Name: f.GetName(), Attrs: f.GetAttr()}
}

// call adds a call that runs only if, and only in the frame where, pivot does.
func (e *expansion) call(name string, f opmeta.Func, pivot *graph.Node, args []graph.Output) *graph.Node {
	call := e.add(name, f.Name, f.Attrs, args...)
	call.AddControlInputs(pivot)
	e.calls = append(e.calls, call)
	return call
}

// toBool bridges a gap: functional ops take any tensor as a predicate, but Switch only a scalar bool.
func (e *expansion) toBool(predicate graph.Output, dtype tensor.DType) graph.Output {
	return e.add("predicate", "ToBool", opmeta.Attrs{"T": opmeta.Value(dtype)}, predicate).Output(0)
}

// inputType asks the node, which knows even if the input's own op is unknown.
func (e *expansion) inputType(i int) tensor.DType { return graph.Use{Node: e.origin, Input: i}.DType() }

// branch routes the arguments to one of the branches, and merges their results:
//
//	selector ─ Switch ┬ pivot 0 ⇢ call 0 ⇢ done 0 ┬ Merge ⇢ what waited for the node
//	                  └ pivot 1 ⇢ call 1 ⇢ done 1 ┘
//
// The pivots are there because a control edge (⇢) cannot start at just one output of a Switch.
func (e *expansion) branch(switchOp string, switchAttrs opmeta.Attrs, selector graph.Output, branches []opmeta.Func) {
	choice := e.add("choice", switchOp, switchAttrs, selector, selector)
	choice.SetAttr("T", graph.Use{Node: choice, Input: 1}.DType())
	choice.AddControlInputs(e.origin.ControlInputs()...)
	var switches []*graph.Node
	for i := 1; i < e.origin.NumInputs(); i++ {
		gate := e.add("input", switchOp, switchAttrs, e.origin.Input(i), selector)
		gate.SetAttr("T", e.inputType(i))
		switches = append(switches, gate)
	}
	calls := make([]*graph.Node, len(branches))
	finished := make([]graph.Output, len(branches))
	for i, f := range branches {
		name := "branch_" + strconv.Itoa(i)
		pivot := e.add(name+"_pivot", "Identity", nil, choice.Output(i))
		calls[i] = e.call(name, f, pivot, outputsAt(switches, i))
		finished[i] = e.add(name+"_done", "Identity", nil, pivot.Output(0)).Output(0)
		finished[i].Node.AddControlInputs(calls[i])
	}
	results := make([]graph.Output, e.origin.NumOutputs())
	for i := range results {
		results[i] = e.add("output", "Merge", nil, outputsAt(calls, i)...).Output(0)
	}
	e.origin.Forward(results, e.add("done", "Merge", nil, finished...))
}

// loop gives each loop variable the cycle
//
//	Enter ─ Merge ─ Switch ─ body ─ NextIteration ─ (back to Merge)
//	          │       ├ Exit
//	         cond ─ LoopCond
//
// A call's results follow its side effects, so those of one trip precede those of the next.
func (e *expansion) loop() {
	count := e.origin.NumInputs()
	start := e.start()
	frame := opmeta.Attrs{
		"frame_name":          opmeta.Value(start.Name()),
		"parallel_iterations": opmeta.Value(max(1, e.origin.Attr("parallel_iterations").GetI())),
	}
	var merges, switches, exits []*graph.Node
	for _, value := range start.Outputs() {
		enter := e.add("enter", "Enter", frame, value).Output(0)
		merges = append(merges, e.add("merge", "Merge", nil, enter, enter)) // The second input comes later.
	}
	cond := e.call("cond", e.function("cond"), merges[0], outputsAt(merges[:count], 0))
	proceed := e.add("loop_cond", "LoopCond", nil, e.toBool(cond.Output(0), cond.Output(0).DType())).Output(0)
	for _, merge := range merges {
		gate := e.add("switch", "Switch", nil, merge.Output(0), proceed)
		switches = append(switches, gate)
		exits = append(exits, e.add("exit", "Exit", nil, gate.Output(0)))
	}
	pivot := e.add("pivot", "Identity", nil, switches[0].Output(1))
	body := e.call("body", e.function("body"), pivot, outputsAt(switches[:count], 1))
	for i, merge := range merges {
		value := pivot.Output(0)
		if i < count {
			value = body.Output(i)
		}
		next := e.add("next", "NextIteration", nil, value)
		next.AddControlInputs(body)
		merge.SetInput(1, next.Output(0))
	}
	e.origin.Forward(outputsAt(exits[:count], 0), exits...)
}

// start returns a node whose outputs are the loop's first values. They are all live or all dead,
// as a frame needs. A loop with no variables gets a token, since something has to go round.
func (e *expansion) start() *graph.Node {
	start := e.add("start", "IdentityN", opmeta.Attrs{"T": e.origin.Attr("T")}, e.origin.Inputs()...)
	if e.origin.NumInputs() == 0 {
		start.SetConst(tensor.Scalar(true))
	}
	start.AddControlInputs(e.origin.ControlInputs()...)
	return start
}

func outputsAt(nodes []*graph.Node, index int) []graph.Output {
	outputs := make([]graph.Output, len(nodes))
	for i, n := range nodes {
		outputs[i] = n.Output(index)
	}
	return outputs
}
