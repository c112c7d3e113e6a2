package intake

import (
	"slices"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/rules"
)

// Dangers runs the rules over verified readings that no scorer will judge, and gives the worst finding of each rule
// that would page on the ward, worst first. It takes a date for a time, and believes an implausible value that may be true.
func (s Service) Dangers(ward string, patient *clinical.Patient, readings []clinical.Reading) []clinical.Finding {
	var believed []*clinical.Reading
	for _, reading := range readings {
		if reading.Flag == clinical.DayOnly || reading.MayBeTrue() {
			reading.Flag = clinical.Unflagged
		}
		if reading.Verified() {
			believed = append(believed, &reading)
		}
	}
	if len(believed) == 0 {
		return nil
	}
	local := s.Policy.For(ward)
	var found []clinical.Finding
	for _, scorer := range rules.Scorers(&local.Rules) {
		for _, assessment := range scorer.Replay(patient, believed) {
			found = append(found, assessment.Findings...)
		}
	}
	slices.SortStableFunc(found, func(a, b clinical.Finding) int { return b.Severity.Rank() - a.Severity.Rank() })
	var worst []clinical.Finding
	for _, finding := range found {
		isRepeat := slices.ContainsFunc(worst, func(other clinical.Finding) bool { return other.Rule == finding.Rule })
		if !isRepeat && local.Alerts.Pages(finding.Rule, finding.Severity) {
			worst = append(worst, finding)
		}
	}
	return worst
}

// mayPage goes by an adult's chart. It decides only whether readings wait a moment for others on their way to the scorers.
func mayPage(readings []*clinical.Reading) bool {
	return clinical.Worrying(readings, clinical.Situation{SpO2Scale: clinical.Scale1})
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
