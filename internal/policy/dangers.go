package policy

import (
	"slices"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/rules"
)

// Dangers runs the rules over verified readings that no scorer will judge, and gives the worst finding of each rule
// that would page here, worst first. It takes a date for a time, and believes an implausible value that may be true.
func (l *Local) Dangers(patient *clinical.Patient, readings []clinical.Reading) []clinical.Finding {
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
	var found []clinical.Finding
	for _, scorer := range rules.Scorers(&l.Rules) {
		for _, assessment := range scorer.Replay(patient, believed) {
			found = append(found, assessment.Findings...)
		}
	}
	slices.SortStableFunc(found, func(a, b clinical.Finding) int { return b.Severity.Rank() - a.Severity.Rank() })
	var worst []clinical.Finding
	for _, finding := range found {
		isRepeat := slices.ContainsFunc(worst, func(other clinical.Finding) bool { return other.Rule == finding.Rule })
		if !isRepeat && l.Alerts.Pages(finding.Rule, finding.Severity) {
			worst = append(worst, finding)
		}
	}
	return worst
}
