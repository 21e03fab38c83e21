package gif

import (
	"compress/lzw"
	"fmt"
	"io"

	"github.com/kfrt/kfrt/internal/codec"
)

const channels = 3

// DropDamaged decompresses an animation, and ends it before the first frame that fails. The first frame stays,
// for Decode to report on.
func (f *File) DropDamaged(call codec.Call) error {
	if f.Frames == 1 {
		return nil
	}
	rows, err := newRowReader(call, f.Width)
	if err != nil {
		return err
	}
	whole := File{first: f.first}
	c := f.first
	for i := range f.Frames {
		frame, err := c.nextFrame()
		if err == nil && i > 0 {
			err = rows.each(frame, func(int, []byte) error { return nil })
		}
		if err != nil {
			break
		}
		whole.add(frame)
	}
	*f = whole
	return call.Context.Err()
}

// Decode fills dst with the first frames, as many as it has room for, in RGB.
func (f *File) Decode(call codec.Call, dst []byte) error {
	rows, err := newRowReader(call, f.Width)
	if err != nil {
		return err
	}
	size := f.Height * f.Width * channels
	clear(dst[:size])
	c := f.first
	for ; len(dst) > 0; dst = dst[size:] {
		canvas := dst[:size]
		frame, err := c.nextFrame()
		if err == nil {
			err = rows.each(frame, func(y int, indices []byte) error { return f.drawRow(canvas, &frame, y, indices) })
		}
		if err != nil {
			return err
		}
		copy(dst[size:], canvas)
	}
	return nil
}

func (f *File) drawRow(canvas []byte, frame *frame, y int, indices []byte) error {
	left, top := frame.bounds.Min.X, frame.bounds.Min.Y
	if top+y >= f.Height || left >= f.Width {
		return nil
	}
	dst := canvas[((top+y)*f.Width+left)*channels:]
	for x, index := range indices[:min(len(indices), f.Width-left)] {
		if int(index) == frame.transparent {
			continue
		}
		if int(index)*channels >= len(frame.palette) {
			return fmt.Errorf("a pixel has colour %d, in a palette of %d", index, len(frame.palette)/channels)
		}
		*(*[channels]byte)(dst[x*channels:]) = [channels]byte(frame.palette[int(index)*channels:])
	}
	return nil
}

// rowReader decompresses frames.
type rowReader struct {
	call    codec.Call
	indices []byte
	blocks  subBlocks
	lzw     lzw.Reader
}

func newRowReader(call codec.Call, width int) (*rowReader, error) {
	indices, err := call.Scratch(width)
	return &rowReader{call: call, indices: indices}, err
}

// each calls use with the indices of every row, in the order of storage.
func (r *rowReader) each(frame frame, use func(y int, indices []byte) error) error {
	type pass struct{ top, step int }
	passes := []pass{{0, 1}}
	if frame.isInterlaced {
		passes = []pass{{0, 8}, {4, 8}, {2, 4}, {1, 2}}
	}
	r.blocks = subBlocks{rest: frame.data}
	r.lzw.Reset(&r.blocks, lzw.LSB, frame.indexBits)
	indices := r.indices[:frame.bounds.Dx()]
	for _, p := range passes {
		for y := p.top; y < frame.bounds.Dy(); y += p.step {
			if err := r.call.Context.Err(); err != nil {
				return err
			}
			if _, err := io.ReadFull(&r.lzw, indices); err != nil {
				return fmt.Errorf("a frame's pixels are damaged: %w", err)
			}
			if err := use(y, indices); err != nil {
				return err
			}
		}
	}
	return nil
}

// subBlocks reads a chain of sub-blocks as one stream.
type subBlocks struct {
	rest []byte
	// left counts the bytes up to the next length.
	left byte
}

func (s *subBlocks) ReadByte() (byte, error) {
	if s.left == 0 {
		if s.rest[0] == 0 {
			return 0, io.EOF
		}
		s.left = s.rest[0]
		s.rest = s.rest[1:]
	}
	value := s.rest[0]
	s.rest = s.rest[1:]
	s.left--
	return value, nil
}

func (s *subBlocks) Read(dst []byte) (n int, err error) {
	for ; n < len(dst); n++ {
		dst[n], err = s.ReadByte()
		if err != nil {
			break
		}
	}
	return n, err
}
