// Package tensorwire converts between tensors and the binary forms that requests and replies give them:
// TensorProto, raw little-endian bytes, and lists of tf.Example.
//
// A few bytes can describe a huge tensor, so each function reserves its memory from a lease first.
package tensorwire

import (
	"math"
	"slices"

	"github.com/kfrt/kfrt/serving/internal/budget"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
	"github.com/kfrt/kfrt/tfpb"
)

// Shape checks the sizes that a request gives.
func Shape(dims []int64) (tensor.Shape, error) {
	if len(dims) > tensor.MaxRank {
		return nil, status.Errorf(status.InvalidArgument, "a shape has at most %d dimensions", tensor.MaxRank)
	}
	shape := make(tensor.Shape, len(dims))
	for i, dim := range dims {
		if dim < 0 || dim > math.MaxInt32 {
			return nil, status.Errorf(status.InvalidArgument, "the size %d in a shape is not between 0 and %d", dim, math.MaxInt32)
		}
		shape[i] = int(dim)
	}
	_, err := shape.CheckedLen()
	return shape, err
}

// ShapeProto returns sizes, of which -1 is unknown, as a proto.
func ShapeProto(dims []int) *tfpb.TensorShapeProto {
	p := &tfpb.TensorShapeProto{Dim: make([]*tfpb.TensorShapeProto_Dim, len(dims))}
	for i, size := range dims {
		p.Dim[i] = &tfpb.TensorShapeProto_Dim{Size: int64(size)}
	}
	return p
}

// FromProto is [tensor.FromProto], except that it refuses what that would drop: values beyond the shape, values
// in another dtype's list, and integers that do not fit.
func FromProto(p *tfpb.TensorProto, lease *budget.Lease) (*tensor.Tensor, error) {
	dims := make([]int64, len(p.GetTensorShape().GetDim()))
	for i, dim := range p.GetTensorShape().GetDim() {
		dims[i] = dim.GetSize()
	}
	shape, err := Shape(dims)
	if err != nil {
		return nil, err
	}
	dtype := tensor.DType(p.GetDtype())
	own, others := CountValues(p)
	if own > shape.Len() {
		return nil, status.Errorf(status.InvalidArgument, "shape %v has %d elements, but there are %d values", shape, shape.Len(), own)
	}
	if others > 0 {
		return nil, status.Errorf(status.InvalidArgument, "the values are not in the field for %v", dtype)
	}
	if err := checkRange(p, dtype); err != nil {
		return nil, err
	}
	if err := lease.Reserve(shape.Len(), dtype.Size()); err != nil {
		return nil, err
	}
	// A short list repeats its last value. The copies share their bytes now, but not once a kernel has them.
	if texts := p.GetStringVal(); len(texts) > 0 {
		if err := lease.Reserve(shape.Len()-own, len(texts[len(texts)-1])); err != nil {
			return nil, err
		}
	}
	return tensor.FromProto(p)
}

// CountValues returns how many values p holds in the typed list of its dtype, and in the other lists.
func CountValues(p *tfpb.TensorProto) (own, others int) {
	count := func(length int, dtypes ...tensor.DType) {
		if slices.Contains(dtypes, tensor.DType(p.GetDtype())) {
			own += length
		} else {
			others += length
		}
	}
	count(len(p.GetFloatVal()), tensor.Float32)
	count(len(p.GetDoubleVal()), tensor.Float64)
	count(len(p.GetHalfVal()), tensor.Float16, tensor.BFloat16)
	count(len(p.GetIntVal()), tensor.Int8, tensor.Int16, tensor.Int32, tensor.Uint8, tensor.Uint16)
	count(len(p.GetInt64Val()), tensor.Int64)
	count(len(p.GetUint32Val()), tensor.Uint32)
	count(len(p.GetUint64Val()), tensor.Uint64)
	count(len(p.GetBoolVal()), tensor.Bool)
	count(len(p.GetStringVal()), tensor.String)
	count(len(p.GetScomplexVal())/2, tensor.Complex64)
	count(len(p.GetDcomplexVal())/2, tensor.Complex128)
	return own, others
}

func checkRange(p *tfpb.TensorProto, dtype tensor.DType) error {
	if len(p.GetIntVal()) == 0 {
		return nil
	}
	values := int64(1) << (8 * dtype.Size())
	least := -values / 2
	if dtype.IsUnsigned() {
		least = 0
	}
	for _, x := range p.GetIntVal() {
		if int64(x) < least || int64(x) >= least+values {
			return status.Errorf(status.InvalidArgument, "the value %d is out of the range of %v", x, dtype)
		}
	}
	return nil
}

// FromProtos is FromProto for the inputs of a request.
func FromProtos(protos map[string]*tfpb.TensorProto, lease *budget.Lease) (map[string]*tensor.Tensor, error) {
	inputs := make(map[string]*tensor.Tensor, len(protos))
	for name, p := range protos {
		input, err := FromProto(p, lease)
		if err != nil {
			return nil, status.Annotate(err, "input %q", name)
		}
		inputs[name] = input
	}
	return inputs, nil
}

// ToProto returns t with its values in the typed list, or with isPacked in tensor_content. The proto may share
// t's memory.
func ToProto(t *tensor.Tensor, isPacked bool, lease *budget.Lease) (*tfpb.TensorProto, error) {
	if err := ReserveReply(t, lease); err != nil {
		return nil, err
	}
	if isPacked || t.DType() == tensor.String {
		return t.Proto(), nil
	}
	p := &tfpb.TensorProto{Dtype: tfpb.DataType(t.DType()), TensorShape: ShapeProto(t.Shape())}
	switch t.DType() {
	case tensor.Float32:
		p.FloatVal = tensor.Flat[float32](t)
	case tensor.Float64:
		p.DoubleVal = tensor.Flat[float64](t)
	case tensor.Float16, tensor.BFloat16:
		p.HalfVal = widen[uint16](t)
	case tensor.Int8:
		p.IntVal = widen[int8](t)
	case tensor.Int16:
		p.IntVal = widen[int16](t)
	case tensor.Uint8:
		p.IntVal = widen[uint8](t)
	case tensor.Uint16:
		p.IntVal = widen[uint16](t)
	case tensor.Int32:
		p.IntVal = tensor.Flat[int32](t)
	case tensor.Int64:
		p.Int64Val = tensor.Flat[int64](t)
	case tensor.Uint32:
		p.Uint32Val = tensor.Flat[uint32](t)
	case tensor.Uint64:
		p.Uint64Val = tensor.Flat[uint64](t)
	case tensor.Bool:
		p.BoolVal = tensor.Flat[bool](t)
	case tensor.Complex64:
		for _, x := range tensor.Flat[complex64](t) {
			p.ScomplexVal = append(p.ScomplexVal, real(x), imag(x))
		}
	case tensor.Complex128:
		for _, x := range tensor.Flat[complex128](t) {
			p.DcomplexVal = append(p.DcomplexVal, real(x), imag(x))
		}
	}
	return p, nil
}

func widen[T tensor.Integer](t *tensor.Tensor) []int32 {
	wide := make([]int32, t.Len())
	for i, x := range tensor.Flat[T](t) {
		wide[i] = int32(x)
	}
	return wide
}

// ReserveReply reserves room for t in a message and again in its encoding. It refuses handles, which have none.
func ReserveReply(t *tensor.Tensor, lease *budget.Lease) error {
	if !t.DType().IsPlain() && t.DType() != tensor.String {
		return status.Errorf(status.Unimplemented, "a tensor of %v cannot be sent", t.DType())
	}
	if t.DType() == tensor.String {
		for _, text := range tensor.Flat[string](t) {
			if err := lease.Reserve(2, len(text)); err != nil {
				return err
			}
		}
	}
	return lease.Reserve(t.Len(), 2*t.DType().Size())
}
