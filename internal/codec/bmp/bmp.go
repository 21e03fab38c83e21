// Package bmp decodes uncompressed bitmaps as TensorFlow does: 8 bits are a grey level, whatever the palette
// says, and 32 bits include alpha.
package bmp

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/kfrt/kfrt/internal/codec"
)

// File is a file that is known to hold its pixels.
type File struct {
	Width, Height int
	// Channels is 1, 3 or 4.
	Channels int

	data []byte
	// top is where the top row starts. stride is negative if the rows are stored upwards.
	top, stride int
}

// Open reads the header.
func Open(data []byte) (*File, error) {
	const startField, widthField, heightField, bitsField, headerSize = 10, 18, 22, 28, 32
	if len(data) < headerSize {
		return nil, codec.ErrTruncated
	}
	field := func(at int) int64 { return int64(int32(binary.LittleEndian.Uint32(data[at:]))) }
	channels := int(binary.LittleEndian.Uint16(data[bitsField:])) / 8
	if channels != 1 && channels != 3 && channels != 4 {
		return nil, errors.New("its pixels must have 8, 24 or 32 bits")
	}
	start, width, height := field(startField), field(widthField), field(heightField)
	stride := (width*int64(channels) + 3) &^ 3
	rows := max(height, -height)
	if start < 0 || width <= 0 || rows == 0 || (int64(len(data))-start)/stride < rows {
		return nil, fmt.Errorf("%d bytes do not hold %d by %d pixels", len(data), rows, width)
	}
	if isBottomUp := height > 0; isBottomUp {
		start += (rows - 1) * stride
		stride = -stride
	}
	return &File{Width: int(width), Height: int(rows), Channels: channels, data: data, top: int(start), stride: int(stride)}, nil
}

// Decode fills dst with pixels of the file's own channels, or of 3 or 4.
func (f *File) Decode(call codec.Call, dst []byte, channels int) error {
	for y := range f.Height {
		if err := call.Context.Err(); err != nil {
			return err
		}
		row := f.data[f.top+y*f.stride:]
		for x := range f.Width {
			stored := row[x*f.Channels:][:f.Channels]
			pixel := [4]byte{stored[0], stored[0], stored[0], math.MaxUint8}
			if len(stored) >= 3 {
				pixel[0], pixel[1] = stored[2], stored[1]
			}
			if len(stored) == 4 {
				pixel[3] = stored[3]
			}
			dst = dst[copy(dst, pixel[:channels]):]
		}
	}
	return nil
}
