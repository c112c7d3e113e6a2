package fhirapi

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/vigil-health/vigil/internal/chart/chartdb"
	"github.com/vigil-health/vigil/internal/format/fhir"
	"github.com/vigil-health/vigil/internal/intake"
	"github.com/vigil-health/vigil/internal/intake/inbox"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
)

func forIntake(person fhir.Person) intake.Person {
	return intake.Person{MRN: person.MRN, Authority: person.Authority, Name: person.Name, BirthDate: person.BirthDate}
}

// refile brings a record that was made under another of a patient's numbers to the right one, by which other feeds know them.
func (c call) refile(ctx context.Context, person fhir.Person) error {
	for _, number := range person.Misfiled {
		records, err := chartdb.New(c.tx).PatientsByMRN(ctx, number.MRN)
		if err != nil {
			return err
		}
		found := slices.IndexFunc(records, func(record models.Patient) bool {
			return record.Authority == number.Authority && record.MergedInto == nil && mayBeBornOn(record, person.BirthDate)
		})
		if found < 0 {
			continue
		}
		misfiled := records[found]
		right, err := inbox.Identify(ctx, c.tx, forIntake(person))
		switch {
		case err != nil:
			return err
		case right == nil:
			return c.Inbox.Intake.Refile(ctx, c.tx, c.by, misfiled, forIntake(person))
		case right.MergedInto == nil && right.ID != misfiled.ID && mayBeBornOn(*right, misfiled.BirthDate):
			return c.Inbox.Intake.Merge(ctx, c.tx, c.by, *right, misfiled)
		}
	}
	return nil
}

func mayBeBornOn(record models.Patient, date *time.Time) bool {
	return record.BirthDate == nil || date == nil || record.BirthDate.Equal(*date)
}

// visitAsFiled is the number of the patient's stay that an Encounter is about, which may be another of the Encounter's.
// The patient is nil if Vigil has no record.
func (c call) visitAsFiled(ctx context.Context, patient *models.Patient, sent fhir.Stay) (string, error) {
	if patient == nil || len(sent.Misfiled) == 0 {
		return sent.Visit, nil
	}
	stays, err := chartdb.New(c.tx).EncountersOfPatient(ctx, *cmp.Or(patient.MergedInto, &patient.ID))
	if err != nil {
		return "", err
	}
	if slices.ContainsFunc(stays, func(stay models.Encounter) bool { return stay.Visit == sent.Visit }) {
		return sent.Visit, nil
	}
	for _, stay := range stays {
		// An account's number may be shared with a stay of another time.
		beganThen := sent.Start.IsZero() || sent.Start.Sub(stay.AdmittedAt).Abs() < 24*time.Hour
		if beganThen && slices.Contains(sent.Misfiled, stay.Visit) {
			return stay.Visit, nil
		}
	}
	return sent.Visit, nil
}
