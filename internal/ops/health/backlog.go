package health

import (
	"context"
	"errors"
	"fmt"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/postgresdb"
	"github.com/vigil-health/vigil/internal/recovery"
)

// Every gauge is a vector, so that one which cannot be measured is absent and not stale.
var (
	outboxDepth = gauge("vigil_outbox_depth", "Events that the broker does not have yet.")
	outboxAge   = gauge("vigil_outbox_age_seconds", "Age of the oldest event in the outbox.")
	openCases   = gauge("vigil_cases", "Open cases.", "group", "topic", "state")
	caseAge     = gauge("vigil_case_age_seconds", "Age of the oldest open case.", "group", "topic", "state")
	lagRecords  = gauge("kafka_consumer_lag", "Records that a group has not committed.", "group", "topic")
	lagSeconds  = gauge("kafka_consumer_lag_seconds", "How long the oldest of those records has been seen waiting.", "group", "topic")
)

func gauge(name, help string, labels ...string) *prometheus.GaugeVec {
	return promauto.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, labels)
}

// MeasureStore sets the gauges of the outbox and of cases.
func MeasureStore(ctx context.Context, parked recovery.Cases) error {
	return errors.Join(measureOutbox(ctx, parked.DB), measureCases(ctx, parked))
}

func measureOutbox(ctx context.Context, database *postgres.DB) error {
	now := postgres.Now()
	outbox, err := postgresdb.New(database).OutboxBacklog(ctx, now)
	if err != nil {
		outboxDepth.Reset()
		outboxAge.Reset()
		return fmt.Errorf("measure the outbox: %w", err)
	}
	outboxDepth.WithLabelValues().Set(float64(outbox.Depth))
	outboxAge.WithLabelValues().Set(max(now.Sub(outbox.Oldest).Seconds(), 0))
	return nil
}

func measureCases(ctx context.Context, parked recovery.Cases) error {
	counts, err := parked.Count(ctx)
	if err != nil {
		openCases.Reset()
		caseAge.Reset()
		return fmt.Errorf("measure the cases: %w", err)
	}
	totals := map[[3]string]int{}
	ages := map[[3]string]float64{}
	for _, count := range counts {
		labels := [3]string{count.Group, string(count.Topic), string(count.Status)}
		totals[labels] += count.Cases
		ages[labels] = max(ages[labels], postgres.Now().Sub(count.Oldest).Seconds())
	}
	openCases.Reset()
	caseAge.Reset()
	for labels, total := range totals {
		openCases.WithLabelValues(labels[:]...).Set(float64(total))
		caseAge.WithLabelValues(labels[:]...).Set(ages[labels])
	}
	return nil
}
