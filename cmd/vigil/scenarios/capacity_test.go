package scenarios_test

import (
	"fmt"
	"net/http"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
	"github.com/vigil-health/vigil/internal/testkit/wardtest"
)

func TestPastCapacityIntakeIsRefusedAndAPageCanStillBeAnswered(t *testing.T) {
	t.Parallel()
	// As with the default limit, senders can have more requests in hand than there are connections for them.
	const limit, connections = 30, 12
	ward := wardtest.Start(t, wardtest.With(wardtest.Settings{"INTAKE_LIMIT": strconv.Itoa(limit)}))
	sick := ward.Admit("4B-12")
	stuck := ward.Admit("4B-13")
	sick.Record(wardtest.Pulse(140))
	ward.Pager("nurse in charge").Expect(sick)
	send := func(pulse int) wardtest.Response {
		body := fmt.Sprintf(`{"observations": [{"measure": "heart_rate", "value": %d}]}`, pulse)
		return ward.Send(auth.Nurse, "POST /api/v1/encounters/"+stuck.ID.String()+"/observations", body)
	}

	lock, err := ward.DB.Begin(t.Context())
	require.NoError(t, err)
	_, err = lock.Exec(t.Context(), "SELECT FROM encounters WHERE id = $1 FOR NO KEY UPDATE", stuck.ID)
	require.NoError(t, err)
	answers := make(chan wardtest.Response, limit+1)
	for i := range limit + 1 {
		go func() { answers <- send(55 + i) }()
	}
	refused := <-answers
	assert.Equal(t, http.StatusTooManyRequests, refused.Status)
	assert.Equal(t, "1", refused.Header.Get("Retry-After"))
	testenv.Eventually(t, func() error {
		waiting := ward.Count("SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'")
		return testenv.Unless(waiting >= connections, "only %d connections are taken", waiting)
	})

	sick.Acknowledge()
	assert.Empty(t, answers, "the page was answered while the senders still waited")

	require.NoError(t, lock.Rollback(t.Context()))
	for range limit {
		assert.Equal(t, http.StatusCreated, (<-answers).Status)
	}
	testenv.Eventually(t, func() error { return testenv.Unless(send(86).Status == http.StatusCreated, "it is still refused") })
	assert.Equal(t, limit+1, ward.Count("SELECT count(*) FROM observations WHERE encounter_id = '"+stuck.ID.String()+"'"))
}
