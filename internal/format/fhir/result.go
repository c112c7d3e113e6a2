package fhir

import (
	"cmp"
	"slices"
	"strings"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/format/notation"
	"github.com/vigil-health/vigil/internal/format/terminology"
	"github.com/vigil-health/vigil/internal/format/versions"
	"github.com/vigil-health/vigil/internal/problem"
)

// Result is an Observation in Vigil's terms.
type Result struct {
	// ID is the one that the resource came with.
	ID                 string
	Subject, Encounter Reference
	// Identifiers, like the resource's id, tie an amendment to the result that it replaces.
	Identifiers []Identifier
	// Code is the first coding of what was observed.
	Code terminology.Code
	// Label is the sender's name for it.
	Label   string
	Status  ObservationStatus
	Version versions.Version
	// Readings all pass clinical.Normalize. There are none if the status Withdraws.
	Readings []clinical.RawReading
	// Rows are the parts that have a value, read or not. A withdrawal has one, which names the result.
	Rows []terminology.Row
}

var observationStatuses = []ObservationStatus{Registered, Preliminary, Final, Amended, Corrected, Cancelled, EnteredInError, Unknown}

// Result reads an Observation and its components. One that cannot be read is skipped and the rest
// are kept. If there are no readings, something is skipped. The rows are given even with an error.
func (d Decoder) Result(o *Observation) (Result, []Skip, error) {
	result := o.outline()
	if o.Status.Withdraws() {
		result.Rows = []terminology.Row{o.quote()}
		_ = o.stamp(&result) // a withdrawal needs no time
		return result, []Skip{{Reason: Retracted}}, nil
	}
	var skipped []Skip
	result.Rows, skipped = d.rows(o)
	err := o.stamp(&result)
	if len(result.Readings) == 0 {
		err = nil
	}
	if !slices.Contains(observationStatuses, o.Status) {
		err = problem.Invalid("status", "%.40q is not one of %v", o.Status, observationStatuses)
	}
	if err != nil {
		result.obstruct(err)
	}
	result.addStandIns(d.sourceOf(o))
	return result, skipped, err
}

func (d Decoder) rows(o *Observation) (rows []terminology.Row, skipped []Skip) {
	// A panel's flag speaks for its components, unless it only sums up one of theirs.
	var panel terminology.Row
	if !slices.ContainsFunc(o.Components, (Component).isCritical) {
		panel.Flag, panel.Critical = flagIn(o.Interpretation)
		panel.Flag = clip(panel.Flag)
	}
	for i, component := range append([]Component{o.Component}, o.Components...) {
		row := component.quote()
		sense, skip := d.sense(component.Code, row.Value, o)
		value, skip := d.read(&component, o, sense, skip)
		isHeading := i == 0 && len(o.Components) > 0 && !component.hasValue()
		if skip != nil && isHeading {
			continue
		}
		if skip != nil {
			skipped = append(skipped, *skip)
		}
		if sense.Disowned.Measure != "" {
			disowned, _ := component.read(sense.Disowned, d.sourceOf(o)) // one that cannot be read has no readings
			row.Disowned = disowned.Readings
		}
		row.Position = i
		row.Code = sense.Code
		row.Measures = measuresOf(component.Code, sense)
		if component.complete(&row, panel, value, skip) {
			rows = append(rows, row)
		}
	}
	return rows, skipped
}

// measuresOf is empty for a code that stands for none, and has several for a panel.
func measuresOf(concept CodeableConcept, sense terminology.Sense) []clinical.Measure {
	if sense.IsHeading() {
		return terminology.PanelOf(concept.Codes()...)
	}
	return sense.Measures()
}

func (o *Observation) outline() Result {
	result := Result{ID: o.ID, Subject: o.patient(), Encounter: o.Encounter, Identifiers: Keys(o.Identifier), Status: o.Status, Version: o.version()}
	if codes := o.Code.Codes(); len(codes) > 0 {
		result.Code = codes[0]
	}
	result.Label = o.Code.words()
	return result
}

// complete reports false for a component that is no result, such as a score or an empty value. One with no flag takes the panel's.
func (c *Component) complete(row *terminology.Row, panel terminology.Row, value notation.Value, skip *Skip) bool {
	row.Readings = value.Readings
	if len(c.Interpretation) == 0 {
		row.Flag = panel.Flag
		row.Critical = panel.Critical
	}
	row.NoteFlag(value.Flag)
	if skip == nil {
		return true
	}
	row.Detail = skip.Detail
	row.Partial = len(row.Readings) > 0 && skip.Reason == Unreadable
	switch {
	case skip.Reason == UnmappedCode:
		row.Obstacle = terminology.Unmapped
	case skip.Reason == IgnoredCode, skip.Reason == NotOwn:
		row.Obstacle = terminology.Ignored
	case skip.Reason == Unreadable:
		row.Obstacle = terminology.Unreadable
	case skip.Reason == NoValue && c.isCritical():
		row.Obstacle = terminology.Unreadable
		row.Detail = "the result has a flag and no value"
	}
	return row.Obstacle != ""
}

func (c Component) isCritical() bool {
	_, critical := flagIn(c.Interpretation)
	return critical
}

// stamp gives the rows the Observation's time and source, and gathers their readings.
func (o *Observation) stamp(result *Result) error {
	// The time of issue is the last resort: the sample was taken no later.
	effective := cmp.Or(o.EffectiveDateTime, o.EffectiveInstant, o.EffectivePeriod.End, o.EffectivePeriod.Start, o.collected(), o.Issued)
	at, err := effective.start("effective")
	if effective == "" {
		err = problem.Invalid("effective", "a reading needs a time: give effectiveDateTime")
	}
	result.Version.At = at
	written := clip(string(effective))
	source := o.source()
	for i := range result.Rows {
		row := &result.Rows[i]
		row.At = at
		row.DayOnly = !effective.HasTime()
		row.Time = written
		row.Source = source
		for j := range row.Readings {
			row.Readings[j].At = at
			row.Readings[j].DayOnly = row.DayOnly
		}
		result.Readings = append(result.Readings, row.Usable()...)
	}
	return err
}

func (c *Component) hasValue() bool {
	return c.ValueQuantity.Value != "" || len(c.ValueCodeableConcept.Coding) > 0 || c.ValueCodeableConcept.Text != "" ||
		strings.TrimSpace(c.ValueString) != "" || c.ValueBoolean != nil || c.ValueInteger != nil || c.ValueRange != nil || c.ValueRatio != nil
}
