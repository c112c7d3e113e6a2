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

// replace puts a report in the place of a reading's latest version or, given nil, withdraws that.
// It returns the id to remember for the next version. After a merge, the stay may hold only a copy of the reading.
func (d *delivery) replace(ctx context.Context, stay, id uuid.UUID, report *clinical.RawReading) (uuid.UUID, error) {
	versions, err := chart.Versions(ctx, d.tx, id)
	if err != nil {
		return id, fmt.Errorf("read observation %s: %w", id, err)
	}
	latest, reason := versions[len(versions)-1], "by message "+d.message.ID.String()
	if latest.EncounterID != stay {
		rows, err := intakedb.New(d.tx).ObservationsAt(ctx, intakedb.ObservationsAtParams{EncounterID: stay, Measures: []string{string(latest.Measure)}, Times: []time.Time{latest.EffectiveAt}})
		if err != nil {
			return id, fmt.Errorf("look for the copy of observation %s: %w", id, err)
		}
		if copied := slices.IndexFunc(rows, func(row models.Observation) bool { return says(row, chart.RawReading(latest)) }); copied >= 0 {
			return d.replace(ctx, stay, rows[copied].ID, report)
		}
	}
	inForce := latest.Status == clinical.Current
	switch {
	case report == nil && inForce:
		_, err = d.Intake.Withdraw(ctx, d.tx, d.by, latest.ID, reason)
	case report == nil:
	case !inForce:
		outcomes, err := d.Intake.Record(ctx, d.tx, d.by, intake.Submission{
			EncounterID: stay, Readings: []clinical.RawReading{*report}, Reinstate: latest.EndedBy == d.by.Name,
		})
		if err != nil {
			return id, err
		}
		id = outcomes[0].Reading.ID
	case !slices.ContainsFunc([]models.Observation{latest, lastBy(versions, d.by.Name)}, func(row models.Observation) bool { return says(row, *report) }):
		_, err = d.Intake.Amend(ctx, d.tx, d.by, latest.ID, *report, reason)
	}
	return id, err
}

// lastBy lets a sender repeat its own value without undoing a clinician's amendment of it.
func lastBy(versions []models.Observation, name string) models.Observation {
	for _, version := range slices.Backward(versions) {
		if version.RecordedBy == name {
			return version
		}
	}
	return versions[len(versions)-1]
}

func says(row models.Observation, report clinical.RawReading) bool {
	stored := chart.Reading(row)
	reading, err := clinical.Normalize(report)
	return err == nil && reading.Identity() == stored.Identity()
}
