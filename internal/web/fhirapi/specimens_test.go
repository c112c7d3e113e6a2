package fhirapi_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestAnObservationIsJudgedByASpecimenOfItsBundle(t *testing.T) {
	forBothKinds(t, func(t *testing.T, f *feed, kind string) {
		_, patient := f.admit()
		specimen := func(name, words string) string {
			return entryOf("urn:uuid:"+name, fmt.Sprintf(`{"resourceType":"Specimen","subject":{"reference":%q},"type":{"text":%q},
				"collection":{"collectedDateTime":%q}}`, patient, words, f.then.Format(time.RFC3339)))
		}
		potassium := func(value any, from string) string {
			return entryOf("", fmt.Sprintf(`{"resourceType":"Observation","status":"final","subject":{"reference":%q},%s,"specimen":{"reference":"urn:uuid:%s"}}`,
				patient, measured("2823-3", "Potassium", value, "mmol/L"), from))
		}
		f.post(kind, potassium(9, "u"), potassium(4, "s"), potassium(5, "x"), specimen("u", "Urine"), specimen("s", "Serum"), specimen("x", "XQ"))
		assert.Equal(t, []string{"potassium=4"}, f.sets())
		assert.Equal(t, 1, f.count(fmt.Sprintf("observations WHERE effective_at = '%s'", f.then.Format(time.RFC3339))))
		assert.Equal(t, 1, f.count("held_results WHERE code LIKE '%(XQ)%'"))
	})
}

func TestABundleThatIsOnePageSaysSo(t *testing.T) {
	t.Parallel()
	f := openFeed(t)
	_, patient := f.admit()
	page := func(kind string) string {
		whole := string(bundleOf(kind, observed(patient, f.then, pulse(70))))
		return strings.Replace(whole, `"entry"`, `"total":40,"link":[{"relation":"next","url":"https://ehr.example/2"}],"entry"`, 1)
	}
	nested := string(bundleOf("batch", entryOf("", page("searchset"))))
	for body, want := range map[string]int{page("batch"): http.StatusOK, nested: http.StatusOK, page("searchset"): http.StatusBadRequest} {
		response := f.send("POST ", []byte(body))
		assert.Equal(t, want, response.Code)
		assert.Contains(t, response.Body.String(), "one page of 40 results")
	}
}
