package rules

import (
	"fmt"
	"slices"
	"strings"

	"github.com/vigil-health/vigil/internal/clinical"
)

const (
	// answerLasts is how long "no infection" holds before signs of sepsis ask again.
	answerLasts = day
	// primarySignAt is the total from which any primary score is a sign of sepsis.
	primarySignAt = 5
)

// Sepsis keeps qSOFA and screens for sepsis. It works out the primary score and
// SOFA for itself, so that it depends on no other scorer having run.
func Sepsis(policy *Policy) Scorer {
	sofa := SOFA(policy)
	// The screen uses a SOFA score for as long as that lasts. Lactate and weight are read for the bundles.
	reads := lookback(0, clinical.Lactate, clinical.Weight).including(vitalsLookback(policy), 0).including(sofa.Lookback, sofaWindow)
	return Scorer{Name: SepsisScorer, Scores: []clinical.ScoreName{clinical.QSOFA}, Lookback: reads, Start: func() Tracker {
		return &sepsisTracker{
			qsofa:   qsofaWatch{policy: policy},
			primary: primaryTracker{policy: policy},
			sofa:    sofaTracker{reads: sofa.Lookback, organs: organWatch{policy: policy}},
		}
	}}
}

type sepsisTracker struct {
	qsofa   qsofaWatch
	primary primaryTracker
	sofa    sofaTracker
	// organFailure is the latest SOFA finding.
	organFailure clinical.Finding
}

func (t *sepsisTracker) Clone() Tracker { return new(*t) }

func (t *sepsisTracker) Observe(m Moment) Assessment {
	qsofa := t.qsofa.advance(m)
	if m.isOfAChild() {
		qsofa = summed{}
	}
	primary, changed := t.primary.advance(m)
	if sofa := t.sofa.Observe(m); sofa.Score != nil {
		t.organFailure = sofa.Findings[0]
		changed = true
	} else if m.At.Sub(t.organFailure.At) > sofaWindow {
		t.organFailure = clinical.Finding{}
	}

	assessment := Assessment{At: m.At, Recheck: sooner(qsofa.recheck, primary.recheck)}
	if m.has(qsofaInputs) {
		assessment.Score = qsofa.score
	}
	if changed || m.Rechecks || m.Settings.Infection != m.Before.Infection {
		assessment.Findings = t.screen(m, qsofa, primary)
	}
	return assessment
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
	finding.Readings = s.readings
	finding.Conclusive = false
}

// screen is positive only with suspected infection. The same signs follow a bleed, so alone they ask a question.
func (t *sepsisTracker) screen(m Moment, qsofa summed, primary tableScore) []clinical.Finding {
	var found signs
	if qsofa.sustainedTotal >= qsofaPositiveAt {
		found.add(fmt.Sprintf("qSOFA %d", qsofa.sustainedTotal), qsofa.score, qsofa.readings...)
	}
	if primary.sustainedTotal >= primarySignAt {
		found.add(fmt.Sprintf("%s %d", primary.table.Label, primary.sustainedTotal), primary.score, primary.readings...)
	}
	if failure := t.organFailure; failure.Severity != clinical.Normal {
		found.add(fmt.Sprintf("SOFA up %d", *failure.Score.Rise), failure.Score, failure.Readings...)
	}
	isPositive := len(found.words) > 0
	// A child's fever asks the question, but most have no sepsis, so it makes no screen positive.
	if temperature := t.childsAbnormalTemperature(m); temperature != nil {
		found.add("temperature "+temperature.Display(), primary.score, temperature)
	}

	screen := clinical.Finding{Rule: clinical.RuleSepsisScreen, At: m.At, Readings: primary.readings, Score: primary.score}
	screen.Conclusive = primary.score != nil && primary.score.Complete && allVerified(primary.readings)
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

func (t *sepsisTracker) childsAbnormalTemperature(m Moment) *clinical.Reading {
	const lowestNormal, fever = 36, 38
	policy := t.primary.policy
	temperature := fresh(t.primary.vitals.of(clinical.Temperature).recent.latest(), m.At, policy.Freshness)
	if !m.isOfAChild() || temperature == nil {
		return nil
	}
	if value := temperature.Charted(); value >= lowestNormal && value < fever {
		return nil
	}
	return temperature
}
