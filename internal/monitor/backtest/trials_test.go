package backtest_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/monitor/backtest"
)

// load gives the trials of some policies' texts, and puts their catalogue in use.
func load(t *testing.T, sweepFlag string, policies ...string) ([]backtest.Trial, error) {
	var sweep backtest.Sweep
	if sweepFlag != "" {
		if err := sweep.UnmarshalText([]byte(sweepFlag)); err != nil {
			return nil, err
		}
	}
	var paths []string
	for i, yaml := range policies {
		paths = append(paths, filepath.Join(t.TempDir(), "policy.yaml"))
		require.NoError(t, os.WriteFile(paths[i], []byte(yaml), 0o600))
	}
	trials, catalogue, err := backtest.LoadTrials(paths, sweep)
	if err == nil {
		catalogue.Use()
		t.Cleanup(clinical.BuiltIn.Use)
	}
	return trials, err
}

func TestASweepChangesOneKeyAndNothingElse(t *testing.T) {
	const twoAlike = "wards:\n  ICU: &unit {rules: {thresholds: {potassium: {critical_high: 7}}}}\n  HDU: *unit\n"
	const otherNames = "sites: {North: {also: [RAL01]}}\nwards: {ICU: {site: North, also: [ITU]}}\n"
	for name, c := range map[string]struct {
		yaml, sweep, ward, chart string
		// pages are under the policy as given, and then under each value.
		pages []int
	}{
		"a range":                  {"", "rules.thresholds.potassium.critical_high=6..6.4:0.2", "", "potassium=6.2", []int{1, 1, 1, 0}},
		"words":                    {"", "rules.thresholds.potassium.critical_high=above 6.1, above 6.2,off", "", "potassium=6.2", []int{1, 1, 0, 0}},
		"a display unit":           {"display_units: si", "rules.thresholds.glucose.critical_low=2,3", "", "glucose=2.5@mmol/L", []int{1, 0, 1}},
		"a duration":               {"", "alerts.reminder=1h,8h", "", "spo2=80; 2h spo2=80; 4h spo2=80", []int{2, 3, 1}},
		"a trigger":                {"", "rules.triggers.news2.urgent=4,6", "", "heart_rate=115 respiratory_rate=22", []int{0, 1, 0}},
		"a ward's":                 {twoAlike, "wards.i cu.rules.thresholds.potassium.critical_high=6", "ICU", "potassium=6.2", []int{0, 1}},
		"not its alias's":          {twoAlike, "wards.ICU.rules.thresholds.potassium.critical_high=6", "HDU", "potassium=6.2", []int{0, 0}},
		"a ward's by another name": {otherNames, "wards.itu.rules.thresholds.potassium.critical_high=7", "ICU", "potassium=6.2", []int{1, 0}},
		"a site's by another name": {otherNames, "sites.RAL01.rules.thresholds.potassium.critical_high=7", "ICU", "potassium=6.2", []int{1, 0}},
		"an own measure's":         {ownEverything, "wards.ICU.rules.thresholds.ferritin.critical_high=500", "ICU", "ferritin=900", []int{0, 1}},
		"an own score's":           {ownEverything, "scores.mews.levels.high.from=3,5", "5A", "heart_rate=115 respiratory_rate=16", []int{0, 1, 0}},
		"a formula's": {
			ownEverything, "wards.5A.rules.custom.shock_index.when=heart_rate / systolic_bp >= {0.7..0.9:0.1}", "5A", "heart_rate=88 systolic_bp=110", []int{0, 1, 1, 0},
		},
	} {
		t.Run(name, func(t *testing.T) {
			trials, err := load(t, c.sweep, c.yaml)
			require.NoError(t, err)
			var pages []int
			for _, result := range run(t, backtest.Study{Trials: trials}, stayOf(t, c.chart, backtest.Move{Ward: c.ward})) {
				pages = append(pages, result.Pages)
			}
			assert.Equal(t, c.pages, pages)
		})
	}
}

func TestABadSweepSaysWhy(t *testing.T) {
	const pulse = "rules.thresholds.heart_rate.critical_high"
	for sweep, want := range map[string]string{
		pulse:                                    "write KEY=A,B,C",
		pulse + "=140,,150":                      "one of the values is blank",
		pulse + "=160..120":                      "from its lowest value to its highest",
		pulse + "=120..160:0":                    "by a step above 0",
		pulse + "=1..1e9":                        "not a plain number",
		pulse + "=1..999999999":                  "over 100 values",
		pulse + "=100":                           "critical_high=100: rules.thresholds.heart_rate",
		pulse + "=fast":                          "fast",
		"rules.treshold.heart_rate=1":            "treshold",
		"wards.5A.rules.custom.shock.severity=x": `no item "shock"`,
		"wards.5A.primary.name=x":                `nothing called "name"`,
	} {
		_, err := load(t, sweep, ownEverything)
		require.ErrorContains(t, err, want, sweep)
		assert.NotContains(t, err.Error(), "line ", sweep)
	}
	again := backtest.Sweep{Key: pulse}
	require.ErrorContains(t, again.UnmarshalText([]byte("alerts.reminder=1h")), "only one key")
}

func TestAPolicyPagesTheSameAloneAndBesideOthers(t *testing.T) {
	const otherMEWS = `
display_units: si
measures: {ferritin: {label: Iron store, unit: ug/L, plausible: [0, 100000]}}
scores: {mews: {parts: {spo2: [[0, 3], [95, 0]]}, levels: [{from: 0, name: low}, {from: 3, name: high, severity: urgent}]}}`
	pagesOf := func(place int, policies ...string) (pages []any) {
		trials, err := load(t, "", policies...)
		require.NoError(t, err)
		for stay := range backtest.Replay(slices.Values([]backtest.Stay{wanderer(t, 1), wanderer(t, 2)}), trials[place].Policy) {
			for _, page := range stay.Courses[0].Pages {
				pages = append(pages, page.At, page.Rules)
			}
		}
		require.NotEmpty(t, pages)
		return pages
	}
	assert.Equal(t, pagesOf(0, ownEverything), pagesOf(2, "", otherMEWS, ownEverything))
	assert.Equal(t, pagesOf(0, otherMEWS), pagesOf(1, ownEverything, otherMEWS))
	assert.Equal(t, pagesOf(0, "measures: {ferritin: {unit: ug/L, plausible: [0, 100000]}}"), pagesOf(0, "", ownEverything))
}

func TestPoliciesMustReadTheFilesAlike(t *testing.T) {
	_, err := load(t, "", ownEverything, "measures: {ferritin: {unit: ug/L, plausible: [0, 5000]}}")
	require.ErrorContains(t, err, "backtest it alone: measures.ferritin")

	_, err = load(t, "", "", "measures: {potassium: {names: [Kalium]}}", "display_units: us")
	require.NoError(t, err)
	assert.Equal(t, []string{"Kalium"}, clinical.Potassium.Definition().Names, "the defaults are tried on the hospital's own columns")
}
