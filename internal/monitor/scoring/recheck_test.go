package scoring_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/monitor/alerts"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/testkit/charttest"
	"github.com/vigil-health/vigil/internal/testkit/scoringtest"
)

func TestAMonitorValueThatNothingFollows(t *testing.T) {
	t.Parallel()
	hospital := scoringtest.Open(t)
	const bad, past = "monitor heart_rate=150 spo2=82", 3 * time.Minute
	admit := func() scoringtest.Stay {
		hospital.Start = postgres.Now()
		return hospital.Admit("HDU")
	}

	t.Run("pages once the sustain time has passed, across a restart, and once", func(t *testing.T) {
		stay := admit()
		stay.Record(bad)
		hospital.Recheck(time.Minute)
		assert.Zero(t, stay.PageRequests())
		hospital.Restart()
		hospital.Recheck(past)
		hospital.Recheck(2 * past)
		assert.Equal(t, 1, stay.PageRequests())
		assert.Len(t, stay.Alerts(clinical.RuleNEWS2), 1)
		assert.Len(t, stay.History(clinical.NEWS2), 1)
		assert.Zero(t, hospital.Count("SELECT count(recheck_due) FROM scorer_cursors WHERE encounter_id = $1", stay.ID))
	})

	t.Run("joins the page that its set's cuff pressure made at once", func(t *testing.T) {
		stay := admit()
		stay.Record(bad + " systolic_bp=72 diastolic_bp=40")
		assert.Equal(t, 1, stay.PageRequests())
		hospital.Recheck(past)
		assert.Len(t, stay.Alerts(fastPulse), 1)
		assert.Equal(t, 1, stay.PageRequests())
	})

	t.Run("is contradicted by a value that is stored and not yet scored", func(t *testing.T) {
		stay := admit()
		stay.Record(bad)
		stay.Store("20s monitor heart_rate=70 spo2=98")
		hospital.Recheck(past)
		assert.Zero(t, stay.PageRequests())
	})

	t.Run("is not lost when a later reading is scored before anyone looked", func(t *testing.T) {
		stay := admit()
		stay.Record(bad)
		stay.Record("4m monitor heart_rate=70 spo2=98")
		assert.Equal(t, 1, stay.PageRequests())
	})

	t.Run("is not raised again by the set that follows its answer", func(t *testing.T) {
		stay := admit()
		stay.Record(bad)
		hospital.Recheck(past)
		hospital.Do(func(tx *postgres.Tx) error {
			return alerts.Update(t.Context(), tx, hospital.Policy, stay.ID, func(subject *alerts.Subject) error {
				subject.EndStay("a nurse", "the probe was off", 1)
				return nil
			})
		})
		stay.Record("4m " + well)
		hospital.Recheck(2 * past)
		assert.Equal(t, 1, stay.PageRequests())
	})

	t.Run("waits for a gateway that is sending its backlog", func(t *testing.T) {
		stay := admit()
		stay.Record(charttest.Stream(-600, -590, "spo2=98") + "-585s monitor spo2=60")
		hospital.Recheck(0)
		require.Zero(t, stay.PageRequests())
		hospital.Recheck(10 * time.Second)
		assert.Equal(t, 1, stay.PageRequests())
	})
}
