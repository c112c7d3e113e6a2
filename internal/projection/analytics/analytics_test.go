package analytics_test

import (
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/care"
	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/intake"
	"github.com/vigil-health/vigil/internal/monitor/alerts"
	"github.com/vigil-health/vigil/internal/monitor/bundles"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/problem"
	"github.com/vigil-health/vigil/internal/projection/analytics"
	"github.com/vigil-health/vigil/internal/testkit/scoringtest"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const day = 24 * time.Hour

var by = scoringtest.Physician

func measure(t *testing.T, h *scoringtest.Hospital, scope analytics.Scope) []analytics.Ward {
	report, err := analytics.Wards(t.Context(), h.DB, h.Policy.Current(), scope)
	require.NoError(t, err)
	return report.Wards
}

func chart(stay scoringtest.Stay, at time.Time, pulse string) {
	submission := intake.Submission{}
	for measure, value := range map[string]string{"heart_rate": pulse, "respiratory_rate": "16", "spo2": "98", "systolic_bp": "160", "acvpu": "A", "on_oxygen": "false"} {
		submission.Readings = append(submission.Readings, clinical.RawReading{Measure: measure, Value: value, At: at})
	}
	submission.Readings = append(submission.Readings, clinical.RawReading{Measure: "temperature", Value: "37", Unit: "Cel", At: at})
	stay.Submit(submission)
	stay.Score()
}

func TestPatientDaysFollowMovesAndStopAtThePeriodsEnds(t *testing.T) {
	t.Parallel()
	h := scoringtest.Open(t)
	ctx := t.Context()
	h.Start = postgres.Now().Add(-10 * day)
	moved := h.Admit("4B")
	cancelled := h.Admit("4B")
	h.Admit("4B")
	h.Do(func(tx *postgres.Tx) error { return h.Intake.CancelAdmission(ctx, tx, by, cancelled.ID) })
	h.Do(func(tx *postgres.Tx) error {
		return h.Intake.Transfer(ctx, tx, by, moved.ID, "ICU", "", h.Start.Add(2*day))
	})
	moved.Submit(intake.Submission{Readings: []clinical.RawReading{{Measure: "potassium", Value: "7", Unit: "mmol/L", At: h.Start.Add(3 * day)}}})
	moved.Score()
	h.Do(func(tx *postgres.Tx) error {
		return h.Intake.Discharge(ctx, tx, by, moved.ID, clinical.WentHome, h.Start.Add(4*day+12*time.Hour))
	})

	wards := measure(t, h, analytics.Scope{From: h.Start.Add(day), To: h.Start.Add(6 * day)})
	require.Len(t, wards, 2)
	assert.Equal(t, 1+5.0, wards[0].PatientDays)
	assert.Equal(t, analytics.AlertLoad{Per100PatientDays: new(0.0)}, wards[0].Alerts)
	assert.Nil(t, wards[0].Bundles.Percent, "no bundles is neither 0% nor 100%")
	assert.Equal(t, 2.5, wards[1].PatientDays)
	assert.Equal(t, analytics.AlertLoad{Raised: 1, Per100PatientDays: new(40.0)}, wards[1].Alerts)
	assert.Equal(t, analytics.Acknowledgement{Unacknowledged: 1}, wards[1].Acknowledgement)

	lastWeek := measure(t, h, analytics.Scope{Ward: "4B", To: time.Now().Add(day)})
	require.Len(t, lastWeek, 1)
	assert.Equal(t, 7.0, lastWeek[0].PatientDays)
	_, err := analytics.Wards(ctx, h.DB, h.Policy.Current(), analytics.Scope{From: time.Now().Add(day)})
	assert.True(t, problem.Is(err, problem.KindInvalid))
}

func TestRoundThatNeverCameCountsAsLate(t *testing.T) {
	t.Parallel()
	h := scoringtest.Open(t)
	h.Start = postgres.Now().Add(-3 * time.Hour)
	chart(h.Admit("4B"), h.Start.Add(59*time.Minute), "72")
	chart(h.Admit("4B"), h.Start.Add(61*time.Minute), "72")
	h.Admit("4B")

	assert.Equal(t, analytics.Proportion{Met: 1, Of: 3, Percent: new(33.33)}, measure(t, h, analytics.Scope{})[0].Observations)
}

func TestEachAskHasItsOwnTimeToAnAnswer(t *testing.T) {
	t.Parallel()
	h := scoringtest.Open(t)
	ctx := t.Context()
	h.Start = postgres.Now().Add(-time.Hour)
	acknowledge := func(stay scoringtest.Stay, after time.Duration) {
		var id uuid.UUID
		var raised time.Time
		require.NoError(t, h.DB.QueryRow(ctx, "SELECT alert_id, at FROM alert_history WHERE subject_id = $1 AND asks ORDER BY id DESC LIMIT 1", stay.ID).Scan(&id, &raised))
		h.Do(func(tx *postgres.Tx) error {
			tx.Now = raised.Add(after)
			_, err := alerts.Service{Policy: h.Policy}.Acknowledge(ctx, tx, by, id, triage.Reply{})
			return err
		})
	}
	for i, after := range []time.Duration{time.Minute, 2 * time.Minute, 12 * time.Minute} {
		stay := h.Admit("4B")
		stay.Record("potassium=5.7")
		acknowledge(stay, after)
		if i == 0 {
			stay.Record("30m potassium=7.5")
			acknowledge(stay, time.Hour)
		}
		if i == 1 {
			stay.Record("30m potassium=7.5")
		}
	}

	want := analytics.Acknowledgement{Acknowledged: 4, Unacknowledged: 1, MedianSeconds: new(420.0), P90Seconds: new(2736.0)}
	assert.Equal(t, want, measure(t, h, analytics.Scope{})[0].Acknowledgement)
}

func TestBundleFailsOnceItMissesADeadline(t *testing.T) {
	t.Parallel()
	h := scoringtest.Open(t)
	ctx := t.Context()
	h.Start = postgres.Now().Add(-5 * time.Hour)
	stays := map[uuid.UUID]scoringtest.Stay{}
	service := bundles.Service{Policy: h.Policy}
	open := func(ago time.Duration) (bundle care.Bundle) {
		stay := h.Admit("4B")
		h.Do(func(tx *postgres.Tx) (err error) {
			bundle, err = service.Open(ctx, tx, by, stay.ID, "hour-1", time.Now().Add(-ago))
			return err
		})
		stays[bundle.ID] = stay
		return bundle
	}
	finish := func(bundle care.Bundle, after time.Duration) {
		stays[bundle.ID].Submit(intake.Submission{Readings: []clinical.RawReading{{Measure: "lactate", Value: "1", Unit: "mmol/L", At: bundle.TimeZero.Add(after)}}})
		for _, name := range []care.ElementName{"blood_cultures", "antibiotics"} {
			h.Do(func(tx *postgres.Tx) error {
				_, err := service.Record(ctx, tx, by, bundle.ID, name, care.StaffRecord{Status: care.Done, At: bundle.TimeZero.Add(after)})
				return err
			})
		}
	}
	finish(open(3*time.Hour), 30*time.Minute)
	finish(open(3*time.Hour), 90*time.Minute)
	open(3 * time.Hour)
	// Neither one that still has time, nor one that was not sepsis, counts either way.
	open(time.Minute)
	mistaken := open(3 * time.Hour)
	h.Do(func(tx *postgres.Tx) error {
		_, err := service.RuleOut(ctx, tx, by, mistaken.ID, "", "pancreatitis")
		return err
	})

	assert.Equal(t, analytics.Proportion{Met: 1, Of: 3, Percent: new(33.33)}, measure(t, h, analytics.Scope{})[0].Bundles)
}

func TestAnAlertThatIsRaisedAgainCountsOnce(t *testing.T) {
	t.Parallel()
	h := scoringtest.Open(t)
	ctx := t.Context()
	h.Start = postgres.Now().Add(-time.Hour)
	stay := h.Admit("4B")
	stay.Record("potassium=7.5")
	h.Do(func(tx *postgres.Tx) error {
		return h.Intake.Discharge(ctx, tx, by, stay.ID, clinical.WentHome, time.Time{})
	})
	h.Do(func(tx *postgres.Tx) error { return h.Intake.CancelDischarge(ctx, tx, by, stay.ID) })
	line := stay.Alerts("potassium_high")
	require.Len(t, line, 3)
	h.Do(func(tx *postgres.Tx) error {
		tx.Now = line[0].CreatedAt.Add(time.Minute)
		_, err := alerts.Service{Policy: h.Policy}.Acknowledge(ctx, tx, by, line[2].ID, triage.Reply{})
		return err
	})

	ward := measure(t, h, analytics.Scope{})[0]
	assert.EqualValues(t, 1, ward.Alerts.Raised)
	assert.Equal(t, analytics.Acknowledgement{Acknowledged: 1, MedianSeconds: new(60.0), P90Seconds: new(60.0)}, ward.Acknowledgement)
}
