// Package scoringtest runs intake and the scorers on a real Postgres with no
// broker between them, so that a test decides exactly when scoring happens.
package scoringtest

import (
	"math"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/chart"
	"github.com/vigil-health/vigil/internal/chart/chartdb"
	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/rules"
	"github.com/vigil-health/vigil/internal/intake"
	"github.com/vigil-health/vigil/internal/monitor/alerts/alertsdb"
	"github.com/vigil-health/vigil/internal/monitor/overdue"
	"github.com/vigil-health/vigil/internal/monitor/scoring"
	"github.com/vigil-health/vigil/internal/monitor/scoring/scoringdb"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/policies"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
	"github.com/vigil-health/vigil/internal/policy"
	"github.com/vigil-health/vigil/internal/recovery"
	"github.com/vigil-health/vigil/internal/testkit/charttest"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
)

// Physician does everything in these tests.
var Physician = auth.Principal{Name: "test physician", Role: auth.Physician}

// Hospital is a database of its own under the built-in policy.
type Hospital struct {
	DB     *postgres.DB
	Policy *policies.Live
	Intake intake.Service
	// Start is hour 0 of the charts, and the time of admissions.
	Start time.Time

	t       testing.TB
	engines []*scoring.Engine
}

// Open starts the charts at charttest.Start.
func Open(t testing.TB) *Hospital {
	h := &Hospital{t: t, DB: testenv.Database(t), Policy: policies.NewLive(policy.Default()), Start: charttest.Start}
	h.Intake.Policy = h.Policy
	h.Restart()
	return h
}

// Apply puts a policy in force. That sets the catalogue of the whole process, so its test must not be parallel.
func (h *Hospital) Apply(yaml string) {
	h.t.Helper()
	_, err := h.Policy.Apply(h.t.Context(), h.DB, policies.Change{YAML: yaml, Source: policies.FromAPI, By: Physician})
	require.NoError(h.t, err)
	h.t.Cleanup(clinical.BuiltIn.Use)
}

// Restart makes the scorers forget everything that is not in Postgres.
func (h *Hospital) Restart() { h.engines = h.Engines() }

// Engines are a new set of scorers, as another process would have.
func (h *Hospital) Engines() (engines []*scoring.Engine) {
	cases := recovery.Cases{DB: h.DB, Schedule: recovery.Schedule{time.Hour}}
	shared := scoring.Shared{DB: h.DB, Recent: scoring.NewRecentSets(), Policy: h.Policy, Cases: cases}
	for _, scorer := range rules.ScorerNames {
		var effects []scoring.Effect
		if scorer == rules.PrimaryScorer {
			effects = append(effects, overdue.Schedule)
		}
		engines = append(engines, scoring.NewEngine(shared, scorer, effects...))
	}
	return engines
}

// Recheck is the scorers looking at the monitor values that are waiting, some time from now.
func (h *Hospital) Recheck(after time.Duration) {
	h.t.Helper()
	for _, engine := range h.engines {
		require.NoError(h.t, engine.Recheck(h.t.Context(), postgres.Now().Add(after)))
	}
}

// Do runs a transaction that must succeed.
func (h *Hospital) Do(work func(*postgres.Tx) error) {
	h.t.Helper()
	require.NoError(h.t, h.DB.InTx(h.t.Context(), work))
}

// Count runs a query for one number, whose parameter is a subject's id.
func (h *Hospital) Count(query string, id uuid.UUID) (count int) {
	h.t.Helper()
	require.NoError(h.t, h.DB.QueryRow(h.t.Context(), query, id).Scan(&count))
	return count
}

// PageRequests is how many times someone was called about a subject.
func (h *Hospital) PageRequests(subject uuid.UUID) int {
	return h.Count("SELECT coalesce(sum(last_page_request), 0) FROM episodes WHERE subject_id = $1", subject)
}

// Stay is an admitted synthetic patient.
type Stay struct {
	ID uuid.UUID
	h  *Hospital
}

// Admit opens a live stay on a ward.
func (h *Hospital) Admit(ward string) Stay { return h.AdmitBorn(ward, nil) }

// AdmitBorn opens a live stay for a patient with a birth date.
func (h *Hospital) AdmitBorn(ward string, birthDate *time.Time) Stay {
	h.t.Helper()
	stay := Stay{h: h}
	h.Do(func(tx *postgres.Tx) error {
		admission := intake.Admission{Patient: intake.Person{MRN: "SYNTHETIC-" + testenv.UniqueName(), BirthDate: birthDate}, Ward: ward, At: h.Start}
		encounter, _, err := h.Intake.Admit(h.t.Context(), tx, Physician, admission)
		stay.ID = encounter.ID
		return err
	})
	return stay
}

// Patient is the record that the stay belongs to.
func (s Stay) Patient() models.Patient {
	row, err := chartdb.New(s.h.DB).GetEncounter(s.h.t.Context(), s.ID)
	require.NoError(s.h.t, err)
	return row.Patient
}

// Readmit discharges the patient, and admits them again.
func (s Stay) Readmit() Stay {
	again := Stay{h: s.h}
	s.h.Do(func(tx *postgres.Tx) error {
		ctx := s.h.t.Context()
		first, err := chartdb.New(tx).GetEncounter(ctx, s.ID)
		if err != nil {
			return err
		}
		if err := s.h.Intake.Discharge(ctx, tx, Physician, s.ID, clinical.WentHome, time.Time{}); err != nil {
			return err
		}
		second, _, err := s.h.Intake.Admit(ctx, tx, Physician, intake.Admission{Patient: intake.Person{MRN: first.Patient.MRN}, Ward: first.Encounter.Ward})
		again.ID = second.ID
		return err
	})
	return again
}

// Submit stores readings without scoring them.
func (s Stay) Submit(submission intake.Submission) (outcomes []intake.Outcome) {
	s.h.t.Helper()
	submission.EncounterID = s.ID
	s.h.Do(func(tx *postgres.Tx) (err error) {
		outcomes, err = s.h.Intake.Record(s.h.t.Context(), tx, Physician, submission)
		return err
	})
	return outcomes
}

// Store stores a chart, in charttest's notation, without scoring it.
func (s Stay) Store(chart string) []intake.Outcome {
	s.h.t.Helper()
	reports := charttest.RawReadings(s.h.t, chart)
	for i := range reports {
		reports[i].At = s.h.Start.Add(reports[i].At.Sub(charttest.Start))
	}
	return s.Submit(intake.Submission{Readings: reports})
}

// Record stores and scores a chart, and returns the id of its last reading.
func (s Stay) Record(chart string) uuid.UUID {
	s.h.t.Helper()
	outcomes := s.Store(chart)
	s.Score()
	return outcomes[len(outcomes)-1].Reading.ID
}

// Order changes the settings, and scores the change.
func (s Stay) Order(order intake.Order) {
	s.h.t.Helper()
	s.h.Do(func(tx *postgres.Tx) error {
		_, err := s.h.Intake.ChangeSettings(s.h.t.Context(), tx, Physician, s.ID, order)
		return err
	})
	s.Score()
}

// Amend replaces a reading's value without scoring the change, and returns the new reading's id.
func (s Stay) Amend(reading uuid.UUID, value string) (replacement uuid.UUID) {
	s.h.t.Helper()
	s.h.Do(func(tx *postgres.Tx) error {
		row, err := s.h.Intake.Amend(s.h.t.Context(), tx, Physician, reading, clinical.RawReading{Value: value}, "mistyped")
		replacement = row.ID
		return err
	})
	return replacement
}

// Withdraw takes a reading out of force without scoring the change.
func (s Stay) Withdraw(reading uuid.UUID) {
	s.h.t.Helper()
	s.h.Do(func(tx *postgres.Tx) error {
		_, err := s.h.Intake.Withdraw(s.h.t.Context(), tx, Physician, reading, "wrong patient")
		return err
	})
}

// Score has every scorer apply everything so far.
func (s Stay) Score() { s.ScoreWith(s.h.engines, math.MaxInt64) }

// ScoreWith has some scorers apply the changes up to a sequence number.
func (s Stay) ScoreWith(engines []*scoring.Engine, seq int64) {
	s.h.t.Helper()
	for _, engine := range engines {
		unknown, err := engine.CatchUp(s.h.t.Context(), map[uuid.UUID]scoring.Wake{s.ID: {Seq: seq, Cause: s.h.t.Context()}}, testenv.Timeout)
		require.NoError(s.h.t, err)
		require.Empty(s.h.t, unknown)
		require.NoError(s.h.t, engine.Rescore(s.h.t.Context(), postgres.Now()))
	}
}

// History is one score's, oldest first.
func (s Stay) History(name clinical.ScoreName) []clinical.Score {
	s.h.t.Helper()
	rows, err := scoringdb.New(s.h.DB).ScoreHistory(s.h.t.Context(), scoringdb.ScoreHistoryParams{EncounterID: s.ID, Name: name, RowLimit: math.MaxInt32})
	require.NoError(s.h.t, err)
	scores, err := chart.Scores(rows)
	require.NoError(s.h.t, err)
	return scores
}

// Alerts are those under a rule, oldest first.
func (s Stay) Alerts(rule clinical.Rule) (alerts []models.Alert) {
	s.h.t.Helper()
	rows, err := alertsdb.New(s.h.DB).ListAlerts(s.h.t.Context(), alertsdb.ListAlertsParams{EncounterID: &s.ID, RowLimit: math.MaxInt32})
	require.NoError(s.h.t, err)
	for _, row := range rows {
		if row.Rule == rule {
			alerts = append(alerts, row)
		}
	}
	return alerts
}

// PageRequests is how many times someone was called about the stay.
func (s Stay) PageRequests() int { return s.h.PageRequests(s.ID) }
