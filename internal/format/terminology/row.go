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
	// Ignored rows are documents, or have a code that an operator chose to ignore.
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
	// Readings are what the value reads as. They are given even when the time is the obstacle.
	Readings []clinical.RawReading
	Obstacle Obstacle
	Detail   string
	// Partial says that the Reports stand in spite of the obstacle, as "on oxygen" does when its flow cannot be read.
	Partial bool
}

// criticalFlags are the standard three, then laboratories' own. HU and LU are left out: the standard puts them short of critical.
var criticalFlags = []string{"HH", "LL", "AA", "C", "CC", "CH", "CL", "HC", "LC", "CRIT", "CRITICAL", "PANIC", "PH", "PL"}

// IsCriticalFlag reports whether an interpretation, as a code or in words, calls a result critical.
func IsCriticalFlag(flag string) bool {
	flag = strings.ToUpper(strings.TrimSpace(flag))
	return slices.Contains(criticalFlags, flag) || strings.HasPrefix(flag, "CRITICAL")
}
