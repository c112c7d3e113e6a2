package rules

import (
	"github.com/vigil-health/vigil/internal/clinical"
)

const (
	qsofaPositiveAt                   = 2
	mentation       clinical.PartName = "mentation"
)

var qsofaInputs = lookback(0, append([]clinical.Measure{clinical.RespiratoryRate, clinical.SystolicBP, clinical.ACVPU}, gcsMeasures...)...)

// qsofaWatch rounds and ages its inputs as the primary score does.
type qsofaWatch struct {
	respiration, systolic, acvpu series
	coma                         comaWatch
}

func pointIf(met bool) int {
	if met {
		return 1
	}
	return 0
}

func gradeFastBreathing(r *clinical.Reading) int { return pointIf(r.Charted() >= 22) }

func gradeLowPressure(r *clinical.Reading) int { return pointIf(r.Charted() <= 100) }

func (w *qsofaWatch) observe(m *Moment) {
	w.respiration = w.respiration.with(m.worstEntry(gradeFastBreathing, clinical.RespiratoryRate), m.Policy)
	w.systolic = w.systolic.with(m.worstEntry(gradeLowPressure, clinical.SystolicBP), m.Policy)
	w.acvpu = w.acvpu.with(m.worstEntry(gradeACVPU, clinical.ACVPU), m.Policy)
	w.coma.observe(m)
}

// score is nil when no input is fresh.
func (w *qsofaWatch) score(m *Moment) (*clinical.Score, tally) {
	names := [...]clinical.PartName{clinical.PartName(clinical.RespiratoryRate), clinical.PartName(clinical.SystolicBP), mentation}
	parts := [len(names)]scoredPart{
		scoreSeries(w.respiration, m.At, m.Policy, gradeFastBreathing),
		scoreSeries(w.systolic, m.At, m.Policy, gradeLowPressure),
		w.scoreMentation(m),
	}
	score := newScore(clinical.QSOFA, m)
	score.Parts = make([]clinical.Part, 0, len(parts))
	sums := tally{readings: make([]*clinical.Reading, 0, len(parts))}
	for i, part := range parts {
		if part.value == nil {
			score.Missing = append(score.Missing, names[i])
			continue
		}
		score.Parts = append(score.Parts, part.describe(names[i], m.At))
		sums.add(part)
	}

	// A refusal that ends the last value must still replace the score that rested on it.
	if len(score.Parts) == 0 && !m.has(qsofaInputs) {
		return nil, tally{}
	}
	score.Total = new(sums.total)
	score.Positive = new(sums.total >= qsofaPositiveAt)
	score.Complete = len(score.Missing) == 0
	score.Response = "With suspected infection, 2 or more is a prompt to look for organ dysfunction. It is not a diagnosis, and a lower score does not rule sepsis out."
	if !score.Complete {
		score.Note = lowerBoundNote
	}
	return score, sums
}

func (w *qsofaWatch) scoreMentation(m *Moment) scoredPart {
	acvpu := fresh(w.acvpu.latest(), m.At, m.Policy.Freshness)
	gcs := w.coma.total(m.At, m.Policy.Freshness)
	switch {
	case gcs != nil && w.coma.latest.points() < fullyConscious:
		return comaPart(w.coma.latest, 1)
	case acvpu != nil:
		altered := pointIf(acvpu.Value.Code != clinical.Alert)
		return scoredPart{value: acvpu, points: altered, sustained: altered}
	case gcs != nil:
		return comaPart(w.coma.latest, 0)
	default:
		return scoredPart{}
	}
}
