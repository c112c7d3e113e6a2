package intake

import (
	"cmp"
	"context"
	"fmt"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/chart"
	"github.com/vigil-health/vigil/internal/chart/chartdb"
	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/intake/intakedb"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/problem"
)

// Amend replaces a reading and keeps the original. The measure given is
// ignored; without a time, a unit or a source it keeps the original's time and
// unit, and counts as verified.
func (s Service) Amend(ctx context.Context, tx *postgres.Tx, by auth.Principal, id uuid.UUID, raw clinical.RawReading, reason string) (models.Observation, error) {
	return s.amend(ctx, tx, by, id, raw, reason, nil)
}

// Restate is Amend for a caller that knows whether the new reading is history, whatever the original was.
func (s Service) Restate(
	ctx context.Context, tx *postgres.Tx, by auth.Principal, id uuid.UUID, raw clinical.RawReading, reason string, backfill bool,
) (models.Observation, error) {
	return s.amend(ctx, tx, by, id, raw, reason, &backfill)
}

func (s Service) amend(
	ctx context.Context, tx *postgres.Tx, by auth.Principal, id uuid.UUID, raw clinical.RawReading, reason string, isHistory *bool,
) (models.Observation, error) {
	stay, original, err := endReading(ctx, tx, by, id, clinical.Amended, reason)
	if err != nil {
		return models.Observation{}, err
	}
	raw.Measure = string(original.Measure)
	raw.Unit = cmp.Or(raw.Unit, original.ReportedUnit)
	if raw.At.IsZero() {
		raw.At = original.EffectiveAt
		raw.DayOnly = original.Flag == clinical.DayOnly
	}
	if raw.Source == "" && original.Source != clinical.Monitor {
		raw.Source = original.Source
	}
	replacement, err := stay.check(raw)
	if err != nil {
		return models.Observation{}, err
	}
	added := []*clinical.Reading{&replacement}
	backfill := Decide(Origin{Backfill: *cmp.Or(isHistory, &original.Backfill)}, by, &stay.Encounter).Backfill
	if !backfill {
		if err := stay.markLive(ctx, added); err != nil {
			return models.Observation{}, err
		}
	}
	stay.storeSet(added, backfill, &id)
	if stay.DischargedAt != nil && !replacement.Measure.Definition().Lab {
		added = nil // an amended vital sign pages no one after a discharge
	}
	if !backfill {
		if err := s.reviewUnscored(ctx, stay, added); err != nil {
			return models.Observation{}, err
		}
	}
	stored, err := chartdb.New(tx).GetObservation(ctx, replacement.ID)
	if err != nil {
		return models.Observation{}, fmt.Errorf("read observation %s: %w", replacement.ID, err)
	}
	stay.publishSet(ctx, replacement.At, backfill, []events.Observation{chart.Observation(original), chart.Observation(stored)})
	stay.save(ctx, "observation.amend", fmt.Sprintf("observation %s %s", id, reason))
	return stored, nil
}

// Withdraw takes a reading out of force and keeps it.
func (s Service) Withdraw(ctx context.Context, tx *postgres.Tx, by auth.Principal, id uuid.UUID, reason string) (models.Observation, error) {
	stay, original, err := endReading(ctx, tx, by, id, clinical.Withdrawn, reason)
	if err != nil {
		return models.Observation{}, err
	}
	if err := s.reviewUnscored(ctx, stay, nil); err != nil {
		return models.Observation{}, err
	}
	stay.publishSet(ctx, original.EffectiveAt, original.Backfill, []events.Observation{chart.Observation(original)})
	stay.save(ctx, "observation.withdraw", fmt.Sprintf("observation %s %s", id, reason))
	return original, nil
}

func endReading(ctx context.Context, tx *postgres.Tx, by auth.Principal, id uuid.UUID, status clinical.ReadingStatus, reason string) (*stay, models.Observation, error) {
	if err := problem.Require("reason", reason); err != nil {
		return nil, models.Observation{}, err
	}
	reading, err := chartdb.New(tx).GetObservation(ctx, id)
	if postgres.IsNoRows(err) {
		return nil, reading, problem.NotFound("there is no observation %s", id)
	}
	if err != nil {
		return nil, reading, fmt.Errorf("read observation %s: %w", id, err)
	}
	stay, err := lockStay(ctx, tx, by, reading.EncounterID)
	if err != nil {
		return nil, reading, err
	}
	ended, err := intakedb.New(tx).EndReading(ctx, intakedb.EndReadingParams{
		EncounterID: stay.ID, Seq: reading.Seq, ID: id,
		Status: string(status), EndedSeq: stay.nextSeq(), EndedAt: stay.now, EndedBy: by.Name, Reason: reason,
	})
	if err != nil {
		return nil, reading, fmt.Errorf("end observation %s: %w", id, err)
	}
	if ended == 0 {
		return nil, reading, problem.Conflict("", "observation %s has already been amended or withdrawn", id)
	}
	reading.Status = status
	reading.EndedSeq = new(stay.Seq)
	reading.EndedAt = &stay.now
	reading.EndedBy = by.Name
	reading.EndReason = reason
	return stay, reading, stay.revise(ctx, reading.EffectiveAt, &id)
}
