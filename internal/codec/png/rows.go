package png

import (
	"compress/zlib"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/kfrt/kfrt/internal/codec"
	"github.com/kfrt/kfrt/status"
)

// pass is a grid of pixels that are stored together.
type pass struct{ left, top, across, down int }

var adam7 = []pass{{0, 0, 8, 8}, {4, 0, 8, 8}, {0, 4, 4, 8}, {2, 0, 4, 4}, {0, 2, 2, 4}, {1, 0, 2, 2}, {0, 1, 1, 2}}

// Decode fills dst with pixels of one to four channels: grey, grey and alpha, RGB or RGBA. A sample has
// sampleBytes of 1, or of 2 with the high byte first, which only a file of 16 bits can give.
func (f *File) Decode(call codec.Call, dst []byte, channels, sampleBytes int) error {
	if f.Width > math.MaxInt/64-1 {
		return status.Errorf(status.ResourceExhausted, "a row of %d pixels exceeds the address space", f.Width)
	}
	memory, err := call.Scratch(2 * (1 + f.rowBytes(f.Width)))
	if err != nil {
		return err
	}
	data := &pixelData{call: call, rest: f.rest}
	inflated, err := zlib.NewReader(data)
	if err != nil {
		return explain(err)
	}
	passes := adam7
	if !f.isInterlaced {
		passes = []pass{{across: 1, down: 1}}
	}
	converter := newConverter(f, channels, sampleBytes)
	pixelBytes := channels * sampleBytes
	for _, p := range passes {
		count := (f.Width - p.left + p.across - 1) / p.across
		clear(memory)
		size := 1 + f.rowBytes(count)
		row, above := memory[:size], memory[size:][:size]
		for y := p.top; y < f.Height && count > 0; y += p.down {
			if err := f.readRow(call, inflated, row, above); err != nil {
				return err
			}
			converter.convert(dst[(y*f.Width+p.left)*pixelBytes:], p.across*pixelBytes, row[1:], count)
			row, above = above, row
		}
	}
	// One more read checks the stream's checksum, unless there is data to spare.
	if n, err := inflated.Read(memory[:1]); n == 0 && err != nil && !errors.Is(err, io.EOF) {
		return explain(err)
	}
	return data.skipToEnd()
}

func (f *File) rowBytes(pixels int) int { return (pixels*f.samples*f.Depth + 7) / 8 }

func explain(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("its pixel data ends too early")
	}
	return err
}

// readRow reads a filter type and a row, and undoes the filter.
func (f *File) readRow(call codec.Call, inflated io.Reader, row, above []byte) error {
	const none, sub, up, average, paeth = 0, 1, 2, 3, 4
	if err := call.Context.Err(); err != nil {
		return err
	}
	if _, err := io.ReadFull(inflated, row); err != nil {
		return explain(err)
	}
	filter := row[0]
	row, above = row[1:], above[1:len(row)]
	distance := f.rowBytes(1)
	switch filter {
	case none:
	case sub:
		for i := distance; i < len(row); i++ {
			row[i] += row[i-distance]
		}
	case up:
		for i, b := range above {
			row[i] += b
		}
	case average:
		for i := range distance {
			row[i] += above[i] / 2
		}
		for i := distance; i < len(row); i++ {
			row[i] += byte((uint(row[i-distance]) + uint(above[i])) / 2)
		}
	case paeth:
		for i := range distance {
			row[i] += above[i]
		}
		for i := distance; i < len(row); i++ {
			row[i] += predictPaeth(int(row[i-distance]), int(above[i]), int(above[i-distance]))
		}
	default:
		return fmt.Errorf("a row has filter type %d", filter)
	}
	return nil
}

// predictPaeth returns the neighbour that is nearest to left+above-corner.
func predictPaeth(left, above, corner int) byte {
	abs := func(x int) int { return x ^ x>>31 - x>>31 }
	best, least := left, abs(above-corner)
	toAbove, toCorner := abs(left-corner), abs(left+above-2*corner)
	// Masks stand in for branches, which a photograph's noise would defeat.
	best ^= (best ^ above) & ((toAbove - least) >> 31)
	best ^= (best ^ corner) & ((toCorner - min(least, toAbove)) >> 31)
	return byte(best)
}

// pixelData reads the bodies of consecutive IDAT chunks as one stream.
type pixelData struct {
	call       codec.Call
	body, rest []byte
}

func (d *pixelData) Read(dst []byte) (int, error) {
	if err := d.call.Context.Err(); err != nil {
		return 0, err
	}
	for len(d.body) == 0 {
		rest := d.rest
		c, err := takeChunk(&rest)
		if err != nil {
			return 0, err
		}
		if c.name != "IDAT" {
			return 0, io.EOF
		}
		d.body, d.rest = c.body, rest
	}
	n := copy(dst, d.body)
	d.body = d.body[n:]
	return n, nil
}

func (d *pixelData) skipToEnd() error {
	for {
		c, err := takeChunk(&d.rest)
		switch {
		case err != nil || c.name == "IEND":
			return err
		case !c.isAncillary() && c.name != "IDAT" && c.name != "PLTE":
			return fmt.Errorf("chunk %s is unknown or out of place", c.name)
		}
	}
}
