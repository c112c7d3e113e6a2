package scoring

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/chart"
	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/monitor/alerts"
	"github.com/vigil-health/vigil/internal/monitor/scoring/scoringdb"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/tracing"
	"github.com/vigil-health/vigil/internal/recovery"
)

// firstRetry is how long a parked change waits before the scorer tries it again.
const firstRetry = 10 * time.Second

// park moves the cursor past the change that a suspect keeps failing on, and makes a case of it.
func (e *Engine) park(ctx context.Context, s *suspect, failure error) error {
	seq := s.trouble.seq
	if err := e.tellSomeone(ctx, s.stay, seq); err != nil {
		slog.Error("could not tell anyone of a reading that is not scored", "scorer", e.name, "encounter_id", s.stay, "error", err)
	}
	err := e.inTx(ctx, aloneLimit, func(ctx context.Context, tx *postgres.Tx, _ func()) error {
		moved, err := scoringdb.New(tx).StepCursor(ctx, scoringdb.StepCursorParams{EncounterID: s.stay, Scorer: e.name, Seq: seq})
		if err != nil || moved == 0 {
			return err // or another process has dealt with it
		}
		parked := scoringdb.ParkChangeParams{EncounterID: s.stay, Scorer: e.name, Seq: seq, ParkedAt: tx.Now, RetryAt: tx.Now.Add(firstRetry)}
		if err := scoringdb.New(tx).ParkChange(ctx, parked); err != nil {
			return err
		}
		value, _ := json.Marshal(events.NewHeader(events.ObservationRecorded, s.stay, seq, tx.Now)) // a header always encodes
		return e.Cases.Open(ctx, tx, recovery.DeadLetter{
			Group: e.name, Name: fmt.Sprintf("%s/%d", s.stay, seq), Err: failure, Attempts: s.trouble.failures,
			Message: events.Message{Topic: events.ObservationRecorded, Key: []byte(s.stay.String()), Value: value, Headers: tracing.Headers(s.cause)},
		})
	})
	s.trouble.isParked = err == nil
	return err
}

// tellSomeone has transactions of its own, since the patient's alerts may be the very thing that fails.
func (e *Engine) tellSomeone(ctx context.Context, stay uuid.UUID, seq int64) error {
	wardErr := e.tellWard(ctx, stay, seq)
	if wardErr == nil {
		return nil
	}
	slog.Warn("could not tell the ward of a reading that is not scored", "scorer", e.name, "encounter_id", stay, "error", wardErr)
	ctx, cancel := context.WithTimeout(ctx, aloneLimit)
	defer cancel()
	return alerts.WardNotTold(ctx, e.DB, e.Policy, stay, "score a reading")
}

// tellWard pages about a change that cannot be scored, if it looks dangerous.
func (e *Engine) tellWard(ctx context.Context, stay uuid.UUID, seq int64) error {
	return e.inTx(ctx, aloneLimit, func(ctx context.Context, tx *postgres.Tx, _ func()) error {
		isWorrying, err := e.isWorrying(ctx, tx, stay, seq)
		if err != nil || !isWorrying {
			return err
		}
		return alerts.Update(ctx, tx, e.Policy, stay, func(subject *alerts.Subject) error {
			subject.Apply(clinical.Finding{
				Rule: clinical.RuleScoringFailed, At: tx.Now, Severity: clinical.Critical,
				Summary:  "Vigil could not score a reading that may be abnormal",
				Response: "Look at the latest readings, and assess the patient now.",
			}, triage.Origin{Raiser: "self-watch"})
			return nil
		})
	})
}

func (e *Engine) isWorrying(ctx context.Context, tx *postgres.Tx, stay uuid.UUID, seq int64) (bool, error) {
	query := scoringdb.SetsBetweenParams{EncounterIds: []uuid.UUID{stay}, AfterSeqs: []int64{seq - 1}, ThroughSeqs: []int64{seq}}
	sets, err := scoringdb.New(tx).SetsBetween(ctx, query)
	if err != nil || len(sets) == 0 || sets[0].Backfill {
		return false, err
	}
	readings, err := chart.SetReadings(&sets[0])
	if err != nil {
		return true, nil //nolint:nilerr // A set that cannot be read may hold anything.
	}
	update := &Update{Edition: e.edition(), EncounterID: stay, Wake: Wake{Seq: seq}, cached: &cachedStay{}}
	if err := loadPatients(ctx, tx, []*Update{update}); err != nil {
		return false, err
	}
	readings = slices.DeleteFunc(readings, func(reading *clinical.Reading) bool {
		_, reads := update.Scorer.Lookback[reading.Measure]
		isRecentResult := reading.Measure.Definition().Lab && tx.Now.Sub(reading.At) <= stillPressing
		return !reads || !reading.Live && !isRecentResult
	})
	return clinical.Worrying(readings, update.cached.patient.SituationAt(sets[0].EffectiveAt)), nil
}

// ApplyParked applies a change that was parked, as if it had come late. It does nothing about one that is not parked.
func (e *Engine) ApplyParked(ctx context.Context, stay uuid.UUID, seq int64) error {
	failure := e.inTx(ctx, aloneLimit, func(txCtx context.Context, tx *postgres.Tx, progressed func()) error {
		return e.unpark(txCtx, tx, stay, Wake{Seq: seq, Cause: ctx}, progressed)
	})
	if failure == nil {
		return nil
	}
	if err := e.outage(ctx); err != nil {
		return err
	}
	return fmt.Errorf("%s: change %d of encounter %s: %w", e.name, seq, stay, failure)
}

func (e *Engine) unpark(ctx context.Context, tx *postgres.Tx, stay uuid.UUID, change Wake, progressed func()) error {
	cursor, err := e.lockCursor(ctx, tx, stay)
	if postgres.IsNoRows(err) {
		return nil
	}
	if err != nil {
		return err
	}
	found, err := scoringdb.New(tx).UnparkChange(ctx, scoringdb.UnparkChangeParams{EncounterID: stay, Scorer: e.name, Seq: change.Seq})
	if err != nil || found == 0 {
		return err
	}
	if err := scoringdb.New(tx.Later).NextGeneration(ctx, scoringdb.NextGenerationParams{EncounterID: stay, Scorer: e.name}); err != nil {
		return err
	}
	update := &Update{Edition: e.edition(), EncounterID: stay, PreviousSeq: change.Seq - 1, Wake: change, recheckAt: cursor.RecheckAt, wasParked: true}
	if err := e.loadChanges(ctx, tx, []*Update{update}, []*Update{update}); err != nil {
		return err
	}
	// It is assessed among all that has been applied since.
	update.Seq = cursor.AppliedSeq
	if err := e.applyWhole(ctx, tx, update, progressed); err != nil {
		return err
	}
	return e.reassureWard(ctx, tx, stay)
}

func (e *Engine) reassureWard(ctx context.Context, tx *postgres.Tx, stay uuid.UUID) error {
	return alerts.Update(ctx, tx, e.Policy, stay, func(subject *alerts.Subject) error {
		// Under the alert lock, so that of two scorers that finish together, the second sees the first's work.
		hasOthers, err := scoringdb.New(tx).HasParkedChanges(ctx, stay)
		if err == nil && !hasOthers {
			subject.Resolve(subject.Current(clinical.RuleScoringFailed, false), "", "the reading has been scored")
		}
		return err
	})
}

// RetryParked tries the parked changes that are due by a time, so that one which has been mended waits for neither Temporal nor an operator.
func (e *Engine) RetryParked(ctx context.Context, now time.Time) error {
	var failures []error
	for started := time.Now(); time.Since(started) < longestTurnAlone; {
		due, err := scoringdb.New(e.DB).ClaimParkedChange(ctx, scoringdb.ClaimParkedChangeParams{Scorer: e.name, Now: now})
		if postgres.IsNoRows(err) {
			break
		}
		if err != nil {
			return fmt.Errorf("%s: find the parked changes that are due: %w", e.name, err)
		}
		failures = append(failures, e.ApplyParked(ctx, due.EncounterID, due.Seq))
	}
	return errors.Join(failures...)
}
