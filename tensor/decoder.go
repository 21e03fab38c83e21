package tensor

import (
	"cmp"
	"math"

	"github.com/kfrt/kfrt/internal/rawdata"
	"github.com/kfrt/kfrt/status"
)

const defaultDecodeBytes = 2 << 30

// A Decoder reads tensors from files that need not be trusted: a few bytes can
// describe a huge tensor, so it checks sizes before it allocates. [FromProto],
// [ReadNPY] and [ReadNPZ] use the zero Decoder.
type Decoder struct {
	// MaxBytes bounds the memory of one call's result. Zero means 2 GiB.
	MaxBytes int64
}

// budget is the number of bytes that a decoding may still allocate.
type budget struct{ left, limit int64 }

func (d Decoder) budget() *budget {
	limit := min(cmp.Or(d.MaxBytes, defaultDecodeBytes), math.MaxInt)
	return &budget{left: limit, limit: limit}
}

// allocate makes a tensor whose elements cost extra bytes each beside their own.
func (b *budget) allocate(dtype DType, dims []int64, extra int64) (*Tensor, error) {
	shape := make(Shape, len(dims))
	for i, dim := range dims {
		shape[i] = int(dim)
		if int64(shape[i]) != dim {
			return nil, status.Errorf(status.ResourceExhausted, "dimension %d is too large for this platform", dim)
		}
	}
	count, err := shape.CheckedLen()
	if err != nil {
		return nil, err
	}
	each := int64(dtype.Size()) + extra
	if int64(count) > b.left/each {
		return nil, status.Errorf(status.ResourceExhausted,
			"a %v tensor of shape %v exceeds the limit of %d bytes", dtype, shape, b.limit)
	}
	b.left -= int64(count) * each
	return New(dtype, shape...)
}

// adoptFileBytes makes valid Go values of the bytes that were read into t.
func (t *Tensor) adoptFileBytes(bigEndian bool) {
	if t.DType() == Bool {
		rawdata.NormalizeBools(t.Bytes())
	}
	rawdata.Reorder(t.Bytes(), t.DType().Size(), t.DType().IsComplex(), bigEndian)
}

// littleEndianBytes returns a copy of a plain tensor's bytes as files hold them.
func (t *Tensor) littleEndianBytes() []byte {
	data := append([]byte(nil), t.Bytes()...)
	rawdata.Reorder(data, t.DType().Size(), t.DType().IsComplex(), false)
	return data
}
