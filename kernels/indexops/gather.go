package indexops

import (
	"slices"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/kernels/internal/strided"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

const (
	indexType       = "Tindices: {int32, int64}"
	narrowIndexType = "Tindices: {int16, int32, int64}"
)

func init() {
	kernelkit.Define(opmeta.Op("Gather").Input("params: Tparams", "indices: Tindices").Output("output: Tparams").
		Attr("validate_indices: bool = true", "Tparams: type", indexType).
		Shape(func(c *opmeta.ShapeContext) opmeta.Fact { return gatherShape(c, opmeta.Known(0)) }).Cost(kernelkit.CopiesOutput), newGather)
	kernelkit.Define(opmeta.Op("GatherV2").Input("params: Tparams", "indices: Tindices", "axis: Taxis").Output("output: Tparams").
		Attr("batch_dims: int = 0", "Tparams: type", narrowIndexType, "Taxis: {int32, int64}").
		Shape(func(c *opmeta.ShapeContext) opmeta.Fact { return gatherShape(c, c.Input(2).Element()) }).Cost(kernelkit.CopiesOutput), newGather)
	kernelkit.Define(opmeta.Op("ResourceGather").Traits(opmeta.ReadsStateOnly).Input("resource: resource", "indices: Tindices").Output("output: dtype").
		Attr("batch_dims: int = 0", "validate_indices: bool = true", "dtype: type", indexType).Stateful(), newGather)
	kernelkit.Define(opmeta.Op("GatherNd").Input("params: Tparams", "indices: Tindices").Output("output: Tparams").
		Attr("Tparams: type", narrowIndexType, policyAttr).Shape(gatherPointsShape).Cost(kernelkit.CopiesOutput), newGatherNd)
	kernelkit.Define(opmeta.Op("ResourceGatherNd").Traits(opmeta.ReadsStateOnly).Input("resource: resource", "indices: Tindices").Output("output: dtype").
		Attr("dtype: type", indexType).Stateful(), newGatherNd)
}

func gatherShape(c *opmeta.ShapeContext, along opmeta.Dim) opmeta.Fact {
	x := c.Input(0)
	indices := c.Input(1)
	batchDims := c.IntAttr("batch_dims")
	axis, isKnown := along.Value()
	axis, isInside := opmeta.Axis(axis, x.Rank())
	if !isKnown || !isInside || batchDims < 0 || batchDims > min(axis, indices.Rank()) {
		return opmeta.Fact{}
	}
	gathered := x.Splice(axis, 1, indices.Dims[batchDims:]...)
	if x.Values == nil || indices.Values == nil {
		return gathered
	}
	gathered.Values = slices.Repeat([]opmeta.Dim{opmeta.Unknown}, len(indices.Values))
	for i, index := range indices.Values {
		if at, isKnown := index.Value(); isKnown && at >= 0 && at < len(x.Values) {
			gathered.Values[i] = x.Values[at]
		}
	}
	return gathered
}

func gatherPointsShape(c *opmeta.ShapeContext) opmeta.Fact {
	x := c.Input(0)
	depth, isKnown := c.Input(1).Dim(-1).Value()
	if !isKnown || depth > x.Rank() {
		return opmeta.Fact{}
	}
	return c.Input(1).Splice(-1, 1, x.Dims[depth:]...)
}

// gatherSource returns input 0, or the value of the variable that it refers to.
func gatherSource(ctx *fallback.OpKernelContext) (*tensor.Tensor, error) {
	params := ctx.Input(0)
	if dtype := ctx.ExpectedOutputDType(0); params.DType() != dtype {
		var err error
		if params, err = kernelkit.ReadVariable(ctx, params, dtype); err != nil {
			return nil, err
		}
	}
	return params, kernelkit.CheckMinRank(params, "params", 1)
}

type gather struct{ batchDims int }

func newGather(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	k := new(gather)
	if !c.HasAttr("batch_dims") {
		return k, nil
	}
	return k, c.GetAttr("batch_dims", &k.batchDims)
}

// axes returns how many axes params and indices share, and the axis that is gathered.
func (k *gather) axes(ctx *fallback.OpKernelContext, params, indices *tensor.Tensor) (batchDims, axis int, err error) {
	batchDims = k.batchDims
	if batchDims < 0 {
		batchDims += indices.Rank()
	}
	axis = batchDims
	if ctx.NumInputs() > 2 {
		if axis, err = kernelkit.Int(ctx.Input(2), "axis"); err != nil {
			return 0, 0, err
		}
	}
	if axis, err = kernelkit.Axis(axis, params.Rank()); err != nil {
		return 0, 0, err
	}
	if batchDims < 0 || batchDims > min(axis, indices.Rank()) || !params.Shape()[:batchDims].Equal(indices.Shape()[:batchDims]) {
		return 0, 0, status.Errorf(status.InvalidArgument,
			"with batch_dims %d, params %s and indices %s must share that many axes before axis %d",
			k.batchDims, params.Shape(), indices.Shape(), axis)
	}
	return batchDims, axis, nil
}

func (k *gather) Compute(ctx *fallback.OpKernelContext) error {
	params, err := gatherSource(ctx)
	if err != nil {
		return err
	}
	indices, source := ctx.Input(1), params.Shape()
	batchDims, axis, err := k.axes(ctx, params, indices)
	if err != nil {
		return err
	}
	shape := append(append(kernelkit.CopyShape(source[:axis]...), indices.Shape()[batchDims:]...), source[axis+1:]...)
	out, err := ctx.AllocateOutput(0, shape)
	if err != nil || out.Len() == 0 {
		return err
	}
	rows, err := kernelkit.CheckedIndices(ctx, indices, "indices", source[axis])
	if err != nil {
		return err
	}
	return strided.Gather(ctx, out, params, strided.Selection{
		Rows: rows, Batches: source[:batchDims].Len(), Groups: source[batchDims:axis].Len(),
		Height: source[axis], Width: source[axis+1:].Len(),
	})
}

type gatherNd struct{ policy indexPolicy }

func newGatherNd(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	policy, err := readIndexPolicy(c)
	return gatherNd{policy}, err
}

func (k gatherNd) Compute(ctx *fallback.OpKernelContext) error {
	params, err := gatherSource(ctx)
	if err != nil {
		return err
	}
	indices := ctx.Input(1)
	outer, depth, err := splitIndexShape(indices, params.Shape())
	if err != nil {
		return err
	}
	inner := params.Shape()[depth:]
	out, err := ctx.AllocateOutput(0, append(kernelkit.CopyShape(outer...), inner...))
	if err != nil || out.Len() == 0 {
		return err
	}
	rows, err := k.policy.flatten(ctx, indices, outer.Len(), params.Shape()[:depth])
	if err != nil {
		return err
	}
	return strided.GatherRows(ctx, out, params, rows, inner.Len())
}
