package backtest_test

import (
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/format/files"
	"github.com/vigil-health/vigil/internal/monitor/backtest"
	"github.com/vigil-health/vigil/internal/policy"
	"github.com/vigil-health/vigil/internal/testkit/charttest"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
)

const intensiveCare = "../../../docs/examples/intensive-care.yaml"

func realStays(t testing.TB, paths []string, ward string) []backtest.Stay {
	profile, err := files.LoadProfile("physionet2019")
	require.NoError(t, err)
	profile.Outcome.Column = "SepsisLabel"
	collection, err := files.Read(paths, profile, time.Time{})
	require.NoError(t, err)
	require.Empty(t, collection.Rejections)
	return slices.Collect(backtest.StaysOf(collection, ward))
}

func TestIntensiveCareIsSparedOnlyWhatItExpects(t *testing.T) {
	example, err := policy.Load(intensiveCare)
	require.NoError(t, err)
	pagedAbout := func(ward, change string) (rules []clinical.Rule) {
		stay := stayOf(t, charttest.Well+"; 1h "+charttest.Well+" "+change, backtest.Move{Ward: ward})
		for replayed := range backtest.Replay(slices.Values([]backtest.Stay{stay}), example) {
			for _, page := range replayed.Courses[0].Pages {
				rules = append(rules, page.Rules...)
			}
		}
		return rules
	}
	for _, change := range []string{
		"heart_rate=149", "respiratory_rate=39", "respiratory_rate=7", "spo2=86", "systolic_bp=76", "map=55", "on_oxygen=true fio2=0.6@1",
		"heart_rate=115 respiratory_rate=22 spo2=93 temperature=39.2",
	} {
		assert.Empty(t, pagedAbout("ICU", change), change)
		assert.NotEmpty(t, pagedAbout("5A", change), change)
	}
	for change, rule := range map[string]clinical.Rule{
		"heart_rate=150": "heart_rate_high", "heart_rate=40": "heart_rate_low", "respiratory_rate=40": "respiratory_rate_high",
		"respiratory_rate=6": "respiratory_rate_low", "spo2=85": "spo2_low", "systolic_bp=75": "systolic_bp_low", "map=54": "map_low",
		"potassium=6": "potassium_high", "lactate=4": "lactate_high", "acvpu=U": clinical.RuleUnresponsive,
		"heart_rate=135 respiratory_rate=26 spo2=91": clinical.RuleNEWS2,
	} {
		assert.Contains(t, pagedAbout("icu", change), rule, change)
	}
}

var sepsis = &backtest.Outcome{Name: "SepsisLabel", Offset: 6 * time.Hour, Window: 12 * time.Hour}

func allRealStays(t testing.TB) []backtest.Stay {
	paths, err := filepath.Glob(testenv.Data(t, "data", "physionet2019", "stays", "*.psv"))
	require.NoError(t, err)
	return realStays(t, paths, "ICU")
}

// The figures are those of docs/backtest.md.
func TestRealStaysUnderTheDefaultsAndTheExample(t *testing.T) {
	trials, _, err := backtest.LoadTrials([]string{backtest.Defaults, intensiveCare}, backtest.Sweep{})
	require.NoError(t, err)
	results, err := backtest.Study{Trials: trials, Outcome: sepsis}.Run(slices.Values(allRealStays(t)))
	require.NoError(t, err)
	counts := func(r backtest.Result) []int {
		return []int{r.Stays, r.Outcomes, r.Pages, r.PagesInWindow, r.OutcomesWarned}
	}
	assert.Equal(t, []int{200, 67, 1380, 179, 60}, counts(results[0]))
	assert.Equal(t, []int{200, 67, 388, 64, 31}, counts(results[1]))
}
