package server_test

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	reflectionpb "google.golang.org/grpc/reflection/grpc_reflection_v1"
	grpcstatus "google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/kfrt/kfrt"
	"github.com/kfrt/kfrt/serving"
	"github.com/kfrt/kfrt/serving/batching"
	oip "github.com/kfrt/kfrt/serving/internal/inferencepb"
	"github.com/kfrt/kfrt/serving/internal/testmodel"
	tfs "github.com/kfrt/kfrt/serving/internal/tfservingpb"
	"github.com/kfrt/kfrt/serving/server"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	predictMethod = "/tensorflow.serving.PredictionService/Predict"
	inferMethod   = "/inference.GRPCInferenceService/ModelInfer"
	// rowJSON and rowProto are one row for the model "m".
	rowJSON  = `{"instances": [[1, 2]]}`
	rowProto = `inputs { key: "x" value { dtype: DT_FLOAT tensor_shape { dim { size: 1 } dim { size: 2 } } float_val: [1, 2] } }`
)

// fixture is a server on loopback, and clients of it.
type fixture struct {
	*server.Server
	t      *testing.T
	url    string
	client *http.Client
	conn   *grpc.ClientConn
}

func model(t testing.TB, name string, versions ...string) serving.Model {
	return serving.Model{Name: name, BasePath: testmodel.Base(t, versions...), Policy: serving.All()}
}

func start(t *testing.T, config server.Config, models ...serving.Model) *fixture {
	config.Models = models
	config.RESTAddress = "127.0.0.1:0"
	config.GRPCAddress = "127.0.0.1:0"
	config.Manager.Logger = slog.New(slog.DiscardHandler)
	running, err := server.Start(t.Context(), config)
	require.NoError(t, err)
	f := &fixture{Server: running, t: t, url: "http://" + running.RESTAddress(), client: &http.Client{Transport: new(http.Transport)}}
	t.Cleanup(func() {
		f.client.CloseIdleConnections()
		_ = running.Shutdown(t.Context()) // That context has ended, so nothing is waited for.
	})
	f.conn = f.dial(insecure.NewCredentials())
	return f
}

func (f *fixture) dial(security credentials.TransportCredentials) *grpc.ClientConn {
	conn, err := grpc.NewClient("passthrough:///"+f.GRPCAddress(), grpc.WithTransportCredentials(security))
	require.NoError(f.t, err)
	f.t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// reply has the code 0, and the error as its body, if there was none.
type reply struct {
	code   int
	body   string
	header http.Header
}

func (f *fixture) send(ctx context.Context, method, path string, body io.Reader, headers ...string) reply {
	request, err := http.NewRequestWithContext(ctx, method, f.url+path, body)
	if err != nil {
		return reply{body: err.Error()}
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := f.client.Do(request)
	if err != nil {
		return reply{body: err.Error()}
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return reply{body: err.Error()}
	}
	return reply{response.StatusCode, strings.TrimSuffix(string(text), "\n"), response.Header}
}

func (f *fixture) get(path string) reply { return f.send(f.t.Context(), http.MethodGet, path, nil) }

func (f *fixture) post(path, body string, headers ...string) reply {
	return f.send(f.t.Context(), http.MethodPost, path, strings.NewReader(body), headers...)
}

// is checks the code, and that the body holds the text.
func (r reply) is(t *testing.T, code int, text string) {
	t.Helper()
	assert.Equal(t, code, r.code, r.body)
	assert.Contains(t, r.body, text)
}

// parse returns a message from its text.
func parse[T any, Message interface {
	*T
	proto.Message
}](t testing.TB, text string) Message {
	message := Message(new(T))
	require.NoError(t, prototext.Unmarshal([]byte(text), message))
	return message
}

// answers checks that a call gets exactly that response.
func (f *fixture) answers(method string, request, want proto.Message) {
	f.t.Helper()
	got := want.ProtoReflect().New().Interface()
	if assert.NoError(f.t, f.conn.Invoke(f.t.Context(), method, request, got)) {
		assert.True(f.t, proto.Equal(want, got), "want %v\ngot  %v", want, got)
	}
}

// call drops the response.
func (f *fixture) call(ctx context.Context, method string, request proto.Message, options ...grpc.CallOption) error {
	return f.conn.Invoke(ctx, method, request, new(emptypb.Empty), options...)
}

func (f *fixture) refuses(method string, request proto.Message, code codes.Code, text string, options ...grpc.CallOption) {
	f.t.Helper()
	err := f.call(f.t.Context(), method, request, options...)
	assert.Equal(f.t, code, grpcstatus.Code(err), "%v", err)
	assert.ErrorContains(f.t, err, text)
}

func (f *fixture) health(service string) healthpb.HealthCheckResponse_ServingStatus {
	response, err := healthpb.NewHealthClient(f.conn).Check(f.t.Context(), &healthpb.HealthCheckRequest{Service: service})
	require.NoError(f.t, err)
	return response.GetStatus()
}

// await waits until the body at a path holds the text.
func (f *fixture) await(path, text string) {
	f.t.Helper()
	require.Eventually(f.t, func() bool { return strings.Contains(f.get(path).body, text) }, time.Minute, 5*time.Millisecond, text)
}

func file(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestReadiness(t *testing.T) {
	empty := model(t, "m")
	f := start(t, server.Config{Manager: serving.Options{PollInterval: time.Millisecond}}, empty)
	f.get("/v2/health/live").is(t, 200, "true")
	f.get("/v2/health/ready").is(t, 503, "false")
	assert.Equal(t, healthpb.HealthCheckResponse_NOT_SERVING, f.health(""))

	testmodel.Write(t, empty.BasePath, 1, testmodel.Adder(1))
	f.await("/v2/health/ready", "true")
	assert.Equal(t, healthpb.HealthCheckResponse_SERVING, f.health("inference.GRPCInferenceService"))

	f.Drain()
	f.get("/v2/health/ready").is(t, 503, "false")
	assert.Equal(t, healthpb.HealthCheckResponse_NOT_SERVING, f.health(""))
	assert.Equal(t, healthpb.HealthCheckResponse_SERVING, f.health("liveness"))
	f.post("/v1/models/m:predict", rowJSON).is(t, 200, "[[2.0,3.0]]")
}

func TestShutdownWaitsForRequestsInFlight(t *testing.T) {
	entered := make(chan struct{}, 2)
	proceed := make(chan struct{})
	load := func(path string, options ...kfrt.Option) (*kfrt.Model, error) {
		return kfrt.Load(path, append(options, kfrt.WithTracer(func(kfrt.TraceEvent) {
			select {
			case entered <- struct{}{}:
			default:
			}
			<-proceed
		}))...)
	}
	options := serving.Options{Load: load, WarmUpRounds: -1, Batching: batching.Options{Concurrency: 2}}
	f := start(t, server.Config{Manager: options}, model(t, "m", testmodel.Adder(1)))
	request := parse[tfs.PredictRequest](t, `model_spec { name: "m" }`+rowProto)
	var all sync.WaitGroup
	all.Go(func() { f.post("/v1/models/m:predict", rowJSON).is(t, 200, "[[2.0,3.0]]") })
	all.Go(func() { assert.NoError(t, f.call(t.Context(), predictMethod, request)) })
	<-entered
	<-entered
	all.Go(func() { assert.NoError(t, f.Shutdown(t.Context())) })
	assert.Eventually(t, func() bool { return f.get("/v2/health/live").code == 0 }, time.Minute, time.Millisecond)
	close(proceed)
	all.Wait()
}

func TestMetrics(t *testing.T) {
	monitoring := file(t, `prometheus_config { enable: true path: "/figures" }`)
	f := start(t, server.Config{MonitoringConfigFile: monitoring}, model(t, "m", testmodel.Adder(1)))
	f.post("/v1/models/m:predict", `{"instances": [[1, 2], [3, 4], [5, 6]]}`)
	f.post("/v1/models/m:predict", `{}`)
	f.post("/v1/models/stranger:predict", rowJSON)
	const labels = `{model="m",signature="serving_default",version="1"}`
	metrics := f.get("/figures").body
	for _, line := range []string{
		`:tensorflow:serving:request_count{model_name="m",status="OK"} 1`,
		`:tensorflow:serving:request_count{model_name="m",status="INVALID_ARGUMENT"} 1`,
		`:tensorflow:serving:request_latency_count{API="predict",entrypoint="REST",model_name="m"} 1`,
		"kfrt_request_duration_seconds_count" + labels + " 1",
		"kfrt_queue_duration_seconds_count" + labels + " 1",
		"kfrt_batch_size_sum" + labels + " 3",
	} {
		assert.Contains(t, metrics, line+"\n")
	}
	assert.NotContains(t, metrics, "stranger", "a request must not make a series")
}

func TestConfigurationFileIsPolled(t *testing.T) {
	base := testmodel.Base(t, testmodel.Adder(1), testmodel.Adder(2))
	list := func(rest string) string {
		return fmt.Sprintf(`model_config_list { config { name: "m" base_path: %q model_platform: "tensorflow" %s } }`, base, rest)
	}
	path := file(t, list("model_version_policy { all {} }"))
	f := start(t, server.Config{ModelConfigFile: path, ConfigPollInterval: time.Millisecond})
	f.post("/v1/models/m/labels/old:predict", rowJSON).is(t, 400, "Unrecognized servable version label: old")
	require.NoError(t, os.Rename(file(t, "model_config_list {"), path))
	f.post("/v1/models/m:predict", rowJSON).is(t, 200, "[[3.0,4.0]]")
	changed := list(`model_version_policy { specific { versions: 1 } } version_labels { key: "old" value: 1 }`)
	require.NoError(t, os.Rename(file(t, changed), path))
	f.await("/v1/models/m/versions/2", "END")
	f.post("/v1/models/m/labels/old:predict", rowJSON).is(t, 200, "[[2.0,3.0]]")
}

func TestRepository(t *testing.T) {
	repository := t.TempDir()
	testmodel.Write(t, filepath.Join(repository, "a"), 1, testmodel.Adder(1))
	f := start(t, server.Config{Repository: repository, ConfigPollInterval: time.Millisecond, Manager: serving.Options{PollInterval: time.Millisecond}})
	f.post("/v1/models/a:predict", rowJSON).is(t, 200, "[[2.0,3.0]]")
	testmodel.Write(t, filepath.Join(repository, "b"), 7, testmodel.Adder(7))
	f.await("/v2/models/b/ready", "true")
	f.post("/v2/repository/index", "").is(t, 200, `{"name":"b","version":"7","state":"READY"}`)
}

func TestMistakesStopTheStart(t *testing.T) {
	for problem, config := range map[string]server.Config{
		"not a valid ModelServerConfig":  {ModelConfigFile: file(t, "models {}")},
		"not a valid BatchingParameters": {BatchingParametersFile: file(t, "max_batch_size: 3")},
		"must be the largest batch size": {BatchingParametersFile: file(t, "max_batch_size { value: 8 } allowed_batch_sizes: 4")},
		"both a certificate file":        {TLSClientCAFile: file(t, "")},
		"certificate and key":            {SSLConfigFile: file(t, `server_key: "x"`)},
		"bytes in flight must be":        {Handler: server.Options{MaxBytesInFlight: 1}},
		"neither a model nor":            {Models: []serving.Model{model(t, "m")}, MustLoad: true},
	} {
		config.RESTAddress = "127.0.0.1:0"
		config.Manager.Logger = slog.New(slog.DiscardHandler)
		_, err := server.Start(t.Context(), config)
		assert.ErrorContains(t, err, problem)
	}
}

func TestReflectionGivesTheProtocolsNames(t *testing.T) {
	f := start(t, server.Config{})
	stream, err := reflectionpb.NewServerReflectionClient(f.conn).ServerReflectionInfo(t.Context())
	require.NoError(t, err)
	for _, symbol := range []string{"tensorflow.serving.PredictionService", "tensorflow.TensorProto", "inference.ModelInferRequest"} {
		require.NoError(t, stream.Send(parse[reflectionpb.ServerReflectionRequest](t, fmt.Sprintf("file_containing_symbol: %q", symbol))))
		response, err := stream.Recv()
		require.NoError(t, err)
		assert.NotEmpty(t, response.GetFileDescriptorResponse().GetFileDescriptorProto(), symbol)
	}
}

func TestAHostsInterceptorSeesEachCall(t *testing.T) {
	manager, err := serving.NewManager(serving.Options{})
	require.NoError(t, err)
	defer manager.Close()
	handler, err := server.NewHandler(manager, server.Options{})
	require.NoError(t, err)
	host := grpc.NewServer(grpc.UnaryInterceptor(func(_ context.Context, _ any, info *grpc.UnaryServerInfo, _ grpc.UnaryHandler) (any, error) {
		return nil, grpcstatus.Error(codes.Unauthenticated, info.FullMethod)
	}))
	handler.RegisterGRPC(host)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	go func() { _ = host.Serve(listener) }()
	defer host.Stop()
	conn, err := grpc.NewClient("passthrough:///"+listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(t, err)
	defer conn.Close()
	f := &fixture{t: t, conn: conn}
	f.refuses(inferMethod, new(oip.ModelInferRequest), codes.Unauthenticated, inferMethod)
}
