package inbox

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/chart"
	"github.com/vigil-health/vigil/internal/chart/chartdb"
	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/format/fhir"
	"github.com/vigil-health/vigil/internal/intake"
	"github.com/vigil-health/vigil/internal/intake/intakedb"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
)

// Identify finds the record with a number and its authority, or nil; it may be an alias. Where one side names no
// authority the number alone will do, if a single record has it and the birth dates do not disagree.
func Identify(ctx context.Context, db postgres.Querier, person intake.Person) (*models.Patient, error) {
	records, err := chartdb.New(db).PatientsByMRN(ctx, person.MRN)
	if err != nil {
		return nil, fmt.Errorf("look for a patient: %w", err)
	}
	if i := slices.IndexFunc(records, func(record models.Patient) bool { return record.Authority == person.Authority }); i >= 0 {
		return &records[i], nil
	}
	if len(records) != 1 || records[0].Authority != "" && person.Authority != "" {
		return nil, nil
	}
	if born := records[0].BirthDate; born != nil && person.BirthDate != nil && !born.Equal(*person.BirthDate) {
		return nil, nil
	}
	return &records[0], nil
}

// find gives the patient behind the first of a person's numbers that is known, or nil.
func (d *delivery) find(ctx context.Context, numbers ...intake.Person) (*models.Patient, error) {
	if err := intakedb.New(d.tx).LockName(ctx, string(intake.AwaitsPatient(numbers[0].MRN))); err != nil {
		return nil, err
	}
	for i, number := range numbers {
		record, err := Identify(ctx, d.tx, number)
		switch {
		case err != nil:
			return nil, err
		case record == nil, i > 0 && record.Authority != number.Authority:
			// A national number must not find whoever has the same digits as their hospital number.
		case record.MergedInto != nil:
			survivor, err := chartdb.New(d.tx).GetPatient(ctx, *record.MergedInto)
			return &survivor, err
		default:
			return record, nil
		}
	}
	return nil, nil
}

// stays are one patient's, oldest first.
type stays []models.Encounter

func (d *delivery) staysOf(ctx context.Context, patient *models.Patient) (stays, error) {
	if patient == nil {
		return nil, nil
	}
	all, err := chartdb.New(d.tx).EncountersOfPatient(ctx, patient.ID)
	return slices.DeleteFunc(all, func(stay models.Encounter) bool { return stay.Status == clinical.Cancelled }), err
}

func (s stays) latest(matches func(models.Encounter) bool) *models.Encounter {
	for _, stay := range slices.Backward(s) {
		if matches(stay) {
			return &stay
		}
	}
	return nil
}

func (s stays) numbered(visit string) *models.Encounter {
	return s.latest(func(stay models.Encounter) bool { return visit != "" && stay.Visit == visit })
}

func (s stays) current() *models.Encounter {
	return s.latest(func(stay models.Encounter) bool { return stay.Status == clinical.Active && !stay.Backfill })
}

// forResult prefers the current stay to any visit number for what was taken during it, because that is where the patient is watched.
func (s stays) forResult(visit string, at time.Time) *models.Encounter {
	current := s.current()
	if current != nil && !at.Before(current.AdmittedAt) {
		return current
	}
	if numbered := s.numbered(visit); numbered != nil && takes(numbered, at) {
		return numbered
	}
	if past := s.latest(func(stay models.Encounter) bool {
		return stay.DischargedAt != nil && !at.Before(stay.AdmittedAt) && !at.After(*stay.DischargedAt)
	}); past != nil {
		return past
	}
	return current
}

// takes is false for a result from after the end of a backfill, which is about a patient whom nobody is watching.
func takes(stay *models.Encounter, at time.Time) bool {
	if !stay.Backfill {
		return true
	}
	const day = 24 * time.Hour
	end := *cmp.Or(stay.DischargedAt, stay.LastReadingAt, &stay.AdmittedAt)
	if stay.DischargedAt != nil && end.Equal(end.Truncate(day)) {
		end = end.Add(day) // only the date was given
	}
	return !at.After(end)
}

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

// KeepIdentifiers lets a resource be found by its sender's identifiers.
func KeepIdentifiers(ctx context.Context, tx *postgres.Tx, kind fhir.Type, id uuid.UUID, identifiers []fhir.Identifier) error {
	for _, identifier := range identifiers {
		row := intakedb.AddIdentifierParams{ResourceType: string(kind), Value: identifier.Value, System: identifier.System, ResourceID: id}
		if err := intakedb.New(tx).AddIdentifier(ctx, row); err != nil {
			return fmt.Errorf("keep an identifier of %s %s: %w", kind, id, err)
		}
	}
	return nil
}
