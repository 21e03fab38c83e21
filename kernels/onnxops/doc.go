// Package onnxops registers the ops to which ONNX's are translated where none of TensorFlow's means the same.
// Package onnx imports it.
//
// The ops are smaller than ONNX's own: many only work out indices, and leave the elements to the other families.
// They are a contract with the translation, and may change with it.
package onnxops
