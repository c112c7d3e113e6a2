package overdue_test

import (
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/intake"
	"github.com/vigil-health/vigil/internal/monitor/overdue"
	"github.com/vigil-health/vigil/internal/monitor/overdue/overduedb"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/testkit/scoringtest"
)

const medium = well + " respiratory_rate=22 heart_rate=115 spo2=95"

func dueAfter(t *testing.T, hospital *scoringtest.Hospital, stay scoringtest.Stay) time.Duration {
	t.Helper()
	rows, err := overduedb.New(hospital.DB).RoundsOf(t.Context(), []uuid.UUID{stay.ID})
	require.NoError(t, err)
	return rows[0].DueAt.Sub(hospital.Start)
}

func TestAnOrderedFrequency(t *testing.T) {
	t.Parallel()
	hospital := scoringtest.Open(t)
	hospital.Start = postgres.Now().Add(-10 * time.Hour)
	const day, hour = 24 * time.Hour, time.Hour
	for name, c := range map[string]struct {
		before, after          string
		at, every, until, want time.Duration
	}{
		"more often":                             {well, "", hour, 2 * hour, day, 2 * hour},
		"and after the next set":                 {well, "2h " + well, hour, 2 * hour, day, 4 * hour},
		"due at once, but not overdue already":   {well, "", 3 * hour, hour, day, 3 * hour},
		"one who was overdue stays so":           {medium, "", 3 * hour, hour / 2, day, hour},
		"a score may still ask for more":         {well, "2h " + high, hour, 2 * hour, day, 2*hour + hour/2},
		"less often":                             {medium, "", hour / 2, 4 * hour, day, 4 * hour},
		"while the patient is no worse":          {medium, "4h " + medium, hour / 2, 4 * hour, day, 8 * hour},
		"but not once they are":                  {medium, "4h " + high, hour / 2, 4 * hour, day, 4*hour + hour/2},
		"even by one value":                      {medium, "2h systolic_bp=85", hour / 2, 4 * hour, day, 2*hour + hour/2},
		"nor past the order's end":               {medium, "9h " + medium, hour / 2, 4 * hour, 11 * hour, 11 * hour},
		"a shorter interval ends with it too":    {well, "9h " + well, hour, 4 * hour, 11 * hour, 21 * hour},
		"before any set, it brings the first on": {"", "", 0, hour / 4, day, hour / 4},
		"but cannot put it off":                  {"", "", 0, 8 * hour, day, hour},
		"or stand for a score that nobody saw":   {"", "1h " + medium, 0, 8 * hour, day, 2 * hour},
		"a set from before it, charted after it": {well, "1h " + well, 2 * hour, 3 * hour, day, 4 * hour},
	} {
		stay := hospital.Admit("4B")
		if c.before != "" {
			stay.Record(c.before)
		}
		frequency := clinical.Frequency{Minutes: int(c.every.Minutes()), Until: hospital.Start.Add(c.until)}
		stay.Order(intake.Order{ObserveEvery: &frequency, Reason: "ward round", At: hospital.Start.Add(c.at + time.Microsecond)})
		if c.after != "" {
			stay.Record(c.after)
		}
		assert.Equal(t, c.want, dueAfter(t, hospital, stay).Truncate(time.Second), name)
	}

	stay := hospital.Admit("4B")
	stay.Record(medium)
	stay.Order(intake.Order{ObserveEvery: &clinical.Frequency{Minutes: 480, Until: hospital.Start.Add(day)}, Reason: "known COPD", At: hospital.Start.Add(time.Minute)})
	stay.Order(intake.Order{ObserveEvery: &clinical.Frequency{}, At: hospital.Start.Add(2 * time.Minute)})
	assert.Equal(t, hour, dueAfter(t, hospital, stay), "an order that is taken back")
}

func TestAWardHasItsOwnIntervals(t *testing.T) {
	hospital := scoringtest.Open(t)
	hospital.Start = postgres.Now().Add(-time.Hour)
	hospital.Apply(`
sites: {East: {time_zone: Asia/Tokyo}}
wards:
  HDU: {site: East, rounds: {page_after: 2m, feed_patients: 4, intervals: {after_admission: 10m, news2_zero: 1h, low: 1h}}}`)
	general, admitted, observed := hospital.Admit("4B"), hospital.Admit("hdu"), hospital.Admit("HDU")
	observed.Record(well)
	assert.Equal(t, time.Hour, dueAfter(t, hospital, general))
	assert.Equal(t, 10*time.Minute, dueAfter(t, hospital, admitted))
	assert.Equal(t, time.Hour, dueAfter(t, hospital, observed))

	moved := hospital.Admit("4B")
	moved.Record(well)
	hospital.Do(func(tx *postgres.Tx) error {
		return hospital.Intake.Transfer(t.Context(), tx, scoringtest.Physician, moved.ID, "HDU", "2", hospital.Start.Add(30*time.Minute))
	})
	moved.Score()
	assert.Equal(t, 90*time.Minute, dueAfter(t, hospital, moved), "and not the general ward's 12 hours")

	sweep := overdue.Sweep{DB: hospital.DB, Policy: hospital.Policy}
	require.NoError(t, sweep.Once(t.Context(), hospital.Start.Add(61*time.Minute)))
	require.NoError(t, sweep.Once(t.Context(), hospital.Start.Add(64*time.Minute)))
	assert.Zero(t, general.PageRequests())
	assert.Equal(t, 1, admitted.PageRequests())
	tokyo := hospital.Start.Add(10 * time.Minute).In(time.FixedZone("JST", 9*60*60))
	assert.Contains(t, admitted.Alerts(clinical.RuleObservationsOverdue)[0].Explanation.Summary, tokyo.Format("15:04 on 2 Jan"))
}
