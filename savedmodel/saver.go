package savedmodel

import (
	"slices"
	"strconv"
	"strings"

	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tfpb"
)

// Which node holds which checkpoint key is written down in one place for TF1 and TF2 alike: the
// saver's restore graph. There RestoreV2 nodes read keys, and their outputs pass through identities
// and calls to ops such as AssignVariableOp, whose first input is the holder. The tracer follows
// those edges backwards without running anything.

const (
	maxTraceSteps  = 1 << 24
	maxCallDepth   = 32
	maxConversions = 2
)

// assignment is one op of the restore graph that stores values in a node of the main graph.
type assignment struct {
	node, op string
	// sources is nil if the values are computed, and not just read.
	sources []source
	// isOptional lets the checkpoint lack the only source.
	isOptional bool
}

// source is a checkpoint key, the spec of a slice of it, and what the saver then does to the value.
type source struct {
	key, slice  string
	conversions []conversion
}

// scope is the main graph, or one call of a function.
type scope struct {
	nodes     map[string]*tfpb.NodeDef
	arguments map[string]endpoint
	depth     int
}

// endpoint is the output that an edge starts from. Its node is nil if there is none.
type endpoint struct {
	scope *scope
	node  *tfpb.NodeDef
	index int
}

type tracer struct {
	functions   map[string]*tfpb.FunctionDef
	stepsLeft   int
	assignments []assignment
}

func traceSaver(graph *tfpb.GraphDef, restoreOp string) ([]assignment, error) {
	t := &tracer{functions: make(map[string]*tfpb.FunctionDef), stepsLeft: maxTraceSteps}
	for _, function := range graph.GetLibrary().GetFunction() {
		t.functions[function.GetSignature().GetName()] = function
	}
	main := newScope(graph.GetNode(), 0)
	if main.nodes[nodeName(restoreOp)] == nil {
		return nil, status.Errorf(status.NotFound, "the graph lacks the saver's restore op %q", restoreOp)
	}
	seen := make(map[string]bool)
	for queue := []string{restoreOp}; len(queue) > 0; queue = queue[1:] {
		if node := main.nodes[nodeName(queue[0])]; node != nil && !seen[node.GetName()] {
			seen[node.GetName()] = true
			queue = append(queue, node.GetInput()...)
			t.visit(main, node)
		}
	}
	if t.stepsLeft < 0 {
		return nil, status.Errorf(status.ResourceExhausted, "the saver's graph is cyclic, or too large or deep to follow")
	}
	return t.assignments, nil
}

func newScope(nodes []*tfpb.NodeDef, depth int) *scope {
	s := &scope{nodes: make(map[string]*tfpb.NodeDef, len(nodes)), arguments: make(map[string]endpoint), depth: depth}
	for _, node := range nodes {
		s.nodes[node.GetName()] = node
	}
	return s
}

func nodeName(input string) string {
	name, _, _ := strings.Cut(strings.TrimPrefix(input, "^"), ":")
	return name
}

func (t *tracer) spend(steps int) bool {
	t.stepsLeft = max(t.stepsLeft-steps, -1)
	return t.stepsLeft >= 0
}

func (t *tracer) visit(s *scope, node *tfpb.NodeDef) {
	if !t.spend(1) || isIdentity(node) || node.GetOp() == "Reshape" {
		return
	}
	inputs := t.inputs(s, node)
	if callee := t.callee(node); callee != nil {
		t.visitCall(callee, inputs, s.depth+1)
		return
	}
	if len(inputs) < 2 || inputs[0].node == nil || inputs[0].scope.depth > 0 {
		return
	}
	a := assignment{node: inputs[0].node.GetName(), op: node.GetOp()}
	for _, input := range inputs[1:] {
		if from, ok := t.source(input); ok {
			a.sources = append(a.sources, from)
		}
	}
	if len(a.sources) == 0 && !strings.HasPrefix(a.op, "Assign") && !strings.HasPrefix(a.op, "LookupTableImport") {
		return
	}
	if len(a.sources) < len(inputs)-1 {
		a.sources = nil
	}
	t.assignments = append(t.assignments, a)
}

func (t *tracer) callee(node *tfpb.NodeDef) *tfpb.FunctionDef {
	if strings.HasSuffix(node.GetOp(), "PartitionedCall") {
		return t.functions[node.GetAttr()["f"].GetFunc().GetName()]
	}
	return t.functions[node.GetOp()]
}

func (t *tracer) visitCall(callee *tfpb.FunctionDef, inputs []endpoint, depth int) {
	if depth > maxCallDepth {
		t.stepsLeft = -1
	}
	if !t.spend(len(callee.GetNodeDef())) {
		return
	}
	body := newScope(callee.GetNodeDef(), depth)
	parameters := callee.GetSignature().GetInputArg()
	for i := range min(len(parameters), len(inputs)) {
		body.arguments[parameters[i].GetName()] = inputs[i]
	}
	for _, node := range callee.GetNodeDef() {
		t.visit(body, node)
	}
}

func isIdentity(node *tfpb.NodeDef) bool {
	return node.GetOp() == "Identity" && len(node.GetInput()) > 0
}

func (t *tracer) inputs(s *scope, node *tfpb.NodeDef) []endpoint {
	var inputs []endpoint
	for _, input := range node.GetInput() {
		if !strings.HasPrefix(input, "^") {
			inputs = append(inputs, t.resolve(s, input))
		}
	}
	return inputs
}

// resolve follows an input back through identities and arguments.
func (t *tracer) resolve(s *scope, input string) endpoint {
	for t.spend(1) {
		if argument, ok := s.arguments[input]; ok {
			return argument
		}
		node := s.nodes[nodeName(input)]
		if !isIdentity(node) {
			index := 0
			if colon := strings.LastIndexByte(input, ':'); colon >= 0 {
				index, _ = strconv.Atoi(input[colon+1:]) // A name with no number means the first output.
			}
			return endpoint{s, node, index}
		}
		input = node.GetInput()[0]
	}
	return endpoint{}
}

// source reports which key an output holds, if it is one of a RestoreV2, perhaps reshaped or cast.
func (t *tracer) source(output endpoint) (source, bool) {
	var conversions []conversion
	for len(conversions) < maxConversions {
		step, input := t.conversion(output)
		if step == nil {
			break
		}
		conversions = slices.Insert(conversions, 0, step)
		output = input
	}
	if output.node.GetOp() != "RestoreV2" {
		return source{}, false
	}
	inputs := t.inputs(output.scope, output.node)
	if len(inputs) != 3 || slices.ContainsFunc(inputs[1:], func(e endpoint) bool { return e.node.GetOp() != "Const" }) {
		return source{}, false
	}
	return source{constantString(inputs[1].node, output.index), constantString(inputs[2].node, output.index), conversions}, output.index >= 0
}

// constantString returns element i of a Const node of strings, whose last value repeats.
func constantString(node *tfpb.NodeDef, i int) string {
	values := node.GetAttr()["value"].GetTensor().GetStringVal()
	if len(values) == 0 || i < 0 {
		return ""
	}
	return string(values[min(i, len(values)-1)])
}
