package inbox

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/format/versions"
	"github.com/vigil-health/vigil/internal/intake/intakedb"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
)

const (
	day = 24 * time.Hour
	// keepVersions is how long after a stay its monitors' results keep their rows of versions.
	keepVersions = 90 * day
)

// PruneVersions deletes, for stays that ended long ago, the versions of HL7 results that the chart can stand in for.
// Those are nearly all of a monitor's. A later version of one is still applied, by way of prunedVersion.
func PruneVersions(ctx context.Context, db postgres.Querier, now time.Time) (prunedStays int64, err error) {
	before := now.Add(-keepVersions).Truncate(day)
	return postgres.DeleteInBatches(func(limit int32) (int64, error) {
		stays, err := intakedb.New(db).StaysToPrune(ctx, intakedb.StaysToPruneParams{Before: before, RowLimit: limit})
		if err != nil {
			return 0, err
		}
		for _, stay := range stays {
			if err := pruneStay(ctx, intakedb.New(db), stay, before); err != nil {
				return 0, fmt.Errorf("encounter %s: %w", stay, err)
			}
		}
		return int64(len(stays)), nil
	})
}

func pruneStay(ctx context.Context, queries *intakedb.Queries, stay uuid.UUID, before time.Time) error {
	// First, so that whoever misses a version finds the mark.
	if err := queries.StartPruning(ctx, stay); err != nil {
		return err
	}
	days, err := queries.DaysWithReadings(ctx, intakedb.DaysWithReadingsParams{EncounterID: stay, Before: before})
	if err != nil {
		return err
	}
	// A laboratory's later version may bear another time, and then only its row leads to the reading.
	query := intakedb.PruneVersionsParams{EncounterID: stay, Final: storedStage(versions.Final)}
	for _, definition := range clinical.InUse().Measures() {
		if definition.Lab {
			query.LabMeasures = append(query.LabMeasures, string(definition.Measure))
		}
	}
	for _, start := range days {
		query.Since = start
		query.Until = start.Add(day)
		if err := queries.PruneVersions(ctx, query); err != nil {
			return err
		}
	}
	return queries.FinishPruning(ctx, stay)
}

// mayBePruned asks Postgres only about results that are old enough. The day allows for another process's clock.
func (d *delivery) mayBePruned(ctx context.Context, stay uuid.UUID, results []placedResult) (bool, error) {
	old := d.tx.Now.Add(day - keepVersions)
	isOld := func(result placedResult) bool { return slices.ContainsFunc(result.earlierTimes(), old.After) }
	if !slices.ContainsFunc(results, isOld) {
		return false, nil
	}
	return intakedb.New(d.tx).IsPruned(ctx, stay)
}

// earlierTimes are those that a pruned version of the result could bear.
func (r placedResult) earlierTimes() []time.Time {
	if r.mayReplaceAnotherTime() && !r.Version.Collected.IsZero() {
		return []time.Time{r.At, r.Version.Collected}
	}
	return []time.Time{r.At}
}

// prunedVersion makes up, from the chart, the version that a result would have replaced. It is nil if the result is new.
// It is taken to have been final, so that no preliminary value can replace what was.
func (d *delivery) prunedVersion(ctx context.Context, result placedResult) (*models.ResultVersion, error) {
	measure := clinical.Measure(result.Measure)
	if measure.Definition().Lab {
		return nil, nil
	}
	for _, at := range result.earlierTimes() {
		readings, err := intakedb.New(d.tx).SoleMonitorReadings(ctx, intakedb.SoleMonitorReadingsParams{
			EncounterID: result.key.stay, At: at, Measure: measure, Sender: d.by.Name,
		})
		if err != nil {
			return nil, err
		}
		if len(readings) == 1 {
			version := versions.Version{Stage: versions.Final, At: at, Collected: at}
			return new(versionRow(result.key.seriesKey, version, &readings[0])), nil
		}
	}
	return nil, nil
}
