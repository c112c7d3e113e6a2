package triage_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/policy"
	"github.com/vigil-health/vigil/internal/testkit/charttest"
)

const (
	normal, warning, urgent, critical = clinical.Normal, clinical.Warning, clinical.Urgent, clinical.Critical

	news2     = clinical.RuleNEWS2
	fastPulse = clinical.Rule("heart_rate_high")
)

// patient is a subject with a clock that moves a set at a time.
type patient struct {
	*triage.Subject
	set int64
}

func admit() *patient {
	return &patient{Subject: &triage.Subject{Policy: &policy.Default().Alerts, Now: charttest.Start}, set: 1}
}

func (p *patient) after(span time.Duration) *patient {
	p.Now = p.Now.Add(span)
	p.set++
	return p
}

func (p *patient) finds(rule clinical.Rule, severity clinical.Severity, changes ...func(*clinical.Finding)) *patient {
	finding := clinical.Finding{Rule: rule, At: p.Now, Severity: severity, Conclusive: true}
	for _, change := range changes {
		change(&finding)
	}
	p.Apply(finding, triage.Origin{Seq: p.set})
	return p
}

func incomplete(f *clinical.Finding) { f.Conclusive = false }

func total(level int) func(*clinical.Finding) {
	return func(f *clinical.Finding) {
		f.Level = level
		f.Step = 2
	}
}

func (p *patient) calls() (reasons []triage.Reason) {
	for _, episode := range p.Episodes {
		for _, request := range episode.PageRequests {
			reasons = append(reasons, request.Reason)
		}
	}
	return reasons
}

func TestOneSetCallsOnceWhateverItRaises(t *testing.T) {
	p := admit().finds(news2, urgent)
	p.finds(fastPulse, critical).finds("spo2_low", warning)
	assert.Len(t, p.Alerts, 3)
	assert.Len(t, p.calls(), 1)
	assert.Equal(t, critical, p.OpenEpisode().Severity)
}

func TestALateResultForAnAnsweredSetsTimeStillCalls(t *testing.T) {
	p := admit().finds(news2, urgent).after(0).finds(fastPulse, critical)
	assert.Len(t, p.calls(), 1, "the first call is still out")
	p.Answer("a nurse")
	assert.Len(t, p.after(0).finds("potassium_high", critical).calls(), 2)
}

func TestWorseCallsAndTheSameDoesNot(t *testing.T) {
	p := admit().finds(news2, urgent, total(5))
	p.Answer("a nurse")
	p.after(time.Hour).finds(news2, urgent, total(6)).after(9*time.Hour).finds(news2, urgent, total(5))
	assert.Equal(t, triage.Acknowledged, p.Alerts[0].Status)

	p.after(time.Minute).finds(news2, critical, total(7)).after(time.Minute).finds(news2, critical, total(8)).after(time.Minute).finds(news2, critical, total(9))
	assert.Equal(t, []triage.Reason{triage.BecauseNew, triage.BecauseWorse, triage.BecauseWorse}, p.calls())
	assert.Equal(t, triage.Open, p.Alerts[0].Status)
	assert.Len(t, p.Alerts, 1)
}

func TestHighRiskIsRemindedEveryFourHours(t *testing.T) {
	p := admit().finds(news2, critical)
	for range 8 {
		p.after(time.Hour).finds(news2, critical)
	}
	assert.Equal(t, []triage.Reason{triage.BecauseNew, triage.BecauseReminder, triage.BecauseReminder}, p.calls())
}

func TestAValueAtTheBoundaryDoesNotFlap(t *testing.T) {
	p := admit()
	for range 10 {
		p.finds(news2, urgent).after(20*time.Minute).finds(news2, normal).after(39*time.Minute).finds(news2, normal).after(time.Minute)
	}
	assert.Len(t, p.Changes, 1)
	assert.Len(t, p.calls(), 1)
}

func TestRecoveryThatLastsEasesThenResolves(t *testing.T) {
	p := admit().finds(news2, critical).after(time.Hour).finds(news2, warning).after(time.Hour).finds(news2, normal)
	alert := p.Alerts[0]
	assert.Equal(t, warning, alert.Severity)
	assert.Nil(t, p.OpenEpisode(), "a warning does not page")
	assert.False(t, alert.Ended())

	p.after(time.Hour).finds(news2, normal)
	assert.Equal(t, triage.Resolved, alert.Status)
	assert.Len(t, p.after(time.Hour).finds(news2, urgent).Episodes, 2)
}

func TestAnIncompleteScoreNeverResolvesButARelapseCalls(t *testing.T) {
	p := admit().finds(news2, urgent, incomplete)
	for range 24 {
		p.after(time.Hour).finds(news2, normal, incomplete)
	}
	assert.Equal(t, urgent, p.Alerts[0].Severity)
	assert.False(t, p.Alerts[0].Ended())
	assert.Equal(t, []triage.Reason{triage.BecauseNew, triage.BecauseBack}, p.after(time.Hour).finds(news2, urgent, incomplete).calls())
}

func TestWhichRuleGivesAReminderDecidesNoLaterPage(t *testing.T) {
	for _, totals := range [][3]int{{10, 7, 9}, {7, 8, 9}} {
		for _, scoreIsFirst := range []bool{true, false} {
			p := admit().finds(news2, critical, total(totals[0])).finds(fastPulse, critical)
			p.Answer("nurse")
			p.after(4 * time.Hour)
			if !scoreIsFirst {
				p.finds(fastPulse, critical)
			}
			p.finds(news2, critical, total(totals[1])).finds(fastPulse, critical).Answer("nurse")
			p.after(time.Hour).finds(news2, critical, total(totals[2]))
			assert.Equal(t, []triage.Reason{triage.BecauseNew, triage.BecauseReminder, triage.BecauseWorse}, p.calls(), "%v %v", totals, scoreIsFirst)
		}
	}
}

func TestSnoozeHoldsRemindersAndWorseBreaksThrough(t *testing.T) {
	p := admit().finds(news2, critical, total(7)).after(2 * time.Hour)
	alert := p.Alerts[0]
	require.Error(t, p.Snooze(alert, 4*time.Hour+time.Minute, "a nurse", "in theatre"))
	require.NoError(t, p.Snooze(alert, 4*time.Hour, "a nurse", "in theatre"))
	assert.Equal(t, triage.Acknowledged, alert.Status)
	assert.Len(t, p.after(3*time.Hour).finds(news2, critical, total(7)).calls(), 1)
	assert.False(t, p.RequestPageAgain(triage.BecauseReminder))

	assert.Len(t, p.after(time.Minute).finds(news2, critical, total(9)).calls(), 2)
	assert.False(t, alert.Snoozed(p.Now))
}

func TestAnsweringAWarningLeavesThePageRunning(t *testing.T) {
	p := admit().finds("spo2_low", warning).finds(news2, critical).finds(fastPulse, critical)
	p.Acknowledge(p.Alerts[0], triage.Reply{By: "a nurse"})
	assert.Zero(t, p.OpenEpisode().Answered)
	p.Acknowledge(p.Alerts[1], triage.Reply{By: "a nurse"})
	assert.Equal(t, 1, p.OpenEpisode().Answered)
	assert.Equal(t, triage.Acknowledged, p.Alerts[2].Status)
}

func TestComfortCareSilencesAllButStaffConcern(t *testing.T) {
	p := admit().finds(news2, critical)
	p.Care = triage.OnComfortCare
	p.ApplyCare()
	assert.Nil(t, p.OpenEpisode())
	assert.Len(t, p.after(5*time.Hour).finds(news2, critical).finds(fastPulse, critical).calls(), 1)
	assert.Len(t, p.after(0).finds(clinical.RuleStaffConcern, urgent).calls(), 2)
	p.Answer("a nurse")
	assert.Len(t, p.after(time.Minute).finds(clinical.RuleStaffConcern, urgent).calls(), 3, "each concern calls")

	p.Care = triage.Monitored
	assert.Len(t, p.after(time.Minute).finds(news2, critical).calls(), 4, "lifting comfort care lets the open alert page again")
}

func TestAfterTheStayOnlyACriticalResultCallsAndAfterDeathNothing(t *testing.T) {
	p := admit().finds(news2, critical)
	p.EndStay("a physician", triage.PatientDischarged, 1)
	assert.Nil(t, p.OpenEpisode())
	p.Care = triage.Discharged
	p.Audience = triage.ForStrayResult
	assert.Len(t, p.after(time.Hour).finds(clinical.RuleAKI, urgent).calls(), 1)
	assert.Equal(t, triage.ForStrayResult, p.finds("potassium_high", critical).OpenEpisode().Audience)

	dead := admit()
	dead.Care = triage.Closed
	assert.Empty(t, dead.finds(fastPulse, critical).calls())
}

func TestHistoryNeitherCallsNorHidesALiveAlert(t *testing.T) {
	p := admit()
	p.Apply(clinical.Finding{Rule: news2, At: p.Now, Severity: critical}, triage.Origin{Seq: 1, Historical: true})
	assert.Equal(t, triage.Historical, p.Alerts[0].Status)
	assert.Empty(t, p.calls())
	assert.Len(t, p.after(time.Hour).finds(news2, urgent).calls(), 1)
}

func TestReconsideringAnAlert(t *testing.T) {
	for remaining, want := range map[clinical.Severity]struct {
		status triage.Status
		told   int
	}{normal: {triage.Retracted, 1}, warning: {triage.Open, 1}, critical: {triage.Open, 0}} {
		p := admit().finds(fastPulse, critical)
		p.Reconsider(p.Alerts[0], []clinical.Finding{{Rule: fastPulse, At: p.Now, Severity: remaining}, {Rule: news2, At: p.Now, Severity: critical}}, 2)
		assert.Equal(t, want.status, p.Alerts[0].Status, remaining)
		assert.Len(t, p.Episodes[0].Corrections, want.told, remaining)
		assert.Equal(t, remaining == critical, p.OpenEpisode() != nil, remaining)
	}
}

func TestPolicyDecidesWhatPages(t *testing.T) {
	p := admit()
	p.Policy = &triage.Policy{PageFrom: critical, AlwaysPage: []clinical.Rule{clinical.RuleAKI}, NeverPage: []clinical.Rule{fastPulse}, Reminder: time.Hour}
	assert.Empty(t, p.finds(news2, urgent).finds(fastPulse, critical).calls())
	assert.Len(t, p.finds(clinical.RuleAKI, warning).calls(), 1)
}

func TestALateFindingIsShownAndHidesNoLaterOne(t *testing.T) {
	p := admit()
	p.Apply(clinical.Finding{Rule: news2, At: p.Now, Severity: critical}, triage.Origin{Seq: 1, Late: true})
	assert.Equal(t, triage.Open, p.Alerts[0].Status)
	assert.Empty(t, p.calls())
	assert.Len(t, p.after(time.Hour).finds(news2, urgent).calls(), 1)
	assert.Len(t, p.after(time.Hour).finds(news2, critical).calls(), 2)
}

func reading(measure clinical.Measure, source clinical.Source) func(*clinical.Finding) {
	return func(f *clinical.Finding) {
		f.Readings = []*clinical.Reading{{Measure: measure, Source: source, At: f.At}}
		f.Conclusive = source != clinical.Monitor
	}
}

func TestARelapseCallsAndSaysWhatIsSoNow(t *testing.T) {
	for _, source := range []clinical.Source{clinical.Monitor, clinical.Manual} {
		pulse := reading(clinical.HeartRate, source)
		p := admit().finds(fastPulse, critical, pulse)
		p.Answer("a nurse")
		p.after(time.Minute).finds(fastPulse, normal, pulse)
		p.after(30*time.Minute).finds(fastPulse, critical, pulse)
		assert.Len(t, p.calls(), 1, "%s: a wobble", source)

		p.after(time.Minute).finds(fastPulse, normal, pulse)
		p.after(90*time.Minute).finds(fastPulse, urgent, pulse)
		assert.Equal(t, []triage.Reason{triage.BecauseNew, triage.BecauseBack}, p.calls(), source)
		assert.Equal(t, urgent, p.Alerts[0].Severity)
		assert.Equal(t, p.Now, p.Alerts[0].Explanation.At)
	}
}

func TestADischargeEndsNoUnansweredCriticalResult(t *testing.T) {
	endedIn := func(care triage.Care, answered bool) *patient {
		p := admit().finds(fastPulse, critical, reading(clinical.HeartRate, clinical.Manual))
		p.finds("potassium_high", critical, reading(clinical.Potassium, clinical.Laboratory))
		if answered {
			p.Answer("a nurse")
		}
		p.after(time.Minute)
		p.Care = care
		p.Audience = triage.ForStrayResult
		p.EndStay("a clerk", triage.PatientDischarged, p.set)
		return p
	}
	home := endedIn(triage.Discharged, false)
	require.Len(t, home.Unanswered(), 1)
	assert.EqualValues(t, "potassium_high", home.Unanswered()[0].Rule)
	assert.Equal(t, triage.ForStrayResult, home.OpenEpisode().Audience)

	assert.Nil(t, endedIn(triage.Discharged, true).OpenEpisode())
	assert.Nil(t, endedIn(triage.Closed, false).OpenEpisode())
}

func TestAStepBackFromTheBorderlineIsNoRelapse(t *testing.T) {
	p := admit().finds(clinical.RulePulseAboveSystolic, urgent)
	p.Answer("a nurse")
	for range 6 {
		p.after(time.Hour).finds(clinical.RulePulseAboveSystolic, normal, func(f *clinical.Finding) { f.Borderline = true })
	}
	p.after(time.Hour).finds(clinical.RulePulseAboveSystolic, urgent)
	assert.Len(t, p.calls(), 1)
}

func TestWhatJoinedACallThatIsRetractedGetsACallOfItsOwn(t *testing.T) {
	p := admit().finds(fastPulse, critical).finds("systolic_bp_low", critical)
	p.after(0).finds("pews", urgent)
	p.Reconsider(p.Alerts[0], nil, p.set)
	assert.Len(t, p.calls(), 1, "the first page is still true")
	p.Reconsider(p.Alerts[1], nil, p.set)
	assert.Len(t, p.calls(), 2)
	assert.Equal(t, []*triage.Alert{p.Alerts[2]}, p.Unanswered())
}
