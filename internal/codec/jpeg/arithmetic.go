package jpeg

import (
	"math/bits"

	"github.com/kfrt/kfrt/internal/codec/jpeg/dsp"
)

// bin is the adaptive estimate for one kind of binary decision.
type bin struct {
	state    uint8
	probable bool
}

// arithmeticDecoder is the QM coder of annex D of the standard, with the statistics of annexes F and G.
type arithmeticDecoder struct {
	reader *reader
	// offset is the coded number's distance from the start of the interval.
	interval, offset uint32
	dc               [16][64]bin
	ac               [16][256]bin
	// isLost is set by an impossible value, and skips the blocks up to the next restart.
	isLost bool
}

// Where the bins of a magnitude start, and how far those of its lower bits lie from the last of them.
const (
	dcMagnitudeBins     = 20
	lowACMagnitudeBins  = 189
	highACMagnitudeBins = 217
	toLowerBits         = 14
)

func (d *decoder) startArithmetic() {
	if d.scan.arithmetic == nil {
		d.scan.arithmetic = new(arithmeticDecoder)
	}
	d.scan.decodeBlock = (*decoder).arithmeticBlock
	d.replayFrom = len(d.data)
}

func (a *arithmeticDecoder) reset(r *reader) {
	*a = arithmeticDecoder{reader: r, interval: 1 << 16}
	a.offset = uint32(r.take(16))
}

func (a *arithmeticDecoder) decide(b *bin) bool {
	const half = 1 << 15
	estimate := &estimates[b.state]
	share := uint32(estimate.share)
	a.interval -= share
	isUpper := a.offset >= a.interval
	if !isUpper && a.interval >= half {
		return b.probable
	}
	// The more probable symbol has the lower part of the interval, unless that has become the smaller.
	isProbable := isUpper == (a.interval < share)
	if isUpper {
		a.offset -= a.interval
		a.interval = share
	}
	shift := bits.LeadingZeros16(uint16(a.interval))
	a.interval <<= shift
	a.offset = a.offset<<shift | uint32(a.reader.take(shift))
	if isProbable {
		b.state = estimate.afterMore
		return b.probable
	}
	decision := !b.probable
	b.state = estimate.afterLess
	b.probable = b.probable != estimate.swaps
	return decision
}

func (a *arithmeticDecoder) decideEvenly() bool { return a.decide(&bin{state: evenOdds}) }

// magnitude reads a number whose highest bit is top or above: that bit in unary, and then the lower ones.
func (a *arithmeticDecoder) magnitude(bins []bin, top int32) int32 {
	for ; a.decide(&bins[0]); bins = bins[1:] {
		top <<= 1
		if top == 1<<15 {
			a.isLost = true
			return 0
		}
	}
	value := top
	for bit := top >> 1; bit > 0; bit >>= 1 {
		if a.decide(&bins[toLowerBits]) {
			value |= bit
		}
	}
	return value
}

func withSign(value int32, isNegative bool) int32 {
	if isNegative {
		return -value
	}
	return value
}

func (d *decoder) arithmeticBlock(c *component, block *dsp.Block) {
	s, a := &d.scan, d.scan.arithmetic
	switch {
	case a.isLost:
	case s.refines && s.first == 0:
		if a.decideEvenly() {
			block[0] |= 1 << s.shift
		}
	case s.refines:
		d.refineArithmeticAC(c, block)
	default:
		if s.first == 0 {
			d.arithmeticDC(c, block)
		}
		d.arithmeticAC(c, block)
	}
}

func (d *decoder) arithmeticDC(c *component, block *dsp.Block) {
	a := d.scan.arithmetic
	bins := &a.dc[c.slots[classDC]]
	context := bins[c.dcContext:]
	c.dcContext = 0
	if a.decide(&context[0]) {
		isNegative := a.decide(&context[1])
		side := 0
		if isNegative {
			side = 1
		}
		var magnitude int32
		if a.decide(&context[2+side]) {
			magnitude = a.magnitude(bins[dcMagnitudeBins:], 1)
		}
		if a.isLost {
			return
		}
		// The next difference is conditioned on whether this one is about zero, small or large, and on its sign.
		bounds := d.conditioning[classDC][c.slots[classDC]]
		switch size := byte(bits.Len32(uint32(magnitude))); {
		case size > bounds>>4:
			c.dcContext = 12 + 4*side
		case size >= bounds&15:
			c.dcContext = 4 + 4*side
		}
		c.previousDC += withSign(magnitude+1, isNegative)
	}
	block[0] = int16(c.previousDC << d.scan.shift)
}

// arithmeticAC has three bins for each coefficient: the block ends before it, it is not zero, and it exceeds one.
func (d *decoder) arithmeticAC(c *component, block *dsp.Block) {
	s, a := &d.scan, d.scan.arithmetic
	bins := &a.ac[c.slots[classAC]]
	for k := max(s.first, 1); k <= s.last && !a.isLost && !a.decide(&bins[3*k-3]); k++ {
		for !a.decide(&bins[3*k-2]) {
			k++
			if k > s.last {
				a.isLost = true
				return
			}
		}
		isNegative := a.decideEvenly()
		var magnitude int32
		if a.decide(&bins[3*k-1]) {
			magnitude = 1
		}
		if magnitude == 1 && a.decide(&bins[3*k-1]) {
			start := highACMagnitudeBins
			if k <= int(d.conditioning[classAC][c.slots[classAC]]) {
				start = lowACMagnitudeBins
			}
			magnitude = a.magnitude(bins[start:], 2)
		}
		if !a.isLost {
			block[zigzag[k]] = int16(withSign(magnitude+1, isNegative) << s.shift)
		}
	}
}

func (d *decoder) refineArithmeticAC(c *component, block *dsp.Block) {
	s, a := &d.scan, d.scan.arithmetic
	bins := &a.ac[c.slots[classAC]]
	lastKnown := s.last
	for lastKnown > 0 && block[zigzag[lastKnown]] == 0 {
		lastKnown--
	}
	for k := s.first; k <= s.last && (k <= lastKnown || !a.decide(&bins[3*k-3])); k++ {
		for block[zigzag[k]] == 0 && !a.decide(&bins[3*k-2]) {
			k++
			if k > s.last {
				a.isLost = true
				return
			}
		}
		coefficient := &block[zigzag[k]]
		if *coefficient == 0 {
			*coefficient = int16(withSign(1<<s.shift, a.decideEvenly()))
		} else if a.decide(&bins[3*k-1]) {
			*coefficient += int16(withSign(1<<s.shift, *coefficient < 0))
		}
	}
}
