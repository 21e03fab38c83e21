package jpeg

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
)

// The markers, by the standard's names.
const (
	markerTEM   = 0x01
	markerSOF0  = 0xc0
	markerSOF1  = 0xc1
	markerSOF2  = 0xc2
	markerSOF3  = 0xc3
	markerDHT   = 0xc4
	markerSOF9  = 0xc9
	markerSOF10 = 0xca
	markerDAC   = 0xcc
	markerRST0  = 0xd0
	markerRST7  = 0xd7
	markerSOI   = 0xd8
	markerEOI   = 0xd9
	markerSOS   = 0xda
	markerDQT   = 0xdb
	markerDNL   = 0xdc
	markerDRI   = 0xdd
	markerAPP0  = 0xe0
	markerAPP14 = 0xee
	markerAPP15 = 0xef
	markerCOM   = 0xfe
)

// The classes of entropy coding tables.
const (
	classDC = iota
	classAC
)

// tables is what segments have defined so far. A later segment may define it anew.
type tables struct {
	quantizers [4]*[64]uint16
	// huffmanSpecs holds the 16 counts of codes and then the symbols, by class and slot.
	huffmanSpecs [2][4][]byte
	// huffman keeps the decoding tables that scans have built from those.
	huffman [2][4]*huffmanTable
	// conditioning holds the parameters of arithmetic coding, by class and slot.
	conditioning    [2][16]byte
	restartInterval int

	hasJFIF, hasAdobe bool
	adobeTransform    byte
}

var defaultTables = tables{
	huffmanSpecs: typicalHuffmanSpecs,
	conditioning: [2][16]byte{[16]byte(bytes.Repeat([]byte{0x10}, 16)), [16]byte(bytes.Repeat([]byte{5}, 16))},
}

// zigzag gives the position in a block of each coefficient in the order of coding. A damaged run
// can pass the end by 15, and then lands on the last coefficient.
var zigzag = func() (positions [128]uint8) {
	k := 0
	for diagonal := range 15 {
		for i := max(0, diagonal-7); i <= min(diagonal, 7); i++ {
			y, x := i, diagonal-i
			if diagonal%2 == 0 {
				y, x = x, y
			}
			positions[k] = uint8(8*y + x)
			k++
		}
	}
	for ; k < len(positions); k++ {
		positions[k] = 63
	}
	return positions
}()

// nextScan reads segments until a scan has started, or the picture has ended.
func (d *decoder) nextScan() (found bool, err error) {
	for {
		marker, err := d.readSegment()
		if err != nil || marker == markerEOI {
			return false, err
		}
		if marker == markerSOS {
			return true, nil
		}
	}
}

// readSegment reads the next marker and what belongs to it.
func (d *decoder) readSegment() (marker byte, err error) {
	marker, body, err := d.takeSegment()
	if err != nil {
		return marker, err
	}
	switch marker {
	case markerSOF0, markerSOF1, markerSOF2, markerSOF3, markerSOF9, markerSOF10:
		err = d.readFrame(marker, body)
	case markerSOS:
		err = d.startScan(body)
	case markerDQT:
		err = d.readQuantizers(body)
	case markerDHT:
		err = d.readHuffmanSpecs(body)
	case markerDAC:
		err = d.readConditioning(body)
	case markerDRI:
		err = d.readRestartInterval(body)
	case markerAPP0:
		d.hasJFIF = d.hasJFIF || len(body) >= 14 && bytes.HasPrefix(body, []byte("JFIF\x00"))
	case markerAPP14:
		if len(body) >= 12 && bytes.HasPrefix(body, []byte("Adobe")) {
			d.hasAdobe, d.adobeTransform = true, body[11]
		}
	case markerEOI, markerTEM, markerDNL, markerCOM:
	default:
		if !isRestart(marker) && (marker < markerAPP0 || marker > markerAPP15) {
			err = fmt.Errorf("marker %#02x is not supported", marker)
		}
	}
	return marker, err
}

func isRestart(marker byte) bool { return marker >= markerRST0 && marker <= markerRST7 }

func (t *tables) readQuantizers(body []byte) error {
	for len(body) > 0 {
		isWide, slot := body[0]>>4 != 0, int(body[0]&15)
		size := 1
		if isWide {
			size = 2
		}
		if slot >= len(t.quantizers) || len(body) < 1+64*size {
			return errors.New("a quantization table is malformed")
		}
		table := new([64]uint16)
		for k := range table {
			if isWide {
				table[zigzag[k]] = binary.BigEndian.Uint16(body[1+2*k:])
			} else {
				table[zigzag[k]] = uint16(body[1+k])
			}
		}
		t.quantizers[slot] = table
		body = body[1+64*size:]
	}
	return nil
}

func (t *tables) readHuffmanSpecs(body []byte) error {
	for len(body) > 0 {
		if len(body) < 1+maxCodeLength {
			return errBadHuffmanTable
		}
		class, slot := body[0]>>4, body[0]&15
		symbols := 0
		for _, count := range body[1:][:maxCodeLength] {
			symbols += int(count)
		}
		end := 1 + maxCodeLength + symbols
		if class > classAC || slot > 3 || symbols > 256 || end > len(body) {
			return errBadHuffmanTable
		}
		t.huffmanSpecs[class][slot] = body[1:end]
		t.huffman[class][slot] = nil
		body = body[end:]
	}
	return nil
}

func (t *tables) readConditioning(body []byte) error {
	for ; len(body) > 0; body = body[2:] {
		class, slot := body[0]>>4, body[0]&15
		if len(body) < 2 || class > classAC || class == classDC && body[1]&15 > body[1]>>4 {
			return errors.New("an arithmetic coding table is malformed")
		}
		t.conditioning[class][slot] = body[1]
	}
	return nil
}

func (t *tables) readRestartInterval(body []byte) error {
	if len(body) != 2 {
		return errors.New("the restart interval is malformed")
	}
	t.restartInterval = int(binary.BigEndian.Uint16(body))
	return nil
}
