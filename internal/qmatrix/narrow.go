package qmatrix

// Narrow is weights that meet float32 activations. They are unsigned levels of 4 or 8 bits, with a scale and a zero
// point for each block of depths of each column, and become floats only in registers or in the cache.
type Narrow struct {
	Bits, Depth, Cols int
	// BlockSize is even, or covers the depth.
	BlockSize int
	// levels holds one panel after another, and in each one depth after another. With 4 bits, two depths share bytes.
	levels []byte
	steps  []blockSteps
}

type blockSteps struct{ scales, zeros [PanelCols]float32 }

// EvenDepth is the depth up to which kernels read activations and write weights. Any extra activation must be 0.
func (n *Narrow) EvenDepth() int { return n.Depth + n.Depth%2 }

// Panels counts the panels.
func (n *Narrow) Panels() int { return ceilDiv(n.Cols, PanelCols) }

func (n *Narrow) panelBytes() int { return n.EvenDepth() * n.Bits * PanelCols / 8 }

func (n *Narrow) blocks() int { return ceilDiv(n.Depth, n.BlockSize) }

// Fill packs the weights into memory from allocate, which is zero.
func (n *Narrow) Fill(allocate func(bytes int) []byte, level func(row, col int) uint8, step func(block, col int) (scale, zero float32)) {
	require((n.Bits == 4 || n.Bits == 8) && n.Depth > 0 && (n.BlockSize%2 == 0 || n.BlockSize >= n.Depth))
	n.levels = allocate(n.Panels() * n.panelBytes())
	n.steps = make([]blockSteps, n.Panels()*n.blocks())
	for panel := range n.Panels() {
		first := panel * PanelCols
		cols := min(PanelCols, n.Cols-first)
		levels := n.levels[panel*n.panelBytes():]
		for row := range n.Depth {
			at, shift := n.place(row)
			for col := range cols {
				levels[at+col] |= level(row, first+col) << shift
			}
		}
		for block := range n.blocks() {
			steps := &n.steps[panel*n.blocks()+block]
			for col := range cols {
				steps.scales[col], steps.zeros[col] = step(block, first+col)
			}
		}
	}
}

// place returns where in a panel a row starts, and at which bit of its bytes.
func (n *Narrow) place(row int) (at, shift int) {
	if n.Bits == 4 {
		return row / 2 * PanelCols, row % 2 * 4
	}
	return row * PanelCols, 0
}

// sweep is the arguments of the routines that read a panel.
type sweep struct {
	levels             []byte
	steps              []blockSteps
	a, out             []float32
	pairs, blockPairs  int
	aStride, outStride int
}

// sweepVariants spaces the numbers of vectorSweep's variants.
const sweepVariants = TileRows + 1

func (n *Narrow) sweep(panel int, out []float32, outStride int) sweep {
	return sweep{
		levels: n.levels[panel*n.panelBytes():][:n.panelBytes()], steps: n.steps[panel*n.blocks():][:n.blocks()],
		pairs: n.EvenDepth() / 2, blockPairs: ceilDiv(min(n.BlockSize, n.Depth), 2), out: out, outStride: outStride,
	}
}

// row is the twin of the assembly's conversion.
func (n *Narrow) row(s *sweep, row int) (weights [PanelCols]float32) {
	steps := &s.steps[row/2/s.blockPairs]
	at, shift := n.place(row)
	for col := range weights {
		weights[col] = (float32(int(s.levels[at+col])>>shift&(1<<n.Bits-1)) - steps.zeros[col]) * steps.scales[col]
	}
	return weights
}

// Expand writes all the columns of a panel as floats.
func (k *Kernels) Expand(out []float32, outStride int, n *Narrow, panel int) {
	require(outStride >= PanelCols && len(out) >= (n.EvenDepth()-1)*outStride+PanelCols)
	s := n.sweep(panel, out, outStride)
	if k.isVector {
		vectorSweep(n.Bits*sweepVariants, &s)
		return
	}
	for row := range n.EvenDepth() {
		*(*[PanelCols]float32)(out[row*outStride:]) = n.row(&s, row)
	}
}

// MultiplyNarrow writes the product of up to [TileRows] dense rows with all the columns of a panel.
func (k *Kernels) MultiplyNarrow(out []float32, outStride int, a []float32, rows int, n *Narrow, panel int) {
	depth := n.EvenDepth()
	require(rows > 0 && rows <= TileRows && len(a) >= rows*depth && outStride >= PanelCols && len(out) >= (rows-1)*outStride+PanelCols)
	s := n.sweep(panel, out, outStride)
	if k.isVector {
		s.a = a
		s.aStride = depth
		vectorSweep(n.Bits*sweepVariants+rows, &s)
		return
	}
	var sums [TileRows][PanelCols]float32
	for row := range depth {
		for col, weight := range n.row(&s, row) {
			for i := range rows {
				sums[i][col] += a[i*depth+row] * weight
			}
		}
	}
	for i := range rows {
		copy(out[i*outStride:], sums[i][:])
	}
}
