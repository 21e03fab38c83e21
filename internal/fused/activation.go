package fused

import (
	"slices"

	"github.com/kfrt/kfrt/internal/simd"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
)

// Activation is a function that a fused op applies to its result. The zero value is the identity.
type Activation struct {
	Kind simd.Activation
	// Alpha is the slope of a leaky ReLU.
	Alpha float32
}

var activationAttrs = []string{"activation: string = ''", "alpha: float = 0"}

// activationNames are TensorFlow's names, where it has an op for the function.
var activationNames = []string{
	simd.Identity: "", simd.Relu: "Relu", simd.Relu6: "Relu6", simd.LeakyRelu: "LeakyRelu", simd.Elu: "Elu",
	simd.Sigmoid: "Sigmoid", simd.HardSigmoid: "HardSigmoid", simd.Tanh: "Tanh",
	simd.Swish: "Swish", simd.HardSwish: "HardSwish", simd.Gelu: "Gelu", simd.GeluTanh: "GeluTanh",
}

// ParseActivation finds an activation by its name. The empty name is the identity.
func ParseActivation(name string, alpha float32) (Activation, error) {
	kind := slices.Index(activationNames, name)
	if kind < 0 {
		return Activation{}, status.Errorf(status.InvalidArgument, "unknown activation %q", name)
	}
	return Activation{simd.Activation(kind), alpha}, nil
}

// Name returns what [ParseActivation] reads.
func (a Activation) Name() string { return activationNames[a.Kind] }

// IsIdentity reports whether the activation does nothing.
func (a Activation) IsIdentity() bool { return a.Kind == simd.Identity }

func (a Activation) write(attrs opmeta.Attrs, nameAttr, alphaAttr string) {
	attrs.Set(nameAttr, a.Name())
	if alphaAttr != "" {
		attrs.Set(alphaAttr, a.Alpha)
	}
}

func writeActivations(attrs opmeta.Attrs, activations []Activation, namesAttr, alphasAttr string) {
	var names []string
	var alphas []float32
	for _, a := range activations {
		names = append(names, a.Name())
		alphas = append(alphas, a.Alpha)
	}
	attrs.Set(namesAttr, names)
	attrs.Set(alphasAttr, alphas)
}

func readActivations(attrs opmeta.Attrs, namesAttr, alphasAttr string) ([]Activation, error) {
	names := attrs[namesAttr].GetList().GetS()
	alphas := attrs[alphasAttr].GetList().GetF()
	if len(names) != len(alphas) {
		return nil, status.Errorf(status.InvalidArgument, "%s has %d values, but %s has %d", namesAttr, len(names), alphasAttr, len(alphas))
	}
	activations := make([]Activation, len(names))
	for i, name := range names {
		activation, err := ParseActivation(string(name), alphas[i])
		if err != nil {
			return nil, err
		}
		activations[i] = activation
	}
	return activations, nil
}
