package fhirapi

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/chart/chartdb"
	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/format/fhir"
	"github.com/vigil-health/vigil/internal/intake"
	"github.com/vigil-health/vigil/internal/intake/inbox"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/web/fhirapi/fhirapidb"
)

func (c call) readEncounter(ctx context.Context, id string) (fhir.Resource, error) {
	return readOne(ctx, fhir.TypeEncounter, id, c.readEncounters)
}

func (c call) readEncounters(ctx context.Context, keys []string) (resources, error) {
	ids := idsAmong(keys)
	rows, err := c.readStays(ctx, "encounter.read", ids)
	if err != nil {
		return nil, err
	}
	sent, err := c.identifiersOf(ctx, ids)
	if err != nil {
		return nil, err
	}
	found := resources{}
	for id, row := range rows {
		patient, _ := rows.references(id)
		stay := fhir.Stay{
			Subject: patient, Visit: row.Visit, Status: row.Status, Ward: row.Ward, Bed: row.Bed,
			Start: row.AdmittedAt, End: *cmp.Or(row.DischargedAt, &time.Time{}), Disposition: row.Disposition,
		}
		encounter := stay.Encounter(id.String())
		encounter.Meta.VersionID = fmt.Sprint(row.Seq)
		encounter.Identifier = sent.addTo(encounter.Identifier, id)
		found[encounter.ID] = encounter
	}
	return found, nil
}

func (c call) searchEncounters(ctx context.Context, s *search) ([]match, error) {
	ids, err := c.named(ctx, s, fhir.TypeEncounter, func(identifier fhir.Identifier, anySystem bool) ([]uuid.UUID, error) {
		if !anySystem && identifier.System != fhir.VisitSystem {
			return nil, nil
		}
		return fhirapidb.New(c.tx).EncountersByVisit(ctx, identifier.Value)
	})
	if err != nil {
		return nil, err
	}
	ids, err = c.narrowToPatients(ctx, s, ids)
	if err != nil {
		return nil, err
	}
	byStatus := func(status string) ([]string, error) { return []string{string(fhir.StayStatuses[status])}, nil }
	every := []string{string(clinical.Active), string(clinical.Discharged), string(clinical.Cancelled)}
	statuses, err := narrow(s, every, byStatus, "status")
	if err != nil {
		return nil, err
	}
	if ids != nil {
		return matchesOf(fhirapidb.New(c.tx).SearchEncountersAmong(ctx, fhirapidb.SearchEncountersAmongParams{
			Ids: ids, After: s.afterID(), Statuses: statuses, RowLimit: s.count + 1,
		}))
	}
	return matchesOf(fhirapidb.New(postgres.ByValue(c.tx)).SearchEncounters(ctx, fhirapidb.SearchEncountersParams{
		After: s.afterID(), Statuses: statuses, RowLimit: s.count + 1,
	}))
}

func (c call) saveEncounter(ctx context.Context, id uuid.UUID, body document) (result saved, err error) {
	encounter, err := fhir.Read[fhir.Encounter](body.text)
	if err != nil {
		return result, err
	}
	stay, err := encounter.Stay()
	if err != nil {
		return result, err
	}
	if err := checkIdentifiers(encounter.Identifier); err != nil {
		return result, err
	}
	if stay.Status == "" || id == uuid.Nil && (stay.Outpatient || stay.Status == clinical.Cancelled) {
		return saved{id: id, notes: []string{string(fhir.NoAdmission)}}, nil
	}
	person, err := inbox.Subject(ctx, c.tx, stay.Subject)
	if err != nil {
		return result, err
	}
	known, err := inbox.Identify(ctx, c.tx, person)
	if err != nil {
		return result, err
	}
	if known != nil {
		person.Authority = known.Authority
	}
	stay.Visit, err = c.visitAsFiled(ctx, known, stay)
	if err != nil {
		return result, err
	}
	var row models.Encounter
	if id == uuid.Nil {
		row, result.created, err = c.Inbox.Intake.Admit(ctx, c.tx, c.by, intake.Admission{
			Patient: person, Visit: stay.Visit, Ward: cmp.Or(stay.Ward, inbox.UnknownWard), Bed: stay.Bed, At: stay.Start,
			Backfill: stay.Status == clinical.Discharged,
		})
	} else {
		row, err = c.lockEncounterOf(ctx, id, known)
	}
	if err != nil {
		return result, err
	}
	if err := c.follow(ctx, row, stay); err != nil {
		return result, err
	}
	result.id = row.ID
	inbox.KeepIdentifiers(c.tx, fhir.TypeEncounter, row.ID, fhir.Keys(encounter.Identifier))
	return result, nil
}

// follow brings a stay to the status and place that an Encounter gives.
func (c call) follow(ctx context.Context, row models.Encounter, stay fhir.Stay) error {
	service := c.Inbox.Intake
	switch stay.Status {
	case clinical.Cancelled:
		return service.CancelAdmission(ctx, c.tx, c.by, row.ID)
	case clinical.Discharged:
		return service.Discharge(ctx, c.tx, c.by, row.ID, stay.Disposition, stay.End)
	default:
		if err := service.CancelDischarge(ctx, c.tx, c.by, row.ID); err != nil || stay.Ward == "" && stay.Bed == "" {
			return err
		}
		return service.Transfer(ctx, c.tx, c.by, row.ID, cmp.Or(stay.Ward, row.Ward), stay.Bed, time.Time{})
	}
}

// lockEncounterOf refuses an encounter that is not the patient's. The patient is nil if Vigil has no record.
func (c call) lockEncounterOf(ctx context.Context, id uuid.UUID, patient *models.Patient) (models.Encounter, error) {
	row, err := chartdb.New(c.tx).LockEncounter(ctx, id)
	if err != nil {
		return row, err
	}
	if patient == nil || *cmp.Or(patient.MergedInto, &patient.ID) != row.PatientID {
		return row, problem.Conflict("subject", "an encounter cannot move to another patient")
	}
	return row, nil
}
