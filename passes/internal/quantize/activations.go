package quantize

import (
	"maps"
	"math"
	"slices"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/internal/calibration"
	"github.com/kfrt/kfrt/internal/fused"
	"github.com/kfrt/kfrt/internal/qmatrix"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/passes/internal/rewrite"
	"github.com/kfrt/kfrt/tensor"
)

// scheme maps a uint8 level to (level - zero) * step.
type scheme struct {
	step float32
	zero uint8
}

var (
	fakeQuantOps = []string{"FakeQuantWithMinMaxVars", "FakeQuantWithMinMaxArgs"}
	// movingOps only move the elements of their first input, whose dtype is T.
	movingOps = []string{"Transpose", "Reshape", "Squeeze", "ExpandDims", "EnsureShape"}
	// pickingOps give only 0 and elements of their first input.
	pickingOps = append([]string{"MaxPool", "Pad", "Relu"}, movingOps...)
)

// minStep keeps the reciprocal of a step finite, and its product with a weight's step a normal number.
const minStep = 0x1p-60

func (s scheme) isValid() bool { return s.step >= minStep && s.step <= 1/minStep }

// schemeOfRange returns the levels that span a calibrated range.
func schemeOfRange(r calibration.Range) (scheme, bool) {
	var row qmatrix.Row
	row.Spread(qmatrix.Range(r))
	s := scheme{row.Scale, uint8(row.Zero)}
	return s, s.isValid()
}

// schemeOfConversion reads a node that quantises or dequantises with one constant scale and 8 bits. Signed levels
// count as unsigned ones that are 128 higher.
func schemeOfConversion(n *graph.Node) (s scheme, ok bool) {
	if !n.Is(fused.OpQuantize, fused.OpDequantize) || n.IsOpaque() {
		return s, false
	}
	op, err := fused.Read[fused.Quantization](n.Attrs())
	steps := rewrite.FloatsOf(n.Input(fused.StepInput))
	zero := n.Input(fused.ZeroPointInput).Constant()
	if err != nil || op.Bits != 0 && op.Bits != 8 || len(steps) != 1 || zero == nil || zero.Len() > 1 || zero.DType().Size() != 1 {
		return s, false
	}
	s.step = steps[0]
	if zero.Len() == 1 {
		s.zero = zero.Bytes()[0]
	}
	if zero.DType() == tensor.Int8 {
		s.zero ^= 0x80
	}
	return s, s.isValid()
}

// schemeOfFakeQuant reads a FakeQuant of a constant range, and tells whether it uses all 256 levels.
func schemeOfFakeQuant(n *graph.Node) (s scheme, isFull, ok bool) {
	if !n.Is(fakeQuantOps...) || n.IsOpaque() {
		return s, false, false
	}
	attrs := n.Meta().FillDefaults(n.Attrs())
	low := float64(attrs["min"].GetF())
	high := float64(attrs["max"].GetF())
	if n.NumInputs() == 3 {
		var lowOK, highOK bool
		low, lowOK = rewrite.ScalarOf(n.Input(1))
		high, highOK = rewrite.ScalarOf(n.Input(2))
		if !lowOK || !highOK {
			return s, false, false
		}
	}
	bits := attrs["num_bits"].GetI()
	if bits < 2 || bits > 8 {
		return s, false, false
	}
	var first float32
	if attrs["narrow_range"].GetB() {
		first = 1
	}
	last := float32(int(1)<<bits - 1)
	s.step = (float32(high) - float32(low)) / (last - first)
	s.zero = uint8(math.Round(float64(min(max(first-float32(low)/s.step, first), last))))
	return s, last-first == maxLevel, s.isValid()
}

// schemeOf returns the levels to which the model has rounded a value.
func schemeOf(value graph.Output) (scheme, bool) {
	for value.Is(pickingOps...) && !value.Node.IsOpaque() {
		value = value.Node.Input(0)
	}
	if value.Is(fused.OpDequantize) {
		return schemeOfConversion(value.Node)
	}
	s, _, ok := schemeOfFakeQuant(value.Node)
	return s, ok
}

// roundsAgain reports whether a node ends a pair of conversions that changes nothing, and would only keep a Pad from
// its convolution.
func roundsAgain(n *graph.Node) bool {
	if !n.Is(fused.OpDequantize) || !n.Input(0).Is(fused.OpQuantize) || !n.Input(0).Node.Input(0).Is("Pad") {
		return false
	}
	padded := n.Input(0).Node.Input(0)
	own, isOwn := schemeOfConversion(n)
	first, isFirst := schemeOfConversion(n.Input(0).Node)
	earlier, isEarlier := schemeOf(padded)
	return isOwn && isFirst && isEarlier && own == first && own == earlier && padded.Node.Input(0).Is(fused.OpDequantize)
}

// dynamicSource returns the OpDynamicQuantize that makes some levels, which may have been transposed since, or nil.
func dynamicSource(levels graph.Output) *graph.Node {
	for levels.Is("Transpose") {
		levels = levels.Node.Input(0)
	}
	if levels.Is(fused.OpDynamicQuantize) && levels.Index == 0 {
		return levels.Node
	}
	return nil
}

// isDynamicallyQuantized reports whether a value is the levels of an OpDynamicQuantize, as floats again.
func isDynamicallyQuantized(value graph.Output) bool {
	if !value.Is(fused.OpDequantize) {
		return false
	}
	source := dynamicSource(value.Node.Input(fused.DataInput))
	return source != nil && slices.Equal(value.Node.Inputs()[1:], source.Outputs()[1:])
}

// constants returns the scale and the zero point as inputs of a node.
func (s scheme) constants(r *rewrite.Rewriter, user *graph.Node) []graph.Output {
	return []graph.Output{r.Constant(user, "step", tensor.Scalar(s.step)), r.Constant(user, "zero", tensor.Scalar(s.zero))}
}

// levelsOf returns a float32 value as uint8 levels, going back to where it was in 8 bits if it can.
func levelsOf(r *rewrite.Rewriter, user *graph.Node, value graph.Output, s scheme) graph.Output {
	n := value.Node
	own, isRounded := schemeOf(value)
	_, isFull, _ := schemeOfFakeQuant(n)
	switch {
	case !isRounded || own != s || rewrite.HasControlEdges(n):
	case n.Is(movingOps...):
		return moved(r, n, levelsOf(r, user, n.Input(0), s))
	case n.Is(fused.OpDequantize) && n.Input(0).DType() == tensor.Uint8:
		return n.Input(0)
	case n.Is(fused.OpDequantize):
		if signed, ok := schemeOfConversion(n.Input(0).Node); ok && signed == s && !rewrite.HasControlEdges(n.Input(0).Node) {
			value = n.Input(0).Node.Input(0)
		}
	case isFull && n.Input(0).Is(fused.OpQuantizedMatMul, fused.OpQuantizedConv, fused.OpDepthwise):
		// FakeQuant rounds ties its own way. They are common in a model's input, but are mere chance in a sum.
		value = n.Input(0)
	}
	if existing, found, ok := quantizedForm(value); ok && found == s {
		return existing
	}
	return r.Add(user, "quantize", fused.OpQuantize, rewrite.AttrsOf("T", tensor.Uint8), append([]graph.Output{value}, s.constants(r, user)...)...)
}

// quantizedForm finds a node that turns a value into uint8 levels.
func quantizedForm(value graph.Output) (graph.Output, scheme, bool) {
	for _, use := range value.Uses() {
		n := use.Node
		if s, ok := schemeOfConversion(n); ok && n.Is(fused.OpQuantize) && n.Output(0).DType() == tensor.Uint8 && len(n.ControlInputs()) == 0 {
			return n.Output(0), s, true
		}
	}
	return graph.Output{}, scheme{}, false
}

// moved does to levels what a node of [movingOps] does to floats.
func moved(r *rewrite.Rewriter, n *graph.Node, levels graph.Output) graph.Output {
	return r.Add(n, "levels", n.Op(), levelAttrs(n), append([]graph.Output{levels}, n.Inputs()[1:]...)...)
}

func levelAttrs(n *graph.Node) opmeta.Attrs {
	attrs := maps.Clone(n.Attrs())
	attrs.Set("T", tensor.Uint8)
	return attrs
}
