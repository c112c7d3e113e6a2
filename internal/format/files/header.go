package files

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/vigil-health/vigil/internal/format/notation"
	"github.com/vigil-health/vigil/internal/format/terminology"
)

// role is what a column says about the values in its row.
type role int

const (
	patientRole role = iota
	authorityRole
	visitRole
	birthDateRole
	pregnantRole
	gaveBirthRole
	timeRole
	dateRole
	measureRole
	valueRole
	unitRole
	comparatorRole
	sourceRole
	flagRole
	statusRole
	specimenRole
	roleCount
)

// roleNames are folded, best first: beside a column "MRN", a column "Patient" holds a name.
var roleNames = [roleCount][]string{
	patientRole: {
		"mrn", "patientmrn", "medicalrecordnumber", "patientid", "patientnumber", "patientno", "hospitalnumber", "hospitalno", "nhsnumber",
		"subjectid", "personid", "patient", "subject", "pid",
	},
	authorityRole: {"authority"},
	visitRole:     {"visit", "visitnumber", "visitid", "encounter", "encounterid", "stayid", "hadmid"},
	birthDateRole: {"birthdate", "dateofbirth", "dob"},
	pregnantRole:  {"pregnant", "ispregnant", "pregnancy", "pregnancystatus"},
	gaveBirthRole: {"gavebirthat", "gavebirth", "deliveredat", "deliverydatetime"},
	timeRole: {
		"effectiveat", "effectivedatetime", "datetime", "dateandtime", "timestamp", "time", "charttime", "observedat", "observationtime", "obstime",
		"takenat", "timetaken", "measuredat", "collectedat", "collected", "collectiontime", "recordedat", "taken", "when",
	},
	dateRole: {"date", "observationdate", "obsdate", "chartdate", "collectiondate", "datetaken"},
	measureRole: {
		"measure", "parameter", "observation", "test", "testname", "analyte", "variable", "vital", "vitalsign",
		"measurement", "label", "item", "code", "loinc", "type", "name",
	},
	valueRole:      {"value", "result", "reading", "valuenum", "resultvalue"},
	unitRole:       {"unit", "units", "uom", "valueuom"},
	comparatorRole: {"comparator"},
	sourceRole:     {"source"},
	flagRole:       {"flag", "abnormalflag", "resultflag", "interpretation"},
	statusRole:     {"status", "resultstatus"},
	specimenRole:   {"specimentype", "sampletype", "specimensource", "specimencategory", "labspecimencategory", "labspecimenname", "specimen", "fluid", "material"},
}

func (p *Profile) namesFor(r role) []string {
	chosen := map[role]string{
		patientRole: p.Patient.Column, visitRole: p.Visit.Column, birthDateRole: p.BirthDate.Column, timeRole: p.Time.Column,
		dateRole: p.Date.Column, measureRole: p.Measure.Column, valueRole: p.Value.Column, unitRole: p.Unit.Column,
		pregnantRole: p.Pregnant.Column, gaveBirthRole: p.GaveBirthAt.Column,
	}[r]
	switch {
	case chosen != "":
		return []string{notation.Fold(chosen)}
	case r == patientRole && p.Patient.FromFileName:
		return nil
	default:
		return roleNames[r]
	}
}

const absent = -1

// valueColumn is a wide table's column of one measure.
type valueColumn struct {
	terminology.Mapping
	index, unitIndex int
}

// layout is what a header says. A long table has a measure and a value in each row, and a wide one has values.
type layout struct {
	header  []string
	columns [roleCount]int
	values  []valueColumn
	// inUTC is set by a header such as "Time (UTC)".
	inUTC bool
}

func (l *layout) has(r role) bool { return l.columns[r] != absent }

func (l *layout) isLong() bool { return l.has(measureRole) && l.has(valueRole) }

func parseHeader(header []string, profile *Profile) *layout {
	l := &layout{header: header}
	names := make([]string, len(header))
	for i, cell := range header {
		names[i] = notation.Fold(cell)
		if name, found := strings.CutSuffix(names[i], "utc"); found && slices.Contains(roleNames[timeRole], name) && profile.Time.Column == "" {
			names[i] = name
			l.inUTC = true
		}
	}
	for r := range roleCount {
		l.columns[r] = absent
		for _, name := range profile.namesFor(r) {
			l.columns[r] = slices.Index(names, name)
			if l.has(r) {
				break
			}
		}
	}
	l.inUTC = l.inUTC && l.has(timeRole) && strings.HasSuffix(notation.Fold(header[l.columns[timeRole]]), "utc")
	if l.isLong() {
		return l
	}
	for _, r := range []role{measureRole, valueRole, unitRole, comparatorRole, flagRole} {
		l.columns[r] = absent
	}
	// In a long table an id is the row's own.
	if !l.has(patientRole) && profile.Patient.Column == "" && !profile.Patient.FromFileName && profile.Patient.MRN == "" {
		l.columns[patientRole] = slices.Index(names, "id")
	}
	for i, cell := range header {
		if meaning, known := profile.meaningOfColumn(cell); known && !slices.Contains(l.columns[:], i) {
			l.values = append(l.values, valueColumn{Mapping: meaning, index: i, unitIndex: unitColumnOf(i, meaning, names)})
		}
	}
	return l
}

// unitColumnOf finds a column such as "Temp unit", or a plain "Unit" just after the values. Anywhere else, that is a ward.
func unitColumnOf(index int, meaning terminology.Mapping, names []string) int {
	for i, name := range names {
		for _, suffix := range roleNames[unitRole] {
			stem, found := strings.CutSuffix(name, suffix)
			if found && stem != "" && (stem == names[index] || measuresByName[stem] == meaning.Measure) ||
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

// unused lists the columns that are neither values nor about them.
func (l *layout) unused() (indices []int) {
	for i := range l.header {
		if !slices.Contains(l.columns[:], i) && !slices.ContainsFunc(l.values, func(v valueColumn) bool { return v.index == i || v.unitIndex == i }) {
			indices = append(indices, i)
		}
	}
	return indices
}

// headerWithin is how many rows, blank ones apart, are searched for the header.
const headerWithin = 50

// completeHeader is the rank of a header that has all that a table needs.
const completeHeader = 4

// maxColumns keeps the search for a header quick.
const maxColumns = 2000

var errNoHeader = errors.New("no header names a time and either measures, or a measure and a value; a --profile can name other columns")

// candidate is the row most like a header, and what it lacks to be one.
type candidate struct {
	*layout
	index, rank int
	lack        error
}

func findHeader(rows []row, profile *Profile) candidate {
	best := candidate{lack: errNoHeader}
	for i, r := range rows[:min(len(rows), headerWithin)] {
		if len(r.cells) > maxColumns {
			return candidate{rank: 1, lack: fmt.Errorf("line %d is over the limit of %d columns", r.line, maxColumns)}
		}
		l := parseHeader(r.cells, profile)
		hasPatient := l.has(patientRole) || profile.Patient.FromFileName || profile.Patient.MRN != ""
		hasTime := l.has(timeRole) || l.has(dateRole)
		hasValues := l.isLong() || len(l.values) > 0
		found := candidate{layout: l, index: i}
		switch {
		case hasPatient && hasTime && hasValues:
			found.rank = completeHeader
			if missing := profile.missingFrom(l); missing != "" {
				found.lack = fmt.Errorf("the header on line %d lacks the profile's column %q", r.line, missing)
			}
			return found
		case hasTime && hasValues:
			found.rank = 3
			found.lack = fmt.Errorf("the header on line %d has no patient column: add one, name it in a --profile, or give --patient", r.line)
		case l.has(patientRole) && hasValues:
			found.rank = 2
			found.lack = fmt.Errorf("the header on line %d has no time column: add one, or name it in a --profile", r.line)
		case l.has(patientRole) && hasTime:
			found.rank = 1
			found.lack = fmt.Errorf("%w (line %d has %.200q)", errNoHeader, r.line, strings.Join(r.cells, ", "))
		}
		if found.rank > best.rank {
			best = found
		}
	}
	return best
}

func (p *Profile) missingFrom(l *layout) string {
	for r, column := range map[role]string{patientRole: p.Patient.Column, timeRole: p.Time.Column, dateRole: p.Date.Column} {
		if column != "" && !l.has(r) {
			return column
		}
	}
	return ""
}
