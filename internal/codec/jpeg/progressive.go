package jpeg

import "github.com/kfrt/kfrt/internal/codec/jpeg/dsp"

// These decode the four kinds of progressive scans with Huffman codes (annex G of the standard).

func (d *decoder) firstDC(c *component, block *dsp.Block) {
	symbol := d.symbol(c.huffman[classDC])
	c.previousDC += d.takeSigned(int(symbol.size))
	block[0] = int16(c.previousDC << d.scan.shift)
}

func (d *decoder) refineDC(_ *component, block *dsp.Block) {
	block[0] |= int16(d.take(1) << d.scan.shift)
}

func (d *decoder) firstAC(c *component, block *dsp.Block) {
	s := &d.scan
	for k := s.first; k <= s.last && s.emptyBlocks == 0; k++ {
		symbol := d.symbol(c.huffman[classAC])
		k += int(symbol.run)
		if symbol.size != 0 {
			block[zigzag[k&127]&63] = int16(d.takeSigned(int(symbol.size)) << s.shift)
		} else if symbol.run != sixteenZeros {
			d.readEmptyBlocks(symbol)
		}
	}
	s.emptyBlocks = max(s.emptyBlocks-1, 0)
}

// readEmptyBlocks reads the length of a run of blocks that starts with the rest of the current one.
func (d *decoder) readEmptyBlocks(symbol code) {
	d.scan.emptyBlocks = 1<<symbol.run + int(d.take(int(symbol.run)))
}

func (d *decoder) refineAC(c *component, block *dsp.Block) {
	s := &d.scan
	k := s.first
	for ; k <= s.last && s.emptyBlocks == 0; k++ {
		symbol := d.symbol(c.huffman[classAC])
		switch {
		case symbol.size != 0:
			value := int16(2*d.take(1)-1) << s.shift
			k = d.refineUntilZero(block, k, int(symbol.run))
			block[zigzag[k&127]&63] = value
		case symbol.run == sixteenZeros:
			k = d.refineUntilZero(block, k, sixteenZeros)
		default:
			d.readEmptyBlocks(symbol)
			k--
		}
	}
	if s.emptyBlocks > 0 {
		d.refineUntilZero(block, k, len(block))
		s.emptyBlocks--
	}
}

// refineUntilZero passes a run of zeros from coefficient k on, and returns the index of the next zero. Each
// coefficient on the way that is not zero gets its next bit.
func (d *decoder) refineUntilZero(block *dsp.Block, k, run int) int {
	bit := int16(1) << d.scan.shift
	for last := d.scan.last; k <= last; k++ {
		coefficient := &block[zigzag[k&127]&63]
		if *coefficient == 0 {
			if run == 0 {
				break
			}
			run--
			continue
		}
		if d.count < 1 {
			d.fill()
		}
		step := bit &^ *coefficient & -int16(d.takeBuffered(1))
		sign := *coefficient >> 15
		*coefficient += step ^ sign - sign
	}
	return k
}
