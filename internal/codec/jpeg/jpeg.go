// Package jpeg decodes 8-bit JPEG files (ITU-T T.81): sequential or progressive, with Huffman or arithmetic
// coding. Its pixels are those of libjpeg-turbo as TensorFlow drives it.
//
// A picture is decoded in bands, each one row of minimum coded units (MCUs) high. An entropy decoder fills a
// band's blocks of coefficients, and the renderer turns them into pixels. A file with a single scan needs
// memory for one band only. One with several keeps every coefficient until the last scan has been read.
//
// Damaged entropy-coded data is no error: a bad code counts as zero, and blocks stay empty from an early marker
// to the next restart.
package jpeg

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	"math"
	"unsafe"

	"github.com/kfrt/kfrt/internal/codec"
	"github.com/kfrt/kfrt/internal/codec/jpeg/dsp"
	"github.com/kfrt/kfrt/internal/simd"
	"github.com/kfrt/kfrt/status"
)

// Options says how to decode a file.
type Options struct {
	// Channels is 1 for grey or 3 for RGB.
	Channels int
	// Ratio is 1, 2, 4 or 8, and divides the picture's size, rounding up.
	Ratio int
	// Window is the part to decode. It is not empty, and lies inside the picture as [File.Size] gives it.
	Window image.Rectangle
	// AccurateDCT selects the slower of the two inverse transforms.
	AccurateDCT bool
	// SmoothChroma interpolates subsampled components, whose samples are otherwise repeated.
	SmoothChroma bool
	// Recover takes a file that is cut short, and leaves what is missing grey or blurred.
	Recover bool
	// AcceptableFraction is the share of the rows that must be there without Recover. The others are black.
	AcceptableFraction float32
	// ISA selects the inner loops.
	ISA *simd.Table
}

// File is a file whose frame header has been read.
type File struct {
	Width, Height int
	// Components is 1 for grey, 3 for colour, and 4 for CMYK.
	Components int

	decoder decoder
}

type decoder struct {
	reader
	tables
	frame
	call codec.Call
	scan scan
	// scans counts the scans that have started.
	scans int
	// lastGoodBand is the last band that the last scan had data for.
	lastGoodBand int
	// takesCutFile is set if the file lacks its end, and the options ask for what there is of it.
	takesCutFile bool
}

// Open reads a file up to its frame header.
func Open(data []byte) (*File, error) {
	if len(data) < 2 || data[0] != 0xff || data[1] != markerSOI {
		return nil, errors.New("it lacks the start marker")
	}
	f := &File{decoder: decoder{reader: reader{data: data, pos: 2}, tables: defaultTables}}
	d := &f.decoder
	for d.components == nil {
		marker, err := d.readSegment()
		if err != nil {
			return nil, err
		}
		if marker == markerEOI {
			return nil, errors.New("it has no frame")
		}
	}
	f.Width, f.Height, f.Components = d.width, d.height, len(d.components)
	return f, nil
}

// Size returns the size of the picture at a ratio.
func (f *File) Size(ratio int) image.Point {
	return image.Pt(divideUp(f.Width, ratio), divideUp(f.Height, ratio))
}

// Decode fills dst with the pixels of the window. It may be called once.
func (f *File) Decode(call codec.Call, dst []byte, o Options) error {
	d := &f.decoder
	d.call = call
	d.recovers = o.Recover
	d.takesCutFile = (o.Recover || o.AcceptableFraction < 1) && !bytes.HasSuffix(d.data, []byte{0xff, markerEOI})
	if err := d.checkSupported(); err != nil {
		return err
	}
	found, err := d.nextScan()
	if err != nil {
		return err
	}
	if !found {
		return errors.New("it has no scan")
	}
	r, err := newRenderer(d, dst, o)
	if err != nil {
		return err
	}
	if d.isProgressive || len(d.scan.components) < len(d.components) {
		return d.decodeScans(r)
	}
	return d.decodeOnlyScan(r, o.AcceptableFraction)
}

// decodeOnlyScan renders each band as soon as it is read, and reads no further than the window needs.
func (d *decoder) decodeOnlyScan(r *renderer, acceptableFraction float32) error {
	if err := d.allocateBlocks(1); err != nil {
		return err
	}
	for band := 0; !r.isDone(); band++ {
		for i := range d.components {
			clear(d.components[i].blocks)
		}
		err := d.decodeBand(band)
		if errors.Is(err, codec.ErrTruncated) && r.fractionDone() >= acceptableFraction {
			clear(r.dst)
			return nil
		}
		if err != nil {
			return err
		}
		r.render(band)
	}
	if r.window.Max.Y < r.height {
		return nil
	}
	found, err := d.nextScan()
	if found {
		return errors.New("a scan follows the one that holds the whole picture")
	}
	return err
}

func (d *decoder) decodeScans(r *renderer) error {
	err := d.allocateBlocks(d.bands)
	if err != nil {
		return err
	}
	for i := range d.components {
		clear(d.components[i].blocks)
	}
	for more := true; more; {
		for band := 0; band < d.bands && !d.isScanAbandoned(); band++ {
			if err := d.decodeBand(band); err != nil {
				return err
			}
		}
		more, err = d.nextScan()
		if err != nil {
			return err
		}
	}
	if d.needsSmoothing() {
		r.smoothed, err = d.scratchBlocks(d.mcusAcross * d.maxAcross)
		if err != nil {
			return err
		}
	}
	for band := 0; !r.isDone(); band++ {
		if err := d.call.Context.Err(); err != nil {
			return err
		}
		r.render(band)
	}
	return nil
}

// allocateBlocks gives each component room for the coefficients of some bands.
func (d *decoder) allocateBlocks(bands int) (err error) {
	for i := range d.components {
		c := &d.components[i]
		c.storedRows = bands * c.down
		c.blocks, err = d.scratchBlocks(c.storedRows * c.stride)
		if err != nil {
			return err
		}
	}
	return nil
}

func (d *decoder) scratchBlocks(count int) ([]dsp.Block, error) {
	const size = int(unsafe.Sizeof(dsp.Block{}))
	if count > math.MaxInt/size {
		return nil, status.Errorf(status.ResourceExhausted, "%d blocks of coefficients exceed the address space", count)
	}
	memory, err := d.call.Scratch(count * size)
	if err != nil {
		return nil, err
	}
	return unsafe.Slice((*dsp.Block)(unsafe.Pointer(&memory[0])), count), nil
}

func (d *decoder) checkSupported() error {
	switch {
	case d.isLossless:
		return errors.New("lossless coding is not supported")
	case d.precision != 8:
		return fmt.Errorf("its samples have %d bits, and only 8 are supported", d.precision)
	case len(d.components) == 2 || len(d.components) > 4:
		return fmt.Errorf("it has %d components, and only 1, 3 or 4 are supported", len(d.components))
	}
	return nil
}

func divideUp(n, by int) int { return (n + by - 1) / by }
