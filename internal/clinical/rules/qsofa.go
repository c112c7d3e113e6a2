package rules

import (
	"github.com/vigil-health/vigil/internal/clinical"
)

const qsofaPositiveAt = 2

var qsofaInputs = lookback(0, append([]clinical.Measure{clinical.RespiratoryRate, clinical.SystolicBP, clinical.ACVPU}, gcsMeasures...)...)

// qsofaWatch rounds and ages its inputs as NEWS2 does.
type qsofaWatch struct {
	policy                *Policy
	respiration, systolic series
	acvpu                 *clinical.Reading
	coma                  comaAssessment
}

func pointIf(met bool) int {
	if met {
		return 1
	}
	return 0
}

func gradeFastBreathing(r *clinical.Reading) int { return pointIf(chartSteps(r) >= 22) }

func gradeLowPressure(r *clinical.Reading) int { return pointIf(chartSteps(r) <= 100) }

// advance takes in a moment and scores it. The score is nil when no input is fresh.
func (w *qsofaWatch) advance(m Moment) summed {
	w.respiration = w.respiration.with(m.worst(gradeFastBreathing, clinical.RespiratoryRate), w.policy)
	w.systolic = w.systolic.with(m.worst(gradeLowPressure, clinical.SystolicBP), w.policy)
	if acvpu := m.worst(gradeACVPU, clinical.ACVPU); acvpu != nil {
		w.acvpu = acvpu
	}
	if coma := assessGCS(m); coma.total != nil {
		w.coma = coma
	}

	score, total := newScore(clinical.QSOFA, m.At), 0
	result := summed{score: score}
	add := func(name clinical.PartName, points, sustained int, readings ...*clinical.Reading) {
		score.Parts = append(score.Parts, clinical.Part{Name: name, Points: &points, Readings: clinical.Cite(m.At, readings...)})
		total, result.sustainedTotal, result.readings = total+points, result.sustainedTotal+sustained, append(result.readings, readings...)
	}
	vital := func(measure clinical.Measure, recent series, grade func(*clinical.Reading) int) {
		if reading := fresh(recent.latest(), m.At, w.policy.Freshness); reading != nil {
			add(clinical.PartName(measure), grade(reading), recent.sustained(w.policy.Sustain, grade), reading)
		} else {
			score.Missing = append(score.Missing, clinical.PartName(measure))
		}
	}
	vital(clinical.RespiratoryRate, w.respiration, gradeFastBreathing)
	vital(clinical.SystolicBP, w.systolic, gradeLowPressure)

	const mentation clinical.PartName = "mentation"
	switch acvpu, gcs := fresh(w.acvpu, m.At, w.policy.Freshness), fresh(w.coma.total, m.At, w.policy.Freshness); {
	case gcs != nil && w.coma.points() < fullyConscious:
		add(mentation, 1, 1, w.coma.readings...)
	case acvpu != nil:
		altered := pointIf(acvpu.Value.Code != clinical.Alert)
		add(mentation, altered, altered, acvpu)
	case gcs != nil:
		add(mentation, 0, 0, w.coma.readings...)
	default:
		score.Missing = append(score.Missing, mentation)
	}
	if len(score.Parts) == 0 {
		return summed{}
	}
	score.Total, score.Positive, score.Complete = &total, new(total >= qsofaPositiveAt), len(score.Missing) == 0
	score.Response = "With suspected infection, 2 or more is a prompt to look for organ dysfunction. It is not a diagnosis, and a lower score does not rule sepsis out."
	if !score.Complete {
		score.Note = lowerBoundNote
	}
	return result
}
