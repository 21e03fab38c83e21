package stringops

import (
	"encoding/binary"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"

	"github.com/kfrt/kfrt/status"
)

// malformed is what a [runeDecoder] gives for bytes that are no character.
const malformed rune = -1

// runeDecoder reads the first character of a string that is not empty.
type runeDecoder func(s string) (r rune, size int)

// inputEncoding reads text. If littleEndian is set, a byte order mark may choose it.
type inputEncoding struct{ decode, littleEndian runeDecoder }

// begin returns the decoder for s, and the size of its byte order mark.
func (e inputEncoding) begin(s string) (decode runeDecoder, skipped int) {
	const byteOrderMark = 0xfeff
	if e.littleEndian != nil && s != "" {
		for _, decode := range [...]runeDecoder{e.decode, e.littleEndian} {
			if r, size := decode(s); r == byteOrderMark {
				return decode, size
			}
		}
	}
	return e.decode, 0
}

// foldName drops what does not matter in the name of an encoding.
func foldName(name string) string {
	return strings.NewReplacer("-", "", "_", "", " ", "").Replace(strings.ToLower(name))
}

func inputEncodingNamed(name string) (inputEncoding, error) {
	folded := foldName(name)
	switch folded {
	case "utf8":
		return inputEncoding{decode: decodeUTF8}, nil
	case "utf16":
		return inputEncoding{bigEndian.decodeUTF16, littleEndian.decodeUTF16}, nil
	case "utf16be", "utf16le":
		return inputEncoding{decode: byteOrder(folded == "utf16be").decodeUTF16}, nil
	case "utf32":
		return inputEncoding{bigEndian.decodeUTF32, littleEndian.decodeUTF32}, nil
	case "utf32be", "utf32le":
		return inputEncoding{decode: byteOrder(folded == "utf32be").decodeUTF32}, nil
	case "ascii", "usascii":
		return inputEncoding{decode: decodeASCII}, nil
	case "latin1":
		folded = "iso88591"
	}
	for _, encoding := range charmap.All {
		if table, ok := encoding.(*charmap.Charmap); ok && foldName(table.String()) == strings.Replace(folded, "cp125", "windows125", 1) {
			return inputEncoding{decode: func(s string) (rune, int) { return decodeByte(table, s[0]), 1 }}, nil
		}
	}
	return inputEncoding{}, status.Errorf(status.InvalidArgument, "input_encoding %q is not supported: it must be a form of UTF, or have one byte per character", name)
}

func decodeASCII(s string) (rune, int) {
	if s[0] >= utf8.RuneSelf {
		return malformed, 1
	}
	return rune(s[0]), 1
}

func decodeByte(table *charmap.Charmap, b byte) rune {
	const firstPrintable = 0xa0
	switch r := table.DecodeByte(b); {
	case r != utf8.RuneError:
		return r
	case b < firstPrintable: // a control character, which the table leaves out
		return rune(b)
	}
	return malformed
}

// decodeUTF8 takes a character that is cut short as one fault, as the Unicode standard recommends.
func decodeUTF8(s string) (rune, int) {
	r, size := utf8.DecodeRuneInString(s)
	if r != utf8.RuneError || size > 1 {
		return r, size
	}
	for size < len(s) && !utf8.FullRuneInString(s[:size+1]) {
		size++
	}
	return malformed, size
}

// repairUTF8 replaces each fault with U+FFFD.
func repairUTF8(s string) string {
	if utf8.ValidString(s) {
		return s
	}
	var repaired []byte
	for s != "" {
		r, size := decodeUTF8(s)
		repaired, s = utf8.AppendRune(repaired, r), s[size:]
	}
	return string(repaired)
}

type byteOrder bool

const bigEndian, littleEndian byteOrder = true, false

// unit reads all of s as one number.
func (o byteOrder) unit(s string) (value rune) {
	for i := range len(s) {
		if o == littleEndian {
			i = len(s) - 1 - i
		}
		value = value<<8 | rune(s[i])
	}
	return value
}

func (o byteOrder) decodeUTF16(s string) (rune, int) {
	const firstLowSurrogate = 0xdc00
	if len(s) < 2 {
		return malformed, len(s)
	}
	switch first := o.unit(s[:2]); {
	case !utf16.IsSurrogate(first):
		return first, 2
	case len(s) >= 4:
		if r := utf16.DecodeRune(first, o.unit(s[2:4])); r != utf8.RuneError {
			return r, 4
		}
	case first < firstLowSurrogate:
		return malformed, len(s)
	}
	return malformed, 2
}

func (o byteOrder) decodeUTF32(s string) (rune, int) {
	if len(s) < 4 || !utf8.ValidRune(o.unit(s[:4])) {
		return malformed, min(len(s), 4)
	}
	return o.unit(s[:4]), 4
}

// runeEncoder appends a character, or U+FFFD if r is none.
type runeEncoder func(dst []byte, r rune) []byte

func outputEncodingNamed(name string) runeEncoder {
	switch name {
	case "UTF-16-BE":
		return func(dst []byte, r rune) []byte {
			for _, unit := range utf16.AppendRune(make([]uint16, 0, 2), r) {
				dst = binary.BigEndian.AppendUint16(dst, unit)
			}
			return dst
		}
	case "UTF-32-BE":
		return func(dst []byte, r rune) []byte {
			if !utf8.ValidRune(r) {
				r = utf8.RuneError
			}
			return binary.BigEndian.AppendUint32(dst, uint32(r))
		}
	}
	return utf8.AppendRune
}
