package tfserving

import (
	"cmp"
	"context"
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"

	"github.com/kfrt/kfrt/serving/internal/budget"
	"github.com/kfrt/kfrt/serving/internal/tensorwire"
	pb "github.com/kfrt/kfrt/serving/internal/tfservingpb"
	"github.com/kfrt/kfrt/serving/internal/transport"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
	"github.com/kfrt/kfrt/tfpb"
)

// Package is the protocol's protobuf package.
const Package = "tensorflow.serving"

// signaturesField is the only kind of metadata.
const signaturesField = "signature_def"

// RegisterGRPC adds PredictionService and ModelService to a server.
func (a *API) RegisterGRPC(server grpc.ServiceRegistrar) {
	prediction := a.gate.NewService(protocol, Package+".PredictionService")
	transport.AddMethod(prediction, "Predict", a.grpcPredict)
	transport.AddMethod(prediction, "Classify", a.grpcClassify)
	transport.AddMethod(prediction, "Regress", a.grpcRegress)
	transport.AddMethod(prediction, "MultiInference", a.grpcMultiInference)
	transport.AddQuery(prediction, "GetModelMetadata", a.grpcMetadata)
	prediction.Register(server)

	models := a.gate.NewService(protocol, Package+".ModelService")
	transport.AddQuery(models, "GetModelStatus", a.grpcStatus)
	transport.AddMethod(models, "HandleReloadConfigRequest", a.grpcReload)
	models.Register(server)
}

func (a *API) inferOverGRPC(ctx context.Context, name string, p *pb.ModelSpec, answer func(*call) error) error {
	spec, err := specOf(p)
	if err != nil {
		return err
	}
	return a.infer(ctx, method{name, "GRPC"}, time.Now(), spec, answer)
}

func (a *API) grpcPredict(ctx context.Context, request *pb.PredictRequest, lease *budget.Lease) (*pb.PredictResponse, error) {
	response := &pb.PredictResponse{Outputs: map[string]*tfpb.TensorProto{}}
	return response, a.inferOverGRPC(ctx, "Predict", request.GetModelSpec(), func(c *call) error {
		name := request.GetModelSpec().GetSignatureName()
		signature, err := c.version.Signature(name)
		if err != nil {
			return status.Errorf(status.FailedPrecondition, "Serving signature key %q not found.", cmp.Or(name, defaultSignature))
		}
		inputs, err := tensorwire.FromProtos(request.GetInputs(), lease)
		if err != nil {
			return err
		}
		outputs, err := c.predict(signature, inputs, request.GetOutputFilter(), lease)
		if err != nil {
			return err
		}
		for name, output := range outputs {
			response.Outputs[name], err = tensorwire.ToProto(output, a.options.PackTensors, lease)
			if err != nil {
				return status.Annotate(err, "output %q", name)
			}
		}
		response.ModelSpec = c.describe(name)
		return nil
	})
}

func (a *API) grpcClassify(ctx context.Context, request *pb.ClassificationRequest, lease *budget.Lease) (*pb.ClassificationResponse, error) {
	response := new(pb.ClassificationResponse)
	return response, a.inferOverGRPC(ctx, "Classify", request.GetModelSpec(), func(c *call) error {
		examples, err := tensorwire.FromExamples(request.GetInput(), lease)
		if err != nil {
			return err
		}
		signature := request.GetModelSpec().GetSignatureName()
		response.ModelSpec = c.describe(signature)
		response.Result, err = a.classify(c, signature, examples, lease)
		return err
	})
}

func (a *API) grpcRegress(ctx context.Context, request *pb.RegressionRequest, lease *budget.Lease) (*pb.RegressionResponse, error) {
	response := new(pb.RegressionResponse)
	return response, a.inferOverGRPC(ctx, "Regress", request.GetModelSpec(), func(c *call) error {
		examples, err := tensorwire.FromExamples(request.GetInput(), lease)
		if err != nil {
			return err
		}
		signature := request.GetModelSpec().GetSignatureName()
		response.ModelSpec = c.describe(signature)
		response.Result, err = a.regress(c, signature, examples, lease)
		return err
	})
}

// grpcMultiInference takes the version from the first task.
func (a *API) grpcMultiInference(ctx context.Context, request *pb.MultiInferenceRequest, lease *budget.Lease) (*pb.MultiInferenceResponse, error) {
	tasks := request.GetTasks()
	if len(tasks) == 0 {
		return nil, status.Errorf(status.InvalidArgument, "Tasks is empty")
	}
	response := new(pb.MultiInferenceResponse)
	return response, a.inferOverGRPC(ctx, "MultiInference", tasks[0].GetModelSpec(), func(c *call) error {
		examples, err := tensorwire.FromExamples(request.GetInput(), lease)
		if err != nil {
			return err
		}
		var done []string
		for _, task := range tasks {
			signature := cmp.Or(task.GetModelSpec().GetSignatureName(), defaultSignature)
			if task.GetModelSpec().GetName() != c.version.Name() {
				return status.Errorf(status.InvalidArgument, "All ModelSpecs in a MultiInferenceRequest must access the same model name.")
			}
			if slices.Contains(done, signature) {
				return status.Errorf(status.InvalidArgument, "Duplicate evaluation of signature: %s", signature)
			}
			done = append(done, signature)
			result, err := a.runTask(c, task.GetMethodName(), signature, examples, lease)
			if err != nil {
				return err
			}
			response.Results = append(response.Results, result)
		}
		return nil
	})
}

func (a *API) runTask(c *call, method, signature string, examples *tensor.Tensor, lease *budget.Lease) (*pb.InferenceResult, error) {
	result := &pb.InferenceResult{ModelSpec: c.describe(signature)}
	switch method {
	case classifyMethod:
		classes, err := a.classify(c, signature, examples, lease)
		result.Result = &pb.InferenceResult_ClassificationResult{ClassificationResult: classes}
		return result, err
	case regressMethod:
		values, err := a.regress(c, signature, examples, lease)
		result.Result = &pb.InferenceResult_RegressionResult{RegressionResult: values}
		return result, err
	default:
		return nil, status.Errorf(status.Unimplemented, "Unsupported signature method_name: %s", method)
	}
}

func (a *API) grpcMetadata(request *pb.GetModelMetadataRequest) (*pb.GetModelMetadataResponse, error) {
	spec, err := specOf(request.GetModelSpec())
	if err != nil {
		return nil, err
	}
	if len(request.GetMetadataField()) == 0 {
		return nil, status.Errorf(status.InvalidArgument, "GetModelMetadataRequest must specify at least one metadata_field")
	}
	for _, field := range request.GetMetadataField() {
		if field != signaturesField {
			return nil, status.Errorf(status.InvalidArgument, "Metadata field %s is not supported", field)
		}
	}
	version, signatures, err := a.metadata(spec)
	if err != nil {
		return nil, err
	}
	packed := &anypb.Any{TypeUrl: "type.googleapis.com/" + Package + ".SignatureDefMap"}
	packed.Value, err = proto.Marshal(signatures)
	return &pb.GetModelMetadataResponse{ModelSpec: version, Metadata: map[string]*anypb.Any{signaturesField: packed}}, err
}

func (a *API) grpcStatus(request *pb.GetModelStatusRequest) (*pb.GetModelStatusResponse, error) {
	spec, err := specOf(request.GetModelSpec())
	if err != nil {
		return nil, err
	}
	return a.status(spec)
}

func (a *API) grpcReload(ctx context.Context, request *pb.ReloadConfigRequest, _ *budget.Lease) (*pb.ReloadConfigResponse, error) {
	return &pb.ReloadConfigResponse{Status: describeError(nil)}, a.reload(ctx, request.GetConfig())
}
