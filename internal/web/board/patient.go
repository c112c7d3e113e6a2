package board

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/paging"
	"github.com/vigil-health/vigil/internal/paging/response"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/web/api"
	"github.com/vigil-health/vigil/internal/web/board/boarddb"
)

// patient is one line of the board, and the head of their own pages.
type patient struct {
	models.Encounter
	Person   models.Patient
	Settings clinical.Settings
	// Table is the primary score's, and Score is nil until that has been given.
	Table *clinical.ScoreTable
	Score *clinical.Score
	// Stale is true when Score is too old to count, and Behind when there is more for it to take in.
	Stale, Behind bool
	// Totals are the last few, oldest first.
	Totals []int
	Vitals []vital
	// Alerts are worst first.
	Alerts []boarddb.BoardAlertsRow
	Paging *paging.Standing
	// Responding is the latest step of the response to the open episode.
	Responding *response.Response
	// Bundles are the latest of each group.
	Bundles []checklist
	// DueAt is nil for a stay that is not live.
	DueAt  *time.Time
	Paused bool
	// AgeUnknown outlasts Person, which a wall board drops.
	AgeUnknown bool

	// read are the readings that the page has loaded, which unlike a score's copies say how they were reported.
	read []*clinical.Reading
	now  time.Time
	// beingScored is true while readings that have only just come keep Behind false.
	beingScored bool
}

// Path is the stay's own page, and APIPath its encounter.
func (p *patient) Path() string { return "/stays/" + p.ID.String() }

func (p *patient) APIPath() string { return "/encounters/" + p.ID.String() }

// Who names the patient twice over, for a dialog.
func (p *patient) Who() string {
	return fmt.Sprintf("%s, MRN %s, %s %s", cmp.Or(p.Person.Name, "Name unknown"), p.Person.MRN, p.Ward, p.Bed)
}

// anonymous drops whatever could name the patient: what a template is not given, it cannot show.
func (p *patient) anonymous() *patient {
	hidden := *p
	hidden.Person = models.Patient{}
	hidden.Alerts = slices.Clone(p.Alerts)
	for i, alert := range p.Alerts {
		hidden.Alerts[i].Summary = cmp.Or(freeTextRules[alert.Rule], alert.Summary)
	}
	if p.Responding != nil {
		// Visitors pass a wall, and must not read a diagnosis or a death there.
		hidden.Responding = &response.Response{Text: p.Responding.Step.Label(), By: p.Responding.By, At: p.Responding.At}
	}
	return &hidden
}

// freeTextRules quote a person or a sender, who may name the patient. A wall board says this instead.
var freeTextRules = map[clinical.Rule]string{
	clinical.RuleStaffConcern:     "Staff concern",
	clinical.RuleUnreadableResult: "A result could not be read",
}

// Age is as precise as a ward would say it.
func (p *patient) Age() string {
	born := *p.Person.BirthDate
	days := int(p.now.Sub(born).Hours() / 24)
	switch years := clinical.CompletedYears(born, p.now); {
	case years >= 2:
		return fmt.Sprintf("%d y", years)
	case days < 60:
		return fmt.Sprintf("%d d", max(days, 0))
	}
	months := 1
	for !p.now.Before(born.AddDate(0, months+1, 0)) {
		months++
	}
	return fmt.Sprintf("%d mo", months)
}

// Situation is what decides which score the next set of observations gets.
func (p *patient) Situation() clinical.Situation {
	return clinical.Patient{BirthDate: p.Person.BirthDate, Settings: []clinical.DatedSettings{{Settings: p.Settings}}}.SituationAt(p.now)
}

func (p *patient) Overdue() bool { return p.DueAt != nil && !p.Paused && p.now.After(*p.DueAt) }

// Unanswered are the alerts that page and that nobody has taken on, worst first.
func (p *patient) Unanswered() []boarddb.BoardAlertsRow {
	return slices.DeleteFunc(slices.Clone(p.Alerts), func(alert boarddb.BoardAlertsRow) bool { return !awaitsAnswer(alert) })
}

func awaitsAnswer(alert boarddb.BoardAlertsRow) bool {
	return alert.Pages && alert.Status == triage.Open
}

// InRow are the alerts that a ward's board spells out: the worst, and all that its Acknowledge would answer.
func (p *patient) InRow() (alerts []boarddb.BoardAlertsRow) {
	for i, alert := range p.Alerts {
		if i == 0 || awaitsAnswer(alert) {
			alerts = append(alerts, alert)
		}
	}
	return alerts
}

// answerBody is the body of an answer to the first of the alerts, which covers them all as they were drawn.
func answerBody(alerts []boarddb.BoardAlertsRow) (string, error) {
	shown := api.Shown{Version: alerts[0].Version}
	for _, other := range alerts[1:] {
		shown.Also = append(shown.Also, api.ShownAlert{ID: other.ID, Version: other.Version})
	}
	encoded, err := json.Marshal(shown)
	return string(encoded), err
}

// Pressing are the alerts that are always in view, and Warnings the rest, once there are too many to take in.
func (p *patient) Pressing() []boarddb.BoardAlertsRow {
	const few = 4
	inView := min(few, len(p.Alerts))
	for i, alert := range p.Alerts {
		if alert.Pages || alert.Severity.Above(clinical.Warning) {
			inView = max(inView, i+1)
		}
	}
	return p.Alerts[:inView]
}

func (p *patient) Warnings() []boarddb.BoardAlertsRow { return p.Alerts[len(p.Pressing()):] }

// Escalating reports whether people are being called.
func (p *patient) Escalating() bool {
	return p.Paging != nil && p.Paging.Phase() == escalation.Escalating
}

func (*patient) Limits() []clinical.TreatmentLimit {
	return []clinical.TreatmentLimit{clinical.NoCPR, clinical.NoIntubation, clinical.NoCriticalCare, clinical.ComfortCare}
}

// PagedRoles names each role once, with what became of its page unless one of its holders has it.
func (p *patient) PagedRoles() (labels []string) {
	places := map[escalation.Role]int{}
	for _, page := range p.Paging.Unanswered {
		label := string(page.Recipient)
		switch {
		case page.Status != escalation.Delivered:
			label += " (" + string(page.Status) + ")"
		case page.DeclinedAt != nil:
			label += " (declined)"
		}
		place, isListed := places[page.Recipient]
		switch {
		case !isListed:
			places[page.Recipient] = len(labels)
			labels = append(labels, label)
		case label == string(page.Recipient):
			labels[place] = label
		}
	}
	return labels
}
