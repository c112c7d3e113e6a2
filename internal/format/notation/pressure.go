package notation

import (
	"regexp"
	"slices"
	"strings"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/format/terminology"
	"github.com/vigil-health/vigil/internal/problem"
)

var (
	pressurePair = regexp.MustCompile(`(?i)^([<>]?=? ?\d[\d.,]*(?: ?mmhg| ?kpa| ?[hl*!]+)?) *(?:/|\\|over) *(.*)$`)
	meanPressure = regexp.MustCompile(`(?i)[(\[] *(?:m|map|mean)?[ :=]*(\d[\d.,]*) *[)\]]|[ ,](?:map|mean)[ :=]*(\d[\d.,]*)`)

	// withoutDiastolic is what stands under a systolic pressure that was taken by touch or by Doppler.
	withoutDiastolic = []string{"", "p", "palp", "palpation", "palpated", "d", "dop", "doppler"}
)

// pressure reads one pressure, or both and perhaps the mean: "118/76 (90)".
func (n *Numbers) pressure(meaning terminology.Meaning, text, unit string) (Value, error) {
	pair := pressurePair.FindStringSubmatch(text)
	if pair == nil && meaning.IsPair {
		return Value{}, problem.Invalid("value", "the blood pressure %.40q is not in the form 120/80", text)
	}
	if pair == nil {
		return n.quantity(meaning.Measure, text, unit)
	}
	lower := pair[2]
	mean := meanPressure.FindStringSubmatch(lower)
	if mean != nil {
		lower = strings.TrimSpace(strings.Replace(lower, mean[0], " ", 1))
	}
	diastolic, err := n.diastolic(lower, unit)
	if err != nil {
		return Value{}, err
	}
	if stated := diastolic.Readings[0].Unit; stated != "" {
		unit = stated
	}
	value, err := n.quantity(clinical.SystolicBP, pair[1], unit)
	if err != nil {
		return Value{}, err
	}
	unit = value.Readings[0].Unit
	diastolic.Readings[0].Unit = unit
	value.Readings = append(value.Readings, diastolic.Readings...)
	if mean == nil {
		return value, nil
	}
	middle, err := n.quantity(clinical.MAP, mean[1]+mean[2], unit)
	value.Readings = append(value.Readings, middle.Readings...)
	return value, err
}

func (n *Numbers) diastolic(text, unit string) (Value, error) {
	if slices.Contains(withoutDiastolic, Fold(text)) || terminology.Absence(clinical.DiastolicBP, text) != "" {
		return single(clinical.DiastolicBP, string(clinical.NotMeasurable), ""), nil
	}
	return n.quantity(clinical.DiastolicBP, text, unit)
}

// ReadPanel gives what a panel that came without its parts says of them: that all are absent, or a value such as 120/80.
// It gives no readings, and no error, if the panel says nothing, as a mere heading does.
func ReadPanel(panel terminology.Panel, absence clinical.Code, text, unit string) (Value, error) {
	if absence != "" {
		return Absent(panel, absence), nil
	}
	whole, hasOne := panel.Whole()
	if text == "" || !hasOne {
		return Value{}, nil
	}
	return new(Numbers).Read(whole, text, unit)
}
