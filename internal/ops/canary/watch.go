package canary

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/monitor/alerts"
	"github.com/vigil-health/vigil/internal/ops/canary/canarydb"
	"github.com/vigil-health/vigil/internal/ops/health"
	"github.com/vigil-health/vigil/internal/platform/policies"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/ticker"
)

// RuleLate is the operator's alert that the canary has not come through.
const RuleLate clinical.Rule = "canary_late"

const checkTimeout = 10 * time.Second

var (
	lateGauge = promauto.NewGauge(prometheus.GaugeOpts{
		Name: "vigil_canary_late", Help: "1 while the canary is late, or cannot be checked.",
	})
	waitGauge = promauto.NewGaugeVec(prometheus.GaugeOpts{
		Name: "vigil_canary_wait_seconds", Help: "How long a stage has owed a canary.",
	}, []string{"stage"})
)

// Watch sends canaries and looks out for them. Every process runs one, so that any survivor can raise the alarm.
type Watch struct {
	*Canary
	Policy *policies.Live
	// Timeout is how long a canary may take.
	Timeout   time.Duration
	Heartbeat *Heartbeat
}

// standing is where the canaries have got to.
type standing struct {
	late []string
	// awaited is true while a canary is on its way.
	awaited bool
	// arrived is when the newest canary to have passed every stage was sent.
	arrived time.Time
}

func (w Watch) look(ctx context.Context) (standing, error) {
	order := append([]string{stageKafka}, w.stages()...)
	rows, err := canarydb.New(w.DB).CanaryStages(ctx, order)
	if err != nil {
		return standing{}, fmt.Errorf("look for the canary: %w", err)
	}
	var found standing
	for _, row := range rows {
		var wait time.Duration
		if row.AwaitedSince != nil {
			wait = postgres.Now().Sub(*row.AwaitedSince)
		}
		if wait > w.Timeout {
			found.late = append(found.late, row.Stage)
		}
		if row.Stage == stageKafka {
			continue
		}
		waitGauge.WithLabelValues(row.Stage).Set(wait.Seconds())
		found.awaited = found.awaited || row.AwaitedSince != nil
		if found.arrived.IsZero() || row.Reached.Before(found.arrived) {
			found.arrived = row.Reached
		}
	}
	slices.SortFunc(found.late, func(a, b string) int { return slices.Index(order, a) - slices.Index(order, b) })

	partitions, err := w.stuckPartitions(ctx, found.late)
	if err != nil {
		return standing{}, err
	}
	found.late = append(found.late, partitions...)
	return found, nil
}

// Probe is the canary's line in /readyz.
func (w Watch) Probe(ctx context.Context, finding *health.Finding) error {
	found, err := w.look(ctx)
	if err == nil && len(found.late) > 0 {
		finding.Detail = "late at " + strings.Join(found.late, ", ")
		return errors.New(finding.Detail)
	}
	return err
}

func (c *Canary) checkInterval() time.Duration {
	const longest = 2 * time.Second
	return min(longest, c.Interval/4)
}

// Run watches until ctx ends.
func (w Watch) Run(ctx context.Context) {
	started := postgres.Now()
	var beating sync.WaitGroup
	defer beating.Wait()
	if w.Heartbeat.URL != "" {
		beating.Go(func() { w.Heartbeat.run(ctx, w.checkInterval(), started.Add(-w.Interval)) })
	}
	ticker.Every(ctx, "canary", w.checkInterval(), func(ctx context.Context) error { return w.check(ctx, started) })
}

func (w Watch) check(ctx context.Context, started time.Time) error {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	found, lookErr := w.look(ctx)
	// One that cannot be sent must not stop the alarm about those that are late.
	sendErr := w.sendIfDue(ctx, w.gap(found))
	err := errors.Join(lookErr, sendErr)
	if err == nil && len(found.late) == 0 {
		lateGauge.Set(0)
		w.Heartbeat.arrived.Store(&found.arrived)
		return alerts.TellOperator(ctx, w.DB, w.Policy, clinical.Finding{Rule: RuleLate})
	}
	lateGauge.Set(1)
	w.Heartbeat.arrived.Store(nil)
	// What fell late while Vigil was not running gets its chance to catch up.
	if len(found.late) == 0 || time.Since(started) <= w.Timeout {
		return err
	}
	alarmErr := alerts.TellOperator(ctx, w.DB, w.Policy, alarm(found.late))
	return errors.Join(err, alarmErr)
}

// gap is the time between canaries. One that was lost, as in a restart, gets two more tries before it is late.
func (w Watch) gap(found standing) time.Duration {
	if found.awaited && len(found.late) == 0 {
		return min(w.Interval, w.Timeout/3)
	}
	return w.Interval
}

func alarm(late []string) clinical.Finding {
	return clinical.Finding{
		Rule: RuleLate, Severity: clinical.Critical, Summary: "Vigil's canary is late at " + strings.Join(late, ", "),
		Response: "While a pager process runs, Vigil goes on scoring and paging from Postgres, some seconds late and with nothing further to fall back on. " +
			"Check /readyz and mend what it names. Tell the wards if their boards show scores as behind.",
	}
}
