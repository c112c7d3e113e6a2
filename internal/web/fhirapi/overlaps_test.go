package fhirapi_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAnEncounterEndsOrReopensOnlyItself(t *testing.T) {
	t.Parallel()
	f := openFeed(t)
	hour := func(n int) string { return f.then.Add(time.Duration(n-200) * time.Hour).Format(time.RFC3339) }
	began := map[string]int{"A": 0, "B": 50, "C": 100}
	patients := 0
	// A step is an Encounter, named for its ward; what it says; and where the patient is then watched.
	for _, steps := range []string{
		"A:open:A B:open:B B:cancel:A A:end:",
		"A:open:A B:open:B C:open:C C:cancel:B A:cancel:B B:cancel:",
		"A:open:A B:open:B B:finish:A B:finish:A A:finish:",
		"A:open:A B:open:B A:finish:B B:finish:",
		"B:open:B A:open:B A:end:B B:end:",
		"B:open:B A:open:B B:end:A A:end:",
		"A:open:A B:open:B C:open:C B:end:C C:end:A A:end:",
		"A:open:A B:open:B B:end:A B:open:B A:end:B B:end:",
		"A:open:A B:open:B A:end:B A:open:B B:end:A A:end:",
	} {
		for variant := range 4 {
			patients++
			mrn := fmt.Sprint("S", patients, "-")
			isDated := variant&1 == 0
			isByID := variant&2 == 0
			ids := map[string]string{}
			for i, step := range strings.Fields(steps) {
				parts := strings.Split(step, ":")
				ward := parts[0]
				updated := 150 + i
				status := map[string]string{"open": "in-progress", "cancel": "cancelled", "end": "finished", "finish": "finished"}[parts[1]]
				members := fmt.Sprintf(`"status": %q, "period": {"start": %q`, status, hour(began[ward]))
				if parts[1] == "end" {
					members += fmt.Sprintf(`, "end": %q`, hour(updated))
				}
				members += "}"
				if ids[ward] == "" {
					updated = began[ward]
				}
				if isDated {
					members += fmt.Sprintf(`, "meta": {"lastUpdated": %q}`, hour(updated))
				}
				route := "PUT /Encounter?identifier=" + mrn + ward
				if isByID && ids[ward] != "" {
					route = "PUT /Encounter/" + ids[ward]
					members += fmt.Sprintf(`, "id": %q`, ids[ward])
				}
				response := f.send(route, fmt.Appendf(nil, `{"resourceType": "Encounter", "identifier": [{"value": %q}],
					"subject": {"identifier": {"value": %q}}, "location": [{"location": {"display": %q}}], %s}`, mrn+ward, mrn, ward, members))
				where := fmt.Sprintf("step %d of %s, dated %t, by id %t", i+1, steps, isDated, isByID)
				if !assert.Less(t, response.Code, http.StatusMultipleChoices, "%s: %s", where, response.Body) {
					break
				}
				var saved struct{ ID string }
				require.NoError(t, json.Unmarshal(response.Body.Bytes(), &saved))
				ids[ward] = cmp.Or(ids[ward], saved.ID)
				watched := f.texts("SELECT ward FROM encounters WHERE status = 'active' AND visit LIKE '" + mrn + "%'")
				if !assert.Equal(t, parts[2], strings.Join(watched, ","), where) {
					break
				}
			}
		}
	}
}
