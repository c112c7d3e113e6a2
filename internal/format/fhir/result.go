package fhir

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/vigil-health/vigil/internal/clinical"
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
		rawReadings, skip := d.rawReadings(&component, o)
		isHeading := i == 0 && len(o.Components) > 0 && !component.hasValue()
		if skip != nil && isHeading {
			continue
		}
		if skip != nil {
			skipped = append(skipped, *skip)
		}
		if row, isResult := component.row(panel, rawReadings, skip); isResult {
			row.Position = i
			row.Measures = d.measuresOf(component.Code, o)
			rows = append(rows, row)
		}
	}
	return rows, skipped
}

// measuresOf is empty for a code that stands for none, and has several for a panel.
func (d Decoder) measuresOf(concept CodeableConcept, o *Observation) []clinical.Measure {
	meaning, skip := d.meaning(concept, o.isFromLaboratory())
	switch {
	case skip == nil:
		return []clinical.Measure{meaning.Measure}
	case skip.Reason == NoReading:
		return terminology.PanelOf(concept.Codes()...)
	default:
		return nil
	}
}

// readPanel gives what a panel's own value or absence says of its parts. It reports false if the parts speak for themselves.
func (d Decoder) readPanel(c *Component, o *Observation) ([]clinical.RawReading, bool) {
	panel := terminology.PanelOf(c.Code.Codes()...)
	if panel == nil || len(o.HasMember) > 0 {
		return nil, false
	}
	source := d.sourceOf(o)
	for _, part := range o.Components {
		meaning, _ := d.meaning(part.Code, false)
		if slices.Contains(panel, meaning.Measure) && (part.hasValue() || part.absence(meaning.Measure, source) != "") {
			return nil, false
		}
	}
	var value string
	if c.hasValue() {
		value = c.quote().Value
	}
	return panel.Read(c.absence(panel[0], source), value, c.ValueQuantity.unit())
}

// checked gives the readings their source, up to the first that cannot be read.
func checked(rawReadings []clinical.RawReading, source clinical.Source) ([]clinical.RawReading, *Skip) {
	for i := range rawReadings {
		rawReadings[i].Source = source
		if _, err := clinical.Normalize(rawReadings[i]); err != nil {
			return rawReadings[:i], &Skip{Reason: Unreadable, Detail: fmt.Sprintf("%s: %v", rawReadings[i].Measure, err)}
		}
	}
	return rawReadings, nil
}

func (o *Observation) outline() Result {
	result := Result{ID: o.ID, Subject: o.Subject, Encounter: o.Encounter, Identifiers: Keys(o.Identifier), Status: o.Status, Version: o.version()}
	if codes := o.Code.Codes(); len(codes) > 0 {
		result.Code = codes[0]
	}
	result.Label = o.Code.words()
	return result
}

// row reports false for a component that is no result, such as a score or an empty value. One with no flag takes the panel's.
func (c *Component) row(panel terminology.Row, rawReadings []clinical.RawReading, skip *Skip) (terminology.Row, bool) {
	row := c.quote()
	row.Readings = rawReadings
	if len(c.Interpretation) == 0 {
		row.Flag = panel.Flag
		row.Critical = panel.Critical
	}
	if skip == nil {
		return row, true
	}
	row.Detail = skip.Detail
	row.Partial = len(rawReadings) > 0
	switch {
	case skip.Reason == UnmappedCode:
		row.Obstacle = terminology.Unmapped
	case skip.Reason == IgnoredCode:
		row.Obstacle = terminology.Ignored
	case skip.Reason == Unreadable:
		row.Obstacle = terminology.Unreadable
	case skip.Reason == NoValue && c.isCritical():
		row.Obstacle = terminology.Unreadable
		row.Detail = "the result has a flag and no value"
	}
	return row, row.Obstacle != ""
}

func (c Component) isCritical() bool {
	_, critical := flagIn(c.Interpretation)
	return critical
}

// stamp gives the rows the Observation's time and source, and gathers their readings.
func (o *Observation) stamp(result *Result) error {
	// The time of issue is the last resort: the sample was taken no later.
	effective := cmp.Or(o.EffectiveDateTime, o.EffectiveInstant, o.EffectivePeriod.End, o.EffectivePeriod.Start, o.Issued)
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
		result.Readings = append(result.Readings, row.Readings...)
	}
	return err
}

func (c *Component) hasValue() bool {
	return c.ValueQuantity.Value != "" || len(c.ValueCodeableConcept.Coding) > 0 || c.ValueCodeableConcept.Text != "" ||
		strings.TrimSpace(c.ValueString) != "" || c.ValueBoolean != nil || c.ValueInteger != nil || c.ValueRange != nil || c.ValueRatio != nil
}

// meaning searches every coding, and never the text.
func (d Decoder) meaning(concept CodeableConcept, fromLaboratory bool) (terminology.Meaning, *Skip) {
	codes := concept.Codes()
	if len(codes) == 0 {
		return terminology.Meaning{}, &Skip{Reason: Unreadable, Detail: "code has no coding"}
	}
	if d.Mapped != nil {
		for _, code := range codes {
			measure, mapped := d.Mapped(code)
			if mapped && measure == "" {
				return terminology.Meaning{}, &Skip{Reason: IgnoredCode, Detail: fmt.Sprintf("%.200s", code)}
			}
			if mapped {
				return terminology.Meaning{Measure: measure}, nil
			}
		}
	}
	first := codes[0]
	if fromLaboratory {
		codes = slices.DeleteFunc(codes, terminology.IsBloodGasSaturation)
	}
	switch meaning, known := terminology.Lookup(codes...); {
	case meaning.Measure != "":
		return meaning, nil
	case known, first.System == ScoreSystem, first.System == scorePartSystem:
		return meaning, &Skip{Reason: NoReading, Detail: first.String()}
	default:
		return meaning, &Skip{Reason: UnmappedCode, Detail: fmt.Sprintf("%.200s", first), Code: first, Label: cmp.Or(concept.Coding[0].Display, concept.Text)}
	}
}

func (d Decoder) rawReadings(c *Component, o *Observation) ([]clinical.RawReading, *Skip) {
	meaning, skip := d.meaning(c.Code, o.isFromLaboratory())
	if skip != nil && skip.Reason == NoReading {
		if parts, speaks := d.readPanel(c, o); speaks {
			return checked(parts, d.sourceOf(o))
		}
	}
	if skip != nil {
		return nil, skip
	}
	rawReading := func(measure clinical.Measure, value, unit string) clinical.RawReading {
		return clinical.RawReading{Measure: string(measure), Value: value, Unit: unit}
	}
	var rawReadings []clinical.RawReading
	switch absence := c.absence(meaning.Measure, d.sourceOf(o)); {
	case absence != "":
		rawReadings = append(rawReadings, rawReading(meaning.Measure, string(absence), ""))
	case !c.hasValue() && (meaning.Finding == "" || len(c.DataAbsentReason.Coding) > 0):
		return nil, &Skip{Reason: NoValue, Detail: string(meaning.Measure)}
	case meaning.Finding != "":
		rawReadings = append(rawReadings, rawReading(meaning.Measure, c.finding(meaning), ""))
		if meaning.Quantity != "" && c.ValueQuantity.Value != "" {
			rawReadings = append(rawReadings, rawReading(meaning.Quantity, c.ValueQuantity.Comparator+string(c.ValueQuantity.Value), c.ValueQuantity.unit()))
		}
	default:
		value, unit, err := c.value(meaning.Measure)
		if err != nil {
			return nil, &Skip{Reason: Unreadable, Detail: fmt.Sprintf("%s: %v", meaning.Measure, err)}
		}
		rawReadings = append(rawReadings, rawReading(meaning.Measure, value, unit))
		if meaning.Implies != "" {
			rawReadings = append(rawReadings, rawReading(meaning.Implies, string(clinical.No), ""))
		}
	}
	return checked(rawReadings, d.sourceOf(o))
}

// finding is what the code states, unless the value denies it or states a finding of its own.
func (c *Component) finding(meaning terminology.Meaning) string {
	codes := c.ValueCodeableConcept.Codes()
	if stated, _ := terminology.Lookup(codes...); stated.Finding != "" {
		return string(stated.Finding)
	}
	answer, _ := terminology.Answer(meaning.Measure, codes...)
	denied := answer == string(clinical.No) || c.ValueBoolean != nil && !*c.ValueBoolean
	return strconv.FormatBool((meaning.Finding == clinical.Yes) != denied)
}

func (c *Component) value(measure clinical.Measure) (value, unit string, err error) {
	switch {
	case c.ValueQuantity.Value != "":
		return c.ValueQuantity.Comparator + string(c.ValueQuantity.Value), c.ValueQuantity.unit(), nil
	case c.ValueInteger != nil:
		return strconv.Itoa(*c.ValueInteger), "", nil
	case c.ValueBoolean != nil:
		return strconv.FormatBool(*c.ValueBoolean), "", nil
	case c.ValueString != "":
		return c.ValueString, "", nil
	case c.ValueRange != nil, c.ValueRatio != nil:
		return "", "", problem.Invalid("value", "a range or a ratio is not a single value")
	}
	codes := c.ValueCodeableConcept.Codes()
	if answer, found := terminology.Answer(measure, codes...); found {
		return answer, "", nil
	}
	if len(codes) == 0 {
		return c.ValueCodeableConcept.words(), "", nil
	}
	return "", "", problem.Invalid("value", "no coded answer that Vigil knows is among %.80v", codes)
}

// unit prefers the code to the text, unless the code is of a system that Vigil cannot read.
func (q Quantity) unit() string {
	code := terminology.NewCode(string(q.System), q.Code)
	if unit, known := terminology.Unit(code); known {
		return string(unit)
	}
	if code.System == terminology.UCUM || code.System == "" {
		return cmp.Or(code.Code, q.Unit)
	}
	return cmp.Or(q.Unit, code.Code)
}
