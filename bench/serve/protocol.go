package main

import (
	"encoding/binary"
	"encoding/json"
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/kfrt/kfrt/tensor"
)

// protocol is a form of the Open Inference Protocol, which both servers speak.
type protocol string

const (
	overGRPC   protocol = "gRPC"
	binaryREST protocol = "binary REST"
	jsonREST   protocol = "JSON"
	// jsonInputs sends JSON, and asks for a binary answer.
	jsonInputs protocol = "JSON inputs"
)

const lengthHeader = "Inference-Header-Content-Length"

var datatypes = map[tensor.DType]string{tensor.Float32: "FP32", tensor.Int32: "INT32"}

// encode returns all the bytes of a request, so that the load spends its time on nothing but sending them.
func (p protocol) encode(s sample) ([]byte, error) {
	if p == overGRPC {
		return encodeGRPC(s), nil
	}
	var inputs []map[string]any
	var raw []byte
	for i, t := range s.inputs {
		input := map[string]any{"name": s.names[i], "datatype": datatypes[t.DType()], "shape": []int(t.Shape())}
		switch {
		case p == binaryREST:
			input["parameters"] = map[string]int{"binary_data_size": len(t.Bytes())}
			raw = append(raw, t.Bytes()...)
		case t.DType() == tensor.Float32:
			input["data"] = tensor.Flat[float32](t)
		default:
			input["data"] = tensor.Flat[int32](t)
		}
		inputs = append(inputs, input)
	}
	text, err := json.Marshal(map[string]any{"inputs": inputs, "parameters": map[string]bool{"binary_data_output": p != jsonREST}})
	kind := "Content-Type: application/json"
	if p == binaryREST {
		kind = fmt.Sprintf("Content-Type: application/octet-stream\r\n%s: %d", lengthHeader, len(text))
	}
	const format = "POST /v2/models/m/infer HTTP/1.1\r\nHost: localhost\r\n%s\r\nContent-Length: %d\r\n\r\n%s%s"
	return fmt.Appendf(nil, format, kind, len(text)+len(raw), text, raw), err
}

func encodeGRPC(s sample) []byte {
	const modelName, inputs, rawInputContents = 1, 5, 7
	const name, datatype, shape = 1, 2, 3
	field := func(out []byte, number protowire.Number, value []byte) []byte {
		return protowire.AppendBytes(protowire.AppendTag(out, number, protowire.BytesType), value)
	}
	message := field(nil, modelName, []byte("m"))
	for i, t := range s.inputs {
		var dims []byte
		for _, size := range t.Shape() {
			dims = protowire.AppendVarint(dims, uint64(size))
		}
		input := field(nil, name, []byte(s.names[i]))
		input = field(input, datatype, []byte(datatypes[t.DType()]))
		input = field(input, shape, dims)
		message = field(message, inputs, input)
		message = field(message, rawInputContents, t.Bytes())
	}
	return message
}

// decode returns the count floats of a reply's one output. In the binary forms they are its last bytes.
func (p protocol) decode(reply []byte, count int) ([]float32, error) {
	if p == jsonREST {
		var parsed struct{ Outputs [1]struct{ Data []float32 } }
		err := json.Unmarshal(reply, &parsed)
		return parsed.Outputs[0].Data, err
	}
	values := make([]float32, count)
	_, err := binary.Decode(reply[max(0, len(reply)-4*count):], binary.LittleEndian, values)
	return values, err
}
