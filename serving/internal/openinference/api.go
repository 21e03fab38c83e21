// Package openinference speaks the Open Inference Protocol of KServe and Triton, over REST and gRPC.
//
// The protocol has no signatures. A request gets the model's default one, unless its parameter "signature_name"
// names another.
package openinference

import (
	"context"
	"strconv"

	"github.com/kfrt/kfrt"
	"github.com/kfrt/kfrt/serving"
	pb "github.com/kfrt/kfrt/serving/internal/inferencepb"
	"github.com/kfrt/kfrt/serving/internal/tensorwire"
	"github.com/kfrt/kfrt/serving/internal/transport"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

const (
	protocol           = "open_inference"
	signatureParameter = "signature_name"
)

// API answers requests from a manager's models.
type API struct {
	Manager *serving.Manager
	Gate    *transport.Gate
	// Ready reports whether the server should be sent requests.
	Ready func() bool
	// Version is the server's own.
	Version string
}

// datatypes pairs the protocol's names with dtypes, and with the numbers that Triton's configurations use.
var datatypes = []struct {
	name   string
	dtype  tensor.DType
	config pb.DataType
}{
	{"FP32", tensor.Float32, pb.DataType_TYPE_FP32},
	{"FP64", tensor.Float64, pb.DataType_TYPE_FP64},
	{"FP16", tensor.Float16, pb.DataType_TYPE_FP16},
	{"BF16", tensor.BFloat16, pb.DataType_TYPE_BF16},
	{"INT8", tensor.Int8, pb.DataType_TYPE_INT8},
	{"INT16", tensor.Int16, pb.DataType_TYPE_INT16},
	{"INT32", tensor.Int32, pb.DataType_TYPE_INT32},
	{"INT64", tensor.Int64, pb.DataType_TYPE_INT64},
	{"UINT8", tensor.Uint8, pb.DataType_TYPE_UINT8},
	{"UINT16", tensor.Uint16, pb.DataType_TYPE_UINT16},
	{"UINT32", tensor.Uint32, pb.DataType_TYPE_UINT32},
	{"UINT64", tensor.Uint64, pb.DataType_TYPE_UINT64},
	{"BOOL", tensor.Bool, pb.DataType_TYPE_BOOL},
	{"BYTES", tensor.String, pb.DataType_TYPE_STRING},
}

const invalidDatatype = "INVALID"

func datatypeOf(dtype tensor.DType) (name string, config pb.DataType) {
	for _, datatype := range datatypes {
		if datatype.dtype == dtype {
			return datatype.name, datatype.config
		}
	}
	return invalidDatatype, pb.DataType_TYPE_INVALID
}

// parseType reads an input's datatype and shape.
func parseType(name string, dims []int64) (tensor.DType, tensor.Shape, error) {
	for _, datatype := range datatypes {
		if datatype.name == name {
			shape, err := tensorwire.Shape(dims)
			return datatype.dtype, shape, err
		}
	}
	return 0, nil, status.Errorf(status.InvalidArgument, "%q is not a datatype, such as FP32, INT64 or BYTES", name)
}

func wideDims(dims []int) []int64 {
	wide := make([]int64, len(dims))
	for i, size := range dims {
		wide[i] = int64(size)
	}
	return wide
}

func specOf(name, version string) (serving.Spec, error) {
	if version == "" {
		return serving.Spec{Name: name}, nil
	}
	number, err := strconv.ParseUint(version, 10, 63)
	if err != nil {
		return serving.Spec{}, status.Errorf(status.InvalidArgument, "the version %q is not a number", version)
	}
	return serving.Spec{Name: name, Version: new(int64(number))}, nil
}

func (a *API) acquire(name, version string) (*serving.Version, error) {
	spec, err := specOf(name, version)
	if err != nil {
		return nil, err
	}
	return a.Manager.Acquire(spec)
}

// refuseExtension fails for a parameter that asks for something which is not done here, and must not be passed over.
func refuseExtension(parameter string) error {
	switch parameter {
	case "classification", "shared_memory_region":
		return status.Errorf(status.Unimplemented, "this server does not have the extension for the parameter %q", parameter)
	}
	return nil
}

// request is a request for inference, as both transports decode it.
type request struct {
	model, version, signature string
	inputs                    kfrt.Inputs
	// outputs is empty for all.
	outputs []string
}

func (r *request) addInput(name string, t *tensor.Tensor) error {
	if r.inputs[name] != nil {
		return status.Errorf(status.InvalidArgument, "it is there twice")
	}
	r.inputs[name] = t
	return nil
}

// maxTensors bounds the inputs, and the outputs, that a request may list.
const maxTensors = 10_000

type response struct {
	version string
	outputs []output
}

type output struct {
	name, datatype string
	*tensor.Tensor
}

// infer returns the outputs in the request's order, or else in the signature's.
func (a *API) infer(ctx context.Context, r *request) (*response, error) {
	version, err := a.acquire(r.model, r.version)
	if err != nil {
		return nil, err
	}
	defer version.Release()
	signature, err := version.Signature(r.signature)
	if err != nil {
		return nil, err
	}
	results, err := version.Run(ctx, r.signature, r.inputs, r.outputs...)
	if err != nil {
		return nil, err
	}
	names := r.outputs
	if len(names) == 0 {
		for _, info := range signature.Outputs {
			names = append(names, info.Name)
		}
	}
	answer := &response{version: strconv.FormatInt(version.Number(), 10), outputs: make([]output, len(names))}
	for i, name := range names {
		datatype, _ := datatypeOf(results[name].DType())
		if datatype == invalidDatatype {
			return nil, status.Errorf(status.Unimplemented, "output %q is %v, which the protocol cannot carry", name, results[name].DType())
		}
		answer.outputs[i] = output{name, datatype, results[name]}
	}
	return answer, nil
}
