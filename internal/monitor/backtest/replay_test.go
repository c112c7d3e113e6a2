package backtest_test

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/format/files"
	"github.com/vigil-health/vigil/internal/monitor/backtest"
	"github.com/vigil-health/vigil/internal/policy"
	"github.com/vigil-health/vigil/internal/testkit/charttest"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
)

var hospital = policy.Default()

func triaged(readings []*clinical.Reading) *triage.Subject {
	return backtest.Triage(backtest.Stay{Readings: slices.Values(readings)}.Findings(&hospital.Rules), &hospital.Alerts)
}

func requests(subject *triage.Subject) (all []triage.PageRequest) {
	for _, episode := range subject.Episodes {
		all = append(all, episode.PageRequests...)
	}
	return all
}

func TestScoresAsCSV(t *testing.T) {
	var out strings.Builder
	stay := backtest.Stay{Name: "=1+1", Readings: slices.Values(charttest.Readings(t, charttest.Well+" respiratory_rate=24; 1h platelets=90; 2h gcs_total=14; 3h sodium=140"))}
	require.NoError(t, backtest.WriteScores(&out, &hospital.Rules, slices.Values([]backtest.Stay{stay})))
	assert.Equal(t, `patient,time,news2,qsofa,gcs,sofa,news2_risk,news2_complete,qsofa_complete,gcs_complete,sofa_complete,news2_missing,qsofa_missing,gcs_missing,sofa_missing,primary,pews,pews_risk,pews_complete,pews_missing,maternity,maternity_risk,maternity_complete,maternity_missing
'=1+1,2024-03-04T08:00:00Z,2,1,,,low,true,true,,,,,,,news2,,,,,,,,
'=1+1,2024-03-04T09:00:00Z,,,,2,,,,,false,,,,respiratory liver cardiovascular cns renal,,,,,,,,,
'=1+1,2024-03-04T10:00:00Z,5,2,14,3,medium,true,true,true,false,,,,respiratory liver cardiovascular renal,news2,,,,,,,,
`, out.String())

	out.Reset()
	require.NoError(t, backtest.WriteScores(&out, &hospital.Rules, slices.Values([]backtest.Stay{
		{Name: "infant", BirthDate: new(charttest.Start.AddDate(0, -1, 0)), Readings: slices.Values(charttest.Readings(t, charttest.WellInfant+" heart_rate=55"))},
		{Name: "pregnant", Settings: clinical.Settings{Pregnant: true}, Readings: slices.Values(charttest.Readings(t, "temperature=38"))},
	})))
	_, rows, _ := strings.Cut(out.String(), "\n")
	assert.Equal(t, `infant,2024-03-04T08:00:00Z,,,,,unscored,,,,,,,,,pews,4,low,true,,,,,
pregnant,2024-03-04T08:00:00Z,,,,,unscored,,,,,,,,,maternity,,,,,2,low-medium,false,respiratory_rate spo2 systolic_bp diastolic_bp heart_rate
`, rows)
}

func TestBurdenFollowsThePolicyOnTrial(t *testing.T) {
	stays := []backtest.Stay{{Readings: slices.Values(charttest.Readings(t, "potassium=4; 24h potassium=6.5; 48h potassium=4"))}}
	for yaml, want := range map[string]string{
		"": "potassium_high,1,1,50.0,50.0,2.0\nall,1,1,50.0,50.0,2.0\n",
		"rules: {thresholds: {potassium: {critical_high: 7}}}": "potassium_high,1,0,50.0,0.0,2.0\nall,1,0,50.0,0.0,2.0\n",
	} {
		trial, err := policy.Parse(yaml)
		require.NoError(t, err)
		var out strings.Builder
		require.NoError(t, backtest.WriteBurden(&out, trial, slices.Values(stays)))
		_, rows, _ := strings.Cut(out.String(), "\n")
		assert.Equal(t, want, rows)
	}
}

func TestASlowBleedRaisesAnAlert(t *testing.T) {
	const well = charttest.Well
	subject := triaged(charttest.Readings(t, well+" heart_rate=76 systolic_bp=128; 4h "+well+" heart_rate=92 systolic_bp=116; 8h "+well+" heart_rate=108 systolic_bp=104"))
	require.Len(t, subject.Alerts, 1, "NEWS2 is only 2, and no threshold is crossed")
	assert.Contains(t, subject.Alerts[0].Explanation.Summary, "Shock index above 1")
	assert.Len(t, requests(subject), 1)
}

func TestADayOfSlippedProbesPagesOnlyForTheCollapse(t *testing.T) {
	const step, collapse = 5 * time.Second, 23*time.Hour + 30*time.Minute
	random := rand.New(rand.NewPCG(7, 7))
	var chart strings.Builder
	var slipEnds, nextSlip time.Duration
	slips, deep := 0, false
	for at := time.Duration(0); at < 24*time.Hour; at += step {
		pulse := 74 + random.IntN(9)
		spo2 := 96 + random.IntN(3)
		respiration := 14 + random.IntN(4)
		if at >= nextSlip+10*time.Minute {
			// A probe comes half off for up to 110 s, or right off for up to 15.
			slips++
			deep = random.IntN(3) == 0
			nextSlip = at + time.Duration(random.IntN(20))*time.Minute
			slipEnds = at + time.Duration(1+random.IntN(22))*step
			if deep {
				slipEnds = at + time.Duration(1+random.IntN(3))*step
			}
		}
		switch {
		case at >= collapse:
			pulse = 140 + random.IntN(9)
			spo2 = 82 + random.IntN(4)
			respiration = 32 + random.IntN(3)
		case at < slipEnds && deep:
			pulse = random.IntN(30)
			spo2 = 40 + random.IntN(25)
		case at < slipEnds:
			pulse = 135 + random.IntN(30)
			spo2 = 74 + random.IntN(14)
		}
		if at%(4*time.Hour) == 0 {
			fmt.Fprintf(&chart, "%s %s;", at-time.Second, charttest.Well)
		}
		fmt.Fprintf(&chart, "%s monitor heart_rate=%d spo2=%d respiratory_rate=%d;", at, pulse, spo2, respiration)
	}
	require.Greater(t, slips, 50)

	subject := triaged(charttest.Readings(t, chart.String()))
	calls := requests(subject)
	require.Len(t, calls, 1)
	assert.Equal(t, charttest.Start.Add(collapse+2*time.Minute), calls[0].SetAt)
	for _, alert := range subject.Alerts {
		assert.False(t, alert.OnsetAt.Before(charttest.Start.Add(collapse)), "a slip raised %s", alert.Rule)
	}
}

func TestRealStaysPageForAtMostAThirdOfTheirFindings(t *testing.T) {
	paths, err := filepath.Glob(testenv.Data(t, "data", "physionet2019", "stays", "*.psv"))
	require.NoError(t, err)
	profile, err := files.LoadProfile("physionet2019")
	require.NoError(t, err)
	collection, err := files.Read(paths, profile, time.Time{})
	require.NoError(t, err)
	require.Empty(t, collection.Rejections)
	require.Len(t, collection.Patients, 200)

	findings := 0
	pages := 0
	highScores := 0
	for _, patient := range collection.Patients {
		found := backtest.Stay{Readings: patient.Readings()}.Findings(&hospital.Rules)
		subject := backtest.Triage(found, &hospital.Alerts)
		calls := requests(subject)
		pages += len(calls)
		hadHighScore := map[*triage.Episode]bool{}
		for _, finding := range found {
			isThreshold := strings.HasSuffix(string(finding.Rule), "_high") || strings.HasSuffix(string(finding.Rule), "_low")
			if finding.Rule == clinical.RuleNEWS2 && *finding.Score.Total >= 5 || isThreshold && finding.Severity == clinical.Critical {
				findings++
			}
			if finding.Rule != clinical.RuleNEWS2 || *finding.Score.Total < 7 {
				continue
			}
			highScores++
			calledWithin := func(span time.Duration) bool {
				return slices.ContainsFunc(calls, func(s triage.PageRequest) bool { return !s.SetAt.After(finding.At) && finding.At.Sub(s.SetAt) <= span })
			}
			assert.True(t, calledWithin(4*time.Hour), "%s at %s had no page in the 4 h before", patient.MRN, finding.At)
			current := slices.IndexFunc(subject.Episodes, func(e *triage.Episode) bool {
				return !e.OpenedAt.After(finding.At) && (e.ClosedAt == nil || e.ClosedAt.After(finding.At))
			})
			require.GreaterOrEqual(t, current, 0)
			if episode := subject.Episodes[current]; !hadHighScore[episode] {
				hadHighScore[episode] = true
				assert.True(t, calledWithin(0), "%s at %s: the episode's first high score did not page", patient.MRN, finding.At)
			}
		}
	}
	t.Logf("%d findings, %d of them NEWS2 of 7 or more; %d pages under every rule", findings, highScores, pages)
	assert.InDelta(t, 4100, findings, 200)
	assert.LessOrEqual(t, 3*pages, findings)
}
