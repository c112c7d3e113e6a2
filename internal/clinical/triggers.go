package clinical

import (
	"cmp"
	"slices"

	"github.com/vigil-health/vigil/internal/problem"
)

// Triggers are where a ward's response to an early warning score differs from its table's. The points and the risk stay as published.
type Triggers struct {
	Urgent   *int `json:"urgent"`
	Critical *int `json:"critical"`
	// Red is the severity of one parameter's being red.
	Red Severity `json:"red"`
}

// With returns t with each trigger that own sets in place of its own.
func (t Triggers) With(own Triggers) Triggers {
	return Triggers{Urgent: cmp.Or(own.Urgent, t.Urgent), Critical: cmp.Or(own.Critical, t.Critical), Red: cmp.Or(own.Red, t.Red)}
}

const highestTrigger = 100

// WithTriggers is a copy of the table. A level that no longer pages stays as a warning.
func (t *ScoreTable) WithTriggers(triggers Triggers) (*ScoreTable, error) {
	table := *t
	table.Levels = slices.Clone(t.Levels)
	if triggers.Red != Normal {
		if err := table.setRedSeverity(triggers.Red); err != nil {
			return nil, err
		}
	}
	if err := table.moveTrigger(Urgent, triggers.Urgent, WhenUrgent); err != nil {
		return nil, err
	}
	if err := table.moveTrigger(Critical, triggers.Critical, WhenCritical); err != nil {
		return nil, err
	}
	if levels := table.PagingLevels(); len(levels) > 1 && levels[0].Severity == Critical && levels[len(levels)-1].Severity == Urgent {
		return nil, problem.Invalid("", "it would be critical from %d, and urgent only from %d; give both", levels[0].From, levels[len(levels)-1].From)
	}
	return &table, nil
}

func (t *ScoreTable) setRedSeverity(severity Severity) error {
	if err := severity.Validate(); err != nil {
		return problem.Invalid("red", "%v", err)
	}
	if t.RedAt == NeverRed {
		return problem.Invalid("red", "%s has no red parameters", t.Name)
	}
	for i := range t.Levels {
		if t.Levels[i].OfRed {
			t.Levels[i].Severity = severity
		}
	}
	return nil
}

func (t *ScoreTable) moveTrigger(severity Severity, from *int, usual Interval) error {
	if from == nil {
		return nil
	}
	if *from < 1 || *from > highestTrigger {
		return problem.Invalid(string(severity), "must be a total from 1 to %d", highestTrigger)
	}
	trigger := Level{From: *from, Severity: severity, Interval: usual, Response: defaultResponses[severity]}
	for i := range slices.Backward(t.Levels) {
		if level := &t.Levels[i]; level.When == nil && level.Severity == severity {
			trigger.Interval = level.Interval
			trigger.Response = level.Response
			level.Severity = Warning
		}
	}
	// A total that is higher than the trigger keeps the last word on the response.
	place := slices.IndexFunc(t.Levels, func(level Level) bool { return level.When == nil && level.From > *from })
	if place < 0 {
		place = len(t.Levels)
	}
	t.Levels = slices.Insert(t.Levels, place, trigger)
	return nil
}

var defaultResponses = map[Severity]string{
	Warning:  "Review the patient.",
	Urgent:   "Call for a medical review now.",
	Critical: "Emergency: call for senior help now.",
}

// UsualResponse is what an alert asks for when the hospital has not said.
func UsualResponse(severity Severity) string { return defaultResponses[severity] }
