package rules

import (
	"fmt"

	"github.com/vigil-health/vigil/internal/clinical"
)

// The organs of SOFA.
const (
	lungs = iota
	coagulation
	liver
	circulation
	brain
	kidneys
	organCount
	// lungsEstimated holds SpO2/FiO2 scores, which count only while there is no PaO2.
	lungsEstimated = organCount
)

var organNames = [organCount]clinical.PartName{"respiratory", "coagulation", "liver", "cardiovascular", "cns", "renal"}

const (
	sofaWindow     = day
	baselineWindow = 2 * day
	sofaRiseAt     = 2
)

// SOFA keeps the Sequential Organ Failure Assessment of 1996.
func SOFA(policy *Policy) Scorer {
	// A rise needs the scores of the last two days, and each of those the day before it.
	reads := Lookback{}.including(organInputs(policy), baselineWindow+sofaWindow)
	return Scorer{Name: SOFAScorer, Scores: []clinical.ScoreName{clinical.SOFA}, Lookback: reads, Start: func() Tracker {
		return &sofaTracker{reads: reads, organs: organWatch{policy: policy}}
	}}
}

// organScore is one organ's points at one moment.
type organScore struct {
	organ, points int
	note          string
	readings      []*clinical.Reading
}

type sofaTracker struct {
	reads  Lookback
	organs organWatch
	worst  [organCount + 1]frontier[organScore]
	totals frontier[struct{}]
}

func (t *sofaTracker) Clone() Tracker { return new(*t) }

func (t *sofaTracker) Observe(m Moment) Assessment {
	if !m.has(t.reads) {
		return Assessment{At: m.At}
	}
	scored := t.organs.observe(m)
	if len(scored) == 0 {
		return Assessment{At: m.At}
	}
	for _, s := range scored {
		t.worst[s.organ] = t.worst[s.organ].with(clinical.High, sofaWindow, mark[organScore]{m.At, whole(s.points), s})
	}

	score, total := newScore(clinical.SOFA, m.At), 0
	finding := clinical.Finding{Rule: clinical.RuleSOFARise, At: m.At, Step: sofaRiseAt, Score: score}
	for organ, name := range organNames {
		worst := t.worst[organ].within(sofaWindow, m.At)
		if organ == lungs && len(worst) == 0 {
			worst = t.worst[lungsEstimated].within(sofaWindow, m.At)
		}
		if len(worst) == 0 {
			score.Missing = append(score.Missing, name)
			continue
		}
		s := worst[0].from
		score.Parts = append(score.Parts, clinical.Part{Name: name, Points: &s.points, Note: s.note, Readings: clinical.Cite(m.At, s.readings...)})
		total += s.points
		finding.Readings = append(finding.Readings, s.readings...)
	}
	// The baseline is the lowest score of the last two days. Before the stay it is unknown, and so 0.
	baseline := 0
	if earlier := t.totals.within(baselineWindow, m.At); len(earlier) > 0 && m.At.Sub(m.Patient.AdmittedAt) > baselineWindow {
		baseline = min(int(earlier[0].value.IntPart()), total)
	}
	t.totals = t.totals.with(clinical.Low, baselineWindow, mark[struct{}]{at: m.At, value: whole(total)})
	if m.isOfAChild() {
		return Assessment{At: m.At}
	}

	score.Total = &total
	score.Rise = new(total - baseline)
	score.Complete = len(score.Missing) == 0
	score.Response = "With suspected infection, a rise of 2 or more defines sepsis (Sepsis-3)."
	if !score.Complete {
		score.Note = "A lower bound: an organ with no data counts as 0."
	}
	finding.Level = total
	finding.Conclusive = score.Complete && allVerified(finding.Readings)
	if *score.Rise >= sofaRiseAt {
		finding.Severity = clinical.Warning
		finding.Response = "Review the failing organs. " + score.Response
		finding.Summary = fmt.Sprintf("SOFA %d, up %d from a baseline of %d", total, *score.Rise, baseline)
	}
	return Assessment{At: m.At, Score: score, Findings: []clinical.Finding{finding}}
}
