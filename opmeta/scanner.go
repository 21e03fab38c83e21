package opmeta

import (
	"fmt"
	"strconv"
	"strings"
)

// scanner reads the tokens of a spec. It keeps its first error and then reads
// nothing more, so that a parser need check only once, at the end.
type scanner struct {
	rest string
	err  error
}

func (s *scanner) failf(format string, args ...any) {
	if s.err == nil {
		s.err = fmt.Errorf(format, args...)
	}
	s.rest = ""
}

func (s *scanner) unexpected(want string) {
	if s.rest == "" {
		s.failf("want %s at the end", want)
		return
	}
	s.failf("want %s before %q", want, s.rest)
}

func (s *scanner) skipSpace() {
	for s.rest != "" && (s.rest[0] == ' ' || s.rest[0] == '\t' || s.rest[0] == '\n') {
		s.rest = s.rest[1:]
	}
}

// accept consumes token if it comes next.
func (s *scanner) accept(token string) (ok bool) {
	s.skipSpace()
	s.rest, ok = strings.CutPrefix(s.rest, token)
	return ok
}

func (s *scanner) expect(token string) {
	if !s.accept(token) {
		s.unexpected(strconv.Quote(token))
	}
}

// finish reports the first error, or text left over.
func (s *scanner) finish() error {
	s.skipSpace()
	if s.rest != "" {
		s.failf("unexpected %q", s.rest)
	}
	return s.err
}

func (s *scanner) take(n int) string {
	token := s.rest[:n]
	s.rest = s.rest[n:]
	return token
}

// word reads an identifier.
func (s *scanner) word() string {
	s.skipSpace()
	n := 0
	for ; n < len(s.rest); n++ {
		c := s.rest[n]
		letter := 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || c == '_'
		digit := '0' <= c && c <= '9'
		if !letter && (!digit || n == 0) {
			break
		}
	}
	if n == 0 {
		s.unexpected("a name")
	}
	return s.take(n)
}

// literal reads up to the next separator.
func (s *scanner) literal() string {
	s.skipSpace()
	n := strings.IndexAny(s.rest, " ,]=")
	if n < 0 {
		n = len(s.rest)
	}
	return s.take(n)
}

func (s *scanner) integer() int64 {
	text := s.literal()
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		s.failf("%q is not an int", text)
	}
	return n
}

func (s *scanner) float() float32 {
	text := s.literal()
	f, err := strconv.ParseFloat(text, 32)
	if err != nil {
		s.failf("%q is not a float", text)
	}
	return float32(f)
}

func (s *scanner) boolean() bool {
	text := s.literal()
	b, err := strconv.ParseBool(text)
	if err != nil {
		s.failf("%q is not a bool", text)
	}
	return b
}

func (s *scanner) atQuote() bool {
	s.skipSpace()
	return s.rest != "" && (s.rest[0] == '\'' || s.rest[0] == '"')
}

// quoted reads a string in single or double quotes, with C's escapes.
func (s *scanner) quoted() string {
	if !s.atQuote() {
		s.unexpected("a quoted string")
		return ""
	}
	quote := s.take(1)
	var text []byte
	for !strings.HasPrefix(s.rest, quote) {
		c, multibyte, rest, err := strconv.UnquoteChar(s.rest, quote[0])
		if err != nil {
			s.failf("a string is unterminated or has a bad escape")
			return ""
		}
		s.rest = rest
		if multibyte {
			text = append(text, string(c)...)
		} else {
			text = append(text, byte(c))
		}
	}
	s.take(1)
	return string(text)
}

// braced reads a message in protobuf's text format, and returns what its braces enclose.
func (s *scanner) braced() string {
	s.expect("{")
	body := s.rest
	for depth := 1; s.rest != ""; {
		switch {
		case s.atQuote():
			s.quoted()
		case s.accept("{"):
			depth++
		case s.accept("}"):
			depth--
			if depth == 0 {
				return body[:len(body)-len(s.rest)-1]
			}
		case s.rest != "":
			s.take(1)
		}
	}
	s.unexpected(`"}"`)
	return ""
}

// sequence reads items with commas between them, up to and including end.
func sequence[T any](s *scanner, end string, item func() T) []T {
	var items []T
	for s.err == nil && !s.accept(end) {
		if len(items) > 0 {
			s.expect(",")
		}
		items = append(items, item())
	}
	return items
}
