package server_test

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"google.golang.org/grpc/codes"

	"github.com/kfrt/kfrt/serving"
	oip "github.com/kfrt/kfrt/serving/internal/inferencepb"
	"github.com/kfrt/kfrt/serving/internal/testmodel"
	"github.com/kfrt/kfrt/serving/server"
)

const lengthHeader = "Inference-Header-Content-Length"

func TestEveryDatatypeComesBackAsItWent(t *testing.T) {
	cases := []struct{ datatype, dtype, json, raw, contents string }{
		{"FP32", "FLOAT", "[2.0]", "\x00\x00\x00\x40", "fp32_contents: 2"},
		{"FP64", "DOUBLE", "[2.0]", "\x00\x00\x00\x00\x00\x00\x00\x40", "fp64_contents: 2"},
		{"FP16", "HALF", "[2.0]", "\x00\x40", ""},
		{"BF16", "BFLOAT16", "[2.0]", "\x00\x40", ""},
		{"INT8", "INT8", "[-128]", "\x80", "int_contents: -128"},
		{"INT16", "INT16", "[-2]", "\xfe\xff", "int_contents: -2"},
		{"INT32", "INT32", "[-2]", "\xfe\xff\xff\xff", "int_contents: -2"},
		{"INT64", "INT64", "[9223372036854775807]", "\xff\xff\xff\xff\xff\xff\xff\x7f", "int64_contents: 9223372036854775807"},
		{"UINT8", "UINT8", "[255]", "\xff", "uint_contents: 255"},
		{"UINT16", "UINT16", "[256]", "\x00\x01", "uint_contents: 256"},
		{"UINT32", "UINT32", "[4294967295]", "\xff\xff\xff\xff", "uint_contents: 4294967295"},
		{"UINT64", "UINT64", "[18446744073709551615]", "\xff\xff\xff\xff\xff\xff\xff\xff", "uint64_contents: 18446744073709551615"},
		{"BOOL", "BOOL", "[true]", "\x01", "bool_contents: true"},
		{"BYTES", "STRING", `["hi"]`, "\x02\x00\x00\x00hi", `bytes_contents: "hi"`},
	}
	var models []serving.Model
	for _, c := range cases {
		models = append(models, model(t, c.datatype, testmodel.Echo(c.dtype)))
	}
	f := start(t, server.Config{}, models...)
	for _, c := range cases {
		path := "/v2/models/" + c.datatype + "/infer"
		described := fmt.Sprintf(`"datatype":%q,"shape":[1]`, c.datatype)
		size := fmt.Sprintf(`"parameters":{"binary_data_size":%d}`, len(c.raw))
		answer := fmt.Sprintf(`{"model_name":%q,"model_version":"1","id":"7","outputs":[{"name":"y",%s,`, c.datatype, described)
		assert.Equal(t, answer+`"data":`+c.json+`}]}`, f.post(path, `{"id":"7","inputs":[{"data":`+c.json+`,"name":"x",`+described+`}]}`).body)

		head := `{"id":"7","parameters":{"binary_data_output":true},"inputs":[{"name":"x",` + described + `,` + size + `}]}`
		got := f.post(path, head+c.raw, lengthHeader, strconv.Itoa(len(head)))
		assert.Equal(t, answer+size+`}]}`+c.raw, got.body)
		assert.Equal(t, strconv.Itoa(len(got.body)-len(c.raw)), got.header.Get(lengthHeader))

		input := fmt.Sprintf(`model_name: %q inputs { name: "x" datatype: %[1]q shape: 1 `, c.datatype)
		want := parse[oip.ModelInferResponse](t, fmt.Sprintf(
			`model_name: %q model_version: "1" outputs { name: "y" datatype: %[1]q shape: 1 } raw_output_contents: %q`, c.datatype, c.raw))
		f.answers(inferMethod, parse[oip.ModelInferRequest](t, input+fmt.Sprintf("} raw_input_contents: %q", c.raw)), want)
		if c.contents != "" {
			f.answers(inferMethod, parse[oip.ModelInferRequest](t, input+"contents {"+c.contents+"} }"), want)
		}
	}
}

func TestOpenInference(t *testing.T) {
	f := start(t, server.Config{}, model(t, "m", testmodel.Adder(10), testmodel.Signatures()))
	const x = `{"name": "x", "datatype": "FP32", "shape": [1, 2], "data": [[1, 2]]}`
	f.get("/v2").is(t, 200, "binary_tensor_data")
	f.get("/v2/models/m/versions/2/ready").is(t, 200, "true")
	f.get("/v2/models/M/ready").is(t, 503, "false")
	f.get("/v2/models/M").is(t, 404, "error")
	assert.JSONEq(t, `{"name": "m", "versions": ["1", "2"], "platform": "tensorflow_savedmodel",
		"inputs": [{"name": "x", "datatype": "FP32", "shape": [-1, 2]}], "outputs": [{"name": "y", "datatype": "FP32", "shape": [-1, 2]}]}`,
		f.get("/v2/models/m").body)
	f.post("/v2/models/m/versions/1/infer", `{"inputs": [`+x+`]}`).is(t, 200, `"data":[11.0,12.0]`)
	f.post("/v2/models/m/infer", `{"parameters": {"signature_name": "total"}, "inputs": [`+x+`]}`).is(t, 200, `"shape":[],"data":[3.0]`)
	f.post("/v2/models/m/infer", `{"inputs": [`+x+`], "outputs": [{"name": "y", "parameters": {"classification": 1}}]}`).is(t, 501, "classification")

	for inputs, problem := range map[string]string{
		``:          `\"x\"`,
		x + "," + x: "twice",
		`{"name": "x", "datatype": "FP33", "shape": [1, 2], "data": [1, 2]}`:                        "not a datatype",
		`{"name": "x", "datatype": "FP64", "shape": [1, 2], "data": [1, 2]}`:                        "float64",
		`{"name": "x", "datatype": "FP32", "shape": [2, 2], "data": [1, 2]}`:                        "4 elements",
		`{"name": "x", "datatype": "FP32", "data": [1, 2]}`:                                         "shape",
		`{"name": "x", "datatype": "FP32", "shape": [1, 2]}`:                                        "either",
		`{"name": "x", "datatype": "FP32", "shape": [1, 2], "parameters": {"binary_data_size": 8}}`: "only 0 are left",
	} {
		f.post("/v2/models/m/infer", `{"inputs": [`+inputs+`]}`).is(t, 400, problem)
	}
	f.post("/v2/models/m/infer", "{}", lengthHeader, "3").is(t, 400, "the body has 2 bytes")

	for request, problem := range map[string]string{
		`inputs { name: "x" datatype: "FP32" shape: [1, 2] contents { fp32_contents: 1 } }`: "the contents have 1",
		`inputs { name: "x" datatype: "FP32" shape: [1, 2] } raw_input_contents: "abc"`:     "there are 3 bytes",
		`inputs { name: "x" datatype: "BYTES" shape: 1 } raw_input_contents: "\x09\0\0\0a"`: "not the 1 strings",
		`raw_input_contents: "abc"`: "belong to no input",
		`model_version: "one"`:      "not a number",
	} {
		f.refuses(inferMethod, parse[oip.ModelInferRequest](t, `model_name: "m" `+request), codes.InvalidArgument, problem)
	}
}
