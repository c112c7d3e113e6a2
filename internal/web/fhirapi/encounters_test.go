package fhirapi_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestVersionsOfAnEncounterComeToTheSameInAnyOrder(t *testing.T) {
	t.Parallel()
	f := openFeed(t)
	hour := func(n int) string { return f.then.Add(time.Duration(n-24) * time.Hour).Format(time.RFC3339) }
	version := func(status string, updated int, ward string, since int) string {
		members := fmt.Sprintf(`"status": %q, "location": [{"location": {"display": %q}, "period": {"start": %q}}], "period": {"start": %q`,
			status, ward, hour(since), hour(8))
		if status == "finished" {
			members += fmt.Sprintf(`, "end": %q`, hour(updated))
		}
		if updated == 0 {
			return members + "}"
		}
		return members + fmt.Sprintf(`}, "meta": {"lastUpdated": %q}`, hour(updated))
	}
	admitted := version("in-progress", 8, "4B", 8)
	patients := 0
	for name, test := range map[string]struct {
		versions []string
		want     string
	}{
		"a transfer":            {[]string{admitted, version("in-progress", 9, "5C", 9), version("in-progress", 11, "ICU", 11)}, "active ICU"},
		"only periods":          {[]string{version("in-progress", 0, "4B", 8), version("in-progress", 0, "ICU", 11)}, "active ICU"},
		"a transfer taken back": {[]string{admitted, version("in-progress", 9, "ICU", 9), version("in-progress", 10, "4B", 8)}, "active 4B"},
		"a discharge":           {[]string{admitted, version("finished", 10, "4B", 8)}, "discharged 4B"},
		"a stay reopened":       {[]string{admitted, version("finished", 10, "4B", 8), version("in-progress", 11, "4B", 8)}, "active 4B"},
	} {
		for range 2 {
			patients++
			mrn := fmt.Sprint("S", patients)
			for _, members := range slices.Concat(test.versions, test.versions[:len(test.versions)-1]) {
				response := f.send("POST /Encounter", fmt.Appendf(nil,
					`{"resourceType": "Encounter", "identifier": [{"value": "V-%s"}], "subject": {"identifier": {"value": %[1]q}}, %s}`, mrn, members))
				require.Less(t, response.Code, http.StatusMultipleChoices, response.Body.String())
			}
			var got string
			const query = "SELECT string_agg(status || ' ' || ward, ', ') FROM encounters WHERE visit = 'V-' || $1"
			require.NoError(t, f.DB.QueryRow(t.Context(), query, mrn).Scan(&got))
			assert.Equal(t, test.want, got, name)
			slices.Reverse(test.versions)
		}
	}
}

func TestOverlappingEncountersKeepThePatientWatchedUntilBothFinish(t *testing.T) {
	t.Parallel()
	f := openFeed(t)
	hour := func(n int) string { return f.then.Add(time.Duration(n-200) * time.Hour).Format(time.RFC3339) }
	patients := 0
	for _, method := range []string{"POST", "PUT", "conditional"} {
		for variant := range 4 {
			patients++
			mrn := fmt.Sprint("S", patients)
			isDated := variant&1 == 0
			began := map[string]int{"4B": 0, "ICU": 50}
			ids := map[string]string{}
			tell := func(ward string, end int) string {
				visit := mrn + ward
				members := fmt.Sprintf(`"status": "in-progress", "period": {"start": %q}`, hour(began[ward]))
				if end > 0 {
					members = fmt.Sprintf(`"status": "finished", "period": {"start": %q, "end": %q}`, hour(began[ward]), hour(end))
				}
				if isDated {
					members += fmt.Sprintf(`, "meta": {"lastUpdated": %q}`, hour(max(end, began[ward])))
				}
				route := "POST /Encounter"
				switch {
				case method == "conditional":
					route = "PUT /Encounter?identifier=" + visit
				case method == "PUT" && ids[ward] != "":
					route = "PUT /Encounter/" + ids[ward]
					members += fmt.Sprintf(`, "id": %q`, ids[ward])
				}
				response := f.send(route, fmt.Appendf(nil, `{"resourceType": "Encounter", "identifier": [{"value": %q}],
					"subject": {"identifier": {"value": %q}}, "location": [{"location": {"display": %q}}], %s}`, visit, mrn, ward, members))
				require.Less(t, response.Code, http.StatusMultipleChoices, "%s: %s", route, response.Body)
				var saved struct{ ID string }
				require.NoError(t, json.Unmarshal(response.Body.Bytes(), &saved))
				ids[ward] = cmp.Or(ids[ward], saved.ID)
				return strings.Join(f.texts("SELECT id || ' ' || ward FROM encounters WHERE status = 'active' AND visit LIKE '"+mrn+"%'"), ", ")
			}
			tell("4B", 0)
			chart := ids["4B"]
			assert.Equal(t, chart+" ICU", tell("ICU", 0))
			first, last := "4B", "ICU"
			if variant&2 == 0 {
				first, last = last, first
			}
			for range 2 {
				assert.Equal(t, chart+" "+last, tell(first, 150), "%s %d", method, variant)
			}
			assert.Empty(t, tell(last, 160), "%s %d", method, variant)
		}
	}
}

func TestAPastEncounterThatProvesToBeInProgressOutlastsAnother(t *testing.T) {
	t.Parallel()
	f := openFeed(t)
	hour := func(n int) string { return f.then.Add(time.Duration(n-200) * time.Hour).Format(time.RFC3339) }
	tell := func(ward, status string, began, updated int) []string {
		period := fmt.Sprintf(`"start": %q`, hour(began))
		if status == "finished" {
			period += fmt.Sprintf(`, "end": %q`, hour(updated))
		}
		response := f.send("POST /Encounter", fmt.Appendf(nil, `{"resourceType": "Encounter", "identifier": [{"value": %q}], "status": %q,
			"subject": {"identifier": {"value": "S1"}}, "location": [{"location": {"display": %[1]q}}], "period": {%[3]s}, "meta": {"lastUpdated": %[4]q}}`,
			ward, status, period, hour(updated)))
		require.Less(t, response.Code, http.StatusMultipleChoices, response.Body.String())
		return f.texts("SELECT ward FROM encounters WHERE status = 'active' AND NOT backfill AND visit IN ('4B', 'ICU')")
	}
	assert.Empty(t, tell("4B", "finished", 0, 10))
	assert.Equal(t, []string{"ICU"}, tell("ICU", "in-progress", 50, 50))
	assert.Equal(t, []string{"ICU"}, tell("4B", "in-progress", 0, 11))
	assert.Equal(t, []string{"4B"}, tell("ICU", "finished", 50, 150))
	assert.Empty(t, tell("4B", "finished", 0, 160))
}
