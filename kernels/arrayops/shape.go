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
	kernelkit.DefineFunc(opmeta.Op("Shape").Input("input: T").Output("output: out_type").Attr("T: type", outType).
		Shapes(measureShapes).Traits(opmeta.ReadsShapeOnly), measure)
	kernelkit.DefineFunc(opmeta.Op("ShapeN").Input("input: N * T").Output("output: N * out_type").
		Attr("N: int >= 1", "T: type", outType).Shapes(measureShapes).Traits(opmeta.ReadsShapeOnly), measure)
	kernelkit.DefineFunc(opmeta.Op("Size").Input("input: T").Output("output: out_type").Attr("T: type", outType).
		Shape(sizeShape).Traits(opmeta.ReadsShapeOnly), countElements)
	kernelkit.DefineFunc(opmeta.Op("Rank").Input("input: T").Output("output: int32").Attr("T: type").
		Shape(rankShape).Traits(opmeta.ReadsShapeOnly), countAxes)
	kernelkit.DefineFunc(opmeta.Op("Reshape").Input("tensor: T", "shape: Tshape").Output("output: T").
		Attr("T: type", "Tshape: {int32, int64} = DT_INT32").Shape(reshapeShape).Traits(opmeta.View), reshape)
	kernelkit.Define(opmeta.Op("Squeeze").Input("input: T").Output("output: T").
		Attr("T: type", "squeeze_dims: list(int) >= 0 = []").Shape(squeezeShape).Traits(opmeta.View), newSqueeze)
	kernelkit.DefineFunc(opmeta.Op("ExpandDims").Input("input: T", "dim: Tdim").Output("output: T").
		Attr("T: type", "Tdim: {int32, int64} = DT_INT32").Shape(expandDimsShape).Traits(opmeta.View), expandDims)

	const castable = "{bfloat16, half, float, double, int64, int32, uint8, uint16, uint32, uint64, int8, int16, " +
		"complex64, complex128, qint8, quint8, qint16, quint16, qint32}"
	kernelkit.DefineFunc(opmeta.Op("Bitcast").Input("input: T").Output("output: type").Attr("T: "+castable, "type: "+castable), bitcast)
}

func measureShapes(c *opmeta.ShapeContext) []opmeta.Fact {
	facts := make([]opmeta.Fact, len(c.Inputs))
	for i, input := range c.Inputs {
		facts[i] = opmeta.OfRank(1)
		if input.Ranked {
			facts[i] = opmeta.VectorOf(input.Dims)
		}
	}
	return facts
}

func sizeShape(c *opmeta.ShapeContext) opmeta.Fact { return opmeta.ScalarOf(c.Len(c.Input(0))) }

func rankShape(c *opmeta.ShapeContext) opmeta.Fact {
	if !c.Input(0).Ranked {
		return opmeta.Shaped()
	}
	return opmeta.ScalarOf(opmeta.Known(c.Input(0).Rank()))
}

func reshapeShape(c *opmeta.ShapeContext) opmeta.Fact {
	dims := slices.Clone(c.Input(1).Elements())
	if c.Input(1).Rank() != 1 || dims == nil {
		return opmeta.Fact{}
	}
	if open := slices.Index(dims, opmeta.Known(-1)); open >= 0 {
		others := c.Product(slices.Concat(dims[:open], dims[open+1:])...)
		dims[open] = c.Quotient(c.Len(c.Input(0)), others)
	}
	return c.Input(0).Reshaped(dims)
}

func squeezeShape(c *opmeta.ShapeContext) opmeta.Fact {
	x := c.Input(0)
	axes := c.IntsAttr("squeeze_dims")
	isListed, ok := opmeta.Axes(axes, x.Rank())
	if !ok {
		return opmeta.Fact{}
	}
	var dims []opmeta.Dim
	for i, size := range x.Dims {
		if _, isKnown := size.Value(); len(axes) == 0 && !isKnown {
			return opmeta.Fact{}
		}
		if !isListed[i] && (len(axes) > 0 || !size.Is(1)) {
			dims = append(dims, size)
		}
	}
	return x.Reshaped(dims)
}

func expandDimsShape(c *opmeta.ShapeContext) opmeta.Fact {
	axis, isKnown := c.Input(1).Int()
	expanded := c.Input(0).Splice(axis, 0, opmeta.Known(1))
	if !isKnown || !expanded.Ranked {
		return opmeta.Fact{}
	}
	return c.Input(0).Reshaped(expanded.Dims)
}

func measure(ctx *fallback.OpKernelContext) error {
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
	input := ctx.Input(0)
	target := ctx.ExpectedOutputDType(0)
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
