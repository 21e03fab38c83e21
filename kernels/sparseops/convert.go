package sparseops

import (
	"cmp"
	"slices"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/kernels/internal/strided"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	kernelkit.Define(opmeta.Op("SparseToDense").Input("sparse_indices: Tindices", "output_shape: Tindices", "sparse_values: T",
		"default_value: T").Shape(kernelkit.ShapeIn(1)).
		Output("dense: T").Attr("validate_indices: bool = true", "T: type", "Tindices: {int32, int64}"), newToDense)
	kernelkit.DefineFunc(opmeta.Op("SparseReshape").Input("input_indices: int64", "input_shape: int64", "new_shape: int64").
		Output("output_indices: int64", "output_shape: int64").Shapes(reshapedShapes), reshape)
	kernelkit.DefineFunc(opmeta.Op("SparseReorder").Input(sparseSpecs("input_")...).Output("output_indices: int64", "output_values: T").
		Attr("T: type"), reorder)
}

type toDense struct{ validatesOrder bool }

func newToDense(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	k := new(toDense)
	return k, c.GetAttr("validate_indices", &k.validatesOrder)
}

func (k *toDense) Compute(ctx *fallback.OpKernelContext) (err error) {
	indices := ctx.Input(0)
	values := ctx.Input(2)
	background := ctx.Input(3)
	if indices.Rank() < 2 { // points on one axis
		if indices, err = ctx.View(indices, 0, tensor.Shape{indices.Len(), 1}); err != nil {
			return err
		}
	}
	p, shape, err := readPoints(ctx, indices, ctx.Input(1))
	if err == nil && values.Rank() > 0 {
		err = kernelkit.CheckShape(values, "sparse_values", p.count)
	}
	if err != nil {
		return err
	}
	if err := cmp.Or(kernelkit.CheckRank(background, "default_value", 0), p.checkWithin(shape)); err != nil {
		return err
	}
	out, err := ctx.AllocateOutput(0, shape)
	if err != nil {
		return err
	}
	positions, err := p.positions(ctx, shape)
	if err = cmp.Or(err, strided.Fill(ctx, out, background)); err != nil {
		return err
	}
	strided.Scatter(out, values, positions, 1)
	if k.validatesOrder {
		return p.checkOrder()
	}
	return nil
}

func reshapedShapes(c *opmeta.ShapeContext) []opmeta.Fact {
	rank := c.Input(2).Dim(0)
	return []opmeta.Fact{opmeta.Shaped(c.Input(0).Dim(0), rank), opmeta.Shaped(rank)}
}

func reshape(ctx *fallback.OpKernelContext) error {
	p, from, err := readPoints(ctx, ctx.Input(0), ctx.Input(1))
	if err = cmp.Or(err, kernelkit.CheckRank(ctx.Input(2), "new_shape", 1)); err != nil {
		return err
	}
	to := kernelkit.SmallInts(ctx.Input(2))
	if !completeShape(to, from) {
		return status.Errorf(status.InvalidArgument, "cannot reshape %s to %s", tensor.Shape(from), ctx.Input(2))
	}
	if slices.Equal(from, to) {
		ctx.SetOutput(0, ctx.Input(0))
		return outputVector(ctx, 1, to)
	}
	out, err := kernelkit.Output[int64](ctx, 0, p.count, len(to))
	if err = cmp.Or(err, p.checkWithin(from)); err != nil {
		return err
	}
	for i := range p.count {
		position := kernelkit.Position(p.at(i), from)
		point := out[i*len(to):]
		for axis := len(to) - 1; axis >= 0; axis-- {
			point[axis] = int64(position % to[axis])
			position /= to[axis]
		}
	}
	return outputVector(ctx, 1, to)
}

// completeShape replaces a -1 in shape, and reports whether it then has as many elements as original.
func completeShape(shape, original tensor.Shape) bool {
	want, wantErr := original.CheckedLen()
	unknown := slices.Index(shape, -1)
	if unknown >= 0 {
		shape[unknown] = 1
	}
	got, err := shape.CheckedLen()
	if wantErr != nil || err != nil || unknown >= 0 && got == 0 {
		return false
	}
	if unknown >= 0 {
		shape[unknown] = want / got
	}
	return shape.Len() == want
}

func reorder(ctx *fallback.OpKernelContext) error {
	s, err := readSparse(ctx, ctx.Input(0), ctx.Input(1), ctx.Input(2))
	if err != nil {
		return err
	}
	return s.outputInOrder(ctx)
}

// outputInOrder makes outputs 0 and 1 of the entries in row-major order.
func (s sparse) outputInOrder(ctx *fallback.OpKernelContext) error {
	order, err := s.order(ctx)
	if err != nil {
		return err
	}
	return s.outputEntries(ctx, 0, 1, order)
}
