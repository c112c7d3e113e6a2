// Package charttest writes synthetic charts for tests.
package charttest

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
)

// Start is hour 0 of every chart.
var Start = time.Date(2024, time.March, 4, 8, 0, 0, 0, time.UTC)

// Well is a complete set that scores nothing.
const Well = "respiratory_rate=16 spo2=98 on_oxygen=false systolic_bp=124 heart_rate=72 acvpu=A temperature=36.8"

// Complete sets that score nothing in PEWS under the age of 1, and in the maternity score.
const (
	WellInfant = "respiratory_rate=42 respiratory_distress=none spo2=98 oxygen_device=air systolic_bp=80 diastolic_bp=45 " +
		"heart_rate=140 capillary_refill=1 acvpu=A temperature=36.8"
	WellInPregnancy = Well + " diastolic_bp=74 heart_rate=86"
)

// RawReadings reads a chart such as "heart_rate=90; 4h heart_rate=120 creatinine=171@umol/L".
// Each set may start with its time after Start. Units default to the canonical ones, a later
// value replaces an earlier one of its set, and the word "monitor" makes the rest of a set unverified.
func RawReadings(t testing.TB, chart string) []clinical.RawReading {
	t.Helper()
	var rawReadings []clinical.RawReading
	for set := range strings.SplitSeq(chart, ";") {
		at := Start
		source := clinical.Manual
		places := map[string]int{}
		for word := range strings.FieldsSeq(set) {
			name, value, isReading := strings.Cut(word, "=")
			if word == "monitor" {
				source = clinical.Monitor
				continue
			} else if !isReading {
				offset, err := time.ParseDuration(word)
				require.NoError(t, err)
				at = Start.Add(offset)
				continue
			}
			measure, err := clinical.ParseMeasure(name)
			require.NoError(t, err)
			value, unit, hasUnit := strings.Cut(value, "@")
			if !hasUnit {
				unit = string(measure.Definition().Unit)
			}
			raw := clinical.RawReading{Measure: name, Value: value, Unit: unit, At: at, Source: source}
			if place, given := places[name]; given {
				rawReadings[place] = raw
			} else {
				places[name] = len(rawReadings)
				rawReadings = append(rawReadings, raw)
			}
		}
	}
	return rawReadings
}

// Normalize checks raw readings as intake would.
func Normalize(t require.TestingT, rawReadings []clinical.RawReading) []*clinical.Reading {
	readings := make([]*clinical.Reading, len(rawReadings))
	for i, raw := range rawReadings {
		reading, err := clinical.Normalize(raw)
		require.NoError(t, err)
		reading.ID = uuid.New()
		readings[i] = &reading
	}
	return readings
}

// Readings is Reports, normalized.
func Readings(t testing.TB, chart string) []*clinical.Reading {
	t.Helper()
	return Normalize(t, RawReadings(t, chart))
}

// Hourly repeats a set at each hour from first to last.
func Hourly(first, last int, set string) string {
	var chart strings.Builder
	for hour := first; hour <= last; hour++ {
		fmt.Fprintf(&chart, "%dh %s;", hour, set)
	}
	return chart.String()
}

// Stream is a monitor that sends a set every 5 s, from the first second to the last.
func Stream(first, last int, set string) string {
	var chart strings.Builder
	for second := first; second <= last; second += 5 {
		fmt.Fprintf(&chart, "%ds monitor %s;", second, set)
	}
	return chart.String()
}
