package payload

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/vigil-health/vigil/internal/format/fhir"
)

// rule is what R4 requires of a type. A name that ends with * is a choice of types.
type rule struct{ required, statuses string }

var rules = map[fhir.Type]rule{
	typeMeasureReport:          {"status type measure period", "complete pending error"},
	fhir.TypePatient:           {},
	fhir.TypeEncounter:         {"status class", "planned arrived triaged in-progress onleave finished cancelled entered-in-error unknown"},
	fhir.TypeObservation:       {"status code", "registered preliminary final amended corrected cancelled entered-in-error unknown"},
	"MedicationAdministration": {"status medication* subject effective*", "in-progress not-done on-hold completed entered-in-error stopped unknown"},
	"Procedure":                {"status subject", "preparation in-progress not-done on-hold stopped completed entered-in-error unknown"},
	"Condition":                {"subject", ""},
	"Specimen":                 {"", "available unavailable unsatisfactory entered-in-error"},
	"Medication":               {"", "active inactive entered-in-error"},
	"Location":                 {"", "active suspended inactive"},
}

var dateElement = regexp.MustCompile(`"(\w*(?:DateTime|Instant|Date)|start|end|date|issued)":"([^"]*)"`)

// Validate lists what is wrong with the structure of a patient's file.
func Validate(file []byte) (faults []string) {
	resources := map[string]json.RawMessage{}
	var order []string
	for line := range bytes.Lines(file) {
		var head fhir.Base
		if err := fhir.Parse(line, &head); err != nil || head.ID == "" {
			faults = append(faults, "a line is no resource with an id")
			continue
		}
		address := fhir.Refer(head.ResourceType, head.ID).Reference
		resources[address] = line
		order = append(order, address)
	}
	for _, address := range order {
		found := Check(resources[address])
		for _, reference := range fhir.References(resources[address]) {
			// Practitioners and the like are never fetched, so only the types that a file carries must resolve.
			kind, id := reference.Target()
			if _, carried := rules[kind]; carried && resources[fhir.Refer(kind, id).Reference] == nil {
				found = append(found, fmt.Sprintf("%s/%s is not in the file", kind, id))
			}
		}
		for _, fault := range found {
			faults = append(faults, address+": "+fault)
		}
	}
	return faults
}

// Check lists what is wrong with one resource, which is compact JSON.
func Check(resource json.RawMessage) (faults []string) {
	var elements map[string]json.RawMessage
	var head struct {
		fhir.Base
		Status string
	}
	if json.Unmarshal(resource, &elements) != nil || json.Unmarshal(resource, &head) != nil {
		return []string{"it is not a resource"}
	}
	expected := rules[head.ResourceType]
	for required := range strings.FieldsSeq(expected.required) {
		if !hasElement(elements, required) {
			faults = append(faults, strings.TrimSuffix(required, "*")+" is missing")
		}
	}
	if head.Status != "" && expected.statuses != "" && !slices.Contains(strings.Fields(expected.statuses), head.Status) {
		faults = append(faults, "the status is not a legal one")
	}
	for _, element := range dateElement.FindAllSubmatch(resource, -1) {
		if _, _, err := fhir.DateTime(element[2]).Span(); err != nil {
			faults = append(faults, string(element[1])+" is not a date")
		}
	}
	if head.ResourceType == typeMeasureReport && !countsAgree(resource) {
		faults = append(faults, "the population counts do not agree")
	}
	return faults
}

// hasElement takes a name as a rule writes it. An empty element is as good as absent.
func hasElement(elements map[string]json.RawMessage, required string) bool {
	stem, isChoice := strings.CutSuffix(required, "*")
	for name, value := range elements {
		matches := name == stem || isChoice && strings.HasPrefix(name, stem)
		isEmpty := slices.Contains([]string{`""`, "{}", "null"}, string(value))
		if matches && !isEmpty {
			return true
		}
	}
	return false
}

// countsAgree holds if each group's populations are no larger than the one before.
func countsAgree(resource json.RawMessage) bool {
	var report MeasureReport
	if err := json.Unmarshal(resource, &report); err != nil {
		return false
	}
	for _, g := range report.Group {
		descending := slices.IsSortedFunc(g.Population, func(a, b population) int { return b.Count - a.Count })
		if len(g.Population) != 3 || !descending || g.Population[2].Count < 0 {
			return false
		}
	}
	return len(report.Group) > 0
}
