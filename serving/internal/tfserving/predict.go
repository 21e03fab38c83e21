package tfserving

import (
	"maps"
	"slices"
	"strings"

	"github.com/kfrt/kfrt"
	"github.com/kfrt/kfrt/serving/internal/budget"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func (c *call) predict(signature kfrt.Signature, inputs kfrt.Inputs, filter []string, lease *budget.Lease) (kfrt.Outputs, error) {
	if err := checkNames(signature, inputs, filter); err != nil {
		return nil, err
	}
	if len(signature.Inputs) == 1 {
		declared := signature.Inputs[0]
		input := inputs[declared.Name]
		if input != nil && isColumn(input) && !declared.Shape.Accepts(input.Shape()) && isElementwise(signature) {
			return c.predictEach(signature, input, filter, lease)
		}
	}
	return c.run(signature.Name, inputs, filter...)
}

func checkNames(signature kfrt.Signature, inputs kfrt.Inputs, filter []string) error {
	var extra, missing []string
	for name := range inputs {
		if indexOf(signature.Inputs, name) < 0 {
			extra = append(extra, name)
		}
	}
	for _, info := range signature.Inputs {
		if inputs[info.Name] == nil && !info.IsOptional {
			missing = append(missing, info.Name)
		}
	}
	slices.Sort(extra)
	switch {
	case len(extra)+len(missing) > 0 && len(inputs) != len(signature.Inputs):
		return status.Errorf(status.InvalidArgument,
			"input size does not match signature: %d!=%d len({%s}) != len({%s}). Sent extra: {%s}. Missing but required: {%s}.",
			len(inputs), len(signature.Inputs), strings.Join(slices.Sorted(maps.Keys(inputs)), ","), listNames(signature.Inputs),
			strings.Join(extra, ","), strings.Join(missing, ","))
	case len(extra) > 0:
		return status.Errorf(status.InvalidArgument, "input tensor alias not found in signature: %s. Inputs expected to be in the set {%s}.",
			extra[0], listNames(signature.Inputs))
	}
	for i, name := range filter {
		if indexOf(signature.Outputs, name) < 0 {
			return status.Errorf(status.InvalidArgument, "output tensor alias not found in signature: %s Outputs expected to be in the set {%s}.",
				name, listNames(signature.Outputs))
		}
		if slices.Contains(filter[:i], name) {
			return status.Errorf(status.InvalidArgument, "duplicate output tensor alias: %s", name)
		}
	}
	return nil
}

// isColumn reports whether t has rows, and one element in each.
func isColumn(t *tensor.Tensor) bool { return t.Rank() > 0 && t.Len() > 0 && t.Len() == t.Dim(0) }

// isElementwise reports whether a signature of one input maps one value to one value for each output: whether
// all its shapes are the same, and like [1] or [?,1].
func isElementwise(signature kfrt.Signature) bool {
	dims := signature.Inputs[0].Shape.Dims
	if len(dims) == 0 || dims[0] != 1 && dims[0] != -1 || slices.ContainsFunc(dims[1:], func(size int) bool { return size != 1 }) {
		return false
	}
	return !slices.ContainsFunc(signature.Outputs, func(output kfrt.TensorInfo) bool { return !slices.Equal(output.Shape.Dims, dims) })
}

// predictEach applies an elementwise signature to each element of a column of another shape.
//
// Serving does not hold inputs to their declared shapes, and its own tutorials rely on that for such models.
// kfrt has to, because it compiles for those shapes.
func (c *call) predictEach(signature kfrt.Signature, input *tensor.Tensor, filter []string, lease *budget.Lease) (kfrt.Outputs, error) {
	declared := signature.Inputs[0]
	shape := tensor.Shape(slices.Clone(declared.Shape.Dims))
	if shape[0] < 0 {
		shape[0] = input.Len()
	}
	outputs := kfrt.Outputs{}
	for start := 0; start < input.Len(); start += shape[0] {
		part, err := tensor.New(input.DType(), shape...)
		if err != nil {
			return nil, err
		}
		tensor.Copy(part, 0, input, start, shape[0])
		results, err := c.run(signature.Name, kfrt.Inputs{declared.Name: part}, filter...)
		if err != nil {
			return nil, err
		}
		for name, result := range results {
			if start == 0 {
				if err := lease.Reserve(input.Len(), result.DType().Size()); err != nil {
					return nil, err
				}
				outputs[name], err = tensor.New(result.DType(), input.Shape()...)
			}
			if err != nil || result.Len() != shape[0] {
				return nil, status.Errorf(status.InvalidArgument, "the input is %v%v, but the model expects %v", input.DType(), input.Shape(), declared)
			}
			tensor.Copy(outputs[name], start, result, 0, shape[0])
		}
	}
	return outputs, nil
}

func indexOf(infos []kfrt.TensorInfo, name string) int {
	return slices.IndexFunc(infos, func(info kfrt.TensorInfo) bool { return info.Name == name })
}

func listNames(infos []kfrt.TensorInfo) string {
	names := make([]string, len(infos))
	for i, info := range infos {
		names[i] = info.Name
	}
	return strings.Join(names, ",")
}
