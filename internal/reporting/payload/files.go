package payload

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/vigil-health/vigil/internal/format/fhir"
)

// MediaType is that of every file.
const MediaType = "application/x-ndjson"

// ManifestName is the last file of a report.
const ManifestName = "manifest.ndjson"

// PatientFileName is that of one patient's file.
func PatientFileName(patientID string) string { return "patient-" + patientID + ".ndjson" }

type list struct {
	fhir.Base
	Extension []periodExtension `json:"extension,omitempty"`
	Status    string            `json:"status"`
	Mode      string            `json:"mode"`
	Entry     []listEntry       `json:"entry,omitempty"`
}

type periodExtension struct {
	URL         string      `json:"url"`
	ValuePeriod fhir.Period `json:"valuePeriod"`
}

type listEntry struct {
	Item fhir.Reference `json:"item"`
}

func listOf(id string, items []fhir.Reference) list {
	made := list{Base: fhir.Base{ResourceType: "List", ID: id}, Status: "current", Mode: "snapshot"}
	for _, item := range items {
		made.Entry = append(made.Entry, listEntry{item})
	}
	return made
}

type organization struct {
	fhir.Base
	Name string `json:"name"`
}

type device struct {
	fhir.Base
	DeviceName []map[string]string `json:"deviceName"`
	Version    []map[string]string `json:"version"`
}

// Patient is one line of a manifest.
type Patient struct {
	ID, MeasureReportID string
	Counts              Counts
	// Excluded is set if an operator gave up on the patient, whose stays are then in no count.
	Excluded bool
	// Problem says why the patient was excluded or failed validation, if so.
	Problem string
}

func lines[Resource any](resources []Resource) ([]byte, error) {
	var file bytes.Buffer
	encoder := json.NewEncoder(&file)
	for _, resource := range resources {
		if err := encoder.Encode(resource); err != nil {
			return nil, err
		}
	}
	return file.Bytes(), nil
}

// Manifest describes a whole report.
func (h Heading) Manifest(reportID, version string, patients []Patient) ([]byte, error) {
	var everyone []fhir.Reference
	outcome := fhir.OperationOutcome{Base: fhir.Base{ResourceType: fhir.TypeOperationOutcome, ID: reportID}}
	for _, patient := range patients {
		everyone = append(everyone, fhir.Refer(fhir.TypePatient, patient.ID))
		if patient.Problem != "" {
			diagnostics := fmt.Sprintf("Patient/%s: %s", patient.ID, patient.Problem)
			outcome.Issue = append(outcome.Issue, fhir.Issue{Severity: "error", Code: "processing", Diagnostics: diagnostics})
		}
	}
	census := listOf(reportID, everyone)
	census.Extension = []periodExtension{{h.Measure.ExtensionBase + "period", h.period()}}
	resources := []fhir.Resource{
		organization{fhir.Base{ResourceType: "Organization", ID: h.FacilityID}, h.FacilityName},
		device{
			Base:       fhir.Base{ResourceType: "Device", ID: "vigil"},
			DeviceName: []map[string]string{{"name": "Vigil", "type": "user-friendly-name"}},
			Version:    []map[string]string{{"value": version}},
		},
		census,
		h.subjectList(reportID, patients),
	}
	if len(outcome.Issue) > 0 {
		resources = append(resources, outcome)
	}
	return lines(resources)
}

// PatientFile holds an individual report, the resources that it cites, and those of the rest that they refer to.
func PatientFile(report MeasureReport, available map[string]json.RawMessage) ([]byte, error) {
	included := []any{report}
	seen := map[string]bool{}
	queue := slices.Clone(report.EvaluatedResource)
	for len(queue) > 0 {
		address := fhir.Refer(queue[0].Target()).Reference
		queue = queue[1:]
		resource := available[address]
		if resource == nil || seen[address] {
			continue
		}
		seen[address] = true
		included = append(included, resource)
		queue = append(queue, fhir.References(resource)...)
	}
	return lines(included)
}
