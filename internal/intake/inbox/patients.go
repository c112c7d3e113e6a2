package inbox

import (
	"context"
	"fmt"
	"slices"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/chart/chartdb"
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
	return identify(records, person), nil
}

func identify(records []models.Patient, person intake.Person) *models.Patient {
	if i := slices.IndexFunc(records, func(record models.Patient) bool { return record.Authority == person.Authority }); i >= 0 {
		return &records[i]
	}
	if len(records) != 1 || records[0].Authority != "" && person.Authority != "" {
		return nil
	}
	if born := records[0].BirthDate; born != nil && person.BirthDate != nil && !born.Equal(*person.BirthDate) {
		return nil
	}
	return &records[0]
}

func mrnsOf(numbers []intake.Person) []string {
	mrns := make([]string, len(numbers))
	for i, number := range numbers {
		mrns[i] = number.MRN
	}
	return mrns
}

// lockPatients locks record numbers, in order, so that holding a result and admitting its patient cannot miss each other.
func (b *batch) lockPatients(ctx context.Context, mrns ...string) error {
	var names []string
	for _, mrn := range unknown(b.locked, mrns) {
		b.locked[mrn] = true
		names = append(names, string(intake.AwaitsPatient(mrn)))
	}
	if len(names) == 0 {
		return nil
	}
	// What was read without the lock may be out of date.
	clear(b.records)
	clear(b.stays)
	slices.Sort(names)
	return intakedb.New(b.tx.Later).LockNames(ctx, names)
}

// find gives the patient behind the first of a person's numbers that is known, or nil.
func (b *batch) find(ctx context.Context, numbers ...intake.Person) (*models.Patient, error) {
	if err := b.lockPatients(ctx, numbers[0].MRN); err != nil {
		return nil, err
	}
	if err := b.load(ctx, b.readNumbers(ctx, mrnsOf(numbers)...)...); err != nil {
		return nil, err
	}
	for i, number := range numbers {
		record := identify(b.records[number.MRN], number)
		switch {
		case record == nil, i > 0 && record.Authority != number.Authority:
			// A national number must not find whoever has the same digits as their hospital number.
		case record.MergedInto != nil:
			return b.patient(ctx, *record.MergedInto)
		default:
			return record, nil
		}
	}
	return nil, nil
}

// KeepIdentifiers lets a resource be found by its sender's identifiers.
func KeepIdentifiers(tx *postgres.Tx, kind fhir.Type, id uuid.UUID, identifiers []fhir.Identifier) {
	for _, identifier := range identities(kind, identifiers...) {
		addIdentifiers.Add(tx, identifiedResource{identifier, id})
	}
}

type identifiedResource struct {
	identity
	id uuid.UUID
}

var addIdentifiers = postgres.NewWrite(func(ctx context.Context, db postgres.Querier, resources []identifiedResource) error {
	var rows intakedb.AddIdentifiersParams
	for _, resource := range resources {
		rows.ResourceTypes = append(rows.ResourceTypes, string(resource.kind))
		rows.IdentifierValues = append(rows.IdentifierValues, resource.value)
		rows.Systems = append(rows.Systems, resource.system)
		rows.Ids = append(rows.Ids, resource.id)
	}
	return intakedb.New(db).AddIdentifiers(ctx, rows)
})
