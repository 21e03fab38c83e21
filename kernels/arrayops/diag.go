package arrayops

import (
	"cmp"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/kernels/internal/strided"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	const types = "T: {bfloat16, half, float, double, int32, int64, complex64, complex128}"
	kernelkit.DefineFunc(opmeta.Op("Diag").Input("diagonal: T").Output("output: T").Attr(types), diag)
	kernelkit.DefineFunc(opmeta.Op("DiagPart").Input("input: T").Output("diagonal: T").Attr(types), diagPart)
	kernelkit.DefineFunc(opmeta.Op("MatrixBandPart").Input("input: T", "num_lower: Tindex", "num_upper: Tindex").Output("band: T").
		Attr("T: type", "Tindex: {int32, int64} = DT_INT64").SameShapeAs(0), bandPart)
}

func diag(ctx *fallback.OpKernelContext) error {
	diagonal := ctx.Input(0)
	if err := kernelkit.CheckMinRank(diagonal, "diagonal", 1); err != nil {
		return err
	}
	out, err := strided.Zeros(ctx, 0, append(kernelkit.CopyShape(diagonal.Shape()...), diagonal.Shape()...))
	if err != nil {
		return err
	}
	n := diagonal.Len()
	return strided.Copy(ctx, out, 0, diagonal, 0, strided.Axis{Size: n, DstStep: n + 1, SrcStep: 1})
}

func diagPart(ctx *fallback.OpKernelContext) error {
	input := ctx.Input(0)
	shape := input.Shape()[:input.Rank()/2]
	if !shape.Equal(input.Shape()[len(shape):]) {
		return status.Errorf(status.InvalidArgument, "the two halves of shape %s must be equal", input.Shape())
	}
	return strided.Output(ctx, 0, shape, input, 0, strided.Axis{Size: shape.Len(), SrcStep: shape.Len() + 1})
}

func bandPart(ctx *fallback.OpKernelContext) error {
	input := ctx.Input(0)
	lower, lowerErr := kernelkit.Int(ctx.Input(1), "num_lower")
	upper, upperErr := kernelkit.Int(ctx.Input(2), "num_upper")
	if err := cmp.Or(kernelkit.CheckMinRank(input, "input", 2), lowerErr, upperErr); err != nil {
		return err
	}
	rows, columns := input.Dim(-2), input.Dim(-1)
	if lower > rows || upper > columns {
		return status.Errorf(status.InvalidArgument, "a band of %d below and %d above is wider than shape %s", lower, upper, input.Shape())
	}
	out, err := strided.WritableCopy(ctx, 0, 0)
	if err != nil || out.Len() == 0 {
		return err
	}
	if lower < 0 {
		lower = rows
	}
	if upper < 0 {
		upper = columns
	}
	const costPerRow, costPerElement = 10, 0.1
	return fallback.Parallel(ctx, out.Len()/columns, costPerRow+costPerElement*float64(columns), bandTrimmer{out, lower, upper})
}

// bandTrimmer clears what lies outside a band. Its items are the rows of all the matrices.
type bandTrimmer struct {
	matrices     *tensor.Tensor
	lower, upper int
}

func (j bandTrimmer) Run(_, lo, hi int) {
	rows, columns := j.matrices.Dim(-2), j.matrices.Dim(-1)
	for i := lo; i < hi; i++ {
		row := i % rows
		first := min(max(row-j.lower, 0), columns)
		end := min(row+j.upper+1, columns)
		strided.Clear(j.matrices, i*columns, first)
		strided.Clear(j.matrices, i*columns+end, columns-end)
	}
}
