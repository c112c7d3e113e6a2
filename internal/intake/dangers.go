package intake

import (
	"github.com/vigil-health/vigil/internal/clinical"
)

// Dangers are those on a ward, under the policy in force.
func (s Service) Dangers(ward string, patient *clinical.Patient, readings []clinical.Reading) []clinical.Finding {
	return s.Policy.For(ward).Dangers(patient, readings)
}

// mayPage goes by an adult's chart. It decides only whether readings wait a moment for others on their way to the scorers.
func mayPage(readings []*clinical.Reading) bool {
	return clinical.Worrying(readings, clinical.Situation{Age: clinical.AdultAge, SpO2Scale: clinical.Scale1})
}

// MayPage is that guess, before the readings have been checked.
func (s Submission) MayPage() bool {
	readings := make([]*clinical.Reading, 0, len(s.Readings))
	for _, raw := range s.Readings {
		if reading, err := clinical.Normalize(raw); err == nil {
			readings = append(readings, &reading)
		}
	}
	return !s.Backfill && mayPage(readings)
}
