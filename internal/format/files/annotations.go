package files

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/format/notation"
	"github.com/vigil-health/vigil/internal/format/terminology"
)

// aspect is what an annotation says of a value.
type aspect int

const (
	statusAspect aspect = iota
	// errorAspect is true, or has a reason or a time, if the value is void.
	errorAspect
	validAspect
	// mannerAspect is a site, a method or a subject.
	mannerAspect
	// kindAspect may hold anything, and counts only if it names another subject or purpose.
	kindAspect
	// otherAspect is true if the value is what its header says, such as fetal.
	otherAspect
)

// aspectWords name a column alone, or after the name of a measure or a word for a row: "Pulse status", "is_deleted".
var aspectWords = func() map[string]aspect {
	aspects := map[string]aspect{}
	for found, words := range map[aspect]string{
		statusAspect: `status state statuscode statuscd statusname statusdescription`,
		errorAspect: `error errored inerror enteredinerror chartedinerror markedinerror erroneous deleted delete deletion void voided cancelled canceled
			retracted withdrawn invalid invalidated removed rejected struckout artefact artifact`,
		validAspect:  `valid validity`,
		mannerAspect: `site sitename bodysite meassitename method route position posture qualifier modifier focus`,
		kindAspect:   `type kind category class context purpose subject source device description`,
		otherAspect:  `fetal foetal fetus setting alarmlimit`,
	} {
		for word := range strings.FieldsSeq(words) {
			aspects[word] = found
		}
	}
	return aspects
}()

var (
	rowWords = append(strings.Fields(`is was result observation obs obx record row entry value reading measurement test lab chart charting
		verification validation data event`), "")
	// Words such as "flag" may follow the aspect's, as in "deleted_at" and "error_yn".
	flagEndings = append(strings.Fields(`flag ind indicator yn at on date time datetime dttm reason`), "")
)

// annotation is a column that can keep a row's values, or those of some measures, off the chart.
type annotation struct {
	index  int
	aspect aspect
	// measures is nil if it is about the whole row.
	measures []clinical.Measure
}

func (a *annotation) isAbout(measure clinical.Measure) bool {
	return a.measures == nil || slices.Contains(a.measures, measure)
}

func (l *layout) findAnnotations(profile *Profile) (found []annotation) {
	taken := l.used()
	named := map[int]aspect{}
	inProfile := []Named{statusAspect: profile.Status.Named, errorAspect: profile.Error, validAspect: profile.Valid, mannerAspect: profile.Qualifier}
	for kind, column := range inProfile {
		for _, index := range columnsNamed(l.names, column.folded()) {
			named[index] = aspect(kind)
		}
	}
	stems := l.measureStems()
	for i, name := range l.names {
		kind, isNamed := named[i]
		switch {
		case isNamed:
			found = append(found, annotation{index: i, aspect: kind})
		case name == "name", len(name) > maxNameBytes: // a name may be the patient's
		case slices.Contains(l.candidates[measureRole], i), name == "source", name == "subject":
			found = append(found, annotation{index: i, aspect: kindAspect})
		case !taken[i]:
			if column, isOne := parseAnnotation(name, stems); isOne {
				column.index = i
				found = append(found, column)
			}
		}
	}
	return found
}

// measureStems has the measures of a wide table's columns, by their headers.
func (l *layout) measureStems() map[string]clinical.Measure {
	stems := map[string]clinical.Measure{}
	for _, column := range l.values {
		stems[l.names[column.index]] = column.Measure
	}
	return stems
}

func parseAnnotation(name string, stems map[string]clinical.Measure) (annotation, bool) {
	for _, ending := range flagEndings {
		rest, found := strings.CutSuffix(name, ending)
		for cut := 0; found && cut < len(rest); cut++ {
			kind, isAspect := aspectWords[rest[cut:]]
			if !isAspect || ending != "" && kind != errorAspect && !slices.Contains([]string{"flag", "ind", "indicator", "yn"}, ending) {
				continue
			}
			stem := rest[:cut]
			if slices.Contains(rowWords, stem) {
				return annotation{aspect: kind}, true
			}
			// "FiO2 setting" is another value, and says nothing of this one.
			if measure := cmp.Or(stems[stem], notation.MeasureNamed(stem)); measure != "" && kind != otherAspect {
				return annotation{aspect: kind, measures: measuresUnder(measure)}, true
			}
		}
	}
	return annotation{}, false
}

func measuresUnder(name clinical.Measure) []clinical.Measure {
	if name == terminology.BloodPressure {
		return notation.Reach(clinical.SystolicBP)
	}
	return []clinical.Measure{name}
}

// atHome says, in a column of a table, where the patient is.
var atHome = regexp.MustCompile(`(?i)\bhome\b`)

// checkQualifiers gives Taken unless another column keeps the value off the chart. The profile may map the label with the qualifier.
func (t *tableReader) checkQualifiers(r row, v *value) Outcome {
	switch fit, qualifier := t.qualify(r, v); fit {
	case terminology.Own:
		return Taken
	case terminology.Other:
		t.note(fmt.Sprintf("%s marked %.40q is of another specimen, subject or purpose, and is not taken", v.Measure, qualifier))
		return NotTracked
	default:
		code := qualified(v.label, qualifier)
		return t.reject(fmt.Errorf("the specimen %.40q is not understood. If it is blood, list %q under a profile's codes", qualifier, code))
	}
}

func qualified(label, qualifier string) string {
	return fmt.Sprintf("%.100s (%.60s)", label, qualifier)
}

// qualify also gives the words that do not fit.
func (t *tableReader) qualify(r row, v *value) (terminology.Fit, string) {
	fit, qualifier := t.fitOfSpecimen(r, v.Measure)
	for i := range t.annotations {
		if words := t.otherPurpose(r, &t.annotations[i], v.Measure); words != "" && fit != terminology.Other {
			fit = terminology.Other
			qualifier = words
		}
	}
	if fit == terminology.Own {
		return fit, ""
	}
	if mapping, isMapped := lookUp(t.profile.Codes, qualified(v.label, qualifier)); isMapped {
		v.Meaning = mapping.Meaning()
		return terminology.Own, ""
	}
	return fit, qualifier
}

func (t *tableReader) fitOfSpecimen(r row, measure clinical.Measure) (terminology.Fit, string) {
	var specimen terminology.Specimen
	for _, index := range t.candidates[specimenRole] {
		cell := r.filled(index)
		if cell == "" {
			continue
		}
		isBare := slices.Contains([]string{"specimen", "sample", "fluid", "material"}, t.names[index]) && t.profile.Specimen.Column == ""
		if isBare && hasDigit(cell) && terminology.NewSpecimen(cell).Fit(measure) == terminology.Doubtful {
			t.doubt(index, "a cell of %s such as %.40q is taken for a number, and not for a kind of specimen", cell)
			continue
		}
		specimen = append(specimen, cell)
	}
	if len(specimen) == 0 {
		return terminology.Own, ""
	}
	return specimen.Fit(measure), specimen[0]
}

// otherPurpose gives the words in which a column says that a value is not the patient's own, if it does.
func (t *tableReader) otherPurpose(r row, column *annotation, measure clinical.Measure) string {
	cell := r.filled(column.index)
	isChosen := column.index == t.columns[measureRole] || column.index == t.columns[patientRole]
	if cell == "" || column.aspect < mannerAspect || isChosen || !column.isAbout(measure) {
		return ""
	}
	if answer, isAnswer := yesOrNo(cell); isAnswer && column.aspect == otherAspect {
		if answer {
			return t.header[column.index]
		}
		return ""
	}
	fit := terminology.FitOf(measure, cell)
	if fit == terminology.Other && terminology.NamesAnother(measure, atHome.ReplaceAllString(cell, " ")) {
		return cell
	}
	if fit != terminology.Own && column.aspect != kindAspect {
		t.doubt(column.index, "a cell of %s such as %.40q is not understood, and its values are taken as the patient's own", cell)
	}
	return ""
}

// doubt notes only the first of a column's cells, since each may differ.
func (t *tableReader) doubt(index int, format, cell string) {
	if !t.doubted[index] {
		t.doubted[index] = true
		t.note(fmt.Sprintf(format, t.quoted([]int{index}), cell))
	}
}
