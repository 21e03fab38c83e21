// Package tfservingpb holds the messages of TensorFlow Serving's services and configuration files.
//
// Field numbers and names are Serving's. The protobuf package and the file paths are our own, so a program
// may link Serving's generated types too. The Go files are generated from the .proto files beside them.
package tfservingpb

//go:generate go run -C ../../../internal/gen/protos . ../../../serving/internal/tfservingpb
