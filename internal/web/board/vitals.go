package board

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/chart"
	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/web/board/boarddb"
)

// vital is the newest reading in one column. It has no text if there is none.
type vital struct {
	Label, Text string
	// Whole is the value with its unit, and as it was reported.
	Whole         string
	At            time.Time
	Points, Shade int
	// Old is true when it no longer counts toward the score.
	Old, Unverified, Implausible bool
}

// column is one of the board's vital signs. Its first measure names its part of the score, and the others can stand for it.
type column struct {
	label    string
	measures []clinical.Measure
}

var columns = []column{
	{"Resp", []clinical.Measure{clinical.RespiratoryRate}},
	{"SpO₂", []clinical.Measure{clinical.SpO2}},
	{"O₂", []clinical.Measure{clinical.OnOxygen, clinical.OxygenDevice, clinical.OxygenFlow, clinical.FiO2}},
	{"BP", []clinical.Measure{clinical.SystolicBP}},
	{"Pulse", []clinical.Measure{clinical.HeartRate}},
	{"ACVPU", []clinical.Measure{clinical.ACVPU}},
	{"Temp", []clinical.Measure{clinical.Temperature}},
}

// heading names the unit if it is not the one in which the scores are published.
func (c column) heading() string {
	definition := c.measures[0].Definition()
	if definition.Shown == definition.Unit {
		return c.label
	}
	return strings.TrimSpace(c.label + " " + definition.Shown.Symbol())
}

func measuresOf(columns []column) (measures []string) {
	for _, column := range columns {
		for _, measure := range column.measures {
			measures = append(measures, string(measure))
		}
	}
	return measures
}

// columnMeasures include the diastolic pressure, which shares the systolic's column.
func columnMeasures() []string { return append(measuresOf(columns), string(clinical.DiastolicBP)) }

func readingOf(row boarddb.NewestReadingsRow) *clinical.Reading {
	return &clinical.Reading{
		ID: row.ID, Measure: row.Measure, At: row.EffectiveAt, Value: chart.Value(row.Number, row.Code),
		Comparator: row.Comparator, Source: row.Source, Flag: row.Flag, ReportedValue: row.ReportedValue, ReportedUnit: row.ReportedUnit,
	}
}

func (r reader) loadVitals(ctx context.Context, ids []uuid.UUID, byID map[uuid.UUID]*patient) error {
	rows, err := boarddb.New(r.db).NewestReadings(ctx, boarddb.NewestReadingsParams{EncounterIds: ids, Measures: columnMeasures(), Each: 1})
	if err != nil {
		return fmt.Errorf("read the vital signs: %w", err)
	}
	newest := map[uuid.UUID]map[clinical.Measure]*clinical.Reading{}
	for _, row := range rows {
		if newest[row.EncounterID] == nil {
			newest[row.EncounterID] = map[clinical.Measure]*clinical.Reading{}
		}
		reading := readingOf(row)
		newest[row.EncounterID][row.Measure] = reading
		byID[row.EncounterID].read = append(byID[row.EncounterID].read, reading)
	}
	for id, p := range byID {
		for _, column := range columns {
			p.Vitals = append(p.Vitals, r.vitalOf(p, column, newest[id]))
		}
	}
	return nil
}

// vitalOf shows the newest reading or, of several at that time, the one that was scored.
func (r reader) vitalOf(p *patient, column column, newest map[clinical.Measure]*clinical.Reading) vital {
	var reading *clinical.Reading
	for _, measure := range column.measures {
		if other := newest[measure]; other != nil && (reading == nil || !other.At.Before(reading.At)) {
			reading = other
		}
	}
	shown := vital{Label: column.heading()}
	if part := p.scoredPart(column.measures[0]); part != nil {
		if cited := part.Readings[0]; reading == nil || !cited.EffectiveAt.Before(reading.At) {
			reading = p.Cited(cited)
			shown.Unverified = cited.Unverified
			shown.add(p.Table, *part.Points)
		}
	}
	if reading == nil {
		return shown
	}
	shown.Text = brief(reading)
	shown.Whole = reading.Display()
	if reading.Measure.Definition().IsOfGCS() {
		shown.Text = "GCS"
		shown.Whole = "from the GCS"
	}
	shown.At = reading.At
	shown.Old = p.now.Sub(reading.At) > r.policy.For(p.Ward).Rules.Freshness
	shown.Unverified = shown.Unverified || !reading.Verified()
	shown.Implausible = reading.Flag == clinical.Implausible
	diastolic := newest[clinical.DiastolicBP]
	hasDiastolic := diastolic != nil && diastolic.At.Equal(reading.At) && diastolic.Scorable()
	if reading.Measure == clinical.SystolicBP && hasDiastolic {
		shown.Text += "/" + brief(diastolic)
		if part := p.scoredPart(clinical.DiastolicBP); part != nil && part.Readings[0].EffectiveAt.Equal(diastolic.At) {
			shown.add(p.Table, *part.Points)
		}
	}
	return shown
}

// deviceLetters are those of the national PEWS chart.
var deviceLetters = map[clinical.Code]string{
	clinical.NasalCannula: "NP", clinical.FaceMask: "FM", clinical.HeadBox: "HB", clinical.NonRebreather: "NRB",
	clinical.HighFlow: "HF", clinical.CPAP: "CPAP", clinical.BiPAP: "BiPAP",
}

// brief is a reading as it would be written in a box on a paper chart.
func brief(r *clinical.Reading) string {
	definition := r.Measure.Definition()
	number := func(places int32) string {
		return string(r.Comparator) + definition.ToShown(r.Value.Number).StringFixed(places)
	}
	isOxygen := slices.Contains(clinical.OxygenMeasures[:], r.Measure)
	switch {
	case r.Value.Code == clinical.Refused:
		return "ref."
	case r.Value.Code == clinical.NotMeasurable:
		return "n/m"
	case isOxygen && r.Value.Code == clinical.No, r.Measure == clinical.OxygenFlow && r.Value.Number.IsZero():
		return "air"
	case isOxygen && r.Value.Code == clinical.Yes:
		return "O₂"
	case isOxygen && deviceLetters[r.Value.Code] != "":
		return deviceLetters[r.Value.Code]
	case !r.Value.IsNumber():
		return r.Figure()
	case r.Measure == clinical.OxygenFlow:
		return r.Value.Number.Round(1).String() + " L"
	case r.Measure == clinical.Temperature, definition.Shown == clinical.Kilopascal:
		return number(1)
	case r.Measure == clinical.FiO2 && definition.Shown == clinical.Percent:
		return number(0) + "%"
	case slices.Contains(wholeNumbered, definition.Shown) && !definition.Own:
		return number(0)
	default:
		return r.Figure()
	}
}

// wholeNumbered are the units of the vital signs that a chart has no decimals for.
var wholeNumbered = []clinical.Unit{clinical.PerMinute, clinical.Percent, clinical.MillimetreOfMercury, clinical.Second}

// OtherPoints are the parts of the score that have points and no column.
func (p *patient) OtherPoints() (others []vital) {
	if p.Score == nil || p.Stale {
		return nil
	}
	for _, part := range p.Score.Parts {
		measure := clinical.Measure(part.Name)
		if part.Points == nil || *part.Points == 0 || slices.Contains(columnMeasures(), string(measure)) {
			continue
		}
		other := vital{Label: measure.Definition().Label, Points: *part.Points, Shade: shade(p.Table, *part.Points)}
		if cited := part.Readings[0]; cited.Measure == measure { // a GCS may be cited by its parts
			other.Text = p.Cited(cited).Display()
		}
		others = append(others, other)
	}
	return others
}

// Cited is the reading behind a score's part.
func (p *patient) Cited(cited clinical.Evidence) *clinical.Reading {
	for _, reading := range p.read {
		if reading.ID == cited.ID && reading.Value.Equal(cited.Value) {
			return reading
		}
	}
	return &clinical.Reading{Measure: cited.Measure, At: cited.EffectiveAt, Value: cited.Value, Comparator: cited.Comparator}
}

// scoredPart is nil unless the measure has points, 0 included, in the patient's score.
func (p *patient) scoredPart(measure clinical.Measure) *clinical.Part {
	if p.Score == nil {
		return nil
	}
	for i, part := range p.Score.Parts {
		if part.Name == clinical.PartName(measure) && part.Points != nil {
			return &p.Score.Parts[i]
		}
	}
	return nil
}

func (v *vital) add(table *clinical.ScoreTable, points int) {
	v.Points += points
	v.Shade = max(v.Shade, shade(table, points))
}
