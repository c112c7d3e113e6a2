package fhirapi

import (
	"cmp"
	"context"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/chart/chartdb"
	"github.com/vigil-health/vigil/internal/format/fhir"
	"github.com/vigil-health/vigil/internal/intake"
	"github.com/vigil-health/vigil/internal/intake/inbox"
	"github.com/vigil-health/vigil/internal/intake/intakedb"
	"github.com/vigil-health/vigil/internal/platform/access"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/web/fhirapi/fhirapidb"
)

func checkIdentifiers(identifiers []fhir.Identifier) error {
	const most, longest = 50, 500
	if len(identifiers) > most || slices.ContainsFunc(identifiers, func(i fhir.Identifier) bool { return len(i.Token()) > longest }) {
		return problem.TooLarge("identifier", "a resource has at most %d identifiers, of at most %d bytes", most, longest)
	}
	return nil
}

func (c call) readPatient(ctx context.Context, id string) (fhir.Resource, error) {
	return readOne(ctx, fhir.TypePatient, id, c.readPatients)
}

func (c call) readPatients(ctx context.Context, keys []string) (resources, error) {
	ids := idsAmong(keys)
	rows, err := intakedb.New(c.tx).PatientsByID(ctx, ids)
	if err != nil {
		return nil, err
	}
	sent, err := c.identifiersOf(ctx, ids)
	if err != nil {
		return nil, err
	}
	found := resources{}
	for _, row := range rows {
		if err := c.reach.Check(ctx, c.tx, access.Patient, row.ID); err != nil {
			return nil, err
		}
		c.tx.Audit(ctx, postgres.Entry{By: c.by, Action: "patient.read", PatientID: &row.ID})
		patient := fhir.Person{MRN: row.MRN, Authority: row.Authority, Name: row.Name, BirthDate: row.BirthDate}.Patient(row.ID.String())
		// A patient keeps no history, so its content stands for its version.
		patient.Meta.VersionID = fmt.Sprint(crc32.ChecksumIEEE([]byte(row.Name + string(patient.BirthDate))))
		if row.MergedInto != nil {
			patient.Link = []fhir.PatientLink{{Other: fhir.Refer(fhir.TypePatient, row.MergedInto.String()), Type: "replaced-by"}}
		}
		patient.Identifier = sent.addTo(patient.Identifier, row.ID)
		found[patient.ID] = patient
	}
	return found, nil
}

func (c call) searchPatients(ctx context.Context, s *search) ([]match, error) {
	ids, err := c.named(ctx, s, fhir.TypePatient, func(identifier fhir.Identifier, anySystem bool) (ids []uuid.UUID, err error) {
		records, err := chartdb.New(c.tx).PatientsByMRN(ctx, identifier.Value)
		for _, record := range records {
			if anySystem || record.Authority == fhir.Authority(identifier.System) {
				ids = append(ids, *cmp.Or(record.MergedInto, &record.ID))
			}
		}
		return ids, err
	})
	if err != nil {
		return nil, err
	}
	ids, err = c.reach.Keep(ctx, c.tx, access.Patient, ids)
	if err != nil {
		return nil, err
	}
	if len(s.given["name"]) > 1 {
		return nil, badRequest("give name only once")
	}
	name := s.given.Get("name")
	if ids != nil {
		return matchesOf(fhirapidb.New(c.tx).SearchPatientsAmong(ctx, fhirapidb.SearchPatientsAmongParams{
			Ids: ids, After: s.afterID(), Name: name, RowLimit: s.count + 1,
		}))
	}
	return matchesOf(fhirapidb.New(postgres.ByValue(c.tx)).SearchPatients(ctx, fhirapidb.SearchPatientsParams{
		After: s.afterID(), Name: name, Wards: c.reach.Wards(), Also: c.reach.Also(), RowLimit: s.count + 1,
	}))
}

func (c call) savePatient(ctx context.Context, id uuid.UUID, body document) (result saved, err error) {
	patient, err := fhir.Read[fhir.Patient](body.text)
	if err != nil {
		return result, err
	}
	person, err := patient.Person()
	if err != nil {
		return result, err
	}
	if err := checkIdentifiers(patient.Identifier); err != nil {
		return result, err
	}
	if err := c.refile(ctx, person); err != nil {
		return result, err
	}
	var row models.Patient
	if id != uuid.Nil {
		updated, _, _ := patient.Meta.LastUpdated.Span() // one that cannot be read counts as now
		row, err = c.Inbox.Intake.TakeDetails(ctx, c.tx, c.by, id, intake.Details{Name: person.Name, BirthDate: person.BirthDate, At: updated})
	} else {
		row, result.created, err = c.register(ctx, forIntake(person))
	}
	if err != nil {
		return result, err
	}
	if err := c.reach.CheckNotElsewhere(ctx, c.tx, row.ID); err != nil {
		return result, err
	}
	result.id = row.ID
	inbox.KeepIdentifiers(c.tx, fhir.TypePatient, row.ID, fhir.Keys(patient.Identifier))
	return result, nil
}

func (c call) register(ctx context.Context, person intake.Person) (row models.Patient, created bool, err error) {
	known, err := inbox.Identify(ctx, c.tx, person)
	if err != nil {
		return row, false, err
	}
	if known != nil {
		person.Authority = known.Authority
	}
	return c.Inbox.Intake.Register(ctx, c.tx, c.by, person)
}
