package scoring_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/chart/chartdb"
	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/intake"
	"github.com/vigil-health/vigil/internal/monitor/alerts"
	"github.com/vigil-health/vigil/internal/monitor/scoring"
	"github.com/vigil-health/vigil/internal/platform/policies"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/policy"
	"github.com/vigil-health/vigil/internal/testkit/charttest"
	"github.com/vigil-health/vigil/internal/testkit/scoringtest"
)

// These tests change the process's catalogue, so none is parallel.

const fastRule = "rules: {custom: [{name: fast, when: heart_rate >= 100, severity: urgent, says: Fast}]}\n"

func transfer(t *testing.T, hospital *scoringtest.Hospital, stay scoringtest.Stay, ward string, after time.Duration) {
	t.Helper()
	hospital.Do(func(tx *postgres.Tx) error {
		return hospital.Intake.Transfer(t.Context(), tx, scoringtest.Physician, stay.ID, ward, "1", hospital.Start.Add(after))
	})
	stay.Score()
}

func latestOf(t *testing.T, hospital *scoringtest.Hospital, stay scoringtest.Stay) *scoring.Scores {
	t.Helper()
	row, err := chartdb.New(hospital.DB).GetEncounter(t.Context(), stay.ID)
	require.NoError(t, err)
	all, err := scoring.Latest(t.Context(), hospital.DB, hospital.Policy.Current(), []models.Encounter{row.Encounter}, hospital.Start)
	require.NoError(t, err)
	return all[stay.ID]
}

func TestANewPolicyPagesNobodyAboutThePast(t *testing.T) {
	hospital := scoringtest.Open(t)
	hospital.Apply("{}")
	stay := hospital.Admit("5A")
	temperature := stay.Record(charttest.Well + " heart_rate=105; 1h temperature=37")
	stay.Record("2h " + charttest.Well)
	before := stay.History(clinical.NEWS2)

	hospital.Apply("rules:\n  thresholds: {heart_rate: {warning_high: 95, critical_high: 100}}\n  custom: [{name: fast, when: heart_rate >= 100, severity: urgent, says: Fast}]")
	hospital.Restart()
	stay.Score()
	assert.Equal(t, before, stay.History(clinical.NEWS2))
	stay.Record("30m spo2=97")
	stay.Amend(temperature, "37.1")
	stay.Order(intake.Order{SpO2Scale: new(clinical.Scale1), At: hospital.Start})
	assert.Zero(t, stay.PageRequests(), "however the old sets come to be scored again")

	stay.Record("3h heart_rate=105")
	assert.Equal(t, 1, stay.PageRequests())
	assert.EqualValues(t, 2, stay.Alerts("fast")[0].Explanation.PolicyVersion)
	assert.EqualValues(t, 1, before[0].PolicyVersion)
	assert.EqualValues(t, 2, latestOf(t, hospital, stay).ByName[clinical.NEWS2].PolicyVersion)
}

func TestAScorerGoesByAPolicyThatAnotherProcessHasJustApplied(t *testing.T) {
	hospital := scoringtest.Open(t)
	stay := hospital.Admit("5A")
	stay.Record(charttest.Well)
	t.Cleanup(clinical.BuiltIn.Use)
	const ferritin = "measures: {ferritin: {unit: ug/L, plausible: [0, 100000]}}\nrules: {thresholds: {ferritin: {critical_high: 10000}}}"
	_, err := policies.NewLive(policy.Default()).Apply(t.Context(), hospital.DB, policies.Change{YAML: ferritin, Source: policies.FromAPI, By: scoringtest.Physician})
	require.NoError(t, err)

	stay.Record("1h ferritin=12000@mcg/l")
	require.Len(t, stay.Alerts("ferritin_high"), 1)
	assert.Equal(t, 1, stay.PageRequests())
}

func TestATransferIsJudgedOnlyWhereTheWardsRulesDiffer(t *testing.T) {
	hospital := scoringtest.Open(t)
	hospital.Apply("wards: {ICU: {rules: {thresholds: {heart_rate: {critical_high: 160}}}, alerts: {never_page: [news2]}}, HDU: {}}")
	stay := hospital.Admit("icu")
	stay.Record(charttest.Well + " heart_rate=150")
	assert.Zero(t, stay.PageRequests())

	transfer(t, hospital, stay, "5A", time.Hour)
	assert.Equal(t, 1, stay.PageRequests())
	assert.Equal(t, clinical.Critical, stay.Alerts("heart_rate_high")[0].Severity)
	assert.True(t, stay.Alerts(clinical.RuleNEWS2)[0].Pages)

	scores := len(stay.History(clinical.NEWS2))
	transfer(t, hospital, stay, "HDU", 2*time.Hour)
	assert.Len(t, stay.History(clinical.NEWS2), scores)
	assert.Equal(t, 1, stay.PageRequests())

	stay.Record("30m systolic_bp=120 heart_rate=155")
	assert.Equal(t, 1, stay.PageRequests(), "it is no worse")
}

func TestANewWardIsCalledAboutWhatTheLastOneKeptQuiet(t *testing.T) {
	hospital := scoringtest.Open(t)
	hospital.Apply("wards: {ICU: {alerts: {never_page: [aki, pulse_above_systolic, unresponsive, news2]}}}")
	const shocked = " heart_rate=110 systolic_bp=102"
	for _, c := range []struct {
		chart string
		rule  clinical.Rule
		pages bool
	}{
		{"creatinine=1; 1h creatinine=3.2", clinical.RuleAKI, true},
		{"5h" + shocked, clinical.RulePulseAboveSystolic, true},
		{"5h acvpu=U", clinical.RuleUnresponsive, true},
		{"1h" + shocked, clinical.RulePulseAboveSystolic, false},
		{"5h" + shocked + "; 5h30m heart_rate=80 systolic_bp=120", clinical.RulePulseAboveSystolic, false},
	} {
		stay := hospital.Admit("ICU")
		stay.Record(c.chart)
		require.Zero(t, stay.PageRequests(), c.chart)
		transfer(t, hospital, stay, "5A", 6*time.Hour)
		assert.Equal(t, c.pages, stay.Alerts(c.rule)[0].Pages, c.chart)
		assert.LessOrEqual(t, stay.PageRequests(), 1, c.chart)
	}
}

func TestTheLastPrimaryScoreStandsUntilTheNewOneIsGiven(t *testing.T) {
	const mews = "primary: mews\nscores: {mews: {parts: {heart_rate: [[0, 0], [101, 1]]}, levels: [{from: 0, name: low}]}}"
	hospital := scoringtest.Open(t)
	stay := hospital.Admit("5A")
	stay.Record(charttest.Well)
	hospital.Apply(mews)
	assert.Equal(t, clinical.NEWS2, latestOf(t, hospital, stay).Primary)

	stay.Record("1h heart_rate=105")
	latest := latestOf(t, hospital, stay)
	assert.Equal(t, clinical.ScoreName("mews"), latest.Primary)
	assert.Equal(t, clinical.RiskUnscored, latest.ByName[clinical.NEWS2].Risk)

	hospital.Apply("{}")
	assert.Equal(t, 1, *latestOf(t, hospital, stay).ByName["mews"].Total)
	stay.Record("2h " + charttest.Well)
	assert.Equal(t, clinical.NEWS2, latestOf(t, hospital, stay).Primary)
}

func TestAnAlertWhoseRuleHasGoneEndsOnceItIsAnswered(t *testing.T) {
	hospital := scoringtest.Open(t)
	hospital.Apply(fastRule)
	stay := hospital.Admit("5A")
	stay.Record("heart_rate=105")
	hospital.Apply("{}")
	stay.Record("1h " + charttest.Well)
	assert.Equal(t, triage.Open, stay.Alerts("fast")[0].Status)

	hospital.Do(func(tx *postgres.Tx) error {
		return alerts.Update(t.Context(), tx, hospital.Policy, stay.ID, func(subject *alerts.Subject) error {
			subject.Answer("test nurse")
			return nil
		})
	})
	stay.Record("2h " + charttest.Well)
	assert.Equal(t, triage.Resolved, stay.Alerts("fast")[0].Status)
}
