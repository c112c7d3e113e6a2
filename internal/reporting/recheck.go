package reporting

import (
	"cmp"
	"encoding/json"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/vigil-health/vigil/internal/format/fhir"
	"github.com/vigil-health/vigil/internal/format/terminology"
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

// aboutWhom is the id of a resource's patient, or empty if it names none.
func aboutWhom(raw json.RawMessage) string {
	read := searchableOf(raw)
	_, id := fhir.Reference{Reference: cmp.Or(read.Subject.Reference, read.Patient.Reference, read.Beneficiary.Reference)}.Target()
	return id
}

// unwanted says how a result fails the search that gave it, if it does.
func unwanted(resource fhirclient.Resource, searched fhir.Type, patientID string, search url.Values) string {
	if whose := aboutWhom(resource.Raw); whose != "" && whose != patientID || resource.ResourceType == fhir.TypePatient && resource.ID != patientID {
		return "another patient's"
	} else if resource.ResourceType != searched {
		return ""
	}
	read := searchableOf(resource.Raw)
	if ids := search.Get("_id"); ids != "" && !slices.Contains(strings.Split(ids, ","), resource.ID) {
		return "another id"
	}
	if codes := search.Get("code"); codes != "" && len(read.Code.Coding) > 0 && !slices.ContainsFunc(read.Code.Codes(), func(code terminology.Code) bool {
		return slices.ContainsFunc(strings.Split(codes, ","), func(token string) bool { return token == code.Code || token == code.String() })
	}) {
		return "another code"
	}
	instant, period := cmp.Or(read.EffectiveDateTime, read.EffectiveInstant, read.PerformedDateTime), cmp.Or(read.Period, read.EffectivePeriod, read.PerformedPeriod)
	from, _, _ := cmp.Or(instant, period.Start).Span()
	_, until, _ := cmp.Or(instant, period.End).Span()
	for _, bound := range slices.Concat(search["date"], search["effective-time"]) {
		// A bare date is in an unknown zone, so nothing within a day of the bound is dropped.
		const margin = 24 * time.Hour
		at, _, err := fhir.DateTime(bound[min(2, len(bound)):]).Span()
		tooEarly := strings.HasPrefix(bound, "g") && !until.IsZero() && until.Add(margin).Before(at)
		if tooLate := strings.HasPrefix(bound, "l") && from.Add(-2*margin).After(at); err == nil && (tooEarly || tooLate) {
			return "another date"
		}
	}
	return ""
}
