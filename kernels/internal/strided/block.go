package strided

import (
	"github.com/kfrt/kfrt/internal/simd"
	"github.com/kfrt/kfrt/tensor"
)

// layout is all that moving needs to know of a dtype. Strings and handles are apart, since the collector
// must see their pointers.
type layout int

const (
	bits8   layout = 1
	bits16  layout = 2
	bits32  layout = 4
	bits64  layout = 8
	bits128 layout = 16
	text    layout = -1
	handle  layout = -2
)

func layoutOf(t *tensor.Tensor) layout {
	switch dtype := t.DType(); dtype {
	case tensor.String:
		return text
	case tensor.Resource, tensor.Variant:
		return handle
	default:
		return layout(dtype.Size())
	}
}

const (
	// shortRow is the length up to which a loop beats a call of memmove.
	shortRow = 4
	// tileSize is how many cache lines a loop that jumps between lines may touch before it comes back.
	tileSize = 64
)

// block is the two innermost axes of a copy.
type block struct {
	rows, columns Axis
	// table is set for a transposition of 32-bit elements.
	table *simd.Table
}

func (b *block) hasDenseRows() bool {
	return b.columns.DstStep == 1 && (b.columns.SrcStep == 0 || b.columns.SrcStep == 1) && b.columns.Size > shortRow
}

func (b *block) isTransposition() bool {
	return b.columns.DstStep == 1 && b.rows.SrcStep == 1 && b.columns.SrcStep >= b.rows.Size && b.rows.DstStep >= b.columns.Size
}

func copyBlock[T any](dst []T, to int, src []T, from int, b *block) {
	rows, columns := b.rows, b.columns
	switch {
	case b.hasDenseRows() && columns.SrcStep == 1:
		for range rows.Size {
			copy(dst[to:to+columns.Size], src[from:from+columns.Size])
			to, from = to+rows.DstStep, from+rows.SrcStep
		}
	case b.hasDenseRows():
		for range rows.Size {
			FillSlice(dst[to:to+columns.Size], src[from])
			to, from = to+rows.DstStep, from+rows.SrcStep
		}
	case b.table != nil && min(rows.Size, columns.Size) > shortRow:
		dst32 := *any(&dst).(*[]float32)
		src32 := *any(&src).(*[]float32)
		b.table.Transpose(dst32[to:], src32[from:], columns.Size, rows.Size, rows.DstStep, columns.SrcStep)
	case columns.Size <= shortRow && rows.Size > columns.Size:
		copyTiles(dst, to, src, from, columns, rows)
	case b.isTransposition():
		copyTiles(dst, to, src, from, rows, columns)
	default:
		copyElements(dst, to, src, from, rows, columns)
	}
}

// copyTiles cuts the inner axis into pieces whose cache lines last until the outer axis has used them up.
func copyTiles[T any](dst []T, to int, src []T, from int, outer, inner Axis) {
	for done := 0; done < inner.Size; done += tileSize {
		piece := inner
		piece.Size = min(tileSize, inner.Size-done)
		copyElements(dst, to+done*inner.DstStep, src, from+done*inner.SrcStep, outer, piece)
	}
}

func copyElements[T any](dst []T, to int, src []T, from int, outer, inner Axis) {
	for range outer.Size {
		d, s := to, from
		for range inner.Size {
			dst[d] = src[s]
			d, s = d+inner.DstStep, s+inner.SrcStep
		}
		to, from = to+outer.DstStep, from+outer.SrcStep
	}
}

// FillSlice sets every element of dst to value.
func FillSlice[T any](dst []T, value T) {
	// A few stores seed a prefix that memmove doubles, for as long as it stays in the first-level cache.
	const seed, longestPiece = 32, 2048
	head := dst[:min(len(dst), seed)]
	for i := range head {
		head[i] = value
	}
	for done := len(head); done < len(dst); {
		done += copy(dst[done:], dst[:min(done, longestPiece)])
	}
}
