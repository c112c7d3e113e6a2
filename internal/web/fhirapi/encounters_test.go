package fhirapi_test

import (
	"fmt"
	"net/http"
	"slices"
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
