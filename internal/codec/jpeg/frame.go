package jpeg

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/kfrt/kfrt/internal/codec/jpeg/dsp"
)

// frame is the picture's size, components and way of coding.
type frame struct {
	width, height, precision                int
	isProgressive, isArithmetic, isLossless bool
	components                              []component
	// maxAcross and maxDown are the size of an MCU, in blocks of a component that is not subsampled.
	maxAcross, maxDown int
	mcusAcross, bands  int
}

// component is one channel of the picture, as coefficients.
type component struct {
	id, quantizerSlot byte
	// across and down are the sampling factors: the component's blocks in an MCU.
	across, down int
	// blocksAcross and blocksDown cover the picture. Whole MCUs can need more.
	blocksAcross, blocksDown int
	// quantizers is the table that was in the slot at the component's first scan.
	quantizers *[64]uint16

	// blocks holds storedRows rows of stride blocks.
	blocks             []dsp.Block
	storedRows, stride int

	// missingBits counts the low bits that progressive scans have yet to bring for the first coefficients, or is
	// notCoded. missingBitsBefore is the same before the component's last scan, but as in libjpeg
	// it is all zeros if that was the file's first.
	missingBits, missingBitsBefore [smoothedCoefficients]int8

	// The rest belongs to the current scan.
	slots      [2]byte
	huffman    [2]*huffmanTable
	previousDC int32
	// dcContext is where the arithmetic decoder's statistics of the next DC difference start.
	dcContext int
}

const notCoded = -1

func (c *component) blockRow(y int) []dsp.Block { return c.blocks[y%c.storedRows*c.stride:][:c.stride] }

func (f *frame) readFrame(marker byte, body []byte) error {
	const fixedSize, componentSize, maxFactor = 6, 3, 4
	if f.components != nil {
		return errors.New("it has a second frame")
	}
	if len(body) <= fixedSize || len(body) != fixedSize+componentSize*int(body[5]) {
		return errors.New("the frame header is malformed")
	}
	f.isProgressive = marker == markerSOF2 || marker == markerSOF10
	f.isArithmetic = marker == markerSOF9 || marker == markerSOF10
	f.isLossless = marker == markerSOF3
	f.precision = int(body[0])
	f.height = int(binary.BigEndian.Uint16(body[1:]))
	f.width = int(binary.BigEndian.Uint16(body[3:]))
	if min(f.width, f.height) == 0 {
		return fmt.Errorf("it is %d by %d pixels", f.height, f.width)
	}
	f.components = make([]component, body[5])
	for i := range f.components {
		fields := body[fixedSize+componentSize*i:]
		c := component{id: fields[0], across: int(fields[1] >> 4), down: int(fields[1] & 15), quantizerSlot: fields[2]}
		if min(c.across, c.down) < 1 || max(c.across, c.down) > maxFactor {
			return fmt.Errorf("a component has the sampling factors %d×%d", c.across, c.down)
		}
		for k := range c.missingBits {
			c.missingBits[k] = notCoded
		}
		f.maxAcross = max(f.maxAcross, c.across)
		f.maxDown = max(f.maxDown, c.down)
		f.components[i] = c
	}
	f.mcusAcross = divideUp(f.width, 8*f.maxAcross)
	f.bands = divideUp(f.height, 8*f.maxDown)
	for i := range f.components {
		c := &f.components[i]
		c.blocksAcross = divideUp(f.width*c.across, 8*f.maxAcross)
		c.blocksDown = divideUp(f.height*c.down, 8*f.maxDown)
		c.stride = f.mcusAcross * c.across
	}
	return nil
}
