package server_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	"github.com/kfrt/kfrt/serving/internal/testmodel"
	tfs "github.com/kfrt/kfrt/serving/internal/tfservingpb"
	"github.com/kfrt/kfrt/serving/server"
)

func TestServingREST(t *testing.T) {
	f := start(t, server.Config{}, model(t, "m", testmodel.Adder(10), testmodel.Signatures()), model(t, "a b", testmodel.ScalarAdder(2)))
	for _, c := range []struct{ path, request, want string }{
		{"m:predict", `{"instances": [[1, 2], [0.5, -1]]}`, `{"predictions":[[2.0,3.0],[1.5,0.0]]}`},
		{"m:predict", `{"instances": [{"x": [NaN, -Infinity]}]}`, `{"predictions":[[NaN,-Infinity]]}`},
		{"m/VERSIONS/1:Predict", `{"inputs": [[1, 2]]}`, `{"outputs":[[11.0,12.0]]}`},
		{"m:predict", `{"inputs": {"x": [[1, 2]]}, "signature_name": "total"}`, `{"outputs":3.0}`},
		{"m:predict", `{"signature_name": "words", "instances": [{"x": [1, 2], "word": "é\n"}, {"word": {"b64": "aGk="}, "x": [3, 4]}]}`,
			`{"predictions":[{"text":"é\n","text_bytes":{"b64":"w6kK"},"y":[2.0,3.0]},{"text":"hi","text_bytes":{"b64":"aGk="},"y":[4.0,5.0]}]}`},
		{"m:classify", `{"signature_name": "classify", "examples": [{"x": [0.5, 2.0]}]}`, `{"results":[[["0.5",0.5],["2.0",2.0]]]}`},
		{"m:regress", `{"signature_name": "regress", "context": {"x": [1.0, 1.0]}, "examples": [{}, {"x": [1.0, 2.0]}]}`, `{"results":[2.0,3.0]}`},
		{"a%20b:predict", `{"instances": [1.0, 2.0, 5.0]}`, `{"predictions":[3.0,4.0,7.0]}`},
	} {
		assert.Equal(t, c.want, f.post("/v1/models/"+c.path, c.request).body)
	}
	assert.JSONEq(t, `{"model_version_status": [{"version": "1", "state": "AVAILABLE", "status": {"error_code": "OK", "error_message": ""}}]}`,
		f.get("/v1/models/m/versions/1").body)
	metadata := f.get("/v1/models/m/metadata")
	metadata.is(t, 200, `"metadata":{"signature_def":{"signature_def":{"classify":{`)
	metadata.is(t, 200, `"method_name":"tensorflow/serving/regress"`)

	for _, c := range []struct {
		path, request string
		code          int
		problem       string
	}{
		{"nobody:predict", rowJSON, 404, "Servable not found for request: Latest(nobody)"},
		{"..%2F..%2Fm:predict", rowJSON, 404, "Latest(../../m)"},
		{"m/versions/3:predict", rowJSON, 404, "Specific(m, 3)"},
		{"m:guess", rowJSON, 400, "Malformed request"},
		{"m:predict", ``, 400, "The document is empty"},
		{"m:predict", `{"instances": [[1, 2]]`, 400, "JSON Parse error"},
		{"m:predict", `{"instances": [[1, 2]], "inputs": [[1, 2]]}`, 400, "only one of"},
		{"m:predict", `{"instances": [[1, 2], [3]]}`, 400, "element: 1"},
		{"m:predict", `{"instances": [["a", "b"]]}`, 400, "not of expected type"},
		{"m:predict", `{"instances": [[1, 2, 3]]}`, 400, "[1,3]"},
		{"a%20b:predict", `{"instances": [[1, 2, 3]]}`, 400, "[1,3]"},
		{"m:predict", `{"instances": ` + strings.Repeat("[", 100) + strings.Repeat("]", 100) + `}`, 400, "more than 64 deep"},
		{"m:predict", `{"signature_name": "z", "instances": [[1, 2]]}`, 400, "not found in signature def"},
		{"m:predict", `{"signature_name": "total", "instances": [[1, 2]]}`, 400, "no shape information"},
		{"m:predict", `{"signature_name": "words", "inputs": {"x": [[1, 2]]}}`, 400, "Missing named input: word"},
		{"m:regress", `{"signature_name": "regress", "examples": [{"x": [1, 2]}]}`, 400, "x"},
		{"m:classify", `{"examples": [{}]}`, 400, "needs the input"},
	} {
		got := f.post("/v1/models/"+c.path, c.request)
		got.is(t, c.code, c.problem)
		assert.True(t, json.Valid([]byte(got.body)), got.body)
	}
}

func TestABrokenVersionShowsInTheStatus(t *testing.T) {
	f := start(t, server.Config{}, model(t, "m", testmodel.Adder(1), "meta_graphs {"))
	f.get("/v1/models/m").is(t, 200, `{"version":"2","state":"END","status":{"error_code":"`)
	f.get("/v1/models/m").is(t, 200, testmodel.File)
	f.post("/v1/models/m:predict", rowJSON).is(t, 200, "[[2.0,3.0]]")
}

func TestCORSIsOptIn(t *testing.T) {
	for _, origin := range []string{"", "*"} {
		f := start(t, server.Config{Handler: server.Options{AllowCORS: origin != ""}})
		assert.Equal(t, origin, f.send(t.Context(), http.MethodOptions, "/v1/models/m:predict", nil).header.Get("Access-Control-Allow-Origin"))
	}
}

const (
	prediction   = "/tensorflow.serving.PredictionService/"
	reloadMethod = "/tensorflow.serving.ModelService/HandleReloadConfigRequest"
	examples     = `input { example_list { examples { features { feature { key: "x" value { float_list { value: [1, 2] } } } } } } }`
)

func spec(signature string) string {
	return fmt.Sprintf(`model_spec { name: "m" version { value: 1 } signature_name: %q }`, signature)
}

func TestServingGRPC(t *testing.T) {
	f := start(t, server.Config{}, model(t, "m", testmodel.Signatures()))
	const classes = `{ classifications { classes { label: "1.0" score: 1 } classes { label: "2.0" score: 2 } } }`
	const values = `{ regressions { value: 3 } }`
	const y = `outputs { key: "y" value { dtype: DT_FLOAT tensor_shape { dim { size: 1 } dim { size: 2 } } float_val: [2, 3] } }`
	const word = `inputs { key: "word" value { dtype: DT_STRING tensor_shape { dim { size: 1 } } string_val: "a" } }`
	f.answers(predictMethod, parse[tfs.PredictRequest](t, `model_spec { name: "m" }`+rowProto), parse[tfs.PredictResponse](t, spec("serving_default")+y))
	f.answers(predictMethod, parse[tfs.PredictRequest](t, spec("words")+rowProto+word+`output_filter: "y"`), parse[tfs.PredictResponse](t, spec("words")+y))
	f.answers(prediction+"Classify", parse[tfs.ClassificationRequest](t, spec("classify")+examples),
		parse[tfs.ClassificationResponse](t, spec("classify")+"result"+classes))
	f.answers(prediction+"Regress", parse[tfs.RegressionRequest](t, spec("regress")+examples),
		parse[tfs.RegressionResponse](t, spec("regress")+"result"+values))
	f.answers(prediction+"MultiInference",
		parse[tfs.MultiInferenceRequest](t, examples+`tasks {`+spec("regress")+`method_name: "tensorflow/serving/regress" }
			tasks {`+spec("classify")+`method_name: "tensorflow/serving/classify" }`),
		parse[tfs.MultiInferenceResponse](t, `results {`+spec("regress")+`regression_result`+values+`}
			results {`+spec("classify")+`classification_result`+classes+`}`))
	f.answers("/tensorflow.serving.ModelService/GetModelStatus", parse[tfs.GetModelStatusRequest](t, spec("")),
		parse[tfs.GetModelStatusResponse](t, `model_version_status { version: 1 state: AVAILABLE status {} }`))
	f.refuses(prediction+"GetModelMetadata", parse[tfs.GetModelMetadataRequest](t, spec("")), codes.InvalidArgument, "at least one metadata_field")

	x := func(fields string) string { return spec("") + `inputs { key: "x" value { ` + fields + ` } }` }
	for _, c := range []struct {
		request string
		code    codes.Code
		problem string
	}{
		{rowProto, codes.InvalidArgument, "Missing ModelSpec"},
		{`model_spec { name: "z" }`, codes.NotFound, "Latest(z)"},
		{spec("z") + rowProto, codes.FailedPrecondition, `key "z" not found`},
		{spec("") + rowProto + word, codes.InvalidArgument, "input size does not match signature"},
		{spec("") + rowProto + `output_filter: "z"`, codes.InvalidArgument, "output tensor alias not found"},
		{x(`dtype: DT_FLOAT float_val: [1, 2]`), codes.InvalidArgument, "there are 2 values"},
		{x(`dtype: DT_FLOAT int_val: 1`), codes.InvalidArgument, "not in the field"},
		{x(`dtype: DT_INT8 int_val: 300`), codes.InvalidArgument, "out of the range"},
		{x(`dtype: DT_FLOAT tensor_shape { dim { size: -1 } }`), codes.InvalidArgument, "the size -1"},
		{x(`dtype: DT_FLOAT tensor_shape { dim { size: 200000000 } dim { size: 2 } } float_val: 1`), codes.ResourceExhausted, "too large"},
	} {
		f.refuses(predictMethod, parse[tfs.PredictRequest](t, c.request), c.code, c.problem)
	}
}

func TestServingSwitches(t *testing.T) {
	f := start(t, server.Config{Handler: server.Options{PackTensors: true, CheckMethodNames: true}}, model(t, "m", testmodel.Signatures()))
	f.answers(predictMethod, parse[tfs.PredictRequest](t, spec("")+rowProto), parse[tfs.PredictResponse](t, spec("serving_default")+
		`outputs { key: "y" value { dtype: DT_FLOAT tensor_shape { dim { size: 1 } dim { size: 2 } } tensor_content: "\0\0\0@\0\0@@" } }`))
	f.refuses(prediction+"Regress", parse[tfs.RegressionRequest](t, spec("classify")+examples), codes.InvalidArgument, "method_name")
}

func TestReloadStaysInsideItsFolder(t *testing.T) {
	root := t.TempDir()
	inside := filepath.Join(root, "inside")
	testmodel.Write(t, inside, 1, testmodel.Adder(5))
	outside := testmodel.Base(t, testmodel.Adder(1))
	require.NoError(t, os.Symlink(outside, filepath.Join(root, "link")))
	reload := func(path string) proto.Message {
		return parse[tfs.ReloadConfigRequest](t, fmt.Sprintf(`config { model_config_list { config { name: "m" base_path: %q } } }`, path))
	}
	start(t, server.Config{}).refuses(reloadMethod, reload(inside), codes.PermissionDenied, "allow_config_reload")

	f := start(t, server.Config{Handler: server.Options{ReloadRoot: root}}, model(t, "m", testmodel.Adder(1)))
	for _, path := range []string{outside, filepath.Join(root, "link"), root + "/../" + filepath.Base(outside), filepath.Join(root, "absent")} {
		f.refuses(reloadMethod, reload(path), codes.PermissionDenied, "not inside")
	}
	f.answers(reloadMethod, reload(inside), parse[tfs.ReloadConfigResponse](t, "status {}"))
	f.post("/v1/models/m:predict", rowJSON).is(t, 200, "[[6.0,7.0]]")
}
