package jpeg

import (
	"slices"

	"github.com/kfrt/kfrt/internal/codec/jpeg/dsp"
)

// A progressive file that lacks its last scans would show its blocks. Smoothing estimates a block's missing low
// frequencies from the DC coefficients of the 5×5 blocks around it, after section K.8 of the standard and with
// libjpeg-turbo's weights.

// smoothedCoefficients counts the coefficients that can be estimated, in zigzag order.
const smoothedCoefficients = 10

// weights covers the 5×5 blocks, in 256ths.
type weights [5][5]int16

func (w weights) transposed() (t weights) {
	for y := range w {
		for x := range w {
			t[x][y] = w[y][x]
		}
	}
	return t
}

var (
	// weightsWithAC serves once some AC coefficient has been coded.
	weightsWithAC = func() []weights {
		slope := weights{2: {-7, 50, 0, -50, 7}}
		curve := weights{2: {-1, 13, -24, 13, -1}}
		twist := weights{{0, -1, 0, 1, 0}, {-1, 10, 0, -10, 1}, {}, {1, -10, 0, 10, -1}, {0, 1, 0, -1, 0}}
		return []weights{{}, slope, slope.transposed(), curve.transposed(), twist, curve}
	}()
	// weightsOfDCOnly serves before that, and blurs the DC coefficient too.
	weightsOfDCOnly = func() []weights {
		blur := weights{{-2, -6, -8, -6, -2}, {-6, 6, 42, 6, -6}, {-8, 42, 152, 42, -8}, {-6, 6, 42, 6, -6}, {-2, -6, -8, -6, -2}}
		slope := weights{{-1, -1, 0, 1, 1}, {-3, 13, 0, -13, 3}, {-3, 38, 0, -38, 3}, {-3, 13, 0, -13, 3}, {-1, -1, 0, 1, 1}}
		curve := weights{1: {0, 2, -5, 2, 0}, {1, 7, -14, 7, 1}, {0, 2, -5, 2, 0}}
		twist := weights{{-1, 0, 0, 0, 1}, {0, 9, 0, -9, 0}, {}, {0, -9, 0, 9, 0}, {1, 0, 0, 0, -1}}
		wave := weights{1: {0, 1, 0, -1, 0}, {0, 2, 0, -2, 0}, {0, 1, 0, -1, 0}}
		mixed := weights{1: {0, 1, -3, 1, 0}, 3: {0, -1, 3, -1, 0}}
		return []weights{
			blur, slope, slope.transposed(), curve.transposed(), twist, curve, wave, mixed, mixed.transposed(), wave.transposed(),
		}
	}()
)

// needsSmoothing tells whether some low frequency is incomplete, and every component has what an estimate takes.
func (d *decoder) needsSmoothing() bool {
	isIncomplete := false
	for i := range d.components {
		c := &d.components[i]
		if c.missingBits[0] == notCoded {
			return false
		}
		for k, missing := range c.missingBits {
			if c.quantizers[zigzag[k]] == 0 {
				return false
			}
			isIncomplete = isIncomplete || k > 0 && missing != 0
		}
	}
	return isIncomplete
}

// smooth fills dst with the blocks of row y from column left on, and adds the estimates.
func (d *decoder) smooth(dst []dsp.Block, c *component, y, left int) {
	missingBits := &c.missingBits
	if y/c.down > d.lastGoodBand && d.scans > 1 {
		missingBits = &c.missingBitsBefore
	}
	isDCOnly := slices.Max(missingBits[1:]) == notCoded
	allWeights := weightsWithAC
	if isDCOnly {
		allWeights = weightsOfDCOnly
	}
	rows := d.rowsAround(c, y)
	copy(dst, rows[2][left:])
	for i := range dst {
		var around [5][5]int32
		for x := range 5 {
			column := min(max(left+i+x-2, left), c.blocksAcross-1)
			for y, row := range rows {
				around[y][x] = int32(row[column][0])
			}
		}
		if isDCOnly {
			dst[i][0] = c.estimate(0, &allWeights[0], &around, notCoded)
		}
		for k := 1; k < len(allWeights); k++ {
			if missingBits[k] != 0 && dst[i][zigzag[k]] == 0 {
				dst[i][zigzag[k]] = c.estimate(k, &allWeights[k], &around, missingBits[k])
			}
		}
	}
}

// rowsAround returns five rows of blocks, repeating those at the edges. To find the edges, libjpeg-turbo takes
// every band to be as high as the current one.
func (d *decoder) rowsAround(c *component, y int) (rows [5][]dsp.Block) {
	band := y / c.down
	bandRows := min(c.down, c.blocksDown-band*c.down)
	above := band*bandRows + y%c.down
	below := d.bands*bandRows - 1 - above
	for i := range rows {
		rows[i] = c.blockRow(y + min(max(i-2, -above), below))
	}
	return rows
}

// estimate returns coefficient k, no larger than its missing bits could make it.
func (c *component) estimate(k int, w *weights, around *[5][5]int32, missingBits int8) int16 {
	var sum int32
	for y := range w {
		for x := range w {
			sum += int32(w[y][x]) * around[y][x]
		}
	}
	quantizer := int64(c.quantizers[zigzag[k]])
	magnitude := (int64(max(sum, -sum))*int64(c.quantizers[0]) + quantizer<<7) / (quantizer << 8)
	if missingBits > 0 {
		magnitude = min(magnitude, 1<<missingBits-1)
	}
	return int16(withSign(int32(magnitude), sum < 0))
}
