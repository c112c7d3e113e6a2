package care

import (
	"fmt"
	"strings"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/triage"
)

const raiser = "sepsis-bundle"

// Title is what alerts, timelines and summaries call the bundle.
func (b Bundle) Title() string {
	switch {
	case b.IsSepsis():
		return "Sepsis bundle"
	case strings.HasSuffix(strings.ToLower(b.Label), "bundle"):
		return b.Label
	default:
		return b.Label + " bundle"
	}
}

// StatusWords keeps "ruled out" for sepsis. Beside another kind's label, it would say that the patient never had the illness.
func (b Bundle) StatusWords() string {
	if b.Status == RuledOut && !b.IsSepsis() {
		return "cancelled"
	}
	return words(string(b.Status))
}

// Request is the element as a person would ask for it.
func (e Element) Request() string {
	label := e.Label
	if label == "" {
		label = words(string(e.Name)) // as in a summary that was signed before elements had labels
	}
	switch {
	case e.VolumeML > 0:
		return fmt.Sprintf("%s (%d mL)", label, e.VolumeML)
	case e.MLPerKg > 0:
		return fmt.Sprintf("%s (%d mL/kg; no weight is recorded)", label, e.MLPerKg)
	default:
		return label
	}
}

// notice is one of a bundle's two alerts.
type notice struct {
	rule    clinical.Rule
	heading string
	// severity is Normal for an element that the alert is not about.
	severity func(Element) clinical.Severity
}

// Alert brings the patient's alerts into line with a review. Only an element
// that was not due before it calls anyone, so repeating a review is silent.
func (b *Bundle) Alert(subject *triage.Subject, before Elements) {
	overdue := func(e Element) clinical.Severity {
		if e.Status != Overdue {
			return clinical.Normal
		}
		return b.Definition.Element(e.Name).Severity
	}
	dueSoon := func(e Element) clinical.Severity {
		if !e.DueSoon {
			return clinical.Normal
		}
		return clinical.Warning
	}
	b.give(notice{b.Group.OverdueRule(), " overdue: ", overdue}, subject, before)
	b.give(notice{b.Group.DueRule(), " due soon: ", dueSoon}, subject, before)
}

func (b *Bundle) give(notice notice, subject *triage.Subject, before Elements) {
	var named []string
	var worst, worstNews clinical.Severity
	for _, element := range b.Elements {
		severity := notice.severity(element)
		if severity == clinical.Normal {
			continue
		}
		named = append(named, element.Request())
		if severity.Above(worst) {
			worst = severity
		}
		earlier := before.Named(element.Name)
		// An element that is still overdue after a round is being charted in arrears, and the ward has already been paged.
		isNextRound := element.DueSoon && element.Rounds.Done > earlier.Rounds.Done
		isNews := notice.severity(earlier) == clinical.Normal || isNextRound
		if isNews && severity.Above(worstNews) {
			worstNews = severity
		}
	}
	alert := subject.Current(notice.rule, false)
	if len(named) == 0 {
		subject.Resolve(alert, "", "no element is in that state any more")
		return
	}
	finding := clinical.Finding{
		Rule: notice.rule, At: subject.Now, Severity: worst, Step: 1,
		Summary: b.Title() + notice.heading + strings.Join(named, ", "), Response: b.response(),
	}
	switch {
	case alert == nil && worstNews == clinical.Normal:
		return // a person resolved it
	case alert == nil:
		finding.Severity = worstNews
	case alert.Severity.Above(worst):
		subject.Resolve(alert, "", "what is left is less pressing")
	case !alert.Severity.Above(worstNews):
		finding.Severity = worstNews
		finding.Level = alert.Level + finding.Step
	default:
		// Applying it again pages only if comfort care had silenced it, and has been lifted.
		finding.Severity = alert.Severity
		finding.Level = alert.Level
		alert.Explanation.Summary = finding.Summary
	}
	subject.Apply(finding, triage.Origin{Raiser: raiser})
}

func (b *Bundle) response() string {
	if b.IsSepsis() {
		return "Do it now and record it, or record it as contraindicated, or rule sepsis out."
	}
	return "Do it now and record it, or record it as contraindicated, or cancel the bundle."
}
