package stateops

import (
	"cmp"
	"slices"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/kernels/internal/scatter"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// These ops work on tensors of lists, one list at a time.
func init() {
	defineListFunc(opmeta.Op("TensorListPushBackBatch").Input("input_handles: variant", "tensor: element_dtype").
		Output("output_handles: variant").Attr(elementType), pushBackBatch)
	defineListOp(opmeta.Op("TensorListConcatLists").Input("input_a: variant", "input_b: variant").Output("output: variant").
		Attr(elementType), withElementType(concatLists))

	ofVariants := fallback.TypeConstraint("T", tensor.Variant)
	fallback.RegisterKernel("ZerosLike", fallback.FactoryOf(zeroLists), ofVariants, fallback.KnowsVariants())
	fallback.RegisterKernel("AddN", newAddLists, ofVariants, fallback.KnowsVariants())
}

func listAt(lists *tensor.Tensor, position int) (*tensorList, error) {
	held := tensor.Flat[any](lists)[position]
	list, ok := held.(*tensorList)
	if !ok {
		return nil, status.Errorf(status.InvalidArgument, "element %d holds a %T, not a tensor list", position, held)
	}
	return list, nil
}

// mapLists makes output 0 of clones of the lists in input 0, which change then works on.
func mapLists(ctx *fallback.OpKernelContext, change func(position int, list *tensorList) error) error {
	out, err := kernelkit.Output[any](ctx, 0, ctx.Input(0).Shape()...)
	if err != nil {
		return err
	}
	for position := range out {
		list, err := listAt(ctx.Input(0), position)
		if err != nil {
			return err
		}
		list = list.clone()
		if err := change(position, list); err != nil {
			return err
		}
		out[position] = list
	}
	return nil
}

func pushBackBatch(ctx *fallback.OpKernelContext) error {
	lists, value := ctx.Input(0), ctx.Input(1)
	if err := cmp.Or(kernelkit.CheckRank(lists, "input_handles", 1),
		kernelkit.CheckPrefix(value, "tensor", lists, "input_handles")); err != nil {
		return err
	}
	shape := value.Shape()[1:]
	return mapLists(ctx, func(position int, list *tensorList) error {
		last := len(list.items)
		if err := list.reach(ctx, last); err != nil {
			return err
		}
		return list.setPart(ctx, last, value, position*shape.Len(), shape)
	})
}

func concatLists(ctx *fallback.OpKernelContext, dtype tensor.DType) error {
	if err := ctx.ValidateInputsAreSameShape(); err != nil {
		return err
	}
	return mapLists(ctx, func(position int, list *tensorList) error {
		other, err := listAt(ctx.Input(1), position)
		if err != nil {
			return err
		}
		list.itemShape, err = mergeShapes(list.itemShape, other.itemShape)
		err = cmp.Or(err, list.checkDType(dtype), other.checkDType(dtype),
			list.checkLimit(ctx, len(list.items)+len(other.items), other.bytes))
		if err == nil {
			list.items = append(list.items, other.clone().items...)
			list.bytes += other.bytes
		}
		return err
	})
}

func zeroLists(ctx *fallback.OpKernelContext) error {
	return mapLists(ctx, func(_ int, list *tensorList) error {
		if list.dtype == tensor.Variant {
			return status.Errorf(status.Unimplemented, "cannot zero a list of lists")
		}
		for i, it := range list.items {
			if it.source == nil {
				continue
			}
			zeros, err := tensor.New(list.dtype, it.shape...)
			if err != nil {
				return err
			}
			list.put(i, item{source: zeros, shape: it.shape})
		}
		return nil
	})
}

type addLists struct{ adder scatter.Combiner }

func newAddLists(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	return addLists{scatter.New(c, scatter.Add)}, nil
}

func (k addLists) Compute(ctx *fallback.OpKernelContext) error {
	if err := ctx.ValidateInputsAreSameShape(); err != nil {
		return err
	}
	return mapLists(ctx, func(position int, sum *tensorList) error {
		for _, input := range ctx.Inputs()[1:] {
			term, err := listAt(input, position)
			if err == nil {
				err = k.add(ctx, sum, term.clone())
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// add treats unset items as zeros.
func (k addLists) add(ctx *fallback.OpKernelContext, sum, term *tensorList) (err error) {
	if len(sum.items) != len(term.items) || !slices.Contains(kernelkit.Numbers, sum.dtype) {
		return status.Errorf(status.InvalidArgument, "cannot add a list of %d %s tensors to one of %d",
			len(term.items), term.dtype, len(sum.items))
	}
	sum.itemShape, err = mergeShapes(sum.itemShape, term.itemShape)
	if err = cmp.Or(err, sum.checkDType(term.dtype)); err != nil {
		return err
	}
	for i, it := range term.items {
		if it.source != nil && sum.items[i].source != nil {
			if it, err = k.addItems(ctx, sum.items[i], it); err != nil {
				return status.Annotate(err, "item %d", i)
			}
		}
		if it.source != nil {
			sum.put(i, it)
		}
	}
	return nil
}

func (k addLists) addItems(ctx *fallback.OpKernelContext, a, b item) (item, error) {
	right, err := ctx.View(b.source, b.offset, b.shape)
	if err != nil {
		return item{}, err
	}
	total, err := newLasting(ctx, a.source.DType(), a.shape)
	if err = cmp.Or(err, kernelkit.CheckShape(right, "the term", a.shape...)); err != nil {
		return item{}, err
	}
	tensor.Copy(total, 0, a.source, a.offset, total.Len())
	return item{source: total, shape: a.shape}, k.adder.Whole(ctx, total, right)
}
