package files

import (
	"fmt"
	"slices"
	"strings"

	"github.com/vigil-health/vigil/internal/format/notation"
	"github.com/vigil-health/vigil/internal/format/terminology"
)

const absent = -1

// valueColumn is a wide table's column of one measure.
type valueColumn struct {
	terminology.Mapping
	index, unitIndex int
}

// layout is what a header says. A long table has a measure and a value in each row, and a wide one has values.
type layout struct {
	header []string
	// names is the header, folded, and blank where the profile ignores a column.
	names []string
	// candidates has the columns that could fill each role, best first, and columns the one that does.
	candidates  [roleCount][]int
	columns     [roleCount]int
	timeColumns []timeColumn
	values      []valueColumn
	annotations []annotation
}

func (l *layout) has(r role) bool { return l.columns[r] != absent }

func (l *layout) isLong() bool { return l.has(measureRole) && l.has(valueRole) }

func (l *layout) setCandidates(r role, indices []int) {
	l.candidates[r] = indices
	l.columns[r] = absent
	if len(indices) > 0 {
		l.columns[r] = indices[0]
	}
}

func parseHeader(header []string, profile *Profile) *layout {
	l := &layout{header: header, names: foldAll(header)}
	for _, index := range columnsNamed(l.names, foldAll(profile.Ignore)) {
		l.names[index] = ""
	}
	for r := range roleCount {
		l.setCandidates(r, columnsNamed(l.names, profile.namesFor(r)))
	}
	l.timeColumns = findTimeColumns(l.names, profile)
	switch {
	case profile.isOfOutcomes:
		l.findOutcomeColumns(profile)
	case !l.isLong():
		l.findValues(profile)
	}
	l.annotations = l.findAnnotations(profile)
	return l
}

// findValues reads the header as a wide table's.
func (l *layout) findValues(profile *Profile) {
	for _, r := range []role{groupRole, measureRole, valueRole, unitRole, comparatorRole, flagRole} {
		l.setCandidates(r, nil)
	}
	// In a long table an id is the row's own.
	if !l.has(patientRole) && profile.Patient.Column == "" && !profile.Patient.FromFileName && profile.Patient.MRN == "" {
		l.setCandidates(patientRole, columnsNamed(l.names, []string{"id"}))
	}
	for i, cell := range l.header {
		isIgnored := l.names[i] == "" && notation.Fold(cell) != ""
		if isIgnored || slices.Contains(l.columns[:], i) {
			continue
		}
		if meaning, known := profile.meaningOfColumn(cell); known {
			l.values = append(l.values, valueColumn{Mapping: meaning, index: i, unitIndex: unitColumnOf(i, meaning, l.names)})
		}
		if meaning, known := lookUp(profile.Also, cell); known {
			l.values = append(l.values, valueColumn{Mapping: meaning, index: i, unitIndex: absent})
		}
	}
	// "pH units" holds values, unless it stands beside "pH".
	givesUnits := map[int]bool{}
	for _, column := range l.values {
		givesUnits[column.unitIndex] = true
	}
	l.values = slices.DeleteFunc(l.values, func(column valueColumn) bool { return givesUnits[column.index] })
}

// unitColumnOf finds a column such as "Temp unit", or a plain "Unit" just after the values. Anywhere else, that is a ward.
func unitColumnOf(index int, meaning terminology.Mapping, names []string) int {
	for i, name := range names {
		if i == index {
			continue
		}
		for _, suffix := range roleNames[unitRole] {
			stem, found := strings.CutSuffix(name, suffix)
			if found && stem != "" && (stem == names[index] || notation.MeasureNamed(stem) == meaning.Measure) ||
				found && stem == "" && i == index+1 && meaning.Unit == "" {
				return i
			}
		}
	}
	return absent
}

func (p *Profile) meaningOfColumn(header string) (terminology.Mapping, bool) {
	if len(p.Columns) == 0 {
		return parseLabel(header)
	}
	return lookUp(p.Columns, header)
}

// lookUp forgives letter case, but not punctuation, which can be all that tells two codes apart.
func lookUp(meanings map[string]terminology.Mapping, name string) (terminology.Mapping, bool) {
	if meaning, listed := meanings[name]; listed {
		return meaning, true
	}
	for listed, meaning := range meanings {
		if strings.EqualFold(listed, name) {
			return meaning, true
		}
	}
	return terminology.Mapping{}, false
}

// used marks the columns that hold values, or are known to say something of them.
func (l *layout) used() map[int]bool {
	used := map[int]bool{}
	for r := range roleCount {
		for _, index := range l.candidates[r] {
			used[index] = true
		}
	}
	for _, column := range l.timeColumns {
		used[column.index] = true
	}
	for _, column := range l.values {
		used[column.index] = true
		used[column.unitIndex] = true
	}
	for _, column := range l.annotations {
		used[column.index] = used[column.index] || column.aspect != kindAspect
	}
	return used
}

// quoted lists some of the headers.
func (l *layout) quoted(indices []int) string {
	const most = 40
	var names []string
	for _, index := range indices[:min(len(indices), most)] {
		names = append(names, fmt.Sprintf("%.40q", l.header[index]))
	}
	if len(indices) > most {
		names = append(names, fmt.Sprintf("and %d more", len(indices)-most))
	}
	return strings.Join(names, ", ")
}
