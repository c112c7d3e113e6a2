package rules

import (
	"fmt"
	"slices"
	"strings"

	"github.com/vigil-health/vigil/internal/clinical"
)

// answerLasts is how long "no infection" holds before signs of sepsis ask again.
const answerLasts = day

// Sepsis keeps qSOFA and screens for sepsis. It works out the primary score and
// SOFA for itself, so that it depends on no other scorer having run.
func Sepsis(policy *Policy) Scorer {
	sofa := SOFA(policy)
	// The screen uses a SOFA score for as long as that lasts.
	reads := Lookback{}.including(vitalsLookback(policy.spans()), 0).including(sofa.Lookback, sofaWindow)
	return Scorer{Name: SepsisScorer, Policy: policy, Scores: []clinical.ScoreName{clinical.QSOFA}, Lookback: reads, Start: func() Tracker {
		return &sepsisTracker{sofa: sofaTracker{reads: sofa.Lookback}}
	}}
}

type sepsisTracker struct {
	qsofa  qsofaWatch
	vitals vitals
	sofa   sofaTracker
	// organFailure is the latest SOFA finding, if that showed a rise.
	organFailure *clinical.Finding
}

func (t *sepsisTracker) Clone() Tracker {
	clone := *t
	clone.vitals = t.vitals.clone()
	clone.sofa = *t.sofa.clone()
	return &clone
}

func (t *sepsisTracker) Observe(moment Moment) Assessment {
	m := &moment
	t.qsofa.observe(m)
	var qsofaScore *clinical.Score
	var qsofa tally
	if !m.isOfAChild() {
		qsofaScore, qsofa = t.qsofa.score(m)
	}
	vitalsChanged := t.vitals.observe(m, m.Policy)
	primary := t.vitals.tally(m, m.Policy).tally
	organsChanged := t.watchOrgans(m)

	assessment := Assessment{At: m.At, Recheck: sooner(qsofa.recheck, primary.recheck)}
	if m.has(qsofaInputs) {
		assessment.Score = qsofaScore
	}
	if vitalsChanged || organsChanged || m.Rechecks || m.Settings.Infection != m.Before.Infection {
		assessment.Findings = t.screen(m, qsofaScore, qsofa, primary)
	}
	return assessment
}

// watchOrgans reports whether the moment has a SOFA score.
func (t *sepsisTracker) watchOrgans(m *Moment) (scored bool) {
	sums, scored := t.sofa.advance(m)
	switch {
	case scored && sums.hasRisen():
		t.organFailure = new(t.sofa.writeOut(m, sums))
	case scored, t.organFailure != nil && m.At.Sub(t.organFailure.At) > sofaWindow:
		t.organFailure = nil
	}
	return scored
}

// signs are what suggests sepsis at one moment.
type signs struct {
	words    []string
	score    *clinical.Score
	readings []*clinical.Reading
}

func (s *signs) add(words string, score *clinical.Score, readings ...*clinical.Reading) {
	s.words = append(s.words, words)
	if s.score == nil {
		s.score = score
	}
	for _, reading := range readings {
		if !slices.Contains(s.readings, reading) {
			s.readings = append(s.readings, reading)
		}
	}
}

func (s *signs) raise(finding *clinical.Finding, severity clinical.Severity, heading, response string) {
	finding.Severity = severity
	finding.Summary = heading + strings.Join(s.words, ", ")
	finding.Response = response
	finding.Score = s.score
	finding.ScoreOmitted = false
	finding.Readings = s.readings
	finding.Conclusive = false
}

// screen is positive only with suspected infection. The same signs follow a bleed, so alone they ask a question.
func (t *sepsisTracker) screen(m *Moment, qsofaScore *clinical.Score, qsofa, primary tally) []clinical.Finding {
	primaryScore := func() *clinical.Score { return t.vitals.writeOut(m, primary, m.Policy).score }
	var found signs
	if qsofa.sustainedTotal >= qsofaPositiveAt {
		found.add(fmt.Sprintf("qSOFA %d", qsofa.sustainedTotal), qsofaScore, qsofa.readings...)
	}
	if primary.sustainedTotal >= m.table.SepsisSignAt {
		found.add(fmt.Sprintf("%s %d", m.table.Label, primary.sustainedTotal), primaryScore(), primary.readings...)
	}
	if failure := t.organFailure; failure != nil {
		found.add(fmt.Sprintf("SOFA up %d", *failure.Score.Rise), failure.Score, failure.Readings...)
	}
	isPositive := len(found.words) > 0
	// A child's fever asks the question, but most have no sepsis, so it makes no screen positive.
	if temperature := t.childsAbnormalTemperature(m); temperature != nil {
		found.add("temperature "+temperature.Display(), primaryScore(), temperature)
	}

	screen := clinical.Finding{Rule: clinical.RuleSepsisScreen, At: m.At, Readings: primary.readings, ScoreOmitted: len(primary.readings) > 0}
	screen.Conclusive = primary.complete && allVerified(primary.readings)
	question := screen
	question.Rule = clinical.RuleInfectionQuestion

	isSuspected := m.Settings.Infection == clinical.InfectionSuspected
	isUnanswered := m.Settings.Infection == clinical.InfectionUnknown || m.At.Sub(m.Settings.InfectionAnsweredAt) > answerLasts
	switch {
	case isSuspected && isPositive:
		found.raise(&screen, clinical.Urgent, "Positive sepsis screen: suspected infection with ",
			"Assess now, and start the sepsis bundle unless sepsis is ruled out.")
	case !isSuspected && isUnanswered && len(found.words) > 0:
		found.raise(&question, clinical.Warning, "Is there an infection? ",
			"Record whether infection is suspected. If it is, look for sepsis.")
	}
	if screen.Severity != clinical.Normal && m.isOfAChild() {
		screen.Response = "Assess now, and follow the hospital's pathway for sepsis in children."
	}
	return []clinical.Finding{screen, question}
}

func (t *sepsisTracker) childsAbnormalTemperature(m *Moment) *clinical.Reading {
	const lowestNormal, fever = 36, 38
	temperature := fresh(t.vitals.of(clinical.Temperature).recent.latest(), m.At, m.Policy.Freshness)
	if !m.isOfAChild() || temperature == nil {
		return nil
	}
	if value := temperature.Charted(); value >= lowestNormal && value < fever {
		return nil
	}
	return temperature
}
