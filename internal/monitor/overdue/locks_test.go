package overdue_test

import (
	"context"
	"encoding/binary"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/intake"
	"github.com/vigil-health/vigil/internal/monitor/overdue"
	"github.com/vigil-health/vigil/internal/testkit/scoringtest"
)

func TestTheSweepsGoOnPastALockedPatient(t *testing.T) {
	hospital, sweep := hospitalNow(t)
	var stays []scoringtest.Stay
	for _, ward := range []string{"A", "B", "C", "D", "E"} {
		stay := hospital.Admit(ward)
		stay.Order(intake.Order{OffWard: new(true)})
		stays = append(stays, stay)
	}
	away := stays[0]
	unobserved := hospital.Admit("F")
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	lock, err := hospital.DB.Begin(ctx)
	require.NoError(t, err)
	defer func() { _ = lock.Rollback(ctx) }()
	alertsKey := int64(binary.BigEndian.Uint64(unobserved.ID[8:]))
	_, err = lock.Exec(ctx, "SELECT pg_advisory_xact_lock($2) FROM encounters WHERE id = $1 FOR UPDATE", away.ID, alertsKey)
	require.NoError(t, err)

	later := hospital.Start.Add(5 * time.Hour)
	assert.ErrorContains(t, intake.EndExpiredOffWard(ctx, hospital.DB, later), away.ID.String())
	assert.ErrorContains(t, overdue.Sweep{DB: hospital.DB, Policy: hospital.Policy}.Once(ctx, later), unobserved.ID.String())
	for _, stay := range stays[1:] {
		assert.Len(t, stay.Alerts(clinical.RuleObservationsOverdue), 1)
	}

	require.NoError(t, lock.Rollback(ctx))
	sweep(5 * time.Hour)
	assert.Len(t, away.Alerts(clinical.RuleObservationsOverdue), 1)
	assert.Len(t, unobserved.Alerts(clinical.RuleObservationsOverdue), 1)
}
