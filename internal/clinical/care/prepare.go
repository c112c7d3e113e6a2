package care

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/problem"
)

const (
	mostElements = 30
	longestLabel = 80
	longestSpan  = Span(14 * 24 * time.Hour)

	defaultReminder = Span(15 * time.Minute)
	defaultQuiet    = Span(24 * time.Hour)
	defaultLookBack = Span(6 * time.Hour)
	defaultWatch    = Span(24 * time.Hour)
)

var namePattern = regexp.MustCompile(`^[a-z][a-z0-9_-]{0,39}$`)

// Known is what a hospital has for its bundles to name.
type Known struct {
	Catalogue *clinical.Catalogue
	IsRule    func(clinical.Rule) bool
}

// Prepare drops the definitions that are switched off, gives the others their defaults, and refuses one that cannot be meant.
func (all Definitions) Prepare(known Known) error {
	for _, name := range all.Names() {
		definition := all[name]
		if definition.Enabled != nil && !*definition.Enabled {
			if len(definition.Elements) == 0 {
				return problem.Invalid(string(name), "no built-in bundle has this name, so there is nothing to switch off")
			}
			delete(all, name)
			continue
		}
		if err := definition.prepare(name, known); err != nil {
			return problem.Within(string(name), err)
		}
	}
	return nil
}

// ChooseForScreens leaves one sepsis protocol that a positive screen opens.
func (all Definitions) ChooseForScreens(chosen Protocol) error {
	if err := all.Check(chosen, Sepsis); err != nil {
		return err
	}
	isScreen := func(trigger Trigger) bool { return trigger.Alert == clinical.RuleSepsisScreen }
	for name, definition := range all {
		if name != chosen && definition.Group == Sepsis {
			definition.Triggers = slices.DeleteFunc(definition.Triggers, isScreen)
		}
	}
	if !slices.ContainsFunc(all[chosen].Triggers, isScreen) {
		all[chosen].Triggers = append(all[chosen].Triggers, Trigger{Alert: clinical.RuleSepsisScreen})
	}
	return nil
}

func (d *Definition) prepare(name Protocol, known Known) error {
	if err := checkName("", string(name)); err != nil {
		return err
	}
	d.fillDefaults(name)
	if err := checkName("group", string(d.Group)); err != nil {
		return err
	}
	if err := clinical.CheckLine("label", d.Label, longestLabel); err != nil {
		return err
	}
	if err := checkSpans(spans{"remind_before": d.RemindBefore, "quiet": d.Quiet, "look_back": d.LookBack, "watch": d.Watch}); err != nil {
		return err
	}
	for i, trigger := range d.Triggers {
		if err := trigger.prepare(known); err != nil {
			return problem.Within(item("trigger", i, len(d.Triggers)), err)
		}
	}
	d.Triggers = slices.DeleteFunc(d.Triggers, func(trigger Trigger) bool { return trigger.isStaff })
	if len(d.Elements) == 0 || len(d.Elements) > mostElements {
		return problem.Invalid("elements", "a bundle has from 1 to %d elements", mostElements)
	}
	for i := range d.Elements {
		if err := d.prepareElement(i, known.Catalogue); err != nil {
			return problem.Within(fmt.Sprintf("elements[%d]", i), err)
		}
	}
	if !slices.ContainsFunc(d.Elements, func(e ElementDefinition) bool { return len(e.When) == 0 }) {
		return problem.Invalid("elements", "at least one must have no 'when', or the bundle would be complete as it opened")
	}
	return nil
}

func (d *Definition) fillDefaults(name Protocol) {
	d.Enabled = nil
	d.Label = cmp.Or(strings.TrimSpace(d.Label), Capital(words(string(name))))
	// The group's name is part of its rules' names.
	d.Group = Group(strings.ReplaceAll(cmp.Or(string(d.Group), string(name)), "-", "_"))
	d.LookBack = cmp.Or(d.LookBack, new(defaultLookBack))
	d.Watch = cmp.Or(d.Watch, new(defaultWatch))
	if d.Group != Sepsis {
		d.RemindBefore = cmp.Or(d.RemindBefore, new(defaultReminder))
		d.Quiet = cmp.Or(d.Quiet, new(defaultQuiet))
	}
}

func (t Trigger) prepare(known Known) error {
	switch {
	case t.isStaff:
		return nil
	case (t.Alert == "") == (len(t.Reading) == 0):
		return problem.Invalid("", "give either an alert or a reading")
	case t.Alert == "" && t.Severity != clinical.Normal:
		return problem.Invalid("severity", "only an alert has a severity")
	case t.Alert == "":
		return problem.Within("reading", t.Reading.prepare(known.Catalogue))
	case !known.IsRule(t.Alert):
		return problem.Invalid("alert", "there is no rule %.40q", t.Alert)
	case !t.Alert.JudgesReadings():
		return problem.Invalid("alert", "%s is not raised by scoring a reading, so it can open no bundle", t.Alert)
	default:
		return checkSeverity(cmp.Or(t.Severity, clinical.Warning))
	}
}

func (all Limits) prepare(catalogue *clinical.Catalogue) error {
	for _, measure := range all.measures() {
		if err := checkMeasure(string(measure), measure, catalogue); err != nil {
			return err
		}
		limit, err := all[measure].prepare(measure, catalogue)
		if err != nil {
			return problem.Within(string(measure), err)
		}
		all[measure] = limit
	}
	return nil
}

// item is the path of one item of a List, which may have been written without its brackets.
func item(key string, index, length int) string {
	if length == 1 {
		return key
	}
	return fmt.Sprintf("%s[%d]", key, index)
}

func checkName(field, name string) error {
	if !namePattern.MatchString(name) {
		return problem.Invalid(field, "%.50q is not a name: use up to 40 small letters, digits, _ and -, starting with a letter", name)
	}
	return nil
}

func checkMeasure(field string, measure clinical.Measure, catalogue *clinical.Catalogue) error {
	if catalogue.Definition(measure) == nil {
		return problem.Invalid(field, "there is no measure %.40q", measure)
	}
	return nil
}

func checkSeverity(severity clinical.Severity) error {
	if err := severity.Validate(); err != nil {
		return problem.Invalid("severity", "%v", err)
	}
	return nil
}

// spans are by their keys.
type spans map[string]*Span

func checkSpans(all spans) error {
	for field, span := range all {
		if span != nil && *span > longestSpan {
			return problem.Invalid(field, "%s is longer than %s", span, longestSpan)
		}
	}
	return nil
}

var separators = strings.NewReplacer("_", " ", "-", " ")

func words(name string) string { return separators.Replace(name) }

// Capital starts a label as a sentence would.
func Capital(label string) string {
	first, size := utf8.DecodeRuneInString(label)
	if size == 0 {
		return ""
	}
	return string(unicode.ToUpper(first)) + label[size:]
}
