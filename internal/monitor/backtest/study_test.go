package backtest_test

import (
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/monitor/backtest"
	"github.com/vigil-health/vigil/internal/policy"
	"github.com/vigil-health/vigil/internal/testkit/charttest"
)

// Each critical result pages, so a chart of these has its pages just where it says.
const (
	page  = " potassium=6.5"
	quiet = " sodium=140"
)

func stayOf(t *testing.T, chart string, moves ...backtest.Move) backtest.Stay {
	return backtest.Stay{Name: "SYNTHETIC", Moves: moves, Readings: slices.Values(charttest.Readings(t, chart))}
}

func hour(count int) time.Time { return charttest.Start.Add(time.Duration(count) * time.Hour) }

func with(stay backtest.Stay, outcomeHours ...int) backtest.Stay {
	for _, count := range outcomeHours {
		stay.Outcomes = append(stay.Outcomes, hour(count))
	}
	return stay
}

func studyOf(t *testing.T, policies ...string) backtest.Study {
	study := backtest.Study{Outcome: &backtest.Outcome{Name: "arrest", Window: 12 * time.Hour}}
	for _, yaml := range policies {
		parsed, err := policy.Parse(yaml)
		require.NoError(t, err)
		study.Trials = append(study.Trials, backtest.Trial{Name: "trial", Policy: parsed})
	}
	return study
}

func run(t *testing.T, study backtest.Study, stays ...backtest.Stay) []backtest.Result {
	results, err := study.Run(slices.Values(stays))
	require.NoError(t, err)
	return results
}

func TestFiguresFollowTheirDefinitions(t *testing.T) {
	results := run(t, studyOf(t, "", "rules: {thresholds: {potassium: {critical_high: 7}, lactate: {critical_high: 3}}}"),
		with(stayOf(t, quiet+"; 11h59m"+page+"; 12h"+page+"; 24h"+page+"; 24h1m"+page+"; 48h"+quiet), 24, 40),
		with(stayOf(t, quiet+"; 18h"+page+" glucose=40; 24h"+quiet), 20),
		with(stayOf(t, page+"; 15h lactate=3.5; 24h"+quiet), 20),
		stayOf(t, page+"; 24h"+quiet),
		stayOf(t, quiet+"; 72h"+quiet),
	)
	got := results[0]
	assert.Equal(t, []int{5, 7, 3, 2, 3, 1, 1}, []int{got.Stays, got.Pages, got.Outcomes, got.OutcomesWarned, got.PagesInWindow, got.PagesAfterOnset, got.OthersPaged})
	assert.InDelta(t, 100*7/8.0, *got.Burden, 1e-6)
	assert.InDelta(t, 2/3.0, *got.Sensitivity, 1e-6)
	assert.InDelta(t, 3/7.0, *got.PPV, 1e-6)
	assert.InDelta(t, 3/6.0, *got.EarlyPPV, 1e-6)
	assert.InDelta(t, (12+2)/2.0, *got.Lead, 1e-6)

	require.Len(t, got.ByRule, 2)
	potassium, glucose := got.ByRule[0], got.ByRule[1]
	assert.Equal(t, []int{7, 1, 7}, []int{potassium.Pages, glucose.Pages, potassium.PagesLed + glucose.PagesLed})
	assert.InDelta(t, 100/8.0, *glucose.Burden, 1e-6, "over the days of every stay")
	assert.InDelta(t, 1/3.0, *glucose.Sensitivity, 1e-6, "of every outcome")
	assert.Equal(t, []int{1, 1}, []int{results[1].Gained, results[1].Lost})
}

func TestAnOnsetCountsOnlyNearItsStay(t *testing.T) {
	study := studyOf(t, "")
	study.Outcome.Offset = 6 * time.Hour
	stay := stayOf(t, page+"; 24h"+quiet)
	for given, counts := range map[int]bool{-7: false, -6: true, 24 + 48 - 6: true, 24 + 48 - 5: false} {
		got := run(t, study, with(stay, given))[0]
		assert.Equal(t, counts, got.Outcomes == 1, given)
		assert.Equal(t, 1, got.Outcomes+got.LeftOut, given)
	}
	assert.Equal(t, 1, run(t, study, with(stay, -500, 3))[0].OutcomesWarned, "an earlier admission's outcome hides nothing")
}

func TestWithoutAnOutcomeThereIsOnlyTheBurden(t *testing.T) {
	study := studyOf(t, "")
	study.Outcome = nil
	got := run(t, study, stayOf(t, page+"; 24h"+quiet+"; 1000h"+quiet+"; 1024h"+quiet))[0]
	assert.InDelta(t, 50, *got.Burden, 1e-6, "the weeks between two admissions are no patient-days")
	assert.Nil(t, got.Sensitivity)
	assert.Nil(t, got.PPV)
}

func TestWardsShareOutTheDaysPagesAndOutcomes(t *testing.T) {
	const yaml = `
rules: {custom: [{name: racing, when: heart_rate > 170, severity: urgent, says: Racing}, {name: inflamed, when: crp > 200, severity: urgent, says: Inflamed}]}
wards:
  ICU: {also: [ITU], rules: {thresholds: {potassium: {critical_high: 7}}}}
  HDU: {alerts: {reminder: 8h}}
  6B: {paging: {callback: ext 4410}}`
	moves := []backtest.Move{{Ward: "5A"}, {At: hour(12), Ward: "icu"}, {At: hour(20), Ward: "ITU"}}
	stay := stayOf(t, "heart_rate=70; 2h"+page+"; 3h potassium=4; 30h"+page+"; 60h"+quiet, moves...)
	got := run(t, studyOf(t, yaml), with(stay, 12))[0]
	require.Len(t, got.ByWard, 2)
	summary := func(ward backtest.WardFigures) []any {
		return []any{ward.Ward, ward.PatientDays, ward.Pages, ward.Outcomes, ward.OutcomesWarned}
	}
	assert.Equal(t, []any{"5A", 0.5, 1, 1, 1}, summary(got.ByWard[0]), "the transfer is the outcome of the ward that was left")
	assert.Equal(t, []any{"ICU", 2.0, 0, 0, 0}, summary(got.ByWard[1]))
	assert.Equal(t, []string{"HDU"}, got.IdleWards)
	assert.Equal(t, []clinical.Rule{"inflamed"}, got.IdleRules)
}

func TestThePagesAreCSVThatASpreadsheetDoesNotRun(t *testing.T) {
	var out strings.Builder
	study := studyOf(t, `rules: {custom: [{name: fast, when: heart_rate > 100, severity: urgent, says: "=Fast"}]}`)
	study.Trials[0].Name = "-trial"
	study.Pages = &out
	stay := with(stayOf(t, "heart_rate=101; 20h"+page+"; 30h"+page, backtest.Move{Ward: "@5A"}), 24)
	stay.Name = "=1+1"
	stay.Visit = "+1"
	run(t, study, stay)
	assert.Equal(t, `policy,patient,visit,time,ward,rule,severity,reason,rules,summary,onset,hours_before_onset,timing
'-trial,'=1+1,'+1,2024-03-04T08:00:00Z,'@5A,fast,urgent,new,fast,'=Fast: Pulse 101 /min,2024-03-05T08:00:00Z,24.00,before_window
'-trial,'=1+1,'+1,2024-03-05T04:00:00Z,'@5A,potassium_high,critical,new,potassium_high,Potassium 6.5 mmol/L is high (critical limit: 6),2024-03-05T08:00:00Z,4.00,in_window
'-trial,'=1+1,'+1,2024-03-05T14:00:00Z,'@5A,potassium_high,critical,new,potassium_high,Potassium 6.5 mmol/L is high (critical limit: 6),2024-03-05T08:00:00Z,-6.00,after_onset
`, out.String())

	study.Pages = closedPipe{}
	_, err := study.Run(slices.Values([]backtest.Stay{stay}))
	require.ErrorIs(t, err, io.ErrClosedPipe)
}

func TestLeavingOutTheScorersThatCannotPageLosesNoPage(t *testing.T) {
	readings := charttest.Normalize(t, charttest.Random(rand.New(rand.NewPCG(2, 0)), 300))
	stay := backtest.Stay{Readings: slices.Values(readings)}
	counts := map[int]bool{}
	for _, yaml := range []string{"", "alerts: {always_page: [sofa_rise]}", "alerts: {always_page: [infection_question]}", "alerts: {page_from: warning}"} {
		study := studyOf(t, yaml)
		trial := study.Trials[0].Policy
		want := len(requests(backtest.Triage(stay.Findings(&trial.Rules), &trial.Alerts)))
		assert.Equal(t, want, run(t, study, stay)[0].Pages, yaml)
		counts[want] = true
	}
	assert.Greater(t, len(counts), 1)

	onWard := stayOf(t, "platelets=200; 1h platelets=90", backtest.Move{Ward: "5A"})
	assert.Equal(t, 1, run(t, studyOf(t, "wards: {5A: {alerts: {always_page: [sofa_rise]}}}"), onWard)[0].Pages)
}
