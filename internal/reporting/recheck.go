package reporting

import (
	"cmp"
	"encoding/json"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/vigil-health/vigil/internal/format/fhir"
	"github.com/vigil-health/vigil/internal/reporting/fhirclient"
)

// searchable is what a search can be checked against. An element of another shape is left empty, and so not checked.
type searchable struct {
	Subject, Patient, Beneficiary                          fhir.Reference
	Code                                                   fhir.CodeableConcept
	EffectiveDateTime, EffectiveInstant, PerformedDateTime fhir.DateTime
	Period, EffectivePeriod, PerformedPeriod               fhir.Period
}

func searchableOf(raw json.RawMessage) (read searchable) {
	_ = json.Unmarshal(raw, &read)
	return read
}

// patientID is empty if the resource names no patient.
func (s searchable) patientID() string {
	_, id := fhir.Reference{Reference: cmp.Or(s.Subject.Reference, s.Patient.Reference, s.Beneficiary.Reference)}.Target()
	return id
}

// mismatchOf says how a result fails the search that gave it, if it does.
func mismatchOf(resource fhirclient.Resource, searched fhir.Type, patientID string, search url.Values) string {
	read := searchableOf(resource.Raw)
	subject := read.patientID()
	isAboutAnother := subject != "" && subject != patientID
	isAnother := resource.ResourceType == fhir.TypePatient && resource.ID != patientID
	if isAboutAnother || isAnother {
		return "another patient's"
	}
	if resource.ResourceType != searched {
		return ""
	}
	if ids := search.Get("_id"); ids != "" && !slices.Contains(strings.Split(ids, ","), resource.ID) {
		return "another id"
	}
	if read.hasOtherCode(search.Get("code")) {
		return "another code"
	}
	if slices.ContainsFunc(slices.Concat(search["date"], search["effective-time"]), read.isOutside) {
		return "another date"
	}
	return ""
}

// hasOtherCode takes a search's codes, joined by commas.
func (s searchable) hasOtherCode(wanted string) bool {
	if wanted == "" || len(s.Code.Coding) == 0 {
		return false
	}
	tokens := strings.Split(wanted, ",")
	for _, code := range s.Code.Codes() {
		if slices.Contains(tokens, code.Code) || slices.Contains(tokens, code.String()) {
			return false
		}
	}
	return true
}

// isOutside takes a search's bound, such as ge2026-03-01.
func (s searchable) isOutside(bound string) bool {
	// A bare date is in an unknown zone, so nothing within a day of the bound is dropped.
	const margin = 24 * time.Hour
	limit, _, err := fhir.DateTime(bound[min(2, len(bound)):]).Span()
	if err != nil {
		return false
	}
	instant := cmp.Or(s.EffectiveDateTime, s.EffectiveInstant, s.PerformedDateTime)
	period := cmp.Or(s.Period, s.EffectivePeriod, s.PerformedPeriod)
	from, _, _ := cmp.Or(instant, period.Start).Span()
	_, until, _ := cmp.Or(instant, period.End).Span()
	tooEarly := strings.HasPrefix(bound, "g") && !until.IsZero() && until.Add(margin).Before(limit)
	tooLate := strings.HasPrefix(bound, "l") && from.Add(-2*margin).After(limit)
	return tooEarly || tooLate
}
