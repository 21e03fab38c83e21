package engine

import (
	"fmt"
	"slices"
	"strings"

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
}

// String reads like `"image" float32[?,224,224,3]`.
func (t TensorInfo) String() string {
	if !t.Shape.KnownRank {
		return fmt.Sprintf("%q %s of any shape", t.Name, t.DType)
	}
	return fmt.Sprintf("%q %s%s", t.Name, t.DType, t.Shape)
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
	}
	return infos
}

func (t *TensorInfo) check(input *tensor.Tensor) error {
	if input.DType() == t.DType && t.Shape.Accepts(input.Shape()) {
		return nil
	}
	return status.Errorf(status.InvalidArgument, "input %q is %s%s, but the model expects %s", t.Name, input.DType(), input.Shape(), *t)
}

// shownInfos keeps a message readable.
const shownInfos = 32

func listInfos(infos []TensorInfo) string {
	if len(infos) == 0 {
		return "none"
	}
	var texts []string
	for _, info := range infos[:min(len(infos), shownInfos)] {
		texts = append(texts, info.String())
	}
	if len(infos) > shownInfos {
		texts = append(texts, fmt.Sprintf("and %d more", len(infos)-shownInfos))
	}
	return strings.Join(texts, ", ")
}

func sortInfos(infos []TensorInfo) {
	slices.SortFunc(infos, func(a, b TensorInfo) int { return strings.Compare(a.Name, b.Name) })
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
	found, isFound := make([]int, len(names)), make([]bool, len(infos))
	for i, name := range names {
		found[i] = slices.IndexFunc(infos, func(info TensorInfo) bool { return info.Name == name })
		if found[i] < 0 {
			return nil, status.Errorf(status.InvalidArgument, "there is no %s %q; the model's %ss are %s", kind, name, kind, listInfos(infos))
		}
		if isFound[found[i]] {
			return nil, status.Errorf(status.InvalidArgument, "%s %q is named twice", kind, name)
		}
		isFound[found[i]] = true
	}
	return found, nil
}
