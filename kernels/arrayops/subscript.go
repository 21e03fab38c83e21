package arrayops

import (
	"fmt"
	"math/bits"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/kernels/internal/strided"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// subscript holds the masks of a strided slice. With the inputs begin, end and strides, they encode a NumPy
// subscript: bit i of each mask describes its item i.
type subscript struct {
	openBegin, openEnd, ellipsis, newAxis, shrink uint32
}

const maxSubscriptItems = 31

var maskNames = [...]string{"begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask"}

func withMasks(op *opmeta.Builder) *opmeta.Builder {
	for _, name := range maskNames {
		op.Attr(name + ": int = 0")
	}
	return op
}

func readSubscript(attrs opmeta.Attrs) (*subscript, error) {
	s := new(subscript)
	for i, mask := range []*uint32{&s.openBegin, &s.openEnd, &s.ellipsis, &s.newAxis, &s.shrink} {
		var value int32
		if err := attrs.Get(maskNames[i], &value); err != nil {
			return nil, err
		}
		*mask = uint32(value)
	}
	s.newAxis &^= s.ellipsis
	return s, nil
}

// subscripted returns the factory of a kernel whose inputs 1 to 3 are a subscript.
func subscripted(compute func(*fallback.OpKernelContext, *subscript) error) fallback.Factory {
	return func(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
		s, err := readSubscript(c.Attrs())
		return fallback.ComputeFunc(func(ctx *fallback.OpKernelContext) error { return compute(ctx, s) }), err
	}
}

// indexedAxes returns how many axes a subscript of that many items names one by one.
func (s *subscript) indexedAxes(items int) int {
	return items - bits.OnesCount32((s.ellipsis|s.newAxis)&(1<<items-1))
}

// locate appends, for each axis of the result, the size and source step that walk a tensor of the given
// shape. It also returns the offset of the first element.
func (s *subscript) locate(ctx *fallback.OpKernelContext, axes []strided.Axis, shape tensor.Shape) ([]strided.Axis, int, error) {
	if err := s.check(ctx.Input(1), ctx.Input(2), ctx.Input(3)); err != nil {
		return nil, 0, err
	}
	begins := kernelkit.SmallInts(ctx.Input(1))
	ends := kernelkit.SmallInts(ctx.Input(2))
	strides := kernelkit.SmallInts(ctx.Input(3))
	indexed := s.indexedAxes(len(begins))
	if indexed > len(shape) {
		return nil, 0, status.Errorf(status.InvalidArgument, "the subscript indexes %d axes, but the shape is %s", indexed, shape)
	}
	rest := strided.AppendAxes(strided.NewAxes(), shape, shape)
	offset := 0
	for i, stride := range strides {
		bit := uint32(1) << i
		switch {
		case s.ellipsis&bit != 0:
			skipped := len(shape) - indexed
			axes = append(axes, rest[:skipped]...)
			rest = rest[skipped:]
		case s.newAxis&bit != 0:
			axes = append(axes, strided.Axis{Size: 1})
		case stride == 0 || stride < 0 && s.shrink&bit != 0:
			return nil, 0, status.Errorf(status.InvalidArgument, "strides[%d] cannot be %d", i, stride)
		case s.shrink&bit != 0:
			index := fromEnd(begins[i], rest[0].Size)
			if index < 0 || index >= rest[0].Size {
				return nil, 0, status.Errorf(status.InvalidArgument, "index %d is outside axis %d of shape %s",
					begins[i], len(shape)-len(rest), shape)
			}
			offset, rest = offset+index*rest[0].SrcStep, rest[1:]
		default:
			first, count := s.span(bit, begins[i], ends[i], stride, rest[0].Size)
			axes = append(axes, strided.Axis{Size: count, SrcStep: stride * rest[0].SrcStep})
			offset, rest = offset+first*rest[0].SrcStep, rest[1:]
		}
	}
	return append(axes, rest...), offset, nil
}

func (s *subscript) check(begin, end, strides *tensor.Tensor) error {
	n := strides.Len()
	if begin.Rank() != 1 || end.Rank() != 1 || strides.Rank() != 1 || begin.Len() != n || end.Len() != n || n > maxSubscriptItems {
		return status.Errorf(status.InvalidArgument,
			"begin, end and strides must be vectors of one length, at most %d; got shapes %s, %s and %s",
			maxSubscriptItems, begin.Shape(), end.Shape(), strides.Shape())
	}
	if bits.OnesCount32(s.ellipsis) > 1 {
		return status.Errorf(status.InvalidArgument, "the subscript has more than one ellipsis")
	}
	return nil
}

// span returns the first index and the length of begin:end:stride on an axis of the given size.
func (s *subscript) span(bit uint32, begin, end, stride, size int) (first, count int) {
	lowest, highest := 0, size
	first, stop := lowest, highest
	if stride < 0 {
		lowest, highest = -1, size-1
		first, stop = highest, lowest
	}
	if s.openBegin&bit == 0 {
		first = min(max(fromEnd(begin, size), lowest), highest)
	}
	if s.openEnd&bit == 0 {
		stop = min(max(fromEnd(end, size), lowest), highest)
	}
	switch distance := stop - first; {
	case distance > 0 && stride > 0:
		return first, (distance-1)/stride + 1
	case distance < 0 && stride < 0:
		return first, (distance+1)/stride + 1
	default:
		return 0, 0
	}
}

// symbolicSpan is span for bounds and a size that may be symbols. first means nothing unless count is a number.
func (s *subscript) symbolicSpan(c *opmeta.ShapeContext, bit uint32, begin, end opmeta.Dim, stride int, size opmeta.Dim) (first int, count opmeta.Dim) {
	if s.openBegin&bit != 0 {
		begin = opmeta.Known(0)
	}
	if s.openEnd&bit != 0 {
		end = opmeta.Known(0)
	}
	from, isBeginKnown := begin.Value()
	to, isEndKnown := end.Value()
	length, isSizeKnown := size.Value()
	switch {
	case stride == 1 && begin.Is(0) && (s.openEnd&bit != 0 || end == size):
		return 0, size
	case !isBeginKnown || !isEndKnown || stride == 0:
		return 0, opmeta.Unknown
	case !isSizeKnown:
		bounds := fmt.Sprint("slice ", s.openBegin&bit != 0, s.openEnd&bit != 0, from, to)
		return 0, c.Derive(bounds, size, opmeta.Known(stride))
	}
	first, n := s.span(bit, from, to, stride, length)
	return first, opmeta.Known(n)
}

func fromEnd(index, size int) int {
	if index < 0 {
		return index + size
	}
	return index
}
