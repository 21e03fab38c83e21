package stringops

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/kernels/internal/textkit"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	kernelkit.Define(opmeta.Op("StringFormat").Input("inputs: T").Output("output: string").
		Attr("T: list(type) >= 0", "template: string = '%s'", "placeholder: string = '%s'", "summarize: int = 3"), newFormatter)
}

type formatter struct {
	// pieces is the template's text before, between and after the inputs.
	pieces []string
	// edge is how many entries to show at each end of an axis.
	edge int
}

func newFormatter(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	var k formatter
	var template, placeholder string
	if err := cmp.Or(c.GetAttr("template", &template), c.GetAttr("placeholder", &placeholder), c.GetAttr("summarize", &k.edge)); err != nil {
		return nil, err
	}
	k.pieces = strings.Split(template, placeholder)
	if len(k.pieces) != c.NumInputs()+1 {
		return nil, status.Errorf(status.InvalidArgument, "the template has %d placeholders, but there are %d inputs", len(k.pieces)-1, c.NumInputs())
	}
	return k, nil
}

func (k formatter) Compute(ctx *fallback.OpKernelContext) error {
	text := []byte(k.pieces[0])
	for i, input := range ctx.Inputs() {
		s := summary{t: input, edge: min(k.edge, input.Len()), limit: ctx.Limits().TensorBytes}
		if s.edge < 0 {
			s.edge = input.Len()
		}
		text = append(s.appendAxis(text, 0, 0), k.pieces[i+1]...)
	}
	if err := textkit.CheckSize(ctx, len(text)); err != nil {
		return err
	}
	return kernelkit.SetScalar(ctx, 0, string(text))
}

// summary prints a tensor in nested brackets. It gives up once the text is longer than limit.
type summary struct {
	t           *tensor.Tensor
	edge, limit int
}

// appendAxis prints the part of the tensor that has the given index among those of the axes before.
func (s summary) appendAxis(dst []byte, axis, index int) []byte {
	if axis == s.t.Rank() {
		return appendValue(dst, s.t, index)
	}
	size, gap := s.t.Dim(axis), " "
	if inner := s.t.Rank() - 1 - axis; inner > 0 {
		gap = strings.Repeat("\n", inner) + strings.Repeat(" ", axis+1)
	}
	dst = append(dst, '[')
	for i := 0; i < size && len(dst) <= s.limit; i++ {
		isElided := i == s.edge && size > 2*s.edge
		if i > 0 || isElided {
			dst = append(dst, gap...)
		}
		if isElided {
			dst, i = append(dst, "..."...), size-s.edge-1
		} else {
			dst = s.appendAxis(dst, axis+1, index*size+i)
		}
	}
	return append(dst, ']')
}

func appendValue(dst []byte, t *tensor.Tensor, i int) []byte {
	switch dtype := t.DType(); {
	case dtype == tensor.Bool:
		return append(dst, '0'+t.Bytes()[i])
	case dtype == tensor.String:
		return appendQuoted(dst, tensor.Flat[string](t)[i])
	case dtype.IsInteger():
		return appendInteger(dst, t, i)
	case dtype == tensor.Float64:
		return appendExactFloat(dst, floatAt(t, i), 64, 15, 17)
	case dtype.IsFloat():
		return appendExactFloat(dst, floatAt(t, i), 32, 6, 9)
	}
	return append(dst, '?')
}

// appendExactFloat prints few digits if they read back as x, and otherwise all that its size can need.
func appendExactFloat(dst []byte, x float64, size, few, all int) []byte {
	short := printFormat{verb: 'g', precision: few}.appendFloat(dst, x)
	if back, err := strconv.ParseFloat(string(short[len(dst):]), size); err == nil && back == x {
		return short
	}
	return printFormat{verb: 'g', precision: all}.appendFloat(dst, x)
}

// appendQuoted escapes as C does, but leaves bytes outside ASCII alone.
func appendQuoted(dst []byte, s string) []byte {
	const special, letters, del = "\n\r\t\"'\\", `nrt"'\`, 0x7f
	dst = append(dst, '"')
	for _, b := range []byte(s) {
		switch i := strings.IndexByte(special, b); {
		case i >= 0:
			dst = append(dst, '\\', letters[i])
		case b < ' ' || b == del:
			dst = fmt.Appendf(dst, `\%03o`, b)
		default:
			dst = append(dst, b)
		}
	}
	return append(dst, '"')
}
