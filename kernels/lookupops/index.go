package lookupops

import (
	"encoding/binary"
	"maps"
	"slices"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/tensor"
)

// What an index gives in place of a row.
const (
	absent = -1
	// reserved marks the keys that stand for empty and deleted buckets in TensorFlow's dense table.
	reserved = -2
)

// keyIndex assigns rows to keys. Each method writes one row per key to rows.
type keyIndex interface {
	// find may run in many goroutines at once.
	find(ctx *fallback.OpKernelContext, rows []int, keys *tensor.Tensor) error
	// add takes the rows of new keys from newRow.
	add(rows []int, keys *tensor.Tensor, newRow func() int)
	remove(rows []int, keys *tensor.Tensor)
	// rows returns the rows of all keys, in order.
	rows() []int
}

// newKeyIndex returns an empty index, with room for capacity keys of width elements each.
func newKeyIndex(dtype tensor.DType, width, capacity int) keyIndex {
	switch {
	case width != 1:
		return mapIndex[string]{make(map[string]int, capacity), func(keys *tensor.Tensor) []string { return tupleKeys(keys, width) }}
	case dtype == tensor.String:
		return mapIndex[string]{make(map[string]int, capacity), tensor.Flat[string]}
	case dtype == tensor.Int32:
		return mapIndex[int32]{make(map[int32]int, capacity), tensor.Flat[int32]}
	}
	return mapIndex[int64]{make(map[int64]int, capacity), tensor.Flat[int64]}
}

// tupleKeys spells each run of width elements as one string.
func tupleKeys(keys *tensor.Tensor, width int) []string {
	tuples := make([]string, 0, keys.Len()/width)
	if keys.DType() != tensor.String {
		all := string(keys.Bytes())
		for size := width * keys.DType().Size(); all != ""; all = all[size:] {
			tuples = append(tuples, all[:size])
		}
		return tuples
	}
	var spelling []byte
	for tuple := range slices.Chunk(tensor.Flat[string](keys), width) {
		spelling = spelling[:0]
		for _, part := range tuple {
			spelling = append(binary.AppendUvarint(spelling, uint64(len(part))), part...)
		}
		tuples = append(tuples, string(spelling))
	}
	return tuples
}

type mapIndex[K comparable] struct {
	rowOf  map[K]int
	keysOf func(*tensor.Tensor) []K
}

func (m mapIndex[K]) find(ctx *fallback.OpKernelContext, rows []int, keys *tensor.Tensor) error {
	const costPerKey = 15
	return fallback.Parallel(ctx, len(rows), costPerKey, findJob[K]{m.rowOf, m.keysOf(keys), rows})
}

type findJob[K comparable] struct {
	rowOf map[K]int
	keys  []K
	rows  []int
}

func (j findJob[K]) Run(_, lo, hi int) {
	for i := lo; i < hi; i++ {
		row, ok := j.rowOf[j.keys[i]]
		if !ok {
			row = absent
		}
		j.rows[i] = row
	}
}

func (m mapIndex[K]) add(rows []int, keys *tensor.Tensor, newRow func() int) {
	for i, key := range m.keysOf(keys) {
		row, ok := m.rowOf[key]
		if !ok {
			row = newRow()
			m.rowOf[key] = row
		}
		rows[i] = row
	}
}

func (m mapIndex[K]) remove(rows []int, keys *tensor.Tensor) {
	for i, key := range m.keysOf(keys) {
		row, ok := m.rowOf[key]
		if !ok {
			row = absent
		}
		rows[i] = row
		if row >= 0 {
			delete(m.rowOf, key)
		}
	}
}

func (m mapIndex[K]) rows() []int {
	return slices.DeleteFunc(slices.Sorted(maps.Values(m.rowOf)), func(row int) bool { return row == reserved })
}
