package backtest_test

import (
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/rules"
	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/monitor/backtest"
	"github.com/vigil-health/vigil/internal/testkit/charttest"
)

// waitingStay has a monitor's value waiting to count wherever the stay is cut, with laboratory results in between.
func waitingStay(t *testing.T) []*clinical.Reading {
	var chart strings.Builder
	for hour := range 150 {
		fmt.Fprintf(&chart, "%dh heart_rate=70; %dh30m monitor heart_rate=150 spo2=85 respiratory_rate=30;", hour, hour)
		for second := 1; second < 40; second++ {
			fmt.Fprintf(&chart, "%dh30m%ds potassium=4;", hour, second)
		}
	}
	return charttest.Readings(t, chart.String())
}

func TestALongStayInStretchesIsAsItIsWhole(t *testing.T) {
	unruly := charttest.Normalize(t, charttest.Random(rand.New(rand.NewPCG(1, 0)), 700))
	for _, readings := range [][]*clinical.Reading{unruly, waitingStay(t)} {
		patient := &clinical.Patient{AdmittedAt: readings[0].At, Settings: []clinical.DatedSettings{{}}}
		var findings []clinical.Finding
		scores := map[clinical.ScoreName][]*clinical.Score{}
		for _, scorer := range rules.Scorers(&hospital.Rules) {
			for _, assessment := range scorer.ReplayUntil(patient, readings, readings[len(readings)-1].At.Add(time.Hour)) {
				findings = append(findings, assessment.Findings...)
				if score := assessment.Score; score != nil {
					scores[score.Name] = append(scores[score.Name], score)
				}
			}
		}
		slices.SortStableFunc(findings, triage.InOrder)

		stay := backtest.Stay{Readings: slices.Values(readings)}
		isSame := func(a, b clinical.Finding) bool {
			return a.Rule == b.Rule && a.At.Equal(b.At) && a.Severity == b.Severity && a.Summary == b.Summary
		}
		assert.True(t, slices.EqualFunc(findings, stay.Findings(&hospital.Rules), isSame))
		assert.True(t, assert.ObjectsAreEqual(scores, stay.Scores(&hospital.Rules)))

		var out strings.Builder
		require.NoError(t, backtest.WriteBurden(&out, hospital, slices.Values([]backtest.Stay{stay})))
		subject := backtest.Triage(findings, &hospital.Alerts)
		assert.Contains(t, out.String(), fmt.Sprintf("\nall,%d,%d,", len(subject.Alerts), len(requests(subject))))
	}
}

type closedPipe struct{}

func (closedPipe) Write([]byte) (int, error) { return 0, io.ErrClosedPipe }

func TestScoresAreWrittenAsTheyComeAndStopWhenNobodyReads(t *testing.T) {
	stay := backtest.Stay{Readings: slices.Values(charttest.Readings(t, charttest.Hourly(0, 20, charttest.Well)))}
	endless := func(yield func(backtest.Stay) bool) {
		for wanted := true; wanted; {
			wanted = yield(stay)
		}
	}
	require.ErrorIs(t, backtest.WriteScores(closedPipe{}, &hospital.Rules, endless), io.ErrClosedPipe)
}
