package nnops

import (
	"cmp"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	const types = "T: {float, double} = DT_FLOAT"
	decoderOp := func(name, indexType string) *opmeta.Builder {
		return opmeta.Op(name).Input("inputs: T", "sequence_length: int32").
			Output("decoded_indices: "+indexType, "decoded_values: "+indexType, "decoded_shape: "+indexType, "log_probability: T")
	}
	opmeta.Register(decoderOp("CTCGreedyDecoder", "int64").Attr("merge_repeated: bool = false", "blank_index: int = -1", types))
	opmeta.Register(decoderOp("CTCBeamSearchDecoder", "top_paths * int64").
		Attr("beam_width: int >= 1", "top_paths: int >= 1", "merge_repeated: bool = true", types))
}

// sequences is the input of a CTC decoder: logits of shape [time, batch, classes], and the lengths.
type sequences[T tensor.Float] struct {
	logits  []T
	lengths []int32
	classes int
}

func readSequences[T tensor.Float](ctx *fallback.OpKernelContext) (sequences[T], error) {
	inputs, lengths := ctx.Input(0), ctx.Input(1)
	s := sequences[T]{logits: tensor.Flat[T](inputs), lengths: tensor.Flat[int32](lengths)}
	if err := cmp.Or(kernelkit.CheckRank(inputs, "inputs", 3), kernelkit.CheckRank(lengths, "sequence_length", 1)); err != nil {
		return s, err
	}
	s.classes = inputs.Dim(2)
	if inputs.Dim(0) == 0 || s.classes == 0 {
		return s, status.Errorf(status.InvalidArgument, "inputs must have at least one step and one class, got shape %s", inputs.Shape())
	}
	if len(s.lengths) != inputs.Dim(1) {
		return s, status.Errorf(status.FailedPrecondition, "sequence_length has %d values for a batch of %d", len(s.lengths), inputs.Dim(1))
	}
	for i, length := range s.lengths {
		if int(length) > inputs.Dim(0) {
			return s, status.Errorf(status.FailedPrecondition, "sequence_length[%d] = %d is more than the %d steps of the inputs", i, length, inputs.Dim(0))
		}
	}
	return s, nil
}

func (s *sequences[T]) step(entry, time int) []T {
	return s.logits[(time*len(s.lengths)+entry)*s.classes:][:s.classes]
}

// setDecoded makes the outputs of one of paths paths a sparse matrix. Its rows have the given lengths, and
// follow each other in labels.
func setDecoded(ctx *fallback.OpKernelContext, path, paths int, labels, lengths []int) error {
	indices, err := kernelkit.Output[int64](ctx, path, len(labels), 2)
	if err != nil {
		return err
	}
	longest := 0
	for row, length := range lengths {
		for col := range length {
			indices[0], indices[1], indices = int64(row), int64(col), indices[2:]
		}
		longest = max(longest, length)
	}
	return cmp.Or(kernelkit.SetInts(ctx, paths+path, labels, len(labels)), kernelkit.SetInts(ctx, 2*paths+path, []int{len(lengths), longest}, 2))
}

// greedyDecoder follows the likeliest class of each step.
type greedyDecoder[T tensor.Float] struct {
	mergeRepeated bool
	blank         int
}

func newGreedyDecoder[T tensor.Float](c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	k := &greedyDecoder[T]{}
	return k, cmp.Or(c.GetAttr("merge_repeated", &k.mergeRepeated), c.GetAttr("blank_index", &k.blank))
}

func (k *greedyDecoder[T]) Compute(ctx *fallback.OpKernelContext) error {
	s, err := readSequences[T](ctx)
	if err != nil {
		return err
	}
	blank, err := kernelkit.Axis(k.blank, s.classes)
	if err != nil {
		return status.Errorf(status.InvalidArgument, "blank_index %d is not one of %d classes", k.blank, s.classes)
	}
	costs, costsErr := kernelkit.Output[T](ctx, 3, len(s.lengths), 1)
	labels, labelsErr := fallback.Scratch[int](ctx, len(s.logits)/s.classes)
	lengths, lengthsErr := fallback.Scratch[int](ctx, len(s.lengths))
	if err := cmp.Or(costsErr, labelsErr, lengthsErr); err != nil {
		return err
	}
	labels = labels[:0]
	for entry, steps := range s.lengths {
		costs[entry], lengths[entry] = 0, 0
		previous := -1
		for time := range int(steps) {
			class, logit := argmax(s.step(entry, time))
			costs[entry] -= logit
			if class != blank && (!k.mergeRepeated || class != previous) {
				labels = append(labels, class)
				lengths[entry]++
			}
			previous = class
		}
	}
	return setDecoded(ctx, 0, 1, labels, lengths)
}

func argmax[T tensor.Float](values []T) (index int, largest T) {
	largest = values[0]
	for i, value := range values {
		if value > largest {
			index, largest = i, value
		}
	}
	return index, largest
}
