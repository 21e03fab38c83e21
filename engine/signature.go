package engine

import (
	"slices"

	"github.com/kfrt/kfrt/internal/frontend"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// Signature is one way to call a model. A GraphDef has one, with no name, which lists its placeholders and
// the tensors that nothing reads; any other tensor of it can be fed or fetched too.
type Signature struct {
	Name string
	// Inputs and Outputs are sorted by name.
	Inputs, Outputs []TensorInfo
}

// TensorInfo describes an input or an output.
type TensorInfo struct {
	Name  string
	DType tensor.DType
	Shape tensor.PartialShape
	// IsOptional marks an input that has a default.
	IsOptional bool
	// SizeNames is nil, or holds for each dimension the name that the file gives its size, such as "batch", or "".
	// Nothing holds sizes of one name to be equal.
	SizeNames []string
}

// String reads like `"image" float32[?,224,224,3]`.
func (t TensorInfo) String() string { return frontend.TensorInfo(t).String() }

func signatureOf(s frontend.Signature) Signature {
	convert := func(infos []frontend.TensorInfo) (converted []TensorInfo) {
		for _, info := range infos {
			converted = append(converted, TensorInfo(info))
		}
		return converted
	}
	return Signature{Name: s.Name, Inputs: convert(s.Inputs), Outputs: convert(s.Outputs)}
}

func (s Signature) clone() Signature {
	for _, infos := range []*[]TensorInfo{&s.Inputs, &s.Outputs} {
		*infos = cloneInfos(*infos)
	}
	return s
}

func cloneInfos(infos []TensorInfo) []TensorInfo {
	infos = slices.Clone(infos)
	for i := range infos {
		infos[i].Shape.Dims = slices.Clone(infos[i].Shape.Dims)
		infos[i].SizeNames = slices.Clone(infos[i].SizeNames)
	}
	return infos
}

func (t *TensorInfo) check(input *tensor.Tensor) error {
	if input.DType() == t.DType && t.Shape.Accepts(input.Shape()) {
		return nil
	}
	return status.Errorf(status.InvalidArgument, "input %q is %s%s, but the model expects %s", t.Name, input.DType(), input.Shape(), *t)
}

func namesOf(infos []TensorInfo) []string {
	names := make([]string, len(infos))
	for i, info := range infos {
		names[i] = info.Name
	}
	return names
}

// positions finds names among the inputs or the outputs, as kind says. Nil names stands for all.
func positions(kind string, names []string, infos []TensorInfo) ([]int, error) {
	if names == nil {
		names = namesOf(infos)
	}
	found := make([]int, len(names))
	isFound := make([]bool, len(infos))
	for i, name := range names {
		found[i] = slices.IndexFunc(infos, func(info TensorInfo) bool { return info.Name == name })
		if found[i] < 0 {
			return nil, status.Errorf(status.InvalidArgument, "there is no %s %q; the model's %ss are %s", kind, name, kind, frontend.List(infos))
		}
		if isFound[found[i]] {
			return nil, status.Errorf(status.InvalidArgument, "%s %q is named twice", kind, name)
		}
		isFound[found[i]] = true
	}
	return found, nil
}

const defaultSignature = "serving_default"

func noSuchSignature(name string, names []string) error {
	if name == "" {
		return status.Errorf(status.InvalidArgument, "the model has no default signature; name one of %q", names)
	}
	return status.Errorf(status.NotFound, "the model has no signature %q; it has %q", name, names)
}
