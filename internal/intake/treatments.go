package intake

import (
	"context"
	"fmt"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/format/terminology"
	"github.com/vigil-health/vigil/internal/intake/intakedb"
	"github.com/vigil-health/vigil/internal/monitor/bundles"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
)

// RecordTreatments stores what one message says of a stay's treatments, and brings the patient's bundles up to date. It is safe to repeat.
func (s Service) RecordTreatments(ctx context.Context, tx *postgres.Tx, by auth.Principal, encounterID uuid.UUID, rows []terminology.TreatmentRow) error {
	stay, err := lockStay(ctx, tx, by, encounterID)
	if err != nil {
		return err
	}
	var mayMatter bool
	for _, row := range rows {
		err := intakedb.New(tx.Later).SaveTreatmentReport(ctx, intakedb.SaveTreatmentReportParams{
			MessageID: row.MessageID, Position: row.Position, EncounterID: stay.ID, Role: by.Role, ReceivedAt: row.ReceivedAt, Report: row.Report,
		})
		if err != nil {
			return fmt.Errorf("store a treatment: %w", err)
		}
		mayMatter = mayMatter || row.Kind != "" || row.Replaces != ""
	}
	tx.Audit(ctx, postgres.Entry{By: by, Action: "treatment.record", EncounterID: &stay.ID, Detail: "message " + rows[0].MessageID.String()})
	if !mayMatter {
		return nil
	}
	// This waits for a bundle that is being opened, which would not see the treatment.
	if err := (bundles.Service{Policy: s.Policy}).Review(ctx, tx, stay.ID); err != nil {
		return err
	}
	return s.reviewLiveBundle(ctx, tx, stay.PatientID, stay.ID)
}

// reviewLiveBundle follows a change to a patient's treatments, which count in their live stay wherever they were filed.
func (s Service) reviewLiveBundle(ctx context.Context, tx *postgres.Tx, patientID, except uuid.UUID) error {
	stays, err := intakedb.New(tx).LiveStaysOfPatient(ctx, patientID)
	if err != nil {
		return fmt.Errorf("find the live stay of patient %s: %w", patientID, err)
	}
	for _, id := range stays {
		if id == except {
			continue
		}
		if err := (bundles.Service{Policy: s.Policy}).Review(ctx, tx, id); err != nil {
			return err
		}
	}
	return nil
}
