package png

import (
	"encoding/binary"
	"math"
)

// pixel is red, green, blue and alpha. They have 16 bits if the file's samples do, and otherwise 8.
type pixel [4]uint16

// converter turns stored pixels into those that the caller wants.
type converter struct {
	file                  *File
	channels, sampleBytes int
	// grey is set if colour becomes grey.
	grey *greyWeigher
	// byIndex holds the converted pixels of a file that stores each as one sample of at most 8 bits.
	byIndex *[256][4]byte
}

func newConverter(f *File, channels, sampleBytes int) *converter {
	c := &converter{file: f, channels: channels, sampleBytes: sampleBytes}
	if channels < 3 && f.Channels >= 3 {
		c.grey = newGreyWeigher(f, sampleBytes)
	}
	if f.samples == 1 && f.Depth <= 8 {
		c.byIndex = new([256][4]byte)
		for index := range 1 << f.Depth {
			c.store(c.byIndex[index][:], f.pixelOfIndex(index))
		}
	}
	return c
}

// convert writes count pixels, step bytes apart.
func (c *converter) convert(dst []byte, step int, row []byte, count int) {
	f := c.file
	size := f.rowBytes(1)
	isAsStored := f.colorType != paletted && c.channels == f.samples && 8*c.sampleBytes == f.Depth
	switch {
	case isAsStored && step == size:
		copy(dst, row)
	case c.byIndex != nil:
		for x := range count {
			index := row[x*f.Depth/8] << (x * f.Depth & 7) >> (8 - f.Depth)
			for i, sample := range c.byIndex[index][:c.channels] {
				dst[x*step+i] = sample
			}
		}
	case f.Depth == 8 && f.samples >= 3 && c.channels == 3:
		for x := range count {
			*(*[3]byte)(dst[x*step:]) = [3]byte(row[x*size:])
		}
	default:
		for x := range count {
			c.store(dst[x*step:], f.pixelAt(row[x*size:]))
		}
	}
}

func (c *converter) store(dst []byte, p pixel) {
	if c.grey != nil {
		p[0] = c.grey.level(p)
	}
	if c.channels == 2 {
		p[1] = p[3]
	}
	for i, sample := range p[:c.channels] {
		switch {
		case c.sampleBytes == 2:
			binary.BigEndian.PutUint16(dst[2*i:], sample)
		case c.file.Depth == 16:
			dst[i] = byte(sample >> 8)
		default:
			dst[i] = byte(sample)
		}
	}
}

// largest is a sample with all its bits set. TensorFlow fills a missing alpha channel with it, also where
// samples of under 8 bits are then stretched and the alpha is not.
func (f *File) largest() uint16 { return uint16(1<<f.Depth - 1) }

// isKey tells whether the samples are those of the transparent colour.
func (f *File) isKey(samples []uint16) bool {
	for i, sample := range samples {
		if sample != binary.BigEndian.Uint16(f.transparency[2*i:])&f.largest() {
			return false
		}
	}
	return true
}

func (f *File) pixelOfIndex(index int) pixel {
	p := pixel{3: math.MaxUint8}
	if f.transparency == nil {
		p[3] = f.largest()
	}
	if f.colorType == grey {
		level := uint16(index) * (math.MaxUint8 / f.largest())
		if f.transparency != nil && f.isKey([]uint16{uint16(index)}) {
			p[3] = 0
		}
		return pixel{level, level, level, p[3]}
	}
	if 3*index < len(f.palette) {
		for i, sample := range f.palette[3*index:][:3] {
			p[i] = uint16(sample)
		}
	}
	if index < len(f.transparency) {
		p[3] = uint16(f.transparency[index])
	}
	return p
}

// pixelAt reads a pixel whose samples have 8 or 16 bits.
func (f *File) pixelAt(stored []byte) pixel {
	var p pixel
	for i := range f.samples {
		if f.Depth == 16 {
			p[i] = binary.BigEndian.Uint16(stored[2*i:])
		} else {
			p[i] = uint16(stored[i])
		}
	}
	alpha := f.largest()
	if f.colorType == greyAlpha || f.colorType == rgba {
		alpha = p[f.samples-1]
	} else if f.transparency != nil && f.isKey(p[:f.samples]) {
		alpha = 0
	}
	if f.samples < 3 {
		return pixel{p[0], p[0], p[0], alpha}
	}
	return pixel{p[0], p[1], p[2], alpha}
}
