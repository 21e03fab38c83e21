// Package onnxpb holds the protobuf messages of ONNX files, with only the fields that kfrt reads.
//
// Field numbers are ONNX's. The protobuf package and the file's path are our own, so a program may link ONNX's
// generated types too. The Go file is generated from the .proto file beside it.
package onnxpb

//go:generate go run -C ../../../internal/gen/protos . ../../../onnx/internal/onnxpb
