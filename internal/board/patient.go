package board

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/vigil-health/vigil/internal/api"
	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/clinical/sepsis"
	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/store/db"
	"github.com/vigil-health/vigil/internal/switchboard"
)

// patient is one line of the board, and the head of their own pages.
type patient struct {
	db.Encounter
	Person   db.Patient
	Settings clinical.Settings
	NEWS2    *clinical.Score
	// Stale is true when NEWS2 is too old to count, and Behind when there is more for it to take in.
	Stale, Behind bool
	// Totals are the last few NEWS2 scores, oldest first.
	Totals []int
	Vitals []vital
	// Alerts are worst first.
	Alerts []db.BoardAlertsRow
	Paging *switchboard.Standing
	Bundle *sepsis.Bundle
	// DueAt is nil for a stay that is not live.
	DueAt  *time.Time
	Paused bool

	now time.Time
}

// vital is the newest reading of one NEWS2 parameter. It has no text if there is none.
type vital struct {
	Label, Text string
	At          time.Time
	Points      int
	// Old is true when it no longer counts toward the score.
	Old, Unverified, Implausible bool
}

// Path is the stay's own page, and APIPath its encounter.
func (p *patient) Path() string { return "/stays/" + p.ID.String() }

func (p *patient) APIPath() string { return "/encounters/" + p.ID.String() }

// Who names the patient twice over, for a dialog.
func (p *patient) Who() string {
	return fmt.Sprintf("%s, MRN %s, %s %s", cmp.Or(p.Person.Name, "Name unknown"), p.Person.MRN, p.Ward, p.Bed)
}

func (p *patient) Age() int {
	years := p.now.Year() - p.Person.BirthDate.Year()
	if p.now.Before(p.Person.BirthDate.AddDate(years, 0, 0)) {
		years--
	}
	return years
}

func (p *patient) Overdue() bool { return p.DueAt != nil && !p.Paused && p.now.After(*p.DueAt) }

// Tone is the look of the score. A low one that is partial, old or behind must not look well.
func (p *patient) Tone() clinical.Risk {
	if p.NEWS2 == nil || p.NEWS2.Risk == clinical.RiskLow && (p.Stale || p.Behind || !p.NEWS2.Complete) {
		return clinical.RiskUnscored
	}
	return p.NEWS2.Risk
}

// Unanswered are the alerts that page and that nobody has taken on, worst first.
func (p *patient) Unanswered() []db.BoardAlertsRow {
	return slices.DeleteFunc(slices.Clone(p.Alerts), func(alert db.BoardAlertsRow) bool { return !awaitsAnswer(alert) })
}

func awaitsAnswer(alert db.BoardAlertsRow) bool { return alert.Pages && alert.Status == triage.Open }

// InRow are the alerts that a ward's board spells out: the worst, and all that its Acknowledge would answer.
func (p *patient) InRow() (alerts []db.BoardAlertsRow) {
	for i, alert := range p.Alerts {
		if i == 0 || awaitsAnswer(alert) {
			alerts = append(alerts, alert)
		}
	}
	return alerts
}

// answerBody is the body of an answer to the first of the alerts, which covers them all as they were drawn.
func answerBody(alerts []db.BoardAlertsRow) (string, error) {
	shown := api.Shown{Version: alerts[0].Version}
	for _, other := range alerts[1:] {
		shown.Also = append(shown.Also, api.ShownAlert{ID: other.ID, Version: other.Version})
	}
	encoded, err := json.Marshal(shown)
	return string(encoded), err
}

// Pressing are the alerts that are always in view, and Warnings the rest, once there are too many to take in.
func (p *patient) Pressing() []db.BoardAlertsRow {
	const few = 4
	inView := min(few, len(p.Alerts))
	for i, alert := range p.Alerts {
		if alert.Pages || alert.Severity.Above(clinical.Warning) {
			inView = max(inView, i+1)
		}
	}
	return p.Alerts[:inView]
}

func (p *patient) Warnings() []db.BoardAlertsRow { return p.Alerts[len(p.Pressing()):] }

// Escalating reports whether people are being called.
func (p *patient) Escalating() bool {
	return p.Paging != nil && p.Paging.Phase() == escalation.Escalating
}

// BedsideFields are in the order of a paper NEWS2 chart.
func (*patient) BedsideFields() (fields []*clinical.Definition) {
	for _, measure := range []clinical.Measure{
		clinical.RespiratoryRate, clinical.SpO2, clinical.OnOxygen, clinical.HeartRate, clinical.SystolicBP, clinical.DiastolicBP, clinical.ACVPU, clinical.Temperature,
	} {
		fields = append(fields, measure.Definition())
	}
	return fields
}

func (*patient) Limits() []clinical.TreatmentLimit {
	return []clinical.TreatmentLimit{clinical.NoCPR, clinical.NoIntubation, clinical.NoCriticalCare, clinical.ComfortCare}
}

// NextElement is nil unless an open bundle has something left to do.
func (p *patient) NextElement() *sepsis.Element {
	if p.Bundle == nil || p.Bundle.Status != sepsis.Open {
		return nil
	}
	if next, found := p.Bundle.NextDue(); found {
		return &next
	}
	return nil
}

// Direction compares the score with the last that was different.
func (p *patient) Direction() string {
	for _, earlier := range slices.Backward(p.Totals) {
		if change := p.Totals[len(p.Totals)-1] - earlier; change > 0 {
			return "rising"
		} else if change < 0 {
			return "falling"
		}
	}
	return "steady"
}

// Sparkline is the points of an SVG line, 60 wide and 24 high.
func (p *patient) Sparkline() string {
	var points strings.Builder
	top := max(slices.Max(p.Totals), 8)
	for i, total := range p.Totals {
		fmt.Fprintf(&points, "%d,%d ", 2+56*i/max(len(p.Totals)-1, 1), 22-20*total/top)
	}
	return points.String()
}

var (
	riskOrder      = []clinical.Risk{clinical.RiskLow, clinical.RiskUnscored, clinical.RiskLowMedium, clinical.RiskMedium, clinical.RiskHigh}
	riskOfSeverity = map[clinical.Severity]clinical.Risk{
		clinical.Warning: clinical.RiskLowMedium, clinical.Urgent: clinical.RiskMedium, clinical.Critical: clinical.RiskHigh,
	}
)

// rank counts alerts too: a potassium of 7 has no NEWS2 points.
func (p *patient) rank() int {
	rank := slices.Index(riskOrder, p.Tone())
	if len(p.Alerts) > 0 {
		rank = max(rank, slices.Index(riskOrder, riskOfSeverity[p.Alerts[0].Severity]))
	}
	return rank
}

func (p *patient) total() int {
	if p.NEWS2 == nil || p.NEWS2.Total == nil {
		return 0
	}
	return *p.NEWS2.Total
}

func byRisk(a, b *patient) int {
	return cmp.Or(b.rank()-a.rank(), b.total()-a.total(), cmp.Compare(a.Ward, b.Ward), len(a.Bed)-len(b.Bed), cmp.Compare(a.Bed, b.Bed), slices.Compare(a.ID[:], b.ID[:]))
}
