package files

import (
	"hash/crc32"
	"slices"
	"strconv"
	"time"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/format/notation"
	"github.com/vigil-health/vigil/internal/format/terminology"
)

// rowVersions is what tables say of a patient's readings besides their values. It waits until every table is read,
// since a row may void or correct one in another file. Meanwhile a void value is packed among the readings.
type rowVersions struct {
	// marks are in the order of the readings. One that has none is final.
	marks []versionMark
	// withdrawn says how many held rows and stand-ins the patient had when a value was last taken back.
	withdrawn map[withdrawal]withdrawnAt
}

type versionMark struct {
	// end is the offset of the end of the packed reading.
	end      int
	row      uint32
	revision int32
	// series keeps apart the readings of one measure and time that are no versions of each other.
	series uint32
	status status
}

// withdrawal has no cell if it is of any value.
type withdrawal struct {
	terminology.Occasion
	cell string
}

type withdrawnAt struct{ held, standIns int }

// recordVersion marks the reading that was last added to a patient.
func (t *tableReader) recordVersion(patient *Patient, r row, v value) {
	mark := versionMark{end: len(patient.readings.bytes), row: t.rows, status: v.status}
	if t.has(revisedRole) {
		revision, _ := strconv.ParseFloat(t.field(r, revisedRole), 64) // a row without one was never revised
		mark.revision = int32(revision)
	}
	if t.has(revisedRole) || v.Measure.AddsUp() {
		mark.series = t.seriesOf(r, v)
	}
	if mark.status == final && mark.series == 0 {
		return
	}
	if patient.versions == nil {
		patient.versions = &rowVersions{}
	}
	patient.versions.marks = append(patient.versions.marks, mark)
}

// seriesOf tells one route of urine from another.
func (t *tableReader) seriesOf(r row, v value) uint32 {
	words := v.label
	for i := range t.annotations {
		if column := &t.annotations[i]; column.aspect == mannerAspect && column.isAbout(v.Measure) {
			words += r.filled(column.index)
		}
	}
	return crc32.ChecksumIEEE([]byte(notation.Fold(words)))
}

// takeBack records a row's void values. What cannot be read in it is no fault, since it cannot have been taken either.
func (t *tableReader) takeBack(r row, cells []value) {
	const longestValue = 64
	t.note("a value that is void is not taken")
	subject, err := t.subjectOf(r)
	if err != nil {
		return
	}
	when, err := t.timeOf(r)
	if err != nil {
		return
	}
	patient, err := t.identify(subject, nil)
	if err != nil {
		return
	}
	at := t.profile.shift(when.at)
	isBlank := func(v value) bool { return v.cell == "" || saysMissing(v.cell) }
	hasValue := slices.ContainsFunc(cells, func(v value) bool { return !isBlank(v) })
	for _, v := range cells {
		if v.Measure == "" || v.status == notDone || len(v.cell) > longestValue || isBlank(v) && (hasValue || v.status != inError) {
			continue
		}
		if fit, _ := t.qualify(r, &v); fit != terminology.Own && v.status != disowned {
			continue
		}
		read, _ := t.read(v)
		if isBlank(v) {
			v.cell = ""
			read = notation.Absent(reachOf(v), "")
		}
		t.withdrawHeld(patient, at, v)
		for _, raw := range read.Readings {
			patient.readings.add(clinical.RawReading{Measure: raw.Measure, Value: raw.Value, At: at}, t.list)
			t.count++
			t.recordVersion(patient, r, v)
		}
	}
}

// reachOf lists what a value of this column has surely given, if there was one.
func reachOf(v value) []clinical.Measure {
	if v.IsPair || v.Measure == clinical.OnOxygen {
		return notation.Reach(v.Measure)
	}
	return []clinical.Measure{v.Measure}
}

// supersedeHeld keeps a row that has been corrected from paging.
func (t *tableReader) supersedeHeld(e entry, values []value) {
	for _, v := range values {
		if v.status != corrected {
			continue
		}
		if patient, err := t.identify(e.subject, nil); err == nil {
			v.cell = ""
			t.withdrawHeld(patient, t.profile.shift(e.when.at), v)
		}
	}
}

func (t *tableReader) withdrawHeld(patient *Patient, at time.Time, v value) {
	// entryBytes is about what one costs, besides its text.
	const entryBytes = 128
	position := withdrawnAt{held: len(patient.Held)}
	if patient.standIns != nil {
		position.standIns = patient.standIns.count
	}
	if position == (withdrawnAt{}) {
		return
	}
	if patient.versions == nil {
		patient.versions = &rowVersions{}
	}
	if patient.versions.withdrawn == nil {
		patient.versions.withdrawn = map[withdrawal]withdrawnAt{}
	}
	t.keep(&v.cell)
	for _, measure := range v.Measures() {
		patient.versions.withdrawn[withdrawal{terminology.OccasionOf(measure, at), v.cell}] = position
		t.words += entryBytes
	}
}

func (c *Collection) settleVersions() {
	for _, patient := range c.Patients {
		if patient.versions != nil {
			c.settleHeld(patient)
			if dropped := c.dropIfCrowded(patient); !dropped {
				c.settleReadings(patient)
			}
			patient.versions = nil
		}
	}
}

func (c *Collection) settleHeld(patient *Patient) {
	withdrawn := patient.versions.withdrawn
	if len(withdrawn) == 0 {
		return
	}
	var held []terminology.Row
	for i, row := range patient.Held {
		isWithdrawn := slices.ContainsFunc(row.Measures, func(measure clinical.Measure) bool {
			occasion := terminology.OccasionOf(measure, row.At)
			return i < withdrawn[withdrawal{occasion, row.Value}].held || i < withdrawn[withdrawal{occasion, ""}].held
		})
		if !isWithdrawn {
			held = append(held, row)
		}
	}
	patient.Held = held
	if patient.standIns == nil {
		return
	}
	// A stand-in does not say which words it stands for.
	before := map[terminology.Occasion]int{}
	for key, position := range withdrawn {
		before[key.Occasion] = max(before[key.Occasion], position.standIns)
	}
	kept := &packed{forms: c.forms}
	number := 0
	for standIn := range patient.standIns.all() {
		if number >= before[occasionOf(standIn)] {
			kept.add(standIn, c.list)
		}
		number++
	}
	patient.standIns = kept
}
