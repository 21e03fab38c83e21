package savedmodel

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"math/bits"

	"github.com/golang/snappy"
)

// A checkpoint's index is a LevelDB table: blocks of sorted keys and values, a block
// that lists those blocks, and a footer that points to the list. The footer has no checksum, and
// LevelDB's own readers allocate whatever size it states, so this one checks each before use.

const (
	tableMagic   = 0xdb4775248b80fb57
	footerBytes  = 48
	trailerBytes = 5 // after each block: its compression, and a checksum
	// maxGrowth bounds how many times larger a block may become by decompression, and again by
	// spelling out the prefixes that its keys share. No writer reaches it.
	maxGrowth = 32
)

var errMalformedBlock = errors.New("a block is malformed")

// extendChecksum adds data to a CRC-32C.
func extendChecksum(sum uint32, data []byte) uint32 {
	return crc32.Update(sum, crc32.MakeTable(crc32.Castagnoli), data)
}

// maskChecksum gives a CRC the form in which files store it.
func maskChecksum(sum uint32) uint32 { return bits.RotateLeft32(sum, -15) + 0xa282ead8 }

// readTable returns all the keys and values of a table.
func readTable(table []byte) (map[string][]byte, error) {
	if len(table) < footerBytes || binary.LittleEndian.Uint64(table[len(table)-8:]) != tableMagic {
		return nil, errors.New("it is cut short, or is no index")
	}
	var handles [4]uint64 // the offset and size of the metadata block, and of the list of blocks
	if _, ok := readVarints(table[len(table)-footerBytes:], handles[:]); !ok {
		return nil, errors.New("its footer is malformed")
	}
	rows := make(map[string][]byte)
	addRow := func(key, value []byte) error {
		rows[string(key)] = value
		return nil
	}
	var end uint64
	addBlock := func(_, handle []byte) error {
		var place [2]uint64
		if _, ok := readVarints(handle, place[:]); !ok || place[0] < end {
			return errMalformedBlock
		}
		end = place[0] + place[1]
		return readBlock(table, place[0], place[1], addRow)
	}
	return rows, readBlock(table, handles[2], handles[3], addBlock)
}

// blockAt returns a block's verified, uncompressed contents.
func blockAt(table []byte, offset, size uint64) ([]byte, error) {
	room := uint64(len(table) - trailerBytes)
	if offset > room || size > room-offset {
		return nil, errors.New("a block lies outside the file")
	}
	block, trailer := table[offset:offset+size], table[offset+size:]
	if maskChecksum(extendChecksum(0, table[offset:offset+size+1])) != binary.LittleEndian.Uint32(trailer[1:]) {
		return nil, errors.New("a block's checksum does not match")
	}
	if compressed := trailer[0] != 0; !compressed {
		return block, nil
	}
	if n, err := snappy.DecodedLen(block); err != nil || n/maxGrowth > len(block) {
		return nil, errMalformedBlock
	}
	return snappy.Decode(nil, block)
}

func readBlock(table []byte, offset, storedSize uint64, visit func(key, value []byte) error) error {
	block, err := blockAt(table, offset, storedSize)
	if err != nil {
		return err
	}
	size := uint64(len(block))
	if size < 4 {
		return errMalformedBlock
	}
	// The block ends with a list of offsets for binary search, and then the length of that list.
	listBytes := 4*uint64(binary.LittleEndian.Uint32(block[size-4:])) + 4
	if listBytes > size {
		return errMalformedBlock
	}
	var key []byte
	var keyBytes uint64
	for rest := block[:size-listBytes]; len(rest) > 0; {
		var sizes [3]uint64
		row, ok := readVarints(rest, sizes[:])
		shared := sizes[0]
		fresh := sizes[1]
		value := sizes[2]
		if !ok || shared > uint64(len(key)) || fresh > uint64(len(row)) || value > uint64(len(row))-fresh {
			return errMalformedBlock
		}
		keyBytes += shared + fresh
		if keyBytes > maxGrowth*size {
			return errMalformedBlock
		}
		key = append(key[:shared], row[:fresh]...)
		if err := visit(key, row[fresh:fresh+value]); err != nil {
			return err
		}
		rest = row[fresh+value:]
	}
	return nil
}

// readVarints fills values from the start of data, and returns what follows them.
func readVarints(data []byte, values []uint64) (rest []byte, ok bool) {
	for i := range values {
		var n int
		values[i], n = binary.Uvarint(data)
		if n <= 0 {
			return nil, false
		}
		data = data[n:]
	}
	return data, true
}
