package mathops

import (
	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/broadcast"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	signature := func(name string) *opmeta.Builder {
		return opmeta.Op(name).Input("condition: bool", "t: T", "e: T").Output("output: T").Attr("T: type")
	}
	kernelkit.Define(signature("Select").Shape(selectShape), selectForm{picksRows: true}.newKernel)
	kernelkit.Define(signature("SelectV2").Traits(infallible), selectForm{}.newKernel)
}

func selectShape(c *opmeta.ShapeContext) opmeta.Fact { return c.Input(1).Shape().Refine(c.Input(2)) }

// selectForm tells Select from SelectV2.
type selectForm struct {
	// picksRows is set for Select, which does not broadcast, except that a vector condition picks whole rows.
	picksRows bool
}

type selectKernel[T any] struct {
	selectForm
	choose broadcast.Ternary[bool, T]
}

func (form selectForm) newKernel(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	switch dtype := c.OutputDType(0); {
	case dtype == tensor.String:
		return newSelectOf[string](form), nil
	case !dtype.IsPlain():
		return newSelectOf[any](form), nil
	case dtype.Size() == 1:
		return newSelectOf[uint8](form), nil
	case dtype.Size() == 2:
		return newSelectOf[uint16](form), nil
	case dtype.Size() == 4:
		table := kernelkit.Table(c)
		return &selectKernel[uint32]{form, broadcast.Ternary[bool, uint32]{Vectors: table.Choose, Cost: costOn(table, vectorCost)}}, nil
	case dtype.Size() == 8:
		return newSelectOf[uint64](form), nil
	default:
		return newSelectOf[complex128](form), nil
	}
}

func newSelectOf[T any](form selectForm) fallback.OpKernel {
	return &selectKernel[T]{form, broadcast.Ternary[bool, T]{Vectors: choose[T], Cost: loopCost}}
}

func (k *selectKernel[T]) Compute(ctx *fallback.OpKernelContext) error {
	condition := ctx.Input(0)
	then := ctx.Input(1)
	otherwise := ctx.Input(2)
	branchesMatch := then.Shape().Equal(otherwise.Shape())
	switch {
	case branchesMatch && condition.Rank() == 0:
		if !tensor.Flat[bool](condition)[0] {
			then = otherwise
		}
		ctx.SetOutput(0, then)
		return nil
	case !k.picksRows || branchesMatch && condition.Shape().Equal(then.Shape()):
		return k.choose.Compute(ctx)
	case !branchesMatch:
		return status.Errorf(status.InvalidArgument, "the branches must have the same shape, got %s and %s", then.Shape(), otherwise.Shape())
	case condition.Rank() != 1 || then.Rank() == 0 || condition.Len() != then.Dim(0):
		return status.Errorf(status.InvalidArgument,
			"the condition must be a scalar, have the branches' shape %s or have one element per row; got shape %s", then.Shape(), condition.Shape())
	}
	column := kernelkit.CopyShape(condition.Len())
	for range then.Rank() - 1 {
		column = append(column, 1)
	}
	return k.choose.ComputeAs(ctx, column)
}

// choose loads both candidates first, so that it compiles to a conditional move.
func choose[T any](dst []T, condition []bool, then, otherwise []T) {
	condition = condition[:len(dst)]
	then = then[:len(dst)]
	otherwise = otherwise[:len(dst)]
	for i := range dst {
		chosen, preferred := otherwise[i], then[i]
		if condition[i] {
			chosen = preferred
		}
		dst[i] = chosen
	}
}
