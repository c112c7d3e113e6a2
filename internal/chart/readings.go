// Package chart reads patients, stays, readings and scores for every capability, and knows how they are stored.
package chart

import (
	"bytes"
	"cmp"
	"context"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/shopspring/decimal"

	"github.com/vigil-health/vigil/internal/chart/chartdb"
	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
)

// Value joins an observation's number and code columns.
func Value(number pgtype.Numeric, code clinical.Code) clinical.Value {
	if !number.Valid {
		return clinical.Value{Code: code}
	}
	return clinical.Value{Number: decimal.NewFromBigInt(number.Int, number.Exp)}
}

// Reading is a stored observation as the rules see it.
func Reading(row models.Observation) clinical.Reading {
	return clinical.Reading{
		ID: row.ID, Measure: row.Measure, At: row.EffectiveAt, Value: Value(row.Number, row.Code), Comparator: row.Comparator,
		ReportedValue: row.ReportedValue, ReportedUnit: row.ReportedUnit, Source: row.Source, Flag: row.Flag, Seq: row.Seq, Live: row.Live,
		Backfill: row.Backfill, RecordedAt: row.RecordedAt,
	}
}

// Observation is a stored observation as events and the API give it.
func Observation(row models.Observation) events.Observation {
	reading := Reading(row)
	observation := events.NewObservation(&reading)
	observation.Status = row.Status
	observation.Replaces = row.Replaces
	return observation
}

// Versions lists a reading and each amendment that has followed it.
func Versions(ctx context.Context, db postgres.Querier, id uuid.UUID) (versions []models.Observation, err error) {
	row, err := chartdb.New(db).GetObservation(ctx, id)
	if err != nil {
		return nil, err
	}
	versions = append(versions, row)
	for row.Status == clinical.Amended {
		row, err = chartdb.New(db).SuccessorOf(ctx, chartdb.SuccessorOfParams{EncounterID: row.EncounterID, EndedSeq: *row.EndedSeq})
		if err != nil {
			return nil, err
		}
		versions = append(versions, row)
	}
	return versions, nil
}

// RawReading is a stored reading as its sender wrote it, or in its canonical unit if the policy would now read those words otherwise.
func RawReading(row models.Observation) clinical.RawReading {
	raw := clinical.RawReading{
		Measure: string(row.Measure),
		Value:   row.ReportedValue,
		Unit:    row.ReportedUnit,
		At:      row.EffectiveAt,
		DayOnly: row.Flag == clinical.DayOnly,
		Source:  row.Source,
		// It has been accepted once, and must read the same again.
		UnitImplied: true,
	}
	stored := Reading(row)
	if again, err := clinical.Normalize(raw); err != nil || !again.Value.Equal(stored.Value) {
		raw.Value = string(stored.Comparator) + stored.Value.String()
		raw.Unit = string(stored.Unit())
	}
	return raw
}

// CompareArrival orders a stay's readings as they were stored.
func CompareArrival(a, b models.Observation) int {
	return cmp.Or(cmp.Compare(a.Seq, b.Seq), bytes.Compare(a.ID[:], b.ID[:]))
}
