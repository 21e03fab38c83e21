package server_test

import (
	"cmp"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	grpcstatus "google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/kfrt/kfrt"
	"github.com/kfrt/kfrt/serving"
	"github.com/kfrt/kfrt/serving/batching"
	oip "github.com/kfrt/kfrt/serving/internal/inferencepb"
	"github.com/kfrt/kfrt/serving/internal/testmodel"
	tfs "github.com/kfrt/kfrt/serving/internal/tfservingpb"
	"github.com/kfrt/kfrt/serving/server"
)

const (
	counterPath = "/v1/models/counter:predict"
	// endless keeps the model "counter" busy until its call is cancelled.
	endless      = `{"inputs": 9000000000000000000}`
	endlessProto = `model_spec { name: "counter" } inputs { key: "limit" value { dtype: DT_INT64 int64_val: 9000000000000000000 } }`
	nothingHeld  = "kfrt_bytes_in_flight 0\n"
)

var tight = server.Options{MaxRequestBytes: 256 << 10, MaxBytesInFlight: 2 << 20}

func compress(t *testing.T, text string) string {
	var out strings.Builder
	writer := gzip.NewWriter(&out)
	_, err := io.WriteString(writer, text)
	require.NoError(t, cmp.Or(err, writer.Close()))
	return out.String()
}

func TestRESTLimits(t *testing.T) {
	f := start(t, server.Config{Handler: tight}, model(t, "m", testmodel.Adder(1)))
	const path = "/v1/models/m:predict"
	largest := rowJSON + strings.Repeat(" ", tight.MaxRequestBytes-len(rowJSON))
	f.post(path, largest).is(t, 200, "[[2.0,3.0]]")
	f.post(path, largest+" ").is(t, 413, "the body exceeds")
	f.send(t.Context(), http.MethodPost, path, io.MultiReader(strings.NewReader(largest+" "))).is(t, 413, "the body exceeds")
	f.post(path, compress(t, largest), "Content-Encoding", "gzip").is(t, 200, "[[2.0,3.0]]")
	f.post(path, compress(t, largest+" "), "Content-Encoding", "gzip").is(t, 413, "the decompressed body exceeds")
	f.post(path, rowJSON, "Content-Encoding", "gzip").is(t, 400, "decompressing")
	f.await("/metrics", nothingHeld)
}

func TestGRPCLimits(t *testing.T) {
	f := start(t, server.Config{Handler: tight}, model(t, "m", testmodel.Echo("UINT8")))
	request := func(size int) proto.Message {
		request := parse[oip.ModelInferRequest](t, fmt.Sprintf(`model_name: "m" inputs { name: "x" datatype: "UINT8" shape: %d }`, size))
		request.RawInputContents = [][]byte{make([]byte, size)}
		return request
	}
	assert.NoError(t, f.call(t.Context(), inferMethod, request(tight.MaxRequestBytes-100)))
	assert.NoError(t, f.call(t.Context(), inferMethod, request(tight.MaxRequestBytes-100), grpc.UseCompressor("deflate")))
	f.refuses(inferMethod, request(tight.MaxRequestBytes), codes.ResourceExhausted, "the message exceeds")
	f.refuses(inferMethod, request(tight.MaxRequestBytes), codes.ResourceExhausted, "the decompressed message exceeds", grpc.UseCompressor("gzip"))
	// Each empty input is two bytes on the wire, and a struct in memory.
	f.refuses(inferMethod, parse[oip.ModelInferRequest](t, strings.Repeat("inputs {}", 20_000)), codes.ResourceExhausted, "too large")
	f.await("/metrics", nothingHeld)
}

// stall announces a body, and sends only that many bytes of it.
func (f *fixture) stall(announced, sent int) net.Conn {
	conn, err := net.Dial("tcp", f.RESTAddress())
	require.NoError(f.t, err)
	f.t.Cleanup(func() { _ = conn.Close() })
	_, err = fmt.Fprintf(conn, "POST /v1/models/m:predict HTTP/1.1\r\nHost: test\r\nContent-Length: %d\r\n\r\n%s", announced, strings.Repeat(" ", sent))
	require.NoError(f.t, err)
	return conn
}

func TestSlowClientsAreDropped(t *testing.T) {
	f := start(t, server.Config{Handler: server.Options{ClientTimeout: time.Second}})
	assert.Equal(t, healthpb.HealthCheckResponse_SERVING, f.health(""))
	conn := f.stall(100, 1)
	stream, err := f.conn.NewStream(t.Context(), &grpc.StreamDesc{ClientStreams: true}, predictMethod)
	require.NoError(t, err)
	err = stream.RecvMsg(new(tfs.PredictResponse))
	assert.Equal(t, codes.DeadlineExceeded, grpcstatus.Code(err), "%v", err)
	text, _ := io.ReadAll(conn)
	assert.Contains(t, string(text), "408 Request Timeout")
	f.await("/metrics", nothingHeld)
}

func TestBytesInFlightAreBounded(t *testing.T) {
	f := start(t, server.Config{Handler: tight}, model(t, "m", testmodel.Adder(1)))
	// With what a request holds beside its body, four of these take the half of the budget that admits bodies.
	const size = 224 << 10
	var stalled []net.Conn
	for range 4 {
		stalled = append(stalled, f.stall(size, size-1))
	}
	f.await("/metrics", "kfrt_bytes_in_flight 1.048576e+06")
	refusal := f.post("/v1/models/m:predict", rowJSON)
	refusal.is(t, 429, "try again later")
	assert.NotEmpty(t, refusal.header.Get("Retry-After"))
	f.refuses(predictMethod, parse[tfs.PredictRequest](t, spec("")+rowProto), codes.ResourceExhausted, "try again later")
	f.get("/v2/health/ready").is(t, 200, "true")
	f.answers("/inference.GRPCInferenceService/ServerReady", new(oip.ServerReadyRequest), &oip.ServerReadyResponse{Ready: true})

	for _, conn := range stalled {
		require.NoError(t, conn.Close())
	}
	f.await("/metrics", nothingHeld)
	f.post("/v1/models/m:predict", rowJSON).is(t, 200, "[[2.0,3.0]]")
}

// onePlace runs one call at a time, and has room for one more to wait.
var onePlace = serving.Options{Batching: batching.Options{Concurrency: 1, MaxQueuedBatches: 1}}

func TestAFullQueueRefusesAndDisconnectsEmptyIt(t *testing.T) {
	f := start(t, server.Config{Manager: onePlace}, model(t, "counter", testmodel.Counter()))
	ctx, disconnect := context.WithCancel(t.Context())
	defer disconnect()
	replies := make(chan reply)
	for range 3 {
		go func() { replies <- f.send(ctx, http.MethodPost, counterPath, strings.NewReader(endless)) }()
	}
	(<-replies).is(t, 429, "queue is full")
	f.refuses(predictMethod, parse[tfs.PredictRequest](t, endlessProto), codes.ResourceExhausted, "queue is full")
	disconnect()
	<-replies
	<-replies
	f.await("/metrics", nothingHeld)
	f.post(counterPath, `{"inputs": 3}`).is(t, 200, `{"outputs":3}`)
}

func TestDeadlinesCancelTheCall(t *testing.T) {
	f := start(t, server.Config{Handler: server.Options{RESTTimeout: 20 * time.Millisecond}, Manager: onePlace}, model(t, "counter", testmodel.Counter()))
	f.post(counterPath, endless).is(t, 504, "error")
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	err := f.call(ctx, predictMethod, parse[tfs.PredictRequest](t, endlessProto))
	assert.Equal(t, codes.DeadlineExceeded, grpcstatus.Code(err))
	f.await("/metrics", nothingHeld)
}

func TestShutdownCancelsWhatOutlastsIt(t *testing.T) {
	f := start(t, server.Config{}, model(t, "counter", testmodel.Counter()))
	replies := make(chan reply)
	go func() { replies <- f.post(counterPath, endless) }()
	f.await("/metrics", "kfrt_queue_duration_seconds_count")
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	assert.ErrorIs(t, f.Shutdown(ctx), context.DeadlineExceeded)
	assert.NotEqual(t, 200, (<-replies).code)
}

func TestBatchedClientsGetTheirOwnAnswers(t *testing.T) {
	// One batch thread, and a pause in each kernel, make requests wait.
	load := func(path string, options ...kfrt.Option) (*kfrt.Model, error) {
		return kfrt.Load(path, append(options, kfrt.WithTracer(func(kfrt.TraceEvent) { time.Sleep(2 * time.Millisecond) }))...)
	}
	f := start(t, server.Config{
		Manager:                serving.Options{EnableBatching: true, Load: load},
		BatchingParametersFile: file(t, "max_batch_size { value: 8 } num_batch_threads { value: 1 } allowed_batch_sizes: [4, 8]"),
	}, model(t, "m", testmodel.Adder(1)))
	hasBatched := func() bool {
		count := func(series string) string {
			return regexp.MustCompile(`kfrt_batch_size_` + series + `\{.*\} (.*)`).FindStringSubmatch(f.get("/metrics").body)[1]
		}
		return count("sum") != count("count")
	}
	for round := 0; round == 0 || !hasBatched(); round++ {
		require.Less(t, round, 100, "no batch has formed")
		var clients sync.WaitGroup
		for i := range 24 {
			clients.Go(func() {
				got := f.post("/v1/models/m:predict", fmt.Sprintf(`{"instances": [[%d, %d]]}`, i, round))
				got.is(t, 200, fmt.Sprintf("[[%d.0,%d.0]]", i+1, round+1))
			})
		}
		clients.Wait()
	}
}
