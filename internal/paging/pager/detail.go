package pager

import (
	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/clinical/triage"
)

// Detail is how much a channel may say about a patient.
type Detail string

// The levels of detail, least first.
const (
	// DetailPlace says how urgent and where.
	DetailPlace Detail = "place"
	// DetailClinical adds what is wrong, and leaves out who the patient is.
	DetailClinical Detail = "clinical"
	// DetailFull is the whole page.
	DetailFull Detail = "full"
)

// within gives what the detail allows. It copies field by field, so that a new one is withheld until it is listed here.
func (p Page) within(detail Detail) Page {
	if detail == DetailFull || p.Kind == escalation.Test {
		return p
	}
	told := Page{
		ID: p.ID, Kind: p.Kind, CreatedAt: p.CreatedAt, Step: p.Step, Recipient: p.Recipient, Person: p.Person, Cause: p.Cause, Severity: p.Severity,
		Ward: p.Ward, Bed: p.Bed, Discharged: p.Discharged, Summary: p.bareSummary(), Callback: p.Callback, Link: p.Link, zone: p.zone,
	}
	if detail == DetailClinical {
		told.EpisodeID = p.EpisodeID
		told.EncounterID = p.EncounterID
		told.ReadmittedAs = p.ReadmittedAs
		told.Reason = p.Reason
		told.Response = p.Response
		told.Score = p.Score
		told.NEWS2 = p.NEWS2
		told.Vitals = p.Vitals
		told.TreatmentLimits = p.TreatmentLimits
		told.Chart = p.Chart
		// With no stay to point to, a summary has to say who the patient is.
		if p.EncounterID != nil {
			told.Summary = p.Summary
		}
	}
	told.Text = told.text()
	return told
}

func (p Page) bareSummary() string {
	switch {
	case p.Kind == escalation.Correction:
		return "An earlier page has been corrected. See Vigil for what still stands."
	case p.audience == triage.ForOperator:
		return "Vigil needs its operator."
	case p.audience == triage.ForStrayResult:
		return "A result needs attention."
	case p.EncounterID == nil:
		return "The ward needs attention. See Vigil's board."
	default:
		return "A patient needs attention."
	}
}
