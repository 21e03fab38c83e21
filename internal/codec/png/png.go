// Package png decodes PNG files, with the pixels of libpng as TensorFlow drives it.
//
// Like libpng, it ignores an ancillary chunk that is damaged or out of place, and data beyond the last row.
// Samples stay as they are stored: the file's gamma counts only where colour becomes grey.
package png

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"slices"

	"github.com/kfrt/kfrt/internal/codec"
)

// Signature starts every file.
const Signature = "\x89PNG\r\n\x1a\n"

// The colour types.
const (
	grey      = 0
	rgb       = 2
	paletted  = 3
	greyAlpha = 4
	rgba      = 6
)

var colorTypes = map[byte]struct {
	samples int
	depths  []int
}{
	grey: {1, []int{1, 2, 4, 8, 16}}, paletted: {1, []int{1, 2, 4, 8}},
	greyAlpha: {2, []int{8, 16}}, rgb: {3, []int{8, 16}}, rgba: {4, []int{8, 16}},
}

// File is a file whose chunks have been read up to its pixels.
type File struct {
	Width, Height int
	// Channels is what the file holds. A palette counts as 3, or as 4 if it has transparency.
	Channels int
	// Depth is the bits of a stored sample.
	Depth int

	colorType    byte
	samples      int // in a stored pixel
	isInterlaced bool
	palette      []byte
	// transparency holds the alpha of palette entries, or the one colour that is transparent.
	transparency []byte
	// gamma is in hundred thousandths, and 0 if the file does not say.
	gamma             int
	hasGamma, hasCICP bool
	// significantBits is the most that a colour sample had before it was stored, and 0 if the file does not say.
	significantBits int
	// rest starts at the first chunk of pixel data.
	rest []byte
}

// Open reads the chunks before the pixels.
func Open(data []byte) (*File, error) {
	rest, ok := bytes.CutPrefix(data, []byte(Signature))
	if !ok {
		return nil, errors.New("it lacks the signature")
	}
	f := new(File)
	for {
		f.rest = rest
		c, err := takeChunk(&rest)
		switch {
		case err != nil:
		case c.name == "IHDR" && f.Width == 0:
			err = f.readHeader(c.body)
		case f.Width == 0 && !c.isAncillary():
			err = fmt.Errorf("chunk %s comes before the header", c.name)
		case c.name == "IDAT" && f.colorType == paletted && f.palette == nil:
			err = errors.New("it lacks its palette")
		case c.name == "IDAT":
			return f, nil
		case c.name == "PLTE":
			err = f.readPalette(c)
		case !c.isAncillary():
			err = fmt.Errorf("chunk %s is unknown or out of place", c.name)
		case c.isIntact && f.Width > 0:
			f.readAncillary(c)
		}
		if err != nil {
			return nil, err
		}
	}
}

type chunk struct {
	name     string
	body     []byte
	isIntact bool
}

func (c chunk) isAncillary() bool { return c.name[0] >= 'a' }

// takeChunk removes the first chunk from rest.
func takeChunk(rest *[]byte) (chunk, error) {
	const nameOffset, bodyOffset, framing = 4, 8, 12
	data := *rest
	if len(data) < framing || int64(binary.BigEndian.Uint32(data)) > int64(len(data)-framing) {
		return chunk{}, codec.ErrTruncated
	}
	end := bodyOffset + int(binary.BigEndian.Uint32(data))
	c := chunk{name: string(data[nameOffset:bodyOffset]), body: data[bodyOffset:end]}
	for _, letter := range data[nameOffset:bodyOffset] {
		if lower := letter | 0x20; lower < 'a' || lower > 'z' {
			return c, fmt.Errorf("a chunk has the name %q", c.name)
		}
	}
	c.isIntact = crc32.ChecksumIEEE(data[nameOffset:end]) == binary.BigEndian.Uint32(data[end:])
	if !c.isIntact && (c.name == "IHDR" || c.name == "IDAT") {
		return c, fmt.Errorf("chunk %s has a wrong checksum", c.name)
	}
	*rest = data[end+4:]
	return c, nil
}

func (f *File) readHeader(body []byte) error {
	if len(body) != 13 || body[10] != 0 || body[11] != 0 || body[12] > 1 {
		return errors.New("the header is malformed")
	}
	width, height := binary.BigEndian.Uint32(body), binary.BigEndian.Uint32(body[4:])
	if min(width, height) == 0 || max(width, height) > math.MaxInt32 {
		return fmt.Errorf("it is %d by %d pixels", height, width)
	}
	f.Width, f.Height = int(width), int(height)
	f.Depth = int(body[8])
	f.colorType = body[9]
	f.isInterlaced = body[12] == 1
	if !slices.Contains(colorTypes[f.colorType].depths, f.Depth) {
		return fmt.Errorf("colour type %d with %d bits does not exist", f.colorType, f.Depth)
	}
	f.samples = colorTypes[f.colorType].samples
	f.Channels = f.samples
	if f.colorType == paletted {
		f.Channels = 3
	}
	return nil
}

// readPalette also takes the palette that an RGB file may suggest, since later chunks are then out of place.
func (f *File) readPalette(c chunk) error {
	isValid := f.palette == nil && len(c.body) > 0 && len(c.body) <= 3*256 && len(c.body)%3 == 0
	if f.colorType == paletted && (!isValid || !c.isIntact) {
		return errors.New("the palette is damaged")
	}
	if isValid && f.Channels >= 3 && f.transparency == nil {
		f.palette = c.body[:min(len(c.body), 3<<f.Depth)]
	}
	return nil
}

func (f *File) readAncillary(c chunk) {
	const srgbGamma, maxIntent = 45455, 3
	if c.name == "tRNS" {
		f.readTransparency(c.body)
	}
	if f.palette != nil {
		return
	}
	switch {
	case c.name == "sRGB" && len(c.body) == 1 && c.body[0] <= maxIntent && (f.gamma == 0 || !f.hasCICP):
		f.gamma = srgbGamma
	case c.name == "gAMA" && len(c.body) == 4 && f.gamma == 0 && !f.hasGamma && c.body[0] < 0x80:
		f.gamma = int(binary.BigEndian.Uint32(c.body))
		f.hasGamma = true
	case c.name == "cICP" && len(c.body) == 4:
		f.hasCICP = true
	case c.name == "sBIT" && f.Depth == 16 && f.samples >= 3 && len(c.body) == f.samples && f.significantBits == 0:
		if slices.Min(c.body) > 0 && slices.Max(c.body) <= 16 {
			f.significantBits = int(slices.Max(c.body[:3]))
		}
	}
}

func (f *File) readTransparency(body []byte) {
	switch {
	case f.transparency != nil:
	case f.colorType == paletted && len(body) > 0 && 3*len(body) <= len(f.palette):
		f.transparency = body
		f.Channels = 4
	case (f.colorType == grey || f.colorType == rgb) && len(body) == 2*f.samples:
		f.transparency = body
	}
}
