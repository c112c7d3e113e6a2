package hl7

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/vigil-health/vigil/internal/clinical"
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
	// RawReading passes clinical.Normalize, unless the result is Withdrawn.
	clinical.RawReading
	Version versions.Version
	Segment int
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

// order is the OBR segment that rows belong to.
type order struct {
	number    string
	collected rowTime
	issued    time.Time
	// noVitals marks waveforms and alarms, whose rows quote values that are no observations.
	noVitals    bool
	hasSpecimen bool
	// inSpecimen marks the rows after SPM, which describe the sample and not the patient.
	inSpecimen bool
	// rows are a device's, by OBX-4, which passes a row's time and mode to those beneath it.
	rows map[string]row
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

// waveformsAndAlarms are values of OBR-4 in IHE PCD.
var waveformsAndAlarms = []string{"69121", "69122", "196616", "WAVEFORM", "CONTINUOUS WAVEFORM", "BOUNDED WAVEFORM"}

// orderNumber prefers the filler's number to the placer's, in ORC or OBR.
func orderNumber(s segment) string { return cmp.Or(s.at(3).part(1).short(), s.at(2).part(1).short()) }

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

func (r *reader) readOrder(obr segment) {
	var common string
	if r.order.rows == nil {
		common = r.order.number // from an ORC that no OBR has used
	}
	r.order = order{
		number: cmp.Or(orderNumber(obr), common), collected: r.rowTime("OBR-7", obr.at(7)), issued: r.rowTime("OBR-22", obr.at(22)).Time.Time,
		noVitals:    slices.Contains(waveformsAndAlarms, strings.ToUpper(obr.at(4).part(1).short())),
		hasSpecimen: obr.at(15).text() != "", rows: map[string]row{},
	}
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
	meaning, known := r.meaning(codes)
	_, isMapped := r.mapped(codes)

	sent := r.quote(obx, codes, at)
	sent.Source = r.sourceOf(letter, meaning.Measure)
	if meaning.Measure != "" {
		sent.Measures = []clinical.Measure{meaning.Measure}
	}
	panel := terminology.PanelOf(codes...)
	status, carries := stages[letter]
	if letter == "X" && r.XWithdraws && (meaning.Measure != "" || hasValue(obx)) {
		status = versions.Withdrawn
		carries = true
	}
	var absence clinical.Code
	if letter == "X" && !r.XWithdraws {
		absence = absenceIn(obx, sent, meaning.Measure)
	}
	sent.Stage = cmp.Or(status, versions.Final)
	isEmpty := status != versions.Withdrawn && meaning.Finding == "" && !hasValue(obx)
	unreadable := func(detail string) { r.leave(sent, terminology.Unreadable, Skip{Reason: Unreadable, Detail: detail}) }

	isHeading := known && !isMapped && meaning.Measure == ""
	isDemonstration := inherited.demo || hasFlag(obx, "TEST")

	switch {
	case isHeading && panel != nil && !r.order.noVitals && !isDemonstration:
		if !r.readPanel(obx, sent, letter, panel) {
			r.skip(NoReading, obx.at(3).part(1).short())
		}
	case r.order.noVitals, isHeading, r.order.inSpecimen && !known:
		r.skip(NoReading, obx.at(3).part(1).short())
	case isDemonstration:
		r.skip(Demonstrated, string(meaning.Measure))
	case isMapped && meaning.Measure == "", slices.Contains(bulkTypes, obx.at(2).text()):
		r.leave(sent, terminology.Ignored, Skip{Reason: NoReading, Detail: obx.at(3).part(1).short()})
	case absence != "":
		r.addResults(sent, []clinical.RawReading{{Measure: string(meaning.Measure), Value: string(absence)}})
	case !carries && !slices.Contains(statusesWithoutReading, letter):
		unreadable(fmt.Sprintf("OBX-11: %.10q is not a result status", letter))
	case carries && isEmpty && sent.Critical && sent.Source != clinical.Monitor:
		unreadable("OBX-5: the result has a flag and no value")
	case !carries, isEmpty, status != versions.Withdrawn && meaning.Finding == "" && hasFlag(obx, "INV"):
		r.skip(NoValue, cmp.Or(string(meaning.Measure), obx.at(3).part(1).short()))
	case len(codes) == 0:
		unreadable("OBX-3: the result has no code")
	case !known:
		r.leave(sent, terminology.Unmapped, Skip{Reason: UnmappedCode, Detail: codes[0].String(), Code: codes[0], Label: obx.at(3).part(2).short()})
	default:
		rawReadings, err := rawReadingsOf(obx, meaning)
		if err != nil && status != versions.Withdrawn {
			unreadable(fmt.Sprintf("%s: %v", meaning.Measure, err))
			return
		}
		r.addResults(sent, rawReadings)
	}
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

func (r *reader) mapped(codes []terminology.Code) (clinical.Measure, bool) {
	for i := 0; r.Mapped != nil && i < len(codes); i++ {
		if measure, mapped := r.Mapped(codes[i]); mapped {
			return measure, true
		}
	}
	return "", false
}

func (r *reader) meaning(codes []terminology.Code) (terminology.Meaning, bool) {
	if measure, mapped := r.mapped(codes); mapped {
		return terminology.Meaning{Measure: measure}, true
	}
	if r.hasSpecimen || r.order.hasSpecimen {
		codes = slices.DeleteFunc(slices.Clone(codes), terminology.IsBloodGasSaturation)
	}
	return terminology.Lookup(codes...)
}

func (r *reader) timeOfResult(at rowTime) rowTime {
	if !at.given() {
		at = r.order.collected
	}
	// An ADT message repeats old values, so its own time says nothing of theirs.
	if !at.given() && r.Event == Observations {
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
		sent.Partial = fault != nil && len(sent.Readings) > 0
	}
	if fault != nil {
		r.leave(sent, terminology.Unreadable, Skip{Reason: Unreadable, Detail: fmt.Sprintf("%s: %v", rawReadings[0].Measure, fault)})
		return
	}
	patient.Rows = append(patient.Rows, sent)
}

// newResult takes the row's ordinal among those that nothing else tells apart.
func (r *reader) newResult(row Row, raw clinical.RawReading, ordinal int) Result {
	return Result{
		RawReading: raw, Version: row.versionOf(clinical.Measure(raw.Measure)), Segment: row.Position, Ordered: row.Ordered,
		Series:        fmt.Sprintf("%s\x00%d\x00%s", row.Series, ordinal, raw.Measure),
		UncertainTime: row.when.Uncertain, Local: row.when.Placed && r.zone == r.Zone,
	}
}
