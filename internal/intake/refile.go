package intake

import (
	"context"
	"fmt"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/intake/intakedb"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
)

// Refile gives a record a number that no other has. It keeps its id, and the earlier number becomes an alias.
func (s Service) Refile(ctx context.Context, tx *postgres.Tx, by auth.Principal, record models.Patient, number Person) error {
	if err := ReleaseHeld(ctx, tx, AwaitsPatient(number.MRN)); err != nil {
		return err
	}
	queries := intakedb.New(tx)
	locked, err := queries.LockPatient(ctx, record.ID)
	if err != nil {
		return fmt.Errorf("lock patient %s: %w", record.ID, err)
	}
	if locked.MRN != record.MRN || locked.Authority != record.Authority {
		return nil // another request has just done it
	}
	j, err := s.lockUnmerged(ctx, tx, by, record.ID)
	if err != nil {
		return err
	}
	if err := queries.SetRecordNumber(ctx, intakedb.SetRecordNumberParams{ID: record.ID, MRN: number.MRN, Authority: number.Authority}); err != nil {
		return fmt.Errorf("renumber patient %s: %w", record.ID, err)
	}
	alias, err := queries.EnsurePatient(ctx, intakedb.EnsurePatientParams{
		ID: uuid.Must(uuid.NewV7()), MRN: record.MRN, Authority: record.Authority, Name: record.Name, BirthDate: record.BirthDate, CreatedAt: tx.Now,
	})
	if err != nil {
		return fmt.Errorf("keep the earlier number of patient %s: %w", record.ID, err)
	}
	if err := queries.MergePatient(ctx, intakedb.MergePatientParams{Survivor: record.ID, Retired: alias.ID}); err != nil {
		return fmt.Errorf("keep the earlier number of patient %s: %w", record.ID, err)
	}
	tx.Audit(ctx, postgres.Entry{By: by, Action: "patient.update", PatientID: &record.ID, Detail: "record number"})
	for _, encounter := range j.encounters {
		stay, err := lockStay(ctx, tx, by, encounter.ID)
		if err != nil {
			return err
		}
		stay.nextSeq()
		stay.announce(ctx, events.PatientUpdated, "")
		if err := stay.reissueResults(ctx); err != nil {
			return err
		}
	}
	return nil
}
