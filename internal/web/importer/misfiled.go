package importer

import (
	"context"
	"net/url"
	"slices"
	"time"

	"github.com/vigil-health/vigil/internal/format/files"
	"github.com/vigil-health/vigil/internal/web/api"
	"github.com/vigil-health/vigil/internal/web/client"
)

func (i Importer) staysOf(ctx context.Context, mrn string) ([]api.Encounter, error) {
	return client.All[api.Encounter](ctx, i.Client, "/encounters?mrn="+url.QueryEscape(mrn))
}

// asFiled gives the patient under the numbers that Vigil already has them by, and their stays, so that neither is doubled.
func (i Importer) asFiled(ctx context.Context, patient *files.Patient, stays []api.Encounter) (*files.Patient, []api.Encounter, error) {
	filed := *patient
	other := patient.Misfiled
	isKnown := slices.ContainsFunc(stays, func(e api.Encounter) bool { return e.Patient.Authority == patient.Authority })
	if !isKnown && other.MRN != "" {
		others, err := i.staysOf(ctx, other.MRN)
		if err != nil {
			return nil, nil, err
		}
		others = slices.DeleteFunc(others, func(e api.Encounter) bool {
			return e.Patient.Authority != other.Authority || !mayBeSamePerson(patient, e.Patient)
		})
		if len(others) > 0 {
			filed.MRN = other.MRN
			filed.Authority = other.Authority
			stays = others
		}
	}
	hasVisit := func(visit string) bool {
		return slices.ContainsFunc(stays, func(e api.Encounter) bool { return e.Visit == visit && e.Patient.Authority == filed.Authority })
	}
	if other.Visit != "" && !hasVisit(patient.Visit) && hasVisit(other.Visit) {
		filed.Visit = other.Visit
	}
	return &filed, stays, nil
}

func mayBeSamePerson(patient *files.Patient, record api.Patient) bool {
	return patient.BirthDate == nil || record.BirthDate == "" || record.BirthDate == patient.BirthDate.Format(time.DateOnly)
}
