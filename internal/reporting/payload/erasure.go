package payload

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"github.com/vigil-health/vigil/internal/format/fhir"
)

// WithoutPatient is a manifest that names a patient no more. Its counts are unchanged.
func WithoutPatient(manifest []byte, patientID string) ([]byte, error) {
	address := fhir.Refer(fhir.TypePatient, patientID).Reference
	var kept []json.RawMessage
	for line := range bytes.Lines(manifest) {
		var head fhir.Base
		if err := json.Unmarshal(line, &head); err != nil {
			return nil, err
		}
		var err error
		switch head.ResourceType {
		case "List":
			line, err = edit(line, func(census *list) bool {
				census.Entry = slices.DeleteFunc(census.Entry, func(entry listEntry) bool { return entry.Item.Reference == address })
				return true
			})
		case fhir.TypeOperationOutcome:
			line, err = edit(line, func(outcome *fhir.OperationOutcome) bool {
				outcome.Issue = slices.DeleteFunc(outcome.Issue, func(issue fhir.Issue) bool { return strings.HasPrefix(issue.Diagnostics, address+":") })
				return len(outcome.Issue) > 0
			})
		}
		if err != nil {
			return nil, err
		}
		if line != nil {
			kept = append(kept, line)
		}
	}
	return lines(kept)
}

// edit gives nil if the change says that nothing is left to keep.
func edit[Resource any](line []byte, change func(*Resource) (keep bool)) ([]byte, error) {
	var resource Resource
	if err := json.Unmarshal(line, &resource); err != nil || !change(&resource) {
		return nil, err
	}
	return json.Marshal(&resource)
}
