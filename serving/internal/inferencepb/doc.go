// Package inferencepb holds the messages of the Open Inference Protocol.
//
// Field numbers and names are the protocol's. The protobuf package and the file path are our own, so a
// program may link other generated types for it too. The Go file is generated from the .proto file beside it.
package inferencepb

//go:generate go run -C ../../../internal/gen/protos . ../../../serving/internal/inferencepb
