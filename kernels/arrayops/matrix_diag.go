package arrayops

import (
	"cmp"
	"strings"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/kernels/internal/strided"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	defineDiagonalOp("MatrixDiag", band.build, []string{"diagonal: T"}, "output: T", "num_rows: int32", "num_cols: int32",
		"padding_value: T")
	defineDiagonalOp("MatrixDiagPart", band.extract, []string{"input: T"}, "diagonal: T", "padding_value: T")
	defineDiagonalOp("MatrixSetDiag", band.replace, []string{"input: T", "diagonal: T"}, "output: T")
}

// defineDiagonalOp defines an op's three versions. The second adds the input k and those after it, and the
// third the alignment.
func defineDiagonalOp(name string, compute func(band, *fallback.OpKernelContext) error, inputs []string, output string, afterK ...string) {
	factory := func(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
		align := string(c.Attrs()["align"].GetS())
		main := band{rightAlignsUpper: strings.HasPrefix(align, "RIGHT"), rightAlignsLower: strings.HasSuffix(align, "RIGHT")}
		return fallback.ComputeFunc(func(ctx *fallback.OpKernelContext) error {
			b := main
			if err := kernelkit.CheckMinRank(ctx.Input(0), "the first input", 1); err != nil {
				return err
			}
			if ctx.NumInputs() > len(inputs) {
				if err := b.readRange(ctx.Input(len(inputs))); err != nil {
					return err
				}
			}
			return compute(b, ctx)
		}), nil
	}
	version := func(suffix string) *opmeta.Builder {
		return opmeta.Op(name + suffix).Input(inputs...).Output(output).Attr("T: type")
	}
	kernelkit.Define(version(""), factory)
	kernelkit.Define(version("V2").Input("k: int32").Input(afterK...), factory)
	kernelkit.Define(version("V3").Input("k: int32").Input(afterK...).
		Attr("align: {'LEFT_RIGHT', 'RIGHT_LEFT', 'LEFT_LEFT', 'RIGHT_RIGHT'} = 'RIGHT_LEFT'"), factory)
}

// band is a range of diagonals; the main one is 0, and those above it are positive. Packed, they are rows as
// long as the longest, with the highest first. A single diagonal is packed without that axis.
type band struct {
	low, high                          int
	rightAlignsUpper, rightAlignsLower bool
}

func (b *band) readRange(k *tensor.Tensor) error {
	if k.Rank() > 1 || k.Len() < 1 || k.Len() > 2 {
		return status.Errorf(status.InvalidArgument, "k must be one diagonal or a pair, got shape %s", k.Shape())
	}
	bounds := tensor.Flat[int32](k)
	b.low = int(bounds[0])
	b.high = int(bounds[len(bounds)-1])
	if b.low > b.high {
		return status.Errorf(status.InvalidArgument, "k = [%d, %d] is not in order", b.low, b.high)
	}
	return nil
}

func (b band) longest(rows, columns int) int { return min(rows+min(b.high, 0), columns-max(b.low, 0)) }

// appendPackedShape appends the shape of the band of matrices, which must have all its diagonals.
func (b band) appendPackedShape(shape tensor.Shape, matrices *tensor.Tensor) (tensor.Shape, error) {
	if err := kernelkit.CheckMinRank(matrices, "input", 2); err != nil {
		return nil, err
	}
	rows, columns := matrices.Dim(-2), matrices.Dim(-1)
	if b.low != 0 && (b.low <= -rows || b.low >= columns) || b.high != 0 && (b.high <= -rows || b.high >= columns) {
		return nil, status.Errorf(status.InvalidArgument, "diagonals %d to %d are outside shape %s", b.low, b.high, matrices.Shape())
	}
	shape = append(shape, matrices.Shape()[:matrices.Rank()-2]...)
	if b.low < b.high {
		shape = append(shape, b.high-b.low+1)
	}
	return append(shape, b.longest(rows, columns)), nil
}

// move copies the packed diagonals into the matrices, or the other way.
func (b band) move(ctx *fallback.OpKernelContext, matrices, packed *tensor.Tensor, intoMatrices bool) error {
	if matrices.Len() == 0 {
		return nil
	}
	rows := matrices.Dim(-2)
	columns := matrices.Dim(-1)
	longest := packed.Dim(-1)
	batch := strided.Axis{Size: matrices.Len() / (rows * columns), DstStep: rows * columns, SrcStep: (b.high - b.low + 1) * longest}
	for d := b.low; d <= b.high; d++ {
		length := max(0, band{low: d, high: d}.longest(rows, columns))
		inMatrix := max(-d, 0)*columns + max(d, 0)
		inPacked := (b.high - d) * longest
		if d > 0 && b.rightAlignsUpper || d < 0 && b.rightAlignsLower {
			inPacked += longest - length
		}
		axes := []strided.Axis{batch, {Size: length, DstStep: columns + 1, SrcStep: 1}}
		dst := matrices
		to := inMatrix
		src := packed
		from := inPacked
		if !intoMatrices {
			strided.Invert(axes)
			dst, to, src, from = src, from, dst, to
		}
		if err := strided.Copy(ctx, dst, to, src, from, axes...); err != nil {
			return err
		}
	}
	return nil
}

// paddedOutput allocates the output, and fills it with the last input if the op has a padding value.
func paddedOutput(ctx *fallback.OpKernelContext, shape tensor.Shape) (*tensor.Tensor, error) {
	if ctx.NumInputs() == 1 {
		return strided.Zeros(ctx, 0, shape)
	}
	padding := ctx.Input(ctx.NumInputs() - 1)
	out, err := ctx.AllocateOutput(0, shape)
	if err = cmp.Or(kernelkit.CheckRank(padding, "padding_value", 0), err); err != nil {
		return nil, err
	}
	return out, strided.Fill(ctx, out, padding)
}

func (b band) build(ctx *fallback.OpKernelContext) error {
	packed := ctx.Input(0)
	batch := packed.Shape()[:packed.Rank()-1]
	if count := b.high - b.low + 1; count > 1 {
		if len(batch) == 0 || packed.Dim(-2) != count {
			return status.Errorf(status.InvalidArgument, "k names %d diagonals, but diagonal has shape %s", count, packed.Shape())
		}
		batch = batch[:len(batch)-1]
	}
	rows, columns, err := b.matrixSize(ctx, packed.Dim(-1))
	if err != nil {
		return err
	}
	out, err := paddedOutput(ctx, append(kernelkit.CopyShape(batch...), rows, columns))
	if err != nil {
		return err
	}
	return b.move(ctx, out, packed, true)
}

// matrixSize works out the sizes that the inputs leave open. If both are, the matrix is square.
func (b band) matrixSize(ctx *fallback.OpKernelContext, longest int) (rows, columns int, err error) {
	rows, columns = -1, -1
	if ctx.NumInputs() > 1 {
		var columnsErr error
		rows, err = kernelkit.Int(ctx.Input(2), "num_rows")
		columns, columnsErr = kernelkit.Int(ctx.Input(3), "num_cols")
		err = cmp.Or(err, columnsErr)
	}
	minRows := longest - min(b.high, 0)
	minColumns := longest + max(b.low, 0)
	switch {
	case rows == -1 && columns == -1:
		rows = max(minRows, minColumns)
		columns = max(minRows, minColumns)
	case rows == -1:
		rows = minRows
	case columns == -1:
		columns = minColumns
	}
	if err == nil && b.longest(rows, columns) != longest {
		err = status.Errorf(status.InvalidArgument, "in a matrix of %d by %d, the longest of diagonals %d to %d does not have %d elements",
			rows, columns, b.low, b.high, longest)
	}
	return rows, columns, err
}

func (b band) extract(ctx *fallback.OpKernelContext) error {
	shape, err := b.appendPackedShape(kernelkit.CopyShape(), ctx.Input(0))
	if err != nil {
		return err
	}
	out, err := paddedOutput(ctx, shape)
	if err != nil {
		return err
	}
	return b.move(ctx, ctx.Input(0), out, false)
}

func (b band) replace(ctx *fallback.OpKernelContext) error {
	shape, err := b.appendPackedShape(kernelkit.CopyShape(), ctx.Input(0))
	if err = cmp.Or(err, kernelkit.CheckShape(ctx.Input(1), "diagonal", shape...)); err != nil {
		return err
	}
	out, err := strided.WritableCopy(ctx, 0, 0)
	if err != nil {
		return err
	}
	return b.move(ctx, out, ctx.Input(1), true)
}
