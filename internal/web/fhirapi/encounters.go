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
	"github.com/vigil-health/vigil/internal/platform/access"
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
		After: s.afterID(), Statuses: statuses, Wards: c.reach.Wards(), Also: c.reach.Also(), RowLimit: s.count + 1,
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
		if err := c.reach.CheckNotElsewhere(ctx, c.tx, *cmp.Or(known.MergedInto, &known.ID)); err != nil {
			return result, err
		}
	}
	stay.Visit, err = c.visitAsFiled(ctx, known, stay)
	if err != nil {
		return result, err
	}
	stay.Ward, err = c.Inbox.Intake.WardAt(ctx, c.tx, stay.Ward, stay.Site)
	if err != nil {
		return result, err
	}
	overlaps, err := c.overlaps(ctx, id, known, stay)
	if err != nil {
		return result, err
	}
	if overlaps {
		return c.followOverlap(ctx, id, *known, stay, fhir.Keys(encounter.Identifier))
	}
	var row models.Encounter
	if id == uuid.Nil {
		row, result.created, err = c.admit(ctx, person, known, stay)
	} else {
		row, err = c.encounterOf(ctx, id, known)
	}
	if err != nil {
		return result, err
	}
	if !c.reach.Has(row.ID, row.Ward) {
		return result, access.ErrOutside
	}
	followed, err := c.follow(ctx, row, stay)
	if err != nil {
		return result, err
	}
	result.id = followed.ID
	// An Encounter that ends within another leaves the stay to that one.
	if followed.Visit == row.Visit {
		inbox.KeepIdentifiers(c.tx, fhir.TypeEncounter, followed.ID, fhir.Keys(encounter.Identifier))
	}
	return result, nil
}

func (c call) admit(ctx context.Context, person intake.Person, known *models.Patient, stay fhir.Stay) (row models.Encounter, created bool, err error) {
	earlier, err := c.encounterOfVisit(ctx, known, stay)
	if err != nil {
		return row, false, err
	}
	if earlier != nil {
		return *earlier, false, nil
	}
	return c.Inbox.Intake.Admit(ctx, c.tx, c.by, intake.Admission{
		Patient: person, Visit: stay.Visit, Ward: cmp.Or(stay.Ward, intake.UnknownWard), Bed: stay.Bed, At: stay.Start,
		Backfill: stay.Status == clinical.Discharged,
	})
}

// encounterOf refuses an encounter that is not the patient's. The patient is nil if Vigil has no record.
func (c call) encounterOf(ctx context.Context, id uuid.UUID, patient *models.Patient) (models.Encounter, error) {
	found, err := chartdb.New(c.tx).GetEncounter(ctx, id)
	if err != nil {
		return models.Encounter{}, err
	}
	if patient == nil || *cmp.Or(patient.MergedInto, &patient.ID) != found.Patient.ID {
		return models.Encounter{}, problem.Conflict("subject", "an encounter cannot move to another patient")
	}
	return found.Encounter, nil
}
