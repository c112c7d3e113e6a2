package intake

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/chart/chartdb"
	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/intake/movement"
	"github.com/vigil-health/vigil/internal/platform/access"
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
	if err := problem.Require("ward", clinical.TidyWard(admission.Ward)); err != nil {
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
		if err := s.refuseSecondLiveStay(ctx, tx, by, others); err != nil {
			return models.Encounter{}, false, err
		}
	}

	admission.Bed = strings.TrimSpace(admission.Bed)
	admission.At = admittedAt
	stay, err := s.insertStay(ctx, tx, by, patient.ID, admission, others)
	if err != nil {
		return models.Encounter{}, false, err
	}
	if admission.Backfill {
		return stay.Encounter, true, nil
	}
	// Whoever admits a patient says that they are in, whatever has been reported so far.
	j, err := s.openJournal(ctx, tx, by, patient.ID)
	if err != nil {
		return models.Encounter{}, false, err
	}
	j.setOverlapsApart()
	j.setApart(uuid.Nil, true)
	return stay.Encounter, true, j.save(ctx)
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

func (s Service) refuseSecondLiveStay(ctx context.Context, tx *postgres.Tx, by auth.Principal, stays []models.Encounter) error {
	live := slices.IndexFunc(stays, isLive)
	if live < 0 {
		return nil
	}
	maySee, err := access.MaySee(ctx, tx, s.Policy.Current(), by, stays[live])
	if err != nil {
		return err
	}
	if !maySee {
		return problem.Conflict("patient.mrn", "the patient is already admitted, to a ward that is not one of yours")
	}
	return problem.Conflict("patient.mrn", "the patient is already admitted, as encounter %s", stays[live].ID)
}

// Transfer moves a patient to another ward or bed. A move from before their latest changes nothing.
func (s Service) Transfer(ctx context.Context, tx *postgres.Tx, by auth.Principal, id uuid.UUID, ward, bed string, at time.Time) error {
	j, encounter, err := s.openJournalOf(ctx, tx, by, id)
	if err != nil {
		return err
	}
	ward, err = s.WardAt(ctx, tx, ward, "")
	if err != nil {
		return err
	}
	move := movement.Event{Kind: movement.Move, Place: movement.Place{Ward: ward, Bed: strings.TrimSpace(bed)}, Direct: true}
	if !at.IsZero() {
		at, err = clinical.CheckTime("at", at, postgres.Now())
		if err != nil {
			return err
		}
		move.Occurred = later(at, encounter.AdmittedAt)
	}
	if err := problem.Require("ward", ward); err != nil {
		return err
	}
	if err := requireStatus(encounter, clinical.Active); err != nil {
		return err
	}
	return j.takeFor(ctx, id, move)
}

// Discharge ends a stay, with its alerts and pages. Repeating it changes
// nothing, except that a death can still be recorded afterwards.
func (s Service) Discharge(ctx context.Context, tx *postgres.Tx, by auth.Principal, id uuid.UUID, disposition clinical.Disposition, at time.Time) error {
	j, encounter, err := s.openJournalOf(ctx, tx, by, id)
	if err != nil {
		return err
	}
	at, err = clinical.CheckTime("discharged_at", at, postgres.Now())
	if err != nil {
		return err
	}
	switch {
	case encounter.Status == clinical.Discharged && (disposition != clinical.Died || encounter.Disposition == clinical.Died):
		return nil
	case encounter.Status == clinical.Cancelled:
		return requireStatus(encounter, clinical.Active)
	case at.Add(clinical.ClockSkew).Before(encounter.AdmittedAt):
		return problem.Invalid("discharged_at", "%s is before the admission", at.Format(time.RFC3339))
	}
	at = *cmp.Or(encounter.DischargedAt, &at)
	return j.takeFor(ctx, id, movement.Event{Kind: movement.Discharge, Disposition: disposition, Occurred: at, Direct: true})
}

// CancelAdmission voids a stay that was entered in error. Its readings are kept.
func (s Service) CancelAdmission(ctx context.Context, tx *postgres.Tx, by auth.Principal, id uuid.UUID) error {
	j, encounter, err := s.openJournalOf(ctx, tx, by, id)
	if err != nil || encounter.Status == clinical.Cancelled {
		return err
	}
	if !isLive(encounter) {
		j.setApart(id, true) // so that it ends no other stay
	}
	return j.takeFor(ctx, id, movement.Event{Kind: movement.CancelAdmission, Direct: true})
}

// CancelDischarge reopens a stay, and monitoring resumes. It says that the patient is here, so a backfill becomes a live stay.
func (s Service) CancelDischarge(ctx context.Context, tx *postgres.Tx, by auth.Principal, id uuid.UUID) error {
	j, encounter, err := s.openJournalOf(ctx, tx, by, id)
	if err != nil || isLive(encounter) {
		return err
	}
	if encounter.Status == clinical.Cancelled {
		return requireStatus(encounter, clinical.Discharged)
	}
	if err := s.refuseSecondLiveStay(ctx, tx, by, j.encounters); err != nil {
		return err
	}
	if err := j.watch(ctx, id); err != nil {
		return err
	}
	j.setApart(id, false)
	j.setOverlapsApart()
	return j.takeFor(ctx, id, movement.Event{Kind: movement.CancelDischarge, Direct: true})
}
