package jpeg

import (
	"errors"
	"fmt"
	"slices"

	"github.com/kfrt/kfrt/internal/codec"
	"github.com/kfrt/kfrt/internal/codec/jpeg/dsp"
)

const maxMCUBlocks = 10

// scan is one pass over the blocks of some components.
type scan struct {
	components []*component
	mcuBlocks  int
	// first and last bound the coefficients that the scan codes, in zigzag order.
	first, last int
	// shift is the lowest bit that it codes. A refining scan adds that bit alone to what earlier ones gave.
	shift   int
	refines bool

	decodeBlock func(d *decoder, c *component, block *dsp.Block)
	// mcusToRestart counts down the restart interval, and restarts counts the intervals.
	mcusToRestart, restarts int
	// emptyBlocks is what is left of a progressive scan's run of blocks that have no new coefficients.
	emptyBlocks int
	arithmetic  *arithmeticDecoder
}

// startScan reads a scan's header, and prepares to decode its data.
func (d *decoder) startScan(body []byte) error {
	if d.components == nil {
		return errors.New("a scan comes before the frame")
	}
	if len(body) < 6 || len(body) != 4+2*int(body[0]) || body[0] > 4 {
		return errors.New("a scan header is malformed")
	}
	d.scans++
	d.scan = scan{last: 63, mcusToRestart: d.restartInterval, arithmetic: d.scan.arithmetic}
	for fields := range slices.Chunk(body[1:len(body)-3], 2) {
		if err := d.addToScan(fields[0], fields[1]); err != nil {
			return err
		}
	}
	if len(d.scan.components) == 1 {
		d.scan.mcuBlocks = 1
	}
	if d.scan.mcuBlocks > maxMCUBlocks {
		return fmt.Errorf("an MCU has %d blocks, more than %d", d.scan.mcuBlocks, maxMCUBlocks)
	}
	if d.isProgressive {
		if err := d.readProgression([3]byte(body[len(body)-3:])); err != nil {
			return err
		}
	}
	d.bits, d.count = 0, 0
	if d.isArithmetic {
		d.startArithmetic()
	} else if err := d.startHuffman(); err != nil {
		return err
	}
	d.resetPredictions()
	return nil
}

// addToScan takes the first component of that id that the scan lacks, since some files give several the same.
func (d *decoder) addToScan(id, slots byte) error {
	for i := range d.components {
		c := &d.components[i]
		if c.id != id || slices.Contains(d.scan.components, c) {
			continue
		}
		if c.quantizers == nil && int(c.quantizerSlot) < len(d.quantizers) {
			c.quantizers = d.quantizers[c.quantizerSlot]
		}
		if c.quantizers == nil {
			return fmt.Errorf("quantization table %d is not defined", c.quantizerSlot)
		}
		c.slots = [2]byte{slots >> 4, slots & 15}
		d.scan.components = append(d.scan.components, c)
		d.scan.mcuBlocks += c.across * c.down
		return nil
	}
	return fmt.Errorf("a scan names component %d, which the frame lacks", id)
}

func (d *decoder) readProgression(fields [3]byte) error {
	const maxShift = 13
	s := &d.scan
	s.first, s.last = int(fields[0]), int(fields[1])
	previousShift := int(fields[2] >> 4)
	s.shift = int(fields[2] & 15)
	s.refines = previousShift != 0
	isDC := s.first == 0 && s.last == 0
	isAC := s.first > 0 && s.first <= s.last && s.last < 64 && len(s.components) == 1
	if !isDC && !isAC || s.refines && s.shift != previousShift-1 || s.shift > maxShift {
		return fmt.Errorf("a progressive scan has coefficients %d to %d, and bits %d to %d", s.first, s.last, previousShift, s.shift)
	}
	for _, c := range s.components {
		if d.scans > 1 {
			c.missingBitsBefore = c.missingBits
		}
		for k := s.first; k <= s.last && k < len(c.missingBits); k++ {
			c.missingBits[k] = int8(s.shift)
		}
	}
	return nil
}

// resetPredictions starts a scan or a restart interval.
func (d *decoder) resetPredictions() {
	d.scan.emptyBlocks = 0
	for _, c := range d.scan.components {
		c.previousDC, c.dcContext = 0, 0
	}
	if d.isArithmetic {
		d.scan.arithmetic.reset(&d.reader)
	}
}

// isStarved tells whether blocks are skipped for lack of data. Arithmetic coding leaves out its last zeros on purpose.
func (d *decoder) isStarved() bool { return d.reader.isStarved() && !d.isArithmetic }

// isScanAbandoned tells whether the rest of the scan is skipped, which keeps a short file of many scans cheap.
func (d *decoder) isScanAbandoned() bool {
	return d.isStarved() && (d.restartInterval == 0 || d.marker >= markerSOF0 && !isRestart(d.marker))
}

// decodeBand adds the scan's data for one band to the coefficients.
func (d *decoder) decodeBand(band int) error {
	if err := d.call.Context.Err(); err != nil {
		return err
	}
	if len(d.scan.components) == 1 {
		d.decodeBlocks(band, d.scan.components[0])
	} else {
		d.decodeInterleaved(band)
	}
	if d.isTruncated {
		return codec.ErrTruncated
	}
	return nil
}

// decodeBlocks serves a scan of one component, whose MCU is one block whatever its sampling factors.
func (d *decoder) decodeBlocks(band int, c *component) {
	for y := band * c.down; y < min((band+1)*c.down, c.blocksDown); y++ {
		row := c.blockRow(y)[:c.blocksAcross]
		for x := range row {
			if d.startMCU(band) {
				d.scan.decodeBlock(d, c, &row[x])
			}
		}
	}
}

func (d *decoder) decodeInterleaved(band int) {
	// A place is one of the blocks of an MCU, with the row of blocks that it starts.
	type place struct {
		component *component
		row       []dsp.Block
	}
	places := make([]place, 0, maxMCUBlocks)
	for _, c := range d.scan.components {
		for i := range c.down * c.across {
			places = append(places, place{c, c.blockRow(band*c.down + i/c.across)[i%c.across:]})
		}
	}
	for x := range d.mcusAcross {
		if d.startMCU(band) {
			for i := range places {
				p := &places[i]
				d.scan.decodeBlock(d, p.component, &p.row[x*p.component.across])
			}
		}
	}
}

// startMCU passes a restart marker if one is due, and tells whether the MCU has data.
func (d *decoder) startMCU(band int) bool {
	s := &d.scan
	if !d.isStarved() {
		d.lastGoodBand = band
	}
	if d.restartInterval > 0 {
		if s.mcusToRestart == 0 {
			d.restart(s.restarts)
			d.resetPredictions()
			s.restarts++
			s.mcusToRestart = d.restartInterval
		}
		s.mcusToRestart--
	}
	if !d.isArithmetic {
		d.replayFrom = d.pos
	}
	return !d.isStarved()
}
