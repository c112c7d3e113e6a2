package care

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/treatment"
	"github.com/vigil-health/vigil/internal/problem"
)

// Protocol names a kind of bundle.
type Protocol string

// Group names the kinds that treat one illness. A stay has at most one open bundle of a group.
type Group string

// Sepsis is the group that has routes, topics and a policy key of its own.
const Sepsis Group = "sepsis"

// DueRule is the rule of the group's reminders.
func (g Group) DueRule() clinical.Rule { return clinical.Rule(g + "_bundle_due") }

// OverdueRule is the rule of the group's missed deadlines.
func (g Group) OverdueRule() clinical.Rule { return clinical.Rule(g + "_bundle_overdue") }

// Policy is what a hospital decides about all of its sepsis bundles.
type Policy struct {
	Protocol     Protocol      `json:"protocol"`
	RemindBefore time.Duration `json:"remind_before"`
	Quiet        time.Duration `json:"quiet"`
}

// Definition is one kind of bundle. Each bundle stores a copy as JSON, so no key may change its meaning.
type Definition struct {
	Label    string        `json:"label"`
	Source   string        `json:"source,omitempty"`
	Group    Group         `json:"group,omitempty" doc:"A stay has at most one open bundle of a group."`
	Enabled  *bool         `json:"enabled,omitempty"`
	Triggers List[Trigger] `json:"trigger,omitempty" doc:"What opens it, besides staff."`
	Children bool          `json:"children,omitempty" doc:"A trigger opens it for a child too."`
	// RemindBefore and Quiet are nil in a sepsis bundle that follows the Policy.
	RemindBefore *Span               `json:"remind_before,omitempty"`
	Quiet        *Span               `json:"quiet,omitempty"`
	LookBack     *Span               `json:"look_back,omitempty"`
	Watch        *Span               `json:"watch,omitempty"`
	Elements     []ElementDefinition `json:"elements"`
}

// Trigger opens a bundle on a rule's alert, or on a reading past a limit.
type Trigger struct {
	Alert    clinical.Rule     `json:"alert,omitempty"`
	Severity clinical.Severity `json:"severity,omitempty" doc:"The least that the alert must have."`
	Reading  Limits            `json:"reading,omitempty"`
	// FromArrival suits a laboratory result, which comes long after its sample.
	FromArrival bool `json:"from_arrival,omitempty" doc:"Time zero is when Vigil heard, and not the time of the reading."`

	isStaff bool
}

// ElementDefinition says when one thing must be done, and what shows that it was.
type ElementDefinition struct {
	Name     ElementName       `json:"name"`
	Label    string            `json:"label,omitempty"`
	Within   Span              `json:"within,omitempty"`
	When     List[Condition]   `json:"when,omitempty"`
	DoneBy   Completion        `json:"done_by,omitzero"`
	Severity clinical.Severity `json:"severity,omitempty" doc:"Of the alert once it is overdue."`

	Repeat      List[Phase] `json:"repeat,omitempty"`
	RestartWhen Limits      `json:"restart_when,omitempty"`

	From            string      `json:"from,omitempty"`
	SharesClockWith ElementName `json:"shares_clock_with,omitempty"`
	CountsFrom      ElementName `json:"counts_from,omitempty"`
	CountsBefore    Span        `json:"counts_before,omitempty"`
	Before          ElementName `json:"before,omitempty"`
	RunsFor         Span        `json:"runs_for,omitempty"`
	MLPerKg         int64       `json:"ml_per_kg,omitempty"`
}

// timeZero is written where an element's clock or window is tied to the bundle's.
const timeZero = "time_zero"

// Condition calls for an element.
type Condition struct {
	Reading      Limits      `json:"reading,omitempty"`
	TwiceWithin  Span        `json:"twice_within,omitempty"`
	TwiceRunning bool        `json:"twice_running,omitempty"`
	After        ElementName `json:"after,omitempty"`
	AfterEndOf   ElementName `json:"after_end_of,omitempty"`
	Because      string      `json:"because,omitempty"`
}

// follows is the element that the condition waits for, if there is one.
func (c Condition) follows() ElementName {
	if c.AfterEndOf != "" {
		return c.AfterEndOf
	}
	return c.After
}

// Completion is what completes an element. The zero value is staff alone.
type Completion struct {
	Reading   List[clinical.Measure] `json:"reading,omitempty"`
	Treatment treatment.Kind         `json:"treatment,omitempty"`
	Staff     bool                   `json:"staff,omitempty"`
}

// TakesStaffsWord is false of an element that only its reading can complete.
func (c Completion) TakesStaffsWord() bool {
	return c.Staff || c.Treatment != "" || len(c.Reading) == 0
}

// Phase is a stretch of time in which an element repeats at one interval.
type Phase struct {
	Every Span `json:"every"`
	For   Span `json:"for"`
}

// Element gives the zero definition for a name that the bundle does not have.
func (d *Definition) Element(name ElementName) ElementDefinition {
	if i := slices.IndexFunc(d.Elements, func(e ElementDefinition) bool { return e.Name == name }); i >= 0 {
		return d.Elements[i]
	}
	return ElementDefinition{}
}

func (e ElementDefinition) repeats() bool { return len(e.Repeat) > 0 }

func (d *Definition) remindBefore(sepsis *Policy) time.Duration {
	if d.RemindBefore == nil {
		return sepsis.RemindBefore
	}
	return d.RemindBefore.Duration()
}

func (d *Definition) quiet(sepsis *Policy) time.Duration {
	if d.Quiet == nil {
		return sepsis.Quiet
	}
	return d.Quiet.Duration()
}

// Definitions are a hospital's kinds of bundle.
type Definitions map[Protocol]*Definition

// Names are in order.
func (all Definitions) Names() []Protocol { return slices.Sorted(maps.Keys(all)) }

// Check refuses a protocol that is not defined or, if a group is given, is not of it.
func (all Definitions) Check(protocol Protocol, group Group) error {
	var names []string
	for _, name := range all.Names() {
		if group == "" || all[name].Group == group {
			names = append(names, string(name))
		}
	}
	if !slices.Contains(names, string(protocol)) {
		return problem.Invalid("protocol", "%.40q is not a protocol: use one of %s", protocol, strings.Join(names, ", "))
	}
	return nil
}

// Raises reports whether a rule is that of some bundle's reminders or missed deadlines.
func (all Definitions) Raises(rule clinical.Rule) bool {
	for _, definition := range all {
		if rule == definition.Group.DueRule() || rule == definition.Group.OverdueRule() {
			return true
		}
	}
	return false
}

// IsMetBy reports whether an alert or a finding is the trigger's.
func (t Trigger) IsMetBy(rule clinical.Rule, severity clinical.Severity) bool {
	return rule == t.Alert && severity != clinical.Normal && !t.Severity.Above(severity)
}

// IsPassedBy leaves out a monitor's values, since one artefact would open the bundle.
func (t Trigger) IsPassedBy(reading *clinical.Reading) bool {
	return t.Reading.arePassedBy(reading) && reading.Verified()
}
