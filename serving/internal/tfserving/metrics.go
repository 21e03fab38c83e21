package tfserving

import (
	"errors"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/kfrt/kfrt/serving/internal/tfservingpb"
	"github.com/kfrt/kfrt/status"
)

// metrics have the names, labels and buckets of Serving's, so that its dashboards go on working.
type metrics struct {
	requests, examples                            *prometheus.CounterVec
	requestLatency, runtimeLatency, exampleCounts *prometheus.HistogramVec
}

func newMetrics() *metrics {
	const prefix = ":tensorflow:serving:"
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return prometheus.NewCounterVec(prometheus.CounterOpts{Name: prefix + name, Help: help}, labels)
	}
	histogram := func(name, help string, buckets []float64, labels ...string) *prometheus.HistogramVec {
		return prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: prefix + name, Help: help, Buckets: buckets}, labels)
	}
	microseconds := prometheus.ExponentialBuckets(10, 1.8, 33)
	return &metrics{
		requests: counter("request_count", "Requests for inference.", "model_name", "status"),
		examples: counter("request_example_count_total", "Examples that were classified or regressed.", "model"),
		requestLatency: histogram("request_latency", "Microseconds that a successful request took.",
			microseconds, "model_name", "API", "entrypoint"),
		runtimeLatency: histogram("runtime_latency", "Microseconds that a successful request waited and ran.",
			microseconds, "model_name", "API", "runtime"),
		exampleCounts: histogram("request_example_counts", "Examples in one request.", prometheus.ExponentialBuckets(1, 2, 15), "model"),
	}
}

func (m *metrics) register(r prometheus.Registerer) error {
	return errors.Join(r.Register(m.requests), r.Register(m.examples),
		r.Register(m.requestLatency), r.Register(m.runtimeLatency), r.Register(m.exampleCounts))
}

func (m *metrics) countRequest(model string, err error) {
	m.requests.WithLabelValues(model, tfservingpb.StatusProto_Code_name[int32(status.CodeOf(err))]).Inc()
}

func (m *metrics) observe(c *call, method method, elapsed time.Duration) {
	model := c.version.Name()
	m.requestLatency.WithLabelValues(model, method.name, method.entrypoint).Observe(float64(elapsed.Microseconds()))
	capitalised := strings.ToUpper(method.name[:1]) + method.name[1:]
	m.runtimeLatency.WithLabelValues(model, capitalised, "kfrt").Observe(float64(c.runtime.Microseconds()))
	if c.examples > 0 {
		m.examples.WithLabelValues(model).Add(float64(c.examples))
		m.exampleCounts.WithLabelValues(model).Observe(float64(c.examples))
	}
}
