// Package gif decodes GIF files as TensorFlow does.
//
// The picture is as large as its largest frame, whatever screen the header states. Each frame is drawn over the
// last, whatever its method of disposal. The file ends at the first frame that is damaged or cut short.
package gif

import (
	"bytes"
	"encoding/binary"
	"errors"
	"image"

	"github.com/kfrt/kfrt/internal/codec"
)

// File is a file whose blocks have been walked over.
type File struct {
	Frames, Width, Height int
	// first stands before the first frame.
	first cursor
}

// Open counts and measures the frames. [File.DropDamaged] may yet find that some have no valid pixels.
func Open(data []byte) (*File, error) {
	const flagsOffset, headerSize = 10, 13
	if !bytes.HasPrefix(data, []byte("GIF")) {
		return nil, errors.New("it lacks the signature")
	}
	f := &File{first: cursor{rest: data}}
	header := f.first.take(headerSize)
	f.first.palette = f.first.takePalette(header[flagsOffset])
	c := f.first
	frame, err := c.nextFrame()
	for ; err == nil; frame, err = c.nextFrame() {
		f.add(frame)
	}
	if f.Frames == 0 {
		return nil, err
	}
	return f, nil
}

func (f *File) add(frame frame) {
	f.Frames++
	f.Width = max(f.Width, frame.bounds.Dx())
	f.Height = max(f.Height, frame.bounds.Dy())
}

type frame struct {
	bounds       image.Rectangle
	isInterlaced bool
	palette      []byte
	// transparent is the index that leaves a pixel as it was, or -1.
	transparent int
	indexBits   int
	// data starts at the sub-blocks of compressed indices, which are known to be whole.
	data []byte
}

// cursor walks over a file.
type cursor struct {
	rest, palette []byte
	isTruncated   bool
}

// take returns the next n bytes, or zeros if the file lacks them.
func (c *cursor) take(n int) []byte {
	if n > len(c.rest) {
		c.rest, c.isTruncated = nil, true
		return make([]byte, n)
	}
	taken := c.rest[:n]
	c.rest = c.rest[n:]
	return taken
}

func (c *cursor) takeByte() int { return int(c.take(1)[0]) }

func (c *cursor) takePalette(flags byte) []byte {
	if flags&0x80 == 0 {
		return nil
	}
	return c.take(3 << (flags&7 + 1))
}

// takeSubBlocks returns the first of a chain of sub-blocks.
func (c *cursor) takeSubBlocks() []byte {
	first := c.take(c.takeByte())
	for block := first; len(block) > 0; {
		block = c.take(c.takeByte())
	}
	return first
}

func (c *cursor) nextFrame() (frame, error) {
	const extension, descriptor, graphicControl = 0x21, 0x2c, 0xf9
	var control []byte
	kind := c.takeByte()
	for ; kind == extension; kind = c.takeByte() {
		label := c.takeByte()
		fields := c.takeSubBlocks()
		if label == graphicControl && len(control) == 0 {
			control = fields
		}
	}
	if kind != descriptor && !c.isTruncated {
		return frame{}, errors.New("it has no frames")
	}
	fields := c.take(9)
	field := func(i int) int { return int(binary.LittleEndian.Uint16(fields[2*i:])) }
	f := frame{
		bounds:       image.Rect(0, 0, field(2), field(3)).Add(image.Pt(field(0), field(1))),
		isInterlaced: fields[8]&0x40 != 0,
		palette:      c.takePalette(fields[8]),
		transparent:  -1,
	}
	if f.palette == nil {
		f.palette = c.palette
	}
	if len(control) == 4 && control[0]&1 != 0 {
		f.transparent = int(control[3])
	}
	f.indexBits = c.takeByte()
	f.data = c.rest
	c.takeSubBlocks()
	switch {
	case c.isTruncated:
		return f, codec.ErrTruncated
	case f.bounds.Empty():
		return f, errors.New("a frame has no pixels")
	}
	return f, nil
}
