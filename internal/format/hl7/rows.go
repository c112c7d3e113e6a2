package hl7

import (
	"cmp"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/format/terminology"
	"github.com/vigil-health/vigil/internal/format/versions"
)

// Row is an OBX segment that has a value or withdraws one. Its Position is the segment's number.
type Row struct {
	terminology.Row
	Stage versions.Stage
	// Series is the order, OBX-3 and OBX-4.
	Series string
	// Ordered says that there was an order number.
	Ordered bool
	// Collected is OBR-7, or else SPM-17, and Issued is OBR-22; either may be zero.
	Collected, Issued time.Time

	when rowTime
}

// Version places the row among its other versions.
func (r Row) Version() versions.Version {
	if len(r.Measures) == 0 {
		return r.versionOf("")
	}
	return r.versionOf(r.Measures[0])
}

// versionOf places the row's value for one measure among its other versions. The measure is empty if it is not known.
func (r Row) versionOf(measure clinical.Measure) versions.Version {
	version := versions.Version{Stage: r.Stage, At: r.At, Collected: r.Collected, Issued: r.Issued}
	switch {
	case !r.Ordered, r.Source == clinical.Monitor:
		version.Tie = versions.ByTime
	case measure == "", measure.Definition().Lab:
		version.Tie = versions.ByLabOrder
	default:
		version.Tie = versions.ByBedsideOrder
	}
	return version
}

// quote starts a row with the sender's own words.
func (r *reader) quote(obx segment, codes []terminology.Code, at rowTime) Row {
	row := Row{Stage: versions.Final, Ordered: r.order.number != "", Collected: cmp.Or(r.order.collected.Time.Time, r.order.sampled.Time.Time), Issued: r.order.issued}
	row.Position = r.number
	row.when = at
	row.Time = at.written
	row.DayOnly = at.DayOnly
	row.Label = cmp.Or(obx.at(3).part(2).short(), obx.at(3).part(5).short(), obx.at(3).part(1).short())
	row.Value = writtenValue(obx)
	row.Unit = cmp.Or(obx.at(6).part(2).short(), obx.at(6).part(1).short())
	name := row.Label
	if len(codes) > 0 {
		row.Code = codes[0]
		name = row.Code.String()
	}
	row.Series = strings.Join([]string{r.order.number, name, obx.at(4).short()}, "\x00")
	if at.err == nil && !at.Before(clinical.Beginning) {
		row.At = at.Time.Time
	}
	for _, flag := range obx.at(8).repeats() {
		words := []string{flag.part(1).short(), flag.part(4).short(), flag.part(2).short()}
		if !row.Critical {
			row.Critical = slices.ContainsFunc(words, terminology.IsCriticalFlag)
			row.Flag = cmp.Or(cmp.Or(words...), row.Flag)
		}
	}
	return row
}

func writtenValue(obx segment) string {
	value := obx.at(5)
	switch kind := strings.ToUpper(obx.at(2).text()); {
	case slices.Contains(bulkTypes, kind):
		return "(attached)"
	case slices.Contains(codedTypes, kind):
		return cmp.Or(value.part(2).short(), value.part(1).short())
	default:
		return strings.TrimSpace(strings.ReplaceAll(value.short(), value.component, " "))
	}
}

// leave records a row that gives no reading.
func (r *reader) leave(row Row, obstacle terminology.Obstacle, skip Skip) {
	skip.Segment = row.Position
	r.Skipped = append(r.Skipped, skip)
	row.Obstacle = obstacle
	row.Detail = skip.Detail
	r.patient().Rows = append(r.patient().Rows, row)
}

// absenceIn reads status X, "cannot be obtained". Monitors send that for every probe that is off and laboratories
// for a cancelled test, so it counts only for a bedside measure, and only in words or with an observer in OBX-16.
func absenceIn(obx segment, row Row, measure clinical.Measure) clinical.Code {
	if measure == "" || measure.Definition().Lab || row.Source == clinical.Monitor {
		return ""
	}
	if stated := terminology.Absence(measure, row.Value); stated != "" {
		return stated
	}
	isFromDevice := obx.at(18).text() != "" || row.Code.System == terminology.MDC
	hasObserver := obx.at(16).text() != ""
	hasWords := strings.ContainsFunc(row.Value, unicode.IsLetter)
	if !isFromDevice && (hasObserver || hasWords) {
		return clinical.NotMeasurable
	}
	return ""
}
