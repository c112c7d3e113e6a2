package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/vigil-health/vigil/internal/clinical"
)

// answerLasts is how long "no infection" holds before signs of sepsis ask again.
const answerLasts = day

// Sepsis keeps qSOFA and screens for sepsis. It works out NEWS2 and SOFA for
// itself, so that it depends on no other scorer having run.
func Sepsis(policy *Policy) Scorer {
	news2, sofa := NEWS2(policy), SOFA(policy)
	// The screen uses a SOFA score for as long as that lasts. Lactate and weight are read for the bundles.
	reads := lookback(0, clinical.Lactate, clinical.Weight).including(news2.Lookback, 0).including(sofa.Lookback, sofaWindow)
	return Scorer{Name: SepsisScorer, Score: clinical.QSOFA, Lookback: reads, Start: func() Tracker {
		return &sepsisTracker{
			qsofa: qsofaWatch{policy: policy},
			news2: news2Tracker{policy: policy, reads: news2.Lookback},
			sofa:  sofaTracker{reads: sofa.Lookback, organs: organWatch{policy: policy}},
		}
	}}
}

type sepsisTracker struct {
	qsofa qsofaWatch
	news2 news2Tracker
	sofa  sofaTracker
	// organFailure is the latest SOFA finding.
	organFailure clinical.Finding
}

func (t *sepsisTracker) Clone() Tracker { return new(*t) }

func (t *sepsisTracker) Observe(m Moment) Assessment {
	assessment := Assessment{At: m.At}
	qsofa := t.qsofa.advance(m)
	if m.has(qsofaInputs) {
		assessment.Score = qsofa.score
	}
	news2, changed := t.news2.advance(m)
	if sofa := t.sofa.Observe(m); sofa.Score != nil {
		t.organFailure, changed = sofa.Findings[0], true
	} else if m.At.Sub(t.organFailure.At) > sofaWindow {
		t.organFailure = clinical.Finding{}
	}
	if changed || m.Settings.Infection != m.Before.Infection {
		assessment.Findings = t.screen(m, qsofa, news2.summed)
	}
	return assessment
}

// screen is positive only with suspected infection. The same signs follow a bleed, so alone they ask a question.
func (t *sepsisTracker) screen(m Moment, qsofa, news2 summed) []clinical.Finding {
	var signs []string
	var positive clinical.Finding
	note := func(sign string, score *clinical.Score, readings []*clinical.Reading) {
		signs, positive.Score = append(signs, sign), cmp.Or(positive.Score, score)
		for _, reading := range readings {
			if !slices.Contains(positive.Readings, reading) {
				positive.Readings = append(positive.Readings, reading)
			}
		}
	}
	if qsofa.sustainedTotal >= qsofaPositiveAt {
		note(fmt.Sprintf("qSOFA %d", qsofa.sustainedTotal), qsofa.score, qsofa.readings)
	}
	if news2.sustainedTotal >= mediumRiskAt {
		note(fmt.Sprintf("NEWS2 %d", news2.sustainedTotal), news2.score, news2.readings)
	}
	if failure := t.organFailure; failure.Severity != clinical.Normal {
		note(fmt.Sprintf("SOFA up %d", *failure.Score.Rise), failure.Score, failure.Readings)
	}

	negative := clinical.Finding{
		At: m.At, Readings: news2.readings, Score: news2.score,
		Conclusive: news2.score != nil && news2.score.Complete && allVerified(news2.readings),
	}
	screen, question := negative, negative
	switch settings := m.Settings; {
	case len(signs) == 0:
	case settings.Infection == clinical.InfectionSuspected:
		screen, screen.At, screen.Severity = positive, m.At, clinical.Urgent
		screen.Summary = "Positive sepsis screen: suspected infection with " + strings.Join(signs, ", ")
		screen.Response = "Assess now, and start the sepsis bundle unless sepsis is ruled out."
	case settings.Infection == clinical.InfectionUnknown || m.At.Sub(settings.InfectionAnsweredAt) > answerLasts:
		question, question.At, question.Severity = positive, m.At, clinical.Warning
		question.Summary = "Is there an infection? " + strings.Join(signs, ", ")
		question.Response = "Record whether infection is suspected. If it is, the sepsis screen is positive."
	}
	screen.Rule, question.Rule = clinical.RuleSepsisScreen, clinical.RuleInfectionQuestion
	return []clinical.Finding{screen, question}
}
