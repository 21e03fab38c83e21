package stringops

import (
	"cmp"
	"unicode/utf8"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/broadcast"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	kernelkit.Define(stringOp("Substr").Input("pos: T", "len: T").Attr("T: {int32, int64}", unitAttr),
		func(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
			inCharacters, err := countsCharacters(c)
			if inCharacters {
				return substr(characterRange), err
			}
			return substr(byteRange), err
		})
}

// substr cuts one string. It reports false if the position is outside it.
type substr func(s string, position, length int) (string, bool)

func (cut substr) Compute(ctx *fallback.OpKernelContext) error {
	in := tensor.Flat[string](ctx.Input(0))
	shape := ctx.Input(1).Shape()
	positions, positionsErr := kernelkit.ScratchInts(ctx, ctx.Input(1))
	lengths, lengthsErr := kernelkit.ScratchInts(ctx, ctx.Input(2))
	plan, planErr := broadcast.NewPlan(ctx, ctx.Input(0).Shape(), shape)
	if err := cmp.Or(kernelkit.CheckShape(ctx.Input(2), "len", shape...), positionsErr, lengthsErr, planErr); err != nil {
		return err
	}
	out, err := kernelkit.Output[string](ctx, 0, plan.Shape()...)
	for i := range out {
		text, span := i, 0
		if len(positions) > 1 {
			text, span = plan.Offset(0, i), plan.Offset(1, i)
		}
		var ok bool
		if out[i], ok = cut(in[text], positions[span], lengths[span]); !ok {
			return status.Errorf(status.InvalidArgument, "pos %d is outside element %d, %.80q", positions[span], text, in[text])
		}
	}
	return err
}

// byteRange takes the rest of the string for a negative length.
func byteRange(s string, position, length int) (string, bool) {
	if position < 0 {
		position += len(s)
	}
	if position < 0 || position > len(s) {
		return "", false
	}
	s = s[position:]
	if length >= 0 && length < len(s) {
		s = s[:length]
	}
	return s, true
}

// characterRange takes nothing for a negative length.
func characterRange(s string, position, length int) (string, bool) {
	if position < 0 {
		position += countCharacters(s)
		if position < 0 || length < 0 {
			return "", false
		}
	}
	start, ok := skipCharacters(s, position)
	size, _ := skipCharacters(s[start:], length)
	return s[start : start+size], ok
}

// skipCharacters returns the bytes that the first n characters take, and whether there are that many.
func skipCharacters(s string, n int) (size int, ok bool) {
	for ; n > 0 && size < len(s); n-- {
		for size++; size < len(s) && !utf8.RuneStart(s[size]); {
			size++
		}
	}
	return size, n <= 0
}
