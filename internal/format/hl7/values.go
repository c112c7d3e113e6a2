package hl7

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/format/terminology"
	"github.com/vigil-health/vigil/internal/problem"
)

// bulkTypes are the values of OBX-2 for waveforms, documents and pointers to them.
var bulkTypes = []string{"NA", "MA", "CD", "ED", "RP"}

var codedTypes = []string{"CE", "CWE", "CNE"}

// noReadingMark matches what devices send when they have nothing: dashes, -1, or a row of nines below zero.
var noReadingMark = regexp.MustCompile(`^(-+|-(1|99+)(\.0+)?)$`)

func hasValue(obx segment) bool {
	value := obx.at(5)
	return strings.Trim(value.text(), value.component+value.repeat) != "" && !noReadingMark.MatchString(value.short())
}

// rawReadingsOf names the row's measures even when it cannot read the value, for a withdrawal's sake.
func rawReadingsOf(obx segment, meaning terminology.Meaning) ([]clinical.RawReading, error) {
	rawReading := func(measure clinical.Measure, value string) clinical.RawReading {
		return clinical.RawReading{Measure: string(measure), Value: value, Unit: unitOf(obx.at(6), measure.Definition())}
	}
	value, err := valueOf(obx, meaning.Measure)
	absence := terminology.Absence(meaning.Measure, value)
	switch {
	case absence != "":
		return []clinical.RawReading{rawReading(meaning.Measure, string(absence))}, nil
	case meaning.Finding != "":
		return findingsOf(obx, meaning, value, rawReading), err
	case meaning.Implies != "":
		return []clinical.RawReading{rawReading(meaning.Measure, value), rawReading(meaning.Implies, string(clinical.No))}, err
	default:
		return []clinical.RawReading{rawReading(meaning.Measure, value)}, err
	}
}

// findingsOf reads a row whose code is itself the finding, unless its value denies it or states another.
func findingsOf(obx segment, meaning terminology.Meaning, value string, rawReading func(clinical.Measure, string) clinical.RawReading) []clinical.RawReading {
	if stated, _ := terminology.Lookup(codesIn(obx.at(5))...); stated.Finding != "" {
		return []clinical.RawReading{rawReading(meaning.Measure, string(stated.Finding))}
	}
	answer, _ := clinical.Normalize(rawReading(meaning.Measure, value))
	holds := (meaning.Finding == clinical.Yes) != (answer.Value.Code == clinical.No)
	rawReadings := []clinical.RawReading{rawReading(meaning.Measure, strconv.FormatBool(holds))}
	if _, err := clinical.ParseNumber(value); err == nil && meaning.Quantity != "" && obx.at(6).text() != "" {
		rawReadings = append(rawReadings, rawReading(meaning.Quantity, value))
	}
	return rawReadings
}

func valueOf(obx segment, measure clinical.Measure) (string, error) {
	value := obx.at(5)
	kind := strings.ToUpper(obx.at(2).text())
	if slices.ContainsFunc(value.repeats()[1:], func(other field) bool { return other.text() != "" }) {
		return "", problem.Invalid("OBX-5", "the row has several values")
	}
	value = value.piece(value.repeat, 1)
	if answer, found := terminology.Answer(measure, codesIn(value)...); found {
		return answer, nil
	}
	switch {
	case slices.Contains(codedTypes, kind):
		// A sender's own answer codes can mean anything, so its words count for more.
		return cmp.Or(value.part(2).short(), value.part(1).short()), nil
	case kind != "SN" && (kind != "" || !strings.Contains(value.raw, value.component)):
		return value.short(), nil
	case value.part(3).text() != "", value.part(4).text() != "":
		return "", problem.Invalid("OBX-5", "a range or a ratio is not a single value")
	default:
		return strings.TrimPrefix(value.part(1).short(), "=") + value.part(2).short(), nil
	}
}

// unitOf prefers the code to the text. A unit that it does not know is returned as it came, to be refused by name.
func unitOf(coded field, definition *clinical.Definition) string {
	code := coded.part(1).short()
	text := coded.part(2).short()
	system := terminology.NewCode(cmp.Or(coded.part(3).short(), "MDC"), code)
	if unit, known := terminology.Unit(system); known {
		return string(unit)
	}
	if system.System == terminology.UCUM && code != "" {
		return code
	}
	// The last is for 10^9/L from a sender that did not escape its ^.
	for _, written := range []string{code, coded.part(4).short(), text, code + "^" + text} {
		if _, err := definition.ParseUnit(written); written != "" && err == nil {
			return written
		}
	}
	return cmp.Or(code, text)
}
