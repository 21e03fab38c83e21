package tensor

import (
	"encoding/binary"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/kfrt/kfrt/status"
)

const (
	npyMagic     = "\x93NUMPY"
	npyAlignment = 64
	npyMaxHeader = 1<<16 - 1
)

var npyCodes = [...]string{
	Bool: "b1", Int8: "i1", Int16: "i2", Int32: "i4", Int64: "i8",
	Uint8: "u1", Uint16: "u2", Uint32: "u4", Uint64: "u8",
	Float16: "f2", Float32: "f4", Float64: "f8", Complex64: "c8", Complex128: "c16",
}

// npyHeader is the Python dictionary at the start of a .npy file.
type npyHeader struct {
	dtype     DType
	width     int64 // bytes per string
	unicode   bool  // strings are UTF-32
	bigEndian bool
	fortran   bool
	dims      []int64
}

func readNPYHeader(r io.Reader) (npyHeader, error) {
	var start [len(npyMagic) + 2]byte
	if _, err := io.ReadFull(r, start[:]); err != nil || string(start[:len(npyMagic)]) != npyMagic {
		return npyHeader{}, status.Errorf(status.InvalidArgument, "not a .npy file")
	}
	var length [4]byte
	lengthBytes := length[:]
	switch version := start[len(npyMagic)]; version {
	case 1:
		lengthBytes = length[:2]
	case 2, 3:
	default:
		return npyHeader{}, status.Errorf(status.Unimplemented, ".npy version %d is not supported", version)
	}
	if err := readNPYBytes(r, lengthBytes); err != nil {
		return npyHeader{}, err
	}
	n := binary.LittleEndian.Uint32(length[:])
	if n > npyMaxHeader {
		return npyHeader{}, status.Errorf(status.ResourceExhausted, "the .npy header has %d bytes; the limit is %d", n, npyMaxHeader)
	}
	text := make([]byte, n)
	if err := readNPYBytes(r, text); err != nil {
		return npyHeader{}, err
	}
	return parseNPYHeader(string(text))
}

func parseNPYHeader(text string) (h npyHeader, err error) {
	compact := strings.ReplaceAll(strings.Join(strings.Fields(text), ""), `"`, "'")
	between := func(before, after string) (string, bool) {
		_, rest, _ := strings.Cut(compact, before)
		value, _, ok := strings.Cut(rest, after)
		return value, ok
	}
	if strings.Contains(compact, "'descr':[") {
		return h, status.Errorf(status.Unimplemented, "the array has named fields; save each field as an array of its own")
	}
	descr, hasDescr := between("'descr':'", "'")
	shape, hasShape := between("'shape':(", ")")
	h.fortran = strings.Contains(compact, "'fortran_order':True")
	if !hasDescr || !hasShape || !h.fortran && !strings.Contains(compact, "'fortran_order':False") {
		return h, status.Errorf(status.InvalidArgument, "malformed .npy header %.100q", text)
	}
	for dim := range strings.FieldsFuncSeq(shape, func(r rune) bool { return r == ',' }) {
		size, err := strconv.ParseInt(strings.TrimSuffix(dim, "L"), 10, 64) // Python 2 wrote 3L.
		if err != nil {
			return h, status.Errorf(status.InvalidArgument, "malformed .npy shape %.100q", shape)
		}
		h.dims = append(h.dims, size)
	}
	err = h.setType(descr)
	return h, err
}

func (h *npyHeader) setType(descr string) error {
	h.bigEndian = strings.HasPrefix(descr, ">")
	code := strings.TrimLeft(descr, "<>|=")
	for dtype, known := range npyCodes {
		if known != "" && code == known {
			h.dtype = DType(dtype)
			return nil
		}
	}
	if strings.HasPrefix(code, "O") {
		return status.Errorf(status.Unimplemented,
			"the array holds pickled Python objects; save it with a NumPy dtype, such as array.astype(str)")
	}
	h.unicode = strings.HasPrefix(code, "U")
	if h.unicode || strings.HasPrefix(code, "S") {
		if width, err := strconv.ParseUint(code[1:], 10, 32); err == nil {
			h.dtype, h.width = String, int64(width)
			if h.unicode {
				h.width *= 4
			}
			return nil
		}
	}
	return status.Errorf(status.Unimplemented, "NumPy dtype %.40q is not supported", descr)
}

// encodeNPYHeader returns everything that comes before an array's elements.
func encodeNPYHeader(descr string, shape Shape) []byte {
	var dims strings.Builder
	for _, dim := range shape {
		fmt.Fprintf(&dims, "%d, ", dim)
	}
	text := fmt.Sprintf("{'descr': '%s', 'fortran_order': False, 'shape': (%s), }", descr, dims.String())
	out := append([]byte(npyMagic), 1, 0)
	unpadded := len(out) + 2 + len(text) + 1
	text += strings.Repeat(" ", -unpadded&(npyAlignment-1)) + "\n"
	return append(binary.LittleEndian.AppendUint16(out, uint16(len(text))), text...)
}
