package imageops

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
)

// openBMP reads uncompressed bitmaps as TensorFlow does: 8 bits are a grey level, whatever the palette says,
// and 32 bits include alpha.
func openBMP(contents string) (imageFile, error) {
	const (
		startField, widthField, heightField, bitsField, headerSize = 10, 18, 22, 28, 32
	)
	if len(contents) < headerSize {
		return imageFile{}, errors.New("the header is cut short")
	}
	field := func(at int) int64 { return int64(int32(binary.LittleEndian.Uint32([]byte(contents[at : at+4])))) }
	start, width, height, channels := field(startField), field(widthField), field(heightField), int(uint16(field(bitsField)))/8
	if channels != 1 && channels != 3 && channels != 4 {
		return imageFile{}, errors.New("its pixels must have 8, 24 or 32 bits")
	}
	stride, rows := (width*int64(channels)+3)&^3, max(height, -height)
	if start < 0 || width <= 0 || rows == 0 || (int64(len(contents))-start)/stride < rows {
		return imageFile{}, fmt.Errorf("%d bytes do not hold %d by %d pixels", len(contents), rows, width)
	}
	if isBottomUp := height > 0; isBottomUp {
		start, stride = start+(rows-1)*stride, -stride
	}
	read := func(dst []pixel, x, y int) {
		row := contents[int(start)+y*int(stride)+x*channels:]
		for i := range dst {
			switch p := row[i*channels:]; channels {
			case 1:
				dst[i] = greyPixel(uint16(p[0]) * byteToWord)
			case 3:
				dst[i] = pixelOfBytes(p[2], p[1], p[0], math.MaxUint8)
			default:
				dst[i] = pixelOfBytes(p[2], p[1], p[0], p[3])
			}
		}
	}
	return imageFile{frames: 1, height: int(rows), width: int(width), channels: channels,
		decode: func(emit func(rowReader)) error {
			emit(read)
			return nil
		}}, nil
}
