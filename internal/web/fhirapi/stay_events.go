package fhirapi

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/vigil-health/vigil/internal/chart/chartdb"
	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/format/fhir"
	"github.com/vigil-health/vigil/internal/intake/movement"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/problem"
)

// encounterOfVisit finds the encounter of which a dated Encounter is a version, even a cancelled one. It is nil if there is none.
func (c call) encounterOfVisit(ctx context.Context, patient *models.Patient, stay fhir.Stay) (*models.Encounter, error) {
	if patient == nil || stay.Updated.IsZero() {
		return nil, nil
	}
	all, err := chartdb.New(c.tx).EncountersOfPatient(ctx, *cmp.Or(patient.MergedInto, &patient.ID))
	if err != nil {
		return nil, fmt.Errorf("list the stays of patient %s: %w", patient.ID, err)
	}
	var cancelled *models.Encounter
	for _, row := range slices.Backward(all) {
		switch {
		case row.Visit != stay.Visit, stay.Visit == "" && !row.AdmittedAt.Equal(stay.Start):
		case row.Status != clinical.Cancelled:
			return &row, nil
		case cancelled == nil:
			cancelled = &row
		}
	}
	return cancelled, nil
}

// follow takes what a version of an Encounter says, in its place among the others.
func (c call) follow(ctx context.Context, row models.Encounter, stay fhir.Stay) (models.Encounter, error) {
	if err := c.checkEnd(stay, cmp.Or(stay.Start, row.AdmittedAt)); err != nil {
		return row, err
	}
	stay.Ward = cmp.Or(stay.Ward, wardOfBed(row, stay))
	if !stay.Since.IsZero() && stay.Since.Before(row.AdmittedAt) {
		stay.Since = row.AdmittedAt
	}
	if stay.Updated.IsZero() {
		return c.followUndated(ctx, row, stay)
	}
	stay.Start = cmp.Or(stay.Start, row.AdmittedAt)
	return c.Inbox.Intake.TakeEventsOf(ctx, c.tx, c.by, row.ID, eventsOf(stay)...)
}

func (c call) checkEnd(stay fhir.Stay, start time.Time) error {
	if stay.Status != clinical.Discharged {
		return nil
	}
	if _, err := clinical.CheckTime("period.end", stay.End, c.tx.Now); err != nil {
		return err
	}
	if !stay.End.IsZero() && stay.End.Add(clinical.ClockSkew).Before(start) {
		return problem.Invalid("period.end", "%s is before the admission", stay.End.Format(time.RFC3339))
	}
	return nil
}

// eventsOf gives what one version of an Encounter says.
func eventsOf(stay fhir.Stay) []movement.Event {
	events := []movement.Event{{
		Kind: movement.Move, Place: movement.Place{Ward: stay.Ward, Bed: stay.Bed}, Occurred: stay.Since,
		Snapshot: stay.Ward != "", Closed: stay.Status != clinical.Active,
	}}
	switch stay.Status {
	case clinical.Cancelled:
		events = []movement.Event{{Kind: movement.CancelAdmission}}
	case clinical.Discharged:
		events = append(events, movement.Event{Kind: movement.Discharge, Disposition: stay.Disposition, Occurred: stay.End})
	default:
		admission := movement.Event{Kind: movement.Admit, Began: stay.Start, Opens: true, Alongside: true}
		events = append(events, admission, movement.Event{Kind: movement.CancelDischarge})
	}
	for i := range events {
		events[i].Entered = stay.Updated
		events[i].Key = events[i].Fingerprint()
	}
	return events
}

func wardOfBed(row models.Encounter, stay fhir.Stay) string {
	if stay.Bed == "" {
		return ""
	}
	return row.Ward
}

// followUndated goes by the times of the place and of the end, and takes whatever has none as news.
func (c call) followUndated(ctx context.Context, row models.Encounter, stay fhir.Stay) (models.Encounter, error) {
	service := c.Inbox.Intake
	isLive := row.Status == clinical.Active && !row.Backfill
	switch {
	case stay.Status == clinical.Cancelled && !isLive:
		return row, service.CancelAdmission(ctx, c.tx, c.by, row.ID)
	case stay.Status == clinical.Discharged && !isLive && (!stay.EndHasTime || row.Status == clinical.Cancelled):
		return row, service.Discharge(ctx, c.tx, c.by, row.ID, stay.Disposition, stay.End)
	case stay.Status != clinical.Active:
		end := undatedEnd(stay, c.tx.Now)
		if end.Direct {
			end.Visit = row.Visit // so that it ends no other Encounter that shares the stay
		}
		return service.TakeEventsOf(ctx, c.tx, c.by, row.ID, end)
	}
	if err := service.CancelDischarge(ctx, c.tx, c.by, row.ID); err != nil {
		return row, err
	}
	isUnchanged := stay.Since.IsZero() && stay.Ward == row.Ward && stay.Bed == row.Bed
	if stay.Ward == "" || isUnchanged {
		return row, nil
	}
	move := movement.Event{Kind: movement.Move, Place: movement.Place{Ward: stay.Ward, Bed: stay.Bed}, Occurred: stay.Since, Direct: stay.Since.IsZero()}
	if !move.Direct {
		move.Key = move.Fingerprint()
	}
	return service.TakeEventsOf(ctx, c.tx, c.by, row.ID, move)
}

// undatedEnd is the end of an Encounter that has no meta.lastUpdated. Only a time of day can show it to be a resend.
func undatedEnd(stay fhir.Stay, now time.Time) movement.Event {
	if stay.Status == clinical.Cancelled {
		return movement.Event{Kind: movement.CancelAdmission, Direct: true}
	}
	discharge := movement.Event{Kind: movement.Discharge, Disposition: stay.Disposition, Occurred: cmp.Or(stay.End, now)}
	if !stay.EndHasTime {
		discharge.Direct = true
		return discharge
	}
	discharge.Key = discharge.Fingerprint()
	discharge.Entered = now
	return discharge
}
