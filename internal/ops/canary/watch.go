package canary

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/monitor/alerts"
	"github.com/vigil-health/vigil/internal/ops/canary/canarydb"
	"github.com/vigil-health/vigil/internal/ops/health"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/ticker"
)

// RuleLate is the operator's alert that the canary has not come through.
const RuleLate clinical.Rule = "canary_late"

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
	Alerts *triage.Policy
	// Timeout is how long a canary may take.
	Timeout time.Duration
	// Heartbeat, if set, is fetched once for each canary that comes through.
	Heartbeat string
}

// standing is where the canaries have got to.
type standing struct {
	late []string
	// arrived is when the newest canary to have passed every stage was sent.
	arrived time.Time
}

func (w Watch) look(ctx context.Context) (standing, error) {
	rows, err := canarydb.New(w.DB).CanaryStages(ctx, w.stages())
	if err != nil {
		return standing{}, fmt.Errorf("look for the canary: %w", err)
	}
	var found standing
	for i, row := range rows {
		var wait time.Duration
		if row.AwaitedSince != nil {
			wait = postgres.Now().Sub(*row.AwaitedSince)
		}
		waitGauge.WithLabelValues(row.Stage).Set(wait.Seconds())
		if wait > w.Timeout {
			found.late = append(found.late, row.Stage)
		}
		if i == 0 || row.Reached.Before(found.arrived) {
			found.arrived = row.Reached
		}
	}
	order := w.stages()
	slices.SortFunc(found.late, func(a, b string) int { return slices.Index(order, a) - slices.Index(order, b) })

	// The canary passes a scorer that has put a stay off, though that stay's readings are waiting.
	query := canarydb.ScorersWithStuckRescoringParams{Scorers: w.Scorers, Before: postgres.Now().Add(-w.Timeout)}
	stuck, err := canarydb.New(w.DB).ScorersWithStuckRescoring(ctx, query)
	if err != nil {
		return standing{}, fmt.Errorf("look for stuck rescoring: %w", err)
	}
	for _, scorer := range stuck {
		found.late = append(found.late, scorer+" (rescoring a stay)")
	}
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

// Run watches until ctx ends.
func (w Watch) Run(ctx context.Context) {
	const longestGap = 2 * time.Second
	started := postgres.Now()
	run := &watching{Watch: w, started: started, pinged: started.Add(-w.Interval)}
	ticker.Every(ctx, "canary", min(longestGap, w.Interval/4), run.check)
}

// watching is one process's watch, while it runs.
type watching struct {
	Watch
	// pinged is when the last canary to have been reported to the heartbeat was sent.
	started, pinged time.Time
}

func (w *watching) check(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	// One that cannot be sent must not stop the alarm about those that are late.
	sendErr := w.sendIfDue(ctx)
	found, lookErr := w.look(ctx)
	err := errors.Join(sendErr, lookErr)
	if err == nil && len(found.late) == 0 {
		lateGauge.Set(0)
		return w.allClear(ctx, found.arrived)
	}
	lateGauge.Set(1)
	// What fell late while Vigil was not running gets its chance to catch up.
	if len(found.late) == 0 || time.Since(w.started) <= w.Timeout {
		return err
	}
	alarmErr := alerts.TellOperator(ctx, w.DB, w.Alerts, alarm(found.late))
	return errors.Join(err, alarmErr)
}

func (w *watching) allClear(ctx context.Context, arrived time.Time) error {
	if err := alerts.TellOperator(ctx, w.DB, w.Alerts, clinical.Finding{Rule: RuleLate}); err != nil {
		return err
	}
	if w.Heartbeat == "" || !arrived.After(w.pinged) {
		return nil
	}
	if err := w.ping(ctx); err != nil {
		return fmt.Errorf("ping the heartbeat: %w", err)
	}
	w.pinged = arrived
	return nil
}

func alarm(late []string) clinical.Finding {
	return clinical.Finding{
		Rule: RuleLate, Severity: clinical.Critical, Summary: "Vigil's canary is late at " + strings.Join(late, ", "),
		Response: "Scores and pages may be held up. Check /readyz, and tell the wards if it cannot be mended at once.",
	}
}

func (w Watch) ping(ctx context.Context) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, w.Heartbeat, nil)
	if err != nil {
		return errors.New("its URL is not valid")
	}
	response, err := http.DefaultClient.Do(request)
	if failure, failed := errors.AsType[*url.Error](err); failed {
		return failure.Err // without the URL, which is often the secret
	}
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("it answered %s", response.Status)
	}
	return nil
}
