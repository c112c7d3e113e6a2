package intake

import (
	"context"
	"fmt"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/chart/chartdb"
	"github.com/vigil-health/vigil/internal/intake/intakedb"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
)

// LockWithPatient locks a stay's patient, and then the stay. It is nil if the stay has just been removed, or moved by a merge.
func LockWithPatient(ctx context.Context, tx *postgres.Tx, id uuid.UUID) (*models.Encounter, error) {
	patientID, err := intakedb.New(tx).LockPatientOfStay(ctx, id)
	if postgres.IsNoRows(err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("lock the patient: %w", err)
	}
	encounter, err := chartdb.New(tx).LockEncounter(ctx, id)
	switch {
	case postgres.IsNoRows(err):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("lock the encounter: %w", err)
	case encounter.PatientID != patientID:
		return nil, nil
	default:
		return &encounter, nil
	}
}

// DeleteStay deletes a stay that LockWithPatient has locked, and its patient if they have no other.
// Its readings are left for DeleteIdentifiers and DeleteSomeReadings.
func DeleteStay(ctx context.Context, tx *postgres.Tx, stay *models.Encounter, why string) error {
	if err := intakedb.New(tx).DeleteEncounter(ctx, stay.ID); err != nil {
		return fmt.Errorf("delete the encounter: %w", err)
	}
	tx.Audit(ctx, postgres.Entry{By: auth.Vigil, Action: "encounter.expire", EncounterID: &stay.ID, PatientID: &stay.PatientID, Detail: why})
	patients, err := intakedb.New(tx).DeletePatientWithoutStays(ctx, stay.PatientID)
	if err != nil {
		return fmt.Errorf("delete the patient: %w", err)
	}
	for _, id := range patients {
		tx.Audit(ctx, postgres.Entry{By: auth.Vigil, Action: "patient.expire", PatientID: &id, Detail: "no stay is left"})
	}
	return nil
}

// DeleteIdentifiers deletes what FHIR knows a removed stay's readings by. Only the readings lead to these, so they go first.
func DeleteIdentifiers(ctx context.Context, db postgres.Querier, encounterID uuid.UUID, lastSeq int64) error {
	const changesAtOnce = 500
	for after := int64(0); after < lastSeq; after += changesAtOnce {
		span := intakedb.DeleteIdentifiersOfReadingsParams{EncounterID: encounterID, AfterSeq: after, ThroughSeq: after + changesAtOnce}
		if err := intakedb.New(db).DeleteIdentifiersOfReadings(ctx, span); err != nil {
			return err
		}
	}
	return nil
}

// DeleteSomeReadings deletes at most limit rows from each table of a removed stay's readings and their versions. It gives the most that one had.
func DeleteSomeReadings(ctx context.Context, tx *postgres.Tx, encounterID uuid.UUID, limit int32) (int64, error) {
	queries := intakedb.New(tx)
	sets, err := queries.DeleteSomeSets(ctx, intakedb.DeleteSomeSetsParams{EncounterID: encounterID, RowLimit: limit})
	if err != nil {
		return 0, err
	}
	versions, err := queries.DeleteSomeResultVersions(ctx, intakedb.DeleteSomeResultVersionsParams{EncounterID: encounterID, RowLimit: limit})
	if err != nil {
		return 0, err
	}
	firstVersions, err := queries.DeleteSomeResultSets(ctx, intakedb.DeleteSomeResultSetsParams{EncounterID: encounterID, RowLimit: limit})
	return max(sets, versions, firstVersions), err
}
