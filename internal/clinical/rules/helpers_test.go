package rules_test

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/rules"
	"github.com/vigil-health/vigil/internal/policy"
	"github.com/vigil-health/vigil/internal/testkit/charttest"
)

var (
	defaults   = &policy.Default().Rules
	primary    = rules.Primary(defaults)
	sepsis     = rules.Sepsis(defaults)
	sofa       = rules.SOFA(defaults)
	thresholds = rules.Thresholds(defaults)
	trends     = rules.Trends(defaults)

	adult    = with(clinical.Settings{})
	pregnant = with(clinical.Settings{Pregnant: true})
	onScale2 = with(clinical.Settings{SpO2Scale: clinical.Scale2})
)

const well = charttest.Well

func with(settings clinical.Settings) *clinical.Patient {
	return &clinical.Patient{AdmittedAt: charttest.Start, Settings: []clinical.DatedSettings{{From: charttest.Start, Settings: settings}}}
}

func agedMonths(months int) *clinical.Patient {
	return &clinical.Patient{AdmittedAt: charttest.Start, BirthDate: new(charttest.Start.Truncate(24*time.Hour).AddDate(0, -months, 0))}
}

// worstOf is the most severe finding of any scorer, at any time of a chart and of the silence after it.
func worstOf(t *testing.T, patient *clinical.Patient, chart string) (worst clinical.Severity) {
	t.Helper()
	readings := charttest.Readings(t, chart)
	for _, scorer := range rules.Scorers(defaults) {
		for _, assessment := range scorer.ReplayUntil(patient, readings, charttest.Start.AddDate(0, 0, 7)) {
			for _, found := range assessment.Findings {
				if found.Severity.Above(worst) {
					worst = found.Severity
				}
			}
		}
	}
	return worst
}

func last(t *testing.T, scorer rules.Scorer, patient *clinical.Patient, chart string) rules.Assessment {
	t.Helper()
	assessments := scorer.Replay(patient, charttest.Readings(t, chart))
	require.NotEmpty(t, assessments, chart)
	return assessments[len(assessments)-1]
}

func score(t *testing.T, scorer rules.Scorer, patient *clinical.Patient, chart string) *clinical.Score {
	t.Helper()
	result := last(t, scorer, patient, chart).Score
	require.NotNil(t, result, chart)
	return result
}

// finding is Normal if the rule had nothing to say at the chart's last moment.
func finding(t *testing.T, scorer rules.Scorer, patient *clinical.Patient, chart string, rule clinical.Rule) clinical.Finding {
	t.Helper()
	for _, found := range last(t, scorer, patient, chart).Findings {
		if found.Rule == rule {
			return found
		}
	}
	return clinical.Finding{}
}

// points is -1 for a part that is missing.
func points(result *clinical.Score, name clinical.PartName) int {
	for _, part := range result.Parts {
		if part.Name == name && part.Points != nil {
			return *part.Points
		}
	}
	return -1
}

// checkEdges puts each value of "value:points ..." in place of the X in a chart.
func checkEdges(t *testing.T, scorer rules.Scorer, patient *clinical.Patient, part clinical.PartName, chart, edges string) {
	t.Helper()
	for edge := range strings.FieldsSeq(edges) {
		value, want, _ := strings.Cut(edge, ":")
		filled := strings.ReplaceAll(chart, "X", value)
		assert.Equal(t, want, strconv.Itoa(points(score(t, scorer, patient, filled), part)), filled)
	}
}
