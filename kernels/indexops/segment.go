package indexops

import (
	"cmp"
	"slices"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/kernels/internal/scatter"
	"github.com/kfrt/kfrt/kernels/internal/strided"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

const segmentCountType = "Tnumsegments: {int32, int64} = DT_INT32"

// segmentReduction is one way to reduce the rows that have the same segment id.
type segmentReduction struct {
	op      scatter.Op
	scaling scaling
}

func init() {
	reductions := map[string]segmentReduction{
		"Sum": {op: scatter.Add}, "Prod": {op: scatter.Mul}, "Max": {op: scatter.Max}, "Min": {op: scatter.Min},
		"Mean": {scatter.Add, byCount}, "SqrtN": {scatter.Add, byRootOfCount},
	}
	for _, name := range []string{"Sum", "Prod", "Max", "Min", "Mean"} {
		reduction := reductions[name]
		types := "T: numbertype"
		dtypes := kernelkit.Numbers
		if name == "Max" || name == "Min" {
			types, dtypes = "T: realnumbertype", kernelkit.Reals
		}
		reduction.defineSorted("Segment"+name, dtypes, opmeta.Op("Segment"+name).Input("data: T", "segment_ids: Tindices").
			Attr(types, indexType).Shape(segmentShape))
		if name == "Mean" {
			continue
		}
		idType := indexType
		if name == "Sum" {
			idType = narrowIndexType
		}
		kernelkit.Define(opmeta.Op("UnsortedSegment"+name).Input("data: T", "segment_ids: Tindices", "num_segments: Tnumsegments").
			Output("output: T").Attr(types, idType, segmentCountType).
			Shape(unsortedSegmentShape), reduction.newUnsorted, fallback.TypeConstraint("T", dtypes...))
	}
	for _, name := range []string{"Sum", "Mean", "SqrtN"} {
		reduction := reductions[name]
		types := "T: {bfloat16, half, float, double}"
		dtypes := kernelkit.Floats
		if name == "Sum" {
			types, dtypes = "T: realnumbertype", kernelkit.Reals
		}
		const idType, gradient = "Tsegmentids: {int32, int64} = DT_INT32", "sparse_gradient: bool = false"
		start := func(name string) *opmeta.Builder {
			return opmeta.Op(name).Input("data: T", "indices: Tidx", "segment_ids: Tsegmentids").
				Attr(types, "Tidx: {int32, int64} = DT_INT32").Shape(segmentShape)
		}
		plain := "SparseSegment" + name
		counted := "SparseSegment" + name + "WithNumSegments"
		reduction.defineSorted(plain, dtypes, start(plain).Attr(idType, gradient))
		reduction.defineSorted(counted, dtypes, start(counted).Input("num_segments: Tnumsegments").Attr(segmentCountType, idType, gradient))
	}
}

func segmentShape(c *opmeta.ShapeContext) opmeta.Fact { return c.Input(0).Splice(0, 1, opmeta.Unknown) }

func unsortedSegmentShape(c *opmeta.ShapeContext) opmeta.Fact {
	return c.Input(0).Splice(0, c.Input(1).Rank(), c.Input(2).Element())
}

func (r segmentReduction) defineSorted(name string, dtypes []tensor.DType, op *opmeta.Builder) {
	wide := slices.DeleteFunc(slices.Clone(dtypes), func(dtype tensor.DType) bool { return slices.Contains(kernelkit.Halves, dtype) })
	kernelkit.Define(op.Output("output: T"), r.newSorted, fallback.TypeConstraint("T", wide...))
	fallback.RegisterKernel(name, kernelkit.ViaFloat32, fallback.TypeConstraint("T", kernelkit.Halves...))
}

// sortedSegments reduces the rows of its data, or those that a second input picks. An empty segment is 0,
// or 1 in a product.
type sortedSegments struct {
	segmentReduction
	combiner scatter.Combiner
}

func (r segmentReduction) newSorted(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	return &sortedSegments{r, scatter.New(c, r.op)}, nil
}

func (k *sortedSegments) Compute(ctx *fallback.OpKernelContext) error {
	data := ctx.Input(0)
	rows, segments, err := readSortedSegments(ctx)
	if err != nil {
		return err
	}
	out, err := strided.Zeros(ctx, 0, append(kernelkit.CopyShape(segments), data.Shape()[1:]...))
	if err != nil || out.Len() == 0 {
		return err
	}
	switch k.op {
	case scatter.Mul:
		err = strided.Fill(ctx, out, kernelkit.One(out.DType()))
	case scatter.Min, scatter.Max:
		strided.Scatter(out, data, rows.To, rows.Width) // any member will do as the start
	}
	err = cmp.Or(err, k.combiner.Apply(ctx, out, data, rows))
	if err != nil || k.scaling == unscaled {
		return err
	}
	counts, err := kernelkit.CountIDs(ctx, rows.To, segments)
	if err == nil {
		k.scaling.apply(out, counts)
	}
	return err
}

func readSortedSegments(ctx *fallback.OpKernelContext) (rows scatter.Rows, segments int, err error) {
	data, ids := ctx.Input(0), ctx.Input(1)
	if err := kernelkit.CheckMinRank(data, "data", 1); err != nil {
		return rows, 0, err
	}
	count := data.Dim(0)
	if ctx.NumInputs() > 2 {
		rows.From, err = kernelkit.CheckedIndices(ctx, ctx.Input(1), "indices", count)
		ids = ctx.Input(2)
		count = len(rows.From)
		err = cmp.Or(kernelkit.CheckRank(ctx.Input(1), "indices", 1), err)
	}
	if err = cmp.Or(err, kernelkit.CheckShape(ids, "segment_ids", count)); err != nil {
		return rows, 0, err
	}
	if rows.To, err = kernelkit.ScratchInts(ctx, ids); err != nil {
		return rows, 0, err
	}
	if !slices.IsSorted(rows.To) {
		return rows, 0, status.Errorf(status.InvalidArgument, "segment_ids must not decrease")
	}
	if ctx.NumInputs() > 3 {
		segments, err = kernelkit.Int(ctx.Input(3), "num_segments")
	} else if count > 0 {
		segments = kernelkit.AddSizes(max(rows.To[count-1], 0), 1)
	}
	rows.Width = data.Shape()[1:].Len()
	return rows, segments, cmp.Or(err, kernelkit.CheckIndices(rows.To, "segment_ids", segments))
}

type unsortedSegments struct {
	combiner scatter.Combiner
	// start is the value of an empty segment.
	start *tensor.Tensor
}

func (r segmentReduction) newUnsorted(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	k := &unsortedSegments{combiner: scatter.New(c, r.op)}
	dtype := c.OutputDType(0)
	switch r.op {
	case scatter.Mul:
		k.start = kernelkit.One(dtype)
	case scatter.Max:
		k.start, _ = finiteRange(dtype)
	case scatter.Min:
		_, k.start = finiteRange(dtype)
	default:
		k.start = kernelkit.Zero(dtype)
	}
	return k, nil
}

func (k *unsortedSegments) Compute(ctx *fallback.OpKernelContext) error {
	data, idTensor := ctx.Input(0), ctx.Input(1)
	segments, err := kernelkit.Int(ctx.Input(2), "num_segments")
	if err = cmp.Or(err, kernelkit.CheckPrefix(data, "data", idTensor, "segment_ids")); err != nil {
		return err
	}
	inner := data.Shape()[idTensor.Rank():]
	out, err := ctx.AllocateOutput(0, append(kernelkit.CopyShape(segments), inner...))
	if err != nil {
		return err
	}
	ids, err := kernelkit.ScratchInts(ctx, idTensor)
	if err != nil {
		return err
	}
	if len(ids) > 0 && slices.Max(ids) >= segments {
		return status.Errorf(status.InvalidArgument, "segment id %d is not below num_segments, %d", slices.Max(ids), segments)
	}
	return cmp.Or(strided.Fill(ctx, out, k.start), k.combiner.Apply(ctx, out, data, scatter.Rows{To: ids, Width: inner.Len()}))
}
