package scoring

import (
	"context"
	"slices"
	"time"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/rules"
	"github.com/vigil-health/vigil/internal/monitor/changes"
	"github.com/vigil-health/vigil/internal/platform/postgres"
)

// noteChanges tells the receivers outside Vigil of the early warning scores that are being saved.
func (e *Engine) noteChanges(ctx context.Context, tx *postgres.Tx, updates []*Update) error {
	if e.name != rules.PrimaryScorer {
		return nil
	}
	for _, update := range updates {
		if update.noReceivers {
			continue
		}
		change := update.unsavedChange()
		if change.Until.IsZero() {
			continue
		}
		if err := changes.Note(ctx, tx, change); err != nil {
			return err
		}
	}
	return nil
}

// unsavedChange has no span if nothing has changed. A score from a backfill is not among the new ones.
func (u *Update) unsavedChange() changes.Change {
	current := slices.DeleteFunc(slices.Clone(u.Added), func(r *clinical.Reading) bool { return r.Backfill })
	change := changes.Change{EncounterID: u.EncounterID}
	var newest time.Time
	for _, assessment := range u.unsaved.assessments {
		if assessment.Score == nil && len(assessment.Beside) == 0 {
			continue
		}
		newest = assessment.At
		isThen := func(r *clinical.Reading) bool { return r.At.Equal(assessment.At) }
		switch {
		case slices.ContainsFunc(current, func(r *clinical.Reading) bool { return isThen(r) && r.Verified() }):
			change.Entered = append(change.Entered, assessment.At)
		case slices.ContainsFunc(current, isThen):
			change.Routine = append(change.Routine, assessment.At)
		}
	}
	if u.unsaved.until.IsZero() {
		if added := slices.Concat(change.Entered, change.Routine); len(added) > 0 {
			change.Since = slices.MinFunc(added, time.Time.Compare)
			change.Until = slices.MaxFunc(added, time.Time.Compare)
		}
		return change
	}
	change.Since = u.unsaved.since
	change.Until = u.unsaved.until
	// Rescoring can change how the patient stands now, by a score that no receiver has had.
	reachesTheEnd := u.readTo.Equal(forever) && !newest.IsZero()
	if reachesTheEnd && (len(current) > 0 || u.Revised()) {
		change.Routine = append(change.Routine, newest)
	}
	return change
}
