package ase

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/vigil-health/vigil/internal/format/fhir"
	"github.com/vigil-health/vigil/internal/reporting/measure"
)

// ID names the measure in settings, requests and folders.
const ID = "cdc-ase-2018"

// Describe implements measure.Measure.
func (s Settings) Describe() measure.Description {
	const base = "urn:vigil:ase:"
	return measure.Description{
		Canonical:        "urn:vigil:measure:cdc-ase|2018",
		ExtensionBase:    base,
		Options:          []measure.Extension{{URL: base + "lactate-criterion", ValueBoolean: new(!s.WithoutLactate)}},
		ObservationCodes: s.Codes["comfort_care"],
	}
}

// MayCount judges the stay as if it were an adult's.
func (s Settings) MayCount(encounter json.RawMessage, period measure.Period) (bool, error) {
	adult := json.RawMessage(`{"resourceType": "Patient", "birthDate": "1900-01-01"}`)
	stays, err := s.Judge([]json.RawMessage{adult, encounter}, period)
	return slices.ContainsFunc(stays, func(stay measure.Stay) bool { return stay.InPopulation }), err
}

// Judge implements measure.Measure.
func (s Settings) Judge(resources []json.RawMessage, period measure.Period) (stays []measure.Stay, err error) {
	r := &record{Settings: s, Period: period, byAddress: map[string]*resource{}}
	r.End = period.End.Truncate(time.Second).Add(time.Second)
	for _, raw := range resources {
		if err := r.add(raw); err != nil {
			return nil, err
		}
	}
	patient := &resource{}
	if i := slices.IndexFunc(r.all, func(candidate *resource) bool { return candidate.ResourceType == fhir.TypePatient }); i >= 0 {
		patient = r.all[i]
	}
	for _, encounter := range r.all {
		if encounter.ResourceType == fhir.TypeEncounter {
			stays = append(stays, r.judgeStay(patient, encounter))
		}
	}
	return stays, nil
}

func (r Result) details(dayOne time.Time) []measure.Extension {
	if r.Onset == "" {
		return nil
	}
	details := []measure.Extension{
		{URL: "onset-date", ValueDate: fhir.Day(dayOne.AddDate(0, 0, int(r.OnsetDay)-1))},
		{URL: "onset-type", ValueCode: string(r.Onset)},
		{URL: "qads", ValueInteger: &r.QADs},
	}
	for _, criterion := range r.Criteria {
		details = append(details, measure.Extension{URL: "criterion", ValueCode: string(criterion)})
	}
	return details
}
