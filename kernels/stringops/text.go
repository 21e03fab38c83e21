package stringops

import (
	"cmp"
	"slices"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/kernels/internal/textkit"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// stringOp starts the signature of an op from strings to strings.
func stringOp(name string) *opmeta.Builder {
	return opmeta.Op(name).Input("input: string").Output("output: string").CostPerElement(kernelkit.StringOperations)
}

// outputLike allocates output 0 with the shape of input 0, and returns the elements of both.
func outputLike[T any](ctx *fallback.OpKernelContext) (out []T, in []string, err error) {
	out, err = kernelkit.Output[T](ctx, 0, ctx.Input(0).Shape()...)
	return out, tensor.Flat[string](ctx.Input(0)), err
}

// textBatch is the text of some elements that will share one allocation.
type textBatch struct {
	text []byte
	ends []int
}

// buildStrings sets each element of out to what appendElement adds to a buffer. It applies the limit on text
// between elements, so an op whose elements can be far larger than its inputs checks their size itself.
func buildStrings(ctx *fallback.OpKernelContext, out []string, appendElement func(dst []byte, i int) ([]byte, error)) (err error) {
	// A batch bounds the memory that one surviving element keeps alive, and how late a cancellation is seen.
	const batchBytes, batchElements = 16 << 10, 1024
	reused := fallback.Local[textBatch](ctx)
	text := reused.text[:0]
	ends := reused.ends[:0]
	total := 0
	for i := range out {
		if text, err = appendElement(text, i); err != nil {
			return status.Annotate(err, "element %d", i)
		}
		ends = append(ends, len(text))
		if len(text) < batchBytes && len(ends) < batchElements && i+1 < len(out) {
			continue
		}
		total += len(text)
		if err := cmp.Or(textkit.CheckSize(ctx, total), ctx.Context().Err()); err != nil {
			return err
		}
		batch, start := string(text), 0
		for j, end := range ends {
			out[i+1-len(ends)+j], start = batch[start:end], end
		}
		text, ends = text[:0], ends[:0]
	}
	if cap(text) <= 4*batchBytes {
		*reused = textBatch{text, ends}
	}
	return nil
}

// rewriteStrings is the kernel of an op that makes each output element from that of input 0.
func rewriteStrings(ctx *fallback.OpKernelContext, appendRewritten func(dst []byte, s string) ([]byte, error)) error {
	out, in, err := outputLike[string](ctx)
	if err != nil {
		return err
	}
	return buildStrings(ctx, out, func(dst []byte, i int) ([]byte, error) { return appendRewritten(dst, in[i]) })
}

// readSplits reads the row splits of a ragged tensor with that many values.
func readSplits(ctx *fallback.OpKernelContext, t *tensor.Tensor, values int) ([]int, error) {
	splits, err := kernelkit.ScratchInts(ctx, t)
	if err = cmp.Or(err, kernelkit.CheckRank(t, "the splits", 1)); err != nil {
		return nil, err
	}
	if len(splits) == 0 || splits[0] != 0 || splits[len(splits)-1] != values || !slices.IsSorted(splits) {
		return nil, status.Errorf(status.InvalidArgument, "the splits must rise from 0 to %d, got %s", values, t)
	}
	return splits, nil
}
