package scenarios_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/paging/pager"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/testkit/wardtest"
)

func TestSubscribersHearThatAnAdmissionWasCancelled(t *testing.T) {
	t.Parallel()
	ward := wardtest.Start(t)
	ward.IgnorePages(func(pager.Page) bool { return true })
	var hooks []*hook
	for _, criteria := range []string{"Observation?code=news2", "Flag?code=heart_rate_high"} {
		h := newHook(t)
		subscribe(ward, auth.Integration, subscription(criteria, fmt.Sprintf(`"endpoint": %q, "payload": "application/fhir+json"`, h.URL)))
		hooks = append(hooks, h)
	}
	bed := ward.Admit("4B-12")
	bed.Record(wardtest.FullSet(wardtest.Pulse(140))...)
	for _, h := range hooks {
		h.await(1)
	}

	cancelled := ward.Send(auth.Physician, fmt.Sprint("POST /api/v1/encounters/", bed.ID, "/cancel-admission"), "{}")
	require.Less(t, cancelled.Status, http.StatusBadRequest, cancelled.Body)

	for _, h := range hooks {
		told := h.await(2)
		assert.Equal(t, told[0].route, told[1].route)
		assert.Contains(t, told[1].body, `"status":"entered-in-error"`)
	}
}
