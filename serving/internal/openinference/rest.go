package openinference

import (
	"net/http"
	"strings"

	pb "github.com/kfrt/kfrt/serving/internal/inferencepb"
	"github.com/kfrt/kfrt/serving/internal/tensorjson"
	"github.com/kfrt/kfrt/serving/internal/transport"
	"github.com/kfrt/kfrt/status"
)

// REST serves the paths under /v2.
func (a *API) REST() http.Handler { return a.Gate.Handler(protocol, a.route) }

func (a *API) route(x *transport.Exchange) error {
	method := x.Request.Method
	if method == http.MethodHead {
		method = http.MethodGet
	}
	segments := transport.Segments(strings.TrimSuffix(x.Request.URL.EscapedPath(), "/"))[1:]
	if len(segments) >= 2 && segments[0] == "models" {
		return a.routeModel(x, method, segments[1], segments[2:])
	}
	switch method + " " + strings.Join(segments, "/") {
	case "GET ":
		metadata, _ := a.serverMetadata(nil) // It cannot fail.
		return x.ReplyJSON(http.StatusOK, metadata)
	case "GET health/live":
		return x.ReplyJSON(http.StatusOK, map[string]bool{"live": true})
	case "GET health/ready":
		isReady := a.Ready()
		return x.ReplyJSON(readinessCode(isReady), map[string]bool{"ready": isReady})
	case "GET models":
		return x.ReplyJSON(http.StatusOK, map[string][]string{"models": append([]string{}, a.Manager.Names()...)})
	case "POST repository/index":
		return a.restIndex(x)
	}
	return errNoRoute(x)
}

func (a *API) routeModel(x *transport.Exchange, method, name string, rest []string) error {
	version := ""
	if len(rest) >= 2 && rest[0] == "versions" {
		version = rest[1]
		rest = rest[2:]
	}
	switch method + " " + strings.Join(rest, "/") {
	case "POST infer":
		return a.restInfer(x, name, version)
	case "GET ready":
		answer, _ := a.modelReady(&pb.ModelReadyRequest{Name: name, Version: version}) // It cannot fail.
		return x.ReplyJSON(readinessCode(answer.GetReady()), map[string]any{"name": name, "ready": answer.GetReady()})
	case "GET ":
		return a.restMetadata(x, name, version)
	case "GET config":
		return a.restConfig(x, name, version)
	}
	return errNoRoute(x)
}

func errNoRoute(x *transport.Exchange) error {
	return status.Errorf(status.NotFound, "there is no route for %s %s", x.Request.Method, x.Request.URL.EscapedPath())
}

func readinessCode(isReady bool) int {
	if isReady {
		return http.StatusOK
	}
	return http.StatusServiceUnavailable
}

// object is for the replies that hold shapes, which protobuf's JSON would write as strings.
type object = map[string]any

func (a *API) restMetadata(x *transport.Exchange, name, version string) error {
	metadata, err := a.modelMetadata(&pb.ModelMetadataRequest{Name: name, Version: version})
	if err != nil {
		return err
	}
	describeAll := func(tensors []*pb.ModelMetadataResponse_TensorMetadata) []object {
		described := []object{}
		for _, t := range tensors {
			described = append(described, object{"name": t.GetName(), "datatype": t.GetDatatype(), "shape": t.GetShape()})
		}
		return described
	}
	return x.ReplyJSON(http.StatusOK, object{
		"name": name, "versions": metadata.GetVersions(), "platform": metadata.GetPlatform(),
		"inputs": describeAll(metadata.GetInputs()), "outputs": describeAll(metadata.GetOutputs()),
	})
}

func (a *API) restConfig(x *transport.Exchange, name, version string) error {
	answer, err := a.modelConfig(&pb.ModelConfigRequest{Name: name, Version: version})
	if err != nil {
		return err
	}
	config := answer.GetConfig()
	inputs := []object{}
	for _, t := range config.GetInput() {
		inputs = append(inputs, object{"name": t.GetName(), "data_type": t.GetDataType().String(), "dims": t.GetDims(), "optional": t.GetOptional()})
	}
	outputs := []object{}
	for _, t := range config.GetOutput() {
		outputs = append(outputs, object{"name": t.GetName(), "data_type": t.GetDataType().String(), "dims": t.GetDims()})
	}
	return x.ReplyJSON(http.StatusOK, object{"name": name, "platform": config.GetPlatform(), "max_batch_size": 0, "input": inputs, "output": outputs})
}

func (a *API) restIndex(x *transport.Exchange) error {
	body, err := x.ReadBody()
	if err != nil {
		return err
	}
	request := new(pb.RepositoryIndexRequest)
	if len(body) > 0 {
		s := tensorjson.NewScanner(body)
		for key := range s.Members() {
			if key == "ready" {
				request.Ready = s.Bool()
			} else {
				s.Skip()
			}
		}
		if err := s.End(); err != nil {
			return err
		}
	}
	index, _ := a.repositoryIndex(request) // It cannot fail.
	return x.ReplyJSON(http.StatusOK, append([]*pb.RepositoryIndexResponse_ModelIndex{}, index.GetModels()...))
}
