package scoring_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/intake"
	"github.com/vigil-health/vigil/internal/monitor/alerts"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/testkit/scoringtest"
)

func TestARuleThatIsOffForOnePatient(t *testing.T) {
	t.Parallel()
	hospital := scoringtest.Open(t)
	hospital.Start = postgres.Now().Add(-10 * time.Hour)
	until := postgres.Now().Add(time.Hour)
	dialysis := intake.Order{Reason: "on haemodialysis", RulesOff: clinical.RulesOff{clinical.RuleAKI: {Until: until}, "creatinine_high": {Until: until}}}

	stay := hospital.Admit("Renal")
	stay.Record("creatinine=2.1; 1h creatinine=6.5")
	paged := stay.PageRequests()
	require.Positive(t, paged)
	stay.Order(dialysis)
	stay.Record("8h creatinine=9")
	raised := stay.Alerts(clinical.RuleAKI)
	require.Len(t, raised, 1, "a sample from before the order, reported after it")
	assert.Equal(t, triage.Resolved, raised[0].Status)
	assert.Equal(t, "the rule was turned off: on haemodialysis", raised[0].EndReason)
	assert.Equal(t, paged, stay.PageRequests())

	stay.Record("9h potassium=7")
	assert.Equal(t, paged+1, stay.PageRequests(), "other rules still page")

	t.Run("until it expires", func(t *testing.T) {
		hospital.Do(func(tx *postgres.Tx) error {
			tx.Now = until
			return alerts.Update(t.Context(), tx, hospital.Policy, stay.ID, func(subject *alerts.Subject) error {
				subject.Apply(clinical.Finding{Rule: clinical.RuleAKI, At: until, Severity: clinical.Critical}, triage.Origin{})
				return nil
			})
		})
		assert.Len(t, stay.Alerts(clinical.RuleAKI), 2)
	})

	t.Run("or is taken back, which pages about what it hid", func(t *testing.T) {
		wrongPatient := hospital.Admit("Renal")
		wrongPatient.Order(dialysis)
		wrongPatient.Record("creatinine=1; 8h creatinine=3.5")
		require.Empty(t, wrongPatient.Alerts(clinical.RuleAKI))
		wrongPatient.Order(intake.Order{RulesOff: clinical.RulesOff{clinical.RuleAKI: {}}})
		raised := wrongPatient.Alerts(clinical.RuleAKI)
		require.Len(t, raised, 1)
		assert.True(t, raised[0].Pages)
		assert.Empty(t, wrongPatient.Alerts("creatinine_high"), "which is still off")
	})
}

func TestADangerThatStillStandsPagesWhenItsOrderExpires(t *testing.T) {
	t.Parallel()
	hospital := scoringtest.Open(t)
	hospital.Start = postgres.Now().Add(-3 * time.Hour)
	until := postgres.Now().Add(time.Hour)
	off := intake.Order{Reason: "dialysis is booked", RulesOff: clinical.RulesOff{"potassium_high": {Until: until}, "sodium_low": {Until: until.Add(time.Hour)}}}
	ownLimit := intake.Order{At: hospital.Start, Thresholds: map[clinical.Measure]clinical.OwnLimits{
		clinical.Potassium: {Limits: clinical.Limits{CriticalHigh: &clinical.Bound{Edge: clinical.Number("8")}}, Until: until},
	}}
	hidden, silenced, recovered, limited := hospital.Admit("Renal"), hospital.Admit("Renal"), hospital.Admit("Renal"), hospital.Admit("Renal")
	hidden.Order(off)
	hidden.Record("1h potassium=7 sodium=110")
	silenced.Record("1h potassium=7")
	silenced.Order(off)
	recovered.Order(off)
	recovered.Record("1h potassium=7; 2h potassium=4.5")
	limited.Order(ownLimit)
	limited.Record("1h potassium=7")
	pagesAt := func(now time.Time) (pages []int) {
		require.NoError(t, hospital.Intake.EndExpiredOrders(t.Context(), hospital.DB, now))
		for _, stay := range []scoringtest.Stay{hidden, silenced, recovered, limited} {
			stay.Score()
			pages = append(pages, stay.PageRequests())
		}
		return pages
	}

	assert.Equal(t, []int{0, 1, 0, 0}, pagesAt(until.Add(-time.Second)))
	assert.Equal(t, []int{1, 2, 0, 1}, pagesAt(until))
	assert.Equal(t, []int{1, 2, 0, 1}, pagesAt(until), "and only once")
	assert.Empty(t, hidden.Alerts("sodium_low"), "which is still off")
}

func TestAnOrderThatExpiresPagesNobodyAboutThePast(t *testing.T) {
	hospital := scoringtest.Open(t)
	hospital.Apply(`
rules: {custom: [{name: both, when: crp > 100 and heart_rate > 100, severity: urgent, says: It is so}]}
wards: {ICU: {rules: {custom: [{name: inflamed, when: crp > 100, severity: urgent, says: It is so}]}}}`)
	hospital.Start = postgres.Now().Add(-20 * time.Hour)
	until := postgres.Now().Add(time.Hour)
	admit := func(ward, chart string, off ...clinical.Rule) scoringtest.Stay {
		stay := hospital.Admit(ward)
		for _, rule := range off {
			stay.Order(intake.Order{At: hospital.Start, Reason: "expected", RulesOff: clinical.RulesOff{rule: {Until: until}}})
		}
		stay.Record(chart)
		return stay
	}
	quiet := map[string]scoringtest.Stay{
		"an old pulse":                 admit("4B", "1h heart_rate=140", "heart_rate_high", "news2"),
		"a result with an old pulse":   admit("4B", "1h crp=200 heart_rate=105", "both"),
		"a rule of the last ward":      admit("ICU", "19h crp=200", "inflamed"),
		"a limit that expires with it": admit("4B", "19h potassium=5.2", "potassium_high"),
	}
	hospital.Do(func(tx *postgres.Tx) error {
		return hospital.Intake.Transfer(t.Context(), tx, scoringtest.Physician, quiet["a rule of the last ward"].ID, "4B", "1", time.Time{})
	})
	strict := map[clinical.Measure]clinical.OwnLimits{clinical.Potassium: {Until: until, Limits: clinical.Limits{
		WarningHigh: &clinical.Bound{Edge: clinical.Number("4.5")}, CriticalHigh: &clinical.Bound{Edge: clinical.Number("5")},
	}}}
	quiet["a limit that expires with it"].Order(intake.Order{At: hospital.Start, Thresholds: strict})
	inDanger := admit("4B", "19h potassium=7", "potassium_high")
	inDanger.Order(intake.Order{At: hospital.Start, Thresholds: strict})

	for range 2 {
		require.NoError(t, hospital.Intake.EndExpiredOrders(t.Context(), hospital.DB, until))
		inDanger.Score()
	}
	assert.Equal(t, 1, inDanger.PageRequests())
	for name, stay := range quiet {
		stay.Score()
		assert.Zero(t, stay.PageRequests(), name)
	}
}

func TestOrdersThatCannotBeMeant(t *testing.T) {
	t.Parallel()
	hospital := scoringtest.Open(t)
	stay := hospital.Admit("4B")
	stay.Record("respiratory_rate=28 spo2=89 heart_rate=134")
	now := postgres.Now()
	tomorrow := now.Add(24 * time.Hour)
	off := func(rule clinical.Rule, until time.Time, reason string) intake.Order {
		return intake.Order{RulesOff: clinical.RulesOff{rule: {Until: until, Reason: reason}}}
	}
	every := func(minutes int, until time.Time) intake.Order {
		return intake.Order{ObserveEvery: &clinical.Frequency{Minutes: minutes, Until: until}}
	}
	for _, c := range []struct {
		order intake.Order
		want  string
	}{
		{off("aki", tomorrow, " "), "say why"},
		{off("aki", time.Time{}, "dialysis"), "must expire"},
		{off("aki", now.AddDate(0, 0, 31), "dialysis"), "within 30 days"},
		{off("aki", time.Time{}, ""), "the rule is not off"},
		{off("AKI 3", tomorrow, "dialysis"), "there is no rule"},
		{off(clinical.RuleStaffConcern, tomorrow, "too many calls"), "only a rule that judges readings"},
		{off(clinical.RuleObservationsOverdue, tomorrow, "asleep"), "only a rule that judges readings"},
		{every(1, tomorrow), "from 5 to 1440"},
		{every(0, tomorrow), "from 5 to 1440"},
		{every(15, now.Add(-time.Minute)), "must expire"},
		{every(480, tomorrow), "say why fewer will do"},
	} {
		err := hospital.DB.InTx(t.Context(), func(tx *postgres.Tx) error {
			_, err := hospital.Intake.ChangeSettings(t.Context(), tx, scoringtest.Physician, stay.ID, c.order)
			return err
		})
		assert.ErrorContains(t, err, c.want)
	}
}
