package tensor_test

import (
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// lender counts the buffers that are on loan.
type lender struct {
	lent      atomic.Int64
	isScratch bool
}

func (l *lender) Allocate(size int) (tensor.Buffer, error) {
	l.lent.Add(1)
	return tensor.Buffer{Bytes: tensor.Vector(make([]uint64, size/8+1)...).Bytes()[:size], Owner: l, Scratch: l.isScratch}, nil
}

func (l *lender) Free(tensor.Buffer) { l.lent.Add(-1) }

// borrowed returns a vector that is too large to live in its header.
func (l *lender) borrowed(t require.TestingT, pool *tensor.Pool) *tensor.Tensor {
	x, err := pool.New(l, tensor.Int32, tensor.Shape{100})
	require.NoError(t, err)
	return x
}

func TestPlainTensorsAreNotCounted(t *testing.T) {
	x := tensor.Vector[int8](1)
	x.Retain().Release()
	x.Release()
	assert.Equal(t, int8(1), x.At(0))
	assert.Zero(t, x.References())
	assert.False(t, x.IsExclusive())
	assert.True(t, x.IsBorrowed())
}

func TestBufferReturnsWithItsLastHolder(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		var pool tensor.Pool
		var owner lender
		for held := []*tensor.Tensor{owner.borrowed(r, &pool)}; len(held) > 0; {
			require.EqualValues(r, 1, owner.lent.Load())
			i := rapid.IntRange(0, len(held)-1).Draw(r, "holder")
			require.Equal(r, len(held) == 1, held[i].IsExclusive())
			switch rapid.IntRange(0, 4).Draw(r, "action") {
			case 0:
				held[i].Release()
				held = slices.Delete(held, i, i+1)
			case 1:
				held = append(held, held[i].Retain())
			case 2:
				view, err := pool.View(held[i], 0, tensor.Int32, tensor.Shape{1})
				require.NoError(r, err)
				held = append(held, view)
			default:
				pool.Release(held[i])
				held = slices.Delete(held, i, i+1)
			}
		}
		assert.Zero(r, owner.lent.Load())
	})
}

func TestConcurrentReleasesFreeOnce(t *testing.T) {
	const holders = 8
	var owner lender
	for range 100 {
		x := owner.borrowed(t, new(tensor.Pool))
		x.RetainN(holders - 1)
		var releases sync.WaitGroup
		for range holders {
			releases.Go(x.Release)
		}
		releases.Wait()
		require.Zero(t, owner.lent.Load())
	}
}

func TestViews(t *testing.T) {
	var pool tensor.Pool
	source := tensor.Vector[uint16](1, 2, 3, 4, 5, 6, 7, 8)
	for offset, isShared := range map[int]bool{2: true, 1: false} {
		view, err := pool.View(source, offset, tensor.Uint32, tensor.Shape{2})
		require.NoError(t, err)
		assert.Equal(t, source.Bytes()[2*offset:][:8], view.Bytes())
		assert.Equal(t, isShared, &source.Bytes()[2*offset] == &view.Bytes()[0])
		assert.Equal(t, !isShared, view.IsExclusive(), "the memory of a plain tensor is never the holder's to change")
	}
	for _, offset := range []int{-1, 7, 9} {
		_, err := pool.View(source, offset, tensor.Uint16, tensor.Shape{2})
		assert.ErrorIs(t, err, status.InvalidArgument)
	}
	_, err := pool.View(source, 0, tensor.String, nil)
	assert.ErrorIs(t, err, status.InvalidArgument)
}

func TestExportCopiesOnlyWhatItMust(t *testing.T) {
	var pool tensor.Pool
	lasting, scratch := new(lender), &lender{isScratch: true}
	sole, shared := lasting.borrowed(t, &pool), lasting.borrowed(t, &pool).Retain()
	for x, isCopied := range map[*tensor.Tensor]bool{sole: false, shared: true, scratch.borrowed(t, &pool): true} {
		tensor.Flat[int32](x)[99] = 7
		memory := &x.Bytes()[0]
		exported, err := pool.Export(nil, x)
		require.NoError(t, err)
		assert.Equal(t, isCopied, memory != &exported.Bytes()[0])
		assert.Equal(t, int32(7), exported.At(99))
		assert.True(t, exported.IsExclusive())
	}
	assert.Zero(t, scratch.lent.Load())
}

func TestPoolAppliesItsLimit(t *testing.T) {
	_, err := (&tensor.Pool{MaxBytes: 7}).New(nil, tensor.Int32, tensor.Shape{2})
	assert.ErrorIs(t, err, status.ResourceExhausted)
}

func TestWarmPoolDoesNotAllocate(t *testing.T) {
	var pool tensor.Pool
	assert.Zero(t, testing.AllocsPerRun(100, func() {
		x, _ := pool.New(nil, tensor.Float32, tensor.Shape{2, 3})
		view, _ := pool.View(x, 3, tensor.Float32, tensor.Shape{3})
		pool.Release(x)
		pool.Release(view)
	}))
}
