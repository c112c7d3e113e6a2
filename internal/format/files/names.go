package files

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/format/notation"
	"github.com/vigil-health/vigil/internal/format/terminology"
)

// trim also drops the padding of fixed-width exports, and the byte-order marks of files that were joined.
func trim(cell string) string {
	return strings.TrimFunc(cell, func(r rune) bool { return unicode.IsSpace(r) || r == 0 || r == '\ufeff' || r == '\u200b' })
}

func isFilled(cell string) bool { return cell != "" }

const maxNameBytes = 100

// brackets matches a name with one or more brackets after it, and between splits what is in them.
var (
	brackets = regexp.MustCompile(`(?s)^([^(\[]+)(?:\((.*)[)\]]|\[(.*)[)\]])$`)
	between  = regexp.MustCompile(`[)\]] *[(\[]|[,;]`)
)

// parseLabel reads a measure's name, with or without a unit or a qualifier: "Pulse", "Temp (°C)", "creatinine_mg_dl", "BP standing".
// One of another specimen or purpose, such as "Glucose (CSF)", is no measure of Vigil's.
func parseLabel(label string) (terminology.Mapping, bool) {
	label = notation.Plain(label)
	if len(label) > maxNameBytes {
		return terminology.Mapping{}, false
	}
	if parts := brackets.FindStringSubmatch(label); parts != nil {
		if measure, known := measureNamed(strings.TrimSpace(parts[1])); known {
			return inBrackets(measure, parts[1], parts[2]+parts[3])
		}
	}
	for cut := len(label) - 1; cut > 0; cut-- {
		if !strings.ContainsRune(separators, rune(label[cut])) {
			continue
		}
		measure, known := measureNamed(label[:cut])
		if !known {
			continue
		}
		written := strings.TrimLeft(label[cut:], " _,-\n")
		for _, unit := range []string{written, strings.Trim(written, "()[]"), strings.ReplaceAll(written, "_", "/"), strings.Replace(written, "per_", "/", 1)} {
			// A bare 1 numbers a column far more often than it is the unit.
			if unit != "" && unit != "1" && isUnitOf(measure, unit) {
				return terminology.Mapping{Measure: measure, Unit: unit}, true
			}
		}
	}
	measure, known := measureNamed(label)
	return terminology.Mapping{Measure: measure}, known
}

const separators = " _,-/\n"

// measureNamed allows a qualifier before or after the name, if it leaves the value the patient's own: "Serum potassium".
func measureNamed(name string) (clinical.Measure, bool) {
	if measure := notation.MeasureNamed(name); measure != "" {
		return measure, true
	}
	for cut, char := range name {
		if !strings.ContainsRune(separators, char) {
			continue
		}
		for _, halves := range [][2]string{{name[:cut], name[cut:]}, {name[cut:], name[:cut]}} {
			measure := notation.MeasureNamed(halves[0])
			if measure != "" && qualifiesValue(measure, halves[1]) {
				return measure, true
			}
		}
	}
	return "", false
}

// notValues are words that make a column one about a measure, as in "BP arm", however harmless they are beside a value.
var notValues = []string{"specimen", "sample", "tube", "lab", "laboratory", "meter", "monitor", "line", "cuff", "arm", "scale", "bed", "catheter", "foley", "patient"}

func qualifiesValue(measure clinical.Measure, words string) bool {
	folded := notation.Fold(words)
	isAboutOxygen := measure == clinical.OnOxygen // "Oxygen level" is a saturation
	return len(folded) > 1 && !isAboutOxygen && !isShare(measure, words) && !slices.Contains(notValues, folded) && fitOf(measure, words) == terminology.Own
}

// isShare tells the neutrophils' percentage, which laboratories give under the same name, from their count.
func isShare(measure clinical.Measure, words string) bool {
	return measure == clinical.Neutrophils && strings.Contains(words, "%")
}

// saturationSetting says how an SpO2 was taken or is judged, and leaves it the patient's own.
var saturationSetting = regexp.MustCompile(`(?i)^(scale ?[12]|(on )?(room air|air|ra)|on (oxygen|o2))$`)

// inBrackets takes what is neither a unit nor a qualifier that it knows for a unit, so that the values are refused and say why.
func inBrackets(measure clinical.Measure, name, text string) (terminology.Mapping, bool) {
	mapping := terminology.Mapping{Measure: measure}
	for _, piece := range between.Split(text, -1) {
		piece = strings.TrimSpace(piece)
		fit := fitOf(measure, piece)
		completed := notation.MeasureNamed(name + piece)
		switch {
		case completed != "" && completed != measure && completed.Definition().Own, // "Glucose (CSF)"
			completed != "" && completed != measure && fit == terminology.Doubtful && !isUnitOf(measure, piece): // "GCS (motor)"
			measure = completed
			mapping.Measure = completed
			if isUnitOf(measure, piece) {
				mapping.Unit = piece
			}
		case isShare(measure, piece):
			return terminology.Mapping{}, false
		case notation.MeasureNamed(piece) == measure && !isUnitOf(measure, piece): // "Potassium (K+)"
		case measure == clinical.SpO2 && saturationSetting.MatchString(piece):
		case fit == terminology.Other:
			return terminology.Mapping{}, false
		case mapping.Unit != "" && !isUnitOf(measure, mapping.Unit): // it must not be hidden by a later unit
		case isUnitOf(measure, piece), fit == terminology.Doubtful:
			mapping.Unit = cmp.Or(piece, mapping.Unit)
		}
	}
	return mapping, true
}

func fitOf(measure clinical.Measure, qualifier string) terminology.Fit {
	return terminology.FitOf(terminology.Mapping{Measure: measure}.Meaning().Measure, qualifier)
}

// isUnitOf allows for a flow under the word "oxygen", which otherwise has a yes or a no.
func isUnitOf(measure clinical.Measure, unit string) bool {
	if measure == clinical.OnOxygen {
		measure = clinical.OxygenFlow
	}
	_, err := terminology.Mapping{Measure: measure}.Meaning().Measure.Definition().ParseUnit(unit)
	return err == nil
}
