package jpeg

import (
	"errors"
	"fmt"
)

const (
	maxCodeLength = 16
	// lookupBits is the length of the codes that one look-up decodes.
	lookupBits = 10
)

var errBadHuffmanTable = errors.New("a Huffman table is malformed")

// code is a decoded symbol. Its halves are a run of zeros and the size in bits of the value that follows.
type code struct {
	// length is 0 in a look-up that failed, and total is length+size.
	total, length, run, size uint8
}

func newCode(symbol byte, length int) code {
	return code{total: uint8(length) + symbol&15, length: uint8(length), run: symbol >> 4, size: symbol & 15}
}

type huffmanTable struct {
	short [1 << lookupBits]code
	// For each length, limits holds the first value that is no code, and offsets leads from a code to its symbol.
	limits, offsets [maxCodeLength + 1]int32
	symbols         []byte
}

func newHuffmanTable(spec []byte, class int) (*huffmanTable, error) {
	t := &huffmanTable{symbols: spec[maxCodeLength:]}
	var next, index int32
	for length := 1; length <= maxCodeLength; length++ {
		count := int32(spec[length-1])
		if next+count >= 1<<length { // no code may be all ones
			return nil, errBadHuffmanTable
		}
		t.limits[length] = next + count
		t.offsets[length] = index - next
		for i, symbol := range t.symbols[index:][:count] {
			if class == classDC && symbol > 15 {
				return nil, errBadHuffmanTable
			}
			if spare := lookupBits - length; spare >= 0 {
				entries := t.short[(int(next)+i)<<spare:][:1<<spare]
				for j := range entries {
					entries[j] = newCode(symbol, length)
				}
			}
		}
		index += count
		next = (next + count) << 1
	}
	return t, nil
}

// long decodes the code at the top of bits that the look-up lacks. What is no code counts as symbol 0.
func (t *huffmanTable) long(bits uint64) code {
	for length := lookupBits + 1; length <= maxCodeLength; length++ {
		if value := int32(bits >> (64 - length)); value < t.limits[length] {
			return newCode(t.symbols[value+t.offsets[length]], length)
		}
	}
	return newCode(0, maxCodeLength+1)
}

// symbol reads a code. It fills the buffer exactly when libjpeg does, which decides what a file that is cut short gives.
func (r *reader) symbol(t *huffmanTable) code {
	const lookahead = 8
	if r.count < lookahead {
		r.fill()
	}
	c := t.short[r.bits>>(64-lookupBits)]
	if c.length != 0 && int(c.length) <= r.count {
		r.takeBuffered(int(c.length))
		return c
	}
	length := lookahead + 1
	if r.count < lookahead {
		length = 1
	}
	for value := r.take(length); length <= maxCodeLength; length++ {
		if value < t.limits[length] {
			return newCode(t.symbols[value+t.offsets[length]], length)
		}
		value = value<<1 | r.take(1)
	}
	return newCode(0, length)
}

// startHuffman picks the scan's way of decoding a block, and builds the tables for it.
func (d *decoder) startHuffman() error {
	s := &d.scan
	var classes []int
	switch {
	case !d.isProgressive && d.takesCutFile:
		s.decodeBlock, classes = (*decoder).cutSequentialBlock, []int{classDC, classAC}
	case !d.isProgressive:
		s.decodeBlock, classes = (*decoder).sequentialBlock, []int{classDC, classAC}
	case s.first == 0 && s.refines:
		s.decodeBlock = (*decoder).refineDC
	case s.first == 0:
		s.decodeBlock, classes = (*decoder).firstDC, []int{classDC}
	case s.refines:
		s.decodeBlock, classes = (*decoder).refineAC, []int{classAC}
	default:
		s.decodeBlock, classes = (*decoder).firstAC, []int{classAC}
	}
	for _, c := range s.components {
		for _, class := range classes {
			table, err := d.huffmanTable(class, int(c.slots[class]))
			if err != nil {
				return err
			}
			c.huffman[class] = table
		}
	}
	return nil
}

func (t *tables) huffmanTable(class, slot int) (_ *huffmanTable, err error) {
	if slot >= len(t.huffmanSpecs[class]) || t.huffmanSpecs[class][slot] == nil {
		return nil, fmt.Errorf("the Huffman table %d is not defined", slot)
	}
	if t.huffman[class][slot] == nil {
		t.huffman[class][slot], err = newHuffmanTable(t.huffmanSpecs[class][slot], class)
	}
	return t.huffman[class][slot], err
}
