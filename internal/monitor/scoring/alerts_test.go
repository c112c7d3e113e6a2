package scoring_test

import (
	"math"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/chart/chartdb"
	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/intake"
	"github.com/vigil-health/vigil/internal/monitor/scoring"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/testkit/charttest"
	"github.com/vigil-health/vigil/internal/testkit/scoringtest"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
)

const (
	well     = charttest.Well
	collapse = well + " respiratory_rate=28 spo2=89 heart_rate=134"
)

var fastPulse = clinical.ThresholdRule(clinical.HeartRate, clinical.High)

func statuses(alerts []models.Alert) (all []triage.Status) {
	for _, alert := range alerts {
		all = append(all, alert.Status)
	}
	return all
}

func TestCorrections(t *testing.T) {
	t.Parallel()
	hospital := scoringtest.Open(t)
	openEpisodes := func(stay scoringtest.Stay) int {
		return hospital.Count("SELECT count(*) FROM episodes WHERE subject_id = $1 AND closed_at IS NULL", stay.ID)
	}

	t.Run("an amended reading retracts its alert and ends the paging", func(t *testing.T) {
		stay := hospital.Admit("4B")
		stay.Amend(stay.Record("heart_rate=172"), "72")
		assert.Equal(t, 1, openEpisodes(stay))
		stay.Score()
		assert.Equal(t, []triage.Status{triage.Retracted}, statuses(stay.Alerts(fastPulse)))
		assert.Zero(t, *stay.History(clinical.NEWS2)[0].Total)
		assert.Zero(t, openEpisodes(stay))
		assert.Equal(t, 1, stay.PageRequests())
	})
	t.Run("a withdrawn reading takes its score with it", func(t *testing.T) {
		stay := hospital.Admit("4B")
		stay.Withdraw(stay.Record("heart_rate=172"))
		hospital.Restart()
		stay.Score()
		assert.Equal(t, []triage.Status{triage.Retracted}, statuses(stay.Alerts(fastPulse)))
		assert.Empty(t, stay.History(clinical.NEWS2))
	})
	t.Run("an alert that a later reading supports stands", func(t *testing.T) {
		stay := hospital.Admit("4B")
		first := stay.Record("heart_rate=150")
		second := stay.Record("10m heart_rate=148")
		stay.Withdraw(first)
		stay.Score()
		alerts := stay.Alerts(fastPulse)
		require.Equal(t, []triage.Status{triage.Open}, statuses(alerts))
		assert.Equal(t, second, alerts[0].Explanation.Readings[0].ID)
	})
	t.Run("an amendment for the worse pages", func(t *testing.T) {
		stay := hospital.Admit("4B")
		stay.Amend(stay.Record("heart_rate=72"), "172")
		stay.Score()
		assert.Equal(t, 1, stay.PageRequests())
	})
	t.Run("a mistake corrected before it was scored pages no one", func(t *testing.T) {
		stay := hospital.Admit("4B")
		stay.Amend(stay.Store("heart_rate=172")[0].Reading.ID, "72")
		stay.Score()
		assert.Zero(t, stay.PageRequests())
	})
	t.Run("withdrawing a reassuring reading brings back the danger that it hid", func(t *testing.T) {
		stay := hospital.Admit("4B")
		stay.Record(well + " respiratory_rate=22 heart_rate=95")
		hiding := stay.Record("10m respiratory_rate=16")
		stay.Record("20m temperature=39.2")
		require.Zero(t, stay.PageRequests())
		stay.Withdraw(hiding)
		stay.Score()
		assert.Equal(t, 1, stay.PageRequests())
	})
}

func TestWhatPages(t *testing.T) {
	t.Parallel()
	hospital := scoringtest.Open(t)

	t.Run("history is recorded and pages no one", func(t *testing.T) {
		stay := hospital.Admit("4B")
		stay.Submit(intake.Submission{Readings: charttest.RawReadings(t, collapse), Backfill: true})
		stay.Score()
		assert.Equal(t, []triage.Status{triage.Historical}, statuses(stay.Alerts(clinical.RuleNEWS2)))
		assert.Zero(t, stay.PageRequests())
	})
	t.Run("nor does it when its live baseline is scored together with it", func(t *testing.T) {
		stay := hospital.Admit("4B")
		stay.Store("creatinine=1.0")
		stay.Submit(intake.Submission{Readings: charttest.RawReadings(t, "5h creatinine=2.4"), Backfill: true})
		stay.Score()
		assert.Equal(t, []triage.Status{triage.Historical}, statuses(stay.Alerts(clinical.RuleAKI)))
		assert.Zero(t, stay.PageRequests())
	})
	t.Run("a reading held up by an outage pages, even if a better one has followed", func(t *testing.T) {
		stay := hospital.Admit("4B")
		stay.Store(collapse)
		stay.Record("10m " + well)
		assert.Equal(t, 1, stay.PageRequests())
	})
	t.Run("a reading that arrives after a newer one does not, but is put before the ward", func(t *testing.T) {
		stay := hospital.Admit("4B")
		stay.Record("2h " + well)
		stay.Record("1h " + collapse)
		assert.Len(t, stay.History(clinical.NEWS2), 2)
		alerts := stay.Alerts(clinical.RuleNEWS2)
		require.Equal(t, []triage.Status{triage.Open}, statuses(alerts))
		assert.Equal(t, "NEWS2 9, high risk. Entered late: newer readings exist", alerts[0].Explanation.Summary)
		assert.Zero(t, stay.PageRequests())
	})
	t.Run("a laboratory result from hours ago does", func(t *testing.T) {
		stay := hospital.Admit("4B")
		stay.Record("5h " + well)
		stay.Record("1h potassium=7.1")
		assert.Equal(t, 1, stay.PageRequests())
	})
	t.Run("an implausible value is in no score", func(t *testing.T) {
		stay := hospital.Admit("4B")
		stay.Record(well + " heart_rate=720")
		assert.Equal(t, []clinical.PartName{"heart_rate"}, stay.History(clinical.NEWS2)[0].Missing)
		assert.Zero(t, stay.PageRequests())
	})
	t.Run("a monitor value pages once it has lasted, across a restart", func(t *testing.T) {
		stay := hospital.Admit("4B")
		stay.Record("monitor heart_rate=140; 30s monitor heart_rate=141; 60s monitor heart_rate=140; 90s monitor heart_rate=143")
		assert.Zero(t, stay.PageRequests())
		hospital.Restart()
		stay.Record("2m monitor heart_rate=142")
		assert.Equal(t, 1, stay.PageRequests())
	})
	t.Run("every event again, after an alert was resolved, changes nothing", func(t *testing.T) {
		stay := hospital.Admit("4B")
		stay.Record(collapse + ";" + charttest.Hourly(1, 3, well))
		const published = "SELECT count(*) FROM outbox WHERE key = convert_to($1::text, 'UTF8')"
		before := hospital.Count(published, stay.ID)
		for seq := range int64(6) {
			stay.ScoreWith(hospital.Engines(), seq+1)
		}
		assert.Equal(t, []triage.Status{triage.Resolved}, statuses(stay.Alerts(clinical.RuleNEWS2)))
		assert.Equal(t, before, hospital.Count(published, stay.ID))
	})
	t.Run("suspecting an infection turns the question into a screen", func(t *testing.T) {
		stay := hospital.Admit("4B")
		stay.Record(well + " respiratory_rate=24 systolic_bp=98")
		assert.Equal(t, []triage.Status{triage.Open}, statuses(stay.Alerts(clinical.RuleInfectionQuestion)))
		assert.Empty(t, stay.Alerts(clinical.RuleSepsisScreen))
		stay.Order(intake.Order{Infection: new(clinical.InfectionSuspected), At: hospital.Start.Add(10 * time.Minute)})
		assert.Equal(t, []triage.Status{triage.Resolved}, statuses(stay.Alerts(clinical.RuleInfectionQuestion)))
		assert.Equal(t, []triage.Status{triage.Open}, statuses(stay.Alerts(clinical.RuleSepsisScreen)))
	})
	t.Run("comfort care stops a running page and those after it", func(t *testing.T) {
		stay := hospital.Admit("4B")
		stay.Record(collapse)
		stay.Order(intake.Order{TreatmentLimits: &[]clinical.TreatmentLimit{clinical.ComfortCare}, At: hospital.Start.Add(time.Minute)})
		stay.Record("1h " + collapse + " systolic_bp=55 acvpu=U")
		assert.Equal(t, 1, stay.PageRequests())
		assert.Zero(t, hospital.Count("SELECT count(*) FROM episodes WHERE subject_id = $1 AND closed_at IS NULL", stay.ID))
	})
	t.Run("a cancelled discharge brings back the alerts that still hold", func(t *testing.T) {
		stay := hospital.Admit("4B")
		stay.Record(collapse)
		dischargeInError(t, hospital, stay, "")
		assert.Equal(t, []triage.Status{triage.Resolved, triage.Open}, statuses(stay.Alerts(clinical.RuleNEWS2)))
		assert.Equal(t, []triage.Status{triage.Resolved, triage.Open}, statuses(stay.Alerts(fastPulse)))
		assert.Equal(t, 2, stay.PageRequests())
	})
	t.Run("a cancelled discharge gives a stray result back to the ward", func(t *testing.T) {
		stay := hospital.Admit("4B")
		dischargeInError(t, hospital, stay, "potassium=7.2")
		assert.Equal(t, 1, hospital.Count("SELECT count(*) FROM episodes WHERE subject_id = $1 AND closed_at IS NULL AND audience = 'ward'", stay.ID))
		assert.Equal(t, 2, stay.PageRequests())
	})
	t.Run("a cancelled discharge pages the ward about a set that was entered meanwhile", func(t *testing.T) {
		stay := hospital.Admit("4B")
		dischargeInError(t, hospital, stay, "heart_rate=172")
		assert.Equal(t, 1, hospital.Count("SELECT count(*) FROM episodes WHERE subject_id = $1 AND closed_at IS NULL AND audience = 'ward'", stay.ID))
		assert.Equal(t, 1, stay.PageRequests())
	})
	t.Run("a withdrawn reading comes back only when that is meant", func(t *testing.T) {
		stay := hospital.Admit("4B")
		stay.Withdraw(stay.Record("heart_rate=172"))
		stay.Score()
		assert.True(t, stay.Submit(intake.Submission{Readings: charttest.RawReadings(t, "heart_rate=172")})[0].Duplicate)
		stay.Submit(intake.Submission{Readings: charttest.RawReadings(t, "heart_rate=172"), Reinstate: true})
		stay.Score()
		assert.Equal(t, []triage.Status{triage.Retracted, triage.Open}, statuses(stay.Alerts(fastPulse)))
	})
}

func dischargeInError(t *testing.T, hospital *scoringtest.Hospital, stay scoringtest.Stay, chartedMeanwhile string) {
	hospital.Do(func(tx *postgres.Tx) error {
		return hospital.Intake.Discharge(t.Context(), tx, scoringtest.Physician, stay.ID, clinical.WentHome, time.Time{})
	})
	if chartedMeanwhile != "" {
		stay.Record(chartedMeanwhile)
	}
	hospital.Do(func(tx *postgres.Tx) error {
		return hospital.Intake.CancelDischarge(t.Context(), tx, scoringtest.Physician, stay.ID)
	})
	stay.Score()
}

func TestALatestScoreSaysWhenItIsOldOrBehind(t *testing.T) {
	t.Parallel()
	hospital := scoringtest.Open(t)
	stay := hospital.Admit("4B")
	latest := func(after time.Duration) *scoring.Current {
		row, err := chartdb.New(hospital.DB).GetEncounter(t.Context(), stay.ID)
		require.NoError(t, err)
		all, err := scoring.Latest(t.Context(), hospital.DB, hospital.Policy.Current(), []models.Encounter{row.Encounter}, hospital.Start.Add(after))
		require.NoError(t, err)
		return all[stay.ID].ByName[clinical.NEWS2]
	}
	stay.Record(well)
	assert.False(t, latest(4*time.Hour).Stale)
	assert.True(t, latest(4*time.Hour+time.Second).Stale)
	assert.False(t, latest(0).Behind)
	stay.Store("1h " + collapse)
	assert.True(t, latest(time.Hour).Behind)

	stranger := uuid.New()
	unknown, err := hospital.Engines()[0].CatchUp(t.Context(), map[uuid.UUID]scoring.Wake{stranger: {Seq: math.MaxInt64}}, testenv.Timeout)
	require.NoError(t, err)
	assert.Equal(t, []uuid.UUID{stranger}, unknown)
}
