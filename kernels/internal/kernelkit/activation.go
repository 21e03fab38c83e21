package kernelkit

import (
	"cmp"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/simd"
	"github.com/kfrt/kfrt/status"
)

// ActivationAttrs declares the attributes of a fused op that ends in an activation.
var ActivationAttrs = []string{"activation: string = ''", "alpha: float = 0"}

var activations = map[string]simd.Activation{
	"": simd.Identity, "Relu": simd.Relu, "Relu6": simd.Relu6, "LeakyRelu": simd.LeakyRelu, "Elu": simd.Elu,
	"Sigmoid": simd.Sigmoid, "HardSigmoid": simd.HardSigmoid, "Tanh": simd.Tanh,
	"Swish": simd.Swish, "HardSwish": simd.HardSwish, "Gelu": simd.Gelu, "GeluTanh": simd.GeluTanh,
}

// ParseActivation reads an activation's name. The empty name is the identity.
func ParseActivation(name string) (simd.Activation, error) {
	kind, ok := activations[name]
	if !ok {
		return 0, status.Errorf(status.InvalidArgument, "unknown activation %q", name)
	}
	return kind, nil
}

// ReadActivation reads the attributes that [ActivationAttrs] declares.
func ReadActivation(c *fallback.OpKernelConstruction) (kind simd.Activation, alpha float32, err error) {
	var name string
	if err = cmp.Or(c.GetAttr("activation", &name), c.GetAttr("alpha", &alpha)); err == nil {
		kind, err = ParseActivation(name)
	}
	return kind, alpha, err
}
