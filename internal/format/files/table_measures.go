package files

import (
	"errors"
	"fmt"
	"strings"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/format/notation"
	"github.com/vigil-health/vigil/internal/format/terminology"
)

// value is a filled cell and what it measures.
type value struct {
	terminology.Meaning
	// label is the table's name for the measure.
	label      string
	cell, unit string
}

// valuesOf also gives the row's outcome should it have no values.
func (t *tableReader) valuesOf(r row) (values []value, otherwise Outcome) {
	if t.isLong() {
		return t.valueOfLongRow(r)
	}
	otherwise = NoValue
	for _, column := range t.values {
		if !t.isMeasured(r.cell(column.index), column.Mapping) {
			continue
		}
		v := newValue(column.Mapping, t.header[column.index], r.cell(column.index), r.cell(column.unitIndex))
		if outcome := t.checkSpecimen(r, &v); outcome != Taken {
			otherwise = outcome
			continue
		}
		values = append(values, v)
	}
	return values, otherwise
}

func (t *tableReader) valueOfLongRow(r row) (values []value, otherwise Outcome) {
	name := r.cell(t.columns[measureRole])
	cell := r.cell(t.columns[valueRole])
	mapping, known := t.codes.of(name, t.profile)
	switch {
	case !t.isMeasured(cell, mapping):
		return nil, NoValue
	case name == "":
		return nil, t.reject(errors.New("the row has a value and no measure"))
	case !known:
		t.noteUnmapped(name, "")
		return nil, NotTracked
	}
	v := newValue(mapping, name, t.field(r, comparatorRole)+cell, r.cell(t.columns[unitRole]))
	if outcome := t.checkSpecimen(r, &v); outcome != Taken {
		return nil, outcome
	}
	return []value{v}, NoValue
}

// newValue lets the row's unit outrank its label's. But a bracket in the label that is not understood stays, to be refused.
func newValue(mapping terminology.Mapping, label, cell, unit string) value {
	if saysMissing(unit) || unit != "" && mapping.Unit != "" && !isUnitOf(mapping.Measure, mapping.Unit) {
		unit = ""
	}
	return value{Meaning: mapping.Meaning(), label: label, cell: cell, unit: notation.Plain(unit)}
}

func (t *tableReader) isMeasured(cell string, mapping terminology.Mapping) bool {
	if !saysMissing(cell) {
		return cell != ""
	}
	isGrade := mapping.Measure == clinical.RespiratoryDistress && notation.Fold(cell) == string(clinical.NoDistress)
	if isGrade || mapping.Meaning().AnswerTo(cell) != "" {
		return true
	}
	t.note("a cell such as NaN, n/a or a dash is taken as not measured")
	return false
}

// checkSpecimen gives Taken unless the row's specimen keeps the value off the chart. The profile may map the label with its specimen.
func (t *tableReader) checkSpecimen(r row, v *value) Outcome {
	specimen := t.field(r, specimenRole)
	if specimen == "" {
		return Taken
	}
	switch terminology.NewSpecimen(specimen).Fit(v.Measure) {
	case terminology.Own:
		return Taken
	case terminology.Other:
		t.note(fmt.Sprintf("%s in %.40q is of another specimen, and is not taken", v.Measure, specimen))
		return NotTracked
	default:
		qualified := fmt.Sprintf("%.100s (%.60s)", v.label, specimen)
		mapping, isMapped := lookUp(t.profile.Codes, qualified)
		if !isMapped {
			return t.reject(fmt.Errorf("the specimen %.40q is not understood. If it is blood, list %q under a profile's codes", specimen, qualified))
		}
		v.Meaning = mapping.Meaning()
		return Taken
	}
}

type codeMeaning struct {
	terminology.Mapping
	known bool
}

// codeMeanings remembers what a long table's names for its measures mean.
type codeMeanings map[string]codeMeaning

func (m codeMeanings) of(code string, profile *Profile) (terminology.Mapping, bool) {
	const mostRemembered = 10_000
	found, remembered := m[code]
	if !remembered {
		found.Mapping, found.known = profile.meaningOfCode(code)
	}
	if !remembered && len(m) < mostRemembered && len(code) <= maxNameBytes {
		m[strings.Clone(code)] = found
	}
	return found.Mapping, found.known
}

func (p *Profile) meaningOfCode(code string) (terminology.Mapping, bool) {
	if mapping, mapped := lookUp(p.Codes, code); mapped {
		return mapping, true
	}
	loinc := terminology.NewCode("LOINC", code)
	if meaning, _ := terminology.Lookup(loinc); meaning.Measure != "" && meaning.Finding == "" {
		return terminology.Mapping{Measure: meaning.Measure}, true
	}
	whole, hasOne := terminology.PanelOf(loinc).Whole()
	switch {
	case whole.IsPair:
		return terminology.Mapping{Measure: terminology.BloodPressure}, true
	case hasOne:
		return terminology.Mapping{Measure: whole.Measure}, true
	default:
		return parseLabel(code)
	}
}
