package scoring

import (
	"context"
	"slices"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/monitor/alerts/alertsdb"
	"github.com/vigil-health/vigil/internal/monitor/scoring/scoringdb"
	"github.com/vigil-health/vigil/internal/platform/postgres"
)

func (u *Update) revise(revision scoringdb.RevisionsBetweenRow) {
	u.touch(revision.ExposedFrom)
	if !u.Revised() || revision.ExposedFrom.Before(u.exposedFrom) {
		u.exposedFrom = revision.ExposedFrom
	}
	if !u.Revised() || revision.RevisedFrom.Before(*u.revisedFrom) {
		u.revisedFrom = &revision.RevisedFrom
	}
	if revision.EndedObservation == nil {
		u.revisesPatient = true
	} else {
		u.endedMeasures = append(u.endedMeasures, clinical.Measure(revision.EndedMeasure))
	}
}

// loadRevisions also reaches back to the onset of any alert that rested on an
// ended reading, since whether it stands depends on everything since then.
func (e *Engine) loadRevisions(ctx context.Context, tx *postgres.Tx, revised []*Update) error {
	if len(revised) == 0 {
		return nil
	}
	s := spansOf(revised)
	s.Reach = pgtype.Interval{Microseconds: stillPressing.Microseconds(), Valid: true}
	revisions, err := scoringdb.New(tx).RevisionsBetween(ctx, s.RevisionsBetweenParams)
	if err != nil {
		return err
	}
	var ended, reaged []uuid.UUID
	for _, revision := range revisions {
		s.byID[revision.EncounterID].revise(revision)
		if revision.EndedObservation != nil {
			ended = append(ended, *revision.EndedObservation)
		} else if revision.RevisedFrom.Equal(clinical.Beginning) {
			reaged = append(reaged, revision.EncounterID)
		}
	}
	if err := e.reconsiderRestingOn(ctx, tx, s, ended); err != nil {
		return err
	}
	return e.reconsiderAll(ctx, tx, s, reaged)
}

func (e *Engine) reconsiderRestingOn(ctx context.Context, tx *postgres.Tx, s spans, readings []uuid.UUID) error {
	if len(readings) == 0 {
		return nil
	}
	query := alertsdb.AlertsRestingOnParams{SubjectIds: s.EncounterIds, Raiser: e.scorer.Name, ObservationIds: readings}
	resting, err := alertsdb.New(tx).AlertsRestingOn(ctx, query)
	if err != nil {
		return err
	}
	for _, alert := range resting {
		update := s.byID[alert.SubjectID]
		update.alertsToReview = append(update.alertsToReview, alert.ID)
		update.touch(alert.OnsetAt)
	}
	return nil
}

// reconsiderAll follows a change of age, under which other limits may have applied all along.
func (e *Engine) reconsiderAll(ctx context.Context, tx *postgres.Tx, s spans, stays []uuid.UUID) error {
	if len(stays) == 0 {
		return nil
	}
	current, err := scoringdb.New(tx).CurrentAlertsOfScorer(ctx, scoringdb.CurrentAlertsOfScorerParams{SubjectIds: stays, Raiser: e.scorer.Name})
	if err != nil {
		return err
	}
	for _, alert := range current {
		if update := s.byID[alert.SubjectID]; !slices.Contains(update.alertsToReview, alert.ID) {
			update.alertsToReview = append(update.alertsToReview, alert.ID)
		}
	}
	return nil
}
