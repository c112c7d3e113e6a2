package ase

import (
	"encoding/json"
	"slices"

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
func (s Settings) Judge(resources []json.RawMessage, period measure.Period) ([]measure.Stay, error) {
	record := Record{Settings: s, Zone: period.Zone}
	for _, raw := range resources {
		if err := record.Add(raw); err != nil {
			return nil, err
		}
	}
	var stays []measure.Stay
	for _, j := range record.Judge(period.Start, period.End) {
		stays = append(stays, measure.Stay{
			Encounter: j.Encounter, Admitted: j.Admitted, InPopulation: j.InPopulation, Ended: j.Ended,
			Onset: j.Onset, Died: j.Died, Why: j.Why, Details: j.details(), Cited: j.Cited,
		})
	}
	return stays, nil
}

func (j Judgement) details() []measure.Extension {
	if j.Onset == "" {
		return nil
	}
	details := []measure.Extension{
		{URL: "onset-date", ValueDate: j.OnsetDate},
		{URL: "onset-type", ValueCode: string(j.Onset)},
		{URL: "qads", ValueInteger: &j.QADs},
	}
	for _, criterion := range j.Criteria {
		details = append(details, measure.Extension{URL: "criterion", ValueCode: string(criterion)})
	}
	return details
}
