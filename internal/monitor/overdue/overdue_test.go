package overdue_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/chart/chartdb"
	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/intake"
	"github.com/vigil-health/vigil/internal/monitor/alerts"
	"github.com/vigil-health/vigil/internal/monitor/overdue"
	"github.com/vigil-health/vigil/internal/monitor/overdue/overduedb"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/testkit/charttest"
	"github.com/vigil-health/vigil/internal/testkit/scoringtest"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const (
	well = charttest.Well
	high = well + " respiratory_rate=28 spo2=89 heart_rate=134"
)

// hospitalNow starts its charts at this moment, and sweeps as of some time later.
func hospitalNow(t *testing.T) (hospital *scoringtest.Hospital, sweep func(after time.Duration)) {
	t.Parallel()
	hospital = scoringtest.Open(t)
	hospital.Start = postgres.Now()
	return hospital, func(after time.Duration) {
		require.NoError(t, intake.EndExpiredOffWard(t.Context(), hospital.DB, hospital.Start.Add(after)))
		require.NoError(t, overdue.Sweep{DB: hospital.DB, Policy: hospital.Policy}.Once(t.Context(), hospital.Start.Add(after)))
	}
}

func TestWhenObservationsAreNextDue(t *testing.T) {
	t.Parallel()
	hospital := scoringtest.Open(t)
	for name, c := range map[string]struct {
		charts []string
		want   time.Duration
	}{
		"after admission":                         {nil, time.Hour},
		"NEWS2 0":                                 {[]string{well}, 12 * time.Hour},
		"low":                                     {[]string{well + " heart_rate=95"}, 4 * time.Hour},
		"a red score":                             {[]string{well + " heart_rate=131"}, time.Hour},
		"medium":                                  {[]string{well + " respiratory_rate=22 heart_rate=115 spo2=95"}, time.Hour},
		"high":                                    {[]string{high}, 30 * time.Minute},
		"recovery lengthens it":                   {[]string{high, "20m " + well}, 12*time.Hour + 20*time.Minute},
		"an incomplete score does not":            {[]string{high, "5h respiratory_rate=16 spo2=98 heart_rate=70"}, 5*time.Hour + 30*time.Minute},
		"nor does one that leans on the last":     {[]string{high, "20m respiratory_rate=16 spo2=98 heart_rate=70"}, 50 * time.Minute},
		"a refused set is soon tried again":       {[]string{well, "1h heart_rate=refused spo2=refused systolic_bp=refused"}, 5 * time.Hour},
		"nothing measurable":                      {[]string{well, "1h heart_rate=not_measurable spo2=not_measurable systolic_bp=not_measurable"}, 2 * time.Hour},
		"unresponsive":                            {[]string{well + " acvpu=U"}, 30 * time.Minute},
		"one temperature is no round":             {[]string{high, "20m temperature=37"}, 30 * time.Minute},
		"a monitor is no reassessment":            {[]string{high, "20m monitor " + well}, 30 * time.Minute},
		"one bad value brings it forward":         {[]string{well, "2h heart_rate=135"}, 3 * time.Hour},
		"a set charted late does not put it back": {[]string{"2h " + high, "1h " + well}, 2*time.Hour + 30*time.Minute},
	} {
		stay := hospital.Admit("4B")
		for _, chart := range c.charts {
			stay.Record(chart)
		}
		rows, err := overduedb.New(hospital.DB).RoundsOf(t.Context(), []uuid.UUID{stay.ID})
		require.NoError(t, err)
		assert.Equal(t, c.want, rows[0].DueAt.Sub(hospital.Start), name)
	}
}

func TestDueTimesFollowThePrimaryScore(t *testing.T) {
	t.Parallel()
	hospital := scoringtest.Open(t)
	due := func(stay scoringtest.Stay) time.Duration {
		rows, err := overduedb.New(hospital.DB).RoundsOf(t.Context(), []uuid.UUID{stay.ID})
		require.NoError(t, err)
		return rows[0].DueAt.Sub(hospital.Start)
	}
	for change, want := range map[string]time.Duration{"": 4 * time.Hour, "spo2=94": time.Hour, "heart_rate=55 spo2=94": 30 * time.Minute, "acvpu=U": 15 * time.Minute} {
		infant := hospital.AdmitBorn("Children", new(hospital.Start.AddDate(0, -1, 0)))
		infant.Record(charttest.WellInfant + " " + change)
		assert.Equal(t, want, due(infant), change)
	}
	for change, want := range map[string]time.Duration{"": 4 * time.Hour, "temperature=37.5": 30 * time.Minute, "temperature=38 spo2=92 heart_rate=113": 15 * time.Minute} {
		stay := hospital.Admit("Maternity")
		stay.Order(intake.Order{Pregnant: new(true), At: hospital.Start})
		stay.Record(charttest.WellInPregnancy + " " + change)
		assert.Equal(t, want, due(stay), change)
	}

	foundPregnant := hospital.Admit("4B")
	foundPregnant.Record(charttest.WellInPregnancy)
	foundPregnant.Order(intake.Order{Pregnant: new(true), At: hospital.Start.Add(time.Hour)})
	assert.Equal(t, 5*time.Hour, due(foundPregnant), "and not NEWS2's 12 hours")
}

func TestOverdueObservationsWarnThenPageThenResolve(t *testing.T) {
	hospital, sweep := hospitalNow(t)
	stay := hospital.Admit("4B")
	sweep(time.Hour)
	assert.Empty(t, stay.Alerts(clinical.RuleObservationsOverdue))
	sweep(61 * time.Minute)
	sweep(75 * time.Minute)
	assert.Equal(t, clinical.Warning, stay.Alerts(clinical.RuleObservationsOverdue)[0].Severity)
	assert.Zero(t, stay.PageRequests())
	sweep(76 * time.Minute)
	sweep(90 * time.Minute)
	assert.Equal(t, 1, stay.PageRequests())

	stay.Record(well)
	sweep(91 * time.Minute)
	alerts := stay.Alerts(clinical.RuleObservationsOverdue)
	require.Len(t, alerts, 1)
	assert.Equal(t, triage.Resolved, alerts[0].Status)
}

func TestWhoIsNeverOverdue(t *testing.T) {
	hospital, sweep := hospitalNow(t)
	stays := map[string]scoringtest.Stay{}
	for _, name := range []string{"off the ward", "on comfort care", "discharged", "charted but not yet scored", "forgotten"} {
		stays[name] = hospital.Admit(name)
	}
	stays["off the ward"].Order(intake.Order{OffWard: new(true)})
	stays["on comfort care"].Order(intake.Order{TreatmentLimits: &[]clinical.TreatmentLimit{clinical.ComfortCare}})
	stays["charted but not yet scored"].Store("4m " + well)
	hospital.Do(func(tx *postgres.Tx) error {
		return hospital.Intake.Discharge(t.Context(), tx, scoringtest.Physician, stays["discharged"].ID, clinical.WentHome, time.Time{})
	})
	hospital.Do(func(tx *postgres.Tx) error {
		past := intake.Admission{Patient: intake.Person{MRN: "SYNTHETIC-PAST"}, Ward: "4B", At: charttest.Start, Backfill: true}
		_, _, err := hospital.Intake.Admit(t.Context(), tx, scoringtest.Physician, past)
		return err
	})
	sweep(62 * time.Minute)
	assert.Len(t, stays["forgotten"].Alerts(clinical.RuleObservationsOverdue), 1)
	assert.Zero(t, hospital.Count("SELECT count(*) FROM alerts WHERE subject_id <> $1", stays["forgotten"].ID))

	stays["off the ward"].Order(intake.Order{OffWard: new(false)})
	sweep(63 * time.Minute)
	assert.Len(t, stays["off the ward"].Alerts(clinical.RuleObservationsOverdue), 1, "back on the ward")
}

func TestADeadFeedPagesOnceForTheWard(t *testing.T) {
	hospital, sweep := hospitalNow(t)
	var stays []scoringtest.Stay
	for range 5 {
		stays = append(stays, hospital.Admit("4B"))
	}
	for _, minutes := range []time.Duration{61, 76, 77, 120} {
		sweep(minutes * time.Minute)
	}
	assert.Equal(t, 1, hospital.PageRequests(alerts.SubjectFor(clinical.RuleWardFeedSilent, "4B")))
	for _, stay := range stays {
		assert.Len(t, stay.Alerts(clinical.RuleObservationsOverdue), 1)
		assert.Zero(t, stay.PageRequests())
	}
}

func TestAnAnsweredSilenceIsPagedAgainHourly(t *testing.T) {
	hospital, sweep := hospitalNow(t)
	for range 3 {
		hospital.Admit("4B")
	}
	ward := alerts.SubjectFor(clinical.RuleWardFeedSilent, "4B")
	sweep(61 * time.Minute)
	sweep(77 * time.Minute)
	hospital.Do(func(tx *postgres.Tx) error {
		tx.Now = hospital.Start.Add(80 * time.Minute)
		return alerts.Update(t.Context(), tx, hospital.Policy, ward, func(subject *alerts.Subject) error {
			subject.Answer("a nurse")
			return nil
		})
	})
	sweep(139 * time.Minute)
	assert.Equal(t, 1, hospital.PageRequests(ward))
	sweep(140 * time.Minute)
	sweep(141 * time.Minute)
	assert.Equal(t, 2, hospital.PageRequests(ward))
}

func TestMonitorsThatAllStopPageOnceAndSpotChecksDoNot(t *testing.T) {
	hospital, sweep := hospitalNow(t)
	var stream string
	for minute := -10; minute <= 0; minute++ {
		stream += fmt.Sprintf("%dm monitor heart_rate=70;", minute)
	}
	for range 3 {
		hospital.Admit("HDU").Record(stream)
		hospital.Admit("4B").Record("monitor heart_rate=70")
	}
	monitored := alerts.SubjectFor(clinical.RuleWardFeedSilent, "HDU")
	sweep(4 * time.Minute)
	assert.Zero(t, hospital.PageRequests(monitored))
	sweep(8 * time.Minute)
	sweep(9 * time.Minute)
	assert.Equal(t, 1, hospital.PageRequests(monitored))
	assert.Zero(t, hospital.PageRequests(alerts.SubjectFor(clinical.RuleWardFeedSilent, "4B")))
}

func TestAWithdrawnRoundGivesBackTheEarlierDueTime(t *testing.T) {
	t.Parallel()
	hospital := scoringtest.Open(t)
	stay := hospital.Admit("4B")
	stay.Record(high)
	anothers := stay.Store("20m " + well)
	stay.Score()
	for _, outcome := range anothers {
		stay.Withdraw(outcome.Reading.ID)
	}
	stay.Score()
	rows, err := overduedb.New(hospital.DB).RoundsOf(t.Context(), []uuid.UUID{stay.ID})
	require.NoError(t, err)
	assert.Equal(t, 30*time.Minute, rows[0].DueAt.Sub(hospital.Start))
	assert.Zero(t, rows[0].LastRoundAt.Sub(hospital.Start))
}

func TestUnpluggedMonitorsHideNoOverduePatientAndStayResolved(t *testing.T) {
	hospital, sweep := hospitalNow(t)
	for range 3 {
		hospital.Admit("HDU").Record("-10m monitor heart_rate=70; -5m monitor heart_rate=70; monitor heart_rate=70")
	}
	forgotten := hospital.Admit("HDU")
	ward := alerts.SubjectFor(clinical.RuleWardFeedSilent, "HDU")
	sweep(8 * time.Minute)
	hospital.Do(func(tx *postgres.Tx) error {
		tx.Now = hospital.Start.Add(10 * time.Minute)
		return alerts.Update(t.Context(), tx, hospital.Policy, ward, func(subject *alerts.Subject) error {
			subject.Resolve(subject.Current(clinical.RuleWardFeedSilent, false), "a nurse", "the monitors have gone for repair")
			return nil
		})
	})
	charted := hospital.Admit("HDU")
	charted.Record(well)
	_, err := hospital.DB.Exec(t.Context(), "UPDATE encounters SET last_heard_at = $2 WHERE id = $1", charted.ID, hospital.Start.Add(11*time.Minute))
	require.NoError(t, err)
	for _, minutes := range []time.Duration{12, 61, 77} {
		sweep(minutes * time.Minute)
	}
	assert.Equal(t, 1, hospital.PageRequests(ward))
	assert.Equal(t, 1, forgotten.PageRequests())
}

func TestTimeOffTheWardEnds(t *testing.T) {
	hospital, sweep := hospitalNow(t)
	away := func(ward string) scoringtest.Stay {
		stay := hospital.Admit(ward)
		stay.Order(intake.Order{OffWard: new(true)})
		return stay
	}
	isPaused := func(stay scoringtest.Stay) bool {
		rows, err := overduedb.New(hospital.DB).RoundsOf(t.Context(), []uuid.UUID{stay.ID})
		require.NoError(t, err)
		settings, err := chartdb.New(hospital.DB).CurrentSettings(t.Context(), stay.ID)
		require.NoError(t, err)
		require.Equal(t, settings.Settings.OffWard, rows[0].Paused)
		return rows[0].Paused
	}

	observed := away("A")
	observed.Record("1m monitor heart_rate=70 potassium=4")
	observed.Record("-5m " + well)
	assert.True(t, isPaused(observed), "a monitor, a result and a set from before they left prove nothing")
	observed.Record("2m " + well)
	assert.False(t, isPaused(observed))

	moved := away("B")
	hospital.Do(func(tx *postgres.Tx) error {
		return hospital.Intake.Transfer(t.Context(), tx, scoringtest.Physician, moved.ID, "Theatre recovery", "1", time.Time{})
	})
	assert.False(t, isPaused(moved))

	forgotten := away("C")
	longer := away("D")
	longer.Order(intake.Order{OffWardUntil: hospital.Start.Add(8 * time.Hour)})
	sweep(4*time.Hour - time.Minute)
	assert.True(t, isPaused(forgotten))
	sweep(4*time.Hour + time.Minute)
	sweep(4*time.Hour + 17*time.Minute)
	assert.Equal(t, 1, forgotten.PageRequests())
	assert.True(t, isPaused(longer))

	err := hospital.DB.InTx(t.Context(), func(tx *postgres.Tx) error {
		_, err := hospital.Intake.ChangeSettings(t.Context(), tx, scoringtest.Physician, longer.ID, intake.Order{OffWardUntil: hospital.Start.Add(25 * time.Hour)})
		return err
	})
	assert.ErrorContains(t, err, "off_ward_until")
}
