package openinference

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/kfrt/kfrt"
	"github.com/kfrt/kfrt/serving/internal/budget"
	pb "github.com/kfrt/kfrt/serving/internal/inferencepb"
	"github.com/kfrt/kfrt/serving/internal/tensorwire"
	"github.com/kfrt/kfrt/serving/internal/transport"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
	"github.com/kfrt/kfrt/tfpb"
)

// Package is the protocol's protobuf package.
const Package = "inference"

// RegisterGRPC adds GRPCInferenceService to a server.
func (a *API) RegisterGRPC(server grpc.ServiceRegistrar) {
	service := a.Gate.NewService(protocol, Package+".GRPCInferenceService")
	transport.AddQuery(service, "ServerLive", func(*pb.ServerLiveRequest) (*pb.ServerLiveResponse, error) {
		return &pb.ServerLiveResponse{Live: true}, nil
	})
	transport.AddQuery(service, "ServerReady", func(*pb.ServerReadyRequest) (*pb.ServerReadyResponse, error) {
		return &pb.ServerReadyResponse{Ready: a.Ready()}, nil
	})
	transport.AddQuery(service, "ServerMetadata", a.serverMetadata)
	transport.AddQuery(service, "ModelReady", a.modelReady)
	transport.AddQuery(service, "ModelMetadata", a.modelMetadata)
	transport.AddQuery(service, "ModelConfig", a.modelConfig)
	transport.AddQuery(service, "RepositoryIndex", a.repositoryIndex)
	transport.AddMethod(service, "ModelInfer", a.grpcInfer)
	service.Register(server)
}

// grpcInfer answers with raw contents, as Triton does.
func (a *API) grpcInfer(ctx context.Context, p *pb.ModelInferRequest, lease *budget.Lease) (*pb.ModelInferResponse, error) {
	r, err := decodeProto(p, lease)
	if err != nil {
		return nil, err
	}
	answer, err := a.infer(ctx, r)
	if err != nil {
		return nil, err
	}
	reply := &pb.ModelInferResponse{ModelName: r.model, ModelVersion: answer.version, Id: p.GetId()}
	for _, output := range answer.outputs {
		raw, err := tensorwire.ToRaw(output.Tensor, lease)
		if err != nil {
			return nil, status.Annotate(err, "output %q", output.name)
		}
		reply.RawOutputContents = append(reply.RawOutputContents, raw)
		reply.Outputs = append(reply.Outputs, &pb.ModelInferResponse_InferOutputTensor{
			Name: output.name, Datatype: output.datatype, Shape: wideDims(output.Shape()),
		})
		output.Release()
	}
	return reply, nil
}

func decodeProto(p *pb.ModelInferRequest, lease *budget.Lease) (*request, error) {
	r := &request{
		model: p.GetModelName(), version: p.GetModelVersion(), inputs: kfrt.Inputs{},
		signature: p.GetParameters()[signatureParameter].GetStringParam(),
	}
	if max(len(p.GetInputs()), len(p.GetOutputs())) > maxTensors {
		return nil, errTooManyTensors()
	}
	// Raw contents go, in order, to the inputs that have no typed ones.
	raws := p.GetRawInputContents()
	for _, input := range p.GetInputs() {
		var raw []byte
		if len(raws) > 0 && proto.Size(input.GetContents()) == 0 {
			raw = raws[0]
			raws = raws[1:]
		}
		t, err := decodeInput(input, raw, lease)
		if err == nil {
			err = r.addInput(input.GetName(), t)
		}
		if err != nil {
			return nil, status.Annotate(err, "input %q", input.GetName())
		}
	}
	if len(raws) > 0 {
		return nil, status.Errorf(status.InvalidArgument, "%d of the raw_input_contents belong to no input", len(raws))
	}
	for _, output := range p.GetOutputs() {
		if err := refuseExtensions(output.GetParameters()); err != nil {
			return nil, err
		}
		r.outputs = append(r.outputs, output.GetName())
	}
	return r, nil
}

func errTooManyTensors() error {
	return status.Errorf(status.InvalidArgument, "a request may list at most %d inputs, and as many outputs", maxTensors)
}

func refuseExtensions(parameters map[string]*pb.InferParameter) error {
	for name := range parameters {
		if err := refuseExtension(name); err != nil {
			return err
		}
	}
	return nil
}

func decodeInput(input *pb.ModelInferRequest_InferInputTensor, raw []byte, lease *budget.Lease) (*tensor.Tensor, error) {
	if err := refuseExtensions(input.GetParameters()); err != nil {
		return nil, err
	}
	dtype, shape, err := parseType(input.GetDatatype(), input.GetShape())
	if err != nil {
		return nil, err
	}
	if len(raw) > 0 {
		return tensorwire.FromRaw(dtype, shape, raw, lease)
	}
	contents := input.GetContents()
	p := &tfpb.TensorProto{
		Dtype: tfpb.DataType(dtype), TensorShape: tensorwire.ShapeProto(shape),
		BoolVal: contents.GetBoolContents(), StringVal: contents.GetBytesContents(),
		FloatVal: contents.GetFp32Contents(), DoubleVal: contents.GetFp64Contents(),
		Int64Val: contents.GetInt64Contents(), Uint64Val: contents.GetUint64Contents(),
	}
	switch dtype {
	case tensor.Uint32:
		p.Uint32Val = contents.GetUintContents()
	case tensor.Uint8, tensor.Uint16: // TensorFlow keeps these among the signed integers.
		for _, x := range contents.GetUintContents() {
			p.IntVal = append(p.IntVal, int32(x)) // One that wraps is negative, and so out of range too.
		}
	default:
		p.IntVal = contents.GetIntContents()
	}
	if count, _ := tensorwire.CountValues(p); count != shape.Len() {
		return nil, status.Errorf(status.InvalidArgument, "shape %v has %d elements, but the contents have %d of %s",
			shape, shape.Len(), count, input.GetDatatype())
	}
	return tensorwire.FromProto(p, lease)
}
