package graph

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tfpb"
)

// FunctionDef converts the function to a message. For a function that was imported and not changed,
// that is equal to the one it came from. The result depends only on the function, so it is deterministic.
func (f *Function) FunctionDef() (*tfpb.FunctionDef, error) {
	def, err := f.withSingleEffects().export()
	return def, status.Annotate(err, "function %q", f.Name)
}

// withSingleEffects returns f, or a copy in which each control result waits for exactly one node, as
// a FunctionDef needs. Rewrites can leave any number.
func (f *Function) withSingleEffects() *Function {
	needsJoin := func(ret *Node) bool { return len(ret.controlInputs) != 1 }
	if !slices.ContainsFunc(f.ControlRets, needsJoin) {
		return f
	}
	f = f.Clone()
	for _, ret := range f.ControlRets {
		if needsJoin(ret) {
			join := f.Add(ret.name+"/join", "NoOp", nil)
			for _, effect := range slices.Clone(ret.controlInputs) {
				join.AddControlInputs(effect)
				ret.RemoveControlInput(effect)
			}
			ret.AddControlInputs(join)
		}
	}
	return f
}

func (f *Function) export() (*tfpb.FunctionDef, error) {
	signature, err := f.signature()
	if err != nil {
		return nil, err
	}
	def := &tfpb.FunctionDef{
		Signature: signature, Attr: f.Attrs, ArgAttr: f.argAttrs(), ResourceArgUniqueId: f.resourceIDs(),
		Ret: map[string]string{}, ControlRet: map[string]string{},
	}
	def.ProtoReflect().SetUnknown(f.definition.ProtoReflect().GetUnknown())
	for _, n := range f.Nodes() {
		if n.isInterface() {
			continue
		}
		nodeDef, err := n.export(f.spell)
		if err != nil {
			return nil, err
		}
		def.NodeDef = append(def.NodeDef, nodeDef)
	}
	for i, ret := range f.Rets {
		name := signature.OutputArg[i].Name
		spelled, err := f.spell(ret.inputs, []string{f.definition.GetRet()[name]})
		if err != nil {
			return nil, err
		}
		if len(spelled) != 1 {
			return nil, status.Errorf(status.InvalidArgument, "result %q has %d inputs, not 1", name, len(spelled))
		}
		def.Ret[name] = spelled[0]
	}
	for i, name := range declaredNames(f.ControlRets) {
		def.ControlRet[name] = f.ControlRets[i].controlInputs[0].name
	}
	return def, nil
}

func (f *Function) signature() (*tfpb.OpDef, error) {
	if f.Name == "" {
		return nil, status.Errorf(status.InvalidArgument, "a function has no name")
	}
	signature := &tfpb.OpDef{}
	if f.definition != nil {
		signature = proto.CloneOf(f.definition.GetSignature())
	} else {
		signature.IsStateful = len(f.ControlRets) > 0 || slices.ContainsFunc(f.Nodes(), func(n *Node) bool {
			return n.IsStateful() && !n.Is(OpArg, OpRetval)
		})
	}
	signature.Name = f.Name
	signature.Attr = f.parameters
	signature.InputArg = nil
	signature.OutputArg = nil
	for i, arg := range f.Args {
		if arg.name == "" {
			return nil, status.Errorf(status.InvalidArgument, "argument %d has no name", i)
		}
		signature.InputArg = append(signature.InputArg, f.declare(arg, arg.name))
	}
	for i, name := range declaredNames(f.Rets) {
		if name == "" {
			return nil, status.Errorf(status.InvalidArgument, "result %d has no name", i)
		}
		signature.OutputArg = append(signature.OutputArg, f.declare(f.Rets[i], name))
	}
	names := declaredNames(f.ControlRets)
	if i := slices.Index(names, ""); i >= 0 {
		return nil, status.Errorf(status.InvalidArgument, "control result %d has no name", i)
	}
	if !slices.Equal(names, controlRetNames(f.definition)) {
		signature.ControlOutput = names
	}
	return signature, nil
}

// declaredNames returns the names that results have in the signature. The elements of a list share
// a declaration, so a name that is taken gets a suffix.
func declaredNames(rets []*Node) []string {
	names := make([]string, len(rets))
	taken := map[string]bool{}
	for i, ret := range rets {
		name := ret.name
		if ret.declared != nil {
			name = ret.declared.GetName()
		}
		for taken[name] {
			name += "_" + strconv.Itoa(i)
		}
		names[i], taken[name] = name, true
	}
	return names
}

// declare describes an argument or a result for the signature.
func (f *Function) declare(n *Node, name string) *tfpb.OpDef_ArgDef {
	arg := &tfpb.OpDef_ArgDef{}
	if n.declared != nil {
		arg = proto.CloneOf(n.declared)
	}
	arg.Name = name
	if !f.IsGeneric() {
		arg.NumberAttr, arg.TypeListAttr = "", ""
	}
	switch dtype := n.attrs["T"]; {
	case arg.TypeListAttr != "":
	case dtype.GetPlaceholder() != "":
		arg.TypeAttr = dtype.GetPlaceholder()
	case baseType(arg.Type) != baseType(dtype.GetType()):
		arg.Type, arg.TypeAttr = dtype.GetType(), ""
	}
	return arg
}

// argAttrs collects the attributes of the _Arg nodes that are not those of the op.
func (f *Function) argAttrs() map[uint32]*tfpb.FunctionDef_ArgAttrs {
	all := map[uint32]*tfpb.FunctionDef_ArgAttrs{}
	for i, arg := range f.Args {
		attrs := maps.Clone(arg.attrs)
		delete(attrs, "T")
		delete(attrs, "index")
		if _, wasListed := f.definition.GetArgAttr()[uint32(i)]; wasListed || len(attrs) > 0 {
			all[uint32(i)] = &tfpb.FunctionDef_ArgAttrs{Attr: attrs}
		}
	}
	return all
}

// resourceIDs follows each argument from its position in the imported signature to its present one.
func (f *Function) resourceIDs() map[uint32]uint32 {
	byDeclaration := map[*tfpb.OpDef_ArgDef]uint32{}
	for i, declared := range f.definition.GetSignature().GetInputArg() {
		if id, ok := f.definition.GetResourceArgUniqueId()[uint32(i)]; ok {
			byDeclaration[declared] = id
		}
	}
	ids := map[uint32]uint32{}
	for i, arg := range f.Args {
		if id, ok := byDeclaration[arg.declared]; ok {
			ids[uint32(i)] = id
		}
	}
	return ids
}

// spell names inputs as a FunctionDef does. One list of tensors has several spellings, so it keeps
// the original one as long as that still means these inputs.
func (f *Function) spell(inputs []Output, original []string) ([]string, error) {
	if f.means(original, inputs) {
		return original, nil
	}
	names := make([]string, len(inputs))
	for i, input := range inputs {
		arg, offset, ok := input.locate()
		switch {
		case input.Node.IsSymbolic():
			names[i] = input.String()
		case input.Is(OpArg):
			names[i] = input.Node.name
		case ok:
			names[i] = input.Node.name + ":" + arg.Name + ":" + strconv.Itoa(offset)
		default:
			return nil, input.Node.errorf(status.NotFound, "no known signature gives a name to output %d", input.Index)
		}
	}
	return names, nil
}

func (f *Function) means(names []string, inputs []Output) bool {
	for _, name := range names {
		if nodeName, _, _ := strings.Cut(name, ":"); f.byName[nodeName] != nil && f.byName[nodeName].IsSymbolic() {
			if len(inputs) == 0 || inputs[0].String() != name {
				return false
			}
			inputs = inputs[1:]
			continue
		}
		outputs, ok := resolveIn(f.Graph, nil, name)
		if !ok || len(outputs) > len(inputs) || !slices.Equal(outputs, inputs[:len(outputs)]) {
			return false
		}
		inputs = inputs[len(outputs):]
	}
	return len(inputs) == 0
}
