package jpeg

import (
	"bytes"
	"encoding/binary"

	"github.com/kfrt/kfrt/internal/codec"
)

// reader reads a file's markers, and the bits between them.
//
// In entropy-coded data a byte 0xff is followed by a zero, and anything else after it is a marker, which ends
// the data. Bits that are read past that are zero.
type reader struct {
	data []byte
	pos  int
	// plain is the data up to the next 0xff, which can be read eight bytes at a time.
	plain []byte
	// bits holds the next count bits at its top. Below them are zeros, or the bits that follow.
	bits uint64
	// count is negative once bits have been read past a marker.
	count int
	// marker has been read and not yet dealt with. It is 0 if there is none.
	marker byte

	// recovers makes the end of the file stand for an end marker. Without it, reaching the end sets isTruncated.
	recovers, isTruncated bool
	// replayFrom is where the current MCU started: see atEnd.
	replayFrom int
}

func (r *reader) isStarved() bool { return r.count < 0 }

// take returns the next n bits, of at most 32.
func (r *reader) take(n int) int32 {
	if r.count < n {
		r.fill()
	}
	return r.takeBuffered(n)
}

func (r *reader) takeBuffered(n int) int32 {
	value := r.bits >> 32 >> uint(32-n)
	r.bits <<= uint(n) & 63
	r.count -= n
	return int32(value)
}

// takeSigned returns a coefficient or a difference of n bits, where a first bit of 0 means a negative one.
func (r *reader) takeSigned(n int) int32 {
	if r.count < n {
		r.fill()
	}
	value := signed(r.bits, uint8(n))
	r.takeBuffered(n)
	return value
}

// signed decodes the top n bits as takeSigned does.
func signed(bits uint64, n uint8) int32 {
	negative := ^(int64(bits) >> 63)
	magnitude := int64((bits ^ uint64(negative)) >> 1 >> ((63 - n) & 63))
	return int32(magnitude ^ negative - negative)
}

// fill reads whole bytes while they fit, or up to a marker.
func (r *reader) fill() {
	if r.marker != 0 {
		r.count = max(r.count, -1)
		return
	}
	r.readBytes((64 - r.count) >> 3)
}

func (r *reader) readBytes(n int) {
	if r.pos+8 <= len(r.plain) {
		r.bits |= binary.BigEndian.Uint64(r.plain[r.pos:]) >> uint(r.count)
		r.pos += n
		r.count += 8 * n
		return
	}
	for n > 0 && r.marker == 0 {
		end := r.pos
		for end < len(r.data) && r.data[end] == 0xff {
			end++
		}
		if end == len(r.data) {
			r.atEnd()
			continue
		}
		value := r.data[end]
		if end > r.pos {
			r.marker, value = value, 0xff
		}
		r.pos = end + 1
		if r.marker == 0 {
			r.bits |= uint64(value) << uint(56-r.count)
			r.count += 8
			n--
		}
	}
	if r.pos > len(r.plain) && r.marker == 0 {
		r.findPlain()
	}
}

func (r *reader) findPlain() {
	r.plain = r.data
	if i := bytes.IndexByte(r.data[r.pos:], 0xff); i >= 0 {
		r.plain = r.data[:r.pos+i]
	}
}

// atEnd deals with the end of the file inside entropy-coded data.
//
// When TensorFlow recovers, it reads the bytes of the unfinished MCU again, until some MCU starts with none left.
// That shows as a few blocks of noise before the grey.
func (r *reader) atEnd() {
	canReplay := r.recovers && r.replayFrom < r.pos && r.pos == len(r.data)
	if canReplay {
		r.pos = r.replayFrom
		r.findPlain()
		return
	}
	r.marker = markerEOI
	r.isTruncated = !r.recovers
}

// findMarker skips to the next marker, unless one is waiting.
func (r *reader) findMarker() {
	for r.marker == 0 {
		i := bytes.IndexByte(r.data[r.pos:], 0xff)
		if i < 0 || r.pos+i+1 == len(r.data) {
			r.marker = markerEOI
			r.isTruncated = !r.recovers
			return
		}
		r.pos += i + 1
		if r.data[r.pos] != 0xff {
			r.marker = r.data[r.pos]
			r.pos++
		}
	}
}

// takeSegment returns the next marker, and the bytes that its length covers if it has one.
func (r *reader) takeSegment() (marker byte, body []byte, err error) {
	r.findMarker()
	marker, r.marker = r.marker, 0
	if r.isTruncated {
		return 0, nil, codec.ErrTruncated
	}
	if marker < markerSOF0 || marker >= markerRST0 && marker <= markerEOI {
		return marker, nil, nil
	}
	rest := r.data[r.pos:]
	size := 2
	if len(rest) >= size {
		size = max(size, int(binary.BigEndian.Uint16(rest)))
	}
	switch {
	case size <= len(rest):
		r.pos += size
		return marker, rest[2:size], nil
	case r.recovers:
		return markerEOI, nil, nil
	}
	return 0, nil, codec.ErrTruncated
}

// restart drops the buffered bits and looks for the restart marker of that number. A marker that is due soon
// stays waiting, so that the intervals before it are empty, and one that is just past is skipped.
func (r *reader) restart(number int) {
	wasStarved := r.isStarved()
	r.bits, r.count = 0, 0
	for {
		r.findMarker()
		ahead := (int(r.marker) - markerRST0 - number) & 7
		switch {
		case r.marker < markerSOF0 || isRestart(r.marker) && ahead >= 6:
			r.marker = 0
		case isRestart(r.marker) && ahead != 1 && ahead != 2:
			r.marker = 0
			return
		default:
			if wasStarved {
				r.count = -1
			}
			return
		}
	}
}
