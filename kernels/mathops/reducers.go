package mathops

import (
	"math"
	"unsafe"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/simd"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/kernels/internal/reduce"
	"github.com/kfrt/kfrt/tensor"
)

func newSum[T tensor.Number](c *fallback.OpKernelConstruction) *reduce.Reducer[T] {
	table := kernelkit.Table(c)
	return vectorizedReducer(reduce.New(sumOf[T], add[T]), table, table.ReduceSum)
}

func newMaximum[T tensor.Real](c *fallback.OpKernelConstruction) *reduce.Reducer[T] {
	table := kernelkit.Table(c)
	return vectorizedReducer(reduce.New(maximumOf[T], maximum[T]), table, table.ReduceMax)
}

func newMinimum[T tensor.Real](c *fallback.OpKernelConstruction) *reduce.Reducer[T] {
	table := kernelkit.Table(c)
	return vectorizedReducer(reduce.New(minimumOf[T], minimum[T]), table, table.ReduceMin)
}

func newProduct[T tensor.Number](*fallback.OpKernelConstruction) *reduce.Reducer[T] {
	return new(reduce.New(productOf[T], multiply[T]))
}

// newAll and newAny read booleans as bytes.
func newAll(*fallback.OpKernelConstruction) *reduce.Reducer[uint8] {
	return new(reduce.New(func(x []uint8) uint8 { return minimumOf(x) & 1 }, and[uint8]))
}

func newAny(*fallback.OpKernelConstruction) *reduce.Reducer[uint8] {
	return new(reduce.New(maximumOf[uint8], or[uint8]))
}

// vectorizedReducer replaces a reducer's loops if T is float32.
func vectorizedReducer[T reduce.Element](reducer reduce.Reducer[T], table *simd.Table, loops simd.Reduction) *reduce.Reducer[T] {
	if single, ok := any(&reducer).(*reduce.Reducer[float32]); ok {
		const minVectorizedCols = 5
		plainRows := single.Rows
		single.Rows = func(dst, src []float32, cols int) {
			if cols < minVectorizedCols {
				plainRows(dst, src, cols)
			} else {
				loops.Rows(dst, src, cols)
			}
		}
		single.Columns = loops.Columns
		single.Cost = costOn(table, vectorCost/2)
	}
	return &reducer
}

func sumOf[T tensor.Number](x []T) (sum T) {
	for _, v := range x {
		sum += v
	}
	return sum
}

func productOf[T tensor.Number](x []T) T {
	product := T(1)
	for _, v := range x {
		product *= v
	}
	return product
}

func maximumOf[T tensor.Real](x []T) T {
	largest, _ := limitsOf[T]()
	for _, v := range x {
		largest = max(largest, v)
	}
	return largest
}

func minimumOf[T tensor.Real](x []T) T {
	_, smallest := limitsOf[T]()
	for _, v := range x {
		smallest = min(smallest, v)
	}
	return smallest
}

// limitsOf returns the least and greatest T, which for a float are the infinities.
func limitsOf[T tensor.Real]() (least, greatest T) {
	one := T(1)
	switch {
	case one/2 != 0:
		return T(math.Inf(-1)), T(math.Inf(1))
	case -one > 0:
		return 0, -one
	}
	least = T(int64(-1) << (8*unsafe.Sizeof(one) - 1))
	return least, least - 1
}
