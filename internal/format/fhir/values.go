package fhir

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/format/notation"
	"github.com/vigil-health/vigil/internal/format/terminology"
	"github.com/vigil-health/vigil/internal/problem"
)

// read gives a component's readings, up to the first that cannot be read. The skip is that of its code.
func (d Decoder) read(c *Component, o *Observation, sense terminology.Sense, skip *Skip) (notation.Value, *Skip) {
	source := d.sourceOf(o)
	switch {
	case skip == nil:
		return c.read(sense.Meaning, source)
	case sense.Likely.Measure != "":
		likely, _ := c.read(sense.Likely, source) // the row is held for its code, whatever its value
		return likely, skip
	case skip.Reason == NoReading:
		panel := terminology.PanelOf(c.Code.Codes()...)
		value, err := d.readPanel(c, o, panel)
		if err != nil || len(value.Readings) > 0 {
			return checked(panel[0], value, err, source)
		}
	}
	return notation.Value{}, skip
}

// readPanel gives what a panel's own value or absence says of its parts, which is nothing if they speak for themselves.
func (d Decoder) readPanel(c *Component, o *Observation, panel terminology.Panel) (notation.Value, error) {
	if panel == nil || len(o.HasMember) > 0 {
		return notation.Value{}, nil
	}
	source := d.sourceOf(o)
	for _, part := range o.Components {
		sense, _ := d.sense(part.Code, "", o)
		if slices.Contains(panel, sense.Measure) && (part.hasValue() || part.absence(sense.Measure, source) != "") {
			return notation.Value{}, nil
		}
	}
	absence := c.absence(panel[0], source)
	whole, hasOne := panel.Whole()
	if absence != "" || !hasOne || !c.hasValue() {
		return notation.ReadPanel(panel, absence, "", "")
	}
	text, unit, err := c.written(whole)
	if err != nil {
		return notation.Value{}, err
	}
	return notation.ReadPanel(panel, "", text, unit)
}

func (c *Component) read(meaning terminology.Meaning, source clinical.Source) (notation.Value, *Skip) {
	switch absence := c.absence(meaning.Measure, source); {
	case absence != "":
		return checked(meaning.Measure, notation.Absent(meaning.Measures(), absence), nil, source)
	case !c.hasValue() && (meaning.Finding == "" || len(c.DataAbsentReason.Coding) > 0):
		return notation.Value{}, &Skip{Reason: NoValue, Detail: string(meaning.Measure)}
	case meaning.Finding != "":
		return checked(meaning.Measure, c.findings(meaning), nil, source)
	}
	text, unit, err := c.written(meaning)
	if err != nil {
		return checked(meaning.Measure, notation.Value{}, err, source)
	}
	value, err := new(notation.Numbers).Read(meaning, text, unit)
	return checked(meaning.Measure, value, err, source)
}

// checked gives the readings their source, up to the first that cannot be read.
func checked(measure clinical.Measure, value notation.Value, err error, source clinical.Source) (notation.Value, *Skip) {
	for i := range value.Readings {
		value.Readings[i].Source = source
	}
	if err == nil {
		all := value.Readings
		value.Readings, err = notation.Checked(all)
		if err != nil {
			measure = clinical.Measure(all[len(value.Readings)].Measure)
		}
	}
	if err != nil {
		return value, &Skip{Reason: Unreadable, Detail: fmt.Sprintf("%s: %v", measure, err)}
	}
	return value, nil
}

func (c *Component) findings(meaning terminology.Meaning) notation.Value {
	readings := []clinical.RawReading{{Measure: string(meaning.Measure), Value: c.finding(meaning)}}
	if amount := c.ValueQuantity; meaning.Quantity != "" && amount.Value != "" {
		readings = append(readings, clinical.RawReading{Measure: string(meaning.Quantity), Value: amount.Comparator + string(amount.Value), Unit: amount.unit()})
	}
	return notation.Value{Readings: readings}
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

// written gives the value as text, with its unit.
func (c *Component) written(meaning terminology.Meaning) (text, unit string, err error) {
	switch {
	case c.ValueQuantity.Value != "":
		return c.ValueQuantity.Comparator + string(c.ValueQuantity.Value), c.ValueQuantity.unitFor(meaning), nil
	case c.ValueInteger != nil:
		return strconv.Itoa(*c.ValueInteger), "", nil
	case c.ValueBoolean != nil:
		return strconv.FormatBool(*c.ValueBoolean), "", nil
	case c.ValueString != "":
		return c.ValueString, "", nil
	case c.ValueRatio != nil && meaning.IsPair:
		var ratio struct{ Numerator, Denominator Quantity }
		err := parse(c.ValueRatio, &ratio)
		return string(ratio.Numerator.Value) + "/" + string(ratio.Denominator.Value), ratio.Numerator.unitFor(meaning), err
	case c.ValueRange != nil, c.ValueRatio != nil:
		return "", "", problem.Invalid("value", "a range or a ratio is not a single value")
	}
	for _, form := range c.ValueCodeableConcept.forms() {
		if meaning.AnswerTo(form) != "" {
			return form, "", nil
		}
	}
	codes := c.ValueCodeableConcept.Codes()
	if answer, found := terminology.Answer(meaning.Measure, codes...); found {
		return answer, "", nil
	}
	// A sender's own answer codes can mean anything, so only its words are read.
	if words := c.ValueCodeableConcept.words(); len(codes) == 0 || words != codes[0].Code {
		return words, "", nil
	}
	return "", "", problem.Invalid("value", "no coded answer that Vigil knows is among %.80v", codes)
}

func (q Quantity) unitFor(meaning terminology.Meaning) string {
	for _, form := range []string{q.Code, q.Unit} {
		if form != "" && meaning.UnitFor(form) != "" {
			return form
		}
	}
	return q.unit()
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
