package care

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/treatment"
	"github.com/vigil-health/vigil/internal/problem"
)

const (
	shortestSpan = Span(time.Second)
	mostMLPerKg  = 100
)

func (d *Definition) prepareElement(position int, catalogue *clinical.Catalogue) error {
	element := &d.Elements[position]
	earlier := &Definition{Elements: d.Elements[:position]}
	if err := checkName("name", string(element.Name)); err != nil {
		return err
	}
	if element.Name == timeZero || earlier.has(element.Name) {
		return problem.Invalid("name", "%s is already taken", element.Name)
	}
	element.fillDefaults()
	for i, condition := range element.When {
		if err := condition.prepare(earlier, catalogue); err != nil {
			return problem.Within(item("when", i, len(element.When)), err)
		}
	}
	if err := problem.Within("restart_when", element.RestartWhen.prepare(catalogue)); err != nil {
		return err
	}
	checks := []error{
		clinical.CheckLine("label", element.Label, longestLabel),
		checkSeverity(element.Severity),
		element.checkRepeat(),
		element.checkTimes(),
		element.checkCompletion(catalogue),
		d.checkReferences(element),
	}
	if i := slices.IndexFunc(checks, func(err error) bool { return err != nil }); i >= 0 {
		return checks[i]
	}
	return nil
}

func (d *Definition) has(name ElementName) bool { return d.Element(name).Name != "" }

func (e *ElementDefinition) fillDefaults() {
	e.Label = cmp.Or(strings.TrimSpace(e.Label), words(string(e.Name)))
	e.Severity = cmp.Or(e.Severity, clinical.Urgent)
	if e.repeats() {
		e.Within = cmp.Or(e.Within, e.Repeat[0].Every)
	}
}

func (e *ElementDefinition) checkTimes() error {
	switch {
	case e.Within < shortestSpan:
		return problem.Invalid("within", "give the time that is allowed, such as 1h")
	case e.From != "" && e.From != timeZero:
		return problem.Invalid("from", "write time_zero, or leave it out. To follow another element, write when: {after: NAME}")
	default:
		return checkSpans(spans{"within": &e.Within, "counts_before": &e.CountsBefore, "runs_for": &e.RunsFor})
	}
}

func (e *ElementDefinition) checkRepeat() error {
	switch {
	case !e.repeats() && len(e.RestartWhen) > 0:
		return problem.Invalid("restart_when", "only an element that repeats can start again")
	case e.repeats() && (e.MLPerKg != 0 || e.RunsFor != 0 || e.Before != ""):
		return problem.Invalid("repeat", "an element that repeats can have no ml_per_kg, runs_for or before")
	}
	for i, phase := range e.Repeat {
		field := item("repeat", i, len(e.Repeat))
		if phase.Every < shortestSpan || phase.For < phase.Every {
			return problem.Invalid(field, "give 'every', and a 'for' that is at least as long, as in {every: 30m, for: 2h}")
		}
		if err := checkSpans(spans{"for": &phase.For}); err != nil {
			return problem.Within(field, err)
		}
	}
	return nil
}

func (e *ElementDefinition) checkCompletion(catalogue *clinical.Catalogue) error {
	for _, measure := range e.DoneBy.Reading {
		if err := checkMeasure("done_by.reading", measure, catalogue); err != nil {
			return err
		}
	}
	switch kind := e.DoneBy.Treatment; {
	case kind != "" && !slices.Contains(treatment.Kinds, kind):
		return problem.Invalid("done_by.treatment", "%.40q is not one of %v", kind, treatment.Kinds)
	case e.MLPerKg < 0 || e.MLPerKg > mostMLPerKg:
		return problem.Invalid("ml_per_kg", "must be from 1 to %d", mostMLPerKg)
	case e.MLPerKg > 0 && kind != "" && kind != treatment.Crystalloid:
		return problem.Invalid("ml_per_kg", "only a crystalloid has a volume")
	default:
		return nil
	}
}

func (d *Definition) checkReferences(e *ElementDefinition) error {
	isOther := func(name ElementName) bool { return name == "" || name != e.Name && d.has(name) }
	switch {
	case !isOther(e.Before):
		return problem.Invalid("before", "the bundle has no other element %.40q", e.Before)
	case !isOther(e.SharesClockWith):
		return problem.Invalid("shares_clock_with", "the bundle has no other element %.40q", e.SharesClockWith)
	case e.CountsFrom != timeZero && !isOther(e.CountsFrom):
		return problem.Invalid("counts_from", "%.40q is neither time_zero nor another element", e.CountsFrom)
	default:
		return nil
	}
}

// prepare lets a condition follow only an earlier element, so that none can wait for itself.
func (c Condition) prepare(earlier *Definition, catalogue *clinical.Catalogue) error {
	switch {
	case len(c.Reading) == 0 && c.follows() == "":
		return problem.Invalid("", "give a reading, or an element to come after")
	case c.After != "" && c.AfterEndOf != "":
		return problem.Invalid("after_end_of", "give this or 'after', not both")
	case c.After != "" && !earlier.has(c.After):
		return problem.Invalid("after", "no element above this one is named %.40q", c.After)
	case c.AfterEndOf != "" && !earlier.has(c.AfterEndOf):
		return problem.Invalid("after_end_of", "no element above this one is named %.40q", c.AfterEndOf)
	case c.TwiceWithin != 0 && c.TwiceRunning:
		return problem.Invalid("twice_running", "give this or 'twice_within', not both")
	case len(c.Reading) == 0 && (c.TwiceWithin != 0 || c.TwiceRunning):
		return problem.Invalid("", "only a reading can come twice")
	}
	if err := clinical.CheckLine("because", c.Because, longestLabel); err != nil {
		return err
	}
	return problem.Within("reading", c.Reading.prepare(catalogue))
}
