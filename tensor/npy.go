package tensor

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"strconv"
	"unicode/utf8"

	"github.com/kfrt/kfrt/internal/rawdata"
	"github.com/kfrt/kfrt/status"
)

// ReadNPY reads one array in NumPy's .npy format, in either memory order and
// either byte order. Unicode strings become UTF-8.
func ReadNPY(r io.Reader) (*Tensor, error) { return Decoder{}.ReadNPY(r) }

// ReadNPY is the package's [ReadNPY] under d's limit.
func (d Decoder) ReadNPY(r io.Reader) (*Tensor, error) { return readNPY(r, d.budget()) }

func readNPY(r io.Reader, b *budget) (*Tensor, error) {
	h, err := readNPYHeader(r)
	if err != nil {
		return nil, err
	}
	t, err := b.allocate(h.dtype, h.dims, h.width)
	if err != nil || t.Len() == 0 {
		return t, err
	}
	size := h.dtype.Size()
	var data []byte
	if h.dtype == String {
		size = int(h.width)
		data = make([]byte, t.Len()*size)
	} else {
		data = t.Bytes()
	}
	if err := readNPYBytes(r, data); err != nil {
		return nil, err
	}
	if h.fortran && t.Rank() > 1 {
		fortranToRowMajor(data, t.Shape(), size)
	}
	if h.dtype != String {
		t.adoptFileBytes(h.bigEndian)
		return t, nil
	}
	if h.unicode {
		rawdata.Reorder(data, 4, false, h.bigEndian)
	}
	out := Flat[string](t)
	for i := range out {
		item := data[i*size:][:size]
		if h.unicode {
			item = utf32ToUTF8(item)
		}
		out[i] = string(bytes.TrimRight(item, "\x00"))
	}
	return t, nil
}

func readNPYBytes(r io.Reader, into []byte) error {
	n, err := io.ReadFull(r, into)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return status.Errorf(status.DataLoss, "the .npy file is cut short: %d of %d bytes are there", n, len(into))
	}
	return err
}

// utf32ToUTF8 converts in place: no character grows.
func utf32ToUTF8(text []byte) []byte {
	out := text[:0]
	for i := 0; i < len(text); i += 4 {
		out = utf8.AppendRune(out, rune(binary.NativeEndian.Uint32(text[i:])))
	}
	return out
}

// fortranToRowMajor reorders elements whose first axis varies fastest.
func fortranToRowMajor(data []byte, shape Shape, size int) {
	type axis struct{ size, stride, index int }
	var axes []axis
	stride := len(data)
	for _, dim := range shape {
		if dim > 1 {
			stride /= dim
			axes = append(axes, axis{size: dim, stride: stride})
		}
	}
	at := 0
	for source := bytes.Clone(data); len(source) > 0; source = source[size:] {
		copy(data[at:], source[:size])
		for i := range axes {
			a := &axes[i]
			at += a.stride
			a.index++
			if a.index < a.size {
				break
			}
			at -= a.stride * a.size
			a.index = 0
		}
	}
}

// WriteNPY writes t in NumPy's .npy format. Strings become byte strings, which
// NumPy pads with zeros, so a string's trailing zero bytes do not survive. NumPy
// has no bfloat16 or 8-bit floats: they are written as float32, and quantized dtypes as integers.
func WriteNPY(w io.Writer, t *Tensor) error {
	if t.DType() == BFloat16 || t.DType() == Float8E5M2 || t.DType() == Float8E4M3FN {
		widened, err := New(Float32, t.Shape()...)
		if err != nil {
			return err
		}
		wide := Flat[float32](widened)
		for i := range wide {
			wide[i] = t.At(i).(float32)
		}
		t = widened
	}
	out := bufio.NewWriter(w) // It keeps the first error for Flush.
	switch dtype := t.DType(); {
	case dtype == String:
		width := 1
		for _, s := range Flat[string](t) {
			width = max(width, len(s))
		}
		_, _ = out.Write(encodeNPYHeader("|S"+strconv.Itoa(width), t.Shape()))
		padding := make([]byte, width)
		for _, s := range Flat[string](t) {
			_, _ = out.WriteString(s)
			_, _ = out.Write(padding[len(s):])
		}
	case dtype.IsPlain():
		order := "<"
		if dtype.Size() == 1 {
			order = "|"
		}
		_, _ = out.Write(encodeNPYHeader(order+npyCodes[dtype.Storage()], t.Shape()))
		_, _ = out.Write(t.littleEndianBytes())
	default:
		return status.Errorf(status.InvalidArgument, "a %v tensor has no .npy form", dtype)
	}
	return out.Flush()
}
