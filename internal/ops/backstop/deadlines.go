package backstop

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/sync/errgroup"

	"github.com/vigil-health/vigil/internal/discharge"
	"github.com/vigil-health/vigil/internal/discharge/dischargedb"
	"github.com/vigil-health/vigil/internal/monitor/bundles"
	"github.com/vigil-health/vigil/internal/platform/policies"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/ticker"
)

const (
	// DeadlineConnections is what one Deadlines uses at most.
	DeadlineConnections = 3
	deadlineTimeout     = 10 * time.Second
)

var lateDeadlines = promauto.NewCounterVec(prometheus.CounterOpts{
	Name: "vigil_backstop_deadlines_total", Help: "Reminders and deadlines that their workflow missed, and that were taken straight from Postgres.",
}, []string{"kind"})

// Deadlines stands in for the timers of one kind of workflow. Any number may run at once.
type Deadlines struct {
	kind  string
	db    *postgres.DB
	grace func() time.Duration
	// dueBy finds the stays with a deadline up to a time that nothing has acted on.
	dueBy func(context.Context, time.Time) ([]uuid.UUID, error)
	// act is what the workflow's activity calls.
	act func(ctx context.Context, tx *postgres.Tx, encounterID uuid.UUID) error
	// stuck is nil for deadlines that can wait.
	stuck *stuck
}

// BundleDeadlines are the reminders and overdue pages of care bundles.
func BundleDeadlines(db *postgres.DB, hospital *policies.Live) Deadlines {
	dueBy := func(ctx context.Context, cutoff time.Time) ([]uuid.UUID, error) {
		open, err := bundles.AllOpen(ctx, db)
		if err != nil {
			return nil, err
		}
		var due []uuid.UUID
		for _, bundle := range open {
			next := bundle.NextReview(&hospital.Current().SepsisBundles)
			if !next.IsZero() && !next.After(cutoff) && !slices.Contains(due, bundle.EncounterID) {
				due = append(due, bundle.EncounterID)
			}
		}
		return due, nil
	}
	// Half, since the page that follows may have to wait for the backstop too.
	grace := func() time.Duration { return hospital.Current().Paging.BackstopAfter / 2 }
	return Deadlines{
		kind: "bundle", db: db, grace: grace, dueBy: dueBy, act: bundles.Service{Policy: hospital}.Review,
		stuck: newStuck(db, hospital, "act on a bundle's deadline", stuckAfter),
	}
}

// SummaryDeadlines are the reminders to sign discharge summaries.
func SummaryDeadlines(db *postgres.DB, summaries discharge.Service) Deadlines {
	grace := func() time.Duration { return summaries.Policy.Current().Paging.BackstopAfter }
	return Deadlines{kind: "summary", db: db, grace: grace, dueBy: dischargedb.New(db).DraftsToRemindOf, act: summaries.Prepare}
}

// Run sweeps until ctx ends. A sweep does not wait for the last one's stays, so one that is slow holds up no other.
func (d Deadlines) Run(ctx context.Context) {
	// The counter is shown from zero, or Prometheus would not see its first rise.
	lateDeadlines.WithLabelValues(d.kind)
	var inFlight sync.Map
	var acting errgroup.Group
	acting.SetLimit(DeadlineConnections - 1)
	interval := func() time.Duration { return min(time.Second, d.grace()/4) }
	ticker.Paced(ctx, d.kind+" deadlines", interval, func(ctx context.Context) error {
		due, err := d.find(ctx)
		if err != nil {
			d.stuck.forget()
			return fmt.Errorf("find the missed deadlines: %w", err)
		}
		for _, id := range due {
			_, busy := inFlight.LoadOrStore(id, true)
			if busy {
				continue
			}
			acting.Go(func() error {
				defer inFlight.Delete(id)
				d.fire(ctx, id)
				return nil
			})
		}
		return d.stuck.review(ctx, due)
	})
	_ = acting.Wait() // fire logs its own failures
}

func (d Deadlines) find(ctx context.Context) ([]uuid.UUID, error) {
	ctx, cancel := context.WithTimeout(ctx, deadlineTimeout)
	defer cancel()
	return d.dueBy(ctx, postgres.Now().Add(-d.grace()))
}

func (d Deadlines) fire(ctx context.Context, encounterID uuid.UUID) {
	limited, cancel := context.WithTimeout(ctx, deadlineTimeout)
	defer cancel()
	// A stay that is locked waits for the next sweep.
	err := d.db.InTx(postgres.WithoutWaiting(limited), func(tx *postgres.Tx) error { return d.act(limited, tx, encounterID) })
	switch {
	case err == nil:
		lateDeadlines.WithLabelValues(d.kind).Inc()
		slog.Warn("a workflow missed a deadline, so the backstop has acted on it", "kind", d.kind, "encounter_id", encounterID)
	case ctx.Err() == nil:
		slog.Warn("will try again", "task", d.kind+" deadlines", "encounter_id", encounterID, "error", err)
	}
}
