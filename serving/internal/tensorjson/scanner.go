// Package tensorjson reads JSON straight into tensors, and writes tensors as JSON, with no tree of values between.
//
// It speaks the dialect of model servers: NaN, Infinity and -Infinity are numbers, and {"b64": "..."} is a
// string of any bytes. A protocol walks its request with a [Scanner], and hands each tensor's part to a [Builder].
package tensorjson

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"iter"
	"math/bits"
	"unsafe"

	"github.com/kfrt/kfrt/status"
)

// MaxDepth bounds how deeply arrays and objects nest.
const MaxDepth = 64

// Kind is the type of a JSON value.
type Kind string

// The kinds, under the names that errors give them.
const (
	Invalid Kind = "Invalid"
	Null    Kind = "Null"
	Bool    Kind = "Bool"
	Number  Kind = "Number"
	String  Kind = "String"
	Array   Kind = "Array"
	Object  Kind = "Object"
)

// Scanner reads one JSON text from front to back. After its first error every read does nothing and every loop
// ends, so a caller need only look at [Scanner.Err] before it uses what it has read.
type Scanner struct {
	data       []byte
	pos, depth int
	err        error
}

// NewScanner returns a scanner of data, which must never change: some of the strings that it returns lie there.
func NewScanner(data []byte) *Scanner {
	s := &Scanner{data: data}
	s.literal("\uFEFF")
	if s.next(); s.pos == len(data) {
		s.Failf("JSON Parse error: The document is empty")
	}
	return s
}

// Err returns the first error.
func (s *Scanner) Err() error { return s.err }

// Fail ends the scan with err, unless that is nil or the scan has failed already.
func (s *Scanner) Fail(err error) {
	if s.err == nil && err != nil {
		s.err = err
		s.pos = len(s.data)
	}
}

// Failf is Fail with an InvalidArgument error.
func (s *Scanner) Failf(format string, args ...any) {
	if s.err == nil {
		s.Fail(status.Errorf(status.InvalidArgument, format, args...))
	}
}

func (s *Scanner) failSyntax(problem string) {
	found := "the end of the text"
	if s.pos < len(s.data) {
		found = fmt.Sprintf("%.16q", view(s.data[s.pos:]))
	}
	s.Failf("JSON Parse error: %s at offset: %d, before %s", problem, s.pos, found)
}

// failType blames the next value, or its syntax if it is not one.
func (s *Scanner) failType(expected string) {
	kind := s.Peek()
	start := s.pos
	s.Skip()
	s.Failf("JSON Value: %.60s Type: %s is not of expected type: %s", view(s.data[start:s.pos]), kind, expected)
}

// End checks that nothing follows, and returns the first error.
func (s *Scanner) End() error {
	if s.next(); s.pos < len(s.data) {
		s.failSyntax("The document root must not be followed by other values.")
	}
	return s.err
}

// next passes over white space, and returns the byte after it without taking it, or 0 at the end.
func (s *Scanner) next() byte {
	for ; s.pos < len(s.data); s.pos++ {
		if c := s.data[s.pos]; c > ' ' || c != ' ' && c != '\n' && c != '\t' && c != '\r' {
			return c
		}
	}
	return 0
}

// take takes c if it comes next.
func (s *Scanner) take(c byte) bool {
	if s.next() != c {
		return false
	}
	s.pos++
	return true
}

func (s *Scanner) literal(text string) bool {
	if !bytes.HasPrefix(s.data[s.pos:], []byte(text)) {
		return false
	}
	s.pos += len(text)
	return true
}

// Peek returns the kind of the next value.
func (s *Scanner) Peek() Kind {
	switch s.next() {
	case '{':
		return Object
	case '[':
		return Array
	case '"':
		return String
	case 't', 'f':
		return Bool
	case 'n':
		return Null
	case '-', '0', '1', '2', '3', '4', '5', '6', '7', '8', '9', 'N', 'I':
		return Number
	}
	return Invalid
}

// open enters an array or an object, and reports whether anything is in it.
func (s *Scanner) open(opening, closing byte, what string) bool {
	if !s.take(opening) {
		s.failType(what)
		return false
	}
	if s.depth == MaxDepth {
		s.Failf("JSON Parse error: arrays and objects nest more than %d deep at offset: %d", MaxDepth, s.pos)
		return false
	}
	if s.take(closing) {
		return false
	}
	s.depth++
	return true
}

// more reports whether another element or member follows. If none does, it leaves the array or object.
func (s *Scanner) more(closing byte) bool {
	if s.take(',') {
		return true
	}
	s.depth--
	if !s.take(closing) {
		s.failSyntax("Missing a comma or '" + string(closing) + "'")
	}
	return false
}

// Elements ranges over the indices of an array. The loop's body must read each element.
func (s *Scanner) Elements() iter.Seq[int] {
	return func(yield func(int) bool) {
		more := s.open('[', ']', "array")
		for i := 0; more && yield(i); i++ {
			more = s.more(']')
		}
	}
}

// Members ranges over the keys of an object. The loop's body must read each value. A member whose value is
// null counts as absent.
func (s *Scanner) Members() iter.Seq[string] {
	return func(yield func(string) bool) {
		for more := s.open('{', '}', "object"); more; more = s.more('}') {
			key := s.key()
			if s.err != nil {
				return
			}
			if s.next() == 'n' {
				s.Skip()
			} else if !yield(key) {
				return
			}
		}
	}
}

func (s *Scanner) key() string {
	if s.next() != '"' {
		s.failSyntax("Missing a name for object member.")
	}
	key := s.Text()
	if !s.take(':') {
		s.failSyntax("Missing a colon after a name of object member.")
	}
	return key
}

// Bool reads true or false.
func (s *Scanner) Bool() bool {
	s.next()
	if s.literal("true") {
		return true
	}
	if !s.literal("false") {
		s.failType("bool")
	}
	return false
}

// Skip checks and passes over one value.
func (s *Scanner) Skip() {
	switch s.Peek() {
	case Object:
		for range s.Members() {
			s.Skip()
		}
	case Array:
		for range s.Elements() {
			s.Skip()
		}
	case String:
		s.Text()
	default:
		if s.literal("true") || s.literal("false") || s.literal("null") {
			return
		}
		if _, isNumber := s.number(); !isNumber {
			s.failSyntax("Invalid value.")
		}
	}
}

// Defer passes over one value quickly, and returns a scanner of it. That is for a tensor, whose dtype may follow
// from a later member. The value's syntax is checked only as that scanner reads it.
func (s *Scanner) Defer() *Scanner {
	first := s.next()
	start := s.pos
	if first == '[' || first == '{' {
		s.passBrackets()
	} else {
		s.Skip()
	}
	return &Scanner{data: s.data[:s.pos], pos: start, depth: s.depth, err: s.err}
}

func (s *Scanner) passBrackets() {
	for depth := 0; s.err == nil; {
		s.pos = passNumbers(s.data, s.pos)
		if s.pos == len(s.data) {
			s.failSyntax("Missing a closing bracket")
			return
		}
		switch s.data[s.pos] {
		case '"':
			s.quoted()
			continue
		case '[', '{':
			depth++
		case ']', '}':
			depth--
		}
		s.pos++
		if depth == 0 {
			return
		}
	}
}

// passNumbers moves on, eight bytes at a time, but never past a quote or a bracket. Brackets have bit 6 set;
// digits, signs, points, commas and white space do not.
func passNumbers(data []byte, pos int) int {
	const ones = 0x0101010101010101
	for ; pos+8 <= len(data); pos += 8 {
		word := binary.LittleEndian.Uint64(data[pos:])
		zeroAtQuotes := word ^ '"'*ones
		stops := (word<<1 | (zeroAtQuotes-ones)&^zeroAtQuotes) & (0x80 * ones)
		if stops != 0 {
			return pos + bits.TrailingZeros64(stops)/8
		}
	}
	return pos
}

// view returns bytes that never change as a string, without a copy.
func view(data []byte) string { return unsafe.String(unsafe.SliceData(data), len(data)) }
