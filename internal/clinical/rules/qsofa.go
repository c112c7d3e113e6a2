package rules

import (
	"time"

	"github.com/vigil-health/vigil/internal/clinical"
)

const (
	qsofaPositiveAt                   = 2
	mentation       clinical.PartName = "mentation"
)

var qsofaInputs = lookback(0, append([]clinical.Measure{clinical.RespiratoryRate, clinical.SystolicBP, clinical.ACVPU}, gcsMeasures...)...)

// qsofaWatch rounds and ages its inputs as the primary score does.
type qsofaWatch struct {
	policy                       *Policy
	respiration, systolic, acvpu series
	coma                         comaAssessment
}

func pointIf(met bool) int {
	if met {
		return 1
	}
	return 0
}

func gradeFastBreathing(r *clinical.Reading) int { return pointIf(r.Charted() >= 22) }

func gradeLowPressure(r *clinical.Reading) int { return pointIf(r.Charted() <= 100) }

// advance takes in a moment and scores it. The score is nil when no input is fresh.
func (w *qsofaWatch) advance(m Moment) summed {
	w.respiration = w.respiration.with(m.worstEntry(gradeFastBreathing, clinical.RespiratoryRate), w.policy)
	w.systolic = w.systolic.with(m.worstEntry(gradeLowPressure, clinical.SystolicBP), w.policy)
	w.acvpu = w.acvpu.with(m.worstEntry(gradeACVPU, clinical.ACVPU), w.policy)
	if coma := assessGCS(m).atMost(); coma.total != nil || coma.notTestable {
		w.coma = coma
	}

	score := newScore(clinical.QSOFA, m.At)
	result := summed{score: score}
	total := 0
	add := func(name clinical.PartName, part scoredPart) {
		if len(part.readings) == 0 {
			score.Missing = append(score.Missing, name)
			return
		}
		score.Parts = append(score.Parts, clinical.Part{Name: name, Points: &part.points, Readings: clinical.Cite(m.At, part.readings...)})
		total += part.points
		result.sustainedTotal += part.sustained
		result.readings = append(result.readings, part.readings...)
		result.recheck = sooner(result.recheck, part.recheck)
	}
	add(clinical.PartName(clinical.RespiratoryRate), scoreSeries(w.respiration, m.At, w.policy, gradeFastBreathing))
	add(clinical.PartName(clinical.SystolicBP), scoreSeries(w.systolic, m.At, w.policy, gradeLowPressure))
	add(mentation, w.scoreMentation(m.At))

	// A refusal that ends the last value must still replace the score that rested on it.
	if len(score.Parts) == 0 && !m.has(qsofaInputs) {
		return summed{}
	}
	score.Total = &total
	score.Positive = new(total >= qsofaPositiveAt)
	score.Complete = len(score.Missing) == 0
	score.Response = "With suspected infection, 2 or more is a prompt to look for organ dysfunction. It is not a diagnosis, and a lower score does not rule sepsis out."
	if !score.Complete {
		score.Note = lowerBoundNote
	}
	return result
}

func (w *qsofaWatch) scoreMentation(at time.Time) scoredPart {
	acvpu := fresh(w.acvpu.latest(), at, w.policy.Freshness)
	gcs := fresh(w.coma.total, at, w.policy.Freshness)
	switch {
	case gcs != nil && w.coma.points() < fullyConscious:
		return scoredPart{readings: w.coma.readings, points: 1, sustained: 1}
	case acvpu != nil:
		altered := pointIf(acvpu.Value.Code != clinical.Alert)
		return scoredPart{readings: []*clinical.Reading{acvpu}, points: altered, sustained: altered}
	case gcs != nil:
		return scoredPart{readings: w.coma.readings}
	default:
		return scoredPart{}
	}
}
