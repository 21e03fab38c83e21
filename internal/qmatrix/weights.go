package qmatrix

import (
	"encoding/binary"
	"slices"
)

const (
	// PanelCols is how many columns of the weights are packed together.
	PanelCols = 16
	// StepDepth is how many depths a tile takes at once. It reads a tap's activations up to a multiple of that.
	StepDepth = 8
	stepBytes = StepDepth * PanelCols
	// MaxDepth is the deepest product whose sums cannot wrap, whatever the levels and the zero points.
	MaxDepth = 32 << 10
	// maxShortSum times 255 fits in 16 bits.
	maxShortSum = 128
)

// Layout describes row-major weights of Taps·Run rows. The activations that meet one tap's rows are neighbours.
type Layout struct{ Taps, Run, Cols int }

// FilterLayout returns the layout of a filter of shape [height, width, in, out]. Unless it is dilated along the
// width, a whole line of it is one tap.
func FilterLayout(shape []int, widthDilation int) Layout {
	if widthDilation == 1 {
		return Layout{shape[0], shape[1] * shape[2], shape[3]}
	}
	return Layout{shape[0] * shape[1], shape[2], shape[3]}
}

// Depth counts the rows.
func (l Layout) Depth() int { return l.Taps * l.Run }

// Steps counts the steps of one tap.
func (l Layout) Steps() int { return ceilDiv(l.Run, StepDepth) }

// Panels counts the panels.
func (l Layout) Panels() int { return ceilDiv(l.Cols, PanelCols) }

// PanelBytes returns the size of one packed panel.
func (l Layout) PanelBytes() int { return l.Taps * l.Steps() * stepBytes }

// eachStep visits the steps in order, with the first row of each and how many rows it has.
func (l Layout) eachStep(visit func(step, row, rows int)) {
	steps := l.Steps()
	for tap := range l.Taps {
		for step := range steps {
			visit(tap*steps+step, tap*l.Run+step*StepDepth, min(StepDepth, l.Run-step*StepDepth))
		}
	}
}

// quadRows lists the rows of a step whose products the form Quads adds in 16 bits. Pairs adds half of each.
var quadRows = [2][4]int{{0, 1, 4, 5}, {2, 3, 6, 7}}

// stepRows returns the rows of a step, with zeros for those that it lacks.
func stepRows[T any](weights, zeros []T, row, rows int) (step [StepDepth][]T) {
	for i := range step {
		step[i] = zeros
		if i < rows {
			step[i] = weights[(row+i)*len(zeros):][:len(zeros)]
		}
	}
	return step
}

// Weights is the right operand of a product, packed for one form.
type Weights struct {
	Layout
	Form Form
	// Data holds one panel after another, and in each one step after another. Within a step, a few depths of each
	// column are neighbours.
	Data []byte
	// Sums holds the sum of each column.
	Sums []int32
}

// group returns how many depths of a column are neighbours.
func (k *Kernels) group(form Form) int {
	if form == Words {
		return k.wordGroup
	}
	return 4
}

// Pack lays levels out in memory, which holds Panels·PanelBytes bytes, and notes their sums in sums.
func (k *Kernels) Pack(levels []int8, layout Layout, memory []byte, sums []int32) Weights {
	return k.pack(k.exactForm(levels, layout), levels, layout, memory, sums)
}

// Ones returns one column of ones, packed like w. Its product with a row is the row's sum.
func (k *Kernels) Ones(w *Weights) Weights {
	layout := Layout{w.Taps, w.Run, 1}
	return k.pack(w.Form, slices.Repeat([]int8{1}, layout.Depth()), layout, make([]byte, layout.PanelBytes()), make([]int32, 1))
}

func (k *Kernels) pack(form Form, levels []int8, layout Layout, memory []byte, sums []int32) Weights {
	w := Weights{Layout: layout, Form: form, Data: memory, Sums: sums}
	group := k.group(w.Form)
	panelBytes := layout.PanelBytes()
	if layout.Cols%PanelCols != 0 {
		clear(memory[(layout.Panels()-1)*panelBytes:])
	}
	clear(sums)
	zeros := make([]int8, layout.Cols)
	layout.eachStep(func(step, row, rows int) {
		from := stepRows(levels, zeros, row, rows)
		for depth := 0; depth < StepDepth; depth += 4 {
			packFour(memory[step*stepBytes+depth*PanelCols:], panelBytes, group, [4][]int8(from[depth:]), sums)
		}
	})
	return w
}

// packFour packs four rows into every panel.
func packFour(memory []byte, panelBytes, group int, rows [4][]int8, sums []int32) {
	for first := 0; first < len(sums); first += PanelCols {
		to := memory[first/PanelCols*panelBytes:][:4*PanelCols]
		sums := sums[first:min(first+PanelCols, len(sums))]
		a, b := rows[0][first:][:len(sums)], rows[1][first:][:len(sums)]
		c, d := rows[2][first:][:len(sums)], rows[3][first:][:len(sums)]
		for col := range sums {
			sums[col] += int32(a[col]) + int32(b[col]) + int32(c[col]) + int32(d[col])
			near := uint16(byte(a[col])) | uint16(byte(b[col]))<<8
			far := uint16(byte(c[col])) | uint16(byte(d[col]))<<8
			switch group {
			case 4:
				binary.LittleEndian.PutUint32(to[4*col:], uint32(near)|uint32(far)<<16)
			case 2:
				binary.LittleEndian.PutUint16(to[2*col:], near)
				binary.LittleEndian.PutUint16(to[2*PanelCols+2*col:], far)
			default:
				to[col], to[PanelCols+col] = byte(a[col]), byte(b[col])
				to[2*PanelCols+col], to[3*PanelCols+col] = byte(c[col]), byte(d[col])
			}
		}
	}
}

// exactForm returns the fastest form in which no sum of these weights can saturate.
func (k *Kernels) exactForm(levels []int8, layout Layout) Form {
	if len(k.forms) == 1 {
		return k.forms[0]
	}
	// Twice the larger of the positive and the negative sum is the sum of magnitudes plus the sum's magnitude.
	var quad, pair int32
	zeros := make([]int8, layout.Cols)
	layout.eachStep(func(_, row, rows int) {
		if pair > 2*maxShortSum {
			return
		}
		step := stepRows(levels, zeros, row, rows)
		for _, of := range quadRows {
			stepQuad, stepPair := largestSums(step[of[0]], step[of[1]], step[of[2]], step[of[3]])
			quad = max(quad, stepQuad)
			pair = max(pair, stepPair)
		}
	})
	switch {
	case quad <= 2*maxShortSum:
		return Quads
	case pair <= 2*maxShortSum:
		return Pairs
	}
	return Words
}

// largestSums returns twice the largest sum of one sign in any column of four rows, and in the first or last two.
// The second is exact only if the first is too large.
func largestSums(a, b, c, d []int8) (quad, pair int32) {
	abs := func(x int32) int32 { return (x ^ x>>31) - x>>31 }
	b, c, d = b[:len(a)], c[:len(a)], d[:len(a)]
	for i := range a {
		near := abs(int32(a[i])) + abs(int32(b[i]))
		far := abs(int32(c[i])) + abs(int32(d[i]))
		if near+far > maxShortSum {
			nearSum := int32(a[i]) + int32(b[i])
			farSum := int32(c[i]) + int32(d[i])
			quad = max(quad, near+far+abs(nearSum+farSum))
			pair = max(pair, near+abs(nearSum), far+abs(farSum))
		}
	}
	return quad, pair
}
