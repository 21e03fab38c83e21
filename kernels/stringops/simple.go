package stringops

import (
	"encoding/base64"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/kernels/internal/textkit"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

const unitAttr = "unit: {'BYTE', 'UTF8_CHAR'} = 'BYTE'"

func init() {
	kernelkit.Define(stringOp("StringLower").Attr("encoding: string = ''").Elementwise(), caseChanger('A', cases.Lower))
	kernelkit.Define(stringOp("StringUpper").Attr("encoding: string = ''").Elementwise(), caseChanger('a', cases.Upper))
	kernelkit.DefineFunc(stringOp("StringStrip").Elementwise(), strip)
	kernelkit.Define(opmeta.Op("StringLength").Input("input: string").Output("output: int32").Attr(unitAttr).
		Elementwise().CostPerElement(kernelkit.StringOperations), newLength)
	kernelkit.Define(stringOp("EncodeBase64").Attr("pad: bool = false").Elementwise(), newBase64Encoder)
	kernelkit.DefineFunc(stringOp("DecodeBase64").
		Elementwise(), func(ctx *fallback.OpKernelContext) error { return rewriteStrings(ctx, appendFromBase64) })
	kernelkit.DefineFunc(opmeta.Op("StringToNumber").Input("string_tensor: string").Output("output: out_type").
		Attr("out_type: {float, double, int32, int64, uint32, uint64} = DT_FLOAT").
		Elementwise().CostPerElement(kernelkit.StringOperations), toNumber)
}

// caseChanger makes the kernel that changes the case of the alphabet that starts at firstLetter.
func caseChanger(firstLetter byte, newCaser func(language.Tag, ...cases.Option) cases.Caser) fallback.Factory {
	var changed [256]byte
	for i := range changed {
		changed[i] = byte(i)
		if changed[i]-firstLetter < 26 {
			changed[i] ^= 'a' - 'A'
		}
	}
	return func(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
		var encoding string
		err := c.GetAttr("encoding", &encoding)
		if encoding != "" && encoding != "utf-8" {
			err = status.Errorf(status.InvalidArgument, "encoding must be empty or utf-8, got %q", encoding)
		}
		return fallback.ComputeFunc(func(ctx *fallback.OpKernelContext) error {
			return rewriteStrings(ctx, func(dst []byte, s string) ([]byte, error) {
				start, allBits := len(dst), byte(0)
				dst = append(dst, s...)
				for i, b := range dst[start:] {
					dst[start+i] = changed[b]
					allBits |= b
				}
				if encoding != "" && allBits >= utf8.RuneSelf {
					dst = append(dst[:start], newCaser(language.Und).String(repairUTF8(s))...)
				}
				return dst, nil
			})
		}), err
	}
}

func strip(ctx *fallback.OpKernelContext) error {
	out, in, err := outputLike[string](ctx)
	for i := range out {
		out[i] = textkit.TrimSpace(in[i])
	}
	return err
}

// countsCharacters reads the attribute "unit".
func countsCharacters(c *fallback.OpKernelConstruction) (bool, error) {
	var unit string
	err := c.GetAttr("unit", &unit)
	return unit == "UTF8_CHAR", err
}

// countCharacters counts the bytes that do not continue a character, which suits invalid UTF-8 too.
func countCharacters(s string) int {
	count := 0
	for i := range len(s) {
		if utf8.RuneStart(s[i]) {
			count++
		}
	}
	return count
}

func newLength(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	inCharacters, err := countsCharacters(c)
	return fallback.ComputeFunc(func(ctx *fallback.OpKernelContext) error {
		out, in, err := outputLike[int32](ctx)
		for i := range out {
			out[i] = int32(len(in[i]))
			if inCharacters {
				out[i] = int32(countCharacters(in[i]))
			}
		}
		return err
	}), err
}

func newBase64Encoder(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	var pads bool
	encoding := base64.RawURLEncoding
	err := c.GetAttr("pad", &pads)
	if pads {
		encoding = base64.URLEncoding
	}
	return fallback.ComputeFunc(func(ctx *fallback.OpKernelContext) error {
		return rewriteStrings(ctx, func(dst []byte, s string) ([]byte, error) { return encoding.AppendEncode(dst, []byte(s)), nil })
	}), err
}

func appendFromBase64(dst []byte, s string) ([]byte, error) {
	encoding := base64.RawURLEncoding
	if strings.HasSuffix(s, "=") {
		encoding = base64.URLEncoding
	}
	dst, err := encoding.AppendDecode(dst, []byte(s))
	if err != nil || strings.ContainsAny(s, "\r\n") { // which only Go skips
		return nil, status.Errorf(status.InvalidArgument, "%.40q is not web-safe base64", s)
	}
	return dst, nil
}

func toNumber(ctx *fallback.OpKernelContext) error {
	out, err := ctx.AllocateOutput(0, ctx.Input(0).Shape())
	if err != nil {
		return err
	}
	for i, text := range tensor.Flat[string](ctx.Input(0)) {
		if err := textkit.Parse(out, i, text); err != nil {
			return status.Annotate(err, "element %d", i)
		}
	}
	return nil
}
