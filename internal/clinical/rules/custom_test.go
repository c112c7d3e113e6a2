package rules_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/rules"
	"github.com/vigil-health/vigil/internal/testkit/charttest"
)

const shock = "heart_rate / systolic_bp >= 1.3"

func withRule(t *testing.T, when string) rules.Scorer {
	t.Helper()
	const own = "display_units: {glucose: mmol/L}\nmeasures: {mobility: {values: [walks, bedbound]}, drain: {unit: mL, plausible: [0, 5000]}}\n"
	return rules.Primary(under(t, fmt.Sprintf("%srules: {custom: [{name: ours, when: %q, severity: urgent, says: It is so}]}", own, when)))
}

// standingAfter is how the rule stands a while after a chart's last set.
func standingAfter(t *testing.T, scorer rules.Scorer, chart string, wait time.Duration) rules.RuleStanding {
	t.Helper()
	fold := scorer.NewFold()
	for _, moment := range scorer.Moments(adult, charttest.Readings(t, chart), time.Time{}) {
		fold.Observe(moment)
	}
	standings := fold.CustomRules(adult, fold.Through().Add(wait))
	require.Len(t, standings, 1)
	return standings[0]
}

func TestACustomRuleReadsTheChartAsAClinicianWould(t *testing.T) {
	for _, c := range []struct {
		when, chart string
		want        rules.RuleState
	}{
		{shock, "heart_rate=117 systolic_bp=90", rules.RuleMet},
		{shock, "heart_rate=116 systolic_bp=90", rules.RuleNotMet},
		{shock, "heart_rate=130; 4h systolic_bp=90", rules.RuleMet},
		{shock, "heart_rate=130; 4h1m systolic_bp=90", rules.RuleLacksInput},
		{shock, "heart_rate=130 systolic_bp=90; 1h systolic_bp=refused", rules.RuleLacksInput},
		{shock, "heart_rate=130 systolic_bp=140; systolic_bp=90", rules.RuleMet},
		{"temperature - 37.1 >= 1.2", "temperature=38.3", rules.RuleMet},
		{"glucose < 3", "glucose=2.9@mmol/L", rules.RuleMet},
		{"glucose < 3", "glucose=3@mmol/L", rules.RuleNotMet},
		{"glucose < 3", "glucose=54@mg/dL", rules.RuleMet},
		{"lactate > 4 and heart_rate > 100", "lactate=>4; 20h heart_rate=110", rules.RuleMet},
		{`mobility == "bedbound" and drain > 200`, "mobility=bedbound drain=250", rules.RuleMet},
		{"drain / urine_output > 1", "drain=0 urine_output=0", rules.RuleUndefined},
		{"drain / urine_output > 1", "drain=5 urine_output=0", rules.RuleMet},
		{"drain / urine_output > 1", "drain=0; drain=5 urine_output=0", rules.RuleMet},
		{shock, "heart_rate=80 systolic_bp=90; heart_rate=130 systolic_bp=140", rules.RuleMet},
		{"heart_rate > 90 and heart_rate < 120", "heart_rate=80; heart_rate=130", rules.RuleNotMet},
		{"heart_rate < 90 or heart_rate > 200", "heart_rate=80; heart_rate=130", rules.RuleMet},
		{"on_oxygen and spo2 < 92", "oxygen_flow=4 spo2=90", rules.RuleMet},
		{"oxygen_flow > 3", "oxygen_flow=4; 1h oxygen_device=air", rules.RuleNotMet},
		{`acvpu in ["P", "U"]`, "acvpu=A; 1h gcs_total=5", rules.RuleMet},
		{"gcs_total < 12", "gcs_eye=2 gcs_verbal=3 gcs_motor=5", rules.RuleMet},
		{"news2 >= 3 and crp > 100", "crp=150 heart_rate=135", rules.RuleMet},
		{"news2 >= 4 and crp > 100", "crp=150 heart_rate=135", rules.RuleLacksInput},
		{"news2 >= 4 and crp > 100", well + " crp=150 heart_rate=135", rules.RuleNotMet},
		{"news2 < 4 and crp > 100", "crp=150 heart_rate=135", rules.RuleLacksInput},
		{"adult and heart_rate > 100", "heart_rate=110", rules.RuleMet},
		{"age > 65 and heart_rate > 100", "heart_rate=110", rules.RuleLacksInput},
	} {
		scorer := withRule(t, c.when)
		assert.Equal(t, c.want, standingAfter(t, scorer, c.chart, 0).State, "%s of %s", c.when, c.chart)
		assert.Equal(t, c.want == rules.RuleMet, finding(t, scorer, adult, c.chart, "ours").Severity == clinical.Urgent, "%s of %s", c.when, c.chart)
	}
}

func TestACustomRuleSaysWhatItFoundAndWhatItLacks(t *testing.T) {
	scorer := withRule(t, shock)
	const chart = "heart_rate=130 systolic_bp=90"
	assert.Equal(t, "It is so: Pulse 130 /min, Systolic pressure 90 mmHg", finding(t, scorer, adult, chart, "ours").Summary)
	assert.Equal(t, []string{"systolic_bp"}, standingAfter(t, scorer, "heart_rate=130", time.Minute).Missing)
	assert.Equal(t, []string{"heart_rate", "systolic_bp"}, standingAfter(t, scorer, chart, 5*time.Hour).Missing)
	assert.Empty(t, finding(t, scorer, adult, chart+"; 1h temperature=37", "ours").Rule, "it does not speak again of old values")
}

func TestACustomRuleWaitsForAMonitorsValueToLast(t *testing.T) {
	scorer := withRule(t, shock)
	firstFired := func(chart string) time.Duration {
		for _, assessment := range scorer.ReplayUntil(adult, charttest.Readings(t, chart), charttest.Start.Add(time.Hour)) {
			for _, found := range assessment.Findings {
				if found.Rule == "ours" && found.Severity == clinical.Urgent {
					return assessment.At.Sub(charttest.Start)
				}
			}
		}
		return -1
	}
	calm := "systolic_bp=100;" + charttest.Stream(0, 295, "heart_rate=80")
	assert.Equal(t, time.Duration(-1), firstFired(calm+charttest.Stream(300, 330, "heart_rate=160")+charttest.Stream(335, 400, "heart_rate=80")))
	assert.Equal(t, 7*time.Minute, firstFired(calm+charttest.Stream(300, 600, "heart_rate=160")))
	assert.Equal(t, 7*time.Minute, firstFired(calm+"5m monitor heart_rate=160; 6m temperature=37"), "the monitor fell silent")
	assert.Equal(t, 5*time.Minute, firstFired("systolic_bp=130;"+charttest.Stream(0, 295, "heart_rate=125")+"5m systolic_bp=85"), "the pulse had already lasted")
}
