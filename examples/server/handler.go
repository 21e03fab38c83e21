package main

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"time"

	"github.com/kfrt/kfrt"
	"github.com/kfrt/kfrt/interop"
	"github.com/kfrt/kfrt/serving"
	"github.com/kfrt/kfrt/serving/server"
	"github.com/kfrt/kfrt/status"
)

const (
	maxRequestBytes = 16 << 20
	callTimeout     = 10 * time.Second
)

// tensors is the body of a request or a response: nested arrays by name.
type tensors map[string]json.RawMessage

func newHandler(manager *serving.Manager) (http.Handler, error) {
	protocols, err := server.NewHandler(manager, server.Options{})
	if err != nil {
		return nil, err
	}
	mux := http.NewServeMux()
	mux.Handle("/v1/", protocols)
	mux.Handle("/v2/", protocols)
	mux.HandleFunc("POST /reload", func(w http.ResponseWriter, r *http.Request) {
		if err := manager.Sync(r.Context()); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
		}
	})
	mux.HandleFunc("POST /predict", func(w http.ResponseWriter, r *http.Request) {
		var request tensors
		if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxRequestBytes)).Decode(&request); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		response, err := predict(r.Context(), manager, request)
		if err != nil {
			http.Error(w, err.Error(), httpStatus(err))
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(response) // It fails only if the client has gone.
	})
	return mux, nil
}

func predict(ctx context.Context, manager *serving.Manager, request tensors) (tensors, error) {
	version, err := manager.Acquire(serving.Spec{Name: modelName})
	if err != nil {
		return nil, err
	}
	defer version.Release()
	model := version.Model()
	inputs, err := decode(model, request)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	outputs, err := model.Run(ctx, inputs)
	if err != nil {
		return nil, err
	}
	response := tensors{}
	for name, output := range outputs {
		if response[name], err = interop.ToJSON(output); err != nil {
			return nil, err
		}
		output.Release()
	}
	return response, nil
}

func decode(model *kfrt.Model, request tensors) (kfrt.Inputs, error) {
	signature, err := model.Signature("")
	if err != nil {
		return nil, err
	}
	inputs := kfrt.Inputs{}
	for name, text := range request {
		i := slices.IndexFunc(signature.Inputs, func(info kfrt.TensorInfo) bool { return info.Name == name })
		if i < 0 {
			return nil, status.Errorf(status.InvalidArgument, "the model has no input %q", name)
		}
		if inputs[name], err = interop.FromJSON(text, signature.Inputs[i].DType); err != nil {
			return nil, status.Annotate(err, "input %q", name)
		}
	}
	return inputs, nil
}

func httpStatus(err error) int {
	switch status.CodeOf(err) {
	case status.InvalidArgument:
		return http.StatusBadRequest
	case status.ResourceExhausted, status.DeadlineExceeded:
		return http.StatusServiceUnavailable
	default:
		return http.StatusInternalServerError
	}
}
