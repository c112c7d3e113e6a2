package outbound

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/vigil-health/vigil/internal/outbound/outbounddb"
)

var (
	attempts = promauto.NewCounterVec(prometheus.CounterOpts{
		Name: "vigil_outbound_attempts_total", Help: "Attempts to send a score or an alert, by how they ended.",
	}, []string{"kind", "outcome"})
	waiting = promauto.NewGaugeVec(prometheus.GaugeOpts{
		Name: "vigil_outbound_age_seconds", Help: "Age of the oldest score or alert that a receiver has yet to take.",
	}, []string{"kind"})
)

func measure(receivers []outbounddb.SurveyReceiversRow) {
	oldest := map[kind]time.Duration{byHL7: 0, byFHIR: 0}
	for _, receiver := range receivers {
		if receiver.IsLive && !receiver.WaitingSince.IsZero() {
			by := kind(receiver.Kind)
			oldest[by] = max(oldest[by], time.Since(receiver.WaitingSince))
		}
	}
	for by, age := range oldest {
		waiting.WithLabelValues(string(by)).Set(age.Seconds())
	}
}
