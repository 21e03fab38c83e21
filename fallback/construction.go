package fallback

import (
	"slices"

	"github.com/kfrt/kfrt/hostctx"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// OpKernelConstruction tells a [Factory] about its node. It is valid until the factory returns.
type OpKernelConstruction struct {
	env                     *Environment
	node                    Node
	inputTypes, outputTypes []tensor.DType
	dropped                 []bool
}

func newConstruction(env *Environment, meta *opmeta.Meta, node Node) (*OpKernelConstruction, error) {
	inputs, err := meta.InputTypes(node.Attrs)
	if err != nil {
		return nil, err
	}
	outputs, err := meta.OutputTypes(node.Attrs)
	if err != nil {
		return nil, err
	}
	return &OpKernelConstruction{env: env, node: node, inputTypes: inputs, outputTypes: outputs, dropped: make([]bool, len(inputs))}, nil
}

// Name returns the node's name.
func (c *OpKernelConstruction) Name() string { return c.node.Name }

// Op returns the node's op.
func (c *OpKernelConstruction) Op() string { return c.node.Op }

// Host returns the host on which the kernel will run.
func (c *OpKernelConstruction) Host() *hostctx.Host { return c.env.Host }

// Limits returns the limits in force.
func (c *OpKernelConstruction) Limits() Limits { return c.env.Limits.WithDefaults() }

// ExactMath reports whether the host has asked for [Environment.ExactMath].
func (c *OpKernelConstruction) ExactMath() bool { return c.env.ExactMath }

// Resources returns the model's variables and tables.
func (c *OpKernelConstruction) Resources() *Resources { return &c.env.Resources }

// ResourceName returns the name under which the node's resource is shared. See [ResourceNameOf].
func (c *OpKernelConstruction) ResourceName() ResourceName {
	return ResourceNameOf(c.node.Name, c.node.Attrs)
}

// Attrs returns all the node's attributes, defaults included. Do not change them.
func (c *OpKernelConstruction) Attrs() opmeta.Attrs { return c.node.Attrs }

// HasAttr reports whether the node has an attribute.
func (c *OpKernelConstruction) HasAttr(name string) bool { return c.node.Attrs[name] != nil }

// GetAttr reads an attribute into dst, which points to a string, bool, int, int32, int64, float32, float64,
// [tensor.DType], [tensor.PartialShape], *[tensor.Tensor], [opmeta.Func] or [opmeta.Padding], or to a slice
// of one of them. The error names an attribute that is missing or mistyped. Use [cmp.Or] to read several.
func (c *OpKernelConstruction) GetAttr(name string, dst any) error {
	if t, ok := dst.(**tensor.Tensor); ok && c.node.Attrs[name].GetTensor() != nil {
		var err error
		*t, err = tensor.Decoder{MaxBytes: int64(c.Limits().TensorBytes)}.FromProto(c.node.Attrs[name].GetTensor())
		return status.Annotate(err, "attribute %q", name)
	}
	return c.node.Attrs.Get(name, dst)
}

// NumInputs returns how many tensors the node takes.
func (c *OpKernelConstruction) NumInputs() int { return len(c.inputTypes) }

// NumOutputs returns how many tensors the node gives.
func (c *OpKernelConstruction) NumOutputs() int { return len(c.outputTypes) }

// InputDType returns the dtype of input i. That of a reference is the dtype it refers to.
func (c *OpKernelConstruction) InputDType(i int) tensor.DType { return c.inputTypes[i] }

// OutputDType returns the dtype of output i. That of a reference is the dtype it refers to.
func (c *OpKernelConstruction) OutputDType(i int) tensor.DType { return c.outputTypes[i] }

// MatchSignature fails with InvalidArgument unless the node takes and gives exactly these dtypes.
func (c *OpKernelConstruction) MatchSignature(inputs, outputs []tensor.DType) error {
	if !slices.Equal(inputs, c.inputTypes) || !slices.Equal(outputs, c.outputTypes) {
		return status.Errorf(status.InvalidArgument, "signature mismatch: the kernel expects %v -> %v, the node has %v -> %v",
			inputs, outputs, c.inputTypes, c.outputTypes)
	}
	return nil
}

// ConstantInput returns input i if it is the same in every call, and otherwise nil. The kernel may keep the
// tensor, but not write to it. A node whose constants are wrong may lie on a branch that never runs, so a
// factory leaves it to Compute to refuse them.
func (c *OpKernelConstruction) ConstantInput(i int) *tensor.Tensor {
	if i >= len(c.node.Constants) || c.node.Constants[i] == nil || c.node.Constants[i].DType() != c.inputTypes[i] {
		return nil
	}
	return c.node.Constants[i]
}

// DropInput promises that Compute will not read the constant input i, so that its memory can be freed.
// It does nothing for an input that is not constant.
func (c *OpKernelConstruction) DropInput(i int) { c.dropped[i] = c.ConstantInput(i) != nil }
