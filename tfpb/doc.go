// Package tfpb holds the protobuf messages of TensorFlow's files: graphs,
// functions, SavedModels, checkpoints and Example records.
//
// Field numbers and the names of messages, fields and enum values are
// TensorFlow's, so its binary and text files parse as they are. The protobuf
// package (kfrt.tfpb) and the file paths are our own, so a program may link
// TensorFlow's generated types too; convert between the two through their bytes.
// Fields that are not declared here survive a binary round trip.
//
// The Go files are generated from the .proto files beside them.
package tfpb

//go:generate go run -C ../internal/gen/protos . ../../../tfpb
