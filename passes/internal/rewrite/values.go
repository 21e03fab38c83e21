package rewrite

import (
	"math"
	"slices"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/tensor"
)

// ScalarOf returns the value of a finite float32 constant of rank 0.
func ScalarOf(value graph.Output) (float64, bool) {
	elements := FloatsOf(value)
	if len(elements) != 1 || value.Constant().Rank() != 0 {
		return 0, false
	}
	return float64(elements[0]), IsFinite(float64(elements[0]))
}

// IsFinite reports whether x is a number that a float32 can hold.
func IsFinite(x float64) bool { return math.Abs(x) <= math.MaxFloat32 }

// FloatsOf returns the elements of a float32 constant, and nil for anything else.
func FloatsOf(value graph.Output) []float32 {
	if t := value.Constant(); t != nil && t.DType() == tensor.Float32 {
		return tensor.Flat[float32](t)
	}
	return nil
}

// IsFloat32 reports whether a value has that dtype.
func IsFloat32(value graph.Output) bool { return value.DType() == tensor.Float32 }

// IsPrivate reports whether one data edge is all that depends on the node of a value.
func IsPrivate(value graph.Output) bool { return value.Node.SoleUser() != nil }

// IsConstant reports whether a value is that of a Const.
func IsConstant(value graph.Output) bool { return value.Constant() != nil }

// IsNoPlainConstant reports whether a kernel may not get to see value when it is constructed.
func IsNoPlainConstant(value graph.Output) bool {
	return len(value.Node.ControlInputs()) > 0 || !IsConstant(value)
}

// Int32Vector returns a tensor of the values, which must fit.
func Int32Vector(values ...int) *tensor.Tensor {
	elements := make([]int32, len(values))
	for i, value := range values {
		elements[i] = int32(value)
	}
	return tensor.Vector(elements...)
}

// AttrsOf builds attributes from alternating names and values.
func AttrsOf(pairs ...any) opmeta.Attrs {
	attrs := opmeta.Attrs{}
	for i := 0; i < len(pairs); i += 2 {
		attrs.Set(pairs[i].(string), pairs[i+1])
	}
	return attrs
}

// IsAll reports whether every element of a float32 tensor is known to be this number.
func IsAll(value graph.Output, want float32) bool {
	if value.Is("Fill") {
		value = value.Node.Input(1)
	}
	elements := FloatsOf(value)
	return want == 1 && value.Is("OnesLike") || len(elements) > 0 && !slices.ContainsFunc(elements, func(x float32) bool { return x != want })
}

// ConstantBranch returns a constant scalar predicate as 0 or 1, or a constant branch index.
func ConstantBranch(selector graph.Output) (int, bool) {
	value := selector.Constant()
	if value == nil || value.Rank() != 0 {
		return 0, false
	}
	switch x := value.At(0).(type) {
	case int32:
		return int(x), true
	case bool:
		if x {
			return 1, true
		}
		return 0, true
	}
	return 0, false
}

// IsChannelsLast reports whether a node has the default data format.
func IsChannelsLast(n *graph.Node) bool {
	format := string(n.Attr("data_format").GetS())
	return format == "" || format == "NHWC" || format == "NDHWC"
}

// GathersRows reports whether n is a plain look-up along the first axis, by 32-bit or 64-bit indices.
func GathersRows(n *graph.Node) bool {
	if !n.Is("GatherV2") || n.Attr("batch_dims").GetI() != 0 || n.Input(1).DType() == tensor.Int16 || n.Input(2).Constant() == nil {
		return false
	}
	axes, ok := opmeta.IntsOf(n.Input(2).Constant())
	return ok && slices.Equal(axes, []int{0})
}
