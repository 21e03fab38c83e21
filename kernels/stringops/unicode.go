package stringops

import (
	"cmp"
	"unicode"
	"unicode/utf8"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/kernels/internal/textkit"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	const (
		input       = "input_encoding: string"
		output      = "output_encoding: {'UTF-8', 'UTF-16-BE', 'UTF-32-BE'}"
		replacement = "replacement_char: int = 65533"
		splits      = "Tsplits: {int32, int64} = DT_INT64"
	)
	faults := []string{"errors: {'strict', 'replace', 'ignore'} = 'replace'", replacement, "replace_control_characters: bool = false"}
	decodeOp := func(name string) *opmeta.Builder {
		return opmeta.Op(name).Input("input: string").Output("row_splits: Tsplits", "char_values: int32").Attr(input).Attr(faults...).Attr(splits)
	}
	kernelkit.Define(decodeOp("UnicodeDecode"), codecFactory((*codec).decode))
	kernelkit.Define(decodeOp("UnicodeDecodeWithOffsets").Output("char_to_byte_starts: int64"), codecFactory((*codec).decode))
	kernelkit.Define(stringOp("UnicodeTranscode").Attr(input, output).Attr(faults...), codecFactory((*codec).transcode))
	kernelkit.Define(opmeta.Op("UnicodeEncode").Input("input_values: int32", "input_splits: Tsplits").Output("output: string").
		Attr("errors: {'ignore', 'replace', 'strict'} = 'replace'", output, replacement, splits), codecFactory((*codec).encode))
}

// codec is the attributes of the Unicode ops, each of which has some of them.
type codec struct {
	input                               inputEncoding
	appendRune                          runeEncoder
	replacement                         rune
	isStrict, ignores, replacesControls bool
}

func codecFactory(compute func(*codec, *fallback.OpKernelContext) error) fallback.Factory {
	return func(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
		text := func(attr string) string { return string(c.Attrs()[attr].GetS()) }
		k := &codec{
			appendRune: outputEncodingNamed(text("output_encoding")),
			isStrict:   text("errors") == "strict", ignores: text("errors") == "ignore",
			replacesControls: c.Attrs()["replace_control_characters"].GetB(),
		}
		err := c.GetAttr("replacement_char", &k.replacement)
		if k.replacement < 0 || k.replacement > unicode.MaxRune {
			err = status.Errorf(status.InvalidArgument, "replacement_char %d is not a code point", k.replacement)
		}
		if err == nil && c.InputDType(0) == tensor.String {
			k.input, err = inputEncodingNamed(text("input_encoding"))
		}
		return fallback.ComputeFunc(func(ctx *fallback.OpKernelContext) error { return compute(k, ctx) }), err
	}
}

// scan calls emit with each character of s that is kept, and the byte at which it starts.
func (k *codec) scan(s string, emit func(r rune, start int)) error {
	decode, skipped := k.input.begin(s)
	// A byte order mark counts as part of the first character.
	for start, end := 0, skipped; end < len(s); start = end {
		r, size := decode(s[end:])
		switch end += size; {
		case r == malformed && k.isStrict:
			return status.Errorf(status.InvalidArgument, "the text is malformed at byte %d", start)
		case r != malformed && (r >= ' ' || !k.replacesControls):
			emit(r, start)
		case !k.ignores:
			emit(k.replacement, start)
		}
	}
	return nil
}

func (k *codec) decode(ctx *fallback.OpKernelContext) error {
	in, count := tensor.Flat[string](ctx.Input(0)), 0
	splits, err := fallback.Scratch[int](ctx, len(in)+1)
	if err = cmp.Or(err, textkit.CheckSize(ctx, textkit.Size(in))); err != nil {
		return err
	}
	for i, s := range in {
		splits[i] = count
		if err := cmp.Or(k.scan(s, func(rune, int) { count++ }), ctx.Context().Err()); err != nil {
			return status.Annotate(err, "element %d", i)
		}
	}
	splits[len(in)] = count
	var starts []int64
	if ctx.NumOutputs() > 2 {
		starts, err = kernelkit.Output[int64](ctx, 2, count)
	}
	runes, runesErr := kernelkit.Output[rune](ctx, 1, count)
	err = cmp.Or(err, runesErr, kernelkit.SetInts(ctx, 0, splits, len(splits)))
	count = 0
	for i := 0; i < len(in) && err == nil; i++ {
		err = k.scan(in[i], func(r rune, start int) {
			runes[count] = r
			if starts != nil {
				starts[count] = int64(start)
			}
			count++
		})
	}
	return err
}

func (k *codec) transcode(ctx *fallback.OpKernelContext) error {
	return rewriteStrings(ctx, func(dst []byte, s string) ([]byte, error) {
		err := k.scan(s, func(r rune, _ int) { dst = k.appendRune(dst, r) })
		return dst, err
	})
}

// isCharacter excludes surrogates and noncharacters.
func isCharacter(r rune) bool {
	return utf8.ValidRune(r) && (r < 0xfdd0 || !unicode.Is(unicode.Noncharacter_Code_Point, r))
}

func (k *codec) encode(ctx *fallback.OpKernelContext) error {
	runes := tensor.Flat[rune](ctx.Input(0))
	splits, err := readSplits(ctx, ctx.Input(1), len(runes))
	if err = cmp.Or(kernelkit.CheckRank(ctx.Input(0), "input_values", 1), err); err != nil {
		return err
	}
	out, err := kernelkit.Output[string](ctx, 0, len(splits)-1)
	if err != nil {
		return err
	}
	return buildStrings(ctx, out, func(dst []byte, i int) ([]byte, error) {
		for _, r := range runes[splits[i]:splits[i+1]] {
			// To ignore faults, TensorFlow skips this check, and drops only what is outside Unicode's range.
			switch {
			case isCharacter(r), k.ignores && r >= 0 && r <= unicode.MaxRune:
				dst = k.appendRune(dst, r)
			case k.isStrict:
				return nil, status.Errorf(status.InvalidArgument, "%d is not a character", r)
			case !k.ignores:
				dst = k.appendRune(dst, k.replacement)
			}
		}
		return dst, nil
	})
}
