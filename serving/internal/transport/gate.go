// Package transport is what every protocol needs of HTTP and gRPC: reading a request within limits on size, time
// and memory, and turning an error into a reply.
package transport

import (
	"errors"
	"io"
	"log/slog"
	"runtime/debug"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/kfrt/kfrt/serving/internal/budget"
	"github.com/kfrt/kfrt/status"
)

// Gate holds the limits that all the requests to a server share.
type Gate struct {
	// MaxRequestBytes bounds a body or a message, before and after decompression.
	MaxRequestBytes int
	Budget          *budget.Budget
	// ClientTimeout bounds the sending of a request, and the receiving of a REST reply.
	ClientTimeout time.Duration
	// RESTTimeout stands in for the deadline that a REST client cannot send.
	RESTTimeout time.Duration
	// Replies has the labels protocol, transport and code.
	Replies *prometheus.CounterVec
	Logger  *slog.Logger
}

// requestOverhead is roughly what a request holds beside its bytes: a goroutine, buffers and headers.
const requestOverhead = 32 << 10

// errSlowClient is inside the error for a request that did not arrive in time.
var errSlowClient = errors.New("the client took too long to send its request")

func (g *Gate) errTooLarge(what string) error {
	return status.Errorf(status.ResourceExhausted, "%w: %s exceeds the limit of %d bytes", budget.ErrTooLarge, what, g.MaxRequestBytes)
}

// readAll reads a body that has size bytes, or any number up to the limit if size is negative. It takes memory
// only as bytes arrive, so a client that announces much and sends nothing holds little.
func (g *Gate) readAll(r io.Reader, size int64, what string, lease *budget.Lease) ([]byte, error) {
	if size > int64(g.MaxRequestBytes) {
		return nil, g.errTooLarge(what)
	}
	if err := lease.WouldAdmit(int(max(size, 0)) + requestOverhead); err != nil {
		return nil, err
	}
	if err := lease.Admit(requestOverhead); err != nil {
		return nil, err
	}
	most := size
	if size < 0 {
		most = int64(g.MaxRequestBytes) + 1
	}
	var body []byte
	for int64(len(body)) < most {
		if len(body) == cap(body) {
			next := nextCapacity(int64(len(body)), most, size >= 0)
			if err := lease.Admit(next - len(body)); err != nil {
				return nil, err
			}
			body = append(make([]byte, 0, next), body...)
		}
		n, err := r.Read(body[len(body):cap(body)])
		body = body[:len(body)+n]
		if err == io.EOF {
			break
		}
		if err != nil {
			return nil, err
		}
	}
	if len(body) > g.MaxRequestBytes {
		return nil, g.errTooLarge(what)
	}
	if int64(len(body)) < size {
		return nil, io.ErrUnexpectedEOF
	}
	return body, nil
}

// nextCapacity returns the size to which a full buffer grows. If it is sure to reach most, the steps are counted
// back from there, so that the smaller buffers add only a seventh.
func nextCapacity(full, most int64, isSure bool) int {
	const firstStep = 16 << 10
	if !isSure {
		return int(min(max(4*full, firstStep), most))
	}
	next := most
	for next > max(8*full, firstStep) {
		next = (next + 7) / 8
	}
	return int(next)
}

// guard turns a panic into an error, so that one request cannot end the others.
func (g *Gate) guard(handle func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			g.Logger.Error("a request caused a panic", "panic", value, "stack", string(debug.Stack()))
			err = status.Errorf(status.Internal, "the server failed; see its log")
		}
	}()
	return handle()
}

// record counts a reply. The server's own faults are logged as errors; those of clients only for debugging,
// since a flood of bad requests must not become a flood of log lines.
func (g *Gate) record(protocol, transport, route string, err error) {
	code := status.CodeOf(err)
	g.Replies.WithLabelValues(protocol, transport, code.String()).Inc()
	if err == nil {
		return
	}
	log := g.Logger.Debug
	if code == status.Internal || code == status.Unknown || code == status.DataLoss {
		log = g.Logger.Error
	}
	log("request failed", "route", shorten(route), "code", code.String(), "error", Message(err))
}

// Message returns an error's text without its code, and short enough for a header.
func Message(err error) string {
	if err == nil {
		return ""
	}
	e := status.From(err)
	return shorten(strings.TrimPrefix(e.Error(), e.Code.String()+": "))
}

func shorten(text string) string {
	const most = 2000
	if len(text) > most {
		text = text[:most] + "..."
	}
	return strings.ToValidUTF8(text, "?")
}
