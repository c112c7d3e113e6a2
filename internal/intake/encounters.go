package intake

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/chart/chartdb"
	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/intake/intakedb"
	"github.com/vigil-health/vigil/internal/monitor/bundles"
	"github.com/vigil-health/vigil/internal/monitor/overdue"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/problem"
)

// Admission opens an encounter.
type Admission struct {
	Patient Person
	// Visit is the sender's number for the stay. Admitting the same visit again changes nothing, unless it makes a backfill live.
	Visit     string
	Ward, Bed string
	At        time.Time
	SpO2Scale clinical.SpO2Scale
	// Backfill marks a stay from the past, whose observations never fall due and whose readings are history.
	Backfill bool
}

// Admit opens an encounter, and registers the patient if they are new.
func (s Service) Admit(ctx context.Context, tx *postgres.Tx, by auth.Principal, admission Admission) (encounter models.Encounter, created bool, err error) {
	admittedAt, err := clinical.CheckTime("admitted_at", admission.At, tx.Now)
	if err != nil {
		return models.Encounter{}, false, err
	}
	if err := problem.Require("ward", admission.Ward); err != nil {
		return models.Encounter{}, false, err
	}
	if err := ReleaseHeld(ctx, tx, AwaitsPatient(admission.Patient.MRN)); err != nil {
		return models.Encounter{}, false, err
	}
	// Registering locks the patient, so two admissions cannot both pass the check below.
	patient, _, err := s.Register(ctx, tx, by, admission.Patient)
	if err != nil {
		return models.Encounter{}, false, problem.Within("patient", err)
	}
	others, err := chartdb.New(tx).EncountersOfPatient(ctx, patient.ID)
	if err != nil {
		return models.Encounter{}, false, fmt.Errorf("list the stays of patient %s: %w", patient.ID, err)
	}
	for _, other := range others {
		if admission.Visit == "" || other.Visit != admission.Visit || other.Status == clinical.Cancelled {
			continue
		}
		if other.Backfill && !admission.Backfill {
			other, err = s.makeLive(ctx, tx, by, other.ID, admission)
		}
		return other, false, err
	}
	if !admission.Backfill {
		if err := refuseSecondLiveStay(others); err != nil {
			return models.Encounter{}, false, err
		}
	}

	encounter, err = intakedb.New(tx).InsertEncounter(ctx, intakedb.InsertEncounterParams{
		ID: uuid.Must(uuid.NewV7()), PatientID: patient.ID, Visit: admission.Visit, Backfill: admission.Backfill,
		Ward: strings.TrimSpace(admission.Ward), Bed: strings.TrimSpace(admission.Bed), AdmittedAt: admittedAt,
	})
	if err != nil {
		return models.Encounter{}, false, fmt.Errorf("admit patient %s: %w", patient.ID, err)
	}
	stay := &stay{Encounter: encounter, tx: tx, by: by, now: tx.Now}
	settings := clinical.Settings{SpO2Scale: max(admission.SpO2Scale, clinical.Scale1)}
	if err := carryMaternity(ctx, tx, others, admittedAt, &settings); err != nil {
		return models.Encounter{}, false, err
	}
	if err := intakedb.New(tx).InsertSettings(ctx, intakedb.InsertSettingsParams{
		EncounterID: stay.ID, Seq: stay.nextSeq(), EffectiveAt: admittedAt, SetBy: by.Name, Reason: "admission", Settings: settings,
	}); err != nil {
		return models.Encounter{}, false, fmt.Errorf("store the settings of encounter %s: %w", stay.ID, err)
	}
	if err := stay.recordMove(ctx, admittedAt); err != nil {
		return models.Encounter{}, false, err
	}
	if err := s.scheduleRounds(ctx, stay, admittedAt); err != nil {
		return models.Encounter{}, false, err
	}
	stay.announce(ctx, events.Admitted, "")
	return stay.Encounter, true, nil
}

// makeLive has a backfill stay watched from now on, in the admission's bed.
func (s Service) makeLive(ctx context.Context, tx *postgres.Tx, by auth.Principal, id uuid.UUID, admission Admission) (models.Encounter, error) {
	if err := s.CancelDischarge(ctx, tx, by, id); err != nil {
		return models.Encounter{}, err
	}
	if err := s.Transfer(ctx, tx, by, id, admission.Ward, admission.Bed, time.Time{}); err != nil {
		return models.Encounter{}, err
	}
	if admission.SpO2Scale == clinical.Scale2 {
		if _, err := s.ChangeSettings(ctx, tx, by, id, Order{SpO2Scale: &admission.SpO2Scale, OrderedBy: by.Name, Reason: "admission"}); err != nil {
			return models.Encounter{}, err
		}
	}
	return chartdb.New(tx).LockEncounter(ctx, id)
}

func isLive(stay models.Encounter) bool { return stay.Status == clinical.Active && !stay.Backfill }

func refuseSecondLiveStay(stays []models.Encounter) error {
	for _, other := range stays {
		if isLive(other) {
			return problem.Conflict("patient.mrn", "the patient is already admitted, as encounter %s", other.ID)
		}
	}
	return nil
}

func (s *stay) recordMove(ctx context.Context, at time.Time) error {
	return intakedb.New(s.tx).InsertMove(ctx, intakedb.InsertMoveParams{EncounterID: s.ID, Seq: s.Seq, At: at, Ward: s.Ward, Bed: s.Bed})
}

func (s Service) scheduleRounds(ctx context.Context, stay *stay, from time.Time) error {
	if stay.Backfill {
		return nil
	}
	return overdue.Start(ctx, stay.tx, stay.ID, from, s.Policy.Rounds.Intervals[clinical.AfterAdmission])
}

// Transfer moves a patient to another ward or bed.
func (Service) Transfer(ctx context.Context, tx *postgres.Tx, by auth.Principal, id uuid.UUID, ward, bed string, at time.Time) error {
	stay, err := lockStay(ctx, tx, by, id)
	if err != nil {
		return err
	}
	at, err = clinical.CheckTime("at", at, stay.now)
	if err != nil {
		return err
	}
	if err := problem.Require("ward", ward); err != nil {
		return err
	}
	if err := stay.require(clinical.Active); err != nil {
		return err
	}
	ward = strings.TrimSpace(ward)
	bed = strings.TrimSpace(bed)
	if stay.Ward == ward && stay.Bed == bed {
		return nil
	}
	stay.Ward = ward
	stay.Bed = bed
	stay.nextSeq()
	if err := stay.recordMove(ctx, at); err != nil {
		return err
	}
	stay.announce(ctx, events.Transferred, ward+" "+bed)
	return stay.endOffWard(ctx, at, "the patient was transferred")
}

// Discharge ends a stay, with its alerts and pages. Repeating it changes
// nothing, except that a death can still be recorded afterwards.
func (s Service) Discharge(ctx context.Context, tx *postgres.Tx, by auth.Principal, id uuid.UUID, disposition clinical.Disposition, at time.Time) error {
	stay, err := lockStay(ctx, tx, by, id)
	if err != nil {
		return err
	}
	if at, err = clinical.CheckTime("discharged_at", at, stay.now); err != nil {
		return err
	}
	switch {
	case stay.Status == clinical.Discharged && (disposition != clinical.Died || stay.Disposition == clinical.Died):
		return nil
	case stay.Status == clinical.Cancelled:
		return stay.require(clinical.Active)
	case at.Add(clinical.ClockSkew).Before(stay.AdmittedAt):
		return problem.Invalid("discharged_at", "%s is before the admission", at.Format(time.RFC3339))
	}
	stay.Status = clinical.Discharged
	stay.DischargedAt = cmp.Or(stay.DischargedAt, &at)
	stay.Disposition = disposition
	reason := triage.PatientDischarged
	if disposition == clinical.Died {
		reason = triage.PatientDied
	}
	return s.endStay(ctx, stay, events.Discharged, reason)
}

// CancelAdmission voids a stay that was entered in error. Its readings are kept.
func (s Service) CancelAdmission(ctx context.Context, tx *postgres.Tx, by auth.Principal, id uuid.UUID) error {
	stay, err := lockStay(ctx, tx, by, id)
	if err != nil || stay.Status == clinical.Cancelled {
		return err
	}
	stay.Status = clinical.Cancelled
	return s.endStay(ctx, stay, events.AdmissionCancelled, triage.AdmissionCancelled)
}

// CancelDischarge reopens a stay, and monitoring resumes. It says that the patient is here, so a backfill becomes a live stay.
func (s Service) CancelDischarge(ctx context.Context, tx *postgres.Tx, by auth.Principal, id uuid.UUID) error {
	found, err := chartdb.New(tx).GetEncounter(ctx, id)
	if postgres.IsNoRows(err) {
		return problem.NotFound("there is no encounter %s", id)
	}
	if err != nil {
		return fmt.Errorf("read encounter %s: %w", id, err)
	}
	if err := ReleaseHeld(ctx, tx, AwaitsPatient(found.Patient.MRN)); err != nil {
		return err
	}
	// The patient's lock comes before the encounter's, and keeps a new admission out meanwhile.
	if _, err := intakedb.New(tx).LockPatient(ctx, found.Patient.ID); err != nil {
		return fmt.Errorf("lock patient %s: %w", found.Patient.ID, err)
	}
	stay, err := lockStay(ctx, tx, by, id)
	if err != nil || isLive(stay.Encounter) {
		return err
	}
	if stay.Status == clinical.Cancelled {
		return stay.require(clinical.Discharged)
	}
	others, err := chartdb.New(tx).EncountersOfPatient(ctx, stay.PatientID)
	if err != nil {
		return fmt.Errorf("list the stays of patient %s: %w", stay.PatientID, err)
	}
	if err := refuseSecondLiveStay(others); err != nil {
		return err
	}
	change := events.DischargeCancelled
	if stay.Status == clinical.Active {
		change = events.Admitted
	}
	if stay.Backfill {
		stay.Backfill = false
		if err := intakedb.New(tx).EndBackfill(ctx, id); err != nil {
			return fmt.Errorf("make encounter %s live: %w", id, err)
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
	if err := (bundles.Service{Policy: s.Policy}).Review(ctx, tx, stay.ID); err != nil {
		return err
	}
	// Readings that came after the discharge paged only if critical, so the last are scored again.
	if stay.LastReadingAt == nil {
		return nil
	}
	return stay.revise(ctx, stay.LastReadingAt.Add(-s.Policy.Rules.Freshness), nil)
}
