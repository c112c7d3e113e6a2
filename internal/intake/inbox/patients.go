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
