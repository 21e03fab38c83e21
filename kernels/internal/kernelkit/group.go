package kernelkit

import (
	"slices"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// ScratchZeros returns n zeros in the call's scratch memory.
func ScratchZeros(ctx *fallback.OpKernelContext, n int) ([]int, error) {
	zeros, err := fallback.Scratch[int](ctx, n)
	clear(zeros)
	return zeros, err
}

// CountIDs returns how often each id from 0 up to limit occurs, in scratch memory. There must be no others.
func CountIDs(ctx *fallback.OpKernelContext, ids []int, limit int) ([]int, error) {
	counts, err := ScratchZeros(ctx, limit)
	if err != nil {
		return nil, err
	}
	for _, id := range ids {
		counts[id]++
	}
	return counts, nil
}

// GroupByID sorts the positions of ids, which are in [0, limit), by their id, stably and in linear time.
// Those of id i end at ends[i]. Both results are in scratch memory.
func GroupByID(ctx *fallback.OpKernelContext, ids []int, limit int) (positions, ends []int, err error) {
	if ends, err = CountIDs(ctx, ids, limit); err != nil {
		return nil, nil, err
	}
	if positions, err = fallback.Scratch[int](ctx, len(ids)); err != nil {
		return nil, nil, err
	}
	start := 0
	for id, count := range ends {
		ends[id], start = start, start+count
	}
	for position, id := range ids {
		positions[ends[id]] = position
		ends[id]++
	}
	return positions, ends, nil
}

// RowSplits reads, into scratch memory, the boundaries that cut count values into rows. They start at 0, do
// not decrease, and end at count.
func RowSplits(ctx *fallback.OpKernelContext, t *tensor.Tensor, name string, count int) ([]int, error) {
	splits, err := ScratchInts(ctx, t)
	if err != nil {
		return nil, err
	}
	if t.Rank() != 1 || len(splits) == 0 || splits[0] != 0 || splits[len(splits)-1] != count || !slices.IsSorted(splits) {
		return nil, status.Errorf(status.InvalidArgument, "%s must be a vector that rises from 0 to %d, got %s", name, count, t)
	}
	return splits, nil
}
