package jpeg

import (
	"encoding/binary"

	"github.com/kfrt/kfrt/internal/codec/jpeg/dsp"
)

// sixteenZeros is the run of the one symbol without a value that does not end a block.
const sixteenZeros = 15

// sequentialBlock decodes all of a block. Most of a photograph's time goes here, so the reader's state stays in
// registers, and the only branch that depends on the data is the end of the block.
func (d *decoder) sequentialBlock(c *component, block *dsp.Block) {
	const longestSymbol = maxCodeLength + 15
	bits, count := d.bits, d.count
	table, ac := c.huffman[classDC], c.huffman[classAC]
	for k := 0; k < 64; k++ {
		if pos := d.pos; pos <= len(d.plain)-8 {
			bits |= binary.BigEndian.Uint64(d.plain[pos:pos+8]) >> (uint(count) & 63)
			d.pos = pos + (63-count)>>3
			count |= 56
		} else if count < longestSymbol {
			d.bits, d.count = bits, count
			d.fill()
			bits, count = d.bits, d.count
		}
		symbol := table.short[bits>>(64-lookupBits)]
		if symbol.length == 0 {
			symbol = table.long(bits)
		}
		value := signed(bits<<(symbol.length&63), symbol.size)
		bits <<= symbol.total & 63
		count -= int(symbol.total)
		table = ac
		if symbol.size == 0 && k > 0 {
			if symbol.run != sixteenZeros {
				break
			}
			k += sixteenZeros
			continue
		}
		k += int(symbol.run)
		block[zigzag[k&127]&63] = int16(value)
	}
	d.bits, d.count = bits, count
	c.addPreviousDC(block)
}

// cutSequentialBlock is sequentialBlock for a file that is cut short. What TensorFlow makes of the end depends on how
// far libjpeg has read ahead, so this reads each byte when libjpeg does: earlier while much data is left.
func (d *decoder) cutSequentialBlock(c *component, block *dsp.Block) {
	const ampleBytesPerBlock, lowBits, topUpBytes = 512, 16, 6
	isAmple := d.restartInterval == 0 && len(d.data)-d.replayFrom >= ampleBytesPerBlock*d.scan.mcuBlocks
	topUp := func() {
		if isAmple && d.count <= lowBits && d.marker == 0 {
			d.readBytes(topUpBytes)
		}
	}
	for k := 0; k < 64; k++ {
		topUp()
		symbol := d.symbol(c.huffman[min(k, classAC)])
		if k > 0 && symbol.size == 0 && symbol.run != sixteenZeros {
			break
		}
		k += int(symbol.run)
		if symbol.size != 0 {
			topUp()
			block[zigzag[k]] = int16(d.takeSigned(int(symbol.size)))
		}
	}
	c.addPreviousDC(block)
}

func (c *component) addPreviousDC(block *dsp.Block) {
	c.previousDC += int32(block[0])
	block[0] = int16(c.previousDC)
}
