package intake

import (
	"context"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/intake/intakedb"
	"github.com/vigil-health/vigil/internal/intake/movement"
	"github.com/vigil-health/vigil/internal/monitor/alerts"
	"github.com/vigil-health/vigil/internal/monitor/bundles"
	"github.com/vigil-health/vigil/internal/monitor/overdue"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
)

// insertStay takes an admission that has been checked, under the patient's lock.
func (s Service) insertStay(ctx context.Context, tx *postgres.Tx, by auth.Principal, patientID uuid.UUID, admission Admission, others []models.Encounter) (*stay, error) {
	ward, err := s.WardAt(ctx, tx, admission.Ward, "")
	if err != nil {
		return nil, err
	}
	encounter, err := intakedb.New(tx).InsertEncounter(ctx, intakedb.InsertEncounterParams{
		ID: uuid.Must(uuid.NewV7()), PatientID: patientID, Visit: admission.Visit, Backfill: admission.Backfill,
		Ward: ward, Bed: admission.Bed, AdmittedAt: admission.At,
	})
	if err != nil {
		return nil, fmt.Errorf("admit patient %s: %w", patientID, err)
	}
	stay := &stay{Encounter: encounter, tx: tx, by: by, now: postgres.Now()}
	settings := clinical.Settings{SpO2Scale: max(admission.SpO2Scale, clinical.Scale1)}
	if err := carryMaternity(ctx, tx, others, admission.At, &settings); err != nil {
		return nil, err
	}
	if err := intakedb.New(tx).InsertSettings(ctx, intakedb.InsertSettingsParams{
		EncounterID: stay.ID, Seq: stay.nextSeq(), EffectiveAt: admission.At, SetBy: by.Name, Reason: "admission", Settings: settings,
	}); err != nil {
		return nil, fmt.Errorf("store the settings of encounter %s: %w", stay.ID, err)
	}
	if err := stay.recordMove(ctx, admission.At); err != nil {
		return nil, err
	}
	if err := s.scheduleRounds(ctx, stay, admission.At); err != nil {
		return nil, err
	}
	stay.announce(ctx, events.Admitted, "")
	return stay, nil
}

func (s *stay) recordMove(ctx context.Context, at time.Time) error {
	return intakedb.New(s.tx).InsertMove(ctx, intakedb.InsertMoveParams{EncounterID: s.ID, Seq: s.Seq, At: at, Ward: s.Ward, Bed: s.Bed})
}

func (s Service) scheduleRounds(ctx context.Context, stay *stay, from time.Time) error {
	if stay.Backfill {
		return nil
	}
	return overdue.Start(ctx, stay.tx, stay.ID, from, s.Policy.For(stay.Ward).Rounds.Intervals[clinical.AfterAdmission])
}

// correct has the stay scored again for a new time of admission, on which SOFA's baseline depends.
func (s *stay) correct(ctx context.Context, visit string, admittedAt time.Time) error {
	s.nextSeq()
	if !admittedAt.Equal(s.AdmittedAt) {
		if err := s.revise(ctx, clinical.Beginning, nil); err != nil {
			return err
		}
	}
	s.Visit = visit
	s.AdmittedAt = admittedAt
	if err := intakedb.New(s.tx).CorrectEncounter(ctx, intakedb.CorrectEncounterParams{ID: s.ID, Visit: visit, AdmittedAt: admittedAt}); err != nil {
		return fmt.Errorf("correct encounter %s: %w", s.ID, err)
	}
	s.announce(ctx, events.PatientUpdated, "the visit number or the time of admission")
	return nil
}

func (s *stay) move(ctx context.Context, to movement.Place, at time.Time) error {
	at = earlier(at, s.now)
	if err := s.arrive(ctx, to, at); err != nil {
		return err
	}
	s.announce(ctx, events.Transferred, to.Ward+" "+to.Bed)
	return s.endOffWard(ctx, at, "the patient was transferred")
}

// arrive never dates a move before the last, as going back to a bed after a cancelled move would.
func (s *stay) arrive(ctx context.Context, to movement.Place, at time.Time) error {
	moves, err := intakedb.New(s.tx).MovesOfStay(ctx, s.ID)
	if err != nil {
		return fmt.Errorf("read the moves of encounter %s: %w", s.ID, err)
	}
	for _, move := range moves {
		at = later(at, move.At)
	}
	s.Ward = to.Ward
	s.Bed = to.Bed
	s.nextSeq()
	return s.recordMove(ctx, at)
}

// discharge ends a stay with its alerts and pages, or corrects how it ended.
func (s Service) discharge(ctx context.Context, stay *stay, disposition clinical.Disposition, at time.Time) error {
	isNewDeath := disposition == clinical.Died && stay.Disposition != clinical.Died
	wasOver := stay.Status == clinical.Discharged
	stay.Status = clinical.Discharged
	stay.DischargedAt = &at
	stay.Disposition = disposition
	switch {
	case isNewDeath:
		return s.endStay(ctx, stay, events.Discharged, triage.PatientDied)
	case wasOver:
		stay.nextSeq()
		stay.announce(ctx, events.PatientUpdated, "the time or the kind of discharge")
		return nil
	default:
		return s.endStay(ctx, stay, events.Discharged, triage.PatientDischarged)
	}
}

func (s Service) cancel(ctx context.Context, stay *stay) error {
	if stay.Status == clinical.Cancelled {
		return nil
	}
	stay.Status = clinical.Cancelled
	if err := s.endStay(ctx, stay, events.AdmissionCancelled, triage.AdmissionCancelled); err != nil {
		return err
	}
	// A cancelled stay has no scores, so scoring it again withdraws them.
	if err := stay.revise(ctx, clinical.Beginning, nil); err != nil {
		return err
	}
	return alerts.Reissue(ctx, stay.tx, stay.ID)
}

// reopen has a discharged stay, or a backfill, watched from now on.
func (s Service) reopen(ctx context.Context, stay *stay) error {
	change := events.DischargeCancelled
	if stay.Status == clinical.Active {
		change = events.Admitted
	}
	if stay.Backfill {
		stay.Backfill = false
		if err := intakedb.New(stay.tx).EndBackfill(ctx, stay.ID); err != nil {
			return fmt.Errorf("make encounter %s live: %w", stay.ID, err)
		}
	}
	stay.Status = clinical.Active
	stay.DischargedAt = nil
	stay.Disposition = ""
	stay.nextSeq()
	stay.announce(ctx, change, "")
	if err := s.scheduleRounds(ctx, stay, stay.now); err != nil {
		return err
	}
	if err := s.restoreAlerts(ctx, stay); err != nil {
		return err
	}
	if err := (bundles.Service{Policy: s.Policy}).Review(ctx, stay.tx, stay.ID); err != nil {
		return err
	}
	// Readings that came after the discharge paged only if critical, so the last are scored again.
	if stay.LastReadingAt == nil {
		return nil
	}
	return stay.revise(ctx, stay.LastReadingAt.Add(-s.Policy.For(stay.Ward).Rules.Freshness), nil)
}
