package graph

import (
	"maps"
	"slices"
	"strings"

	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tfpb"
)

// maxEdgesPerNode, times the limit on nodes, bounds a function's edges: one name can stand for a long list.
const maxEdgesPerNode = 4

// ImportFunction converts a FunctionDef as it is, so a generic function stays generic. The library,
// which may be nil as for [New], gives the signatures of the ops and the functions that it uses.
func ImportFunction(def *tfpb.FunctionDef, library *Library) (*Function, error) {
	if def.GetSignature().GetName() == "" {
		return nil, status.Errorf(status.InvalidArgument, "a function has no name")
	}
	if library == nil {
		library = NewLibrary(nil, Limits{})
	}
	return importFunction(def, library, nil)
}

type functionImporter struct {
	*Function
	// bindings holds the attributes of an instance, and is nil when the function is read as it is.
	bindings opmeta.Attrs
	// lists holds the arguments that a list was expanded to.
	lists map[string][]Output
	// symbols holds the output that each name of a symbolic node's outputs was given.
	symbols map[string]Output
	edges   int
}

func importFunction(def *tfpb.FunctionDef, library *Library, bindings opmeta.Attrs) (*Function, error) {
	name := def.GetSignature().GetName()
	size := len(def.GetNodeDef()) + len(def.GetSignature().GetInputArg()) + len(def.GetRet())
	if err := library.checkSize(size); err != nil {
		return nil, status.Annotate(err, "function %q", name)
	}
	f := &Function{Graph: newGraph(library, size), Name: name, Attrs: def.GetAttr(), definition: def}
	if bindings == nil {
		f.parameters = def.GetSignature().GetAttr()
	}
	im := functionImporter{Function: f, bindings: bindings, lists: map[string][]Output{}, symbols: map[string]Output{}}
	if err := im.run(); err != nil {
		return nil, status.Annotate(err, "function %q", name)
	}
	return f, nil
}

func (im *functionImporter) run() error {
	meta, err := opmeta.FromOpDef(im.definition.GetSignature())
	if err != nil {
		return err
	}
	body, err := im.addBody()
	if err != nil {
		return err
	}
	for i, arg := range meta.Inputs {
		if err := im.addArg(i, arg); err != nil {
			return err
		}
	}
	for _, n := range body {
		err := n.importInputs(func(name string) error {
			outputs, err := im.resolve(name)
			for _, output := range outputs {
				n.AddInput(output)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return im.addResults(meta)
}

func (im *functionImporter) addBody() ([]*Node, error) {
	for _, def := range im.definition.GetNodeDef() {
		attrs := opmeta.Attrs(def.GetAttr())
		if im.bindings != nil {
			var err error
			if attrs, err = substitute(attrs, im.bindings); err != nil {
				return nil, status.WithNode(err, def.GetName(), def.GetOp())
			}
		}
		n, err := im.importNode(def, attrs)
		if err != nil {
			return nil, err
		}
		n.isEffectListed = listsEffects(im.definition)
	}
	return im.Nodes(), nil
}

// listsEffects reports whether every side effect of a function is a control result or comes before one. That holds
// for what tf.function has traced, and for a function that has none, but not for TF1's Defun.
func listsEffects(def *tfpb.FunctionDef) bool {
	return def.GetAttr()["_construction_context"] != nil || len(def.GetControlRet()) > 0 || !def.GetSignature().GetIsStateful()
}

// expand returns the attribute T of each node that stands for an argument or a result.
func (im *functionImporter) expand(arg opmeta.Arg) ([]*tfpb.AttrValue, error) {
	if name := arg.TypeAttr + arg.TypeListAttr; im.IsGeneric() && name != "" {
		return []*tfpb.AttrValue{opmeta.Value(opmeta.Placeholder(name))}, nil
	} else if im.IsGeneric() {
		return []*tfpb.AttrValue{opmeta.Value(arg.Type)}, nil
	}
	count, ok := argLen(arg, im.bindings)
	if !ok || arg.TypeAttr != "" && im.bindings[arg.TypeAttr] == nil {
		return nil, status.Errorf(status.InvalidArgument, "the attributes do not give the type or the length of %q", arg.Name)
	}
	if err := im.library.checkSize(im.Len() + count); err != nil {
		return nil, err
	}
	types := make([]*tfpb.AttrValue, count)
	for i := range types {
		types[i] = typeAt(arg, i, im.bindings)
	}
	return types, nil
}

func (im *functionImporter) addArg(position int, arg opmeta.Arg) error {
	if _, isTaken := im.lists[arg.Name]; arg.Name == "" || isTaken || im.checkNewName(arg.Name) != nil {
		return status.Errorf(status.InvalidArgument, "argument %d needs a name of its own, not %q", position, arg.Name)
	}
	types, err := im.expand(arg)
	if err != nil {
		return err
	}
	var elements []Output
	for _, dtype := range types {
		attrs := opmeta.Attrs{}
		maps.Copy(attrs, im.definition.GetArgAttr()[uint32(position)].GetAttr())
		attrs["T"], attrs["index"] = dtype, opmeta.Value(len(im.Args))
		n := im.newNode(im.uniqueName(arg.Name))
		n.setOp(OpArg)
		n.attrs = attrs
		n.declared = im.definition.GetSignature().GetInputArg()[position]
		im.Args = append(im.Args, n)
		elements = append(elements, n.Output(0))
	}
	switch {
	case !isList(arg):
	case im.IsGeneric():
		elements[0].Node.symbols = []string{}
	default:
		im.lists[arg.Name] = elements
	}
	return nil
}

// addResults resolves every name before it adds a node, so that no name can refer to a result.
func (im *functionImporter) addResults(meta *opmeta.Meta) error {
	values := make([][]Output, len(meta.Outputs))
	for i, arg := range meta.Outputs {
		name, ok := im.definition.GetRet()[arg.Name]
		if arg.Name == "" {
			return status.Errorf(status.InvalidArgument, "result %d has no name", i)
		} else if !ok {
			return status.Errorf(status.InvalidArgument, "nothing is returned for result %q", arg.Name)
		}
		var err error
		if values[i], err = im.resolve(name); err != nil {
			return status.Annotate(err, "result %q", arg.Name)
		}
	}
	controlNames := controlRetNames(im.definition)
	effects := make([]*Node, len(controlNames))
	for i, name := range controlNames {
		nodeName := im.definition.GetControlRet()[name]
		effects[i] = im.byName[nodeName]
		if effects[i] == nil {
			return status.Errorf(status.InvalidArgument, "control result %q is %q, which names no node", name, nodeName)
		}
	}
	for i, arg := range meta.Outputs {
		types, err := im.expand(arg)
		if err != nil {
			return err
		}
		if len(types) != len(values[i]) {
			return status.Errorf(status.InvalidArgument, "result %q has %d tensors, but %d are returned",
				arg.Name, len(types), len(values[i]))
		}
		for j, value := range values[i] {
			ret := im.AddRet(arg.Name, value)
			ret.attrs["T"] = types[j]
			ret.declared = im.definition.GetSignature().GetOutputArg()[i]
		}
	}
	for i, effect := range effects {
		im.AddControlRet(controlNames[i], effect)
	}
	return nil
}

// controlRetNames lists the control results of the signature, and then any that only the body has.
func controlRetNames(def *tfpb.FunctionDef) []string {
	var names []string
	seen := map[string]bool{}
	for _, name := range slices.Concat(def.GetSignature().GetControlOutput(), slices.Sorted(maps.Keys(def.GetControlRet()))) {
		if !seen[name] {
			seen[name], names = true, append(names, name)
		}
	}
	return names
}

// resolve returns the tensors that a name stands for: "arg", "arg:index", "node:output" or "node:output:index".
func (im *functionImporter) resolve(name string) ([]Output, error) {
	nodeName, rest, _ := strings.Cut(name, ":")
	n := im.byName[nodeName]
	if _, isList := im.lists[nodeName]; !isList && n == nil {
		return nil, status.Errorf(status.InvalidArgument, "input %q names no node or argument", name)
	} else if !isList && im.mustStaySymbolic(n) {
		return []Output{im.symbol(n, name, rest)}, nil
	}
	outputs, ok := resolveIn(im.Graph, im.lists, name)
	if !ok {
		return nil, status.Errorf(status.InvalidArgument, "input %q names no output of %q", name, nodeName)
	}
	im.edges += len(outputs)
	if im.edges/maxEdgesPerNode > im.library.limits.MaxNodes {
		return nil, status.Errorf(status.ResourceExhausted, "the function has over %d edges", im.edges-len(outputs))
	}
	return outputs, nil
}

func (im *functionImporter) mustStaySymbolic(n *Node) bool {
	if _, isCounted := n.declaredOutputs(); !isCounted {
		return true
	}
	return im.IsGeneric() && slices.ContainsFunc(n.Meta().Outputs, isList)
}

func (im *functionImporter) symbol(n *Node, name, suffix string) Output {
	output, ok := im.symbols[name]
	if !ok {
		output = n.Output(len(n.symbols))
		im.symbols[name] = output
		n.symbols = append(n.symbols, suffix)
	}
	return output
}

// resolveIn is resolve for the nodes of g that are not symbolic.
func resolveIn(g *Graph, lists map[string][]Output, name string) ([]Output, bool) {
	nodeName, rest, hasRest := strings.Cut(name, ":")
	if list, ok := lists[nodeName]; ok {
		first, count, ok := pick(len(list), rest, hasRest)
		return list[first : first+count], ok
	}
	n := g.byName[nodeName]
	if n == nil || n.Meta() == nil {
		return nil, false
	}
	if n.op == OpArg {
		return []Output{n.Output(0)}, !hasRest || rest == "0"
	}
	outputName, digits, hasIndex := strings.Cut(rest, ":")
	start := 0
	for _, arg := range n.Meta().Outputs {
		length, _ := argLen(arg, n.attrs)
		if arg.Name != outputName {
			start += length
			continue
		}
		first, count, ok := pick(length, digits, hasIndex)
		outputs := make([]Output, count)
		for i := range outputs {
			outputs[i] = n.Output(start + first + i)
		}
		return outputs, ok
	}
	return nil, false
}

// pick selects one element of a list, or all of them if there is no index.
func pick(length int, digits string, hasIndex bool) (first, count int, ok bool) {
	if !hasIndex {
		return 0, length, true
	}
	if index, ok := parseIndex(digits); ok && index < length {
		return index, 1, true
	}
	return 0, 0, false
}
