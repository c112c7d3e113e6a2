package scoring

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical/rules"
	"github.com/vigil-health/vigil/internal/monitor/scoring/scoringdb"
	"github.com/vigil-health/vigil/internal/platform/postgres"
)

// leastSilence lets a gateway that is sending its backlog send the value that follows.
const leastSilence = 5 * time.Second

// recheckDue is when, by the clock, the silence after a stay's last moment has lasted until its recheck.
// A sender's clock may run ahead and its values may come late, so it is also counted from their arrival.
func recheckDue(recheck rules.Recheck, lastMoment, arrival time.Time) time.Time {
	silence := recheck.At.Sub(lastMoment)
	shortest := min(silence, max(recheck.NextValueWithin, leastSilence))
	wait := min(max(recheck.At.Sub(arrival), shortest), silence)
	return arrival.Add(wait)
}

// scheduleRechecks records what each stay is now waiting for. A stay that waits for nothing, and did not before, costs no write.
func (e *Engine) scheduleRechecks(ctx context.Context, tx *postgres.Tx, updates []*Update) error {
	for _, update := range updates {
		if update.from.IsZero() || update.stoppedShort {
			continue
		}
		fold := update.cached.head
		if !fold.Recheck().Pending() && update.recheckAt == nil {
			continue
		}
		if err := e.saveRecheck(ctx, tx, update.EncounterID, fold.Recheck(), fold.Through()); err != nil {
			return err
		}
	}
	return nil
}

func (e *Engine) saveRecheck(ctx context.Context, tx *postgres.Tx, id uuid.UUID, recheck rules.Recheck, silentSince time.Time) error {
	params := scoringdb.SaveRecheckParams{EncounterID: id, Scorer: e.name}
	if recheck.Pending() {
		params.RecheckAt = &recheck.At
		params.RecheckDue = new(recheckDue(recheck, silentSince, tx.Now))
	}
	return scoringdb.New(tx.Later).SaveRecheck(ctx, params)
}

// Recheck raises the alerts of monitor values that nothing has followed, and that have stood for long enough by now.
// One stay's failure does not keep the others waiting.
func (e *Engine) Recheck(ctx context.Context, now time.Time) error {
	due, err := scoringdb.New(e.DB).DueRechecks(ctx, scoringdb.DueRechecksParams{Scorer: e.name, Now: now})
	if err != nil {
		return fmt.Errorf("%s: find the values that are waiting: %w", e.name, err)
	}
	var failures []error
	for _, id := range due {
		if err := e.recheckStay(ctx, id, now); err != nil {
			failures = append(failures, fmt.Errorf("%s: recheck encounter %s: %w", e.name, id, err))
		}
	}
	return errors.Join(failures...)
}

func (e *Engine) recheckStay(ctx context.Context, id uuid.UUID, now time.Time) error {
	// The value that contradicts it may be stored and not yet scored.
	wake := Wake{Seq: math.MaxInt64, Cause: ctx}
	_, err := e.Score(ctx, map[uuid.UUID]Wake{id: wake})
	if err != nil || e.suspects.has(id) {
		return err
	}
	var update *Update
	err = e.inTx(postgres.WithoutWaiting(ctx), aloneLimit, func(ctx context.Context, tx *postgres.Tx, progressed func()) error {
		update = nil
		cursor, err := scoringdb.New(tx).LockDueRecheck(ctx, scoringdb.LockDueRecheckParams{EncounterID: id, Scorer: e.name, Now: now})
		if postgres.IsNoRows(err) {
			return nil
		}
		if err != nil {
			return err
		}
		update = e.newUpdate(e.edition(), id, position{cursor.AppliedSeq, cursor.Generation}, Wake{Seq: cursor.AppliedSeq, Cause: wake.Cause}, cursor.RecheckAt)
		update.affect(*cursor.RecheckAt, forever)
		return e.applyRecheck(ctx, tx, update, progressed)
	})
	if err == nil && update != nil {
		e.putCached(update)
	}
	return err
}

func (e *Engine) applyRecheck(ctx context.Context, tx *postgres.Tx, update *Update, progressed func()) error {
	updates := []*Update{update}
	if err := e.assess(ctx, tx, updates); err != nil {
		return fmt.Errorf("read history: %w", err)
	}
	if err := e.assessRest(ctx, tx, update, progressed); err != nil {
		return fmt.Errorf("read more history: %w", err)
	}
	// A copy waits, since a reading from within the silence may yet arrive.
	waiting := update.cached.head.Clone()
	update.Assessments = append(update.Assessments, waiting.Wait(update.cached.patient, *update.recheckAt)...)
	if err := e.saveRecheck(ctx, tx, update.EncounterID, waiting.Recheck(), *update.recheckAt); err != nil {
		return err
	}
	return e.act(ctx, tx, updates)
}
