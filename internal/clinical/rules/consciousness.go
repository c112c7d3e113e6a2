package rules

import (
	"slices"

	"github.com/vigil-health/vigil/internal/clinical"
)

// judgeConsciousness has a rule of its own, since a score gives confusion and coma the same points.
// A GCS total is left to its thresholds.
func judgeConsciousness(m *Moment) (finding clinical.Finding, wasAssessed bool) {
	finding = clinical.Finding{Rule: clinical.RuleUnresponsive, At: m.At, Step: 1, Conclusive: true}
	acvpu := m.worst(gradeACVPU, clinical.ACVPU)
	coma := assessGCS(m)
	switch {
	case acvpu != nil && acvpu.Value.Code == clinical.Unresponsive:
		return unresponsive(finding, clinical.Unresponsive, "Unresponsive", acvpu), true
	case acvpu != nil && acvpu.Value.Code == clinical.Pain:
		return unresponsive(finding, clinical.Pain, "Responds only to pain", acvpu), true
	case coma.total == nil && coma.showsComa():
		return unresponsive(finding, clinical.Pain, "Responds only to pain, or not at all: GCS "+coma.describe(), coma.readings...), true
	case acvpu != nil:
		finding.Level = gradeACVPU(acvpu)
		finding.Readings = []*clinical.Reading{acvpu}
		return finding, true
	case coma.total != nil && coma.points() == fullyConscious:
		finding.Readings = coma.readings
		return finding, true
	default:
		return finding, false
	}
}

func unresponsive(finding clinical.Finding, level clinical.Code, summary string, readings ...*clinical.Reading) clinical.Finding {
	finding.Severity = clinical.Critical
	finding.Level = slices.Index(consciousnessLevels, level)
	finding.Summary = summary
	finding.Response = "Assess the patient now: airway, breathing and glucose."
	finding.Readings = readings
	return finding
}
