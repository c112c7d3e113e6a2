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
		if waitGauge.WithLabelValues(row.Stage).Set(wait.Seconds()); wait > w.Timeout {
			found.late = append(found.late, row.Stage)
		}
		if i == 0 || row.Reached.Before(found.arrived) {
			found.arrived = row.Reached
		}
	}
	order := w.stages()
	slices.SortFunc(found.late, func(a, b string) int { return slices.Index(order, a) - slices.Index(order, b) })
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
	pinged := started.Add(-w.Interval)
	ticker.Every(ctx, "canary", min(longestGap, w.Interval/4), func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
		defer cancel()
		sendErr := w.sendIfDue(ctx)
		found, err := w.look(ctx)
		if err = errors.Join(sendErr, err); err != nil || len(found.late) > 0 {
			lateGauge.Set(1)
			// What fell late while Vigil was not running gets its chance to catch up.
			if len(found.late) > 0 && time.Since(started) > w.Timeout {
				err = errors.Join(err, alerts.TellOperator(ctx, w.DB, w.Alerts, alarm(found.late)))
			}
			return err
		}
		lateGauge.Set(0)
		if err := alerts.TellOperator(ctx, w.DB, w.Alerts, clinical.Finding{Rule: RuleLate}); err != nil || w.Heartbeat == "" || !found.arrived.After(pinged) {
			return err
		}
		if err := w.ping(ctx); err != nil {
			return fmt.Errorf("ping the heartbeat: %w", err)
		}
		pinged = found.arrived
		return nil
	})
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
	} else if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("it answered %s", response.Status)
	}
	return nil
}
