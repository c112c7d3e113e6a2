package inbox

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/chart"
	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/intake"
	"github.com/vigil-health/vigil/internal/intake/intakedb"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
)

func addsUp(raw clinical.RawReading) bool { return clinical.Measure(raw.Measure).AddsUp() }

// ofOtherResults lists the stored readings that a submission's volumes cannot repeat, since they came as other results.
// Own are the keys under which the submission's own results would have been stored. It reads nothing unless there is a volume.
func (b *batch) ofOtherResults(ctx context.Context, submission intake.Submission, own ...int64) ([]uuid.UUID, error) {
	var query intakedb.ResultSetsAtParams
	for _, raw := range submission.Readings {
		if addsUp(raw) {
			query.Stays = append(query.Stays, submission.EncounterID)
			query.Times = append(query.Times, raw.At)
		}
	}
	if len(query.Times) == 0 {
		return nil, nil
	}
	slices.SortFunc(query.Times, time.Time.Compare)
	query.Times = slices.CompactFunc(query.Times, time.Time.Equal)
	query.Stays = query.Stays[:len(query.Times)]
	sets, err := intakedb.New(b.tx).ResultSetsAt(ctx, query)
	if err != nil {
		return nil, fmt.Errorf("look for other volumes in encounter %s: %w", submission.EncounterID, err)
	}
	var others []uuid.UUID
	for _, set := range sets {
		for i, key := range set.Keys {
			if !slices.Contains(own, key) {
				others = append(others, set.Readings[i])
			}
		}
	}
	return others, nil
}

// copiesOf gives a stay's readings that say what a reading does, in the order in which they were stored.
func (b *batch) copiesOf(ctx context.Context, stay uuid.UUID, original models.Observation) ([]models.Observation, error) {
	rows, err := intakedb.New(b.tx).ObservationsAt(ctx, intakedb.ObservationsAtParams{
		EncounterID: stay, Measures: []string{string(original.Measure)}, Times: []time.Time{original.EffectiveAt},
	})
	if err != nil {
		return nil, fmt.Errorf("look for copies of observation %s: %w", original.ID, err)
	}
	slices.SortFunc(rows, chart.CompareArrival)
	return slices.DeleteFunc(rows, func(row models.Observation) bool { return !says(row, chart.RawReading(original)) }), nil
}

// equalsBefore counts the equal volumes that were in force ahead of a reading in its own stay.
func (b *batch) equalsBefore(ctx context.Context, reading models.Observation) (int, error) {
	if !reading.Measure.AddsUp() {
		return 0, nil
	}
	equals, err := b.copiesOf(ctx, reading.EncounterID, reading)
	count := 0
	for _, other := range equals {
		if other.Status == clinical.Current && chart.CompareArrival(other, reading) < 0 {
			count++
		}
	}
	return count, err
}
