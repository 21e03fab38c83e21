package server_test

import (
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	grpcstatus "google.golang.org/grpc/status"
	"google.golang.org/grpc/test/bufconn"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/kfrt/kfrt/serving"
	oip "github.com/kfrt/kfrt/serving/internal/inferencepb"
	"github.com/kfrt/kfrt/serving/internal/testmodel"
	tfs "github.com/kfrt/kfrt/serving/internal/tfservingpb"
	"github.com/kfrt/kfrt/serving/server"
)

// newHandler serves the model "m" with no network.
func newHandler(tb testing.TB, text string) *server.Handler {
	logger := slog.New(slog.DiscardHandler)
	manager, err := serving.NewManager(serving.Options{Logger: logger, PollInterval: -1})
	require.NoError(tb, err)
	tb.Cleanup(func() { assert.NoError(tb, manager.Close()) })
	require.NoError(tb, manager.Configure([]serving.Model{model(tb, "m", text)}))
	require.NoError(tb, manager.Sync(tb.Context()))
	options := tight
	options.Logger = logger
	handler, err := server.NewHandler(manager, options)
	require.NoError(tb, err)
	return handler
}

// A panic is answered with 500, so no input may get that.
func FuzzREST(f *testing.F) {
	const head = `{"inputs":[{"name":"x","datatype":"FP32","shape":[1,2],"parameters":{"binary_data_size":8}}]}`
	f.Add("/v1/models/m:predict", rowJSON, "")
	f.Add("/v1/models/m/versions/1:predict", `{"signature_name":"words","inputs":{"x":[[1e3,NaN]],"word":[{"b64":"aGk="}]}}`, "")
	f.Add("/v1/models/m:predict", `{"signature_name":"words","instances":[{"x":[1,2],"word":"\u00e9"}]}`, "")
	f.Add("/v1/models/m:classify", `{"signature_name":"classify","context":{"a":"b"},"examples":[{"x":[1.0,2.0],"n":[1,true]}]}`, "")
	f.Add("/v1/models/m:regress", `{"signature_name":"regress","examples":[{"x":[1.0,2.0]}]}`, "")
	f.Add("/v2/models/m/infer", `{"id":"1","inputs":[{"name":"x","datatype":"FP32","shape":[1,2],"data":[1,2]}],"outputs":[{"name":"y"}]}`, "")
	f.Add("/v2/models/m/infer", head+"12345678", strconv.Itoa(len(head)))
	f.Add("/v2/repository/index", `{"ready":true}`, "")
	handler := newHandler(f, testmodel.Signatures())
	f.Fuzz(func(t *testing.T, path, body, length string) {
		request := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(body))
		request.URL.Path = path
		request.Header.Set(lengthHeader, length)
		response := httptest.NewRecorder()
		handler.ServeHTTP(response, request)
		require.NotEqual(t, 500, response.Code, response.Body.String())
		if response.Code != 200 {
			require.True(t, json.Valid(response.Body.Bytes()), response.Body.String())
		}
	})
}

func FuzzGRPC(f *testing.F) {
	const x = `model_name: "m" inputs { name: "x" datatype: "FP32" shape: [1, 2] `
	seeds := []struct {
		method  string
		request proto.Message
	}{
		{predictMethod, parse[tfs.PredictRequest](f, spec("")+rowProto)},
		{prediction + "Classify", parse[tfs.ClassificationRequest](f, spec("classify")+examples)},
		{prediction + "Regress", parse[tfs.RegressionRequest](f, spec("regress")+examples)},
		{prediction + "MultiInference", parse[tfs.MultiInferenceRequest](f, examples+`tasks {`+spec("regress")+`method_name: "tensorflow/serving/regress" }`)},
		{prediction + "GetModelMetadata", parse[tfs.GetModelMetadataRequest](f, spec("")+`metadata_field: "signature_def"`)},
		{inferMethod, parse[oip.ModelInferRequest](f, x+`contents { fp32_contents: [1, 2] } } outputs { name: "y" }`)},
		{inferMethod, parse[oip.ModelInferRequest](f, x+`} raw_input_contents: "12345678"`)},
	}
	for i, seed := range seeds {
		data, err := proto.Marshal(seed.request)
		require.NoError(f, err)
		f.Add(uint(i), data)
	}
	host := grpc.NewServer()
	newHandler(f, testmodel.Signatures()).RegisterGRPC(host)
	listener := bufconn.Listen(1 << 20)
	go func() { _ = host.Serve(listener) }()
	f.Cleanup(host.Stop)
	conn, err := grpc.NewClient("passthrough:///memory", grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return listener.DialContext(ctx) }))
	require.NoError(f, err)
	f.Cleanup(func() { _ = conn.Close() })
	f.Fuzz(func(t *testing.T, method uint, data []byte) {
		request := new(emptypb.Empty)
		request.ProtoReflect().SetUnknown(data) // They are sent as they are.
		err := conn.Invoke(t.Context(), seeds[method%uint(len(seeds))].method, request, new(emptypb.Empty))
		require.NotContains(t, []codes.Code{codes.Internal, codes.Unknown, codes.Unavailable}, grpcstatus.Code(err), "%v", err)
	})
}

// BenchmarkREST shows what a small request costs beside the network and the model.
func BenchmarkREST(b *testing.B) {
	handler := newHandler(b, testmodel.Adder(1))
	for name, c := range map[string]struct{ path, body string }{
		"tensorflow_serving": {"/v1/models/m:predict", rowJSON},
		"open_inference":     {"/v2/models/m/infer", `{"inputs":[{"name":"x","datatype":"FP32","shape":[1,2],"data":[1,2]}]}`},
	} {
		b.Run(name, func(b *testing.B) {
			request := httptest.NewRequest(http.MethodPost, c.path, strings.NewReader(c.body))
			for b.Loop() {
				request.Body = io.NopCloser(strings.NewReader(c.body))
				response := httptest.NewRecorder()
				handler.ServeHTTP(response, request)
				if response.Code != 200 {
					b.Fatal(response.Body)
				}
			}
		})
	}
}
