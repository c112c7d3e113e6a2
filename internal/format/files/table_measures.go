package files

import (
	"errors"
	"fmt"
	"maps"
	"slices"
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
	status     status
}

// valuesOf also gives the row's outcome should it have no values. Those that are void take back what they repeat.
// Each call overwrites the last.
func (t *tableReader) valuesOf(r row) (values []value, otherwise Outcome) {
	otherwise = NoValue
	var voided []value
	cells := t.cellsOf(r)
	values = cells[:0] // each moves only toward the front
	for i := range cells {
		v := &cells[i]
		switch {
		case v.status.isVoid():
			voided = append(voided, *v)
		case !t.isMeasured(v):
		case v.label == "":
			otherwise = t.reject(errors.New("the row has a value and no measure"))
		case v.Measure == "", t.mayBeOfSkin(v), isShare(v.Measure, v.unit+v.cell):
			t.noteUnknown(v.label)
			otherwise = NotTracked
		default:
			if outcome := t.checkQualifiers(r, v); outcome != Taken {
				otherwise = outcome
				if outcome == NotTracked && v.status == corrected {
					v.status = disowned
					voided = append(voided, *v)
				}
				continue
			}
			values = append(values, *v)
		}
	}
	if len(voided) > 0 {
		t.takeBack(r, voided)
		otherwise = Withdrawn
	}
	return values, otherwise
}

// cellsOf gives the row's places for values, filled or not. Each call overwrites the last.
func (t *tableReader) cellsOf(r row) []value {
	t.cells = t.cells[:0]
	if t.isLong() {
		name := r.cell(t.columns[measureRole])
		if t.has(groupRole) {
			name = r.cell(t.columns[groupRole]) + "|" + name
		}
		mapping, _ := t.codes.of(name, t.profile)
		cell := t.valueCell(r)
		if cell != "" && !saysMissing(cell) {
			cell = t.field(r, comparatorRole) + cell
		}
		t.cells = append(t.cells, newValue(mapping, name, cell, r.cell(t.columns[unitRole])))
	}
	for i := range t.values {
		column := &t.values[i]
		t.cells = append(t.cells, newValue(column.Mapping, t.header[column.index], r.cell(column.index), r.cell(column.unitIndex)))
	}
	for i := range t.cells {
		t.setStatus(r, &t.cells[i])
	}
	return t.cells
}

// valueIndex finds the first of a long table's columns of values that the row fills. A bound in a later one says more than a bare number.
func (t *tableReader) valueIndex(r row) int {
	chosen := t.columns[valueRole]
	for _, index := range t.otherValues {
		other := r.filled(index)
		isBound := strings.HasPrefix(other, "<") || strings.HasPrefix(other, ">")
		if other != "" && (r.filled(chosen) == "" || isBound && !t.has(comparatorRole)) {
			chosen = index
		}
	}
	return chosen
}

func (t *tableReader) valueCell(r row) string { return r.cell(t.valueIndex(r)) }

// noteUnknown gathers the names in a listed table, most of whose rows are meant to be passed over.
func (t *tableReader) noteUnknown(name string) {
	const mostListed = 200
	if !t.profile.listsAllCodes() {
		t.noteUnmapped(name, "")
	} else if len(t.unlisted) < mostListed && !t.unlisted[name] {
		t.unlisted[fmt.Sprintf("%.100s", name)] = true
	}
}

func (t *tableReader) noteUnlisted() {
	if len(t.unlisted) > 0 {
		t.Notes.add(place{file: t.table.name}, "not among the profile's codes, and not taken: "+strings.Join(slices.Sorted(maps.Keys(t.unlisted)), ", "))
	}
}

// mayBeOfSkin judges a temperature under a standard code as a feed does.
func (t *tableReader) mayBeOfSkin(v *value) bool {
	if v.Measure != clinical.Temperature || !t.isLong() {
		return false
	}
	code, isStandard := terminology.StandardCode(v.label)
	if !isStandard {
		return false
	}
	observed := terminology.Observed{Codes: []terminology.Code{code}, Value: v.cell}
	return terminology.Interpret(observed, t.profile.mappingOf).Obstacle != ""
}

// newValue lets the row's unit outrank its label's. But a bracket in the label that is not understood stays, to be refused.
func newValue(mapping terminology.Mapping, label, cell, unit string) value {
	if saysMissing(unit) || unit != "" && mapping.Unit != "" && !isUnitOf(mapping.Measure, mapping.Unit) {
		unit = ""
	}
	return value{Meaning: mapping.Meaning(), label: label, cell: cell, unit: notation.Plain(unit)}
}

func (t *tableReader) isMeasured(v *value) bool {
	if !saysMissing(v.cell) {
		return v.cell != ""
	}
	definition := clinical.InUse().Definition(v.Measure)
	if definition != nil && definition.HasChoice(v.cell) || v.AnswerTo(v.cell) != "" {
		return true
	}
	t.note("a cell such as NaN, n/a or a dash is taken as not measured")
	return false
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
	if mapping, mapped := matchCode(p.Codes, code); mapped || p.listsAllCodes() {
		return mapping, mapped
	}
	standard, _ := terminology.StandardCode(code)
	if meaning, _ := terminology.Lookup(standard); meaning.Measure != "" && meaning.Finding == "" {
		return terminology.Mapping{Measure: meaning.Measure}, true
	}
	whole, hasOne := terminology.PanelOf(standard).Whole()
	switch {
	case whole.IsPair:
		return terminology.Mapping{Measure: terminology.BloodPressure}, true
	case hasOne:
		return terminology.Mapping{Measure: whole.Measure}, true
	default:
		return parseLabel(code)
	}
}

func (p *Profile) listsAllCodes() bool { return p.isListed && len(p.Codes) > 0 }

// matchCode finds the longest of the codes that end in a star and start as this one does.
func matchCode(codes map[string]terminology.Mapping, code string) (mapping terminology.Mapping, found bool) {
	longest := 0
	for listed, meaning := range codes {
		start, isOpen := strings.CutSuffix(listed, "*")
		if isOpen && len(start) > longest && len(start) <= len(code) && strings.EqualFold(start, code[:len(start)]) {
			mapping = meaning
			longest = len(start)
		}
	}
	return mapping, longest > 0
}
