package rules

import (
	"fmt"
	"time"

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
	reads := Lookback{}.including(organInputs(policy.spans()), baselineWindow+sofaWindow)
	return Scorer{Name: SOFAScorer, Policy: policy, Scores: []clinical.ScoreName{clinical.SOFA}, Lookback: reads, Start: func() Tracker {
		return &sofaTracker{reads: reads}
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
	// worst is nil until an organ has been scored. It is never changed in place.
	worst  *[organCount + 1]frontier[organScore]
	totals frontier[struct{}]
}

// sofaTally is a SOFA score's sums.
type sofaTally struct{ total, baseline int }

func (s sofaTally) hasRisen() bool { return s.total-s.baseline >= sofaRiseAt }

func (t *sofaTracker) Clone() Tracker { return t.clone() }

func (t *sofaTracker) clone() *sofaTracker {
	clone := *t
	clone.organs.urine = t.organs.urine.clone()
	return &clone
}

func (t *sofaTracker) Observe(m Moment) Assessment {
	sums, scored := t.advance(&m)
	if !scored {
		return Assessment{At: m.At}
	}
	finding := t.writeOut(&m, sums)
	return Assessment{At: m.At, Score: finding.Score, Findings: []clinical.Finding{finding}}
}

// advance takes in a moment. It has no score if it says nothing of an organ, or the patient is a child.
func (t *sofaTracker) advance(m *Moment) (sums sofaTally, scored bool) {
	if !m.has(t.reads) {
		return sums, false
	}
	organs := t.organs.observe(m)
	if len(organs) == 0 {
		return sums, false
	}
	t.worst = copyOf(t.worst)
	for _, s := range organs {
		t.worst[s.organ] = t.worst[s.organ].with(clinical.High, sofaWindow, mark[organScore]{m.At, whole(s.points), s})
	}
	for organ := range organCount {
		if worst := t.worstOf(organ, m.At); worst != nil {
			sums.total += worst.points
		}
	}
	// The baseline is the lowest score of the last two days. Before the stay it is unknown, and so 0.
	if earlier := t.totals.within(baselineWindow, m.At); len(earlier) > 0 && m.At.Sub(m.Patient.AdmittedAt) > baselineWindow {
		sums.baseline = min(int(earlier[0].value.IntPart()), sums.total)
	}
	t.totals = t.totals.with(clinical.Low, baselineWindow, mark[struct{}]{at: m.At, value: whole(sums.total)})
	return sums, !m.isOfAChild()
}

// worstOf is an organ's highest score of the last day, or nil.
func (t *sofaTracker) worstOf(organ int, at time.Time) *organScore {
	worst := t.worst[organ].within(sofaWindow, at)
	if organ == lungs && len(worst) == 0 {
		worst = t.worst[lungsEstimated].within(sofaWindow, at)
	}
	if len(worst) == 0 {
		return nil
	}
	return &worst[0].from
}

// writeOut gives the finding for the moment's tally, with the score.
func (t *sofaTracker) writeOut(m *Moment, sums sofaTally) clinical.Finding {
	at := m.At
	score := newScore(clinical.SOFA, m)
	finding := clinical.Finding{Rule: clinical.RuleSOFARise, At: at, Level: sums.total, Step: sofaRiseAt, Score: score}
	for organ, name := range organNames {
		worst := t.worstOf(organ, at)
		if worst == nil {
			score.Missing = append(score.Missing, name)
			continue
		}
		part := clinical.Part{Name: name, Points: new(worst.points), Note: worst.note, Readings: clinical.Cite(at, worst.readings...)}
		score.Parts = append(score.Parts, part)
		finding.Readings = append(finding.Readings, worst.readings...)
	}
	score.Total = new(sums.total)
	score.Rise = new(sums.total - sums.baseline)
	score.Complete = len(score.Missing) == 0
	score.Response = "With suspected infection, a rise of 2 or more defines sepsis (Sepsis-3)."
	if !score.Complete {
		score.Note = "A lower bound: an organ with no data counts as 0."
	}
	finding.Conclusive = score.Complete && allVerified(finding.Readings)
	if sums.hasRisen() {
		finding.Severity = clinical.Warning
		finding.Response = "Review the failing organs. " + score.Response
		finding.Summary = fmt.Sprintf("SOFA %d, up %d from a baseline of %d", sums.total, *score.Rise, sums.baseline)
	}
	return finding
}
