package indexops

import (
	"cmp"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/kernels/internal/scatter"
	"github.com/kfrt/kfrt/kernels/internal/strided"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	for op := scatter.Assign; op <= scatter.Max; op++ {
		defineRowScatters(op)
		if op != scatter.Mul && op != scatter.Div {
			defineCoordinateScatters(op)
		}
	}
	kernelkit.Define(opmeta.Op("ScatterNd").Input("indices: Tindices", "updates: T", "shape: Tindices").Output("output: T").
		Attr("T: type", narrowIndexType, policyAttr).
		Shape(kernelkit.ShapeIn(2)), scattering(scatter.Add, (*scatterer).intoZeros), scatter.Add.Constraint("T"))
	kernelkit.Define(opmeta.Op("ScatterNdNonAliasingAdd").Input("input: T", "indices: Tindices", "updates: T").Output("output: T").
		Attr("T: {numbertype, bool}", indexType, policyAttr).
		SameShapeAs(0), scattering(scatter.Add, (*scatterer).intoCopy), scatter.Add.Constraint("T"))
	for _, op := range []scatter.Op{scatter.Assign, scatter.Add, scatter.Sub} {
		kernelkit.Define(opmeta.Op("Inplace"+op.String()).Input("x: T", "i: int32", "v: T").Output("y: T").Attr("T: type").SameShapeAs(0),
			scattering(op, (*scatterer).intoWrappedRows), op.Constraint("T"))
	}
}

// referenceAttrs returns the dtypes and the default locking of a scatter into a reference.
func referenceAttrs(op scatter.Op) (types, locking string) {
	if op == scatter.Assign {
		return "type", "use_locking: bool = true"
	}
	return "numbertype", "use_locking: bool = false"
}

func defineRowScatters(op scatter.Op) {
	factory := scattering(op, (*scatterer).intoVariableRows)
	types, locking := referenceAttrs(op)
	kernelkit.Define(opmeta.Op("ResourceScatter"+op.String()).Input("resource: resource", "indices: Tindices", "updates: dtype").
		Attr("dtype: "+types, indexType).Stateful(), factory, op.Constraint("dtype"))
	if op == scatter.Min || op == scatter.Max {
		types = "{half, bfloat16, float, double, int32, int64}"
	}
	kernelkit.Define(opmeta.Op("Scatter"+op.String()).Input("ref: Ref(T)", "indices: Tindices", "updates: T").Output("output_ref: Ref(T)").
		Attr("T: "+types, indexType, locking), factory, op.Constraint("T"))
}

func defineCoordinateScatters(op scatter.Op) {
	factory := scattering(op, (*scatterer).intoVariable)
	types, locking := referenceAttrs(op)
	kernelkit.Define(opmeta.Op("ResourceScatterNd"+op.String()).Input("ref: resource", "indices: Tindices", "updates: T").
		Attr("T: type", indexType, "use_locking: bool = true", policyAttr).Stateful(), factory, op.Constraint("T"))
	kernelkit.Define(opmeta.Op("ScatterNd"+op.String()).Input("ref: Ref(T)", "indices: Tindices", "updates: T").
		Output("output_ref: Ref(T)").
		Attr("T: "+types, indexType, locking, policyAttr), factory, op.Constraint("T"))
	indices := indexType
	if op == scatter.Assign {
		indices = "Tindices: {int16, int32, int64, uint16}"
	}
	kernelkit.Define(opmeta.Op("TensorScatter"+op.String()).Input("tensor: T", "indices: Tindices", "updates: T").Output("output: T").
		Attr("T: type", indices, policyAttr).SameShapeAs(0), scattering(op, (*scatterer).intoCopy), op.Constraint("T"))
}

// scatterer is what the scatters share. They differ in where their destination comes from.
type scatterer struct {
	combiner scatter.Combiner
	policy   indexPolicy
}

func scattering(op scatter.Op, compute func(*scatterer, *fallback.OpKernelContext) error) fallback.Factory {
	return func(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
		policy, err := readIndexPolicy(c)
		s := &scatterer{scatter.New(c, op), policy}
		return fallback.ComputeFunc(func(ctx *fallback.OpKernelContext) error { return compute(s, ctx) }), err
	}
}

func (s *scatterer) intoZeros(ctx *fallback.OpKernelContext) error {
	if err := kernelkit.CheckRank(ctx.Input(2), "shape", 1); err != nil {
		return err
	}
	out, err := strided.Zeros(ctx, 0, kernelkit.SmallInts(ctx.Input(2)))
	if err != nil {
		return err
	}
	return s.atCoordinates(ctx, out, ctx.Input(0), ctx.Input(1))
}

func (s *scatterer) intoCopy(ctx *fallback.OpKernelContext) error {
	out, err := strided.WritableCopy(ctx, 0, 0)
	if err != nil {
		return err
	}
	return s.atCoordinates(ctx, out, ctx.Input(1), ctx.Input(2))
}

func (s *scatterer) intoVariable(ctx *fallback.OpKernelContext) error {
	indices, updates := ctx.Input(1), ctx.Input(2)
	if indices.Rank() == 1 { // here a vector lists rows, and is not one point
		var err error
		if indices, err = ctx.View(indices, 0, tensor.Shape{indices.Len(), 1}); err != nil {
			return err
		}
	}
	return kernelkit.UpdateVariable(ctx, updates.DType(), func(value *tensor.Tensor) error {
		return s.atCoordinates(ctx, value, indices, updates)
	})
}

func (s *scatterer) atCoordinates(ctx *fallback.OpKernelContext, dst, indices, updates *tensor.Tensor) error {
	outer, depth, err := splitIndexShape(indices, dst.Shape())
	if err = cmp.Or(err, kernelkit.CheckMinRank(dst, "the destination", 1)); err != nil {
		return err
	}
	if indices.Len() == 0 && updates.Len() == 0 {
		return nil
	}
	inner := dst.Shape()[depth:]
	if err := kernelkit.CheckShape(updates, "updates", append(kernelkit.CopyShape(outer...), inner...)...); err != nil {
		return err
	}
	rows, err := s.policy.flatten(ctx, indices, outer.Len(), dst.Shape()[:depth])
	if err != nil {
		return err
	}
	return s.combiner.Apply(ctx, dst, updates, scatter.Rows{To: rows, Width: inner.Len()})
}

func (s *scatterer) intoVariableRows(ctx *fallback.OpKernelContext) error {
	indices, updates := ctx.Input(1), ctx.Input(2)
	return kernelkit.UpdateVariable(ctx, updates.DType(), func(value *tensor.Tensor) error {
		if err := kernelkit.CheckMinRank(value, "the variable", 1); err != nil {
			return err
		}
		inner := value.Shape()[1:]
		rows, err := kernelkit.CheckedIndices(ctx, indices, "indices", value.Dim(0))
		if err == nil && updates.Rank() > 0 {
			err = kernelkit.CheckShape(updates, "updates", append(kernelkit.CopyShape(indices.Shape()...), inner...)...)
		}
		if err != nil {
			return err
		}
		return s.combiner.Apply(ctx, value, updates, scatter.Rows{To: rows, Width: inner.Len()})
	})
}

// intoWrappedRows takes its indices modulo the number of rows.
func (s *scatterer) intoWrappedRows(ctx *fallback.OpKernelContext) error {
	x := ctx.Input(0)
	indices := ctx.Input(1)
	updates := ctx.Input(2)
	if err := cmp.Or(kernelkit.CheckMinRank(x, "x", 1), kernelkit.CheckRank(indices, "i", 1)); err != nil {
		return err
	}
	inner := x.Shape()[1:]
	rows, err := kernelkit.ScratchInts(ctx, indices)
	if err = cmp.Or(err, kernelkit.CheckShape(updates, "v", append(kernelkit.CopyShape(len(rows)), inner...)...)); err != nil {
		return err
	}
	out, err := strided.WritableCopy(ctx, 0, 0)
	if err != nil || out.Len() == 0 {
		return err
	}
	height := out.Dim(0)
	for i, row := range rows {
		rows[i] = (row%height + height) % height
	}
	return s.combiner.Apply(ctx, out, updates, scatter.Rows{To: rows, Width: inner.Len()})
}
