package kerneltest

import (
	"fmt"
	"slices"

	"github.com/kfrt/kfrt/internal/testing/conformance"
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
