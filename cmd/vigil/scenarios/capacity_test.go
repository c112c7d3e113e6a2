package scenarios_test

import (
	"net/http"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/testkit/wardtest"
)

func TestPastCapacityIntakeIsRefusedAndAPageCanStillBeAnswered(t *testing.T) {
	t.Parallel()
	const limit, share = 30, 26
	ward := wardtest.Start(t, wardtest.With(wardtest.Settings{"INTAKE_LIMIT": strconv.Itoa(limit)}))
	sick := ward.Admit("4B-12")
	stuck := ward.Admit("4B-13")
	well := ward.Admit("4B-14")
	sick.Record(wardtest.Pulse(140))
	page := ward.Pager("nurse in charge").Expect(sick)
	route := "POST /api/v1" + stuck.Path + "/observations"

	lock := holdLock(t, ward, "SELECT FROM encounters WHERE id = '"+stuck.ID.String()+"' FOR NO KEY UPDATE")
	answers := make(chan wardtest.Response, share+1)
	for i := range share + 1 {
		go func() { answers <- ward.Send(auth.Device, route, pulseBody(55+i)) }()
	}
	refused := <-answers
	assert.Equal(t, http.StatusTooManyRequests, refused.Status)
	assert.Equal(t, "1", refused.Header.Get("Retry-After"))
	assert.Equal(t, http.StatusCreated, ward.Send(auth.Nurse, "POST /api/v1"+well.Path+"/observations", pulseBody(70)).Status)
	assert.Equal(t, http.StatusOK, ward.Send(auth.Nurse, "POST /api/v1/pages/"+page.ID.String()+"/acknowledge", "").Status)

	require.NoError(t, lock.Rollback(t.Context()))
	stored := 0
	for range share {
		status := (<-answers).Status
		assert.Contains(t, []int{http.StatusCreated, http.StatusServiceUnavailable}, status)
		if status == http.StatusCreated {
			stored++
		}
	}
	assert.Equal(t, http.StatusCreated, ward.Send(auth.Device, route, pulseBody(86)).Status)
	assert.Equal(t, stored+1, ward.Count("SELECT count(*) FROM observations WHERE encounter_id = '"+stuck.ID.String()+"'"))
}
