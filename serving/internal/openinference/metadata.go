package openinference

import (
	"slices"
	"strconv"

	"github.com/kfrt/kfrt"
	"github.com/kfrt/kfrt/serving"
	pb "github.com/kfrt/kfrt/serving/internal/inferencepb"
	"github.com/kfrt/kfrt/serving/internal/transport"
)

func (a *API) serverMetadata(*pb.ServerMetadataRequest) (*pb.ServerMetadataResponse, error) {
	return &pb.ServerMetadataResponse{Name: "kfrt", Version: a.Version, Extensions: []string{"binary_tensor_data", "model_configuration"}}, nil
}

func (a *API) modelReady(request *pb.ModelReadyRequest) (*pb.ModelReadyResponse, error) {
	version, err := a.acquire(request.GetName(), request.GetVersion())
	if err == nil {
		version.Release()
	}
	return &pb.ModelReadyResponse{Ready: err == nil}, nil
}

// describe returns the platform and the default signature of a version.
func (a *API) describe(name, number string) (platform string, signature kfrt.Signature, err error) {
	version, err := a.acquire(name, number)
	if err != nil {
		return "", signature, err
	}
	defer version.Release()
	signature, err = version.Signature("")
	return version.Platform(), signature, err
}

// dimsOf gives [-1] for an unknown rank, which the protocol cannot state.
func dimsOf(info kfrt.TensorInfo) []int64 {
	if !info.Shape.KnownRank {
		return []int64{-1}
	}
	return wideDims(info.Shape.Dims)
}

func (a *API) modelMetadata(request *pb.ModelMetadataRequest) (*pb.ModelMetadataResponse, error) {
	platform, signature, err := a.describe(request.GetName(), request.GetVersion())
	if err != nil {
		return nil, err
	}
	describeAll := func(infos []kfrt.TensorInfo) (described []*pb.ModelMetadataResponse_TensorMetadata) {
		for _, info := range infos {
			datatype, _ := datatypeOf(info.DType)
			described = append(described, &pb.ModelMetadataResponse_TensorMetadata{Name: info.Name, Datatype: datatype, Shape: dimsOf(info)})
		}
		return described
	}
	metadata := &pb.ModelMetadataResponse{
		Name: request.GetName(), Platform: platform, Inputs: describeAll(signature.Inputs), Outputs: describeAll(signature.Outputs),
	}
	statuses, err := a.Manager.Status(serving.Spec{Name: request.GetName()})
	for _, described := range slices.Backward(statuses) {
		if described.State == serving.Available {
			metadata.Versions = append(metadata.Versions, strconv.FormatInt(described.Version, 10))
		}
	}
	return metadata, err
}

// modelConfig gives whole shapes, which Triton's clients expect when max_batch_size is 0.
func (a *API) modelConfig(request *pb.ModelConfigRequest) (*pb.ModelConfigResponse, error) {
	platform, signature, err := a.describe(request.GetName(), request.GetVersion())
	if err != nil {
		return nil, err
	}
	config := &pb.ModelConfig{Name: request.GetName(), Platform: platform}
	for _, info := range signature.Inputs {
		_, datatype := datatypeOf(info.DType)
		config.Input = append(config.Input, &pb.ModelInput{Name: info.Name, DataType: datatype, Dims: dimsOf(info), Optional: info.IsOptional})
	}
	for _, info := range signature.Outputs {
		_, datatype := datatypeOf(info.DType)
		config.Output = append(config.Output, &pb.ModelOutput{Name: info.Name, DataType: datatype, Dims: dimsOf(info)})
	}
	return &pb.ModelConfigResponse{Config: config}, nil
}

var stateNames = map[serving.State]string{
	serving.Loading: "LOADING", serving.Available: "READY", serving.Unloading: "UNLOADING", serving.Ended: "UNAVAILABLE",
}

func (a *API) repositoryIndex(request *pb.RepositoryIndexRequest) (*pb.RepositoryIndexResponse, error) {
	index := new(pb.RepositoryIndexResponse)
	for _, name := range a.Manager.Names() {
		statuses, err := a.Manager.Status(serving.Spec{Name: name})
		if err != nil && !request.GetReady() {
			index.Models = append(index.Models, &pb.RepositoryIndexResponse_ModelIndex{
				Name: name, State: stateNames[serving.Ended], Reason: transport.Message(err),
			})
		}
		for _, described := range slices.Backward(statuses) {
			if described.State == serving.Available || !request.GetReady() {
				index.Models = append(index.Models, &pb.RepositoryIndexResponse_ModelIndex{
					Name: name, Version: strconv.FormatInt(described.Version, 10),
					State: stateNames[described.State], Reason: transport.Message(described.Err),
				})
			}
		}
	}
	return index, nil
}
