package kafka

import (
	"errors"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/plugin/kotel"
	"github.com/twmb/franz-go/plugin/kprom"
	"go.opentelemetry.io/otel/propagation"
)

var errKeyWithheld = errors.New("keys stay out of traces")

// Tracer makes the spans of a consumer group or, with no group, of a producer. It is nil when tracing is off.
func (c Config) Tracer(group string) *kotel.Tracer {
	if !c.Tracing {
		return nil
	}
	return kotel.NewTracer(
		kotel.ConsumerGroup(group),
		kotel.TracerPropagator(propagation.TraceContext{}),
		// Anyone can write to a topic, so a key need not be an id.
		kotel.KeyFormatter(func(*kgo.Record) (string, error) { return "", errKeyWithheld }),
	)
}

// Telemetry gives a client its metrics, and the tracer if there is one. No two open clients may share a name.
// The metrics count requests and batches, so a record costs nothing without a tracer.
func (c Config) Telemetry(name string, tracer *kotel.Tracer) kgo.Opt {
	var hooks []kgo.Hook
	if c.Metrics != nil {
		label := kprom.WithStaticLabel(prometheus.Labels{"client": name})
		hooks = append(hooks, kprom.NewMetrics("vigil_kafka", kprom.Registerer(c.Metrics), label))
	}
	if tracer != nil {
		hooks = append(hooks, tracer)
	}
	return kgo.WithHooks(hooks...)
}
