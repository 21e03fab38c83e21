package tensorflow

import (
	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/savedmodel"
	"github.com/kfrt/kfrt/tensor"
)

// addRestored adds the nodes that give a restored value. Only kernels can make what a variant holds at run time.
func addRestored(f *graph.Function, value *tensor.Tensor) graph.Output {
	if value.DType() == tensor.Variant {
		switch held := value.At(0).(type) {
		case *savedmodel.List:
			return addList(f, held)
		case *savedmodel.Optional:
			return addOptional(f, held)
		}
	}
	return f.AddConst("restored", value).Output(0)
}

func addList(f *graph.Function, list *savedmodel.List) graph.Output {
	number := func(n int32) graph.Output { return f.AddConst("number", tensor.Scalar(n)).Output(0) }
	attrs := opmeta.Attrs{"element_dtype": opmeta.Value(list.ItemDType)}
	shape := f.AddConst("item_shape", shapeTensor(list.ItemShape)).Output(0)
	handle := f.Add("list", "EmptyTensorList", attrs, shape, number(list.MaxLen)).Output(0)
	handle = f.Add("list", "TensorListResize", nil, handle, number(int32(len(list.Items)))).Output(0)
	for i, item := range list.Items {
		if item != nil {
			handle = f.Add("list", "TensorListSetItem", attrs, handle, number(int32(i)), addRestored(f, item)).Output(0)
		}
	}
	return handle
}

// shapeTensor writes a shape as list ops take it, with -1 for what is not known.
func shapeTensor(shape tensor.PartialShape) *tensor.Tensor {
	if !shape.KnownRank {
		return tensor.Scalar[int64](-1)
	}
	dims := make([]int64, len(shape.Dims))
	for i, size := range shape.Dims {
		dims[i] = int64(size)
	}
	return tensor.Vector(dims...)
}

func addOptional(f *graph.Function, optional *savedmodel.Optional) graph.Output {
	if len(optional.Components) == 0 {
		return f.Add("optional", "OptionalNone", nil).Output(0)
	}
	components := make([]graph.Output, len(optional.Components))
	for i, component := range optional.Components {
		components[i] = addRestored(f, component)
	}
	return f.Add("optional", "OptionalFromValue", nil, components...).Output(0)
}
