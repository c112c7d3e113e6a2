package fhir

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/terminology"
)

// Result is an Observation in Vigil's terms.
type Result struct {
	Subject, Encounter Reference
	// Identifiers, like the resource's id, tie a correction to the result that it replaces.
	Identifiers []Identifier
	// Code is the first coding of what was observed.
	Code terminology.Code
	Version
	// Reports all pass clinical.Normalize. There are none if the status Withdraws.
	Reports []clinical.Report
}

var observationStatuses = []ObservationStatus{Registered, Preliminary, Final, Amended, Corrected, Cancelled, EnteredInError, Unknown}

// Result reads an Observation and its components. One that cannot be read is
// skipped and the rest are kept. If there are no reports, something is skipped.
func (d Decoder) Result(o *Observation) (Result, []Skip, error) {
	result := Result{Subject: o.Subject, Encounter: o.Encounter, Identifiers: Keys(o.Identifier), Version: o.version()}
	if codes := o.Code.Codes(); len(codes) > 0 {
		result.Code = codes[0]
	}
	switch {
	case !slices.Contains(observationStatuses, o.Status):
		return result, nil, problem.Invalid("status", "%.40q is not one of %v", o.Status, observationStatuses)
	case o.Status.Withdraws():
		return result, []Skip{{Reason: Retracted}}, nil
	}
	fromLaboratory := slices.ContainsFunc(o.Category, func(c CodeableConcept) bool { return c.has("laboratory") })
	var skipped []Skip
	for i, component := range append([]Component{o.Component}, o.Components...) {
		reports, skip := d.reports(&component, fromLaboratory)
		result.Reports = append(result.Reports, reports...)
		if isHeading := i == 0 && len(o.Components) > 0 && !component.hasValue(); skip != nil && !isHeading {
			skipped = append(skipped, *skip)
		}
	}
	if len(result.Reports) == 0 {
		return result, skipped, nil
	}
	// The time of issue is the last resort: the sample was taken no later.
	effective := cmp.Or(o.EffectiveDateTime, o.EffectiveInstant, o.EffectivePeriod.End, o.EffectivePeriod.Start, o.Issued)
	at, err := effective.start("effective")
	if effective == "" {
		err = problem.Invalid("effective", "a reading needs a time: give effectiveDateTime")
	}
	for i := range result.Reports {
		result.Reports[i].At, result.Reports[i].DayOnly = at, !effective.HasTime()
	}
	return result, skipped, err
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
			if measure, mapped := d.Mapped(code); mapped {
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

func (d Decoder) reports(c *Component, fromLaboratory bool) ([]clinical.Report, *Skip) {
	meaning, skip := d.meaning(c.Code, fromLaboratory)
	if skip != nil {
		return nil, skip
	}
	report := func(measure clinical.Measure, value, unit string) clinical.Report {
		return clinical.Report{Measure: string(measure), Value: value, Unit: unit}
	}
	var reports []clinical.Report
	switch {
	case !c.hasValue() && c.DataAbsentReason.has("asked-declined"):
		reports = append(reports, report(meaning.Measure, string(clinical.Refused), ""))
	case !c.hasValue() && (meaning.Finding == "" || len(c.DataAbsentReason.Coding) > 0):
		return nil, &Skip{Reason: NoValue, Detail: string(meaning.Measure)}
	case meaning.Finding != "":
		reports = append(reports, report(meaning.Measure, c.finding(meaning), ""))
		if meaning.Quantity != "" && c.ValueQuantity.Value != "" {
			reports = append(reports, report(meaning.Quantity, c.ValueQuantity.Comparator+string(c.ValueQuantity.Value), c.ValueQuantity.unit()))
		}
	default:
		value, unit, err := c.value(meaning.Measure)
		if err != nil {
			return nil, &Skip{Reason: Unreadable, Detail: fmt.Sprintf("%s: %v", meaning.Measure, err)}
		}
		reports = append(reports, report(meaning.Measure, value, unit))
		if meaning.Implies != "" {
			reports = append(reports, report(meaning.Implies, string(clinical.No), ""))
		}
	}
	for i, report := range reports {
		if _, err := clinical.Normalize(report); err != nil {
			return reports[:i], &Skip{Reason: Unreadable, Detail: fmt.Sprintf("%s: %v", report.Measure, err)}
		}
	}
	return reports, nil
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
