package policies_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/policies"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/policy"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// start is a process starting, with the text of its --config if it has one.
func start(t *testing.T, database *postgres.DB, config *string) *policies.Live {
	t.Helper()
	live := policies.NewLive(policy.Default())
	require.NoError(t, live.Start(t.Context(), database, config))
	return live
}

func change(yaml string) policies.Change {
	return policies.Change{YAML: yaml, Source: policies.FromAPI, By: auth.Principal{Name: "test admin", Role: auth.Admin}}
}

func TestARestartDoesNotUndoALaterPolicy(t *testing.T) {
	database := testenv.Database(t)
	london, paris := new("time_zone: Europe/London"), new("time_zone: Europe/Paris")
	inForce := func(live *policies.Live) string {
		return fmt.Sprint(live.Current().Version(), " ", live.Current().TimeZone)
	}
	first := start(t, database, nil)
	assert.Equal(t, "1 UTC", inForce(first))
	assert.Equal(t, "2 Europe/London", inForce(start(t, database, london)))
	assert.Equal(t, "2 Europe/London", inForce(start(t, database, nil)))

	_, err := first.Apply(t.Context(), database, change("time_zone: Asia/Tokyo"))
	require.NoError(t, err)
	assert.Equal(t, "3 Asia/Tokyo", inForce(start(t, database, london)))
	assert.Equal(t, "4 Europe/Paris", inForce(start(t, database, paris)))
	assert.Equal(t, "5 Europe/London", inForce(start(t, database, london)))
	require.NoError(t, first.Refresh(t.Context(), database))
	assert.Equal(t, "5 Europe/London", inForce(first))
}

func TestChangesAtOnceEachGetAVersionUnlessTheyNameTheOneThatTheyReplace(t *testing.T) {
	database := testenv.Database(t)
	live := start(t, database, nil)
	var admins errgroup.Group
	for hours := range 4 {
		admins.Go(func() error {
			_, err := live.Apply(t.Context(), database, change(fmt.Sprintf("rules: {freshness: %dh}", hours+5)))
			return err
		})
	}
	require.NoError(t, admins.Wait())
	assert.EqualValues(t, 5, live.Current().Version())

	stale := change("{}")
	stale.Replaces = 4
	_, err := live.Apply(t.Context(), database, stale)
	assert.True(t, problem.Is(err, problem.KindConflict), err)
	stale.Replaces = 5
	for range 2 {
		stored, err := live.Apply(t.Context(), database, stale)
		require.NoError(t, err)
		assert.Equal(t, 6, stored.Version, "to send it again changes nothing")
	}
}

func TestStoredReadingsKeepTheirMeaningUnderEveryLaterPolicy(t *testing.T) {
	t.Cleanup(clinical.BuiltIn.Use)
	database := testenv.Database(t)
	live := start(t, database, new("measures: {drain: {label: Drain loss, unit: mL, plausible: [0, 5000]}}"))
	for _, later := range []string{"{}", "time_zone: Europe/Paris"} {
		_, err := live.Apply(t.Context(), database, change(later))
		require.NoError(t, err)
	}
	drain := start(t, database, nil).Current().Catalogue().Definition("drain")
	require.NotNil(t, drain)
	assert.True(t, drain.Retired)
	assert.Equal(t, "Drain loss", drain.Label)

	_, err := live.Apply(t.Context(), database, change("measures:\n  drain:\n    unit: L\n    plausible: [0, 5]"))
	require.ErrorContains(t, err, "line 3: measures.drain.unit: it may have readings stored in mL")
	assert.EqualValues(t, 3, live.Current().Version())
}

func TestAStoredPolicyThatCannotBeReadLeavesTheLastInForce(t *testing.T) {
	database := testenv.Database(t)
	live := start(t, database, nil)
	_, err := database.Exec(t.Context(), "INSERT INTO policies VALUES (2, now(), 'a later release', 'api', 'unheard_of: 1', '{}')")
	require.NoError(t, err)
	require.NoError(t, live.Refresh(t.Context(), database))
	assert.EqualValues(t, 1, live.Current().Version())
	assert.True(t, live.HasSeen(2), "or the scorers would wait for it")
	assert.Contains(t, live.Warning(), "version 2")

	require.ErrorContains(t, policies.NewLive(policy.Default()).Start(t.Context(), database, nil), "--config")
	assert.EqualValues(t, 3, start(t, database, new("{}")).Current().Version())
}

func TestAChangeOfUnitsCannotChangeWhatANumberMeans(t *testing.T) {
	t.Cleanup(clinical.BuiltIn.Use)
	database := testenv.Database(t)
	live := start(t, database, nil)
	apply := func(yaml string) error {
		_, err := live.Apply(t.Context(), database, change(yaml))
		return err
	}
	for yaml, want := range map[string]string{
		"rules: {thresholds: {glucose: {critical_low: 5, warning_low: 6 mmol/L}}}":                                             "rules.thresholds.glucose.critical_low",
		"wards: {ICU: {rules: {thresholds: {glucose: {critical_low: below 5, warning_low: 6 mmol/L}}}}}":                       "wards.ICU.rules.thresholds.glucose.critical_low",
		"rules: {custom: [{name: dka, when: glucose > 11 and ph < 7.3, severity: urgent, says: DKA}]}":                         "rules.custom[0].when",
		"scores: {sugar: {parts: {glucose: [[0, 3], [6, 0]]}, levels: [{from: 0, name: low}]}}":                                "scores.sugar.parts.glucose",
		"rules: {thresholds: {glucose: {critical_low: 3 mmol/L}, heart_rate: {critical_high: 140}, wbc: {critical_low: 0.5}}}": "",
	} {
		require.NoError(t, apply("{}"))
		require.NoError(t, apply("display_units: si\n"+yaml))
		err := apply("display_units: us\n" + yaml)
		if want == "" {
			assert.NoError(t, err)
			continue
		}
		assert.ErrorContains(t, err, "line 2: "+want+": its numbers were in mmol/L, and would now be read in mg/dL")
	}
}
