package intake

import (
	"context"
	"fmt"
	"slices"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/format/fhir"
	"github.com/vigil-health/vigil/internal/intake/intakedb"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/problem"
)

// LockRecords locks a patient against admissions, merges and results. It gives their record and then its aliases, or none.
func LockRecords(ctx context.Context, tx *postgres.Tx, id uuid.UUID) ([]models.Patient, error) {
	queries := intakedb.New(tx)
	records, err := queries.RecordWithAliases(ctx, id)
	if err != nil {
		return nil, fmt.Errorf("read patient %s: %w", id, err)
	}
	var numbers []string
	for _, record := range records {
		numbers = append(numbers, string(AwaitsPatient(record.MRN)))
	}
	slices.Sort(numbers)
	if err := queries.LockNames(ctx, numbers); err != nil {
		return nil, fmt.Errorf("lock the numbers of patient %s: %w", id, err)
	}
	patient, err := queries.LockPatient(ctx, id)
	switch {
	case postgres.IsNoRows(err):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("lock patient %s: %w", id, err)
	case patient.MergedInto != nil:
		return nil, problem.Conflict("", "this record was merged into patient %s, and goes only with that one", patient.MergedInto)
	}
	// A merge may have come before the lock.
	return queries.RecordWithAliases(ctx, id)
}

// IdentifiersOf are those that FHIR senders know some records by.
func IdentifiersOf(ctx context.Context, db postgres.Querier, patients []uuid.UUID) (identifiers []fhir.Identifier, err error) {
	rows, err := intakedb.New(db).IdentifiersOfPatients(ctx, patients)
	if err != nil {
		return nil, fmt.Errorf("read the patient's identifiers: %w", err)
	}
	for _, row := range rows {
		identifiers = append(identifiers, fhir.Identifier{System: row.System, Value: row.Value})
	}
	return identifiers, nil
}

// DeletePatient deletes a locked record with its aliases and all its stays. Their readings are left as by DeleteStay.
func DeletePatient(ctx context.Context, tx *postgres.Tx, id uuid.UUID, stays []*models.Encounter) error {
	for _, stay := range stays {
		if err := intakedb.New(tx).DeleteEncounter(ctx, stay.ID); err != nil {
			return fmt.Errorf("delete encounter %s: %w", stay.ID, err)
		}
	}
	if _, err := intakedb.New(tx).DeletePatientWithoutStays(ctx, id); err != nil {
		return fmt.Errorf("delete patient %s: %w", id, err)
	}
	return nil
}
