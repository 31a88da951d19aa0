package api

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"quoth.invalid/quoth/merkle-commit/server/internal/store"
)

// Metrics is what one server exports.
type Metrics struct {
	registry        *prometheus.Registry
	requests        *prometheus.CounterVec
	seconds         *prometheus.HistogramVec
	witnessRequests *prometheus.CounterVec
}

// NewMetrics starts every count at zero.
func NewMetrics() *Metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	with := promauto.With(registry)
	return &Metrics{
		registry: registry,
		requests: with.NewCounterVec(prometheus.CounterOpts{
			Name: "quoth_log_requests_total", Help: "Requests answered.",
		}, []string{"route", "code"}),
		seconds: with.NewHistogramVec(prometheus.HistogramOpts{
			Name: "quoth_log_request_seconds", Help: "Time taken to answer.",
		}, []string{"route"}),
		witnessRequests: with.NewCounterVec(prometheus.CounterOpts{
			Name: "quoth_log_witness_requests_total", Help: "Requests for a cosignature.",
		}, []string{"witness", "code"}),
	}
}

// CountWitnessRequest records how a witness answered.
func (m *Metrics) CountWitnessRequest(witness, code string) {
	m.witnessRequests.WithLabelValues(witness, code).Inc()
}

func (m *Metrics) instrument(route string, handler http.HandlerFunc) http.Handler {
	labels := prometheus.Labels{"route": route}
	return promhttp.InstrumentHandlerCounter(m.requests.MustCurryWith(labels),
		promhttp.InstrumentHandlerDuration(m.seconds.MustCurryWith(labels), handler))
}

func (m *Metrics) handler(log *store.Log) http.Handler {
	gauge := func(name, help string, value func() float64) {
		promauto.With(m.registry).NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, value)
	}
	gauge("quoth_log_stored_entries", "Entries on disk.", func() float64 { return float64(log.Size()) })
	gauge("quoth_log_published_entries", "Entries under the checkpoint.", func() float64 {
		return float64(log.Checkpoint().Size)
	})
	gauge("quoth_log_witnessed_timestamp_seconds", "When a quorum last cosigned, or 0.", func() float64 {
		return float64(max(log.Checkpoint().WitnessedAt.Unix(), 0))
	})
	gauge("quoth_log_state_witnesses", "Witnesses that have signed the checkpoint's state.", func() float64 {
		return float64(log.Checkpoint().StateWitnesses)
	})
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{})
}
