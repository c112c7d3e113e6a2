package hl7

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/format/notation"
	"github.com/vigil-health/vigil/internal/format/terminology"
	"github.com/vigil-health/vigil/internal/problem"
)

// bulkTypes are the values of OBX-2 for waveforms, documents and pointers to them.
var bulkTypes = []string{"NA", "MA", "CD", "ED", "RP"}

var codedTypes = []string{"CE", "CWE", "CNE"}

// noReadingMark matches what devices send when they have nothing: dashes, -1, or a row of nines below zero.
var noReadingMark = regexp.MustCompile(`^(-+|-(1|99+)(\.0+)?)$`)

// hasValue takes a device's mark for a number where the measure can have it, as -1 is a level of sedation or a base excess.
func hasValue(obx segment, measure clinical.Measure) bool {
	value := obx.at(5)
	isMark := noReadingMark.MatchString(value.short()) && !isInRange(obx, measure)
	return strings.Trim(value.text(), value.component+value.repeat) != "" && !isMark
}

// isInRange reports whether a row's value is a plausible one of its measure.
func isInRange(obx segment, measure clinical.Measure) bool {
	definition := clinical.InUse().Definition(measure)
	if definition == nil || !definition.Min.IsNegative() {
		return false
	}
	number, err := clinical.ParseNumber(obx.at(5).short())
	return err == nil && number.GreaterThanOrEqual(definition.Min)
}

func valueOf(obx segment, meaning terminology.Meaning) (notation.Value, error) {
	text, err := textOf(obx, meaning)
	if meaning.Finding != "" && terminology.Absence(meaning.Measure, text) == "" {
		return findingsOf(obx, meaning, text), err
	}
	if err != nil {
		return notation.Value{}, err
	}
	return new(notation.Numbers).Read(meaning, text, unitOf(obx.at(6), meaning))
}

// findingsOf reads a row whose code is itself the finding, unless its value denies it or states another.
func findingsOf(obx segment, meaning terminology.Meaning, text string) notation.Value {
	finding := clinical.RawReading{Measure: string(meaning.Measure), Value: text}
	if stated, _ := terminology.Lookup(codesIn(obx.at(5))...); stated.Finding != "" {
		finding.Value = string(stated.Finding)
		return notation.Value{Readings: []clinical.RawReading{finding}}
	}
	answer, _ := clinical.Normalize(finding)
	finding.Value = strconv.FormatBool((meaning.Finding == clinical.Yes) != (answer.Value.Code == clinical.No))
	value := notation.Value{Readings: []clinical.RawReading{finding}}
	if _, err := clinical.ParseNumber(text); err == nil && meaning.Quantity != "" && obx.at(6).text() != "" {
		unit := unitOf(obx.at(6), terminology.Meaning{Measure: meaning.Quantity})
		value.Readings = append(value.Readings, clinical.RawReading{Measure: string(meaning.Quantity), Value: text, Unit: unit})
	}
	return value
}

func textOf(obx segment, meaning terminology.Meaning) (string, error) {
	value := obx.at(5)
	kind := strings.ToUpper(obx.at(2).text())
	if slices.ContainsFunc(value.repeats()[1:], func(other field) bool { return other.text() != "" }) {
		return "", problem.Invalid("OBX-5", "the row has several values")
	}
	value = value.piece(value.repeat, 1)
	if code := value.part(1).short(); meaning.AnswerTo(code) != "" {
		return code, nil
	}
	if answer, found := terminology.Answer(meaning.Measure, codesIn(value)...); found {
		return answer, nil
	}
	switch {
	case slices.Contains(codedTypes, kind):
		// A sender's own answer codes can mean anything, so its words count for more.
		return cmp.Or(value.part(2).short(), value.part(1).short()), nil
	case kind != "SN" && kind != "" || !strings.Contains(value.raw, value.component):
		return value.short(), nil
	case value.part(3).text() != "/" && value.part(3).text()+value.part(4).text() != "":
		return "", problem.Invalid("OBX-5", "a range or a ratio is not a single value")
	default:
		return strings.TrimPrefix(value.part(1).short(), "=") + value.part(2).short() + value.part(3).short() + value.part(4).short(), nil
	}
}

// unitOf prefers the code to the text. A unit that it does not know is returned as it came, to be refused by name.
func unitOf(coded field, meaning terminology.Meaning) string {
	code := coded.part(1).short()
	text := coded.part(2).short()
	// The last is for 10^9/L from a sender that did not escape its ^.
	forms := func() []string { return []string{code, coded.part(4).short(), text, code + "^" + text} }
	if len(meaning.Units) > 0 {
		if own := slices.IndexFunc(forms(), func(form string) bool { return form != "" && meaning.UnitFor(form) != "" }); own >= 0 {
			return forms()[own]
		}
	}
	system := terminology.NewCode(cmp.Or(coded.part(3).short(), "MDC"), code)
	if unit, known := terminology.Unit(system); known {
		return string(unit)
	}
	if system.System == terminology.UCUM && code != "" {
		return code
	}
	for _, written := range forms() {
		if _, err := meaning.Measure.Definition().ParseUnit(written); written != "" && err == nil {
			return written
		}
	}
	return cmp.Or(code, text)
}
