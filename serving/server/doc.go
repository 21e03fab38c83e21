// Package server puts a [serving.Manager] behind TensorFlow Serving's protocol and the Open Inference Protocol,
// each over REST and gRPC. docs/serving.md describes what clients see.
//
// A host with servers of its own mounts a [Handler]:
//
//	handler, err := server.NewHandler(manager, server.Options{})
//	mux.Handle("/v1/", handler)      // TensorFlow Serving
//	mux.Handle("/v2/", handler)      // Open Inference
//	handler.RegisterGRPC(grpcServer) // both
//
// [Start] is the whole of kfrt serve: a manager, a handler, their listeners and their configuration files.
package server
