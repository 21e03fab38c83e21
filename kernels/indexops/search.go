package indexops

import (
	"math/bits"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	for _, name := range []string{"LowerBound", "UpperBound"} {
		opmeta.Register(opmeta.Op(name).Input("sorted_inputs: T", "values: T").Output("output: out_type").
			Attr("T: type", "out_type: {int32, int64} = DT_INT32"))
		fallback.RegisterKernel(name, kernelkit.ViaFloat32, fallback.TypeConstraint("T", kernelkit.Halves...))
	}
	registerSearch[float32]()
	registerSearch[float64]()
	registerSearch[int8]()
	registerSearch[int16]()
	registerSearch[int32]()
	registerSearch[int64]()
	registerSearch[uint8]()
	registerSearch[uint16]()
	registerSearch[uint32]()
	registerSearch[uint64]()
}

func registerSearch[T tensor.Real]() {
	inRow := searchRow[T]
	for name, isUpper := range map[string]bool{"LowerBound": false, "UpperBound": true} {
		compute := func(ctx *fallback.OpKernelContext) error { return search(ctx, isUpper, inRow) }
		fallback.RegisterKernel(name, fallback.FactoryOf(compute), kernelkit.For[T]())
	}
}

// searchJob's items are the values of all the rows.
type searchJob struct {
	sorted, values *tensor.Tensor
	found          []int
	isUpper        bool
	searchRow      func(j searchJob, row, lo, hi int)
}

func search(ctx *fallback.OpKernelContext, isUpper bool, searchRow func(j searchJob, row, lo, hi int)) error {
	sorted, values := ctx.Input(0), ctx.Input(1)
	if sorted.Rank() != 2 || values.Rank() != 2 || sorted.Dim(0) != values.Dim(0) {
		return status.Errorf(status.InvalidArgument, "sorted_inputs and values must be matrices of one height, got shapes %s and %s",
			sorted.Shape(), values.Shape())
	}
	found, err := fallback.Scratch[int](ctx, values.Len())
	if err != nil {
		return err
	}
	const costPerStep = 4
	cost := costPerStep * float64(1+bits.Len(uint(sorted.Dim(1))))
	if err := fallback.Parallel(ctx, len(found), cost, searchJob{sorted, values, found, isUpper, searchRow}); err != nil {
		return err
	}
	return kernelkit.SetInts(ctx, 0, found, values.Shape()...)
}

func (j searchJob) Run(_, lo, hi int) {
	width := j.values.Dim(1)
	for row := lo / width; row*width < hi; row++ {
		j.searchRow(j, row, max(lo, row*width), min(hi, (row+1)*width))
	}
}

func searchRow[T tensor.Real](j searchJob, row, lo, hi int) {
	length := j.sorted.Dim(1)
	sorted := tensor.Flat[T](j.sorted)[row*length:][:length]
	for i, value := range tensor.Flat[T](j.values)[lo:hi] {
		first, end := 0, length
		for first < end {
			middle := int(uint(first+end) / 2)
			// Only < is used, which places NaN as TensorFlow does.
			if isBelow, isAbove := sorted[middle] < value, value < sorted[middle]; isBelow || j.isUpper && !isAbove {
				first = middle + 1
			} else {
				end = middle
			}
		}
		j.found[lo+i] = first
	}
}
