package serving

import (
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/kfrt/kfrt/status"
)

type metrics struct {
	latency, queueTime, runTime, batchSize *prometheus.HistogramVec
	requests, loads                        *prometheus.CounterVec
	available                              *prometheus.GaugeVec
}

// newMetrics registers them, unless registerer is nil.
func newMetrics(registerer prometheus.Registerer) (*metrics, error) {
	histogram := func(name, help string, buckets []float64) *prometheus.HistogramVec {
		options := prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets}
		return prometheus.NewHistogramVec(options, []string{"model", "version", "signature"})
	}
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	seconds := prometheus.ExponentialBuckets(10e-6, 2, 23)
	m := &metrics{
		latency:   histogram("kfrt_request_duration_seconds", "Time that a successful request waited and ran.", seconds),
		queueTime: histogram("kfrt_queue_duration_seconds", "Time that a request waited for a core.", seconds),
		runTime:   histogram("kfrt_run_duration_seconds", "Time of one call of the model.", seconds),
		batchSize: histogram("kfrt_batch_size", "Rows in one call of the model.", prometheus.ExponentialBuckets(1, 2, 13)),
		requests:  counter("kfrt_requests_total", "Requests that reached a signature.", "model", "version", "signature", "code"),
		loads:     counter("kfrt_loads_total", "Attempts to load a version.", "model", "result"),
		available: prometheus.NewGaugeVec(
			prometheus.GaugeOpts{Name: "kfrt_version_available", Help: "1 for each version that is loaded."}, []string{"model", "version"}),
	}
	if registerer == nil {
		return m, nil
	}
	for _, collector := range []prometheus.Collector{m.latency, m.queueTime, m.runTime, m.batchSize, m.requests, m.loads, m.available} {
		if err := registerer.Register(collector); err != nil {
			return nil, status.Errorf(status.AlreadyExists, "registering metrics: %w", err)
		}
	}
	return m, nil
}

// forget drops a version's series, which would otherwise pile up over the years.
func (m *metrics) forget(model, version string) {
	vectors := []*prometheus.MetricVec{
		m.latency.MetricVec, m.queueTime.MetricVec, m.runTime.MetricVec, m.batchSize.MetricVec, m.requests.MetricVec, m.available.MetricVec,
	}
	for _, vector := range vectors {
		vector.DeletePartialMatch(prometheus.Labels{"model": model, "version": version})
	}
}

// signatureMetrics looks its series up once, when the first request comes. So a version that never serves has none.
type signatureMetrics struct {
	series   func() *signatureSeries
	requests func(status.Code) prometheus.Counter
}

type signatureSeries struct {
	latency, queueTime, runTime, batchSize prometheus.Observer
	successes                              prometheus.Counter
}

func (m *metrics) forSignature(model, version, signature string) *signatureMetrics {
	requests := func(code status.Code) prometheus.Counter {
		return m.requests.WithLabelValues(model, version, signature, code.String())
	}
	return &signatureMetrics{requests: requests, series: sync.OnceValue(func() *signatureSeries {
		return &signatureSeries{
			latency:   m.latency.WithLabelValues(model, version, signature),
			queueTime: m.queueTime.WithLabelValues(model, version, signature),
			runTime:   m.runTime.WithLabelValues(model, version, signature),
			batchSize: m.batchSize.WithLabelValues(model, version, signature),
			successes: requests(status.OK),
		}
	})}
}

func (m *signatureMetrics) observeRequest(elapsed time.Duration, err error) {
	if err != nil {
		m.requests(status.CodeOf(err)).Inc()
		return
	}
	m.series().successes.Inc()
	m.series().latency.Observe(elapsed.Seconds())
}

func (m *signatureMetrics) observeWait(waited time.Duration) {
	m.series().queueTime.Observe(waited.Seconds())
}

func (m *signatureMetrics) observeRun(rows int, elapsed time.Duration) {
	m.series().batchSize.Observe(float64(rows))
	m.series().runTime.Observe(elapsed.Seconds())
}
