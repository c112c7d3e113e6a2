package triage

import (
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical"
)

// StayChange is a change to a stay that ends its alerts.
type StayChange string

// The changes.
const (
	PatientDischarged  StayChange = "discharged"
	PatientDied        StayChange = "died"
	AdmissionCancelled StayChange = "admission_cancelled"
	DischargeCancelled StayChange = "discharge_cancelled"
)

var stayChangeWords = map[StayChange]string{
	PatientDischarged:  "the patient was discharged",
	PatientDied:        "the patient died",
	AdmissionCancelled: "the admission was cancelled",
	DischargeCancelled: "the discharge was cancelled",
}

// Words are the change as a person reads it.
func (c StayChange) Words() string { return stayChangeWords[c] }

// EndStay resolves every current alert. A critical result that nobody has answered
// is no safer at home, so after a discharge it is raised again for whoever takes stray results.
func (s *Subject) EndStay(by string, change StayChange, seq int64) {
	var results []*Alert
	for _, alert := range s.Unanswered() {
		if s.Care == Discharged && alert.Severity == clinical.Critical && alert.isAboutAResult() {
			results = append(results, alert)
		}
	}
	for _, alert := range s.Alerts {
		if !alert.Historical && !alert.Ended() {
			alert.EndedWith = change
			s.Resolve(alert, by, change.Words())
		}
	}
	s.raiseAgain(results, BecauseNew, seq)
}

func (a *Alert) isAboutAResult() bool {
	isLab := func(reading clinical.Evidence) bool { return reading.Measure.Definition().Lab }
	return a.Rule == clinical.RuleUnreadableResult || slices.ContainsFunc(a.Explanation.Readings, isLab)
}

// EndLapsed resolves a raiser's alerts whose rule no longer applies, since no finding ever will. One that is still calling someone waits for their answer.
func (s *Subject) EndLapsed(raiser string, applies func(clinical.Rule) bool) {
	for _, alert := range s.Alerts {
		isCalling := alert.Pages && alert.Status == Open
		if alert.Raiser == raiser && !alert.Ended() && !alert.Historical && !isCalling && !applies(alert.Rule) {
			s.Resolve(alert, "", "the ward's policy no longer has this rule")
		}
	}
}

// KeptQuiet are the rules of a raiser's alerts that call nobody, though the patient's present ward pages for such an alert.
func (s *Subject) KeptQuiet(raiser string) (quiet []clinical.Rule) {
	for _, alert := range s.Alerts {
		isCurrent := alert.Raiser == raiser && !alert.Ended() && !alert.Historical
		if isCurrent && !alert.Pages && s.Care == Monitored && s.mayPage(alert.Rule, alert.Severity) {
			quiet = append(quiet, alert.Rule)
		}
	}
	return quiet
}

// Repeat puts the last finding of a rule that was KeptQuiet to the ward at which the patient has arrived.
func (s *Subject) Repeat(finding clinical.Finding, arrival time.Time, origin Origin) {
	if finding.Severity != clinical.Normal && finding.At.Before(arrival) {
		finding.At = arrival
		s.Apply(finding, origin)
	}
}

// ResumeStay raises again each of the loaded alerts that has ended.
func (s *Subject) ResumeStay(seq int64) {
	ended := slices.DeleteFunc(slices.Clone(s.Alerts), func(alert *Alert) bool { return !alert.Ended() })
	slices.SortStableFunc(ended, worstFirst)
	s.raiseAgain(ended, BecauseStayResumed, seq)
}

// raiseAgain makes one page request, about the first alert, speak for them all.
func (s *Subject) raiseAgain(ended []*Alert, reason Reason, seq int64) {
	for _, old := range ended {
		alert := &Alert{
			ID: uuid.Must(uuid.NewV7()), Rule: old.Rule, Raiser: old.Raiser, Status: Open, Continues: old.Continues,
			Severity: old.Severity, Level: old.Level, Explanation: old.Explanation, OnsetAt: old.OnsetAt, CreatedAt: s.Now,
		}
		if alert.Continues == nil {
			alert.Continues = new(old.ID)
		}
		alert.Silenced = s.silences(alert)
		s.Alerts = append(s.Alerts, alert)
		if s.mayPage(alert.Rule, alert.Severity) {
			s.page(alert, reason, s.Now, seq, s.runningRequest(alert.Explanation, s.Now, seq))
		}
		s.ask(alert, Change{Kind: WasRaised})
	}
}
