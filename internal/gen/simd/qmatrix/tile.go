package main

import (
	"fmt"

	"github.com/kfrt/kfrt/internal/gen/simd/machine"
)

// The sizes of package qmatrix's Row and Columns, which its tests hold.
const (
	rowBytes     = 24
	columnsBytes = 4 * 4 * panelCols
)

// form is one way of multiplying.
type form struct {
	// name is that of its constant in package qmatrix, and way that of the other constant in its variants' numbers.
	name, way string
	// activationBytes is the size of an element of A.
	activationBytes int
	step            func(*tile)
}

// The ways.
const plainWay, splitWay, wideWay = "plain", "split", "wide"

var forms = map[machine.ISA][]form{
	machine.AVX2: {
		{"Quads", plainWay, 1, (*tile).quads}, {"Pairs", plainWay, 1, (*tile).pairs}, {"Words", plainWay, 2, (*tile).wordPairs},
		{"Bytes", plainWay, 1, (*tile).dots},
		{"Quads", splitWay, 1, nil}, {"Pairs", splitWay, 1, nil},
		{"Quads", wideWay, 1, (*tile).wideQuads}, {"Pairs", wideWay, 1, (*tile).widePairs}, {"Words", wideWay, 2, (*tile).wideWords},
		{"Bytes", wideWay, 1, (*tile).wideDots},
	},
	machine.NEON: {{"Bytes", plainWay, 1, (*tile).signedDots}, {"Words", plainWay, 2, (*tile).wordLanes}},
}

func tiles(m *machine.Machine) string {
	f := family{m: m, name: "vectorTile", goType: "Tile"}
	for _, form := range forms[m.ISA] {
		most := tileRows
		if form.way == splitWay {
			most = splitRows
		}
		for rows := 1; rows <= most; rows++ {
			variant := fmt.Sprintf("%sTiles + int(%s)*TileRows + %d", form.way, form.name, rows)
			f.add(variant, fmt.Sprintf("%s%s%d", form.way, form.name, rows), func(args arguments) {
				(&tile{arguments: args, form: form, rows: rows, width: panelCols / m.Lanes}).generate()
			})
		}
	}
	return f.source()
}

// tile generates the products of a few rows of A with one panel after another, whose sums stay in registers.
type tile struct {
	arguments
	form
	rows, width int
	sums        machine.Vec
	// constant is what a form keeps in a register, and lanes holds the rows of A on NEON.
	constant, lanes machine.Vec
	// The frame holds the current rows and columns, and how many elements of the output come before them.
	table, columns, rowOffset, offset   machine.Mem
	b, prefetch, prefetchStep, position machine.Reg
	starts                              []machine.Reg
}

func (t *tile) row(i int) machine.Vec { return t.sums[i*t.width : (i+1)*t.width] }

func (t *tile) generate() {
	if t.ByLane {
		t.lanes = t.Vec(t.rows)
	}
	t.sums = t.Vec(t.rows * t.width)
	t.table = t.local(t.field("Rows"))
	t.rowOffset = t.local(machine.Imm(0))
	t.columns = t.Local(8)
	t.offset = t.Local(8)
	t.prefetch = t.load("B")
	t.AddInt(t.prefetch, t.prefetch, t.field("Prefetch"))
	t.repeat(t.field("count"), func() {
		t.b = t.load("B")
		t.set(t.columns, t.field("Columns"))
		t.set(t.offset, t.rowOffset)
		t.findRows()
		t.repeat(t.length("Columns"), func() {
			t.Scope(t.start)
			t.Scope(t.accumulate)
			t.Scope(t.finish)
			t.increase(t.columns, machine.Imm(columnsBytes))
			t.increase(t.offset, machine.Imm(panelCols))
		})
		t.increase(t.table, machine.Imm(t.rows*rowBytes))
		elements := t.load("Stride")
		t.MulInt(elements, elements, machine.Imm(t.rows))
		t.increase(t.rowOffset, elements)
	})
}

func rowField(table machine.Reg, row int, name string) machine.Mem {
	return machine.Field(table, "Row", name).Plus(row * rowBytes)
}

func (t *tile) findRows() {
	table := t.LoadInt(t.table)
	for i := range t.rows {
		start := t.LoadInt(rowField(table, i, "Offset"))
		t.ShiftLeft(start, start, machine.Imm(t.activationBytes-1))
		t.AddInt(start, start, t.field("A"))
		t.starts = append(t.starts, start)
	}
	t.FreeReg(table)
}

// start sets the sums to what the zero points contribute.
func (t *tile) start() {
	table := t.LoadInt(t.table)
	columns := t.LoadInt(t.columns)
	factor := t.Vec(1)
	byColumn := t.Load(t.width, machine.Field(columns, "Columns", "NegatedSums"))
	for i := range t.rows {
		t.Move(factor, machine.Splat(rowField(table, i, "Zero")))
		if t.isSigned() {
			t.SubBits(factor, factor, machine.Bits(128)) // as the activations are
		}
		t.MulBits(t.row(i), byColumn, factor)
	}
	t.If(t.load("ZeroPoints"), machine.NotEqual, machine.Imm(0), func() {
		for i := range t.rows {
			t.Move(factor, machine.Splat(rowField(table, i, "Sum")))
			t.MulBits(byColumn, factor, machine.Field(columns, "Columns", "NegatedZeros"))
			t.AddBits(t.row(i), t.row(i), byColumn)
		}
	})
}

// isSigned reports whether the activations are moved down by 128.
func (t *tile) isSigned() bool { return t.name == "Bytes" && t.ISA == machine.NEON }

func (t *tile) accumulate() {
	if t.way == splitWay {
		t.accumulateSplit()
		return
	}
	switch {
	case t.isSigned():
		t.constant = t.Load(1, machine.Bits(0x80808080))
	case t.name == "Quads" || t.name == "Pairs":
		t.constant = t.Load(1, machine.Word(1))
	}
	sumTaps := func() { t.eachTap(t.sumTap) }
	if t.way == wideWay {
		t.widely(sumTaps)
	} else {
		sumTaps()
	}
}

// eachTap moves to the start of each tap, and visits it with its count of steps.
func (t *tile) eachTap(visit func(steps machine.Reg)) {
	tap := t.load("Taps")
	t.prefetchStep = t.load("PrefetchStep")
	t.Repeat(t.LoadInt(t.length("Taps")), func() {
		t.position = t.LoadInt(machine.At(tap, 0))
		t.AddInt(tap, tap, machine.Imm(8))
		visit(t.load("Steps"))
	})
}

func (t *tile) sumTap(steps machine.Reg) {
	inOrder := func() { t.loop(steps, func() { t.step(t) }) }
	if t.rows > 1 || t.ISA != machine.AVX2 || t.way != plainWay {
		inOrder()
		return
	}
	done := t.Label("summed")
	// With the halves first, a jump would lead to a PCALIGN, on which Go's assembler hangs.
	t.If(steps, machine.Less, machine.Imm(minHalvedSteps), func() {
		inOrder()
		t.Jump(done)
	})
	t.Scope(func() { t.halves(steps) })
	t.Mark(done)
}

func (t *tile) loop(steps machine.Reg, step func()) {
	loop := t.Label("step")
	t.MarkAligned(loop)
	t.Scope(step)
	t.Prefetch(machine.At(t.prefetch, 0), machine.L2)
	t.AddInt(t.prefetch, t.prefetch, t.prefetchStep)
	t.advance()
	t.CountDown(steps, loop)
}

// minHalvedSteps leaves out shallow weights, which tend to be in a cache.
const minHalvedSteps = 384 / stepDepth

// halves reads the two halves of a tap's weights at once, because one row waits for memory, and a core fetches two
// streams faster than one.
func (t *tile) halves(steps machine.Reg) {
	other := *t
	other.b, other.position = t.Reg(), t.Reg()
	t.ShiftRight(steps, steps, 1)
	t.MulInt(other.b, steps, machine.Imm(stepDepth*panelCols))
	t.AddInt(other.b, other.b, t.b)
	t.MulInt(other.position, steps, machine.Imm(stepDepth))
	t.AddInt(other.position, other.position, t.position)
	t.Repeat(steps, func() {
		for _, half := range []*tile{t, &other} {
			t.Scope(func() { t.step(half) })
			half.advance()
		}
	})
	t.Set(steps, t.field("Steps"))
	t.AndInt(steps, steps, machine.Imm(1))
	t.If(steps, machine.Greater, machine.Imm(0), func() {
		t.Scope(func() { t.step(&other) })
		other.advance()
	})
	t.Set(t.b, other.b)
}

func (t *tile) advance() {
	t.AddInt(t.b, t.b, machine.Imm(stepDepth*panelCols))
	t.AddInt(t.position, t.position, machine.Imm(stepDepth))
}

// activation is the address of a row's element at a depth within the step.
func (t *tile) activation(row, depth int) machine.Mem {
	return machine.At(t.starts[row], depth*t.activationBytes).Indexed(t.position, t.activationBytes)
}

// weights is the address of the weights from a depth within the step on.
func (t *tile) weights(depth int) machine.Mem { return machine.At(t.b, depth*panelCols) }

// quads adds four products in 16 bits before it widens them, which takes three multiplications for 64 products.
func (t *tile) quads() {
	near := t.Load(2, t.weights(0))
	far := t.Load(1, t.weights(4)) // No register is left for the other half.
	first := t.Vec(2)
	second := t.Vec(2)
	for i := range t.rows {
		t.Move(first.At(1), machine.Splat(t.activation(i, 0)))
		t.Move(second.At(1), machine.Splat(t.activation(i, 4)))
		t.DotBytePairs(first, first.At(1), near)
		t.DotBytePairs(second.At(0), second.At(1), far)
		t.DotBytePairs(second.At(1), second.At(1), t.Nth(t.weights(4), 1))
		t.AddWords(first, first, second)
		t.DotPairs(first, first, t.constant)
		t.AddBits(t.row(i), t.row(i), first)
	}
}

// pairs widens the sum of every two products.
func (t *tile) pairs() {
	weights := t.Vec(2)
	products := t.Vec(2)
	for depth := 0; depth < stepDepth; depth += 4 {
		t.Move(weights, t.weights(depth))
		for i := range t.rows {
			t.Move(products.At(1), machine.Splat(t.activation(i, depth)))
			t.DotBytePairs(products, products.At(1), weights)
			t.DotPairs(products, products, t.constant)
			t.AddBits(t.row(i), t.row(i), products)
		}
	}
}

// wordPairs widens the weights, and multiplies words.
func (t *tile) wordPairs() {
	weights := t.Vec(2)
	products := t.Vec(2)
	for depth := 0; depth < stepDepth; depth += 2 {
		t.LoadSignedBytes(weights, t.weights(depth))
		for i := range t.rows {
			t.Move(products.At(1), machine.Splat(t.activation(i, depth)))
			t.DotPairs(products, products.At(1), weights)
			t.AddBits(t.row(i), t.row(i), products)
		}
	}
}

// dots uses AVX-VNNI.
func (t *tile) dots() {
	for depth := 0; depth < stepDepth; depth += 4 {
		weights := t.Load(2, t.weights(depth))
		activations := t.Vec(1)
		for i := range t.rows {
			t.Move(activations, machine.Splat(t.activation(i, depth)))
			t.DotBytes(t.row(i), activations, weights)
		}
	}
}

// signedDots moves the activations down by 128, since both factors of NEON's dot product have one signedness.
func (t *tile) signedDots() {
	for i := range t.rows {
		t.LoadHalf(t.lanes.At(i), t.activation(i, 0))
	}
	t.Xor(t.lanes, t.lanes, t.constant)
	for lane := range stepDepth / 4 {
		weights := t.Load(t.width, t.weights(4*lane))
		for i := range t.rows {
			t.DotBytesLane(t.row(i), weights, t.lanes.At(i), lane)
		}
	}
}

// wordLanes widens the weights of one depth at a time.
func (t *tile) wordLanes() {
	for i := range t.rows {
		t.Move(t.lanes.At(i), t.activation(i, 0))
	}
	weights := t.Vec(t.width / 2)
	for depth := range stepDepth {
		t.LoadSignedBytes(weights, t.weights(depth))
		for i := range t.rows {
			t.MulAddWordsLane(t.row(i), weights, t.lanes.At(i), depth)
		}
	}
}

// eachRow visits the tile's rows in a slice that is laid out like the output.
func (t *tile) eachRow(slice string, elementBytes int, visit func(at machine.Mem, sums machine.Vec)) {
	pointer := t.load(slice)
	elements := t.LoadInt(t.offset)
	for i := range t.rows {
		if i == 1 {
			t.Set(elements, t.field("Stride"))
		}
		t.Address(pointer, machine.At(pointer, 0).Indexed(elements, elementBytes))
		visit(machine.At(pointer, 0), t.row(i))
	}
}

func (t *tile) finish() {
	done := t.Label("stored")
	t.ifAny("Sums", func() {
		t.eachRow("Sums", 4, t.Store)
		t.Jump(done)
	})
	t.Scope(t.rescale)
	t.addResidual()
	t.ifAny("Levels", func() {
		t.storeLevels(t.sums, func() { t.eachRow("Levels", 1, t.StoreSaturated) })
		t.Jump(done)
	})
	t.Clamp(t.sums, machine.Splat(t.field("Low")), machine.Splat(t.field("High")))
	t.eachRow("Floats", 4, t.Store)
	t.Mark(done)
}

func (t *tile) rescale() {
	table := t.LoadInt(t.table)
	columns := t.LoadInt(t.columns)
	scales := t.Load(t.width, machine.Field(columns, "Columns", "Scales"))
	t.ToFloat(t.sums, t.sums)
	for i := range t.rows {
		t.Mul(t.row(i), t.row(i), machine.Splat(rowField(table, i, "Scale")))
		t.MulAdd(t.row(i), t.row(i), scales, machine.Field(columns, "Columns", "Biases"))
	}
}

func (t *tile) addResidual() {
	t.ifAny("FloatResidual", func() {
		scale := t.Load(1, machine.Splat(t.field("ResidualScale")))
		t.eachRow("FloatResidual", 4, func(at machine.Mem, sums machine.Vec) { t.MulAdd(sums, scale, at, sums) })
	})
	t.ifAny("LevelResidual", func() {
		scale := t.Load(1, machine.Splat(t.field("ResidualScale")))
		residual := t.Vec(t.width)
		t.eachRow("LevelResidual", 1, func(at machine.Mem, sums machine.Vec) {
			t.LoadNarrow(machine.Uint8, residual, at)
			t.ToFloat(residual, residual)
			t.MulAdd(sums, residual, scale, sums)
		})
	})
}
