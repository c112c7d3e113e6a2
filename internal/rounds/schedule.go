// Package rounds knows when each patient's observations are next due, and raises the alarm when they do not come.
package rounds

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/rules"
	"github.com/vigil-health/vigil/internal/scoring"
	"github.com/vigil-health/vigil/internal/store"
	"github.com/vigil-health/vigil/internal/store/db"
)

// Schedule is the NEWS2 scorer's effect on due times.
func Schedule(intervals rules.Intervals) scoring.Effect {
	return func(ctx context.Context, tx *store.Tx, updates []*scoring.Update) error {
		assessments := map[uuid.UUID][]rules.Assessment{}
		var ids []uuid.UUID
		for _, update := range updates {
			if relevant := slices.DeleteFunc(slices.Clone(update.Assessments), cannotMoveDueTime); len(relevant) > 0 {
				ids, assessments[update.EncounterID] = append(ids, update.EncounterID), relevant
			}
		}
		if len(ids) == 0 {
			return nil
		}
		rows, err := tx.RoundsOf(ctx, ids)
		if err != nil {
			return fmt.Errorf("read due times: %w", err)
		}
		var changed []db.SaveRoundsParams
		var completed []db.RecordRoundsParams
		for _, row := range rows {
			before := row
			for _, assessment := range assessments[row.EncounterID] {
				due := row.DueAt
				if advance(&row, assessment, intervals) {
					completed = append(completed, db.RecordRoundsParams{EncounterID: row.EncounterID, TakenAt: assessment.At, DueAt: due})
				}
			}
			if row != before {
				changed = append(changed, db.SaveRoundsParams{EncounterID: row.EncounterID, LastRoundAt: row.LastRoundAt, IntervalSeconds: row.IntervalSeconds, DueAt: row.DueAt})
			}
		}
		if len(changed) > 0 {
			err = store.Finish(tx.SaveRounds(ctx, changed))
		}
		if err == nil && len(completed) > 0 {
			err = store.Finish(tx.RecordRounds(ctx, completed))
		}
		if err != nil {
			return fmt.Errorf("save due times: %w", err)
		}
		return nil
	}
}

// cannotMoveDueTime is true of history, and of a score that is neither a round nor abnormal.
func cannotMoveDueTime(assessment rules.Assessment) bool {
	if assessment.Round != nil {
		return !assessment.Round.Reading.Live
	}
	return !slices.ContainsFunc(assessment.Findings, func(finding clinical.Finding) bool {
		return finding.Severity != clinical.Normal && slices.ContainsFunc(finding.Readings, func(r *clinical.Reading) bool { return r.Live })
	})
}

// advance reports whether the assessment was a new round. Only a round puts
// the due time back; any abnormal score can bring it forward.
func advance(row *db.ObservationRound, assessment rules.Assessment, intervals rules.Intervals) (newRound bool) {
	if row.LastRoundAt != nil && assessment.At.Before(*row.LastRoundAt) {
		return false
	}
	current := time.Duration(row.IntervalSeconds) * time.Second
	next := intervals.After(assessment.Score, current)
	switch due := assessment.At.Add(next); {
	case assessment.Round != nil:
		newRound = row.LastRoundAt == nil || assessment.At.Sub(*row.LastRoundAt) > min(rules.RoundSpan, current/2)
		row.LastRoundAt, row.IntervalSeconds, row.DueAt = &assessment.At, int(next.Seconds()), due
	case next < current:
		if row.IntervalSeconds = int(next.Seconds()); due.Before(row.DueAt) {
			row.DueAt = due
		}
	}
	return newRound
}
