package inbox_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/intake"
	"github.com/vigil-health/vigil/internal/intake/inbox"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/testkit/scoringtest"
)

// longAgo has a stay that ended 100 days ago.
func longAgo(t *testing.T) *hospital {
	h := open(t)
	h.then = h.then.AddDate(0, 0, -101)
	h.stay = h.Admit("spare")
	h.Do(func(tx *postgres.Tx) error {
		admission := intake.Admission{Patient: intake.Person{MRN: "S1"}, Visit: "V1", Ward: "4B", At: h.then.Add(-time.Hour)}
		encounter, _, err := h.Intake.Admit(t.Context(), tx, scoringtest.Physician, admission)
		if err != nil {
			return err
		}
		h.stay.ID = encounter.ID
		return h.Intake.Discharge(t.Context(), tx, scoringtest.Physician, encounter.ID, clinical.WentHome, h.then.AddDate(0, 0, 1))
	})
	return h
}

// prune gives the number of rows of versions that are left.
func (h *hospital) prune(now time.Time) int {
	_, err := inbox.PruneVersions(h.t.Context(), h.DB, now)
	require.NoError(h.t, err)
	return len(h.texts("SELECT at::text FROM result_sets UNION ALL SELECT at::text FROM result_versions"))
}

func TestAMonitorsResultsAreStillAmendedOnceTheirVersionsArePruned(t *testing.T) {
	h := longAgo(t)
	pulse := func(value, status string) string { return obx("8867-4^^LN", value, "/min", "", status) }
	breaths := func(value, status string) string { return obx("9279-1^^LN", value, "/min", "", status) }
	saturation := func(value, status string) string { return obx("59408-5^^LN", value, "%", "", status) }
	stream := func() { h.result("M1", pulse("80", "R"), breaths("16", "R"), saturation("97", "R")) }
	stream()
	require.Equal(t, 1, h.prune(time.Now().AddDate(0, 0, -20)), "it is too recent")
	require.Zero(t, h.prune(time.Now()))

	stream()
	h.result("M1", pulse("81", "R"))
	assert.ElementsMatch(t, []string{"heart_rate 80 monitor", "respiratory_rate 16 monitor", "spo2 97 monitor"}, h.chart())

	restamped := saturation("95", "C") + "|||" + stamp(h.then.Add(time.Minute))
	h.result("M1", pulse("88", "C"), breaths("16", "W"), restamped)
	stream()
	assert.ElementsMatch(t, []string{"heart_rate 88 manual", "spo2 95 manual"}, h.chart())
}

func TestVersionsThatTheChartCannotStandInForAreKept(t *testing.T) {
	for name, rows := range map[string][][]string{
		"a laboratory's":           {{obx("2823-3^^LN", "4.1", "mmol/L", "", "R")}},
		"a person's":               {{obx("8867-4^^LN", "80", "/min", "", "F")}},
		"two pulses at once":       {{obx("8867-4^^LN", "80", "/min", "", "R"), obx("8889-8^^LN", "82", "/min", "", "R")}},
		"corrected":                {{obx("8867-4^^LN", "80", "/min", "", "R")}, {obx("8867-4^^LN", "82", "/min", "", "C")}},
		"withdrawn before it came": {{obx("8867-4^^LN", "80", "/min", "", "W")}},
	} {
		t.Run(name, func(t *testing.T) {
			h := longAgo(t)
			for _, message := range rows {
				h.result("M1", message...)
			}
			before := h.prune(h.then)
			require.Positive(t, before)
			assert.Equal(t, before, h.prune(time.Now()))
		})
	}
}

// An earlier release gave each of a monitor's readings a row of its own.
func TestVersionsWithARowEachArePruned(t *testing.T) {
	h := longAgo(t)
	h.result("M1", obx("8867-4^^LN", "80", "/min", "", "R"))
	_, err := h.DB.Exec(t.Context(), `
		WITH sets AS (DELETE FROM result_sets RETURNING *)
		INSERT INTO result_versions SELECT encounter_id, 'series', at, at, '0001-01-01Z', stage, readings[1] FROM sets`)
	require.NoError(t, err)
	require.Equal(t, 1, h.prune(h.then))
	assert.Zero(t, h.prune(time.Now()))
}
