package triage_test

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/triage"
)

func on(measure clinical.Measure) func(*clinical.Finding) {
	return func(f *clinical.Finding) { f.Readings = []*clinical.Reading{{Measure: measure, At: f.At}} }
}

// page sends a page that lists what is paging now.
func (p *patient) page() triage.Page {
	page := triage.Page{PageRequest: p.OpenEpisode().LastPageRequest()}
	for _, alert := range p.Alerts {
		if alert.Pages {
			page.Shown = append(page.Shown, triage.Sighting{ID: alert.ID, Version: alert.Version, Severity: alert.Severity})
		}
	}
	p.Pages = append(p.Pages, page)
	return page
}

func (p *patient) unanswered() (rules []clinical.Rule) {
	for _, alert := range p.Unanswered() {
		rules = append(rules, alert.Rule)
	}
	return rules
}

func TestAnAlertThatJoinsAfterTheAnswerCallsAgain(t *testing.T) {
	p := admit().finds(news2, urgent)
	p.Answer("a nurse")
	assert.Len(t, p.finds(fastPulse, critical).calls(), 2)
}

func TestAPageStandsForTheVitalSignsOfItsSetAndNoMore(t *testing.T) {
	p := admit().finds(news2, urgent, on(clinical.HeartRate))
	page := p.page()
	p.finds(clinical.RuleSystolicFall, urgent, on(clinical.SystolicBP))
	p.finds(fastPulse, critical, on(clinical.HeartRate))
	p.finds(clinical.RuleAKI, urgent, on(clinical.Creatinine))
	require.Len(t, p.calls(), 1)

	p.AnswerPage(page, "a nurse")
	assert.Equal(t, []clinical.Rule{fastPulse, clinical.RuleAKI}, p.unanswered())
	assert.Equal(t, []triage.Reason{triage.BecauseNew, triage.BecauseUnseen}, p.calls())
}

func TestAPageStandsForAWorseningOnlyIfItGaveTheReadings(t *testing.T) {
	p := admit().finds(news2, urgent, total(5), on(clinical.HeartRate))
	page := p.after(time.Hour).finds(fastPulse, critical, on(clinical.HeartRate)).page()
	p.finds(news2, critical, total(7), on(clinical.HeartRate)).AnswerPage(page, "a nurse")
	assert.Empty(t, p.unanswered(), "a slower scorer, on the same set")

	page = p.after(time.Hour).finds(news2, critical, total(9), on(clinical.HeartRate)).page()
	p.after(0).finds(news2, critical, total(13), on(clinical.SystolicBP)).AnswerPage(page, "a nurse")
	assert.Equal(t, []clinical.Rule{news2}, p.unanswered(), "another message, after the page")
}

func TestWhatAnotherPageShowedIsNotPagedAgain(t *testing.T) {
	p := admit().finds(news2, urgent, on(clinical.HeartRate))
	nurses := p.page()
	p.finds(fastPulse, critical, on(clinical.HeartRate)).page()
	p.AnswerPage(nurses, "a nurse")
	assert.Equal(t, []clinical.Rule{fastPulse}, p.unanswered())
	assert.Len(t, p.calls(), 1)
}

func TestAnAnswerWithNoVersionLeavesAResultThatWasNeverPaged(t *testing.T) {
	p := admit().finds(news2, critical, on(clinical.HeartRate))
	p.page()
	p.after(0).finds("spo2_low", critical, on(clinical.SpO2))
	p.after(0).finds("potassium_high", critical, on(clinical.Potassium))
	p.Acknowledge(p.Alerts[0], triage.Reply{By: "a program"})
	assert.Equal(t, []clinical.Rule{"potassium_high"}, p.unanswered())
	assert.Len(t, p.calls(), 2)
}

func TestAnotherChangeOfSettingsDoesNotPageAboutALateFinding(t *testing.T) {
	p := admit()
	p.Apply(clinical.Finding{Rule: news2, At: p.Now, Severity: critical}, triage.Origin{Seq: 1, Late: true})
	p.ApplyCare()
	assert.Empty(t, p.calls())
}

func TestAnEpisodeEscalatesExactlyWhileAPagingAlertIsOpen(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	rules := []clinical.Rule{news2, fastPulse, "potassium_high", clinical.RuleStaffConcern}
	admitted := admit()
	for range 500 {
		p := &patient{Subject: &triage.Subject{Policy: admitted.Policy, Now: admitted.Now}, set: 1}
		p.finds(news2, urgent)
		for range 40 {
			alert := p.Alerts[random.IntN(len(p.Alerts))]
			switch random.IntN(8) {
			case 0:
				p.Acknowledge(alert, triage.Reply{By: "a nurse", Version: random.Int64N(alert.Version + 1)})
			case 1:
				p.Resolve(alert, "a nurse", "artefact")
			case 2:
				p.Care = []triage.Care{triage.Monitored, triage.OnComfortCare}[random.IntN(2)]
				p.ApplyCare()
			case 3:
				p.RequestPageAgain(triage.BecauseNotReassessed)
			default:
				severity := []clinical.Severity{normal, warning, urgent, critical}[random.IntN(4)]
				p.after(time.Duration(random.IntN(3))*time.Hour).finds(rules[random.IntN(len(rules))], severity)
			}
			episode := p.OpenEpisode()
			open := slices.ContainsFunc(p.Alerts, func(alert *triage.Alert) bool { return alert.Pages && alert.Status == triage.Open })
			require.Equal(t, open, episode != nil && episode.Answered < episode.LastPageRequest())
		}
	}
}

func TestTheVitalSignsOfOneRoundCallOnce(t *testing.T) {
	begun := func() (*patient, triage.Page) {
		p := admit().finds(fastPulse, critical, on(clinical.HeartRate))
		return p, p.page()
	}
	for name, test := range map[string]struct {
		after   time.Duration
		measure clinical.Measure
		calls   int
	}{
		"another vital sign":         {2 * time.Second, clinical.SpO2, 1},
		"at the end of the round":    {3 * time.Minute, clinical.SpO2, 1},
		"after the round":            {3*time.Minute + time.Second, clinical.SpO2, 2},
		"a vital sign taken again":   {time.Minute, clinical.HeartRate, 2},
		"a result, which is no part": {2 * time.Second, clinical.Potassium, 2},
	} {
		p, _ := begun()
		assert.Len(t, p.after(test.after).finds(news2, critical, on(test.measure)).calls(), test.calls, name)
	}

	for name, answer := range map[string]func(*patient, triage.Page){
		"the page":  func(p *patient, page triage.Page) { p.AnswerPage(page, "a nurse") },
		"the alert": func(p *patient, _ triage.Page) { p.Acknowledge(p.Alerts[0], triage.Reply{By: "a program"}) },
	} {
		p, page := begun()
		p.after(2*time.Second).finds("spo2_low", critical, on(clinical.SpO2))
		assert.Len(t, p.LeftBy(page), 1)
		answer(p, page)
		assert.Equal(t, []clinical.Rule{"spo2_low"}, p.unanswered(), "an answer to %s", name)
		assert.Equal(t, []triage.Reason{triage.BecauseNew, triage.BecauseUnseen}, p.calls(), "an answer to %s", name)
	}
}
