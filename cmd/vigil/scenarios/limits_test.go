package scenarios_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"path"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/paging/pager"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/testkit/browsertest"
	"github.com/vigil-health/vigil/internal/testkit/signintest"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
	"github.com/vigil-health/vigil/internal/testkit/wardtest"
	"github.com/vigil-health/vigil/internal/web/api"
)

const limitedSites = `
sites:
  North: {also: [RAL01]}
  South: {}
wards:
  5A: {site: North, also: [Cedar]}
  ICU: {site: North}
  7B: {site: South}
`

// limitedStaff is someone with a bearer token.
type limitedStaff struct {
	ward  *wardtest.Ward
	token string
}

var vigilToken = regexp.MustCompile(`vgl_\w+`)

func addStaff(ward *wardtest.Ward, name string, flags ...string) limitedStaff {
	return limitedStaff{ward, vigilToken.FindString(ward.Run(append([]string{"users", "add", name}, flags...)...))}
}

func (s limitedStaff) send(route, body string) wardtest.Response {
	return s.ward.Send("", route, body, "Authorization", "Bearer "+s.token)
}

// sees asks in each way, and requires that they agree.
func (s limitedStaff) sees(t *testing.T, bed *wardtest.Bed) bool {
	t.Helper()
	id := bed.ID.String()
	answer := s.send("GET /api/v1"+bed.Path, "")
	require.Contains(t, []int{http.StatusOK, http.StatusForbidden}, answer.Status, answer.Body)
	isSeen := answer.Status == http.StatusOK
	assert.Equal(t, isSeen, s.send("GET /fhir/Encounter/"+id, "").Status == http.StatusOK, "FHIR")
	assert.Equal(t, isSeen, s.send("GET /stays/"+id, "").Status == http.StatusOK, "the chart")
	for _, list := range []string{"/api/v1/encounters", "/fhir/Encounter", "/fhir/Encounter?patient=" + bed.Patient.ID.String()} {
		assert.Equal(t, isSeen, strings.Contains(s.send("GET "+list, "").Body, id), list)
	}
	return isSeen
}

func TestStaffAreLimitedToTheirWards(t *testing.T) {
	t.Parallel()
	provider := signintest.Start(t)
	claims := wardtest.With(wardtest.Settings{"OIDC_SITES_CLAIM": "sites", "OIDC_WARDS_CLAIM": "work.wards"})
	laboratory := openFeed(t, wardtest.Policy(limitedSites), withProvider(provider), claims, wardtest.WithSearch(testenv.Search(t)))
	hospital := laboratory.Ward
	ana := addStaff(hospital, "ana", "--role=nurse", "--ward=cedar")
	near := hospital.Admit("5A-1")
	far := hospital.Admit("7B-2", func(a *api.Admission) { a.Patient.Name = "Synthetic Quillfeather" })
	byClaims := func(claims string) limitedStaff {
		return limitedStaff{hospital, provider.Token(fmt.Sprintf(`"sub": %q, %s`, claims, claims))}
	}

	t.Run("by token and by claims", func(t *testing.T) {
		assert.True(t, ana.sees(t, near))
		assert.False(t, ana.sees(t, far))
		figures := ana.send("GET /api/v1/analytics/wards", "").Body
		assert.Contains(t, figures, `"ward":"5A"`)
		assert.NotContains(t, figures, `"ward":"7B"`)
		assert.Regexp(t, `ana +nurse .* cedar`, hospital.Run("users", "list"))
		for claims, want := range map[string][2]bool{
			`"roles": ["nurse"], "sites": "ral01"`:                         {true, false},
			`"roles": ["nurse"], "work": {"wards": ["7 b"]}`:               {false, true},
			`"roles": ["nurse"], "sites": "South", "work.wards": ["5a"]`:   {true, true},
			`"roles": ["physician"], "sites": ["*"]`:                       {true, true},
			`"roles": ["admin"]`:                                           {true, true},
			`"roles": ["nurse"]`:                                           {false, false},
			`"roles": ["nurse"], "sites": ["", "West"], "work.wards": " "`: {false, false},
			`"roles": ["admin"], "sites": []`:                              {false, false},
			`"roles": ["admin"], "sites": 7`:                               {false, false},
		} {
			assert.Equal(t, want, [2]bool{byClaims(claims).sees(t, near), byClaims(claims).sees(t, far)}, claims)
		}
	})

	t.Run("transfer, discharge and earlier stays", func(t *testing.T) {
		ward := hospital.For(t)
		bo := byClaims(`"roles": ["nurse"], "preferred_username": "bo", "sites": "South"`)
		first := ward.Admit("5A-3")
		first.Record(wardtest.Pulse(71))
		moved := ana.send("POST /api/v1"+first.Path+"/transfer", `{"ward": "7B", "bed": "3"}`)
		require.Equal(t, http.StatusOK, moved.Status, moved.Body)
		assert.False(t, ana.sees(t, first))
		assert.True(t, bo.sees(t, first))
		search := "GET /api/v1/search?kind=reading&facets=ward&encounter_id=" + first.ID.String()
		require.Eventually(t, func() bool { return strings.Contains(bo.send(search, "").Body, `"total":1`) }, testenv.Timeout, 50*time.Millisecond)
		assert.Contains(t, ana.send(search, "").Body, `"total":0`, "though the reading was taken on her ward")
		assert.Equal(t, http.StatusForbidden, ana.send("POST /api/v1"+first.Path+"/transfer", `{"ward": "5A"}`).Status)

		first.Discharge()
		assert.True(t, bo.sees(t, first))
		admitted := ana.send("POST /api/v1/encounters", fmt.Sprintf(`{"patient": {"mrn": %q}, "ward": "5a"}`, first.Patient.MRN))
		require.Equal(t, http.StatusCreated, admitted.Status, admitted.Body)
		var encounter api.Encounter
		require.NoError(t, json.Unmarshal([]byte(admitted.Body), &encounter))
		second := ward.Bed(encounter)
		assert.True(t, ana.sees(t, first), "an earlier stay of a patient in her care")
		assert.False(t, bo.sees(t, second), "a later stay of a patient who has left his")
		second.Discharge()
		assert.False(t, ana.sees(t, first))
	})

	t.Run("no way round", func(t *testing.T) {
		patient := fmt.Sprintf(`{"mrn": %q}`, far.Patient.MRN)
		shift := `{"role": "registrar", "person": {"name": "ana"}, "start": "00:00", "end": "24:00"%s}`
		for _, attempt := range [][2]string{
			{"POST /api/v1/patients", patient},
			{"POST /api/v1/encounters", `{"patient": {"mrn": "SYNTHETIC-NEW"}, "ward": "7B"}`},
			{"POST /api/v1/encounters", `{"patient": ` + patient + `, "ward": "5A", "backfill": true, "admitted_at": "2020-01-01T00:00:00Z"}`},
			{"POST /api/v1/rota/shifts", fmt.Sprintf(shift, "")},
			{"POST /api/v1/rota/shifts", fmt.Sprintf(shift, `, "ward": "7B"`)},
			{"GET /?ward=7b", ""},
			{"GET /live?stay=" + far.ID.String(), ""},
		} {
			answer := ana.send(attempt[0], attempt[1])
			assert.Equal(t, http.StatusForbidden, answer.Status, "%s: %s", attempt, answer.Body)
		}
		for _, resource := range []string{"/fhir/Patient/" + far.Patient.ID.String(), "/fhir/Encounter/" + far.ID.String()} {
			body := hospital.Send(auth.Admin, "GET "+resource, "").Body
			assert.Equal(t, http.StatusForbidden, ana.send("PUT "+resource, body).Status, resource)
		}
		batch := fmt.Sprintf(`{"resourceType": "Bundle", "type": "batch", "entry": [{"request": {"method": "GET", "url": "Patient/%s"}}]}`, far.Patient.ID)
		assert.Contains(t, ana.send("POST /fhir", batch).Body, "403 Forbidden")
	})

	t.Run("no reading is lost", func(t *testing.T) {
		answer := ana.send("POST /api/v1"+far.Path+"/observations", `{"observations": [{"measure": "heart_rate", "value": 72}]}`)
		require.Equal(t, http.StatusCreated, answer.Status, answer.Body)
		var receipt api.Receipt
		require.NoError(t, json.Unmarshal([]byte(answer.Body), &receipt))
		const amendment = `{"value": 73, "reason": "mistyped"}`
		assert.Equal(t, http.StatusCreated, ana.send(fmt.Sprintf("POST /api/v1/observations/%s/amend", receipt.Items[0].ID), amendment).Status)
		another := far.Record(wardtest.SpO2(98)).Items[0].ID
		assert.Equal(t, http.StatusForbidden, ana.send(fmt.Sprintf("POST /api/v1/observations/%s/amend", another), amendment).Status)

		observation := fmt.Sprintf(`{"resourceType": "Observation", "status": "final", "subject": {"reference": "Patient/%s"},
			"code": {"coding": [{"system": "http://loinc.org", "code": "9279-1"}]}, "effectiveDateTime": %q,
			"valueQuantity": {"value": %%d, "unit": "/min"}}`, far.Patient.ID, time.Now().Format(time.RFC3339))
		answer = ana.send("POST /fhir/Observation", fmt.Sprintf(observation, 14))
		assert.Equal(t, http.StatusCreated, answer.Status, answer.Body)
		assert.NotContains(t, answer.Body, far.ID.String())

		stay := hospital.Send(auth.Admin, "GET /fhir/Encounter/"+far.ID.String(), "").Body
		transaction := fmt.Sprintf(`{"resourceType": "Bundle", "type": "transaction", "entry": [
			{"request": {"method": "PUT", "url": "Encounter/%s"}, "resource": %s},
			{"request": {"method": "POST", "url": "Observation"}, "resource": %s}]}`, far.ID, stay, fmt.Sprintf(observation, 15))
		answer = byClaims(`"roles": ["integration"], "sites": "North"`).send("POST /fhir", transaction)
		assert.Equal(t, http.StatusOK, answer.Status, answer.Body)
		assert.NotContains(t, answer.Body, "7B")
		assert.Len(t, wardtest.All[api.Reading](hospital.For(t), far.Path+"/observations?measure=respiratory_rate"), 2)
	})

	t.Run("whoever is paged", func(t *testing.T) {
		ward := hospital.For(t)
		shift := `{"role": "nurse in charge", "ward": "ICU", "person": {"name": "Cai Synthetic", "email": "Cai@example.org"}, "start": "00:00", "end": "24:00"}`
		added := ward.Send(auth.Admin, "POST /api/v1/rota/shifts", shift)
		require.Equal(t, http.StatusCreated, added.Status, added.Body)
		cai := byClaims(`"roles": ["nurse"], "preferred_username": "cs12", "email": "cai@example.org", "sites": "South"`)
		unproved := byClaims(`"roles": ["nurse"], "preferred_username": "x", "email": "cai@example.org", "email_verified": false`)
		locum := byClaims(`"roles": ["physician"], "preferred_username": "locum"`)
		bed := ward.Admit("ICU-1")
		assert.False(t, cai.sees(t, bed))

		raised := ana.send("POST /api/v1"+bed.Path+"/concerns", `{"reason": "looks grey"}`)
		require.Equal(t, http.StatusCreated, raised.Status, raised.Body)
		page := ward.Pager("nurse in charge").Expect(bed)
		ward.IgnorePages(func(other pager.Page) bool { return other.EpisodeID == page.EpisodeID })
		assert.True(t, cai.sees(t, bed))
		for _, list := range []string{"/mine", "/api/v1/alerts", "/api/v1/pages"} {
			assert.Contains(t, cai.send("GET "+list, "").Body, bed.ID.String(), list)
			assert.NotContains(t, ana.send("GET "+list, "").Body, bed.ID.String(), list)
		}
		assert.False(t, unproved.sees(t, bed))
		namesake := byClaims(`"roles": ["nurse"], "preferred_username": "Cai Synthetic"`)
		assert.False(t, namesake.sees(t, bed))
		assert.NotContains(t, namesake.send("GET /mine", "").Body, bed.ID.String())

		assert.False(t, locum.sees(t, bed))
		link := strings.TrimPrefix(page.Link, ward.URL)
		assert.Contains(t, ward.Send("", "GET "+link, "").Body, link+"/chart")
		assert.Equal(t, http.StatusNotFound, locum.send("GET "+link+"x/chart", "").Status)
		assert.Contains(t, locum.send("GET "+link+"/chart", "").Body, bed.Patient.MRN)
		assert.True(t, locum.sees(t, bed))

		assert.Equal(t, http.StatusOK, ana.send(fmt.Sprintf("POST /api/v1/pages/%s/acknowledge", page.ID), "").Status)
		bed.Discharge()
		assert.True(t, cai.sees(t, bed))
		_, err := ward.DB.Exec(t.Context(), "UPDATE pages SET created_at = created_at - interval '25 hours'")
		require.NoError(t, err)
		assert.False(t, cai.sees(t, bed))
	})

	t.Run("a result from before the admission", func(t *testing.T) {
		ward := hospital.For(t)
		const mrn = "SYNTHETIC-EARLY"
		ward.IgnorePages(func(page pager.Page) bool { return page.EncounterID == nil || page.Ward == "7B" })
		laboratory.result(mrn, "L1", obx("2823-3^^LN", "7.4", "mmol/L", "F"))
		var paths []string
		testenv.Eventually(t, func() error {
			paths = column[string](ward, `SELECT unnest(ARRAY['/alerts/' || a.id, '/episodes/' || a.episode_id, '/pages/' || p.id])
				FROM alerts a JOIN pages p USING (episode_id) WHERE a.explanation ->> 'summary' LIKE '%`+mrn+`%' AND a.encounter_id IS NULL`)
			return testenv.Unless(len(paths) > 0, "nobody has been paged")
		})
		isShown := func(want bool) {
			lists := ana.send("GET /api/v1/alerts", "").Body + ana.send("GET /api/v1/pages", "").Body
			for _, address := range paths {
				route := "GET /api/v1" + address
				if strings.HasPrefix(address, "/alerts/") {
					route = "POST /api/v1" + address + "/acknowledge"
				}
				assert.Equal(t, want, ana.send(route, "").Status != http.StatusForbidden, route)
				assert.Equal(t, want, strings.Contains(lists, path.Base(address)), "%s in a list", address)
			}
		}
		isShown(true)
		laboratory.send("AA", "ADT^A01", pid(mrn), pv1("7B^^9", "V1"))
		testenv.Eventually(t, func() error {
			open := ward.Count("SELECT count(*) FROM episodes WHERE audience = 'stray_result' AND closed_at IS NULL")
			return testenv.Unless(open == 0, "the result has not been filed")
		})
		isShown(false)
	})

	t.Run("in an emergency", func(t *testing.T) {
		ward := hospital.For(t)
		for _, clue := range []string{"q=quillf,+SYN", "q=" + far.Patient.MRN, "ward=7b&bed=2"} {
			assert.Contains(t, ana.send("GET /api/v1/emergency-access/patients?"+clue, "").Body, far.ID.String(), clue)
		}
		assert.Equal(t, http.StatusUnprocessableEntity, ana.send("GET /api/v1/emergency-access/patients?ward=7B", "").Status)
		open := "POST /api/v1" + far.Path + "/emergency-access"
		assert.Equal(t, http.StatusUnprocessableEntity, ana.send(open, `{"reason": " "}`).Status)
		assert.False(t, ana.sees(t, far))
		require.Equal(t, http.StatusCreated, ana.send(open, `{"reason": "collapsed in the corridor"}`).Status)
		assert.True(t, ana.sees(t, far))
		assert.False(t, byClaims(`"roles": ["nurse"], "work.wards": "5A"`).sees(t, far))
		assert.Regexp(t, `"actor":"ana","role":"nurse","action":"access.emergency"[^}]*collapsed in the corridor`,
			ward.Send(auth.Operator, "GET /api/v1/audit?patient_id="+far.Patient.ID.String(), "").Body)

		waiting := wardtest.All[api.EmergencyAccess](ward, "/emergency-access?reviewed=false")
		require.Len(t, waiting, 1)
		assert.Equal(t, 4*time.Hour, waiting[0].EndsAt.Sub(waiting[0].OpenedAt))
		review := fmt.Sprintf("POST /api/v1/emergency-access/%s/review", waiting[0].ID)
		assert.Equal(t, http.StatusOK, ward.Send(auth.Admin, review, `{"note": "justified"}`).Status)
		assert.Equal(t, http.StatusConflict, ward.Send(auth.Admin, review, `{}`).Status)
		assert.Empty(t, wardtest.All[api.EmergencyAccess](ward, "/emergency-access?reviewed=false"))
		assert.Equal(t, "justified", wardtest.All[api.EmergencyAccess](ward, "/emergency-access?reviewed=true")[0].ReviewNote)

		_, err := ward.DB.Exec(t.Context(), "UPDATE access_grants SET ends_at = now()")
		require.NoError(t, err)
		assert.False(t, ana.sees(t, far))
	})

	t.Run("in a browser", func(t *testing.T) {
		browser := browsertest.Open(t)
		provider.SignsIn(nurseNamed("dee") + `, "work": {"wards": ["5A", "5X"]}`)
		browser.Go(hospital.URL + "/sign-in/provider")
		browser.Sees("h1", "Your wards")
		browser.Sees(".banner.warning", "5X")
		browser.Sees("#rows", near.Patient.MRN)
		browser.Audit("limited-board")

		browser.Press("Emergency access")
		browser.Sees("h1", "Emergency access")
		browser.Fill("q", "quillfeather")
		browser.Press("Find")
		browser.Sees("section", far.Patient.MRN)
		browser.Audit("emergency-search")
		browser.Press("Open in an emergency")
		browser.Type("arrest call\r")
		browser.Sees("main", "Emergency access until")
		browser.Audit("emergency-chart")

		_, err := hospital.DB.Exec(t.Context(), "UPDATE access_grants SET ends_at = now()")
		require.NoError(t, err)
		browser.Sees("h1", "not on one of your wards")
		browser.Audit("outside")
		browser.Fill("reason", "still with the patient")
		browser.Press("Open in an emergency")
		browser.Sees("main", "Emergency access until")

		provider.SignsIn(`"sub": "eli", "preferred_username": "eli", "roles": ["admin"]`)
		browser.Go(hospital.URL + "/sign-in/provider?next=/emergency/review")
		browser.Sees("table", "still with the patient")
		browser.Audit("emergency-review")
		browser.Press("Review")
		browser.Type("seen\r")
		browser.Until(`document.querySelectorAll("tbody tr").length === 1`)
	})
}
