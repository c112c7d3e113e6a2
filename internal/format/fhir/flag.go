package fhir

import (
	"strconv"

	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/format/terminology"
)

// NewFlag writes an alert, without its subject and encounter.
func NewFlag(alert events.Alert) Flag {
	flag := Flag{
		Base: Base{ResourceType: TypeFlag, ID: alert.ID.String(), Meta: Meta{VersionID: strconv.FormatInt(alert.Version, 10)}}, Status: "active",
		Category: []CodeableConcept{
			Concept("", terminology.Code{System: "http://terminology.hl7.org/CodeSystem/flag-category", Code: "clinical"}),
			Concept(string(alert.Severity), terminology.Code{System: "urn:vigil:severity", Code: string(alert.Severity)}),
		},
		Code:   Concept(alert.Explanation.Summary, terminology.Code{System: "urn:vigil:rule", Code: string(alert.Rule)}),
		Period: Period{Start: At(alert.OnsetAt)},
	}
	if alert.EndedAt != nil && !alert.EndedAt.Before(alert.OnsetAt) {
		flag.Period.End = At(*alert.EndedAt)
	}
	if alert.Status == triage.Retracted {
		flag.Status = "entered-in-error"
	} else if alert.EndedAt != nil || alert.Historical {
		flag.Status = "inactive"
	}
	return flag
}
