package sparseops

import (
	"cmp"
	"math/cmplx"
	"reflect"
	"slices"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/kernels/internal/scatter"
	"github.com/kfrt/kfrt/kernels/internal/strided"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	numbers := fallback.TypeConstraint("T", kernelkit.Numbers...)
	kernelkit.Define(opmeta.Op("SparseTensorDenseAdd").Input("a_indices: Tindices", "a_values: T", "a_shape: Tindices", "b: T").
		Output("output: T").Attr("T: numbertype", "Tindices: {int32, int64}"), combining(scatter.Add, addToDense), numbers)
	for _, op := range []scatter.Op{scatter.Add, scatter.Mul, scatter.Div} {
		kernelkit.Define(opmeta.Op("SparseDenseCwise"+op.String()).Input(sparseSpecs("sp_")...).Input("dense: T").Output("output: T").
			Attr("T: numbertype"), combining(op, combineWithDense), numbers)
	}

	binary := func(name string) *opmeta.Builder {
		return opmeta.Op(name).Input(sparseSpecs("a_")...).Input(sparseSpecs("b_")...)
	}
	kernelkit.Define(binary("SparseAdd").Input("thresh: Treal").Output(sparseSpecs("sum_")...).
		Attr("T: numbertype", "Treal: realnumbertype"),
		combining(scatter.Add, add), numbers)
	outputs := sparseSpecs("output_")[:2]
	reals := fallback.TypeConstraint("T", kernelkit.Reals...)
	kernelkit.Define(binary("SparseSparseMaximum").Output(outputs...).Attr("T: realnumbertype"), combining(scatter.Max, extremum), reals)
	kernelkit.Define(binary("SparseSparseMinimum").Output(outputs...).Attr("T: numbertype"), combining(scatter.Min, extremum), reals)
}

func combining(op scatter.Op, compute func(*fallback.OpKernelContext, scatter.Combiner) error) fallback.Factory {
	return func(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
		combiner := scatter.New(c, op)
		return fallback.ComputeFunc(func(ctx *fallback.OpKernelContext) error { return compute(ctx, combiner) }), nil
	}
}

func addToDense(ctx *fallback.OpKernelContext, adder scatter.Combiner) error {
	s, err := sparseInput(ctx, 0)
	if err = cmp.Or(err, kernelkit.CheckShape(ctx.Input(3), "b", s.shape...)); err != nil {
		return err
	}
	positions, positionsErr := s.positions(ctx, s.shape)
	out, err := strided.WritableCopy(ctx, 3, 0)
	if err = cmp.Or(positionsErr, err); err != nil {
		return err
	}
	return adder.Apply(ctx, out, s.values, scatter.Rows{To: positions, Width: 1})
}

// combineWithDense combines each entry with the element of a dense tensor, broadcast, that lies at its place.
func combineWithDense(ctx *fallback.OpKernelContext, combiner scatter.Combiner) error {
	dense := ctx.Input(3)
	s, err := sparseInput(ctx, 0)
	if err != nil {
		return err
	}
	axes := strided.AppendAxes(strided.NewAxes(), s.shape, s.shape)
	positions, err := kernelkit.ScratchZeros(ctx, s.count)
	if err = cmp.Or(err, strided.Broadcast(axes, dense.Shape())); err != nil {
		return err
	}
	for entry := range positions {
		for axis, coordinate := range s.at(entry) {
			positions[entry] += coordinate * axes[axis].SrcStep
		}
	}
	operands, tempErr := ctx.AllocateTemp(dense.DType(), s.values.Shape())
	out, err := strided.WritableCopy(ctx, 1, 0)
	if err = cmp.Or(tempErr, err); err != nil {
		return err
	}
	return cmp.Or(strided.GatherRows(ctx, operands, dense, positions, 1), combiner.Whole(ctx, out, operands))
}

// union combines the two sparse inputs at every point that either has. places says where their entries,
// the first input's and then the second's, have gone.
func union(ctx *fallback.OpKernelContext, combiner scatter.Combiner) (result sparse, places []int, err error) {
	a, firstErr := sparseInput(ctx, 0)
	b, err := sparseInput(ctx, 3)
	if err = cmp.Or(firstErr, err); err != nil {
		return result, nil, err
	}
	if !slices.Equal(a.shape, b.shape) {
		return result, nil, status.Errorf(status.InvalidArgument, "the shapes %s and %s differ",
			tensor.Shape(a.shape), tensor.Shape(b.shape))
	}
	if result, err = joinEntries(ctx, a, b); err != nil {
		return result, nil, err
	}
	if result.points, places, err = result.distinct(ctx); err != nil {
		return result, nil, err
	}
	left, firstErr := spread(ctx, a.values, places[:a.count], result.count)
	right, err := spread(ctx, b.values, places[a.count:], result.count)
	if err = cmp.Or(firstErr, err); err != nil {
		return result, nil, err
	}
	result.values = left
	return result, places, combiner.Whole(ctx, left, right)
}

// spread returns a vector of count zeros, but for values at their places.
func spread(ctx *fallback.OpKernelContext, values *tensor.Tensor, places []int, count int) (*tensor.Tensor, error) {
	vector, err := ctx.AllocateTemp(values.DType(), tensor.Shape{count})
	if err == nil {
		strided.Clear(vector, 0, count)
		strided.Scatter(vector, values, places, 1)
	}
	return vector, err
}

func extremum(ctx *fallback.OpKernelContext, combiner scatter.Combiner) error {
	result, _, err := union(ctx, combiner)
	if err != nil {
		return err
	}
	ctx.SetOutput(1, result.values)
	return result.output(ctx, 0)
}

// add drops an entry that both terms have if its sum is below the threshold.
func add(ctx *fallback.OpKernelContext, adder scatter.Combiner) error {
	sum, places, err := union(ctx, adder)
	if err = cmp.Or(err, kernelkit.CheckRank(ctx.Input(6), "thresh", 0)); err != nil {
		return err
	}
	terms, err := kernelkit.CountIDs(ctx, places, sum.count)
	if err != nil {
		return err
	}
	threshold := real(asComplex(ctx.Input(6), 0))
	kept := terms[:0]
	for entry, count := range terms {
		if count == 1 || threshold <= 0 || cmplx.Abs(asComplex(sum.values, entry)) >= threshold {
			kept = append(kept, entry)
		}
	}
	return cmp.Or(sum.outputEntries(ctx, 0, 1, kept), outputVector(ctx, 2, sum.shape))
}

// asComplex reads a number of any dtype. It is slow, and only a positive threshold needs it per entry.
func asComplex(t *tensor.Tensor, i int) complex128 {
	value := reflect.ValueOf(t.At(i))
	if value.CanComplex() {
		return value.Complex()
	}
	return complex(value.Convert(reflect.TypeFor[float64]()).Float(), 0)
}
