package sparseops

import (
	"cmp"
	"slices"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/kernels/internal/strided"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// points is the coordinates of a sparse tensor's entries, one after the other.
type points struct {
	coordinates []int
	count, rank int
}

// sparse is a sparse tensor whose parts agree in size. Its points lie in scratch memory, and may be changed.
type sparse struct {
	points
	values *tensor.Tensor
	shape  []int
}

func newPoints(ctx *fallback.OpKernelContext, count, rank int) (points, error) {
	coordinates, err := kernelkit.ScratchZeros(ctx, kernelkit.MultiplySizes(count, rank))
	return points{coordinates, count, rank}, err
}

// readPoints reads a matrix of coordinates and the shape that they lie in.
func readPoints(ctx *fallback.OpKernelContext, indices, sizes *tensor.Tensor) (p points, shape []int, err error) {
	if indices.Rank() != 2 || sizes.Rank() != 1 || indices.Dim(1) != sizes.Len() || sizes.Len() == 0 && indices.Dim(0) > 1 {
		return p, nil, status.Errorf(status.InvalidArgument, "sparse indices of shape %s do not suit the dense shape %s",
			indices.Shape(), sizes)
	}
	if shape, err = kernelkit.ScratchInts(ctx, sizes); err != nil {
		return p, nil, err
	}
	if slices.ContainsFunc(shape, func(size int) bool { return size < 0 }) {
		return p, nil, status.Errorf(status.InvalidArgument, "the dense shape %s has a negative size", sizes)
	}
	p.count, p.rank = indices.Dim(0), len(shape)
	p.coordinates, err = kernelkit.ScratchInts(ctx, indices)
	return p, shape, err
}

func readSparse(ctx *fallback.OpKernelContext, indices, values, sizes *tensor.Tensor) (sparse, error) {
	p, shape, err := readPoints(ctx, indices, sizes)
	return sparse{p, values, shape}, cmp.Or(err, kernelkit.CheckShape(values, "the sparse values", p.count))
}

// sparseInput reads three inputs in a row, and checks that the entries lie within the shape.
func sparseInput(ctx *fallback.OpKernelContext, first int) (sparse, error) {
	s, err := readSparse(ctx, ctx.Input(first), ctx.Input(first+1), ctx.Input(first+2))
	if err != nil {
		return s, err
	}
	return s, s.checkWithin(s.shape)
}

func (p points) at(i int) []int { return p.coordinates[i*p.rank:][:p.rank] }

func (p points) checkWithin(shape []int) error {
	for i := range p.count {
		for axis, coordinate := range p.at(i) {
			if uint(coordinate) >= uint(shape[axis]) {
				return status.Errorf(status.InvalidArgument, "indices[%d] = %s is outside shape %s",
					i, tensor.Shape(p.at(i)), tensor.Shape(shape).String())
			}
		}
	}
	return nil
}

func (p points) checkOrder() error {
	for i := 1; i < p.count; i++ {
		if slices.Compare(p.at(i-1), p.at(i)) >= 0 {
			return status.Errorf(status.InvalidArgument, "indices[%d] = %s is repeated or out of order", i, tensor.Shape(p.at(i)))
		}
	}
	return nil
}

// positions returns where each point, which is within shape, lies in a dense tensor.
func (p points) positions(ctx *fallback.OpKernelContext, shape []int) ([]int, error) {
	positions, err := fallback.Scratch[int](ctx, p.count)
	for i := range positions {
		positions[i] = kernelkit.Position(p.at(i), shape)
	}
	return positions, err
}

// column returns one coordinate of every point.
func (p points) column(ctx *fallback.OpKernelContext, axis int) ([]int, error) {
	column, err := fallback.Scratch[int](ctx, p.count)
	for i := range column {
		column[i] = p.coordinates[i*p.rank+axis]
	}
	return column, err
}

// order lists the points in row-major order. Equal ones keep theirs.
func (p points) order(ctx *fallback.OpKernelContext) ([]int, error) {
	order, err := fallback.Scratch[int](ctx, p.count)
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Or(slices.Compare(p.at(a), p.at(b)), a-b) })
	return order, err
}

// pick returns the listed points.
func (p points) pick(ctx *fallback.OpKernelContext, entries []int) (points, error) {
	picked, err := newPoints(ctx, len(entries), p.rank)
	if err != nil {
		return picked, err
	}
	for i, entry := range entries {
		copy(picked.at(i), p.at(entry))
	}
	return picked, nil
}

// distinct returns the points in order and without repeats, and the place of each original among them.
func (p points) distinct(ctx *fallback.OpKernelContext) (points, []int, error) {
	order, orderErr := p.order(ctx)
	places, err := fallback.Scratch[int](ctx, p.count)
	if err = cmp.Or(orderErr, err); err != nil {
		return p, nil, err
	}
	firsts := order[:0]
	for _, entry := range order {
		if len(firsts) == 0 || !slices.Equal(p.at(entry), p.at(firsts[len(firsts)-1])) {
			firsts = append(firsts, entry)
		}
		places[entry] = len(firsts) - 1
	}
	unique, err := p.pick(ctx, firsts)
	return unique, places, err
}

func (p points) output(ctx *fallback.OpKernelContext, i int) error {
	return kernelkit.SetInts(ctx, i, p.coordinates, p.count, p.rank)
}

// outputEntries makes two outputs of the listed entries: their coordinates and their values.
func (s sparse) outputEntries(ctx *fallback.OpKernelContext, indicesOutput, valuesOutput int, entries []int) error {
	picked, err := s.pick(ctx, entries)
	if err != nil {
		return err
	}
	return cmp.Or(picked.output(ctx, indicesOutput), outputRows(ctx, valuesOutput, s.values, entries))
}

// outputRows makes output i of the listed rows of values.
func outputRows(ctx *fallback.OpKernelContext, i int, values *tensor.Tensor, rows []int) error {
	inner := values.Shape()[1:]
	out, err := ctx.AllocateOutput(i, append(kernelkit.CopyShape(len(rows)), inner...))
	if err != nil {
		return err
	}
	return strided.GatherRows(ctx, out, values, rows, inner.Len())
}

func outputVector(ctx *fallback.OpKernelContext, i int, values []int) error {
	return kernelkit.SetInts(ctx, i, values, len(values))
}

// sparseSpecs declares the three parts of a sparse input or output.
func sparseSpecs(prefix string) []string {
	return []string{prefix + "indices: int64", prefix + "values: T", prefix + "shape: int64"}
}
