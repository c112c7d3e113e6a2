package fhirapi

import (
	"context"
	"fmt"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/format/fhir"
	"github.com/vigil-health/vigil/internal/format/terminology"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/web/fhirapi/fhirapidb"
)

func (c call) readFlag(ctx context.Context, id string) (fhir.Resource, error) {
	return readOne(ctx, fhir.TypeFlag, id, c.readFlags)
}

func (c call) readFlags(ctx context.Context, keys []string) (resources, error) {
	rows, err := fhirapidb.New(c.tx).AlertsByID(ctx, idsAmong(keys))
	if err != nil {
		return nil, err
	}
	var stayIDs []uuid.UUID
	for _, row := range rows {
		alert := row.Alert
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
	for _, row := range rows {
		flag := flagOf(row.Alert)
		flag.Meta.LastUpdated = fhir.Instant(row.UpdatedAt)
		flag.Subject, flag.Encounter = about.references(*row.Alert.EncounterID)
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
