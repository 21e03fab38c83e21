package parseops

import (
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/kfrt/kfrt/status"
)

// span is a range of a record's bytes. The zero span stands for a feature that is absent: one that is present
// follows its key, and so never ends at 0.
type span struct{ start, end int }

// fieldReader walks over the fields of one protobuf message in a record. It works on the string itself, so
// that values need no copy.
type fieldReader struct {
	record string
	rest   span
	// isMalformed stays set once the reader has met bad bytes.
	isMalformed bool

	// The current field. body is its bytes, without a length.
	number   protowire.Number
	wireType protowire.Type
	body     span
}

func readFields(record string, message span) fieldReader {
	return fieldReader{record: record, rest: message}
}

// next moves to the next field, and reports whether there is one.
func (r *fieldReader) next() bool {
	if r.rest.start == r.rest.end {
		return false
	}
	r.number, r.wireType = protowire.DecodeTag(r.varint())
	start, size := r.rest.start, uint64(0)
	switch r.wireType {
	case protowire.BytesType:
		size = r.varint()
		start = r.rest.start
	case protowire.VarintType:
		r.varint()
	case protowire.Fixed32Type:
		size = 4
	case protowire.Fixed64Type:
		size = 8
	default:
		r.fail()
	}
	if r.isMalformed || r.number < protowire.MinValidNumber || size > uint64(r.rest.end-r.rest.start) {
		r.fail()
		return false
	}
	r.rest.start += int(size)
	r.body = span{start, r.rest.start}
	return true
}

// nextMessage moves to the next field that has this number and a length, skipping all others.
func (r *fieldReader) nextMessage(number protowire.Number) bool {
	for r.next() {
		if r.number == number && r.wireType == protowire.BytesType {
			return true
		}
	}
	return false
}

func (r *fieldReader) text() string { return r.record[r.body.start:r.body.end] }

func (r *fieldReader) varint() (value uint64) {
	for shift := 0; shift < 64 && r.rest.start < r.rest.end; shift += 7 {
		b := r.record[r.rest.start]
		r.rest.start++
		value |= uint64(b&0x7f) << shift
		if b < 0x80 {
			return value
		}
	}
	r.fail()
	return 0
}

func (r *fieldReader) fail() { r.isMalformed, r.rest.start = true, r.rest.end }

func (r *fieldReader) err() error {
	if r.isMalformed {
		return status.Errorf(status.InvalidArgument, "the protobuf encoding is malformed")
	}
	return nil
}

// shortField returns the body of the field at the start of within, if it has this number and fewer than 128 bytes.
func shortField(record string, within span, number protowire.Number) (body span, ok bool) {
	if within.end-within.start < 2 || record[within.start] != byte(number<<3)|byte(protowire.BytesType) {
		return within, false
	}
	size := int(record[within.start+1])
	body = span{within.start + 2, within.start + 2 + size}
	return body, size < 0x80 && body.end <= within.end
}
