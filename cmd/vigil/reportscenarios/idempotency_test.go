package reportscenarios_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"

	"github.com/stretchr/testify/assert"

	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/testkit/wardtest"
)

func repeatsRequests(c *clinic) {
	t := c.T
	for route, body := range map[string]string{
		"POST /api/v1/reports": fmt.Sprintf(`{"facility_id": %q, "measures": ["cdc-ase-2018"], "start": "2020-01-01", "end": "2999-01-01", "patient_ids": [%q]}`,
			c.ID, c.patient.ID()),
		"POST /api/v1/facilities": fmt.Sprintf(`{"id": "another", "name": "Synthetic", "time_zone": "UTC", "fhir": {"base_url": %q},
			"authentication": {"scheme": "oauth", "client_id": "vigil", "secret": "2020-01-01"}}`, c.FHIR.BaseURL),
	} {
		send := func(body string) wardtest.Response { return c.Send(auth.Admin, route, body, "Idempotency-Key", route) }
		atOnce := make([]wardtest.Response, 4)
		var sending sync.WaitGroup
		for i := range atOnce {
			sending.Go(func() { atOnce[i] = send(body) })
		}
		sending.Wait()
		later := send(body)
		for _, reply := range atOnce {
			assert.Equal(t, http.StatusCreated, reply.Status, route)
			assert.Equal(t, later.Body, reply.Body, route)
		}
		assert.Contains(t, send(strings.Replace(body, "2020-01-01", "2020-01-02", 1)).Body, "already used for a different request", route)
	}
	assert.Equal(t, 1, c.rows("reports", ""))
}
