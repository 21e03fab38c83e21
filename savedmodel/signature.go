package savedmodel

import (
	"math"
	"strconv"

	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
	"github.com/kfrt/kfrt/tfpb"
)

const (
	// refOffset is what TensorFlow adds to a dtype for a reference to a variable of it.
	refOffset = 100
	// maxDefaultBytes bounds the default values of one signature.
	maxDefaultBytes = 16 << 20
)

// Signature names the tensors that one call of a model feeds and fetches.
//
// A sparse tensor under key K appears as K.indices, K.values and K.dense_shape,
// and any other composite, such as a ragged tensor, as K.0, K.1 and so on.
type Signature struct {
	Inputs, Outputs map[string]TensorInfo
}

// TensorInfo describes one input or output.
type TensorInfo struct {
	// Name is the tensor's name in the graph, such as "dense/BiasAdd:0".
	Name  string
	DType tensor.DType
	Shape tensor.PartialShape
	// Default, unless nil, is fed when the caller leaves this input out.
	Default *tensor.Tensor
}

func newSignature(def *tfpb.SignatureDef) (Signature, error) {
	s := Signature{Inputs: map[string]TensorInfo{}, Outputs: map[string]TensorInfo{}}
	for key, info := range def.GetInputs() {
		addTensors(s.Inputs, key, info)
	}
	for key, info := range def.GetOutputs() {
		addTensors(s.Outputs, key, info)
	}
	for key, value := range def.GetDefaults() {
		input, ok := s.Inputs[key]
		if !ok {
			continue
		}
		decoder := tensor.Decoder{MaxBytes: max(1, maxDefaultBytes/int64(len(def.GetDefaults())))}
		var err error
		if input.Default, err = decoder.FromProto(value); err != nil {
			return Signature{}, status.Annotate(err, "the default of input %q", key)
		}
		s.Inputs[key] = input
	}
	return s, nil
}

func addTensors(tensors map[string]TensorInfo, key string, info *tfpb.TensorInfo) {
	dtype := tensor.DType(info.GetDtype() % refOffset)
	switch encoding := info.GetEncoding().(type) {
	case *tfpb.TensorInfo_CooSparse_:
		sparse := encoding.CooSparse
		tensors[key+".indices"] = TensorInfo{Name: sparse.GetIndicesTensorName(), DType: tensor.Int64, Shape: tensor.Partial(-1, -1)}
		tensors[key+".values"] = TensorInfo{Name: sparse.GetValuesTensorName(), DType: dtype, Shape: tensor.Partial(-1)}
		tensors[key+".dense_shape"] = TensorInfo{Name: sparse.GetDenseShapeTensorName(), DType: tensor.Int64, Shape: tensor.Partial(-1)}
	case *tfpb.TensorInfo_CompositeTensor_:
		for i, component := range encoding.CompositeTensor.GetComponents() {
			addTensors(tensors, key+"."+strconv.Itoa(i), component)
		}
	default:
		tensors[key] = TensorInfo{Name: info.GetName(), DType: dtype, Shape: partialShape(info.GetTensorShape())}
	}
}

func partialShape(shape *tfpb.TensorShapeProto) tensor.PartialShape {
	if shape == nil || shape.GetUnknownRank() {
		return tensor.PartialShape{}
	}
	dims := make([]int, len(shape.GetDim()))
	for i, dim := range shape.GetDim() {
		dims[i] = int(min(max(dim.GetSize(), -1), math.MaxInt))
	}
	return tensor.Partial(dims...)
}
