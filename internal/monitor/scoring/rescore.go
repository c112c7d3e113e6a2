package scoring

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/monitor/scoring/scoringdb"
	"github.com/vigil-health/vigil/internal/platform/postgres"
)

// rescoringLease is how long a stay waits for a process that has died before another takes over.
const rescoringLease = 5 * time.Second

// rescoring is a stay whose changes need more history than a live transaction may read. Each of
// its transactions replaces one stretch of scores, and the last one triages and moves the cursor.
type rescoring struct {
	stay  uuid.UUID
	cause context.Context //nolint:containedctx // It carries a trace, as Wake's does.
	// update is nil until the first stretch, and after a transaction that failed.
	update    *Update
	stretches int
}

type rescorings struct {
	mu      sync.Mutex
	byStay  map[uuid.UUID]*rescoring
	arrived chan struct{}
}

func (r *rescorings) add(cause context.Context, stay uuid.UUID) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.byStay[stay] == nil {
		r.byStay[stay] = &rescoring{stay: stay, cause: context.WithoutCancel(cause)}
	}
}

// take gives the one that has had the least, so that a short one never waits for a long one. It is nil if there is none.
func (r *rescorings) take() *rescoring {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.byStay) == 0 {
		return nil
	}
	job := slices.MinFunc(slices.Collect(maps.Values(r.byStay)), func(a, b *rescoring) int { return cmp.Compare(a.stretches, b.stretches) })
	delete(r.byStay, job.stay)
	return job
}

func (r *rescorings) putBack(job *rescoring) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.byStay[job.stay] = job
}

// putOff leaves an update's changes unapplied, and marks them as Rescore's.
func (e *Engine) putOff(ctx context.Context, tx *postgres.Tx, update *Update) error {
	return scoringdb.New(tx.Later).PutOffRescoring(ctx, scoringdb.PutOffRescoringParams{
		EncounterID: update.EncounterID, Scorer: e.name, RescoringSeq: update.lastNearbySeq(), RescoringLease: new(tx.Now.Add(rescoringLease)),
	})
}

// handOver follows the commit of putOff.
func (e *Engine) handOver(update *Update) {
	if update.before != nil {
		e.cache.Add(update.EncounterID, update.before)
	}
	e.rescorings.add(update.Cause, update.EncounterID)
	select {
	case e.rescorings.arrived <- struct{}{}:
	default: // a wake-up is already due
	}
}

// runRescoring calls Rescore whenever there may be work, until ctx ends.
func (e *Engine) runRescoring(ctx context.Context) {
	for {
		if err := e.Rescore(ctx, postgres.Now()); err != nil && ctx.Err() == nil {
			slog.Warn("will try again", "task", "rescore", "scorer", e.name, "error", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-e.rescorings.arrived:
		case <-time.After(time.Second):
		}
	}
}

// Rescore finishes what this engine has put off, and what any had abandoned by a time. A stay that fails becomes a suspect.
func (e *Engine) Rescore(ctx context.Context, now time.Time) error {
	abandoned, err := scoringdb.New(e.DB).AbandonedRescorings(ctx, scoringdb.AbandonedRescoringsParams{Scorer: e.name, Now: now})
	if err != nil {
		return fmt.Errorf("look for stays to rescore: %w", err)
	}
	for _, stay := range abandoned {
		if !e.suspects.has(stay) {
			e.rescorings.add(ctx, stay)
		}
	}
	var failures []error
	for ctx.Err() == nil {
		job := e.rescorings.take()
		if job == nil {
			break
		}
		if err := e.rescoreOn(ctx, job); err != nil {
			e.suspects.add(job.cause, job.stay)
			failures = append(failures, fmt.Errorf("rescore encounter %s: %w", job.stay, err))
		}
	}
	return errors.Join(failures...)
}

// rescoreOn does one stretch. After the last it applies the changes that came meanwhile, whose events were passed over.
func (e *Engine) rescoreOn(ctx context.Context, job *rescoring) error {
	var update *Update
	err := e.inTx(ctx, aloneLimit, func(ctx context.Context, tx *postgres.Tx, _ func()) (err error) {
		// A transaction that is run again after a deadlock starts the stay again, as its fold has moved on.
		soFar := job.update
		job.update = nil
		update, err = e.rescoreStretch(ctx, tx, job, soFar)
		return err
	})
	if err != nil {
		return err
	}
	if update != nil && !update.isAssessed() {
		job.update = update
		job.stretches++
		e.rescorings.putBack(job)
		return nil
	}
	if update != nil {
		e.putCached(update)
	}
	if _, err := e.CatchUp(ctx, map[uuid.UUID]Wake{job.stay: {Seq: math.MaxInt64, Cause: job.cause}}, aloneLimit); err != nil {
		return err
	}
	return scoringdb.New(e.DB).ReleaseRescoring(ctx, scoringdb.ReleaseRescoringParams{EncounterID: job.stay, Scorer: e.name})
}

// rescoreStretch gives no update if the work has been finished already.
func (e *Engine) rescoreStretch(ctx context.Context, tx *postgres.Tx, job *rescoring, update *Update) (*Update, error) {
	cursor, err := scoringdb.New(tx).RenewRescoring(ctx, scoringdb.RenewRescoringParams{
		EncounterID: job.stay, Scorer: e.name, RescoringLease: new(tx.Now.Add(rescoringLease)),
	})
	if postgres.IsNoRows(err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("renew the lease: %w", err)
	}
	if update != nil && update.PreviousSeq == cursor.AppliedSeq && update.generation == cursor.Generation {
		err = e.assessStretch(ctx, tx, update)
	} else {
		update = e.newUpdate(e.edition(), job.stay, position{cursor.AppliedSeq, cursor.Generation}, Wake{Seq: cursor.RescoringSeq, Cause: job.cause}, cursor.RecheckAt)
		err = e.begin(ctx, tx, []*Update{update}, []*Update{update})
	}
	if err != nil {
		return nil, err
	}
	if err := e.saveScores(ctx, tx, []*Update{update}); err != nil {
		return nil, fmt.Errorf("save scores: %w", err)
	}
	if !update.isAssessed() {
		return update, nil
	}
	if err := scoringdb.New(tx.Later).FinishRescoring(ctx, scoringdb.FinishRescoringParams{EncounterID: job.stay, Scorer: e.name}); err != nil {
		return nil, err
	}
	return update, e.conclude(ctx, tx, []*Update{update})
}
