package arrayops

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/kernels/internal/strided"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	kernelkit.DefineFunc(opmeta.Op("Slice").Input("input: T", "begin: Index", "size: Index").Output("output: T").
		Attr("T: type", "Index: {int32, int64}").Shape(sliceShape).Cost(kernelkit.CopiesOutput), slice)
	kernelkit.Define(withMasks(opmeta.Op("StridedSlice").Input("input: T", "begin: Index", "end: Index", "strides: Index").
		Output("output: T").Attr("T: type", "Index: {int16, int32, int64}").
		Shape(stridedSliceShape).Cost(kernelkit.CopiesOutput)), subscripted(stridedSlice))

	const index = "Index: {int32, int64}"
	kernelkit.Define(withMasks(opmeta.Op("StridedSliceGrad").Input("shape: Index", "begin: Index", "end: Index", "strides: Index", "dy: T").
		Output("output: T").Attr("T: type", index).Shape(kernelkit.ShapeIn(0))), subscripted(stridedSliceGrad))
	assignment := func(op *opmeta.Builder) *opmeta.Builder {
		return withMasks(op.Input("begin: Index", "end: Index", "strides: Index", "value: T").Attr("T: type", index))
	}
	kernelkit.Define(assignment(opmeta.Op("TensorStridedSliceUpdate").Input("input: T").Output("output: T").
		SameShapeAs(0)), subscripted(updateSlice))
	kernelkit.Define(assignment(opmeta.Op("StridedSliceAssign").Input("ref: Ref(T)").Output("output_ref: Ref(T)")),
		subscripted(assignSlice))
	kernelkit.Define(assignment(opmeta.Op("ResourceStridedSliceAssign").Input("ref: resource").Stateful()), subscripted(assignSlice))
}

func sliceShape(c *opmeta.ShapeContext) opmeta.Fact {
	x := c.Input(0)
	begin := c.Input(1).Elements()
	dims := slices.Clone(c.Input(2).Elements())
	if dims == nil || len(begin) != len(dims) {
		return opmeta.OfRank(x.Rank())
	}
	for i, size := range dims {
		if size.Is(-1) {
			dims[i] = c.Difference(x.Dim(i), begin[i])
		}
	}
	if len(dims) == 1 && x.Values != nil {
		start, isStartKnown := begin[0].Value()
		count, isCountKnown := dims[0].Value()
		if isStartKnown && isCountKnown && start >= 0 && count >= 0 && count <= len(x.Values)-start {
			return opmeta.VectorOf(x.Values[start : start+count])
		}
	}
	return opmeta.Shaped(dims...)
}

func stridedSliceShape(c *opmeta.ShapeContext) opmeta.Fact {
	s, err := readSubscript(c.Attrs)
	x := c.Input(0)
	begins := c.Input(1).Elements()
	ends := c.Input(2).Elements()
	strides, areStridesKnown := c.Input(3).Ints()
	if err != nil || !areStridesKnown || len(begins) != len(strides) || len(ends) != len(strides) ||
		len(strides) > maxSubscriptItems || bits.OnesCount32(s.ellipsis) > 1 || s.indexedAxes(len(strides)) > x.Rank() {
		return opmeta.Fact{}
	}
	var dims []opmeta.Dim
	rest := x.Dims
	values := x.Values
	for i, stride := range strides {
		bit := uint32(1) << i
		switch {
		case s.ellipsis&bit != 0:
			skipped := x.Rank() - s.indexedAxes(len(strides))
			dims = append(dims, rest[:skipped]...)
			rest = rest[skipped:]
		case s.newAxis&bit != 0:
			dims = append(dims, opmeta.Known(1))
		case s.shrink&bit != 0:
			index, isKnown := begins[i].Value()
			index, isInside := opmeta.Axis(index, len(values))
			if isKnown && isInside && stride > 0 {
				values = values[index : index+1]
			} else {
				values = nil
			}
			rest = rest[1:]
		default:
			first, count := s.symbolicSpan(c, bit, begins[i], ends[i], stride, rest[0])
			dims = append(dims, count)
			values = everyNth(values, first, stride, count)
			rest = rest[1:]
		}
	}
	return opmeta.Fact{Values: values}.Reshaped(append(dims, rest...))
}

// everyNth returns count of the values from first on, or nil if they are not known.
func everyNth(values []opmeta.Dim, first, stride int, count opmeta.Dim) []opmeta.Dim {
	n, isKnown := count.Value()
	if !isKnown || values == nil {
		return nil
	}
	taken := make([]opmeta.Dim, n)
	for i := range taken {
		taken[i] = values[first+i*stride]
	}
	return taken
}

func slice(ctx *fallback.OpKernelContext) error {
	input := ctx.Input(0)
	err := cmp.Or(kernelkit.CheckShape(ctx.Input(1), "begin", input.Rank()), kernelkit.CheckShape(ctx.Input(2), "size", input.Rank()))
	if err != nil {
		return err
	}
	begins := kernelkit.SmallInts(ctx.Input(1))
	shape := kernelkit.SmallInts(ctx.Input(2))
	axes := strided.AppendAxes(strided.NewAxes(), input.Shape(), input.Shape())
	offset := 0
	for i, begin := range begins {
		limit := input.Dim(i)
		if begin < 0 || begin > limit || shape[i] < -1 || shape[i] > limit-begin {
			return status.Errorf(status.InvalidArgument, "begin %d and size %d are outside axis %d of shape %s",
				begin, shape[i], i, input.Shape())
		}
		if shape[i] == -1 {
			shape[i] = limit - begin
		}
		axes[i].Size = shape[i]
		offset += begin * axes[i].SrcStep
	}
	return strided.Output(ctx, 0, shape, input, offset, axes...)
}

func stridedSlice(ctx *fallback.OpKernelContext, s *subscript) error {
	input := ctx.Input(0)
	axes, offset, err := s.locate(ctx, strided.NewAxes(), input.Shape())
	if err != nil {
		return err
	}
	return strided.Output(ctx, 0, strided.AppendSizes(kernelkit.CopyShape(), axes), input, offset, axes...)
}

func stridedSliceGrad(ctx *fallback.OpKernelContext, s *subscript) error {
	if err := kernelkit.CheckRank(ctx.Input(0), "shape", 1); err != nil {
		return err
	}
	out, err := strided.Zeros(ctx, 0, kernelkit.SmallInts(ctx.Input(0)))
	if err != nil {
		return err
	}
	return writeSlice(ctx, s, out)
}

func updateSlice(ctx *fallback.OpKernelContext, s *subscript) error {
	out, err := strided.WritableCopy(ctx, 0, 0)
	if err != nil {
		return err
	}
	return writeSlice(ctx, s, out)
}

func assignSlice(ctx *fallback.OpKernelContext, s *subscript) error {
	return kernelkit.UpdateVariable(ctx, ctx.Input(4).DType(), func(value *tensor.Tensor) error { return writeSlice(ctx, s, value) })
}

// writeSlice broadcasts the last input to the subscripted part of dst.
func writeSlice(ctx *fallback.OpKernelContext, s *subscript, dst *tensor.Tensor) error {
	value := ctx.Input(4)
	axes, offset, err := s.locate(ctx, strided.NewAxes(), dst.Shape())
	if err != nil {
		return err
	}
	strided.Invert(axes)
	shape := value.Shape()
	for len(shape) > len(axes) && shape[0] == 1 {
		shape = shape[1:]
	}
	if err := strided.Broadcast(axes, shape); err != nil {
		return err
	}
	return strided.Copy(ctx, dst, offset, value, 0, axes...)
}
