package scenarios_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
	"github.com/vigil-health/vigil/internal/testkit/wardtest"
)

func TestPastCapacityIntakeIsRefusedAndAPageCanStillBeAnswered(t *testing.T) {
	t.Parallel()
	ward := wardtest.Start(t, wardtest.With(wardtest.Settings{"INTAKE_LIMIT": "1"}))
	sick, stuck := ward.Admit("4B-12"), ward.Admit("4B-13")
	sick.Record(wardtest.Pulse(140))
	ward.Pager("nurse in charge").Expect(sick)
	send := func(pulse string) wardtest.Response {
		return ward.Send(auth.Nurse, "POST /api/v1/encounters/"+stuck.ID.String()+"/observations", `{"observations": [{"measure": "heart_rate", "value": `+pulse+`}]}`)
	}
	lock, err := ward.DB.Pool.Begin(t.Context())
	require.NoError(t, err)
	_, err = lock.Exec(t.Context(), "SELECT FROM encounters WHERE id = $1 FOR NO KEY UPDATE", stuck.ID)
	require.NoError(t, err)
	first := make(chan wardtest.Response, 1)
	go func() { first <- send("70") }()
	testenv.Eventually(t, func() error {
		waiting := ward.Count("SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'vigil-api' AND wait_event_type = 'Lock'")
		return testenv.Unless(waiting == 1, "the first request is not in hand")
	})

	refused := send("71")
	assert.Equal(t, http.StatusTooManyRequests, refused.Status)
	assert.Equal(t, "1", refused.Header.Get("Retry-After"))
	sick.Acknowledge()

	require.NoError(t, lock.Rollback(t.Context()))
	assert.Equal(t, http.StatusCreated, (<-first).Status)
	testenv.Eventually(t, func() error { return testenv.Unless(send("71").Status == http.StatusCreated, "it is still refused") })
	assert.Equal(t, 2, ward.Count("SELECT count(*) FROM observations WHERE encounter_id = '"+stuck.ID.String()+"'"))
}
