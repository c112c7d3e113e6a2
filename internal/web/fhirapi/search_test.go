package fhirapi_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/format/fhir"
	"github.com/vigil-health/vigil/internal/intake"
	"github.com/vigil-health/vigil/internal/intake/inbox"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/testkit/charttest"
	"github.com/vigil-health/vigil/internal/testkit/scoringtest"
	"github.com/vigil-health/vigil/internal/web"
	"github.com/vigil-health/vigil/internal/web/fhirapi"
	"github.com/vigil-health/vigil/internal/web/signin"
)

// searchResult has what the tests look at, of any type of resource.
type searchResult struct {
	ID, Status, EffectiveDateTime string
	Meta                          struct{ LastUpdated string }
}

// searcher returns a function that follows a search to its last page.
func searcher(t *testing.T, hospital *scoringtest.Hospital) func(query string) []searchResult {
	router := web.NewRouter(hospital.DB, "test")
	fhirapi.Server{Reads: hospital.DB, Inbox: inbox.Inbox{DB: hospital.DB, Intake: hospital.Intake}}.Register(router)
	token := auth.NewToken()
	require.NoError(t, signin.AddUser(t.Context(), hospital.DB, auth.Vigil, auth.Principal{Name: "test nurse", Role: auth.Nurse}, token))
	return func(query string) (results []searchResult) {
		for address := "/fhir/" + query; address != ""; {
			request := httptest.NewRequestWithContext(t.Context(), http.MethodGet, address, nil)
			request.Header.Set("Authorization", "Bearer "+string(token))
			response := httptest.NewRecorder()
			router.ServeHTTP(response, request)
			require.Equal(t, http.StatusOK, response.Code, "%s: %s", address, response.Body)
			var page fhir.Bundle
			require.NoError(t, json.Unmarshal(response.Body.Bytes(), &page))
			for _, entry := range page.Entry {
				var result searchResult
				require.NoError(t, json.Unmarshal(entry.Resource, &result))
				results = append(results, result)
			}
			address = ""
			if last := page.Link[len(page.Link)-1]; last.Relation == "next" {
				address = last.URL
			}
		}
		return results
	}
}

func TestPagesOfAnObservationSearchMissNothing(t *testing.T) {
	hospital := scoringtest.Open(t)
	search := searcher(t, hospital)
	first := hospital.Admit("4B")
	first.Record(charttest.Well + " diastolic_bp=70; 1h heart_rate=80 systolic_bp=120; 2h diastolic_bp=72; 3h " + charttest.Well)
	first.Record("1h diastolic_bp=71")
	amended := first.Record("2h lactate=1")
	first.Amend(first.Amend(amended, "1.1"), "1.2")
	withdrawn := first.Record("2h potassium=4")
	first.Withdraw(withdrawn)
	first.Score()
	first.Readmit()
	ofPatient := "Observation?patient=" + first.Patient().ID.String()

	assert.Len(t, search(ofPatient+"&category=vital-signs&code=85354-9"), 4, "three systolics, and a diastolic that has none")
	assert.Len(t, search(ofPatient+"&code=8867-4&date=gt2024-03-04T08:00:00Z"), 2)
	assert.Len(t, search(ofPatient+"&code=news2"), len(first.History("news2")))
	laboratory := search(ofPatient + "&category=laboratory")
	require.Len(t, laboratory, 1)
	assert.Equal(t, amended.String(), laboratory[0].ID, "the id of its first version")
	assert.Equal(t, "corrected", laboratory[0].Status)

	var ids []string
	for _, result := range search(ofPatient + "&category=vital-signs,laboratory") {
		ids = append(ids, result.ID)
	}
	named := "Observation?_id=" + strings.Join(append(ids, ids[0], withdrawn.String()), ",")
	assert.Len(t, search(named), len(ids))
	assert.Equal(t, laboratory, search(named+"&category=laboratory"))
	assert.Len(t, search(named+"&code=8867-4&date=lt2024-03-04T09:00:00Z"), 1)
	assert.Empty(t, search(named+"&encounter="+hospital.Admit("4B").ID.String()))

	for _, query := range []string{ofPatient, named} {
		for order, sign := range map[string]int{"date": 1, "-date": -1} {
			whole := search(query + "&_count=200&_sort=" + order)
			assert.True(t, slices.IsSortedFunc(whole, func(a, b searchResult) int {
				return sign * strings.Compare(a.EffectiveDateTime, b.EffectiveDateTime)
			}), order)
			for _, count := range []int{1, 4} {
				assert.Equal(t, whole, search(fmt.Sprintf("%s&_count=%d&_sort=%s", query, count, order)), "%s, %d at a time", order, count)
			}
		}
	}
}

func TestANameIsFoundByTheStartOfAnyWord(t *testing.T) {
	hospital := scoringtest.Open(t)
	search := searcher(t, hospital)
	for i, name := range []string{"Synthetic Ann Alder", "Synthetic  Annabel Featherstonehaugh", "Synthetic Joanna O'Birch-100%", ""} {
		hospital.Do(func(tx *postgres.Tx) error {
			_, _, err := hospital.Intake.Register(t.Context(), tx, scoringtest.Physician, intake.Person{MRN: fmt.Sprint("SYNTHETIC-", i), Name: name})
			return err
		})
	}
	for name, count := range map[string]int{
		"s": 3, "ANN": 2, "ann+al": 1, "alder+ann": 0, "nna": 0, "featherstonehaugh": 1, "featherstonehill": 0, "o'birch-100%25": 1, "%25": 0,
	} {
		assert.Len(t, search("Patient?_count=2&name="+name), count, name)
	}
	assert.Len(t, search("Patient?identifier=SYNTHETIC-0,SYNTHETIC-2&name=ann"), 1)
	assert.Len(t, search("Patient?identifier=SYNTHETIC-3"), 1)
}
