package lookupops

import (
	"bytes"

	"github.com/kfrt/kfrt/internal/invoke"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/kernels/internal/strided"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// entries is the contents of a table: an index, and a row of each of two matrices per key. So only the index
// depends on the dtype of the keys, and values move by their size.
type entries struct {
	index        keyIndex
	keys, values *tensor.Tensor
	// used counts the rows ever given out, and free holds those whose keys were removed.
	used int
	free []int
	// payload is the size of the text in the rows.
	payload int
}

func (e *entries) size() int { return e.used - len(e.free) }

func (e *entries) newRow() int {
	if last := len(e.free) - 1; last >= 0 {
		row := e.free[last]
		e.free = e.free[:last]
		return row
	}
	e.used++
	return e.used - 1
}

// makeRoom ensures that the matrices can take that many more keys.
func (e *entries) makeRoom(more, limit int) (err error) {
	needed, capacity := e.size()+more, e.keys.Dim(0)
	if needed <= capacity {
		return nil
	}
	rowBytes := func(t *tensor.Tensor) int { return kernelkit.MultiplySizes(t.Dim(1), t.DType().Size()) }
	most := limit / max(rowBytes(e.keys), rowBytes(e.values))
	if needed > most {
		return status.Errorf(status.ResourceExhausted, "a table of %d entries exceeds the limit of %d bytes per tensor", needed, limit)
	}
	grown := [...]*tensor.Tensor{e.keys, e.values}
	for i, old := range grown {
		if grown[i], err = tensor.New(old.DType(), min(max(needed, 2*capacity), most), old.Dim(1)); err != nil {
			return err
		}
		tensor.Copy(grown[i], 0, old, 0, old.Len())
	}
	e.keys, e.values = grown[0], grown[1]
	return nil
}

// insert writes the row of each key to rows. The last value of a key wins, and reserved keys are skipped.
func (e *entries) insert(rows []int, keys, values *tensor.Tensor) {
	e.index.add(rows, keys, e.newRow)
	e.store(e.keys, keys, rows)
	e.store(e.values, values, rows)
}

func (e *entries) store(matrix, source *tensor.Tensor, rows []int) {
	width := matrix.Dim(1)
	if matrix.DType().IsPlain() {
		strided.Scatter(matrix, source, rows, width)
		return
	}
	for i, row := range rows {
		if row >= 0 {
			e.payload += invoke.PayloadBytes(source, i*width, width) - rowPayload(matrix, row)
			tensor.Copy(matrix, row*width, source, i*width, width)
		}
	}
}

func rowPayload(matrix *tensor.Tensor, row int) int {
	return invoke.PayloadBytes(matrix, row*matrix.Dim(1), matrix.Dim(1))
}

func (e *entries) remove(rows []int, keys *tensor.Tensor) {
	e.index.remove(rows, keys)
	for _, row := range rows {
		if row >= 0 {
			e.free = append(e.free, row)
			e.payload -= rowPayload(e.keys, row) + rowPayload(e.values, row)
			strided.Clear(e.keys, row*e.keys.Dim(1), e.keys.Dim(1))
			strided.Clear(e.values, row*e.values.Dim(1), e.values.Dim(1))
		}
	}
}

// holds reports whether a row of a table of scalars has element i of values.
func (e *entries) holds(row int, values *tensor.Tensor, i int) bool {
	if values.DType() == tensor.String {
		return tensor.Flat[string](e.values)[row] == tensor.Flat[string](values)[i]
	}
	size := values.DType().Size()
	return bytes.Equal(e.values.Bytes()[row*size:][:size], values.Bytes()[i*size:][:size])
}

// gather fills out with the values in rows. An absent key takes its own default if defaultPerKey is set, and
// otherwise the first.
func (e *entries) gather(out *tensor.Tensor, rows []int, defaults *tensor.Tensor, defaultPerKey bool) {
	step := 0
	if defaultPerKey {
		step = e.values.Dim(1)
	}
	switch dtype := out.DType(); {
	case dtype == tensor.String:
		gatherAs[string](out, e.values, rows, defaults, step)
	case !dtype.IsPlain():
		gatherAs[any](out, e.values, rows, defaults, step)
	case dtype.Size() == 1:
		gatherAs[uint8](out, e.values, rows, defaults, step)
	case dtype.Size() == 4:
		gatherAs[uint32](out, e.values, rows, defaults, step)
	default:
		gatherAs[uint64](out, e.values, rows, defaults, step)
	}
}

func gatherAs[T any](out, values *tensor.Tensor, rows []int, defaults *tensor.Tensor, defaultStep int) {
	dst := tensor.Flat[T](out)
	stored := tensor.Flat[T](values)
	missing := tensor.Flat[T](defaults)
	width := values.Dim(1)
	for i, row := range rows {
		src, start := stored, row*width
		if row < 0 {
			src, start = missing, i*defaultStep
		}
		if width == 1 {
			dst[i] = src[start]
		} else {
			copy(dst[i*width:][:width], src[start:])
		}
	}
}
