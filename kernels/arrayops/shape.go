package arrayops

import (
	"slices"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	const outType = "out_type: {int32, int64} = DT_INT32"
	kernelkit.DefineFunc(opmeta.Op("Shape").Input("input: T").Output("output: out_type").Attr("T: type", outType), shapes)
	kernelkit.DefineFunc(opmeta.Op("ShapeN").Input("input: N * T").Output("output: N * out_type").
		Attr("N: int >= 1", "T: type", outType), shapes)
	kernelkit.DefineFunc(opmeta.Op("Size").Input("input: T").Output("output: out_type").Attr("T: type", outType), countElements)
	kernelkit.DefineFunc(opmeta.Op("Rank").Input("input: T").Output("output: int32").Attr("T: type"), countAxes)
	kernelkit.DefineFunc(opmeta.Op("Reshape").Input("tensor: T", "shape: Tshape").Output("output: T").
		Attr("T: type", "Tshape: {int32, int64} = DT_INT32"), reshape)
	kernelkit.Define(opmeta.Op("Squeeze").Input("input: T").Output("output: T").
		Attr("T: type", "squeeze_dims: list(int) >= 0 = []"), newSqueeze)
	kernelkit.DefineFunc(opmeta.Op("ExpandDims").Input("input: T", "dim: Tdim").Output("output: T").
		Attr("T: type", "Tdim: {int32, int64} = DT_INT32"), expandDims)

	const castable = "{bfloat16, half, float, double, int64, int32, uint8, uint16, uint32, uint64, int8, int16, " +
		"complex64, complex128, qint8, quint8, qint16, quint16, qint32}"
	kernelkit.DefineFunc(opmeta.Op("Bitcast").Input("input: T").Output("output: type").Attr("T: "+castable, "type: "+castable), bitcast,
		fallback.TypeConstraint("T", kernelkit.Numbers...), fallback.TypeConstraint("type", kernelkit.Numbers...))
}

func shapes(ctx *fallback.OpKernelContext) error {
	for i, input := range ctx.Inputs() {
		if err := kernelkit.SetInts(ctx, i, input.Shape(), input.Rank()); err != nil {
			return err
		}
	}
	return nil
}

func countElements(ctx *fallback.OpKernelContext) error {
	return kernelkit.SetInts(ctx, 0, []int{ctx.Input(0).Len()})
}

func countAxes(ctx *fallback.OpKernelContext) error {
	return kernelkit.SetInts(ctx, 0, []int{ctx.Input(0).Rank()})
}

// checkSizes accepts a vector, and the scalar that old graphs write for a vector of one size.
func checkSizes(sizes *tensor.Tensor, name string) error {
	if sizes.Rank() == 0 {
		return nil
	}
	return kernelkit.CheckRank(sizes, name, 1)
}

func reshape(ctx *fallback.OpKernelContext) error {
	input, sizes := ctx.Input(0), ctx.Input(1)
	if err := checkSizes(sizes, "shape"); err != nil {
		return err
	}
	shape := tensor.Shape(kernelkit.SmallInts(sizes))
	if unknown := slices.Index(shape, -1); unknown >= 0 {
		if slices.Contains(shape[unknown+1:], -1) {
			return status.Errorf(status.InvalidArgument, "only one size may be -1 in shape %s", shape.String())
		}
		// If the new shape has a zero, the zeros on both sides are left out of the division.
		count := input.Len()
		if count == 0 && slices.Contains(shape, 0) {
			count = productOfPositive(input.Shape())
		}
		shape[unknown] = count / productOfPositive(shape)
	}
	count, err := shape.CheckedLen()
	if err != nil {
		return err
	}
	if count != input.Len() {
		return status.Errorf(status.InvalidArgument, "cannot reshape %s, which has %d elements, to %s",
			input.Shape(), input.Len(), tensor.Shape(kernelkit.SmallInts(sizes)).String())
	}
	return ctx.SetOutputView(0, input, 0, shape)
}

func productOfPositive(sizes []int) int {
	product := 1
	for _, size := range sizes {
		product = kernelkit.MultiplySizes(product, max(size, 1))
	}
	return product
}

type squeeze struct{ axes []int }

func newSqueeze(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	k := new(squeeze)
	return k, c.GetAttr("squeeze_dims", &k.axes)
}

func (k *squeeze) Compute(ctx *fallback.OpKernelContext) error {
	input := ctx.Input(0)
	shape := kernelkit.CopyShape(input.Shape()...)
	dropped := 1
	for _, listed := range k.axes {
		axis, err := kernelkit.Axis(listed, input.Rank())
		if err != nil {
			return err
		}
		if input.Dim(axis) != 1 {
			return status.Errorf(status.InvalidArgument, "cannot squeeze axis %d of shape %s, whose size is not 1", axis, input.Shape())
		}
		shape[axis], dropped = -1, -1
	}
	kept := shape[:0]
	for _, size := range shape {
		if size != dropped {
			kept = append(kept, size)
		}
	}
	return ctx.SetOutputView(0, input, 0, kept)
}

func expandDims(ctx *fallback.OpKernelContext) error {
	input := ctx.Input(0)
	axis, err := axisInput(ctx.Input(1), "dim", input.Rank()+1)
	if err != nil {
		return err
	}
	return ctx.SetOutputView(0, input, 0, appendWithAxis(kernelkit.CopyShape(), input.Shape(), axis, 1))
}

// axisInput reads an input that holds one axis, which may count from the end.
func axisInput(t *tensor.Tensor, name string, rank int) (int, error) {
	axis, err := kernelkit.SoleInt(t, name)
	if err != nil {
		return 0, err
	}
	return kernelkit.Axis(axis, rank)
}

// appendWithAxis appends shape with one more axis, of the given size.
func appendWithAxis(dst, shape tensor.Shape, axis, size int) tensor.Shape {
	return append(append(append(dst, shape[:axis]...), size), shape[axis:]...)
}

func bitcast(ctx *fallback.OpKernelContext) error {
	input, target := ctx.Input(0), ctx.ExpectedOutputDType(0)
	shape := kernelkit.CopyShape(input.Shape()...)
	switch from, to := input.DType().Size(), target.Size(); {
	case from > to:
		shape = append(shape, from/to)
	case from < to:
		if input.Rank() == 0 || input.Dim(-1) != to/from {
			return status.Errorf(status.InvalidArgument, "to bitcast %s to %s the last size must be %d, got shape %s",
				input.DType(), target, to/from, input.Shape())
		}
		shape = shape[:len(shape)-1]
	}
	return ctx.SetOutputView(0, input, 0, shape)
}
