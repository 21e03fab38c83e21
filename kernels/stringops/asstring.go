package stringops

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/kernels/internal/textkit"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	kernelkit.Define(opmeta.Op("AsString").Input("input: T").Output("output: string").
		Attr("T: {float, double, int32, uint8, int16, int8, int64, bfloat16, uint16, half, uint32, uint64, complex64, complex128, bool, variant, string}",
			"precision: int = -1", "scientific: bool = false", "shortest: bool = false", "width: int = -1", "fill: string = ''").
		Elementwise().CostPerElement(kernelkit.StringOperations),
		newAsString, fallback.TypeConstraint("T", kernelkit.Values...))
}

// printFormat is a conversion of C's printf.
type printFormat struct {
	// flag is one of printf's, or empty.
	flag             string
	width, precision int
	// verb is 'f', 'e' or 'g'.
	verb byte
}

const defaultPrecision = 6

func newAsString(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	f := printFormat{verb: 'f'}
	var scientific, shortest bool
	err := cmp.Or(c.GetAttr("precision", &f.precision), c.GetAttr("scientific", &scientific), c.GetAttr("shortest", &shortest),
		c.GetAttr("width", &f.width), c.GetAttr("fill", &f.flag))
	switch dtype := c.InputDType(0); {
	case err != nil:
		return nil, err
	case !dtype.IsFloat() && !dtype.IsComplex() && (scientific || shortest || f.precision >= 0):
		return nil, status.Errorf(status.InvalidArgument, "precision, scientific and shortest do not apply to %s", dtype)
	case !slices.Contains([]string{"", " ", "+", "-", "0", "#"}, f.flag):
		return nil, status.Errorf(status.InvalidArgument, "fill must be empty, a space, +, -, 0 or #, got %q", f.flag)
	case scientific && shortest:
		return nil, status.Errorf(status.InvalidArgument, "scientific and shortest cannot both be true")
	case scientific:
		f.verb = 'e'
	case shortest:
		f.verb = 'g'
	}
	if f.precision < 0 {
		f.precision = defaultPrecision
	}
	return f, nil
}

func (f printFormat) Compute(ctx *fallback.OpKernelContext) error {
	in := ctx.Input(0)
	if err := textkit.CheckSize(ctx, kernelkit.MultiplySizes(in.Len(), max(f.width, f.precision))); err != nil {
		return err
	}
	out, err := kernelkit.Output[string](ctx, 0, in.Shape()...)
	if err != nil {
		return err
	}
	return buildStrings(ctx, out, func(dst []byte, i int) ([]byte, error) { return f.appendElement(dst, in, i), nil })
}

func (f printFormat) appendElement(dst []byte, t *tensor.Tensor, i int) []byte {
	switch dtype := t.DType(); {
	case dtype == tensor.Bool:
		return strconv.AppendBool(dst, tensor.Flat[bool](t)[i])
	case dtype == tensor.String:
		return f.pad(append(dst, tensor.Flat[string](t)[i]...), len(dst), false)
	case dtype.IsInteger():
		start := len(dst)
		dst = appendInteger(dst, t, i)
		if dst[start] != '-' && !dtype.IsUnsigned() {
			dst = slices.Insert(dst, start, []byte(f.plusSign())...)
		}
		return f.pad(dst, start, true)
	case dtype.IsFloat():
		return f.appendFloat(dst, floatAt(t, i))
	}
	z, isWide := t.At(i).(complex128)
	if !isWide {
		z = complex128(tensor.Flat[complex64](t)[i])
	}
	dst = f.appendFloat(append(dst, '('), real(z))
	return append(f.appendFloat(append(dst, ','), imag(z)), ')')
}

func appendInteger(dst []byte, t *tensor.Tensor, i int) []byte {
	switch t.DType() {
	case tensor.Int32:
		return strconv.AppendInt(dst, int64(tensor.Flat[int32](t)[i]), 10)
	case tensor.Int64:
		return strconv.AppendInt(dst, tensor.Flat[int64](t)[i], 10)
	}
	return fmt.Append(dst, t.At(i))
}

func floatAt(t *tensor.Tensor, i int) float64 {
	switch t.DType() {
	case tensor.Float32:
		return float64(tensor.Flat[float32](t)[i])
	case tensor.Float64:
		return tensor.Flat[float64](t)[i]
	}
	return float64(t.At(i).(float32))
}

func (f printFormat) plusSign() string {
	if f.flag == "+" || f.flag == " " {
		return f.flag
	}
	return ""
}

func (f printFormat) appendFloat(dst []byte, x float64) []byte {
	start, sign := len(dst), f.plusSign()
	if math.Signbit(x) {
		x, sign = -x, "-"
	}
	switch dst = append(dst, sign...); {
	case math.IsNaN(x):
		return f.pad(append(dst, "nan"...), start, false)
	case math.IsInf(x, 0):
		return f.pad(append(dst, "inf"...), start, false)
	case f.flag == "#":
		return f.pad(fmt.Appendf(dst, "%#.*"+string(f.verb), f.precision, x), start, true)
	}
	return f.pad(strconv.AppendFloat(dst, x, f.verb, f.precision, 64), start, true)
}

// pad widens the field at the end of dst, which begins at start.
func (f printFormat) pad(dst []byte, start int, isNumber bool) []byte {
	if f.width <= len(dst)-start {
		return dst
	}
	at, filler := start, []byte{' '}
	if f.flag == "-" {
		at = len(dst)
	} else if f.flag == "0" && isNumber {
		filler[0] = '0'
		if dst[start] == '-' {
			at++
		}
	}
	return slices.Insert(dst, at, bytes.Repeat(filler, f.width-(len(dst)-start))...)
}
