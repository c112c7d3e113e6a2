package terminology

import (
	"slices"
	"strings"
	"time"

	"github.com/vigil-health/vigil/internal/clinical"
)

// Obstacle is why a row gives no reading.
type Obstacle string

// The obstacles. The zero value is none.
const (
	Unmapped   Obstacle = "unmapped"
	Unreadable Obstacle = "unreadable"
	// Ignored rows are documents, are of another specimen or subject, or have a code that an operator chose to ignore.
	Ignored Obstacle = "ignored"
)

// Row is one result of a message, an OBX segment or a component of an Observation, whether or not it can be read.
type Row struct {
	// Position is the row's place in its message.
	Position int
	Code     Code
	// Label, Value, Unit, Flag and Time are the sender's own words.
	Label, Value, Unit, Flag, Time string
	// Critical says that the sender flagged it so.
	Critical bool
	// Source is empty unless the message states it.
	Source clinical.Source
	// At is zero if the time cannot be read.
	At time.Time
	// DayOnly says that the sender gave a date and no time.
	DayOnly bool
	// Measures are those that its code stands for, whether or not the value can be read.
	Measures []clinical.Measure
	// Readings are what the value reads as. They are given even when the time is the obstacle.
	Readings []clinical.RawReading
	Obstacle Obstacle
	Detail   string
	// Partial says that the Readings stand in spite of the obstacle, as "on oxygen" does when its flow cannot be read.
	Partial bool
	// StandIns are charted in the place of a vital sign that cannot be read. See AddStandIns.
	StandIns []clinical.RawReading
	// Disowned is what the value would read as, if it were not of another specimen, subject or purpose.
	// An earlier version may have put that on the chart.
	Disowned []clinical.RawReading
}

// Obstruct marks the row as unreadable.
func (r *Row) Obstruct(detail string) {
	r.Obstacle = Unreadable
	r.Detail = detail
}

// NoteFlag takes a flag that was written beside the value, unless the row has a critical one.
func (r *Row) NoteFlag(flag string) {
	if flag != "" && !r.Critical {
		r.Flag = flag
		r.Critical = IsCriticalFlag(flag)
	}
}

// Usable gives the readings that can be charted, without the stand-ins.
func (r *Row) Usable() []clinical.RawReading {
	if r.Obstacle != "" && !r.Partial {
		return nil
	}
	return r.Readings
}

// MayPage reports whether the row could need a page that no score will raise: it is flagged critical and is no
// vital sign that the scores will judge, or it has a value that something else keeps off the chart.
func (r *Row) MayPage() bool {
	if r.Obstacle != "" {
		return r.Critical || len(r.Readings) > len(r.Usable())
	}
	return r.Critical && len(r.Readings) > 0 && clinical.Measure(r.Readings[0].Measure).Definition().Lab
}

// Occasion is a measure at a time.
type Occasion struct {
	measure clinical.Measure
	at      int64
}

// OccasionOf is equal for the same instant in any zone.
func OccasionOf(measure clinical.Measure, at time.Time) Occasion {
	return Occasion{measure, at.UnixMicro()}
}

// Given is the set of occasions for which the rows have a usable reading.
func Given(rows []*Row) map[Occasion]bool {
	given := map[Occasion]bool{}
	for _, row := range rows {
		for _, raw := range row.Usable() {
			given[OccasionOf(clinical.Measure(raw.Measure), row.At)] = true
		}
	}
	return given
}

// criticalFlags are the standard three, then laboratories' own. HU and LU are left out: the standard puts them short of critical.
var criticalFlags = []string{"HH", "LL", "AA", "C", "CC", "CH", "CL", "HC", "LC", "CRIT", "CRITICAL", "PANIC", "PH", "PL"}

// IsCriticalFlag reports whether an interpretation, as a code or in words, calls a result critical.
func IsCriticalFlag(flag string) bool {
	flag = strings.ToUpper(strings.TrimSpace(flag))
	return slices.Contains(criticalFlags, flag) || strings.HasPrefix(flag, "CRITICAL")
}
