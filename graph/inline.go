package graph

import (
	"slices"

	"github.com/kfrt/kfrt/status"
)

// maxPrefixLen bounds the part of an inlined node's name that comes from its callers, which would
// otherwise make the names of a deep nest quadratic in size.
const maxPrefixLen = 256

// Inlined is what took the place of a call.
type Inlined struct {
	// Nodes holds the new nodes, among which may be further calls.
	Nodes []*Node
	// Results holds the values of the call's outputs.
	Results []Output
}

// Inline replaces a call with a copy of body, an instance of its callee, which is only read. Nodes
// that a call does not run are left out, and the call itself stays as [Node.Forward] leaves it.
//
// The order of side effects survives: no part of the body starts before the call's control inputs,
// and both its results and the nodes that wait for the call follow every effect. As in TensorFlow,
// a part of the body need not wait for an argument that it does not use. If the graph has Switch or
// Enter nodes it does wait, so that the whole body shares the frame and the deadness of the call.
//
// After an error the graph is as it was.
func Inline(call *Node, body *Function) (*Inlined, error) {
	if err := checkInlining(call, body); err != nil {
		return nil, status.WithNode(err, call.name, call.op)
	}
	in := inliner{call: call, body: body, graph: call.graph, prefix: call.name[max(0, len(call.name)-maxPrefixLen):] + "/"}
	if len(call.name) > maxPrefixLen {
		in.prefix = "nested" + in.prefix // A name cannot start with just any character.
	}
	firstID := in.graph.NumIDs()
	hadInterface := in.graph.hasInterface
	in.addStart()
	in.copyBody()
	results, done := in.addResults()
	in.graph.hasInterface = hadInterface // The copies of the results are Identity nodes by now.
	call.Forward(results, done...)
	return &Inlined{Nodes: slices.Clone(in.graph.nodes[firstID:]), Results: results}, nil
}

func checkInlining(call *Node, body *Function) error {
	if body.IsGeneric() {
		return status.Errorf(status.InvalidArgument, "function %q is generic: instantiate it first", body.Name)
	}
	if call.IsSymbolic() {
		return status.Errorf(status.InvalidArgument, "the call's outputs are known only by name")
	}
	if err := matchTypes(body.Name, "takes", body.ArgTypes(), dtypes(call.inputs)); err != nil {
		return err
	}
	if err := matchTypes(body.Name, "returns", body.RetTypes(), dtypes(call.Outputs())); err != nil && call.Meta() != nil {
		return err
	}
	for _, use := range call.uses {
		if use.Source().Index >= len(body.Rets) {
			return status.Errorf(status.InvalidArgument, "node %q uses %q, which does not exist", use.Node.name, use.Source())
		}
	}
	return call.graph.library.checkSize(call.graph.Len() + body.Len())
}

type inliner struct {
	call   *Node
	body   *Function
	graph  *Graph
	prefix string

	// start is what the body waits for, or nil if there is nothing.
	start  *Node
	args   map[*Node]Output
	copies []*Node // by ID in body
}

func (in *inliner) addStart() {
	values := slices.Clone(in.call.inputs)
	// An IdentityN is dead if any input is, and reads a reference once, as a call does.
	if len(values) > 0 && (in.graph.hasDataflow || slices.ContainsFunc(values, Output.IsRef)) {
		in.start = in.graph.Add(in.prefix+"inputs", "IdentityN", nil, values...)
		in.start.SetAttr("T", in.body.ArgTypes())
		values = in.start.Outputs()
	} else if len(in.call.controlInputs) > 0 {
		in.start = in.graph.Add(in.prefix+"start", "NoOp", nil)
	}
	if in.start != nil {
		in.start.AddControlInputs(in.call.controlInputs...)
	}
	in.args = make(map[*Node]Output, len(values))
	for i, arg := range in.body.Args {
		in.args[arg] = values[i]
	}
}

func (in *inliner) copyBody() {
	nodes := in.body.Nodes()
	runs := in.body.ancestors(slices.DeleteFunc(slices.Clone(nodes), func(n *Node) bool { return !n.runsUnasked() }), nil)
	nodes = slices.DeleteFunc(nodes, func(n *Node) bool { return !runs[n.id] || n.Is(OpArg, OpControlRet) })
	in.copies = make([]*Node, in.body.NumIDs())
	frames := map[string]string{}
	for _, n := range nodes {
		twin := in.graph.addCopy(in.prefix+n.name, n)
		in.copies[n.id] = twin
		twin.DeleteAttr("_class") // It names nodes as the body knew them.
		if twin.isEnter() {
			// Each copy of a loop needs a frame of its own, and a node's name is unique.
			frame := string(n.attrs["frame_name"].GetS())
			if frames[frame] == "" {
				frames[frame] = twin.name
			}
			twin.SetAttr("frame_name", frames[frame])
		}
	}
	for _, n := range nodes {
		in.copyEdges(n)
	}
}

func (in *inliner) copyEdges(n *Node) {
	twin := in.copies[n.id]
	needsStart := len(n.inputs) == 0 && len(n.controlInputs) == 0
	for _, input := range n.inputs {
		if value, isArg := in.args[input.Node]; isArg {
			twin.AddInput(value)
			needsStart = needsStart || value.Node != in.start
		} else {
			twin.AddInput(in.copies[input.Node.id].Output(input.Index))
		}
	}
	for _, control := range n.controlInputs {
		twin.AddControlInputs(in.control(control))
	}
	if needsStart && in.start != nil {
		twin.AddControlInputs(in.start)
	}
}

// control returns the node to wait for in place of a node of the body. An argument gets an Identity
// the first time, because waiting for a tensor's producer is not the same as waiting for the tensor.
func (in *inliner) control(n *Node) *Node {
	if in.copies[n.id] == nil {
		identity := in.graph.Add(in.prefix+n.name, "Identity", nil, in.args[n])
		identity.SetAttr("T", n.attrs["T"])
		if in.start != nil {
			identity.AddControlInputs(in.start)
		}
		in.copies[n.id] = identity
	}
	return in.copies[n.id]
}

// addResults returns the call's outputs, and what a node that waited for the call must wait for.
func (in *inliner) addResults() (results []Output, done []*Node) {
	if effects := in.effects(); len(effects) > 0 {
		join := in.graph.Add(in.prefix+"effects", "NoOp", nil)
		join.AddControlInputs(effects...)
		done = append(done, join)
	}
	for _, ret := range in.body.Rets {
		identity := in.copies[ret.id]
		identity.source, identity.declared = nil, nil
		identity.Rewrite("Identity", withAttr(nil, "T", ret.attrs["T"]), identity.inputs...)
		identity.AddControlInputs(done...)
		results = append(results, identity.Output(0))
	}
	if in.body.hasDataflow {
		for _, result := range results {
			done = append(done, result.Node)
		}
	}
	if in.start != nil {
		done = append(done, in.start)
	}
	return results, done
}

// effects returns the copies of the control results, and of the stateful nodes that those do not
// follow. In a body with Switch or Enter nodes a stateful node may be dead or inside a loop, where
// nothing can wait for it, so only the results speak for it.
func (in *inliner) effects() []*Node {
	var effects []*Node
	for _, ret := range in.body.ControlRets {
		for _, effect := range ret.controlInputs {
			effects = append(effects, in.control(effect))
		}
	}
	if in.body.hasDataflow {
		return effects
	}
	covered := in.body.ancestors(in.body.ControlRets, nil)
	for _, n := range in.body.Nodes() {
		if !covered[n.id] && !n.isInterface() && n.runsUnasked() {
			effects = append(effects, in.copies[n.id])
		}
	}
	return effects
}

// Forward retires a node whose work other nodes now do: its outputs are these values, and it is over
// once the nodes in done have run. In a graph with no arguments or results, where any tensor may be
// fed or fetched by name, it becomes an IdentityN of the values. Otherwise its users read the values
// directly, and it becomes a NoOp for those that wait for it.
func (n *Node) Forward(values []Output, done ...*Node) {
	if !n.graph.hasInterface && len(values) > 0 {
		n.Rewrite("IdentityN", nil, values...)
	} else {
		for _, use := range n.Uses() {
			use.Node.SetInput(use.Input, values[use.Source().Index])
		}
		n.Rewrite("NoOp", nil)
	}
	n.AddControlInputs(done...)
}
