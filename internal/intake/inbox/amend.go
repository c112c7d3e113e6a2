package inbox

import (
	"context"
	"fmt"
	"slices"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/chart"
	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/intake"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
)

// These start the reasons that the inbox gives for ending a reading, which tell its changes from a clinician's.
const (
	byMessage = "by message "
	byMapping = "by a change to the mapping of "
)

// replace puts a reading in the place of another's latest version or, given nil, withdraws that.
// It returns the id to remember for the next version.
func (d *delivery) replace(ctx context.Context, stay, id uuid.UUID, raw *clinical.RawReading) (uuid.UUID, error) {
	history, err := chart.Versions(ctx, d.tx, id)
	if err != nil {
		return id, fmt.Errorf("read observation %s: %w", id, err)
	}
	latest := history[len(history)-1]
	copied, err := d.copyIn(ctx, stay, latest)
	if err != nil {
		return id, err
	}
	if copied != nil {
		return d.replace(ctx, stay, copied.ID, raw)
	}
	delete(d.lockedStays, stay)
	delete(d.lockedStays, latest.EncounterID)
	reason := byMessage + d.message.ID.String()
	inForce := latest.Status == clinical.Current
	switch {
	case raw == nil && inForce:
		d.cited = true
		_, err = d.Intake.Withdraw(ctx, d.tx, d.by, latest.ID, reason)
		return id, err
	case raw == nil: // withdrawn already
		return id, nil
	case !inForce:
		return d.recordAgain(ctx, stay, history, *raw)
	case says(latest, *raw), says(lastBy(history, d.by.Name), *raw): // nothing new
		return id, nil
	default:
		d.cited = true
		// A recent result may have been charted as history, and its correction is news all the same.
		isHistory := latest.Backfill && d.tx.Now.Sub(latest.EffectiveAt) > day
		_, err = d.Intake.Restate(ctx, d.tx, d.by, latest.ID, *raw, reason, isHistory)
		return id, err
	}
}

// recordAgain charts a result whose latest version has been withdrawn. Only its own sender's withdrawal can be undone.
func (d *delivery) recordAgain(ctx context.Context, stay uuid.UUID, history []models.Observation, raw clinical.RawReading) (uuid.UUID, error) {
	submission := intake.Submission{EncounterID: stay, Readings: []clinical.RawReading{raw}, Reinstate: history[len(history)-1].EndedBy == d.by.Name}
	others, err := d.ofOtherResults(ctx, submission)
	if err != nil {
		return uuid.Nil, err
	}
	submission.OfOtherResults = slices.DeleteFunc(others, func(id uuid.UUID) bool { return id == history[0].ID })
	outcomes, err := d.Intake.Record(ctx, d.tx, d.by, submission)
	if err != nil {
		return uuid.Nil, err
	}
	return outcomes[0].Reading.ID, nil
}

// copyIn finds the copy that a merge made of another stay's reading, or nil.
func (d *delivery) copyIn(ctx context.Context, stay uuid.UUID, original models.Observation) (*models.Observation, error) {
	if original.EncounterID == stay {
		return nil, nil
	}
	copies, err := d.copiesOf(ctx, stay, original)
	if err != nil {
		return nil, err
	}
	place, err := d.equalsBefore(ctx, original)
	if err != nil || place >= len(copies) {
		return nil, err
	}
	return &copies[place], nil
}

// lastBy lets a sender repeat its own value without undoing a clinician's amendment of it.
func lastBy(history []models.Observation, name string) models.Observation {
	for _, version := range slices.Backward(history) {
		if version.RecordedBy == name {
			return version
		}
	}
	return history[len(history)-1]
}

func says(row models.Observation, raw clinical.RawReading) bool {
	stored := chart.Reading(row)
	reading, err := clinical.Normalize(raw)
	return err == nil && reading.Identity() == stored.Identity()
}

// record gives the readings' ids, in order.
func (d *delivery) record(ctx context.Context, stay uuid.UUID, rawReadings []clinical.RawReading) ([]uuid.UUID, error) {
	if len(rawReadings) == 0 {
		return nil, nil
	}
	submission := d.submission(stay, rawReadings)
	others, err := d.ofOtherResults(ctx, submission)
	if err != nil {
		return nil, err
	}
	submission.OfOtherResults = others
	outcomes, err := d.Intake.Record(ctx, d.tx, d.by, submission)
	if err != nil {
		return nil, err
	}
	return d.noteOutcomes(outcomes), nil
}

// noteOutcomes gives the readings' ids, in order.
func (d *delivery) noteOutcomes(outcomes []intake.Outcome) []uuid.UUID {
	ids := make([]uuid.UUID, len(outcomes))
	for i := range outcomes {
		reading := &outcomes[i].Reading
		ids[i] = reading.ID
		if reading.Flag == clinical.Implausible {
			d.note("%s is implausible, so it is kept and not scored", reading.Measure)
		}
	}
	return ids
}
