package tensor_test

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func TestSlicesAreSharedNotCopied(t *testing.T) {
	values := []float32{1, 2, 3, 4, 5, 6}
	matrix, err := tensor.FromSlice(values, 2, 3)
	require.NoError(t, err)
	deep, err := matrix.Reshape(1, 1, 1, 1, 3, 1, 2)
	require.NoError(t, err)
	data, err := tensor.Data[float32](deep)
	require.NoError(t, err)
	assert.Same(t, &values[0], &data[0])
	assert.Equal(t, []int{7, 2, 6}, []int{deep.Rank(), deep.Dim(-1), deep.Len()})
	assert.NotSame(t, &values[0], &tensor.Flat[float32](matrix.Clone())[0])
}

func TestFromBytesCopiesOnlyToAlign(t *testing.T) {
	raw := tensor.Vector[uint32](1, 2, 3).Bytes()
	for offset, isShared := range map[int]bool{4: true, 1: false} {
		words, err := tensor.FromBytes(tensor.Uint32, raw[offset:][:8], 2)
		require.NoError(t, err)
		assert.Equal(t, raw[offset:][:8], words.Bytes())
		assert.Equal(t, isShared, &raw[offset] == &words.Bytes()[0])
	}
}

func TestBadArgumentsHaveCodes(t *testing.T) {
	code := func(_ any, err error) status.Code { return status.CodeOf(err) }
	pair := tensor.Vector[int32](1, 2)
	for i, got := range []status.Code{
		code(tensor.FromSlice([]int{1})),
		code(tensor.FromSlice([]int32{1, 2}, 3)),
		code(tensor.FromSlice([]int32{1, 2}, -1, -2)),
		code(tensor.FromBytes(tensor.Int32, make([]byte, 3))),
		code(tensor.FromBytes(tensor.String, make([]byte, tensor.String.Size()))),
		code(tensor.Wrap(tensor.Int64, tensor.Buffer{Bytes: pair.Bytes()}, 2)),
		code(tensor.Data[float32](pair)),
		code(tensor.Data[float32](nil)),
		code(pair.Reshape(3)),
	} {
		assert.Equal(t, status.InvalidArgument, got, "call %d", i)
	}
	assert.Equal(t, status.ResourceExhausted, code(tensor.New(tensor.Float64, math.MaxInt/2)))
	assert.Equal(t, status.Unimplemented, code(tensor.New(tensor.Invalid)))
}

func TestFlatNeverTakesNumbersForPointers(t *testing.T) {
	assert.Equal(t, []uint32{0x3f800000}, tensor.Flat[uint32](tensor.Vector[float32](1)))
	assert.Panics(t, func() { tensor.Flat[float64](tensor.Vector[float32](1)) })
	assert.Panics(t, func() { tensor.Flat[string](tensor.Vector(1i)) })
	assert.Panics(t, func() { tensor.Flat[any](tensor.Vector("a")) })
	assert.Nil(t, tensor.Vector("a").Bytes())
	assert.Equal(t, []any{7}, tensor.Flat[any](tensor.NewHandle(tensor.Resource, 7)))
}

func TestCopyAllowsOverlapAndChecksBounds(t *testing.T) {
	for _, x := range []*tensor.Tensor{tensor.Vector[int16](1, 2, 3), tensor.Vector("a", "b", "c"), tensor.Vector[any](1, 2, 3)} {
		want := []any{x.At(0), x.At(0), x.At(1)}
		tensor.Copy(x, 1, x, 0, 2)
		assert.Equal(t, want, []any{x.At(0), x.At(1), x.At(2)})
		assert.Panics(t, func() { tensor.Copy(x, 2, x, 0, 2) })
		assert.Panics(t, func() { tensor.Copy(x, 0, tensor.Vector[uint16](1), 0, 1) })
	}
}

func TestSummariesAreShort(t *testing.T) {
	assert.Equal(t, "1, 2, ...", tensor.Vector[int8](1, 2, 3).Summarize(2))
	assert.Less(t, len(tensor.Scalar(strings.Repeat("x", 1000)).String()), 100)
}

func ExampleFromSlice() {
	pixels := []float32{1, 2, 3, 4, 5, 6}
	picture, err := tensor.FromSlice(pixels, 2, 3)
	if err != nil {
		panic(err)
	}
	pixels[0] = 9 // nothing was copied
	fmt.Println(picture)
	// Output: float32[2,3]{9, 2, 3, 4, 5, 6}
}

func ExampleData() {
	ids := tensor.Vector[int64](4, 7)
	fmt.Println(tensor.Data[int64](ids))
	_, err := tensor.Data[float32](ids)
	fmt.Println(status.CodeOf(err).String())
	// Output:
	// [4 7] <nil>
	// InvalidArgument
}
