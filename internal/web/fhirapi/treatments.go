package fhirapi

import (
	"context"
	"fmt"
	"net/http"
	"net/url"

	"github.com/vigil-health/vigil/internal/format/fhir"
	"github.com/vigil-health/vigil/internal/intake/inbox"
)

// Treatments are taken and never given back, so they keep their senders' ids.
func treatmentCapabilities() (all []capability) {
	for _, name := range []fhir.Type{fhir.TypeMedicationAdministration, fhir.TypeSpecimen} {
		all = append(all, capability{Type: name, Interaction: []interaction{{"create"}, {"update"}}, UpdateCreate: true, ConditionalUpdate: true})
	}
	return all
}

// treatmentIn makes an entry's resource stand alone.
func (e *exchange) treatmentIn(treatment *entry) document {
	if e.treatmentReferents == nil {
		all := make([]fhir.Entry, len(e.entries))
		for _, other := range e.entries {
			all[other.index] = *other.Entry
		}
		e.treatmentReferents = new(fhir.NewTreatmentReferents(all))
	}
	return document{text: fhir.Rereference(e.treatmentReferents.Enclose(treatment.Entry), e.resolve), isBundledTreatment: true}
}

// receiveTreatment needs no condition, since the resource's own id and identifiers say what it is a version of.
func (c call) receiveTreatment(ctx context.Context, method string, name fhir.Type, id string, body document) (answer, error) {
	isCreate := method == http.MethodPost && id == ""
	if !isCreate && method != http.MethodPut {
		return answer{}, refusal{
			http.StatusMethodNotAllowed,
			fmt.Sprintf("Vigil takes a %s only by POST or PUT, and gives none back; to withdraw one, update it as entered-in-error", name),
		}
	}
	head, err := checkBody(kind{name: name}, body)
	if err != nil {
		return answer{}, err
	}
	if id != "" && head.ID != id {
		return answer{}, badRequest("the resource's id must be the one in the address, %.64q", id)
	}
	sent := inbox.SentTreatment{Kind: name, Text: body.text, IsAddressed: id != "", IsBundled: body.isBundledTreatment}
	filed, err := c.Inbox.ReceiveTreatment(ctx, c.tx, c.by, sent)
	if err != nil {
		return answer{}, err
	}
	if filed.Refusal != nil && !body.isBundledTreatment {
		return answer{}, filed.Refusal
	}
	taken := answer{status: http.StatusOK, notes: filed.Notes}
	if filed.Status != inbox.Refused {
		taken.location = fhir.Refer(name, url.PathEscape(filed.ID)).Reference
	}
	switch {
	case filed.Status != inbox.Applied:
		taken.status = http.StatusAccepted
	case isCreate:
		taken.status = http.StatusCreated
	}
	return c.withContained(ctx, taken, body)
}
