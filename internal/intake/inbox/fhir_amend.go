package inbox

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/chart/chartdb"
	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/format/fhir"
	"github.com/vigil-health/vigil/internal/format/terminology"
	"github.com/vigil-health/vigil/internal/format/versions"
	"github.com/vigil-health/vigil/internal/intake/intakedb"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/problem"
)

// identifiedResult finds an earlier version by identifier. A laboratory may give a whole order one, so the measure must agree too.
func (d *delivery) identifiedResult(ctx context.Context, patientID uuid.UUID, result fhir.Result) (uuid.UUID, error) {
	for _, identifier := range result.Identifiers {
		ids, err := intakedb.New(d.tx).IdentifiedResources(ctx, intakedb.IdentifiedResourcesParams{
			ResourceType: string(fhir.TypeObservation), Value: identifier.Value, System: identifier.System,
		})
		if err != nil {
			return uuid.Nil, fmt.Errorf("look for an Observation by its identifier: %w", err)
		}
		for _, id := range ids {
			first, stay, err := d.observationAndStay(ctx, id)
			if err != nil {
				return uuid.Nil, err
			}
			if stay.Patient.ID == patientID && isAbout(result, first.Measure, len(ids) == 1) {
				return id, nil
			}
		}
	}
	return uuid.Nil, nil
}

// isAbout reports whether a result speaks of a stored reading's measure. A withdrawal need not say, if it can mean no other.
func isAbout(result fhir.Result, measure clinical.Measure, isOnlyCandidate bool) bool {
	meaning, _ := terminology.Lookup(result.Code)
	switch {
	case meaning.Measure == measure:
		return true
	case meaning.Measure == "" && result.Status.Withdraws() && isOnlyCandidate:
		return true
	default:
		return indexOfMeasure(result.Readings, measure) >= 0
	}
}

func indexOfMeasure(rawReadings []clinical.RawReading, measure clinical.Measure) int {
	return slices.IndexFunc(rawReadings, func(raw clinical.RawReading) bool { return raw.Measure == string(measure) })
}

func (d *delivery) observationAndStay(ctx context.Context, id uuid.UUID) (models.Observation, chartdb.GetEncounterRow, error) {
	observation, err := chartdb.New(d.tx).GetObservation(ctx, id)
	if err != nil {
		return observation, chartdb.GetEncounterRow{}, fmt.Errorf("read observation %s: %w", id, err)
	}
	stay, err := chartdb.New(d.tx).GetEncounter(ctx, observation.EncounterID)
	if err != nil {
		return observation, stay, fmt.Errorf("read encounter %s: %w", observation.EncounterID, err)
	}
	return observation, stay, nil
}

// amendFHIR makes an Observation's readings those of a new version. One that the version leaves out is withdrawn, if the version was read whole.
func (d *delivery) amendFHIR(ctx context.Context, id uuid.UUID, stay *models.Encounter, result fhir.Result, whole bool) error {
	first, own, err := d.observationAndStay(ctx, id)
	if err != nil {
		return err
	}
	if stay == nil || stay.PatientID != own.Patient.ID {
		return problem.Conflict("subject", "a result cannot move to another patient: mark it entered-in-error, and create a new one")
	}
	if d.by.Role == auth.Device && first.RecordedBy != d.by.Name {
		return problem.Forbidden("a device may correct only its own readings")
	}
	stored, err := d.storedFHIRResult(ctx, first)
	if err != nil {
		return err
	}
	if result.Version.Precedes(versionOfFHIRResult(stored)) {
		d.note("a later version of this result is already stored, so nothing changed")
		return nil
	}
	home := first.EncounterID
	if own.Encounter.Status == clinical.Cancelled {
		home = stay.ID // a merge folded the one into the other
	}
	left := slices.Clone(result.Readings)
	for i, readingID := range stored.Readings {
		row, err := chartdb.New(d.tx).GetObservation(ctx, readingID)
		if err != nil {
			return fmt.Errorf("read observation %s: %w", readingID, err)
		}
		found := indexOfMeasure(left, row.Measure)
		switch {
		case found >= 0:
			stored.Readings[i], err = d.replace(ctx, home, readingID, &left[found])
			left = slices.Delete(left, found, found+1)
		case whole:
			_, err = d.replace(ctx, home, readingID, nil)
		}
		if err != nil {
			return err
		}
	}
	added, _, err := d.record(ctx, home, left)
	if err != nil {
		return err
	}
	return d.saveFHIRResult(ctx, id, append(stored.Readings, added...), result)
}

// storedFHIRResult makes one up for a reading that came by another way in, with both halves if it is a blood pressure.
func (d *delivery) storedFHIRResult(ctx context.Context, first models.Observation) (models.FHIRResult, error) {
	stored, err := intakedb.New(d.tx).GetFHIRResult(ctx, first.ID)
	if !postgres.IsNoRows(err) {
		return stored, err
	}
	partner, err := OtherPressure(ctx, d.tx, first)
	if err != nil {
		return stored, err
	}
	stored = models.FHIRResult{ID: first.ID, Readings: []uuid.UUID{first.ID}}
	if partner != nil {
		stored.Readings = append(stored.Readings, partner.ID)
	}
	return stored, nil
}

// OtherPressure is the other half of a blood pressure, or nil.
func OtherPressure(ctx context.Context, db postgres.Querier, half models.Observation) (*models.Observation, error) {
	if !fhir.IsPressure(half.Measure) {
		return nil, nil
	}
	other := clinical.SystolicBP
	if half.Measure == clinical.SystolicBP {
		other = clinical.DiastolicBP
	}
	rows, err := intakedb.New(db).ObservationsAt(ctx, intakedb.ObservationsAtParams{
		EncounterID: half.EncounterID, Measures: []string{string(other)}, Times: []time.Time{half.EffectiveAt},
	})
	if err != nil {
		return nil, fmt.Errorf("look for the other half of pressure %s: %w", half.ID, err)
	}
	for _, row := range rows {
		if row.Status == clinical.Current {
			return &row, nil
		}
	}
	return nil, nil
}

func versionOfFHIRResult(stored models.FHIRResult) versions.Version {
	if stored.Status == "" {
		return versions.Version{} // the reading came by another way in, so any version follows it
	}
	return versions.Version{Stage: fhir.ObservationStatus(stored.Status).Stage(), Issued: stored.IssuedAt}
}
