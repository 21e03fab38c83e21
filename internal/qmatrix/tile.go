package qmatrix

import (
	"math"
	"slices"
)

// TileRows is the most rows whose sums are in registers at once.
const TileRows = 4

// Row describes one row of the left operand.
type Row struct {
	// Offset counts the activations before the row's first.
	Offset int
	Zero   int32
	// Sum is that of the row's levels less their zero point. It matters only if the weights have zero points.
	Sum   int32
	Scale float32
	// Factor is what the row's floats were multiplied by.
	Factor float32
}

// Columns describes the columns of one panel. NegatedSums and NegatedZeros are those of the weights.
type Columns struct {
	NegatedSums, NegatedZeros [PanelCols]int32
	Scales, Biases            [PanelCols]float32
}

// Tile is the product of some rows with some panels:
//
//	sum   = Σ (a - row's zero point)·(b - column's zero point)
//	value = clamp(sum·row's scale·column's scale + bias + residual·ResidualScale)
//	level = round(value) + Zero, which saturates
type Tile struct {
	// A holds levels: bytes, or little-endian words for the form Words.
	A    []byte
	Rows []Row
	// Taps lists where the activations of each tap start, from a row's offset. They ascend.
	Taps []int
	// Steps counts those of a tap.
	Steps int
	// B holds a packed panel for each of Columns.
	B       []byte
	Columns []Columns
	// ZeroPoints is 0 if the weights have none.
	ZeroPoints int
	Destination
	Bounds
	ResidualScale float32
	// The tiles fetch memory from Prefetch bytes past the start of B on, and PrefetchStep bytes more in each step.
	Prefetch, PrefetchStep int

	// count is how many tiles the assembly computes, one below the other.
	count int
}

// Bounds clamps values. A float passes NaN on, and a level makes it Low.
type Bounds struct {
	Low, High float32
	// Zero is the zero point of levels.
	Zero int32
}

// Destination is where results go: one of Sums, Floats and Levels. A residual is laid out like it, and may be it.
type Destination struct {
	Sums          []int32
	Floats        []float32
	Levels        []uint8
	FloatResidual []float32
	LevelResidual []uint8
	// Stride counts the elements between rows.
	Stride int
}

// From returns the destination without its first elements.
func (d *Destination) From(offset int) Destination {
	return Destination{
		from(d.Sums, offset), from(d.Floats, offset), from(d.Levels, offset),
		from(d.FloatResidual, offset), from(d.LevelResidual, offset), d.Stride,
	}
}

func from[T any](s []T, offset int) []T {
	if len(s) == 0 {
		return nil
	}
	return s[offset:]
}

// holds reports whether there is one output, and each slice in use has n elements.
func (d *Destination) holds(n int) bool {
	fits := func(length int) bool { return length == 0 || length >= n }
	longest := max(len(d.Sums), len(d.Floats), len(d.Levels))
	return longest >= n && longest == len(d.Sums)+len(d.Floats)+len(d.Levels) && fits(len(d.FloatResidual)) && fits(len(d.LevelResidual))
}

// ElementBytes returns the size of an activation.
func (f Form) ElementBytes() int {
	if f == Words {
		return 2
	}
	return 1
}

// Multiply computes that many columns of a tile, all of whose panels but the last are full.
func (k *Kernels) Multiply(form Form, t *Tile, cols int) {
	require(len(t.Rows) > 0 && len(t.Taps) > 0 && t.Steps > 0 && cols > 0 && ceilDiv(cols, PanelCols) == len(t.Columns))
	panelBytes := len(t.Taps) * t.Steps * stepBytes
	require(len(t.B) >= len(t.Columns)*panelBytes && t.Stride >= cols && t.holds((len(t.Rows)-1)*t.Stride+cols))
	require(t.Taps[0] >= 0 && slices.IsSorted(t.Taps) && slices.Contains(k.forms, form))
	lastOffset := len(t.A)/form.ElementBytes() - t.Taps[len(t.Taps)-1] - t.Steps*StepDepth
	for i := range t.Rows {
		require(t.Rows[i].Offset >= 0 && t.Rows[i].Offset <= lastOffset)
	}
	full := cols / PanelCols
	if full > 0 {
		part := *t
		part.Columns = t.Columns[:full]
		k.multiplyPanels(form, &part)
	}
	if full < len(t.Columns) {
		part := *t
		part.B = t.B[full*panelBytes:]
		part.Columns = t.Columns[full:]
		part.Destination = t.From(full * PanelCols)
		k.multiplyPartialPanel(form, &part, cols%PanelCols)
	}
}

// The first variants of the kinds of tiles.
const (
	plainTiles = 32 * iota
	// splitTiles spare the multiplier in the forms Quads and Pairs, and have only splitRows rows.
	splitTiles
	// wideTiles sum in AVX-512.
	wideTiles
)

const (
	splitRows = 2
	// minSplitSteps pays for joining the split sums after each tap, on Zen 1.
	minSplitSteps = 4
)

// multiplyPanels computes full panels. It changes t.
func (k *Kernels) multiplyPanels(form Form, t *Tile) {
	if !k.isVector {
		tileGo(t)
		return
	}
	kind := k.tiles
	if kind == splitTiles && (form == Words || t.Steps < minSplitSteps) {
		kind = plainTiles
	}
	height := TileRows
	t.count = len(t.Rows) / TileRows
	if kind == splitTiles {
		height = splitRows
		t.count = len(t.Rows) / splitRows
		if len(t.Rows) > TileRows {
			t.PrefetchStep = ceilDiv(t.PrefetchStep, TileRows/splitRows)
		}
	}
	variant := kind + int(form)*TileRows
	if t.count > 0 {
		vectorTile(variant+height, t)
	}
	done := t.count * height
	switch done {
	case len(t.Rows):
	case 0:
		t.count = 1
		vectorTile(variant+len(t.Rows), t)
	default:
		rest := *t // Storing slices through t would move a caller's buffers to the heap.
		rest.Rows = t.Rows[done:]
		rest.Destination = t.From(done * t.Stride)
		rest.PrefetchStep = 0
		rest.count = 1
		vectorTile(variant+len(rest.Rows), &rest)
	}
}

// multiplyPartialPanel computes a full panel on the stack, and keeps its first columns.
func (k *Kernels) multiplyPartialPanel(form Form, t *Tile, cols int) {
	const blockRows = 16
	var (
		sums   [blockRows * PanelCols]int32
		floats [blockRows * PanelCols]float32
		levels [blockRows * PanelCols]uint8
	)
	for first := 0; first < len(t.Rows); first += blockRows {
		rows := min(blockRows, len(t.Rows)-first)
		to := t.From(first * t.Stride)
		part := *t
		part.Rows = t.Rows[first:][:rows]
		part.Destination = Destination{
			like(sums[:], to.Sums), like(floats[:], to.Floats), like(levels[:], to.Levels),
			like(floats[:], to.FloatResidual), like(levels[:], to.LevelResidual), PanelCols,
		}
		copyRows(part.FloatResidual, PanelCols, to.FloatResidual, t.Stride, rows, cols)
		copyRows(part.LevelResidual, PanelCols, to.LevelResidual, t.Stride, rows, cols)
		k.multiplyPanels(form, &part)
		copyRows(to.Sums, t.Stride, sums[:], PanelCols, rows, cols)
		copyRows(to.Floats, t.Stride, floats[:], PanelCols, rows, cols)
		copyRows(to.Levels, t.Stride, levels[:], PanelCols, rows, cols)
	}
}

// like returns buffer, unless original is not in use.
func like[T any](buffer, original []T) []T {
	if len(original) == 0 {
		return nil
	}
	return buffer
}

func copyRows[T any](dst []T, dstStride int, src []T, srcStride, rows, cols int) {
	for i := 0; i < rows && len(dst) > 0; i++ {
		copy(dst[i*dstStride:][:cols], src[i*srcStride:])
	}
}

// tileGo is the twin of the tiles, for the form Bytes.
func tileGo(t *Tile) {
	for i, row := range t.Rows {
		b := t.B
		for panel := range t.Columns {
			columns := &t.Columns[panel]
			var sums [PanelCols]int32
			for _, tap := range t.Taps {
				for a := t.A[row.Offset+tap:][:t.Steps*StepDepth]; len(a) > 0; a = a[4:] {
					addFour(&sums, [4]uint8(a), (*[4 * PanelCols]byte)(b))
					b = b[4*PanelCols:]
				}
			}
			for col, sum := range sums {
				sum += row.Zero * columns.NegatedSums[col]
				if t.ZeroPoints != 0 {
					sum += row.Sum * columns.NegatedZeros[col]
				}
				t.store(i*t.Stride+panel*PanelCols+col, sum, float32(sum)*row.Scale*columns.Scales[col]+columns.Biases[col])
			}
		}
	}
}

func addFour(sums *[PanelCols]int32, a [4]uint8, b *[4 * PanelCols]byte) {
	for col := range sums {
		sums[col] += int32(a[0])*int32(int8(b[4*col])) + int32(a[1])*int32(int8(b[4*col+1])) +
			int32(a[2])*int32(int8(b[4*col+2])) + int32(a[3])*int32(int8(b[4*col+3]))
	}
}

func (t *Tile) store(at int, sum int32, value float32) {
	if len(t.FloatResidual) > 0 {
		value += t.FloatResidual[at] * t.ResidualScale
	}
	if len(t.LevelResidual) > 0 {
		value += float32(t.LevelResidual[at]) * t.ResidualScale
	}
	switch {
	case len(t.Sums) > 0:
		t.Sums[at] = sum
	case len(t.Levels) > 0:
		t.Levels[at] = t.level(value)
	default:
		t.Floats[at] = min(max(value, t.Low), t.High)
	}
}

func (b Bounds) level(value float32) uint8 {
	if !(value > b.Low) {
		value = b.Low
	}
	return uint8(min(max(math.RoundToEven(float64(min(value, b.High)))+float64(b.Zero), 0), math.MaxUint8))
}
