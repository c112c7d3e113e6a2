package fhirapi

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/chart/chartdb"
	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/format/fhir"
	"github.com/vigil-health/vigil/internal/intake"
	"github.com/vigil-health/vigil/internal/intake/inbox"
	"github.com/vigil-health/vigil/internal/intake/intakedb"
	"github.com/vigil-health/vigil/internal/platform/access"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
)

// overlaps reports whether an Encounter is one of several that share a stay of Vigil's, so that only its number can tell it from the others.
func (c call) overlaps(ctx context.Context, id uuid.UUID, patient *models.Patient, stay fhir.Stay) (bool, error) {
	if patient == nil || stay.Visit == "" {
		return false, nil
	}
	patientID := *cmp.Or(patient.MergedInto, &patient.ID)
	if err := intakedb.New(c.tx).LockName(ctx, string(intake.AwaitsPatient(patient.MRN))); err != nil {
		return false, fmt.Errorf("lock the record number of patient %s: %w", patientID, err)
	}
	// This locks the patient, so the encounters below stay as they are read.
	isKnown, err := c.Inbox.Intake.KnowsVisit(ctx, c.tx, c.by, patientID, stay.Visit)
	if err != nil {
		return false, err
	}
	all, err := chartdb.New(c.tx).EncountersOfPatient(ctx, patientID)
	if err != nil {
		return false, fmt.Errorf("list the stays of patient %s: %w", patientID, err)
	}
	has := func(matches func(models.Encounter) bool) bool { return slices.ContainsFunc(all, matches) }
	isWatched := has(func(e models.Encounter) bool { return e.Status == clinical.Active && !e.Backfill })
	hasEnded := has(func(e models.Encounter) bool {
		return e.Visit == stay.Visit && e.Status == clinical.Discharged && !e.Backfill
	})
	if isWatched && hasEnded && stay.Status == clinical.Active && stay.Updated.IsZero() {
		return true, nil
	}
	if id != uuid.Nil {
		return isKnown && has(func(e models.Encounter) bool { return e.ID == id && e.Visit != stay.Visit }), nil
	}
	if has(func(e models.Encounter) bool { return e.Visit == stay.Visit }) {
		return false, nil
	}
	return isKnown || isWatched && stay.Status == clinical.Active, nil
}

// followOverlap takes an Encounter's events by its number, as HL7's are taken. The id is nil unless the sender named one.
func (c call) followOverlap(ctx context.Context, id uuid.UUID, patient models.Patient, stay fhir.Stay, identifiers []fhir.Identifier) (saved, error) {
	if _, err := clinical.CheckTime("period.start", stay.Start, c.tx.Now); err != nil {
		return saved{}, err
	}
	if err := c.checkEnd(stay, stay.Start); err != nil {
		return saved{}, err
	}
	service := c.Inbox.Intake
	isKnown, err := service.KnowsVisit(ctx, c.tx, c.by, patient.ID, stay.Visit)
	if err != nil {
		return saved{}, err
	}
	events := eventsOf(stay)
	if stay.Updated.IsZero() && stay.Status != clinical.Active {
		events[len(events)-1] = undatedEnd(stay, c.tx.Now)
	}
	var own *models.Encounter
	for _, event := range events {
		event.Visit = stay.Visit
		event.Sent = c.tx.Now
		// Each Encounter is in progress until its sender says otherwise.
		event.Interrupts = event.Admits()
		own, err = service.TakeEvent(ctx, c.tx, c.by, patient.ID, event)
		if err != nil {
			return saved{}, err
		}
	}
	if own == nil {
		return saved{id: id}, nil
	}
	if !c.reach.Has(own.ID, own.Ward) {
		return saved{}, access.ErrOutside
	}
	inbox.KeepIdentifiers(c.tx, fhir.TypeEncounter, own.ID, identifiers)
	return saved{id: cmp.Or(id, own.ID), created: !isKnown}, nil
}
