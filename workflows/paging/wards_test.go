package paging_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/paging/rota"
	"github.com/vigil-health/vigil/internal/platform/postgres"
)

const intensiveCare = ladder + `
  reassess_within: {urgent: 1h}
wards:
  ICU:
    also: [ITU]
    paging:
      steps: [{roles: [ICU nurse], wait: 2m}, {roles: [intensivist], wait: 3m}]
      reassess_within: {urgent: 20m}
`

func TestAWardsOwnEscalationIsFollowed(t *testing.T) {
	w := newWardUnder(t, intensiveCare)
	w.do(w.transfer("itu"), w.urgent())
	w.at(6*m, w.acknowledge())
	w.run(27*m, "0m ICU nurse 1 on ICU", "2m intensivist 2 on ICU", "5m intensivist 3 on ICU", "26m ICU nurse 1 on ICU")
}

func TestAPatientWhoLeavesIntensiveCareUnansweredKeepsTheirStepAndDeadline(t *testing.T) {
	w := newWardUnder(t, intensiveCare)
	w.do(w.transfer("ICU"), w.urgent())
	w.at(3*m, w.transfer("4b"))
	w.run(6*m, "0m ICU nurse 1 on ICU", "2m intensivist 2 on ICU", "3m nurse 2", "3m registrar 2", "5m consultant 3")
}

func TestAnAnsweredPatientIsReassessedAsTheirNewWardSays(t *testing.T) {
	w := newWardUnder(t, intensiveCare)
	w.do(w.urgent())
	w.at(m, w.acknowledge())
	w.at(10*m, w.transfer("ICU"))
	w.run(22*m, "0m nurse 1", "21m ICU nurse 1 on ICU")
}

func TestAWardsShiftsGoByItsSitesClocks(t *testing.T) {
	w := newWardUnder(t, ladder+`
sites: {South: {time_zone: America/New_York}}
wards: {9C: {site: South, also: [Cardiac]}}`)
	for _, shift := range []rota.Shift{
		{Post: rota.Post{Role: "nurse", Ward: "cardiac"}, Person: rota.Contact{Name: "Ward's"}, Start: "08:00", End: "10:00"},
		{Post: rota.Post{Role: "nurse"}, Person: rota.Contact{Name: "Hospital's"}, Start: "08:00", End: "10:00"},
	} {
		w.do(func(ctx context.Context, tx *postgres.Tx) error {
			_, err := w.rota().AddShift(ctx, tx, doctor, shift)
			return err
		})
	}
	for hour, want := range map[int]string{9: "Hospital's", 12: "Synthetic nurse", 14: "Ward's"} {
		holders, err := w.rota().OnCall(t.Context(), w.db, "9 c", time.Date(2026, time.January, 15, hour, 0, 0, 0, time.UTC))
		require.NoError(t, err)
		assert.Equal(t, want, holders["nurse"][0].Name)
	}
}
