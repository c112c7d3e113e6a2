package temporal

import (
	"log/slog"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.temporal.io/sdk/client"
)

// labelNames are the SDK's tags that are kept. Each has few values, and none is an id.
var labelNames = [...]string{
	"task_queue", "workflow_type", "activity_type", "worker_type", "poller_type", "operation", "status_code", "failure_reason", "cause",
}

var latencyBuckets = []float64{0.01, 0.05, 0.25, 1, 5, 30, 300}

const metricHelp = "From Temporal's Go SDK."

// Metrics gives the SDK's metrics to Prometheus, under the names that Temporal's own dashboards use.
type Metrics struct {
	registry prometheus.Registerer
	// vectors holds each metric by its name. The SDK does not declare them beforehand.
	vectors *sync.Map
	labels  [len(labelNames)]string
}

// NewMetrics registers each metric when the SDK first uses it.
func NewMetrics(registry prometheus.Registerer) Metrics {
	return Metrics{registry: registry, vectors: &sync.Map{}}
}

// WithTags is called by the SDK.
func (m Metrics) WithTags(tags map[string]string) client.MetricsHandler {
	for i, name := range labelNames {
		value, given := tags[name]
		if value == "none" {
			value = ""
		}
		if given {
			m.labels[i] = value
		}
	}
	return m
}

// Counter is called by the SDK.
func (m Metrics) Counter(name string) client.MetricsCounter {
	counters := vector(m, name, func() *prometheus.CounterVec {
		return prometheus.NewCounterVec(prometheus.CounterOpts{Name: name + "_total", Help: metricHelp}, labelNames[:])
	})
	return counter{counters.WithLabelValues(m.labels[:]...)}
}

// Gauge is called by the SDK.
func (m Metrics) Gauge(name string) client.MetricsGauge {
	gauges := vector(m, name, func() *prometheus.GaugeVec {
		return prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: metricHelp}, labelNames[:])
	})
	return gauge{gauges.WithLabelValues(m.labels[:]...)}
}

// Timer is called by the SDK.
func (m Metrics) Timer(name string) client.MetricsTimer {
	histograms := vector(m, name, func() *prometheus.HistogramVec {
		return prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: name + "_seconds", Help: metricHelp, Buckets: latencyBuckets}, labelNames[:])
	})
	return timer{histograms.WithLabelValues(m.labels[:]...)}
}

// key has the vector's type in its own, so that a counter and a timer may share a name.
type key[Vector any] string

func vector[Vector prometheus.Collector](m Metrics, name string, create func() Vector) Vector {
	if known, found := m.vectors.Load(key[Vector](name)); found {
		return known.(Vector)
	}
	created := create()
	if known, found := m.vectors.LoadOrStore(key[Vector](name), created); found {
		return known.(Vector)
	}
	if err := m.registry.Register(created); err != nil {
		slog.Warn("a metric of Temporal's SDK cannot be exported", "metric", name, "error", err)
	}
	return created
}

type counter struct{ prometheus.Counter }

func (c counter) Inc(by int64) { c.Add(float64(by)) }

type gauge struct{ prometheus.Gauge }

func (g gauge) Update(value float64) { g.Set(value) }

type timer struct{ prometheus.Observer }

func (t timer) Record(took time.Duration) { t.Observe(took.Seconds()) }
