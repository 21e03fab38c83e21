package tensorjson

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"slices"
	"strings"
	"unicode/utf8"
)

const binaryKey = "b64"

// quoted takes the string that starts here, and returns it with its quotes and escapes.
func (s *Scanner) quoted() []byte {
	start := s.pos
	for end := start + 1; ; end++ {
		distance := bytes.IndexByte(s.data[end:], '"')
		if distance < 0 {
			s.failSyntax("Missing a closing quotation mark in string.")
			return nil
		}
		end += distance
		backslashes := end - start - len(bytes.TrimRight(s.data[start:end], `\`))
		if backslashes%2 == 0 {
			s.pos = end + 1
			return s.data[start:s.pos]
		}
	}
}

// Text reads a string. The result may lie in the scanner's data.
func (s *Scanner) Text() string {
	if s.next() != '"' {
		s.failType("string")
		return ""
	}
	start := s.pos
	literal := s.quoted()
	if s.err != nil {
		return ""
	}
	if !utf8.Valid(literal) {
		s.Failf(`JSON Parse error: the string at offset: %d is not UTF-8; send other bytes as {"b64": "..."}`, start)
		return ""
	}
	if !slices.ContainsFunc(literal, needsEscape) {
		return view(literal[1 : len(literal)-1])
	}
	var text string
	if err := json.Unmarshal(literal, &text); err != nil {
		s.Failf("JSON Parse error: %v at offset: %d", err, start)
	}
	return text
}

func needsEscape(c byte) bool { return c < ' ' || c == '\\' }

// IsBinary reports whether the next value is an object whose only member is a string under "b64".
func (s *Scanner) IsBinary() bool {
	ahead := *s
	if !ahead.take('{') || ahead.next() != '"' || !ahead.literal(`"`+binaryKey+`"`) || !ahead.take(':') || ahead.next() != '"' {
		return false
	}
	ahead.quoted()
	return ahead.take('}')
}

// Bytes reads a string, or {"b64": "..."} in either alphabet and with or without padding. The result is a copy,
// which a model may keep.
func (s *Scanner) Bytes() string {
	if !s.IsBinary() {
		return strings.Clone(s.Text())
	}
	var encoded string
	for range s.Members() {
		encoded = strings.TrimRight(s.Text(), "=\r\n")
	}
	encoding := base64.RawStdEncoding
	if strings.Contains(encoded, "-") || strings.Contains(encoded, "_") {
		encoding = base64.RawURLEncoding
	}
	decoded, err := encoding.DecodeString(encoded)
	if err != nil {
		s.Failf("Unable to base64 decode: %v", err)
	}
	return view(decoded)
}

// AppendString writes text as a JSON string. Bytes that are not UTF-8 become U+FFFD.
func AppendString(out []byte, text string) []byte {
	for i := range len(text) {
		if c := text[i]; needsEscape(c) || c == '"' || c == '<' || c >= utf8.RuneSelf {
			quoted, _ := json.Marshal(text) // It takes any string.
			return append(out, quoted...)
		}
	}
	out = append(out, '"')
	out = append(out, text...)
	return append(out, '"')
}

func appendBinary(out []byte, text string) []byte {
	out = append(out, `{"`+binaryKey+`":"`...)
	out = base64.StdEncoding.AppendEncode(out, []byte(text))
	return append(out, `"}`...)
}
