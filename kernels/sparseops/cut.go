package sparseops

import (
	"cmp"
	"slices"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	kernelkit.Define(opmeta.Op("SparseConcat").Input("indices: N * int64", "values: N * T", "shapes: N * int64").
		Output(sparseSpecs("output_")...).Attr("concat_dim: int", "N: int >= 2", "T: type"), newConcat)
	kernelkit.DefineFunc(opmeta.Op("SparseSlice").Input(sparseSpecs("")...).Input("start: int64", "size: int64").
		Output(sparseSpecs("output_")...).Attr("T: type"), slice)
	kernelkit.DefineFunc(opmeta.Op("SparseSplit").Input("split_dim: int64").Input(sparseSpecs("")...).
		Output("output_indices: num_split * int64", "output_values: num_split * T", "output_shape: num_split * int64").
		Attr("num_split: int >= 1", "T: type"), split)
}

type concat struct{ axis int }

func newConcat(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	k := new(concat)
	return k, c.GetAttr("concat_dim", &k.axis)
}

func (k *concat) Compute(ctx *fallback.OpKernelContext) error {
	parts := make([]sparse, ctx.NumInputs()/3)
	axis, err := kernelkit.Axis(k.axis, ctx.Input(2*len(parts)).Len())
	if err != nil {
		return err
	}
	size := 0
	for i := range parts {
		part, err := readSparse(ctx, ctx.Input(i), ctx.Input(len(parts)+i), ctx.Input(2*len(parts)+i))
		if err != nil {
			return err
		}
		parts[i] = part
		if first := parts[0].shape; part.rank != len(first) || !slices.Equal(part.shape[:axis], first[:axis]) ||
			!slices.Equal(part.shape[axis+1:], first[axis+1:]) {
			return status.Errorf(status.InvalidArgument, "shapes may differ only on axis %d, but shape 0 is %s and shape %d is %s",
				axis, tensor.Shape(first), i, tensor.Shape(part.shape))
		}
		for entry := range part.count {
			part.at(entry)[axis] += size
		}
		size = kernelkit.AddSizes(size, part.shape[axis])
	}
	joined, err := joinEntries(ctx, parts...)
	if err != nil {
		return err
	}
	joined.shape[axis] = size
	return cmp.Or(joined.outputInOrder(ctx), outputVector(ctx, 2, joined.shape))
}

// joinEntries lists the entries of parts, which have one rank, one after the other. The shape is the first's.
func joinEntries(ctx *fallback.OpKernelContext, parts ...sparse) (joined sparse, err error) {
	count := 0
	for _, part := range parts {
		count += part.count
	}
	joined.shape = parts[0].shape
	if joined.points, err = newPoints(ctx, count, parts[0].rank); err != nil {
		return joined, err
	}
	if joined.values, err = ctx.AllocateTemp(ctx.ExpectedOutputDType(1), tensor.Shape{count}); err != nil {
		return joined, err
	}
	offset := 0
	for _, part := range parts {
		copy(joined.coordinates[offset*joined.rank:], part.coordinates)
		tensor.Copy(joined.values, offset, part.values, 0, part.count)
		offset += part.count
	}
	return joined, nil
}

func slice(ctx *fallback.OpKernelContext) error {
	s, err := readSparse(ctx, ctx.Input(0), ctx.Input(1), ctx.Input(2))
	if err = cmp.Or(err, kernelkit.CheckShape(ctx.Input(3), "start", s.rank),
		kernelkit.CheckShape(ctx.Input(4), "size", s.rank)); err != nil {
		return err
	}
	starts := kernelkit.SmallInts(ctx.Input(3))
	shape := kernelkit.SmallInts(ctx.Input(4))
	for axis, start := range starts {
		if start < 0 || shape[axis] < 0 {
			return status.Errorf(status.InvalidArgument, "start %d and size %d of axis %d must not be negative", start, shape[axis], axis)
		}
		shape[axis] = max(0, min(shape[axis], s.shape[axis]-start))
	}
	kept, err := fallback.Scratch[int](ctx, s.count)
	if err != nil {
		return err
	}
	kept = kept[:0]
	for entry := range s.count {
		point, isInside := s.at(entry), true
		for axis, start := range starts {
			point[axis] -= start
			isInside = isInside && uint(point[axis]) < uint(shape[axis])
		}
		if isInside {
			kept = append(kept, entry)
		}
	}
	return cmp.Or(s.outputEntries(ctx, 0, 1, kept), outputVector(ctx, 2, shape))
}

// split makes the first pieces one longer than the others, if the axis does not divide evenly.
func split(ctx *fallback.OpKernelContext) error {
	s, sparseErr := sparseInput(ctx, 1)
	axis, err := kernelkit.Int(ctx.Input(0), "split_dim")
	if err = cmp.Or(sparseErr, err); err != nil {
		return err
	}
	if axis, err = kernelkit.Axis(axis, s.rank); err != nil {
		return err
	}
	count := ctx.NumOutputs() / 3
	size, longPieces := s.shape[axis]/count, s.shape[axis]%count
	if size == 0 {
		return status.Errorf(status.InvalidArgument, "cannot split axis %d of shape %s into %d", axis, tensor.Shape(s.shape), count)
	}
	pieces, err := s.column(ctx, axis)
	if err != nil {
		return err
	}
	for entry, coordinate := range pieces {
		piece := max(coordinate/(size+1), (coordinate-longPieces)/size)
		pieces[entry], s.at(entry)[axis] = piece, coordinate-piece*size-min(piece, longPieces)
	}
	entries, ends, err := kernelkit.GroupByID(ctx, pieces, count)
	if err != nil {
		return err
	}
	start := 0
	for piece, end := range ends {
		s.shape[axis] = size
		if piece < longPieces {
			s.shape[axis]++
		}
		if err := cmp.Or(s.outputEntries(ctx, piece, count+piece, entries[start:end]),
			outputVector(ctx, 2*count+piece, s.shape)); err != nil {
			return err
		}
		start = end
	}
	return nil
}
