package conformance

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/kfrt/kfrt/tensor"
)

// Tolerance lets a float pass when |got - want| <= Absolute + Relative*|want|.
type Tolerance struct {
	Relative float64 `json:"rtol"`
	Absolute float64 `json:"atol"`
}

// Compare returns the first difference between two tensors, or nil. Dtype and shape must be equal,
// and so must all but floats. NaN matches only NaN. Strings are compared as .npy files hold
// them, without their trailing zero bytes.
func Compare(got, want *tensor.Tensor, tolerance Tolerance) error {
	if got == nil {
		return errors.New("the tensor is missing")
	}
	if got.DType() != want.DType() || !got.Shape().Equal(want.Shape()) {
		return fmt.Errorf("got %v%v, want %v%v", got.DType(), got.Shape(), want.DType(), want.Shape())
	}
	if want.DType().IsPlain() && bytes.Equal(got.Bytes(), want.Bytes()) {
		return nil
	}
	for i := range want.Len() {
		if !tolerance.matches(got.At(i), want.At(i)) {
			return fmt.Errorf("element %d of %v%v is %#v, want %#v (%+v)", i, want.DType(), want.Shape(), got.At(i), want.At(i), tolerance)
		}
	}
	return nil
}

func (t Tolerance) matches(got, want any) bool {
	switch want := want.(type) {
	case float32:
		return t.close(float64(got.(float32)), float64(want))
	case float64:
		return t.close(got.(float64), want)
	case complex64:
		return t.matches(complex128(got.(complex64)), complex128(want))
	case complex128:
		return t.close(real(got.(complex128)), real(want)) && t.close(imag(got.(complex128)), imag(want))
	case string:
		return strings.TrimRight(got.(string), "\x00") == strings.TrimRight(want, "\x00")
	default:
		return got == want
	}
}

func (t Tolerance) close(got, want float64) bool {
	if math.IsNaN(want) {
		return math.IsNaN(got)
	}
	return got == want || !math.IsInf(want, 0) && math.Abs(got-want) <= t.Absolute+t.Relative*math.Abs(want)
}
