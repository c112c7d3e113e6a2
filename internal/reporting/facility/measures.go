package facility

import (
	"maps"
	"slices"

	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/reporting/ase"
	"github.com/vigil-health/vigil/internal/reporting/measure"
)

// DefaultMeasure is the one that the command line and the demo ask for.
const DefaultMeasure = ase.ID

// MeasureSettings fit each measure to a facility.
type MeasureSettings struct {
	SepsisMeasure ase.Settings `json:"sepsis_measure,omitzero"`
}

// MeasuresByID is the list of the measures that Vigil has.
func (s MeasureSettings) MeasuresByID() map[string]measure.Measure {
	return map[string]measure.Measure{ase.ID: s.SepsisMeasure}
}

func (s MeasureSettings) check() error {
	if err := s.SepsisMeasure.Validate(); err != nil {
		return problem.Within("sepsis_measure", err)
	}
	return nil
}

func measureIDs() []string { return slices.Sorted(maps.Keys(MeasureSettings{}.MeasuresByID())) }

// CheckMeasures refuses a measure that Vigil does not have, and several for one report.
func CheckMeasures(field string, measures []string) error {
	if len(measures) > 1 || len(measures) == 1 && !slices.Contains(measureIDs(), measures[0]) {
		return problem.Invalid(field, "a report has one measure, of %v", measureIDs())
	}
	return nil
}
