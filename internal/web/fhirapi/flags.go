package fhirapi

import (
	"context"
	"fmt"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/format/fhir"
	"github.com/vigil-health/vigil/internal/format/terminology"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/web/fhirapi/fhirapidb"
)

func (c call) readFlag(ctx context.Context, id string) (fhir.Resource, error) {
	return readOne(ctx, fhir.TypeFlag, id, c.readFlags)
}

func (c call) readFlags(ctx context.Context, keys []string) (resources, error) {
	alerts, err := fhirapidb.New(c.tx).AlertsByID(ctx, idsAmong(keys))
	if err != nil {
		return nil, err
	}
	var stayIDs []uuid.UUID
	for _, alert := range alerts {
		if alert.EncounterID == nil {
			return nil, problem.NotFound("alert %s is about no patient, so it is no Flag", alert.ID)
		}
		stayIDs = append(stayIDs, *alert.EncounterID)
	}
	about, err := c.readStays(ctx, "alert.read", stayIDs)
	if err != nil {
		return nil, err
	}
	found := resources{}
	for _, alert := range alerts {
		flag := flagOf(alert)
		flag.Subject, flag.Encounter = about.references(*alert.EncounterID)
		found[flag.ID] = flag
	}
	return found, nil
}

func flagOf(alert models.Alert) fhir.Flag {
	flag := fhir.Flag{
		Base: fhir.Base{ResourceType: fhir.TypeFlag, ID: alert.ID.String(), Meta: fhir.Meta{VersionID: fmt.Sprint(alert.Version)}}, Status: "active",
		Category: []fhir.CodeableConcept{
			fhir.Concept("", terminology.Code{System: "http://terminology.hl7.org/CodeSystem/flag-category", Code: "clinical"}),
			fhir.Concept(string(alert.Severity), terminology.Code{System: "urn:vigil:severity", Code: string(alert.Severity)}),
		},
		Code:   fhir.Concept(alert.Explanation.Summary, terminology.Code{System: "urn:vigil:rule", Code: string(alert.Rule)}),
		Period: fhir.Period{Start: fhir.At(alert.OnsetAt)},
	}
	if alert.EndedAt != nil && !alert.EndedAt.Before(alert.OnsetAt) {
		flag.Period.End = fhir.At(*alert.EndedAt)
	}
	if alert.Status == triage.Retracted {
		flag.Status = "entered-in-error"
	} else if alert.EndedAt != nil || alert.Historical {
		flag.Status = "inactive"
	}
	return flag
}

func (c call) searchFlags(ctx context.Context, s *search) ([]match, error) {
	stays, err := c.staysAskedFor(ctx, s)
	if err != nil {
		return nil, err
	}
	if stays == nil || s.given.Has("_id") {
		return nil, badRequest("search for Flags by patient or encounter")
	}
	return matchesOf(fhirapidb.New(postgres.ByValue(c.tx)).SearchFlags(ctx, fhirapidb.SearchFlagsParams{
		After: s.afterID(), Encounters: stays, RowLimit: s.count + 1,
	}))
}
