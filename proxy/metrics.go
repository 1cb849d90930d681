package proxy

import (
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

type metrics struct {
	registry           *prometheus.Registry
	requests, searches *prometheus.CounterVec
	durations          *prometheus.HistogramVec
}

func newMetrics() *metrics {
	m := &metrics{
		registry: prometheus.NewRegistry(),
		requests: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "loomtools_requests_total",
			Help: "HTTP requests answered.",
		}, []string{"route", "status"}),
		searches: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "loomtools_searches_total",
			Help: "Searches answered, from the cache too.",
		}, []string{"provider"}),
		durations: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name:    "loomtools_request_duration_seconds",
			Help:    "Time taken to answer.",
			Buckets: []float64{.001, .01, .1, .3, 1, 3, 10, 30, 300},
		}, []string{"route"}),
	}
	m.registry.MustRegister(m.requests, m.searches, m.durations,
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return m
}

func (m *metrics) handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{})
}

func (m *metrics) observe(route string, status int, took time.Duration) {
	m.requests.WithLabelValues(route, strconv.Itoa(status)).Inc()
	m.durations.WithLabelValues(route).Observe(took.Seconds())
}
