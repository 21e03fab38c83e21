package stringops

import (
	"cmp"
	"strings"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/kernels/internal/textkit"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	sparse := []string{"indices: int64", "values: string", "shape: int64"}
	kernelkit.Define(opmeta.Op("StringSplit").Input("input: string", "delimiter: string").Output(sparse...).Attr("skip_empty: bool = true"),
		func(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
			var k byteSplitter
			err := c.GetAttr("skip_empty", &k.skipsEmpty)
			return split(k.split), err
		})
	kernelkit.Define(opmeta.Op("StringSplitV2").Input("input: string", "sep: string").Output(sparse...).Attr("maxsplit: int = -1"),
		func(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
			var k pythonSplitter
			err := c.GetAttr("maxsplit", &k.mostSplits)
			return split(k.split), err
		})
}

// tokens counts the parts of strings and, while there is room, stores them. An op splits twice, first with
// no room, so that it knows the size of its outputs before it allocates anything.
type tokens struct {
	values []string
	count  int
}

func (t *tokens) add(token string) {
	if t.count < len(t.values) {
		t.values[t.count] = token
	}
	t.count++
}

// split adds the parts of one string.
type split func(dst *tokens, s, separator string)

func (cut split) Compute(ctx *fallback.OpKernelContext) error {
	separator, err := kernelkit.Scalar[string](ctx.Input(1), "the separator")
	if err = cmp.Or(kernelkit.CheckRank(ctx.Input(0), "the input", 1), err); err != nil {
		return err
	}
	in := tensor.Flat[string](ctx.Input(0))
	parts := fallback.Local[tokens](ctx)
	defer func() { *parts = tokens{} }()
	for _, s := range in {
		cut(parts, s, separator)
		if ctx.Context().Err() != nil {
			return ctx.Context().Err()
		}
	}
	indices, indicesErr := kernelkit.Output[int64](ctx, 0, parts.count, 2)
	values, valuesErr := kernelkit.Output[string](ctx, 1, parts.count)
	if err := cmp.Or(indicesErr, valuesErr); err != nil {
		return err
	}
	*parts = tokens{values: values}
	longest := 0
	for row, s := range in {
		first := parts.count
		cut(parts, s, separator)
		for i := first; i < parts.count; i++ {
			indices[2*i], indices[2*i+1] = int64(row), int64(i-first)
		}
		longest = max(longest, parts.count-first)
	}
	return kernelkit.SetInts(ctx, 2, []int{len(in), longest}, 2)
}

// byteSplitter cuts at any of the separator's bytes, or between all bytes if it has none.
type byteSplitter struct{ skipsEmpty bool }

func (k byteSplitter) split(dst *tokens, s, separator string) {
	if separator == "" || s == "" {
		for i := range len(s) {
			dst.add(s[i : i+1])
		}
		return
	}
	var isSeparator [256]bool
	for i := range len(separator) {
		isSeparator[separator[i]] = true
	}
	start := 0
	for end := 0; end <= len(s); end++ {
		if end == len(s) || isSeparator[s[end]] {
			if end > start || !k.skipsEmpty {
				dst.add(s[start:end])
			}
			start = end + 1
		}
	}
}

// pythonSplitter cuts at each whole separator, or at runs of white space if that is empty.
type pythonSplitter struct{ mostSplits int }

func (k pythonSplitter) split(dst *tokens, s, separator string) {
	if separator == "" && k.mostSplits != 0 {
		k.splitWords(dst, s)
		return
	}
	for splits := 0; splits != k.mostSplits; splits++ {
		token, rest, found := strings.Cut(s, separator)
		if !found {
			break
		}
		dst.add(token)
		s = rest
	}
	dst.add(s)
}

func (k pythonSplitter) splitWords(dst *tokens, s string) {
	s = textkit.TrimLeftSpace(s)
	for splits := 1; s != ""; splits++ {
		end := 1
		for end < len(s) && !textkit.IsSpace(s[end]) {
			end++
		}
		dst.add(s[:end])
		s = textkit.TrimLeftSpace(s[end:])
		if splits == k.mostSplits {
			dst.add(s)
			return
		}
	}
}
