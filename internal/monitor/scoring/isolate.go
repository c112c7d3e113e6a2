package scoring

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"github.com/vigil-health/vigil/internal/monitor/scoring/scoringdb"
	"github.com/vigil-health/vigil/internal/platform/postgres"
)

const (
	// triedAtOnce lets the others of a failed batch go past a stay that hangs.
	triedAtOnce = 3
	// longestTurnAlone keeps a suspect with a long backlog from holding up the others.
	longestTurnAlone = time.Second
)

// Score is CatchUp for stays that must not hold one another up. One that fails or hangs becomes a suspect,
// and is left to Run: its cursor shows any process what is still to do. So the only error is an outage.
func (e *Engine) Score(ctx context.Context, wakes map[uuid.UUID]Wake) (unknown []uuid.UUID, err error) {
	wakes = e.suspects.divert(wakes)
	unknown, failure := e.CatchUp(ctx, wakes, liveLimit)
	if failure == nil {
		return unknown, nil
	}
	if err := e.outage(ctx); err != nil {
		return nil, err
	}
	if len(wakes) > 1 {
		return e.scoreEach(ctx, wakes), nil
	}
	for id, wake := range wakes {
		e.suspects.add(wake.Cause, id)
	}
	return nil, nil
}

// scoreEach makes a suspect of each stay that fails by itself, or that there is no time for.
func (e *Engine) scoreEach(ctx context.Context, wakes map[uuid.UUID]Wake) (unknown []uuid.UUID) {
	ctx, cancel := context.WithTimeout(ctx, 2*liveLimit)
	defer cancel()
	var mu sync.Mutex
	var tries errgroup.Group
	tries.SetLimit(triedAtOnce)
	for id, wake := range wakes {
		tries.Go(func() error {
			missing, err := e.CatchUp(ctx, map[uuid.UUID]Wake{id: wake}, liveLimit)
			if err != nil {
				e.suspects.add(wake.Cause, id)
			}
			mu.Lock()
			defer mu.Unlock()
			unknown = append(unknown, missing...)
			return nil
		})
	}
	_ = tries.Wait() // none returns an error
	return unknown
}

// WorkOnSuspects gives turns until no suspect is due by the clock.
func (e *Engine) WorkOnSuspects(ctx context.Context, now func() time.Time) error {
	var failures []error
	for ctx.Err() == nil {
		s := e.suspects.take(now())
		if s == nil {
			break
		}
		outcome, err := e.takeTurn(ctx, s, now)
		e.suspects.putBack(s, outcome, now())
		if err != nil {
			failures = append(failures, fmt.Errorf("%s: encounter %s: %w", e.name, s.stay, err))
		}
	}
	return errors.Join(failures...)
}

// takeTurn applies a suspect's changes one at a time, and parks one that has failed often enough.
func (e *Engine) takeTurn(ctx context.Context, s *suspect, now func() time.Time) (outcome, error) {
	if _, err := e.startCursors(ctx, []uuid.UUID{s.stay}, aloneLimit); err != nil {
		return failedAgain, err
	}
	for started := time.Now(); time.Since(started) < longestTurnAlone; {
		seq, failure := e.applyNext(ctx, s)
		if failure != nil {
			return e.afterFailure(ctx, s, seq, failure, now())
		}
		if seq == 0 {
			return caughtUp, nil
		}
		s.trouble = trouble{}
	}
	return hasMore, nil
}

// afterFailure is given 0 for a failure that came before any change was chosen.
func (e *Engine) afterFailure(ctx context.Context, s *suspect, seq int64, failure error, now time.Time) (outcome, error) {
	if seq == 0 {
		return failedAgain, failure
	}
	if err := e.outage(ctx); err != nil {
		s.trouble = trouble{}
		return failedAgain, err
	}
	s.trouble.add(seq, failure, now)
	if !s.trouble.blamesTheChange(failure, now) {
		return failedAgain, failure
	}
	if err := e.park(ctx, s, failure); err != nil {
		return failedAgain, fmt.Errorf("park change %d: %w", seq, err)
	}
	slog.Warn("parked a change", "scorer", e.name, "encounter_id", s.stay, "seq", seq, "error", failure)
	return hasMore, nil
}

// applyNext says which change it tried, or 0 if there is none.
func (e *Engine) applyNext(ctx context.Context, s *suspect) (seq int64, err error) {
	var update *Update
	err = e.inTx(ctx, aloneLimit, func(ctx context.Context, tx *postgres.Tx, progressed func()) error {
		seq = 0
		cursor, err := e.lockCursor(ctx, tx, s.stay)
		if postgres.IsNoRows(err) || err == nil && cursor.AppliedSeq >= cursor.LastSeq {
			return nil
		}
		if err != nil {
			return err
		}
		seq = cursor.AppliedSeq + 1
		update = e.newUpdate(e.edition(), s.stay, position{cursor.AppliedSeq, cursor.Generation}, Wake{Seq: seq, Cause: s.cause}, cursor.RecheckAt)
		step := scoringdb.StepCursorParams{EncounterID: s.stay, Scorer: e.name, Seq: seq}
		if _, err := scoringdb.New(tx).StepCursor(ctx, step); err != nil {
			return fmt.Errorf("move the cursor: %w", err)
		}
		if err := e.loadChanges(ctx, tx, []*Update{update}, []*Update{update}); err != nil {
			return err
		}
		return e.applyWhole(ctx, tx, update, progressed)
	})
	if err == nil && seq != 0 {
		e.putCached(update)
	}
	return seq, err
}

func (e *Engine) lockCursor(ctx context.Context, tx *postgres.Tx, stay uuid.UUID) (scoringdb.LockCursorRow, error) {
	if err := scoringdb.New(tx.Later).LimitLockWaits(ctx); err != nil {
		return scoringdb.LockCursorRow{}, err
	}
	return scoringdb.New(tx).LockCursor(ctx, scoringdb.LockCursorParams{EncounterID: stay, Scorer: e.name})
}

// applyWhole takes an update through every stretch that it needs, in one transaction.
func (e *Engine) applyWhole(ctx context.Context, tx *postgres.Tx, update *Update, progressed func()) error {
	updates := []*Update{update}
	if err := e.assess(ctx, tx, updates); err != nil {
		return fmt.Errorf("read history: %w", err)
	}
	for {
		if err := e.saveScores(ctx, tx, updates); err != nil {
			return fmt.Errorf("save scores: %w", err)
		}
		if update.isAssessed() {
			return e.conclude(ctx, tx, updates)
		}
		progressed()
		if err := e.assessStretch(ctx, tx, update); err != nil {
			return fmt.Errorf("read more history: %w", err)
		}
	}
}
