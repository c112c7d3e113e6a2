package scoring_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/intake"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/testkit/charttest"
	"github.com/vigil-health/vigil/internal/testkit/scoringtest"
)

const highPotassium = clinical.Rule("potassium_high")

func TestWhatComesOutOfOrder(t *testing.T) {
	t.Parallel()
	hospital := scoringtest.Open(t)
	hospital.Start = postgres.Now().Add(-30 * time.Hour)

	t.Run("a critical result of the past day pages, and says that there is a newer one", func(t *testing.T) {
		stay := hospital.Admit("4B")
		stay.Record("29h potassium=5.4")
		stay.Record("26h potassium=7.1")
		assert.Equal(t, 1, stay.PageRequests())
		alerts := stay.Alerts(highPotassium)
		require.Equal(t, []triage.Status{triage.Open}, statuses(alerts))
		assert.Contains(t, alerts[0].Explanation.Summary, "A newer result exists: 5.4 mmol/L, taken 3 h later")
	})

	t.Run("each critical result pages, whatever has been said before", func(t *testing.T) {
		stay := hospital.Admit("4B")
		stay.Record("28h potassium=6.1")
		stay.Record("27h potassium=7.1")
		stay.Record("29h potassium=7.8")
		stay.Record("29h potassium=7.8 sodium=140")
		assert.Equal(t, 3, stay.PageRequests())
	})

	t.Run("an older one is put before the ward", func(t *testing.T) {
		stay := hospital.Admit("4B")
		stay.Record("29h potassium=4")
		stay.Record("5h potassium=7.1")
		assert.Zero(t, stay.PageRequests())
		assert.Equal(t, []triage.Status{triage.Open}, statuses(stay.Alerts(highPotassium)))
	})

	t.Run("a declared backfill is history however recent", func(t *testing.T) {
		stay := hospital.Admit("4B")
		reports := charttest.RawReadings(t, "potassium=7.1")
		reports[0].At = postgres.Now()
		stay.Submit(intake.Submission{Readings: reports, Backfill: true})
		stay.Score()
		assert.Zero(t, stay.PageRequests())
	})

	t.Run("a late baseline shows the injury that the patient has now", func(t *testing.T) {
		stay := hospital.Admit("4B")
		stay.Record("29h creatinine=1.9")
		stay.Record("1h creatinine=0.8")
		assert.Equal(t, 1, stay.PageRequests())
	})

	t.Run("a late collapse pages once the set that overtook it is withdrawn", func(t *testing.T) {
		stay := hospital.Admit("4B")
		anothers := stay.Record("29h heart_rate=70")
		stay.Record("28h heart_rate=150")
		require.Zero(t, stay.PageRequests())
		stay.Withdraw(anothers)
		stay.Score()
		assert.Equal(t, 1, stay.PageRequests())
	})

	t.Run("a recovery that was another patient's is taken back", func(t *testing.T) {
		stay := hospital.Admit("4B")
		stay.Record("26h potassium=7.1")
		first := stay.Record("27h potassium=4")
		second := stay.Record("29h potassium=4.1")
		require.Equal(t, []triage.Status{triage.Resolved}, statuses(stay.Alerts(highPotassium)))
		stay.Withdraw(second)
		stay.Withdraw(first)
		stay.Score()
		assert.Equal(t, []triage.Status{triage.Resolved, triage.Open}, statuses(stay.Alerts(highPotassium)))
	})

	t.Run("a pregnancy that is recorded after the set", func(t *testing.T) {
		stay := hospital.Admit("4B")
		stay.Record("29h " + well + " systolic_bp=170 diastolic_bp=105")
		require.Zero(t, stay.PageRequests())
		stay.Order(intake.Order{Pregnant: new(true)})
		assert.Equal(t, 1, stay.PageRequests())
		assert.Equal(t, clinical.Critical, stay.Alerts("systolic_bp_high")[0].Severity)
	})
}
