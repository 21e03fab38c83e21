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

func init() {
	const separator = "separator: string = ''"
	kernelkit.Define(opmeta.Op("StringJoin").Input("inputs: N * string").Output("output: string").Attr("N: int >= 0", separator).
		CostPerElement(kernelkit.StringOperations),
		joinerFactory(joiner.joinInputs))
	kernelkit.Define(opmeta.Op("ReduceJoin").Input("inputs: string", "reduction_indices: int32").Output("output: string").
		Attr("keep_dims: bool = false", separator), joinerFactory(joiner.joinAxes))
	kernelkit.Define(opmeta.Op("UnsortedSegmentJoin").Input("inputs: string", "segment_ids: Tindices", "num_segments: Tnumsegments").
		Output("output: string").Attr(separator, "Tindices: {int32, int64}", "Tnumsegments: {int32, int64} = DT_INT32"),
		joinerFactory(joiner.joinSegments))
}

type joiner struct {
	separator string
	keepsDims bool
}

func joinerFactory(compute func(joiner, *fallback.OpKernelContext) error) fallback.Factory {
	return func(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
		k := joiner{keepsDims: c.Attrs()["keep_dims"].GetB()}
		err := c.GetAttr("separator", &k.separator)
		return fallback.ComputeFunc(func(ctx *fallback.OpKernelContext) error { return compute(k, ctx) }), err
	}
}

// joinedSize bounds the bytes that texts take with their separators.
func (k joiner) joinedSize(texts []string) int {
	return kernelkit.AddSizes(textkit.Size(texts), kernelkit.MultiplySizes(len(texts), len(k.separator)))
}

func (k joiner) joinInputs(ctx *fallback.OpKernelContext) error {
	var shape tensor.Shape
	for i, input := range ctx.Inputs() {
		if len(shape) == 0 {
			shape = input.Shape()
		} else if input.Rank() > 0 && !input.Shape().Equal(shape) {
			return status.Errorf(status.InvalidArgument, "input %d must be a scalar or have shape %s, got %s", i, shape, input.Shape())
		}
	}
	size := 0
	for _, input := range ctx.Inputs() {
		repeats := shape.Len() / max(input.Len(), 1)
		size = kernelkit.AddSizes(size, kernelkit.MultiplySizes(k.joinedSize(tensor.Flat[string](input)), repeats))
	}
	out, err := kernelkit.Output[string](ctx, 0, shape...)
	if err = cmp.Or(err, textkit.CheckSize(ctx, size)); err != nil {
		return err
	}
	return buildStrings(ctx, out, func(dst []byte, i int) ([]byte, error) {
		for j, input := range ctx.Inputs() {
			if j > 0 {
				dst = append(dst, k.separator...)
			}
			dst = append(dst, tensor.Flat[string](input)[min(i, input.Len()-1)]...)
		}
		return dst, nil
	})
}

// joinAxes joins along the axes in the order given, so that the first varies fastest.
func (k joiner) joinAxes(ctx *fallback.OpKernelContext) error {
	input := ctx.Input(0)
	axes := kernelkit.SmallInts(ctx.Input(1))
	isJoined := make([]bool, input.Rank())
	for i, given := range axes {
		var err error
		if axes[i], err = kernelkit.Axis(given, input.Rank()); err != nil {
			return status.Errorf(status.OutOfRange, "shape %s has no axis %d", input.Shape(), given)
		}
		if isJoined[axes[i]] {
			return status.Errorf(status.InvalidArgument, "axis %d is given twice", given)
		}
		isJoined[axes[i]] = true
	}
	var shape tensor.Shape
	var kept []int
	for axis, size := range input.Shape() {
		if !isJoined[axis] {
			shape, kept = append(shape, size), append(kept, axis)
		} else if k.keepsDims {
			shape = append(shape, 1)
		}
	}
	out, err := kernelkit.Output[string](ctx, 0, shape...)
	if err != nil || input.Len() == 0 {
		return err
	}
	slices.Reverse(kept)
	in := tensor.Flat[string](input)
	starts, startsErr := offsetsAlong(ctx, input.Shape(), kept)
	parts, partsErr := offsetsAlong(ctx, input.Shape(), axes)
	if err := cmp.Or(startsErr, partsErr, textkit.CheckSize(ctx, k.joinedSize(in))); err != nil {
		return err
	}
	return buildStrings(ctx, out, func(dst []byte, i int) ([]byte, error) {
		texts := in[starts[i]:]
		dst = append(dst, texts[0]...)
		for _, offset := range parts[1:] {
			dst = append(append(dst, k.separator...), texts[offset]...)
		}
		return dst, nil
	})
}

// offsetsAlong lists the elements that some axes of a shape reach from its first. The first axis varies fastest.
func offsetsAlong(ctx *fallback.OpKernelContext, shape tensor.Shape, axes []int) ([]int, error) {
	count := 1
	for _, axis := range axes {
		count *= shape[axis]
	}
	offsets, err := fallback.Scratch[int](ctx, count)
	if err != nil {
		return nil, err
	}
	offsets = append(offsets[:0], 0)
	for _, axis := range axes {
		inner, stride := offsets, shape[axis+1:].Len()
		for i := 1; i < shape[axis]; i++ {
			for _, offset := range inner {
				offsets = append(offsets, offset+i*stride)
			}
		}
	}
	return offsets, nil
}

func (k joiner) joinSegments(ctx *fallback.OpKernelContext) error {
	input := ctx.Input(0)
	ids := ctx.Input(1)
	in := tensor.Flat[string](ctx.Input(0))
	count, countErr := kernelkit.Int(ctx.Input(2), "num_segments")
	segments, idsErr := kernelkit.ScratchInts(ctx, ids)
	if err := cmp.Or(countErr, idsErr, kernelkit.CheckMinRank(ids, "segment_ids", 1), kernelkit.CheckPrefix(input, "inputs", ids, "segment_ids"),
		kernelkit.CheckIndices(segments, "segment_ids", count), textkit.CheckSize(ctx, k.joinedSize(in))); err != nil {
		return err
	}
	out, err := kernelkit.Output[string](ctx, 0, append(tensor.Shape{count}, input.Shape()[ids.Rank():]...)...)
	if err != nil || len(in) == 0 {
		return err
	}
	// Each segment is a linked list of rows, which ends at -1.
	links, err := fallback.Scratch[int](ctx, count+len(segments))
	if err != nil {
		return err
	}
	first := links[:count]
	next := links[count:]
	width := len(in) / len(segments)
	kernelkit.Fill(first, -1)
	for row, segment := range slices.Backward(segments) {
		first[segment], next[row] = row, first[segment]
	}
	return buildStrings(ctx, out, func(dst []byte, i int) ([]byte, error) {
		for row, start := first[i/width], len(dst); row >= 0; row = next[row] {
			if len(dst) > start { // as in TensorFlow, no separator follows leading empty strings
				dst = append(dst, k.separator...)
			}
			dst = append(dst, in[row*width+i%width]...)
		}
		return dst, nil
	})
}
