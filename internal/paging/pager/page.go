package pager

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/paging/rota"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
)

// Page is what a recipient gets. Webhooks read this shape: add fields freely, and never rename or remove one.
type Page struct {
	ID          uuid.UUID           `json:"id"`
	Kind        escalation.PageKind `json:"kind"`
	EpisodeID   uuid.UUID           `json:"episode_id"`
	EncounterID *uuid.UUID          `json:"encounter_id"`
	CreatedAt   time.Time           `json:"created_at"`
	Step        int                 `json:"step"`
	Recipient   string              `json:"recipient"`
	Person      rota.Contact        `json:"person"`
	// Reason is why someone is needed, and Cause is why this recipient is being asked now.
	Reason   triage.Reason     `json:"reason,omitempty"`
	Cause    escalation.Cause  `json:"cause,omitempty"`
	Severity clinical.Severity `json:"severity"`

	Ward string `json:"ward"`
	// Bed is empty once the patient has left it.
	Bed        string `json:"bed"`
	Discharged bool   `json:"discharged,omitempty"`
	// ReadmittedAs is the patient's present stay, if the page is about an earlier one. The place, score and vital signs are the present stay's.
	ReadmittedAs *uuid.UUID `json:"readmitted_as,omitempty"`
	// MRN is given when the ward and the bed would not lead to the patient, or to the stay.
	MRN         string `json:"mrn,omitempty"`
	PatientName string `json:"patient_name,omitempty"`
	Summary     string `json:"summary"`
	Response    string `json:"response,omitempty"`
	// Score is the primary one. NEWS2 is the same for an adult, and otherwise has no total.
	Score           *Score                    `json:"score,omitempty"`
	NEWS2           *Score                    `json:"news2,omitempty"`
	Vitals          []Vital                   `json:"vitals,omitempty"`
	TreatmentLimits []clinical.TreatmentLimit `json:"treatment_limits,omitempty"`
	Callback        string                    `json:"callback,omitempty"`
	Link            string                    `json:"link,omitempty"`
	// Chart is the patient's page on the board, which asks for a sign-in.
	Chart string `json:"chart,omitempty"`
	// Text is all of the above, for a person to read.
	Text string `json:"text"`

	audience triage.Audience
	// gotWorse is true if an alert has worsened, or a new one is more severe than the last call was.
	gotWorse bool
	// zone is the ward's.
	zone *time.Location
}

// Point is a score at one time. Its total is a lower bound unless complete, and nil where the score does not apply.
type Point struct {
	At       time.Time `json:"at"`
	Total    *int      `json:"total"`
	Complete bool      `json:"complete"`
}

// Score is the latest, with earlier ones, oldest first.
type Score struct {
	Name clinical.ScoreName `json:"name"`
	Point
	Risk      clinical.Risk `json:"risk"`
	OutOfDate bool          `json:"out_of_date"`
	Trend     []Point       `json:"trend,omitempty"`
}

// Vital is the latest reading of one measure.
type Vital struct {
	Measure    clinical.Measure `json:"measure"`
	Value      clinical.Value   `json:"value"`
	Unit       clinical.Unit    `json:"unit,omitempty"`
	Display    string           `json:"display"`
	At         time.Time        `json:"at"`
	Unverified bool             `json:"unverified,omitempty"`
}

var (
	reasonWords = map[triage.Reason]string{
		triage.BecauseWorse: "Getting worse.", triage.BecauseBack: "This has come back.", triage.BecauseReminder: "Still at high risk.",
		triage.BecauseNotReassessed:     "Acknowledged, but no observations have been taken since.",
		triage.BecauseUnseen:            "The page that was answered did not show all of this.",
		triage.BecauseCareResumed:       "Comfort care has been lifted.",
		triage.BecauseResponseWithdrawn: "The response to the last page was taken back.",
		triage.BecauseStayResumed:       "The discharge was cancelled, and this still stands.",
	}
	causeWords = map[escalation.Cause]string{
		escalation.Unanswered: "Nobody has answered.", escalation.Declined: "The last page was declined.",
		escalation.Undelivered: "The last page could not be delivered.", escalation.Transferred: "The patient has just moved here.",
		escalation.Escalated:   "Staff have asked for this to go up a step.",
		escalation.Redelivered: "Sent again, in case the last page did not reach you.",
		escalation.BedChanged:  "The patient has just moved to this bed.",
	}
)

// Place says where the patient is now. After a discharge, someone else may be in their bed.
func (p *Page) Place(stay models.Encounter) {
	p.Ward = stay.Ward
	p.Discharged = stay.Status != clinical.Active
	if !p.Discharged {
		p.Bed = stay.Bed
	}
}

// Headline says how urgent, where and for whom. It never names the patient.
func (p Page) Headline() string {
	if p.Kind == escalation.Test {
		return oneLine("TEST page for " + p.Person.Name)
	}
	urgency := string(p.Severity)
	place := p.Ward
	if p.Kind == escalation.Correction {
		urgency = string(p.Kind)
	}
	if p.Discharged {
		place = "patient discharged from " + p.Ward
	} else if p.Bed != "" {
		place += " bed " + p.Bed
	}
	return oneLine(fmt.Sprintf("%s %s for %s (step %d)", strings.ToUpper(urgency), place, p.Recipient, p.Step))
}

func (p Page) text() string {
	lines := []string{p.Headline(), p.Body()}
	if p.Chart != "" {
		lines = append(lines, "Chart: "+p.Chart)
	}
	if p.Link != "" {
		lines = append(lines, "Answer: "+p.Link)
	}
	return strings.Join(slices.DeleteFunc(lines, func(line string) bool { return line == "" }), "\n")
}

// BodyWithin is Body in so many characters. The summary is shortened first, or a long one would push out the treatment limits.
func (p Page) BodyWithin(limit int) string {
	const shortestSummary = 80
	p.Summary = oneLine(p.Summary)
	over := utf8.RuneCountInString(p.Body()) - limit
	if over > 0 {
		p.Summary = Clip(p.Summary, max(shortestSummary, utf8.RuneCountInString(p.Summary)-over))
	}
	return Clip(p.Body(), limit)
}

// Body is the page's text without its headline and its links.
func (p Page) Body() string {
	zone := cmp.Or(p.zone, time.UTC)
	clock := func(at time.Time) string {
		at = at.In(zone)
		if at.Format(time.DateOnly) != p.CreatedAt.In(zone).Format(time.DateOnly) {
			return at.Format("15:04 on 2 Jan")
		}
		return at.Format("15:04")
	}
	var lines []string
	add := func(label, content string) {
		content = oneLine(content)
		if content != "" {
			lines = append(lines, label+content)
		}
	}
	add("Patient: ", p.PatientName)
	add("Record number: ", p.MRN)
	add("", p.why())
	add("", p.Summary)
	if p.Score != nil {
		add(p.Score.Name.Label()+": ", p.Score.text(clock))
	}
	var vitals, limits []string
	for _, vital := range p.Vitals {
		note := clock(vital.At)
		if vital.Unverified {
			note += ", unverified"
		}
		vitals = append(vitals, fmt.Sprintf("%s %s (%s)", vital.Measure.Definition().Label, vital.Display, note))
	}
	add("Vitals: ", strings.Join(vitals, "; "))
	for _, limit := range p.TreatmentLimits {
		limits = append(limits, limit.Label())
	}
	if p.EncounterID != nil {
		add("Treatment limits: ", cmp.Or(strings.Join(limits, ", "), "none recorded"))
	}
	add("Response: ", p.Response)
	add("Call back: ", p.Callback)
	return strings.Join(lines, "\n")
}

func (p Page) why() string {
	cause := causeWords[p.Cause]
	if p.Discharged && p.Cause == escalation.Transferred {
		cause = "The patient has just left the hospital."
	}
	why := reasonWords[p.Reason] + " " + cause
	if p.ReadmittedAs != nil {
		why += " This is from an earlier stay: the patient has since been readmitted."
	}
	return why
}

func (s Score) text(clock func(time.Time) string) string {
	total := func(point Point) string {
		switch {
		case point.Total == nil:
			return "not scored"
		case point.Complete:
			return fmt.Sprintf("%d at %s", *point.Total, clock(point.At))
		default:
			return fmt.Sprintf("at least %d at %s", *point.Total, clock(point.At))
		}
	}
	text := total(s.Point)
	if s.OutOfDate {
		text += ", may be out of date"
	}
	var earlier []string
	for _, point := range s.Trend {
		earlier = append(earlier, total(point))
	}
	if len(earlier) > 0 {
		text += "; was " + strings.Join(earlier, ", then ")
	}
	return text
}

// oneLine keeps text that someone typed from passing for another line of the page.
func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

// Clip shortens text to so many characters, the last of which then shows that there was more.
func Clip(text string, limit int) string {
	if utf8.RuneCountInString(text) <= limit {
		return text
	}
	return string([]rune(text)[:max(0, limit-1)]) + "…"
}
