package kerneltest

import (
	"fmt"
	"slices"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/testing/conformance"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/tensor"
)

func (c Call) compare(got, want []*tensor.Tensor) error {
	if len(got) != len(want) {
		return fmt.Errorf("got %d outputs, want %d", len(got), len(want))
	}
	for i := range want {
		if err := compareTensors(got[i], want[i], c.tolerance); err != nil {
			return fmt.Errorf("output %d: %w", i, err)
		}
	}
	return nil
}

// compareTensors looks only at the dtype and shape of handles, whose values have no equality.
func compareTensors(got, want *tensor.Tensor, tolerance conformance.Tolerance) error {
	switch {
	case want == nil:
		return nil
	case got.DType() != want.DType() || !got.Shape().Equal(want.Shape()),
		want.DType() == tensor.String && !slices.Equal(tensor.Flat[string](got), tensor.Flat[string](want)):
		return fmt.Errorf("got %v, want %v", got, want)
	case want.DType().IsPlain():
		return conformance.Compare(got, want, tolerance)
	}
	return nil
}

// checkShapes holds the op's shape function, if it has one, to the outputs that the kernel gave.
func (c Call) checkShapes(node fallback.Node, outputs []*tensor.Tensor) error {
	meta, ok := c.meta()
	if !ok || meta.Shapes == nil || outputs == nil {
		return nil
	}
	context := &opmeta.ShapeContext{Symbols: opmeta.NewSymbols(), Attrs: meta.FillDefaults(node.Attrs), Constants: node.Constants, NumOutputs: len(outputs)}
	for _, input := range c.inputs {
		context.Inputs = append(context.Inputs, opmeta.FactOfTensor(input))
	}
	for i, fact := range meta.Shapes(context) {
		if i < len(outputs) && !fact.Partial().Accepts(outputs[i].Shape()) {
			return fmt.Errorf("output %d has shape %s, but the op declares %s", i, outputs[i].Shape(), fact)
		}
	}
	return nil
}
