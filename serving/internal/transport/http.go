package transport

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/kfrt/kfrt/serving/internal/budget"
	"github.com/kfrt/kfrt/serving/internal/tensorjson"
	"github.com/kfrt/kfrt/status"
)

// Exchange is one REST request and its reply.
type Exchange struct {
	Request *http.Request
	Lease   *budget.Lease

	gate       *Gate
	writer     http.ResponseWriter
	hasReadAll bool
}

// Handler serves a protocol's REST routes. serve either replies or returns an error.
func (g *Gate) Handler(protocol string, serve func(*Exchange) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		x := &Exchange{Request: r, Lease: g.Budget.Lease(), gate: g, writer: w, hasReadAll: r.ContentLength == 0}
		defer x.Lease.Release()
		if !x.hasReadAll {
			x.setReadTimeout(g.ClientTimeout)
		}
		err := g.guard(func() error { return serve(x) })
		g.record(protocol, "rest", r.URL.Path, err)
		if err != nil {
			x.Lease.Release()
			x.replyError(err)
		}
	})
}

// setReadTimeout leaves the timeouts to a host whose ResponseWriter cannot set them.
func (x *Exchange) setReadTimeout(timeout time.Duration) {
	_ = http.NewResponseController(x.writer).SetReadDeadline(time.Now().Add(timeout))
}

// Segments splits an escaped path at its slashes, and unescapes the parts.
func Segments(escapedPath string) []string {
	segments := strings.Split(strings.TrimPrefix(escapedPath, "/"), "/")
	for i, segment := range segments {
		segments[i], _ = url.PathUnescape(segment) // net/http has refused a path that does not unescape.
	}
	return segments
}

// CallContext ends when the client goes, or when the call has had its time.
func (x *Exchange) CallContext() (context.Context, context.CancelFunc) {
	return context.WithTimeout(x.Request.Context(), x.gate.RESTTimeout)
}

// ReadBody returns the body, decompressed.
func (x *Exchange) ReadBody() ([]byte, error) {
	body, err := x.gate.readAll(x.Request.Body, x.Request.ContentLength, "the body", x.Lease)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return nil, status.Errorf(status.DeadlineExceeded, "%w", errSlowClient)
	}
	if err != nil {
		return nil, blameClient(err, "reading the body")
	}
	x.hasReadAll = true
	var decompressor io.Reader
	switch encoding := strings.ToLower(x.Request.Header.Get("Content-Encoding")); encoding {
	case "", "identity":
		return body, nil
	case "gzip":
		decompressor, err = gzip.NewReader(bytes.NewReader(body))
	case "deflate":
		decompressor, err = zlib.NewReader(bytes.NewReader(body))
	default:
		return nil, status.Errorf(status.InvalidArgument, "the Content-Encoding is %q, but only gzip and deflate are read", encoding)
	}
	if err == nil {
		body, err = x.gate.readAll(decompressor, -1, "the decompressed body", x.Lease)
	}
	return body, blameClient(err, "decompressing the body")
}

// blameClient makes InvalidArgument of an error that has no code.
func blameClient(err error, doing string) error {
	if status.CodeOf(err) != status.Unknown {
		return err
	}
	return status.Errorf(status.InvalidArgument, "%s: %w", doing, err)
}

// Header returns the reply's headers.
func (x *Exchange) Header() http.Header { return x.writer.Header() }

// Reply sends the parts one after another. They are JSON unless a Content-Type has been set.
func (x *Exchange) Reply(code int, parts ...[]byte) {
	size := 0
	for _, part := range parts {
		size += len(part)
	}
	header := x.writer.Header()
	header["Content-Length"] = []string{strconv.Itoa(size)}
	if header["Content-Type"] == nil {
		header["Content-Type"] = []string{"application/json"}
	}
	_ = http.NewResponseController(x.writer).SetWriteDeadline(time.Now().Add(x.gate.ClientTimeout))
	x.writer.WriteHeader(code)
	for _, part := range parts {
		_, _ = x.writer.Write(part) // It fails only if the client has gone.
	}
}

// ProtoJSON writes a message with its fields' own names, and with those that have their default value.
func ProtoJSON(message proto.Message) ([]byte, error) {
	text, err := protojson.MarshalOptions{UseProtoNames: true, EmitDefaultValues: true}.Marshal(message)
	if err != nil {
		return nil, err
	}
	var compact bytes.Buffer
	err = json.Compact(&compact, text) // protojson varies its spaces on purpose.
	return compact.Bytes(), err
}

// ReplyJSON sends a small reply, which holds no tensor.
func (x *Exchange) ReplyJSON(code int, value any) error {
	if message, isProto := value.(proto.Message); isProto {
		text, err := ProtoJSON(message)
		if err != nil {
			return err
		}
		value = json.RawMessage(text)
	}
	text, err := json.Marshal(value)
	if err == nil {
		x.Reply(code, append(text, '\n'))
	}
	return err
}

// lingerTime is how long a client may go on sending a body that has been refused.
const lingerTime = 2 * time.Second

// replyError first drops what is left of the body, within limits. Most clients do not look for a reply while they
// are sending, and would see only a broken connection.
func (x *Exchange) replyError(err error) {
	if !x.hasReadAll {
		isSending := x.Request.Header.Get("Expect") == "" && !errors.Is(err, errSlowClient)
		if !isSending || !x.discardBody() {
			x.Header().Set("Connection", "close")
		}
	}
	code := httpCode(err)
	if code == http.StatusTooManyRequests {
		x.Header().Set("Retry-After", "1")
	}
	body := tensorjson.AppendString([]byte(`{"error":`), Message(err))
	x.Reply(code, append(body, "}\n"...))
}

// discardBody reports whether it came to the end.
func (x *Exchange) discardBody() bool {
	most := 4 * int64(x.gate.MaxRequestBytes)
	if x.Request.ContentLength > most {
		return false
	}
	x.setReadTimeout(min(lingerTime, x.gate.ClientTimeout))
	_, err := io.CopyN(io.Discard, x.Request.Body, most+1)
	return errors.Is(err, io.EOF)
}

// statusClientClosedRequest is nginx's code, which TensorFlow Serving uses too.
const statusClientClosedRequest = 499

func httpCode(err error) int {
	switch {
	case errors.Is(err, budget.ErrTooLarge):
		return http.StatusRequestEntityTooLarge
	case errors.Is(err, errSlowClient):
		return http.StatusRequestTimeout
	}
	switch status.CodeOf(err) {
	case status.InvalidArgument, status.FailedPrecondition, status.OutOfRange:
		return http.StatusBadRequest
	case status.PermissionDenied:
		return http.StatusForbidden
	case status.NotFound:
		return http.StatusNotFound
	case status.AlreadyExists, status.Aborted:
		return http.StatusConflict
	case status.ResourceExhausted:
		return http.StatusTooManyRequests
	case status.Cancelled:
		return statusClientClosedRequest
	case status.Unimplemented:
		return http.StatusNotImplemented
	case status.Unavailable:
		return http.StatusServiceUnavailable
	case status.DeadlineExceeded:
		return http.StatusGatewayTimeout
	default:
		return http.StatusInternalServerError
	}
}
