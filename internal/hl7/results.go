package hl7

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/terminology"
)

// Status is how far a result has come. The values are stored, and rise in the order in which one replaces another.
type Status int

// The statuses.
const (
	Preliminary Status = 1
	Final       Status = 2
	Corrected   Status = 3
	Withdrawn   Status = 4
)

// statuses gives no entry to the values of OBX-11 that carry no reading.
var statuses = map[string]Status{
	"P": Preliminary, "R": Preliminary, "S": Preliminary, "": Final, "F": Final, "U": Final, "V": Final, "B": Final,
	"C": Corrected, "A": Corrected, "W": Withdrawn, "D": Withdrawn,
}

var statusesWithoutReading = []string{"X", "I", "N", "O"}

// Result is one version of one reading.
type Result struct {
	// Report passes clinical.Normalize, unless the result is Withdrawn.
	clinical.Report
	Status  Status
	Segment int
	// Series is the same for every version of the result: the order, OBX-3 and OBX-4.
	// A monitor uses one series for reading after reading.
	Series string
	// Ordered says that there was an order number.
	Ordered bool
	// Collected is OBR-7 and Issued is OBR-22; either may be zero.
	Collected, Issued time.Time
	// UncertainTime says that At fell in an hour that the clocks repeated or skipped.
	UncertainTime bool
	// Local says that At was placed by the sender's zone, as the message gave no offset.
	Local bool
}

// Precedes reports whether the result is known to be older than another version, so that a resent original cannot undo its correction.
func (r Result) Precedes(status Status, issued time.Time) bool {
	if !r.Issued.IsZero() && !issued.IsZero() && !r.Issued.Equal(issued) {
		return r.Issued.Before(issued)
	}
	return r.Status < status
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
	err error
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
	status  Status
}

// waveformsAndAlarms are values of OBR-4 in IHE PCD.
var waveformsAndAlarms = []string{"69121", "69122", "196616", "WAVEFORM", "CONTINUOUS WAVEFORM", "BOUNDED WAVEFORM"}

// orderNumber prefers the filler's number to the placer's, in ORC or OBR.
func orderNumber(s segment) string { return cmp.Or(s.at(3).part(1).short(), s.at(2).part(1).short()) }

func (r *reader) rowTime(name string, f field) (at rowTime) {
	at.Time, at.err = r.read(name, f)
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
		if own.demo = own.demo || parent.demo; !own.at.given() {
			own.at = parent.at
		}
	}
	return own
}

func (r *reader) readObservation(obx segment) {
	path, letter := obx.at(4).short(), strings.ToUpper(obx.at(11).part(1).short())
	row := r.order.inherit(path, row{at: r.rowTime("OBX-14", obx.at(14)), demo: hasFlag(obx, "DEMO")})
	codes := codesIn(obx.at(3))
	meaning, known := r.meaning(codes)
	status, carries := statuses[letter]
	if letter == "X" && r.XWithdraws && (meaning.Measure != "" || hasValue(obx)) {
		status, carries = Withdrawn, true
	}
	switch {
	case r.order.noVitals, known && meaning.Measure == "", slices.Contains(bulkTypes, obx.at(2).text()), r.order.inSpecimen && !known:
		r.skip(NoReading, obx.at(3).part(1).short())
	case row.demo, hasFlag(obx, "TEST"):
		r.skip(Demonstrated, string(meaning.Measure))
	case !carries && !slices.Contains(statusesWithoutReading, letter):
		r.skip(Unreadable, fmt.Sprintf("OBX-11: %.10q is not a result status", letter))
	case !carries, status != Withdrawn && meaning.Finding == "" && (!hasValue(obx) || hasFlag(obx, "INV")):
		r.skip(NoValue, cmp.Or(string(meaning.Measure), obx.at(3).part(1).short()))
	case len(codes) == 0:
		r.skip(Unreadable, "OBX-3: the result has no code")
	case !known:
		r.Skipped = append(r.Skipped, Skip{
			Segment: r.number, Reason: UnmappedCode, Detail: codes[0].String(), Code: codes[0], Label: obx.at(3).part(2).short(),
		})
	default:
		result := Result{Status: status, Series: strings.Join([]string{r.order.number, codes[0].String(), path}, "\x00")}
		if r.Monitor || letter == "R" {
			result.Source = clinical.Monitor
		}
		if err := r.addResults(result, obx, meaning, row.at); err != nil {
			r.skip(Unreadable, fmt.Sprintf("%s: %v", meaning.Measure, err))
		}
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

func (r *reader) meaning(codes []terminology.Code) (terminology.Meaning, bool) {
	for i := 0; r.Mapped != nil && i < len(codes); i++ {
		if measure, mapped := r.Mapped(codes[i]); mapped {
			return terminology.Meaning{Measure: measure}, true
		}
	}
	if r.hasSpecimen || r.order.hasSpecimen {
		codes = slices.DeleteFunc(slices.Clone(codes), terminology.IsBloodGasSaturation)
	}
	return terminology.Lookup(codes...)
}

func (r *reader) addResults(result Result, obx segment, meaning terminology.Meaning, at rowTime) error {
	if !at.given() {
		at = r.order.collected
	}
	// An ADT message repeats old values, so its own time says nothing of theirs.
	if !at.given() && r.Event == Observations {
		at.Time = r.Sent
	}
	switch {
	case at.err != nil:
		return at.err
	case at.Before(clinical.Beginning):
		return problem.Invalid("OBX-14", "a reading needs a time, in %d or later", clinical.Beginning.Year())
	case at.DayOnly:
		at.Time.Time = at.Date()
	}
	reports, err := reportsOf(obx, meaning)
	if err != nil && result.Status != Withdrawn {
		return err
	}
	place := occurrence{len(r.Patients), result.Series, at.UnixMicro(), result.Status}
	r.repeated[place]++
	result.Segment, result.Ordered, result.UncertainTime = r.number, r.order.number != "", at.Uncertain
	result.Local = at.Placed && r.zone == r.Zone
	result.Collected, result.Issued = r.order.collected.Time.Time, r.order.issued
	for _, report := range reports {
		report.At, report.DayOnly, report.Source = at.Time.Time, at.DayOnly, result.Source
		if _, err := clinical.Normalize(report); err != nil && result.Status != Withdrawn {
			return err
		}
		result.Report, result.Series = report, fmt.Sprintf("%s\x00%d\x00%s", place.series, r.repeated[place], report.Measure)
		r.patient().Results = append(r.patient().Results, result)
	}
	return nil
}
