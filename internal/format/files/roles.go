package files

import (
	"slices"
	"strings"

	"github.com/vigil-health/vigil/internal/format/notation"
)

// role is what a column says about the values in its row.
type role int

const (
	patientRole role = iota
	authorityRole
	visitRole
	birthDateRole
	ageRole
	pregnantRole
	gaveBirthRole
	revisedRole
	groupRole
	measureRole
	valueRole
	unitRole
	comparatorRole
	sourceRole
	flagRole
	specimenRole
	wardRole
	outcomeRole
	roleCount
)

// typedValueNames are for tables that put each value in the column for its type.
const typedValueNames = `valuenum valuenumeric numericvalue numericalvalue valueasnumber numericresult resultnumeric textvalue valuetext valueasstring textresult`

// roleNames are folded, best first: beside a column "MRN", a column "Patient" holds a name.
var roleNames = [roleCount][]string{
	patientRole: strings.Fields(`mrn patientmrn patmrnid mrnnumber medicalrecordnumber patientid patientnumber patientno hospitalnumber hospitalno
		nhsnumber nhsno subjectid personid patientidentifier patid patient subject pid`),
	authorityRole: {"authority"},
	visitRole:     strings.Fields(`visitnumber visitno encounternumber csn patenccsnid visitid visit encounterid encounter stayid hadmid`),
	birthDateRole: {"birthdate", "dateofbirth", "dob"},
	pregnantRole:  {"pregnant", "ispregnant", "pregnancy", "pregnancystatus"},
	gaveBirthRole: {"gavebirthat", "gavebirth", "deliveredat", "deliverydatetime"},
	// Beside an analyte, a test is the panel that was ordered.
	measureRole: strings.Fields(`measure parameter analyte component componentname observation observationname test testname variable vital vitalsign
		measurement label item code loinc loinccode type name`),
	valueRole:      strings.Fields(`value resultvalue observationvalue result reading ` + typedValueNames),
	unitRole:       {"unit", "units", "uom", "valueuom"},
	comparatorRole: {"comparator"},
	sourceRole:     {"source"},
	flagRole:       {"flag", "abnormalflag", "resultflag", "interpretation"},
	specimenRole: strings.Fields(`specimentype sampletype specimensource specimencategory specimenname labspecimencategory labspecimenname fluidtype
		spectypedesc spectype specimendescription sampledescription samplesource
		specimen sample fluid material`),
	// A department is as often the laboratory that reported a result.
	wardRole: strings.Fields(`ward wardname currentward nursingunit careunit hospitalunit`),
}

func (p *Profile) named(r role) Named {
	return [roleCount]Named{
		patientRole: {Column: p.Patient.Column}, visitRole: p.Visit, birthDateRole: p.BirthDate, ageRole: p.Age,
		pregnantRole: p.Pregnant, gaveBirthRole: p.GaveBirthAt, revisedRole: p.Revised,
		groupRole: p.Group, measureRole: p.Measure, valueRole: p.Value, unitRole: p.Unit, specimenRole: p.Specimen,
		wardRole: p.Ward, outcomeRole: {Column: p.Outcome.Column},
	}[r]
}

func (p *Profile) namesFor(r role) []string {
	switch named := p.named(r); {
	case r == wardRole && !p.Wards:
		return nil
	case r == patientRole && p.isOfOutcomes:
		return slices.Concat(named.folded(), roleNames[r], []string{"id", "file", "filename"})
	case r == visitRole && p.isOfOutcomes:
		return slices.Concat(named.folded(), roleNames[r])
	case named.Column != "":
		return named.folded()
	case r == patientRole && p.Patient.FromFileName:
		return nil
	default:
		return roleNames[r]
	}
}

// columnsNamed lists the columns of a folded header that have one of some names, in the order of the names.
func columnsNamed(header, names []string) (indices []int) {
	for _, name := range names {
		for i := range header {
			if header[i] == name {
				indices = append(indices, i)
			}
		}
	}
	return indices
}

func foldAll(names []string) []string {
	folded := make([]string, len(names))
	for i, name := range names {
		folded[i] = notation.Fold(name)
	}
	return folded
}
