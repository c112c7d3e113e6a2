package sepsis

import (
	"fmt"
	"strings"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/triage"
)

const raiser = "sepsis-bundle"

var labels = map[ElementName]string{
	Lactate: "lactate", BloodCultures: "blood cultures", Antibiotics: "antibiotics", RepeatLactate: "repeat lactate",
	Fluids: "fluids", Vasopressors: "vasopressors", Reassessment: "reassessment of volume and perfusion",
}

// Label is the element as a person would ask for it.
func (e Element) Label() string {
	switch {
	case e.Name != Fluids:
		return labels[e.Name]
	case e.VolumeML == 0:
		return "fluids (30 mL/kg; no weight is recorded)"
	default:
		return fmt.Sprintf("fluids (%d mL)", e.VolumeML)
	}
}

// notice is one of a bundle's two alerts.
type notice struct {
	rule     clinical.Rule
	severity clinical.Severity
	heading  string
	covers   func(Element) bool
}

var notices = []notice{
	{clinical.RuleBundleOverdue, clinical.Urgent, "Sepsis bundle overdue", func(e Element) bool { return e.Status == Overdue }},
	{clinical.RuleBundleDue, clinical.Warning, "Sepsis bundle due soon", func(e Element) bool { return e.DueSoon }},
}

// Alert brings the patient's alerts into line with a review. Only an element
// that was not due before it calls anyone, so repeating a review is silent.
func (b *Bundle) Alert(subject *triage.Subject, before Elements) {
	for _, notice := range notices {
		var named []string
		var news bool
		for _, element := range b.Elements {
			if notice.covers(element) {
				named = append(named, element.Label())
				news = news || !notice.covers(before.Named(element.Name))
			}
		}
		alert := subject.Current(notice.rule, false)
		if len(named) == 0 {
			subject.Resolve(alert, "", "no element is in that state any more")
			continue
		}
		finding := clinical.Finding{
			Rule: notice.rule, At: subject.Now, Severity: notice.severity, Step: 1, Summary: notice.heading + ": " + strings.Join(named, ", "),
			Response: "Do it now and record it, or record it as contraindicated, or rule sepsis out.",
		}
		switch {
		case alert == nil && !news:
			continue // a person resolved it
		case alert == nil:
		case news:
			finding.Level = alert.Level + finding.Step
		default:
			// Applying it again pages only if comfort care had silenced it, and has been lifted.
			finding.Level = alert.Level
			alert.Explanation.Summary = finding.Summary
		}
		subject.Apply(finding, triage.Origin{Raiser: raiser})
	}
}
