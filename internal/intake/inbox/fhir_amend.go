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
	"github.com/vigil-health/vigil/internal/intake"
	"github.com/vigil-health/vigil/internal/intake/intakedb"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/problem"
)

const overtakenNote = "a later version of this result is already stored, so nothing changed"

// earlierResult finds one by identifier: either stored, or about to be charted. Both are nil if there is none.
// A laboratory may give a whole order one identifier, so the measure must agree too.
func (f *filing) earlierResult(ctx context.Context, charts *uncharted) (uuid.UUID, *newResult, error) {
	for _, identifier := range identities(fhir.TypeObservation, f.result.Identifiers...) {
		ids, err := f.resourcesWith(ctx, identifier)
		if err != nil {
			return uuid.Nil, nil, err
		}
		waiting := charts.byIdentifier[identifier]
		isOnly := len(ids)+len(waiting) == 1
		for _, id := range ids {
			first, stay, err := f.observationAndStay(ctx, id)
			if err != nil {
				return uuid.Nil, nil, err
			}
			if stay.Patient.ID == f.stay.PatientID && isAbout(f.result, first.Measure, isOnly) {
				return id, nil, nil
			}
		}
		for _, other := range waiting {
			if other.first.stay.PatientID == f.stay.PatientID && isAbout(f.result, clinical.Measure(other.readings[0].Measure), isOnly) {
				return uuid.Nil, other, nil
			}
		}
	}
	return uuid.Nil, nil, nil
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
	if err := intake.CheckCorrector(d.by, first); err != nil {
		return err
	}
	stored, err := d.storedFHIRResult(ctx, first)
	if err != nil {
		return err
	}
	if result.Version.Precedes(stored.version) {
		d.note(overtakenNote)
		return nil
	}
	home := first.EncounterID
	if own.Encounter.Status == clinical.Cancelled {
		home = stay.ID // a merge folded the one into the other
	}
	left := slices.Clone(result.Readings)
	for i, readingID := range stored.readings {
		row, err := chartdb.New(d.tx).GetObservation(ctx, readingID)
		if err != nil {
			return fmt.Errorf("read observation %s: %w", readingID, err)
		}
		found := indexOfMeasure(left, row.Measure)
		switch {
		case found >= 0:
			stored.readings[i], err = d.replace(ctx, home, readingID, &left[found])
			left = slices.Delete(left, found, found+1)
		case whole:
			_, err = d.replace(ctx, home, readingID, nil)
		}
		if err != nil {
			return err
		}
	}
	added, err := d.record(ctx, home, left)
	if err != nil {
		return err
	}
	return d.saveFHIRResult(ctx, id, append(stored.readings, added...), result)
}

func (d *delivery) saveFHIRResult(ctx context.Context, id uuid.UUID, readings []uuid.UUID, result fhir.Result) error {
	return intakedb.New(d.tx.Later).SaveFHIRResult(ctx, intakedb.SaveFHIRResultParams{
		ID: id, Readings: readings, Status: string(result.Status), IssuedAt: result.Version.Issued,
	})
}

// storedResult is the latest version of an Observation.
type storedResult struct {
	readings []uuid.UUID
	version  versions.Version
}

// storedFHIRResult makes one up for a reading that came by another way in, with both halves if it is a blood pressure.
// Any version follows that one.
func (d *delivery) storedFHIRResult(ctx context.Context, first models.Observation) (storedResult, error) {
	row, err := intakedb.New(d.tx).GetFHIRResult(ctx, first.ID)
	if !postgres.IsNoRows(err) {
		version := versions.Version{Stage: fhir.ObservationStatus(row.Status).Stage(), Issued: row.IssuedAt}
		return storedResult{readings: row.Readings, version: version}, err
	}
	sets, err := d.observationSetsAt(ctx, first.EncounterID, first.EffectiveAt)
	if err != nil {
		return storedResult{}, err
	}
	for _, set := range sets {
		start := slices.Index(set.Readings, first.ID)
		if start < 0 || slices.Index(set.Keys, set.Keys[start]) != start {
			continue
		}
		end := start + 1
		for end < len(set.Keys) && set.Keys[end] == set.Keys[start] {
			end++
		}
		return storedResult{readings: set.Readings[start:end], version: versionInSet(&set, start)}, nil
	}
	stored := storedResult{readings: []uuid.UUID{first.ID}}
	partner, err := OtherPressure(ctx, d.tx, first)
	if partner != nil {
		stored.readings = append(stored.readings, partner.ID)
	}
	return stored, err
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
