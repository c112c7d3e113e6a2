package files

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/format/notation"
	"github.com/vigil-health/vigil/internal/format/terminology"
	"github.com/vigil-health/vigil/internal/problem"
)

// entry is whose a row's values are, and when they were taken.
type entry struct {
	subject   Subject
	birthDate *time.Time
	when      moment
	// timeFault says why the time cannot be read.
	timeFault error
	source    clinical.Source
}

func (t *tableReader) entryOf(r row) (entry, error) {
	subject, err := t.subjectOf(r)
	if err != nil {
		return entry{}, err
	}
	e := entry{subject: subject, source: t.sourceOf(r)}
	e.when, e.timeFault = t.timeOf(r)
	e.birthDate, err = t.birthDateOf(r)
	if err != nil && e.timeFault == nil {
		return entry{}, err
	}
	if err != nil {
		e.birthDate = nil // the row is refused for its time
	}
	return e, nil
}

// quote starts a row with the table's own words for one of its values.
func (t *tableReader) quote(r row, e entry, v value) terminology.Row {
	quoted := terminology.Row{
		Label: v.label, Value: v.cell, Unit: cmp.Or(v.unit, v.Unit), Flag: t.field(r, flagRole),
		Time: t.clocks[t.clockFor(r)].written(r), Source: e.source, DayOnly: e.when.dayOnly,
	}
	quoted.Critical = terminology.IsCriticalFlag(quoted.Flag)
	if e.timeFault == nil {
		quoted.At = e.when.at
	}
	quoted.Measures = v.Measures()
	if v.Measure == "" {
		quoted.Code = terminology.Code{Code: v.label}
	}
	return quoted
}

func (t *tableReader) read(v value) (notation.Value, error) {
	read, err := t.numbers.Read(v.Meaning, v.cell, v.unit)
	if isAmbiguous(err) {
		return read, fmt.Errorf("%s: %w: give --decimal=%s or --decimal=%s", v.Measure, err, notation.DecimalPoint, notation.DecimalComma)
	}
	if err != nil {
		return read, explain(v.Measure, v.unit, err)
	}
	return read, nil
}

// takeValue gives the number of readings that it took from a cell, and the fault that stopped it.
func (t *tableReader) takeValue(r row, e entry, v value) (int, error) {
	read, fault := t.read(v)
	rawReadings := read.Readings
	taken := 0
	for i := range rawReadings {
		raw := &rawReadings[i]
		raw.At = e.when.at
		if v.status != corrected { // which is no second reading
			raw.At = t.instant(e.when, e.subject, raw.Measure)
		}
		raw.DayOnly = e.when.dayOnly
		raw.Source = e.source
		fault = t.take(e.subject, e.birthDate, *raw)
		if fault != nil {
			break
		}
		t.recordVersion(t.latest.patient, r, v)
		taken++
	}
	if fault == nil && !t.profile.Live {
		return taken, nil
	}
	quoted := t.quote(r, e, v)
	quoted.NoteFlag(read.Flag)
	quoted.Readings = t.readable(rawReadings)
	if fault != nil {
		quoted.Obstruct(fault.Error())
		quoted.Partial = taken > 0
	}
	// History that only lacks a flag will be imported again, and stand-ins would stay on its chart.
	isValueFault := len(rawReadings) == 0 || len(quoted.Readings) < len(rawReadings)
	if isValueFault && (t.profile.Live || !t.needsFlag(fault, rawReadings)) {
		terminology.AddStandIns([]*terminology.Row{&quoted})
	}
	if _, err := t.checkSubject(e.subject); err == nil {
		t.takeRow(e.subject, e.birthDate, quoted)
	}
	return taken, fault
}

func isAmbiguous(err error) bool {
	_, found := errors.AsType[notation.Ambiguous](err)
	return found
}

// needsFlag reports whether --unit or --decimal would settle a fault.
func (t *tableReader) needsFlag(fault error, rawReadings []clinical.RawReading) bool {
	if isAmbiguous(fault) {
		return true
	}
	for _, raw := range rawReadings {
		completed := t.complete(raw)
		_, err := clinical.Normalize(completed)
		if refusal, ok := errors.AsType[*problem.Error](err); ok && refusal.Field == "unit" && completed.Unit == "" {
			return true
		}
	}
	return false
}

// readable gives the readings before the first that cannot be read.
func (t *tableReader) readable(rawReadings []clinical.RawReading) []clinical.RawReading {
	for i, raw := range rawReadings {
		if _, err := clinical.Normalize(t.complete(raw)); err != nil {
			return rawReadings[:i]
		}
	}
	return rawReadings
}

// holdUntimed passes on the values of a row whose time cannot be read, since they may page all the same.
func (t *tableReader) holdUntimed(r row, e entry, values []value) {
	for _, v := range values {
		quoted := t.quote(r, e, v)
		quoted.Obstruct(e.timeFault.Error())
		if read, err := t.read(v); err == nil {
			quoted.NoteFlag(read.Flag)
			quoted.Readings = t.readable(read.Readings)
		}
		t.takeRow(e.subject, e.birthDate, quoted)
	}
}

// holdUntracked passes on a long table's row that names no measure that Vigil knows, if it is flagged critical.
func (t *tableReader) holdUntracked(r row) {
	if !t.profile.Live || !terminology.IsCriticalFlag(t.field(r, flagRole)) {
		return
	}
	e, err := t.entryOf(r)
	if err != nil {
		t.reject(err)
		return
	}
	v := value{unit: t.field(r, unitRole), label: t.field(r, measureRole), cell: t.field(r, comparatorRole) + r.filled(t.valueIndex(r))}
	quoted := t.quote(r, e, v)
	switch {
	case v.label == "":
		quoted.Obstruct("the row has no measure")
	case v.cell == "":
		quoted.Obstruct("the result has a flag and no value")
	default:
		quoted.Obstacle = terminology.Unmapped
	}
	t.takeRow(e.subject, e.birthDate, quoted)
}
