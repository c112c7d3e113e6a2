package hl7

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/format/notation"
	"github.com/vigil-health/vigil/internal/format/terminology"
	"github.com/vigil-health/vigil/internal/format/versions"
	"github.com/vigil-health/vigil/internal/problem"
)

// stages gives no entry to the values of OBX-11 that carry no reading.
var stages = map[string]versions.Stage{
	"P": versions.Preliminary, "R": versions.Preliminary, "S": versions.Preliminary,
	"": versions.Final, "F": versions.Final, "U": versions.Final, "V": versions.Final, "B": versions.Final,
	"C": versions.Corrected, "A": versions.Corrected,
	"W": versions.Withdrawn, "D": versions.Withdrawn,
}

var statusesWithoutReading = []string{"X", "I", "N", "O"}

// Result is one version of one reading.
type Result struct {
	// RawReading passes clinical.Normalize, unless the result Retracts.
	clinical.RawReading
	// Retracts says that this version has no value for the measure.
	Retracts bool
	Version  versions.Version
	Segment  int
	// Series is the same for every version of the result: the order, OBX-3 and OBX-4.
	// A monitor uses one series for reading after reading.
	Series string
	// Ordered says that there was an order number.
	Ordered bool
	// UncertainTime says that At fell in an hour that the clocks repeated or skipped.
	UncertainTime bool
	// Local says that At was placed by the sender's zone, as the message gave no offset.
	Local bool
}

type rowTime struct {
	Time
	written string
	err     error
}

func (t rowTime) given() bool { return !t.IsZero() || t.err != nil }

type row struct {
	at   rowTime
	demo bool
}

// occurrence counts rows that nothing but their position tells apart, such as the pressures of two arms.
type occurrence struct {
	patient int
	series  string
	at      int64
	status  versions.Stage
}

func (r *reader) rowTime(name string, f field) (at rowTime) {
	written := f.part(1).short()
	if written == "" {
		return rowTime{}
	}
	if written == r.lastTime.written && r.lastTime.err == nil {
		return r.lastTime
	}
	at.Time, at.err = r.read(name, f)
	at.written = written
	r.lastTime = at
	return at
}

func hasFlag(obx segment, wanted ...string) bool {
	return slices.ContainsFunc(obx.at(8).repeats(), func(flag field) bool { return slices.Contains(wanted, strings.ToUpper(flag.part(1).text())) })
}

// inherit fills in a device's row from the rows above it: 1.0.1.2 is beneath 1.0.1, and both are beneath 1 or 1.0.0.0.
func (o *order) inherit(path string, own row) row {
	if o.rows == nil {
		return own
	}
	for strings.HasSuffix(path, ".0") {
		path = strings.TrimSuffix(path, ".0")
	}
	if path != "" {
		o.rows[path] = own
	}
	for end := strings.LastIndexByte(path, '.'); end > 0; end = strings.LastIndexByte(path[:end], '.') {
		parent := o.rows[path[:end]]
		own.demo = own.demo || parent.demo
		if !own.at.given() {
			own.at = parent.at
		}
	}
	return own
}

func (r *reader) readObservation(obx segment) {
	letter := strings.ToUpper(obx.at(11).part(1).short())
	inherited := r.order.inherit(obx.at(4).short(), row{at: r.rowTime("OBX-14", obx.at(14)), demo: hasFlag(obx, "DEMO")})
	at := r.timeOfResult(inherited.at)
	codes := codesIn(obx.at(3))
	sent := r.quote(obx, codes, at)
	sense := terminology.Interpret(r.observed(obx, codes, sent), r.Mapped)
	meaning := sense.Meaning
	r.order.hasResults = r.order.hasResults || !r.order.inSpecimen

	sent.Code = sense.Code
	sent.Source = r.sourceOf(letter, meaning.Measure)
	sent.Measures = meaning.Measures()
	panel := terminology.PanelOf(codes...)
	status, carries := stages[letter]
	if letter == "X" && r.XWithdraws && (meaning.Measure != "" || hasValue(obx, meaning.Measure)) {
		status = versions.Withdrawn
		carries = true
	}
	var absence clinical.Code
	if letter == "X" && !r.XWithdraws {
		absence = absenceIn(obx, sent, meaning.Measure)
	}
	sent.Stage = cmp.Or(status, versions.Final)
	isEmpty := status != versions.Withdrawn && meaning.Finding == "" && !hasValue(obx, meaning.Measure)
	unreadable := func(detail string) { r.leave(sent, terminology.Unreadable, Skip{Reason: Unreadable, Detail: detail}) }

	isHeading := sense.IsHeading()
	isUnmapped := sense.Obstacle == terminology.Unmapped
	isDemonstration := inherited.demo || hasFlag(obx, "TEST")
	if sense.Disowned.Measure != "" && sent.Stage >= versions.Corrected && at.err == nil && !isDemonstration {
		r.disown(obx, sent, sense.Disowned)
	}

	switch {
	case isHeading && panel != nil && !r.order.noVitals && !isDemonstration:
		if !r.readPanel(obx, sent, letter, panel) {
			r.skip(NoReading, obx.at(3).part(1).short())
		}
	case r.order.noVitals, isHeading, r.order.inSpecimen && isUnmapped && sense.Likely.Measure == "":
		r.skip(NoReading, obx.at(3).part(1).short())
	case isDemonstration:
		r.skip(Demonstrated, string(meaning.Measure))
	case sense.Aside != "":
		r.leave(sent, terminology.Ignored, Skip{Reason: NotOwn, Detail: sent.Label + ", " + sense.Aside})
	case sense.Obstacle == terminology.Ignored, slices.Contains(bulkTypes, obx.at(2).text()):
		r.leave(sent, terminology.Ignored, Skip{Reason: NoReading, Detail: obx.at(3).part(1).short()})
	case absence != "":
		r.addResults(sent, notation.Absent(sent.Measures, absence).Readings)
	case !carries && !slices.Contains(statusesWithoutReading, letter):
		unreadable(fmt.Sprintf("OBX-11: %.10q is not a result status", letter))
	case carries && isEmpty && sent.Critical && sent.Source != clinical.Monitor:
		unreadable("OBX-5: the result has a flag and no value")
	case !carries, isEmpty, status != versions.Withdrawn && meaning.Finding == "" && hasFlag(obx, "INV"):
		r.skip(NoValue, cmp.Or(string(meaning.Measure), obx.at(3).part(1).short()))
	case len(codes) == 0:
		unreadable("OBX-3: the result has no code")
	case isUnmapped:
		r.leaveUnmapped(obx, sent, sense)
	default:
		r.readValue(obx, sent, meaning)
	}
}

func (r *reader) observed(obx segment, codes []terminology.Code, sent Row) terminology.Observed {
	observed := terminology.Observed{
		Codes: codes, Label: sent.Label, Value: sent.Value,
		Specimens: r.order.specimens, SpecimenWords: r.order.site, FromLaboratory: r.hasSpecimen || len(r.order.specimens) > 0,
	}
	for _, methodOrSite := range []field{obx.at(17), obx.at(20)} {
		if methodOrSite.raw != "" {
			observed.Manner = append(observed.Manner, cmp.Or(methodOrSite.part(2).short(), methodOrSite.part(1).short()))
		}
	}
	return observed
}

func (r *reader) leaveUnmapped(obx segment, sent Row, sense terminology.Sense) {
	if sense.Likely.Measure != "" {
		likely, _ := valueOf(obx, sense.Likely) // one that cannot be read has no readings
		sent.Readings, _ = notation.Checked(likely.Readings)
	}
	r.leave(sent, terminology.Unmapped, Skip{Reason: UnmappedCode, Detail: sense.Code.String(), Code: sense.Code, Label: obx.at(3).part(2).short()})
}

func (r *reader) disown(obx segment, sent Row, meaning terminology.Meaning) {
	value, _ := valueOf(obx, meaning) // one that cannot be read has no readings
	patient := r.patient()
	for _, raw := range value.Readings {
		raw.At = sent.At
		patient.Disowned = append(patient.Disowned, r.newResult(sent, raw, 1))
	}
}

func (r *reader) readValue(obx segment, sent Row, meaning terminology.Meaning) {
	if sent.Stage == versions.Withdrawn {
		r.addResults(sent, notation.Absent(sent.Measures, clinical.NotMeasurable).Readings) // a withdrawal needs only the measures
		return
	}
	value, err := valueOf(obx, meaning)
	if err != nil {
		r.leave(sent, terminology.Unreadable, Skip{Reason: Unreadable, Detail: fmt.Sprintf("%s: %v", meaning.Measure, err)})
		return
	}
	sent.NoteFlag(value.Flag)
	r.addResults(sent, value.Readings)
}

// sourceOf reads OBX-11: every status but R says that the value has been verified.
func (r *reader) sourceOf(letter string, measure clinical.Measure) clinical.Source {
	switch {
	case r.Monitor, letter == "R":
		return clinical.Monitor
	case measure != "" && measure.Definition().Lab:
		return clinical.Laboratory
	default:
		return clinical.Manual
	}
}

// codesIn gives the codes of a coded field, and never its text.
func codesIn(coded field) (codes []terminology.Code) {
	for _, first := range []int{1, 4, 10} {
		if code := coded.part(first).short(); code != "" {
			codes = append(codes, terminology.NewCode(coded.part(first+2).short(), code))
		}
	}
	return codes
}

func (r *reader) timeOfResult(at rowTime) rowTime {
	if !at.given() {
		at = r.order.takenAt()
	}
	// An ADT message repeats old values, so its own time says nothing of theirs.
	if !at.given() && r.Event.HasResults() {
		at.Time = r.Sent
		at.written = r.msh.at(7).part(1).short()
	}
	switch {
	case at.err != nil:
	case at.Before(clinical.Beginning):
		at.err = problem.Invalid("OBX-14", "a reading needs a time, in %d or later", clinical.Beginning.Year())
	case at.DayOnly:
		at.Time.Time = at.Date()
	}
	return at
}

// addResults takes a row's readings, up to the first that cannot be read.
func (r *reader) addResults(sent Row, rawReadings []clinical.RawReading) {
	var fault error
	for _, raw := range rawReadings {
		raw.At = sent.At
		raw.DayOnly = sent.DayOnly
		raw.Source = sent.Source
		if _, err := clinical.Normalize(raw); err != nil && sent.Stage != versions.Withdrawn {
			fault = err
			break
		}
		sent.Readings = append(sent.Readings, raw)
	}
	patient := r.patient()
	if sent.when.err != nil {
		fault = sent.when.err
	} else {
		place := occurrence{len(r.Patients), sent.Series, sent.At.UnixMicro(), sent.Stage}
		r.repeated[place]++
		for _, raw := range sent.Readings {
			patient.Results = append(patient.Results, r.newResult(sent, raw, r.repeated[place]))
		}
		if fault == nil {
			r.retractOthers(sent, r.repeated[place])
		}
		sent.Partial = fault != nil && len(sent.Readings) > 0
	}
	if fault != nil {
		r.leave(sent, terminology.Unreadable, Skip{Reason: Unreadable, Detail: fmt.Sprintf("%s: %v", rawReadings[0].Measure, fault)})
		return
	}
	patient.Rows = append(patient.Rows, sent)
}

// retractOthers takes back what an earlier version may have said and this one does not, as when "RA" corrects "2L NC".
func (r *reader) retractOthers(sent Row, ordinal int) {
	if sent.Stage < versions.Corrected {
		return
	}
	patient := r.patient()
	whole := sent.Measures[0]
	if slices.Contains(sent.Measures, clinical.GCSTotal) {
		whole = clinical.GCSTotal
	}
	for _, measure := range notation.Reach(whole) {
		isGiven := slices.ContainsFunc(sent.Readings, func(raw clinical.RawReading) bool { return raw.Measure == string(measure) })
		if !isGiven {
			result := r.newResult(sent, clinical.RawReading{Measure: string(measure), At: sent.At, DayOnly: sent.DayOnly, Source: sent.Source}, ordinal)
			result.Retracts = true
			patient.Results = append(patient.Results, result)
		}
	}
}

// newResult takes the row's ordinal among those that nothing else tells apart.
func (r *reader) newResult(row Row, raw clinical.RawReading, ordinal int) Result {
	return Result{
		RawReading: raw, Version: row.versionOf(clinical.Measure(raw.Measure)), Segment: row.Position, Ordered: row.Ordered,
		Retracts:      row.Stage == versions.Withdrawn,
		Series:        fmt.Sprintf("%s\x00%d\x00%s", row.Series, ordinal, raw.Measure),
		UncertainTime: row.when.Uncertain, Local: row.when.Placed && r.zone == r.Zone,
	}
}
