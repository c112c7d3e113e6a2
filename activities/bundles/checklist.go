package bundles

import (
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/care"
	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/policy"
)

// Checklist is what a history may hold of a bundle: states and times, and no reading, dose or reason. Its times are in the ward's zone.
type Checklist struct {
	EncounterID uuid.UUID     `json:"encounter_id"`
	Ward        string        `json:"ward"`
	Protocol    care.Protocol `json:"protocol"`
	Name        string        `json:"name"`
	Status      care.Status   `json:"status"`
	TimeZero    time.Time     `json:"time_zero"`
	Pending     int           `json:"pending"`
	Overdue     int           `json:"overdue"`
	Elements    []Item        `json:"elements"`
	// Silenced says that the overdue alert would page, but for the policy or comfort care.
	Silenced bool `json:"silenced,omitempty"`
	Next
}

// Item is one element.
type Item struct {
	Name   care.ElementName   `json:"name"`
	Label  string             `json:"label"`
	Status care.ElementStatus `json:"status"`
	DueAt  time.Time          `json:"due_at,omitzero"`
	DoneAt time.Time          `json:"done_at,omitzero"`
	Rounds int                `json:"rounds,omitempty"`
}

// Next is the next reminder or deadline, and the elements that it is for. It is zero when none is left.
type Next struct {
	At         time.Time         `json:"next_review,omitzero"`
	IsReminder bool              `json:"next_is_reminder,omitempty"`
	DueAt      time.Time         `json:"next_due_at,omitzero"`
	Labels     []string          `json:"next_elements,omitempty"`
	Severity   clinical.Severity `json:"next_severity,omitempty"`
}

// ChecklistOf reduces a bundle, and the alerts of its patient.
func ChecklistOf(bundle *care.Bundle, hospital *policy.Policy, ward string, alerts *triage.Subject) Checklist {
	zone := hospital.For(ward).TimeZone.Location
	checklist := Checklist{
		EncounterID: bundle.EncounterID, Ward: ward, Protocol: bundle.Protocol, Name: bundle.Title(),
		Status: bundle.Status, TimeZero: inZone(bundle.TimeZero, zone), Next: nextOf(bundle, hospital, zone),
	}
	if bundle.IsSepsis() {
		checklist.Name += " (" + bundle.Label + ")"
	}
	for _, element := range bundle.Elements {
		checklist.Elements = append(checklist.Elements, Item{
			Name: element.Name, Label: element.Label, Status: element.Status,
			DueAt: inZone(element.DueAt, zone), DoneAt: inZone(element.DoneAt, zone), Rounds: element.Rounds.Done,
		})
		switch element.Status {
		case care.Pending:
			checklist.Pending++
		case care.Overdue:
			checklist.Overdue++
		}
	}
	overdue := alerts.Current(bundle.Group.OverdueRule(), false)
	checklist.Silenced = checklist.Overdue > 0 && overdue != nil && !overdue.Pages && overdue.Severity.Above(clinical.Warning)
	return checklist
}

// nextOf puts a deadline before a reminder of the same moment. One step sees to both.
func nextOf(bundle *care.Bundle, hospital *policy.Policy, zone *time.Location) Next {
	at := bundle.NextReview(&hospital.SepsisBundles)
	if at.IsZero() {
		return Next{}
	}
	var reminder, deadline Next
	for _, element := range bundle.Elements {
		if !bundle.NextReviewOf(element, &hospital.SepsisBundles).Equal(at) {
			continue
		}
		next := &reminder
		if element.DueAt.Equal(at) {
			next = &deadline
		}
		next.At = at.In(zone)
		next.DueAt = element.DueAt.In(zone)
		next.Labels = append(next.Labels, element.Label)
		if severity := bundle.Definition.Element(element.Name).Severity; severity.Above(next.Severity) {
			next.Severity = severity
		}
	}
	if deadline.Labels != nil {
		return deadline
	}
	reminder.IsReminder = true
	return reminder
}

func inZone(at time.Time, zone *time.Location) time.Time {
	if at.IsZero() {
		return at
	}
	return at.In(zone)
}
