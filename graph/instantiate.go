package graph

import (
	"maps"

	"google.golang.org/protobuf/proto"

	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tfpb"
)

// Instantiate returns a copy of a function that is ready to run: the attributes of ref, or their
// defaults, replace its placeholders, and each tensor of a list is an argument or a result of its
// own. Attributes that the function does not declare are ignored. An unknown name is NotFound.
func (l *Library) Instantiate(ref opmeta.Func) (*Function, error) {
	if meta, ok := l.opWithBody(ref.Name); ok {
		f, err := l.instantiateBody(meta, ref.Attrs)
		return f, status.Annotate(err, "the body of op %q", ref.Name)
	}
	e, err := l.find(ref.Name)
	if err != nil {
		return nil, err
	}
	if len(e.def.GetSignature().GetAttr()) == 0 {
		return l.Function(ref.Name)
	}
	bindings, err := e.bind(ref.Attrs)
	if err != nil {
		return nil, status.Annotate(err, "function %q", ref.Name)
	}
	return importFunction(e.def, l, bindings)
}

// InstanceKey returns a string that two references share exactly if [Library.Instantiate] gives the
// same function for them. For a function that is not generic it is the name.
func (l *Library) InstanceKey(ref opmeta.Func) string {
	meta, ok := l.opWithBody(ref.Name)
	if !ok {
		meta, ok = l.Signature(ref.Name)
	}
	if !ok || len(meta.Attrs) == 0 {
		return ref.Name
	}
	// Marshalling fails only on a name that is not UTF-8, and still gives all the bytes then.
	key, _ := proto.MarshalOptions{Deterministic: true}.Marshal(&tfpb.NameAttrList{Attr: declaredAttrs(meta, ref.Attrs)})
	return ref.Name + "\x00" + string(key)
}

func declaredAttrs(meta *opmeta.Meta, attrs opmeta.Attrs) opmeta.Attrs {
	attrs = meta.FillDefaults(attrs)
	declared := make(opmeta.Attrs, len(meta.Attrs))
	for _, def := range meta.Attrs {
		if value, ok := attrs[def.Name]; ok {
			declared[def.Name] = value
		}
	}
	return declared
}

// bind returns the checked value of each attribute that the function declares.
func (e *entry) bind(attrs opmeta.Attrs) (opmeta.Attrs, error) {
	meta, err := e.signature()
	if err != nil {
		return nil, err
	}
	bindings := declaredAttrs(meta, attrs)
	if hasPlaceholder(bindings) {
		return nil, status.Errorf(status.InvalidArgument, "its attributes %v are not all known", bindings)
	}
	return bindings, meta.Validate(bindings)
}

func hasPlaceholder(attrs opmeta.Attrs) bool {
	for _, value := range attrs {
		if value.GetPlaceholder() != "" {
			return true
		}
	}
	for _, f := range functionsIn(attrs) {
		if hasPlaceholder(f.Attrs) {
			return true
		}
	}
	return false
}

// substitute returns a copy of attrs with the placeholders replaced, in references to functions too.
func substitute(attrs, bindings opmeta.Attrs) (opmeta.Attrs, error) {
	result := maps.Clone(attrs)
	for name, value := range attrs {
		switch {
		case value.GetPlaceholder() != "":
			bound, ok := bindings[value.GetPlaceholder()]
			if !ok {
				return nil, status.Errorf(status.InvalidArgument,
					"attribute %q refers to %q, which the function does not declare", name, value.GetPlaceholder())
			}
			result[name] = bound
		case value.GetFunc() != nil, len(value.GetList().GetFunc()) > 0:
			functions := functionsIn(opmeta.Attrs{name: value})
			for i := range functions {
				var err error
				if functions[i].Attrs, err = substitute(functions[i].Attrs, bindings); err != nil {
					return nil, err
				}
				if spareReferences(functions[i].Attrs, maxNestedReferences) < 0 {
					return nil, status.Errorf(status.ResourceExhausted,
						"attribute %q nests more than %d references to functions", name, maxNestedReferences)
				}
			}
			result[name] = opmeta.Value(functions)
			if value.GetFunc() != nil {
				result[name] = opmeta.Value(functions[0])
			}
		}
	}
	return result, nil
}

// maxNestedReferences bounds the references to functions inside one such reference. A generic function
// that calls itself can otherwise double them with each instance.
const maxNestedReferences = 16

// spareReferences subtracts the references in attrs from spare, and stops once that is negative.
func spareReferences(attrs opmeta.Attrs, spare int) int {
	for _, f := range functionsIn(attrs) {
		spare--
		if spare < 0 {
			break
		}
		spare = spareReferences(f.Attrs, spare)
	}
	return spare
}
