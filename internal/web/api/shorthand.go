package api

import (
	"fmt"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/format/notation"
	"github.com/vigil-health/vigil/internal/format/terminology"
	"github.com/vigil-health/vigil/internal/problem"
)

// readings puts the first reading of each observation in its place, so that receipts and errors keep their numbering.
func (s Submission) readings() ([]clinical.RawReading, error) {
	firsts := make([]clinical.RawReading, len(s.Observations))
	var further []clinical.RawReading
	for i, sent := range s.Observations {
		readings, err := sent.readings()
		if err != nil {
			return nil, problem.Within(fmt.Sprintf("observations[%d]", i), err)
		}
		firsts[i] = readings[0]
		further = append(further, readings[1:]...)
	}
	return append(firsts, further...), nil
}

func (r NewReading) readings() ([]clinical.RawReading, error) {
	mapping := terminology.Mapping{Measure: clinical.Measure(r.Measure)}
	if mapping.Measure != terminology.BloodPressure {
		measure, err := clinical.ParseMeasure(r.Measure)
		if err != nil {
			return nil, err
		}
		mapping.Measure = measure
	}
	value, err := new(notation.Numbers).Read(mapping.Meaning(), string(r.Value), r.Unit)
	if err == nil && len(value.Readings) > 1 {
		_, err = notation.Checked(value.Readings)
	}
	for i := range value.Readings {
		value.Readings[i].At = r.EffectiveAt
		value.Readings[i].DayOnly = r.DayOnly
		value.Readings[i].Source = r.Source
	}
	return value.Readings, err
}
