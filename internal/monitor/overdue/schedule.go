// Package overdue knows when each patient's observations are next due, and raises the alarm when they do not come.
package overdue

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/rules"
	"github.com/vigil-health/vigil/internal/monitor/overdue/overduedb"
	"github.com/vigil-health/vigil/internal/monitor/scoring"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
)

// Schedule is the primary scorer's effect on due times.
func Schedule(ctx context.Context, tx *postgres.Tx, updates []*scoring.Update) error {
	byID := map[uuid.UUID]*scoring.Update{}
	var ids []uuid.UUID
	for _, update := range updates {
		if update.Revised() || slices.ContainsFunc(update.Assessments, hasSayInDueTime) {
			ids = append(ids, update.EncounterID)
			byID[update.EncounterID] = update
		}
	}
	if len(ids) == 0 {
		return nil
	}
	rows, err := overduedb.New(tx).RoundsWithWards(ctx, ids)
	if err != nil {
		return fmt.Errorf("read due times: %w", err)
	}
	var changed overduedb.SaveRoundsParams
	var completed overduedb.RecordRoundsParams
	for _, found := range rows {
		row := found.ObservationRound
		update := byID[row.EncounterID]
		intervals := update.Policy.For(found.Ward).Rounds.Intervals
		if lostItsRound(row, update) {
			if err := rebuild(ctx, tx, &row, update.Edition, update.Seq, intervals); err != nil {
				return err
			}
		}
		for _, assessment := range update.Assessments {
			due := row.DueAt
			if advance(&row, assessment, intervals) {
				completed.EncounterIds = append(completed.EncounterIds, row.EncounterID)
				completed.TakenAt = append(completed.TakenAt, assessment.At)
				completed.DueAt = append(completed.DueAt, due)
			}
		}
		if row != found.ObservationRound {
			changed.EncounterIds = append(changed.EncounterIds, row.EncounterID)
			changed.LastRoundAt = append(changed.LastRoundAt, *cmp.Or(row.LastRoundAt, &time.Time{}))
			changed.IntervalSeconds = append(changed.IntervalSeconds, row.IntervalSeconds)
			changed.DueAt = append(changed.DueAt, row.DueAt)
		}
	}
	return saveRounds(ctx, tx, changed, completed)
}

func saveRounds(ctx context.Context, tx *postgres.Tx, changed overduedb.SaveRoundsParams, completed overduedb.RecordRoundsParams) error {
	if len(changed.EncounterIds) > 0 {
		if err := overduedb.New(tx.Later).SaveRounds(ctx, changed); err != nil {
			return fmt.Errorf("save due times: %w", err)
		}
	}
	if len(completed.EncounterIds) > 0 {
		if err := overduedb.New(tx.Later).RecordRounds(ctx, completed); err != nil {
			return fmt.Errorf("record completed rounds: %w", err)
		}
	}
	return nil
}

// lostItsRound reports whether withdrawals have left too little of the last round for it to count.
func lostItsRound(row models.ObservationRound, update *scoring.Update) bool {
	if row.LastRoundAt == nil || !update.RevisedAt(*row.LastRoundAt) {
		return false
	}
	return !slices.ContainsFunc(update.Assessments, func(a rules.Assessment) bool {
		return a.Round != nil && a.At.Equal(*row.LastRoundAt)
	})
}

// rebuild goes back to the rounds that still stand. If none is recent, observations were due when the lost one was charted.
func rebuild(ctx context.Context, tx *postgres.Tx, row *models.ObservationRound, primary *scoring.Edition, seq int64, intervals rules.Intervals) error {
	lostAt := *row.LastRoundAt
	standing, err := scoring.Reassess(ctx, tx, primary, row.EncounterID, seq, lostAt.Add(-max(intervals.Longest(), LongestOrdered)))
	if err != nil {
		return fmt.Errorf("read the earlier rounds: %w", err)
	}
	row.LastRoundAt = nil
	row.IntervalSeconds = int(intervals[clinical.AfterAdmission].Seconds())
	row.DueAt = lostAt
	for _, assessment := range standing {
		advance(row, assessment, intervals)
	}
	return nil
}

func hasSayInDueTime(assessment rules.Assessment) bool { return assessment.Due != nil }

// advance reports whether the assessment was a new round. Only a round or an order puts
// the due time back; any other score can only bring it forward.
func advance(row *models.ObservationRound, assessment rules.Assessment, intervals rules.Intervals) (newRound bool) {
	if assessment.Due == nil || row.LastRoundAt != nil && assessment.At.Before(*row.LastRoundAt) {
		return false
	}
	current := time.Duration(row.IntervalSeconds) * time.Second
	next := intervals.Next(assessment.Due, current)
	due := assessment.Due.Order.DueAfter(assessment.At, next)
	switch {
	case assessment.Round != nil:
		newRound = row.LastRoundAt == nil || assessment.At.Sub(*row.LastRoundAt) > min(rules.RoundSpan, current/2)
		row.LastRoundAt = &assessment.At
		row.IntervalSeconds = int(next.Seconds())
		row.DueAt = due
	case next < current:
		row.IntervalSeconds = int(next.Seconds())
		if due.Before(row.DueAt) {
			row.DueAt = due
		}
	}
	if assessment.Due.Reordered && assessment.Round == nil {
		reorder(row, assessment.Due.Order, assessment.At)
	}
	return newRound
}

// reorder counts from the last round, and makes nobody overdue for the time before the order.
func reorder(row *models.ObservationRound, order clinical.Frequency, at time.Time) {
	asked := time.Duration(row.IntervalSeconds) * time.Second
	if row.LastRoundAt == nil {
		row.DueAt = earlier(row.DueAt, order.DueAfter(at, asked))
		return
	}
	notBefore := earlier(row.DueAt, at)
	row.DueAt = order.DueAfter(*row.LastRoundAt, asked)
	if row.DueAt.Before(notBefore) {
		row.DueAt = notBefore
	}
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}
