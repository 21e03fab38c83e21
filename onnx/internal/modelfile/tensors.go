package modelfile

import (
	"io/fs"
	"math"
	"slices"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/internal/rawdata"
	"github.com/kfrt/kfrt/onnx/internal/onnxpb"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// Decoder turns the tensors of one model into plain ones, each once. It serves one goroutine.
type Decoder struct {
	folder  fs.FS
	limits  graph.Limits
	decoded map[any]*tensor.Tensor
	// expanded is the memory that the tensors take beyond their size in the files.
	expanded int64
	// externalBytes counts what has been read of each file.
	externalBytes map[string]int64
}

// NewDecoder returns a decoder that finds external data in folder. No limit may be zero.
func NewDecoder(folder fs.FS, limits graph.Limits) *Decoder {
	return &Decoder{folder: folder, limits: limits, decoded: map[any]*tensor.Tensor{}, externalBytes: map[string]int64{}}
}

// Dense decodes a tensor, which may share the message's memory. Elements of the [PackedTypes] get a byte each.
func (d *Decoder) Dense(message *onnxpb.Tensor) (*tensor.Tensor, error) {
	return d.once(message, message.GetName(), func() (*tensor.Tensor, error) { return d.dense(message) })
}

// Sparse decodes a sparse tensor into a dense one.
func (d *Decoder) Sparse(message *onnxpb.SparseTensor) (*tensor.Tensor, error) {
	return d.once(message, message.GetValues().GetName(), func() (*tensor.Tensor, error) { return d.sparse(message) })
}

func (d *Decoder) once(message any, name string, decode func() (*tensor.Tensor, error)) (*tensor.Tensor, error) {
	if t := d.decoded[message]; t != nil {
		return t, nil
	}
	t, err := decode()
	if err != nil {
		return nil, status.Annotate(err, "tensor %q", name)
	}
	d.decoded[message] = t
	return t, nil
}

func (d *Decoder) expand(bytes int64) error {
	d.expanded += max(bytes, 0)
	if d.expanded > d.limits.MaxExpandedBytes {
		return status.Errorf(status.ResourceExhausted, "the constants would take over %d bytes more than they do in the file", d.limits.MaxExpandedBytes)
	}
	return nil
}

// shapeOf checks that a tensor of these sizes is within the limit.
func (d *Decoder) shapeOf(dtype tensor.DType, sizes []int64) (tensor.Shape, error) {
	shape := make(tensor.Shape, len(sizes))
	for i, size := range sizes {
		shape[i] = int(max(-1, min(size, math.MaxInt)))
	}
	length, err := shape.CheckedLen()
	if err == nil && int64(length) > min(d.limits.MaxTensorBytes, tensor.MaxBytes)/int64(dtype.Size()) {
		err = status.Errorf(status.ResourceExhausted, "%s%s exceeds the limit of %d bytes", dtype, shape, d.limits.MaxTensorBytes)
	}
	return shape, err
}

func (d *Decoder) dense(message *onnxpb.Tensor) (*tensor.Tensor, error) {
	if packed, ok := PackedTypes[message.GetDataType()]; ok {
		return d.unpacked(message, packed)
	}
	dtype, err := DType(message.GetDataType())
	if err != nil {
		return nil, err
	}
	shape, err := d.shapeOf(dtype, message.GetDims())
	if err != nil {
		return nil, err
	}
	return d.elements(message, dtype, shape)
}

func (d *Decoder) unpacked(message *onnxpb.Tensor, packed Packed) (*tensor.Tensor, error) {
	shape, err := d.shapeOf(packed.DType, message.GetDims())
	if err != nil {
		return nil, err
	}
	perByte := 8 / packed.Bits
	data, err := d.elements(message, tensor.Uint8, tensor.Shape{(shape.Len() + perByte - 1) / perByte})
	if err != nil {
		return nil, err
	}
	t, err := tensor.New(packed.DType, shape...)
	if err == nil {
		packed.unpack(t.Bytes(), data.Bytes())
	}
	return t, err
}

// elements reads the message's data as a tensor of some dtype and shape.
func (d *Decoder) elements(message *onnxpb.Tensor, dtype tensor.DType, shape tensor.Shape) (*tensor.Tensor, error) {
	if dtype == tensor.String || !isExternal(message) && len(message.GetRawData()) == 0 {
		return fromLists(message, dtype, shape)
	}
	size := shape.Len() * dtype.Size()
	data := message.GetRawData()
	if isExternal(message) {
		var err error
		if data, err = d.readExternal(message, size); err != nil {
			return nil, err
		}
	}
	if len(data) != size {
		return nil, status.Errorf(status.DataLoss, "%s%s needs %d bytes, but there are %d", dtype, shape, size, len(data))
	}
	rawdata.Reorder(data, dtype.Size(), dtype.IsComplex(), false)
	if dtype == tensor.Bool {
		rawdata.NormalizeBools(data)
	}
	return tensor.FromBytes(dtype, data, shape...)
}

func fromLists(message *onnxpb.Tensor, dtype tensor.DType, shape tensor.Shape) (*tensor.Tensor, error) {
	switch dtype {
	case tensor.Float32:
		return fromList(message.GetFloatData(), dtype, shape, convert[float32, float32])
	case tensor.Float64:
		return fromList(message.GetDoubleData(), dtype, shape, convert[float64, float64])
	case tensor.Complex64:
		return fromList(pairs(message.GetFloatData()), dtype, shape, func(z []float32) complex64 { return complex(z[0], z[1]) })
	case tensor.Complex128:
		return fromList(pairs(message.GetDoubleData()), dtype, shape, func(z []float64) complex128 { return complex(z[0], z[1]) })
	case tensor.Int64:
		return fromList(message.GetInt64Data(), dtype, shape, convert[int64, int64])
	case tensor.Uint64:
		return fromList(message.GetUint64Data(), dtype, shape, convert[uint64, uint64])
	case tensor.Uint32:
		return fromList(message.GetUint64Data(), dtype, shape, convert[uint64, uint32])
	case tensor.Int32:
		return fromList(message.GetInt32Data(), dtype, shape, convert[int32, int32])
	case tensor.Int8, tensor.Uint8:
		return fromList(message.GetInt32Data(), dtype, shape, convert[int32, uint8])
	case tensor.Bool:
		return fromList(message.GetInt32Data(), dtype, shape, func(x int32) bool { return x != 0 })
	case tensor.String:
		return fromList(message.GetStringData(), dtype, shape, func(text []byte) string { return string(text) })
	default: // The 16-bit integers, and the bits of the 16-bit floats.
		return fromList(message.GetInt32Data(), dtype, shape, convert[int32, uint16])
	}
}

func convert[From, To tensor.Real](x From) To { return To(x) }

func pairs[T any](list []T) [][]T { return slices.Collect(slices.Chunk(list[:len(list)&^1], 2)) }

func fromList[From, To any](list []From, dtype tensor.DType, shape tensor.Shape, element func(From) To) (*tensor.Tensor, error) {
	if len(list) != shape.Len() {
		return nil, status.Errorf(status.DataLoss, "%s%s needs %d elements, but there are %d", dtype, shape, shape.Len(), len(list))
	}
	t, err := tensor.New(dtype, shape...)
	if err != nil {
		return nil, err
	}
	elements := tensor.Flat[To](t)
	for i, x := range list {
		elements[i] = element(x)
	}
	return t, nil
}

// sparse takes indices that are either flat, or rows of coordinates.
func (d *Decoder) sparse(message *onnxpb.SparseTensor) (*tensor.Tensor, error) {
	values, err := d.Dense(message.GetValues())
	if err != nil {
		return nil, err
	}
	shape, err := d.shapeOf(values.DType(), message.GetDims())
	if err != nil {
		return nil, err
	}
	if err := d.expand(int64(shape.Len()-values.Len()) * int64(values.DType().Size())); err != nil {
		return nil, err
	}
	dense, err := tensor.New(values.DType(), shape...)
	if err != nil || values.Len() == 0 {
		return dense, err
	}
	indices, err := d.Dense(message.GetIndices())
	if err != nil {
		return nil, err
	}
	if indices.Rank() == 1 {
		shape = tensor.Shape{shape.Len()}
	}
	coordinates, err := tensor.Data[int64](indices)
	if err != nil || len(coordinates) != values.Len()*len(shape) {
		return nil, status.Errorf(status.InvalidArgument, "indices of %s%s do not suit %d values", indices.DType(), indices.Shape(), values.Len())
	}
	for i := range values.Len() {
		position := 0
		for axis, index := range coordinates[i*len(shape):][:len(shape)] {
			if index < 0 || index >= int64(shape[axis]) {
				return nil, status.Errorf(status.InvalidArgument, "index %d is outside shape %s", index, shape)
			}
			position = position*shape[axis] + int(index)
		}
		tensor.Copy(dense, position, values, i, 1)
	}
	return dense, nil
}
