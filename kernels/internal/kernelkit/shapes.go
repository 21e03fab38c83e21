package kernelkit

import (
	"math"
	"math/bits"
	"slices"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// StackRank is the rank up to which kernels keep shapes on the stack.
const StackRank = 8

// SmallInts returns the elements of a short integer tensor, such as a shape or a list of axes. It is
// inlined, so up to [StackRank] of them stay on the caller's stack.
func SmallInts(t *tensor.Tensor) []int { return AppendInts(make([]int, 0, StackRank), t) }

// CopyShape returns a shape that may be changed and appended to, on the stack like [SmallInts].
func CopyShape(dims ...int) tensor.Shape { return append(make(tensor.Shape, 0, StackRank), dims...) }

// SoleInt reads an integer tensor of any rank that must have one element.
func SoleInt(t *tensor.Tensor, name string) (int, error) {
	if t.Len() != 1 {
		return 0, status.Errorf(status.InvalidArgument, "%s must hold one value, got shape %s", name, t.Shape())
	}
	var value [1]int
	return AppendInts(value[:0], t)[0], nil
}

// CheckPrefix fails with InvalidArgument unless the shape of t starts with that of prefix.
func CheckPrefix(t *tensor.Tensor, name string, prefix *tensor.Tensor, prefixName string) error {
	if rank := prefix.Rank(); rank > t.Rank() || !slices.Equal(t.Shape()[:rank], prefix.Shape()) {
		return status.Errorf(status.InvalidArgument, "the shape of %s, %s, must start with that of %s, %s",
			name, t.Shape(), prefixName, prefix.Shape())
	}
	return nil
}

// CheckIndices fails with InvalidArgument unless every index is in [0, limit).
func CheckIndices(indices []int, name string, limit int) error {
	for i, index := range indices {
		if uint(index) >= uint(limit) {
			return status.Errorf(status.InvalidArgument, "%s[%d] = %d is not in [0, %d)", name, i, index, limit)
		}
	}
	return nil
}

// AddSizes adds two sizes that are not negative. It saturates, so that allocating the result fails.
func AddSizes(a, b int) int { return int(min(uint(a)+uint(b), math.MaxInt)) }

// MultiplySizes multiplies two sizes that are not negative. It saturates like [AddSizes].
func MultiplySizes(a, b int) int {
	overflow, product := bits.Mul(uint(a), uint(b))
	if overflow != 0 {
		return math.MaxInt
	}
	return int(min(product, math.MaxInt))
}

// CheckedIndices returns the elements of an integer tensor in scratch memory, after [CheckIndices].
func CheckedIndices(ctx *fallback.OpKernelContext, t *tensor.Tensor, name string, limit int) ([]int, error) {
	indices, err := ScratchInts(ctx, t)
	if err != nil {
		return nil, err
	}
	return indices, CheckIndices(indices, name, limit)
}

// Position returns the row-major position of a point within dims, or -1 if it lies outside.
func Position(point, dims []int) int {
	position := 0
	for axis, size := range dims {
		if uint(point[axis]) >= uint(size) {
			return -1
		}
		position = position*size + point[axis]
	}
	return position
}
