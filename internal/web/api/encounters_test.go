package api_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/web/signin"
)

func TestAStayFromAdmissionToDischarge(t *testing.T) {
	s := serve(t)
	stay := s.admit("SYNTHETIC-1")
	s.admit("SYNTHETIC-2")
	assert.Contains(t, s.expect(http.StatusConflict, auth.Nurse, "POST /encounters", admission("SYNTHETIC-1")).text("detail"), "already admitted")
	assert.JSONEq(t, `{"primary": "news2", "news2": null, "pews": null, "maternity": null, "qsofa": null, "gcs": null, "sofa": null}`, s.send(auth.Nurse, "GET "+stay+"/scores", "").Body.String())

	s.expect(http.StatusOK, auth.Nurse, "POST "+stay+"/transfer", `{"ward": "ICU", "bed": "3"}`)
	assert.Equal(t, []string{"3"}, s.column("/encounters?ward=ICU&status=active", "bed"))
	assert.Equal(t, "discharged", s.expect(http.StatusOK, auth.Physician, "POST "+stay+"/discharge", "").text("status"))
	s.expect(http.StatusOK, auth.Physician, "POST "+stay+"/discharge", "{}")
	s.expect(http.StatusConflict, auth.Nurse, "POST "+stay+"/transfer", `{"ward": "4B"}`)

	anotherPerson := strings.Replace(admission("SYNTHETIC-1"), "1958", "1985", 1)
	assert.Contains(t, s.expect(http.StatusConflict, auth.Nurse, "POST /encounters", anotherPerson).text("detail"), "patient.birth_date")
	s.admit("SYNTHETIC-1")
	assert.Equal(t, []string{"discharged", "active"}, s.column("/encounters?mrn=SYNTHETIC-1", "status"))
	s.expect(http.StatusConflict, auth.Nurse, "POST "+stay+"/cancel-discharge", "")
}

func TestBadAdmissionsAndQueriesNameTheirField(t *testing.T) {
	s := serve(t)
	for change, field := range map[[2]string]string{
		{"SYNTHETIC-1", " "}:                "patient.mrn",
		{"Testperson", `Test\u0000person`}:  "patient.name",
		{"1958-03-14", "14/03/1958"}:        "patient.birth_date",
		{"1958", "2958"}:                    "patient.birth_date",
		{"4B", " "}:                         "ward",
		{`"12"`, `"12", "spo2_scale": 3`}:   "spo2_scale",
		{`"12"`, `"12", "admitted_at": 12`}: "admitted_at",
	} {
		body := strings.Replace(admission("SYNTHETIC-1"), change[0], change[1], 1)
		assert.Contains(t, s.expect(http.StatusUnprocessableEntity, auth.Nurse, "POST /encounters", body).text("detail"), field)
	}
	assert.Zero(t, s.count("patients"))
	for query, field := range map[string]string{"mrn=%00": "mrn", "ward=%ff": "ward", "limit=1001": "limit", "cursor=zzz": "cursor", "status=asleep": "status"} {
		assert.Contains(t, s.expect(http.StatusUnprocessableEntity, auth.Nurse, "GET /encounters?"+query, "").text("detail"), field)
	}
}

func TestListsPageByCursor(t *testing.T) {
	s := serve(t)
	var admitted, listed []string
	for i := range 5 {
		admitted = append(admitted, strings.TrimPrefix(s.admit(fmt.Sprint("SYNTHETIC-", i)), "/encounters/"))
	}
	for cursor := ""; cursor != "null"; {
		path := "/encounters?limit=2&cursor=" + cursor
		listed = append(listed, s.column(path, "id")...)
		cursor = s.expect(http.StatusOK, auth.Nurse, "GET "+path, "").text("next")
	}
	assert.Equal(t, admitted, listed)
}

func TestOrdersNeedAClinicianAndOwnThresholdsAnExpiry(t *testing.T) {
	s := serve(t)
	settings := s.admit("SYNTHETIC-1") + "/settings"
	assert.Contains(t, s.expect(http.StatusUnprocessableEntity, auth.Nurse, "PATCH "+settings, `{"spo2_scale": 2}`).text("detail"), "ordered_by")
	order := s.expect(http.StatusOK, auth.Nurse, "PATCH "+settings, `{"spo2_scale": 2, "ordered_by": "the registrar"}`)
	assert.Equal(t, []string{"test nurse", "the registrar"}, []string{order.text("set_by"), order.text("ordered_by")})

	const own = `{"thresholds": {"heart_rate": {"critical_low": 32, "warning_low": 38%s}}}`
	assert.Contains(t, s.expect(http.StatusUnprocessableEntity, auth.Physician, "PATCH "+settings, fmt.Sprintf(own, "")).text("detail"), "thresholds.heart_rate.until")
	order = s.expect(http.StatusOK, auth.Physician, "PATCH "+settings, fmt.Sprintf(own, `, "until": "`+time.Now().Add(time.Hour).Format(time.RFC3339)+`"`))
	assert.Equal(t, "2", order.text("spo2_scale"), "an order leaves the other settings as they were")
	assert.Equal(t, 3, strings.Count(s.expect(http.StatusOK, auth.Nurse, "GET "+settings, "").text("history"), "set_by"))
}

func TestActingOnAnAlert(t *testing.T) {
	s := serve(t)
	stay := s.admit("SYNTHETIC-1")
	alert := "/alerts/" + s.expect(http.StatusCreated, auth.Nurse, "POST "+stay+"/concerns", `{"reason": "just not right"}`).text("id")
	s.expect(http.StatusForbidden, auth.Operator, "POST "+alert+"/acknowledge", "")
	s.expect(http.StatusUnprocessableEntity, auth.Nurse, "POST "+alert+"/snooze", `{"minutes": 241, "reason": "in theatre"}`)
	s.expect(http.StatusUnprocessableEntity, auth.Nurse, "POST "+alert+"/snooze", `{"minutes": 30}`)
	assert.Equal(t, "test nurse", s.expect(http.StatusOK, auth.Nurse, "POST "+alert+"/acknowledge", "").text("acknowledged_by"))
	assert.Equal(t, "test nurse", s.expect(http.StatusOK, auth.Physician, "POST "+alert+"/acknowledge", "").text("acknowledged_by"))
	s.expect(http.StatusOK, auth.Nurse, "POST "+alert+"/snooze", `{"minutes": 240, "reason": "in theatre"}`)
	assert.Equal(t, "resolved", s.expect(http.StatusOK, auth.Physician, "POST "+alert+"/resolve", `{"reason": "reviewed"}`).text("status"))
	s.expect(http.StatusConflict, auth.Nurse, "POST "+alert+"/snooze", `{"minutes": 30, "reason": "in theatre"}`)
}

func TestReadsAndChangesAreAudited(t *testing.T) {
	s := serve(t)
	stay := s.admit("SYNTHETIC-1")
	s.expect(http.StatusCreated, auth.Device, "POST "+stay+"/observations", observations(pulse), "X-Correlation-Id", "ward-round-7")
	s.expect(http.StatusForbidden, auth.Device, "GET "+stay+"/observations", "")
	s.expect(http.StatusOK, auth.Physician, "GET "+stay+"/scores", "")
	s.expect(http.StatusOK, auth.Physician, "GET /encounters", "")

	var trail []string
	entries := s.list("/audit?encounter_id=" + strings.TrimPrefix(stay, "/encounters/"))
	for _, entry := range entries {
		trail = append(trail, entry.text("role")+" "+entry.text("action"))
	}
	require.Equal(t, []string{"physician encounter.read", "physician score.read", "device observation.record", "nurse encounter.read", "nurse encounter.admitted"}, trail)
	assert.Equal(t, "ward-round-7", entries[2].text("correlation_id"))
}

func TestTokensAreStoredHashedAndCanBeRevoked(t *testing.T) {
	s := serve(t)
	assert.Zero(t, s.count("users u WHERE u::text LIKE '%"+string(s.tokens[auth.Nurse])+"%' OR position('vgl_' IN token_hash) > 0"))
	s.expect(http.StatusOK, auth.Nurse, "GET /encounters", "")
	require.NoError(t, signin.RevokeUser(t.Context(), s.db, auth.Vigil, "test nurse"))
	s.expect(http.StatusUnauthorized, auth.Nurse, "GET /encounters", "")
	s.expect(http.StatusUnauthorized, "nobody", "GET /encounters", "")
}

func TestARefusalNamesNoStayBeyondALimit(t *testing.T) {
	s := serve(t)
	discharged := s.admit("SYNTHETIC-1")
	s.expect(http.StatusOK, auth.Nurse, "POST "+discharged+"/discharge", "{}")
	cancelled := s.admit("SYNTHETIC-1")
	s.expect(http.StatusOK, auth.Nurse, "POST "+cancelled+"/cancel-admission", "")
	live := s.expect(http.StatusCreated, auth.Nurse, "POST /encounters", strings.Replace(admission("SYNTHETIC-1"), "4B", "7A", 1)).text("id")

	for name, wards := range map[string][]string{"ana": {"4B"}, "ben": {"4B", "7A"}} {
		s.tokens[auth.Nurse] = auth.NewToken()
		nurse := auth.Principal{Name: name, Role: auth.Nurse, Limit: auth.NewLimit(nil, wards)}
		require.NoError(t, signin.AddUser(t.Context(), s.db, auth.Vigil, nurse, s.tokens[auth.Nurse]))
		for route, body := range map[string]string{
			"POST /encounters":                         admission("SYNTHETIC-1"),
			"POST " + discharged + "/cancel-discharge": "",
			"POST " + discharged + "/concerns":         `{"reason": "looks grey"}`,
			"POST " + cancelled + "/observations":      observations(`{"measure": "heart_rate", "value": 72}`),
		} {
			detail := s.expect(http.StatusConflict, auth.Nurse, route, body).text("detail")
			assert.Equal(t, name == "ben", strings.Contains(detail, live), "%s, to %s: %s", route, name, detail)
		}
		otherBirthDate := s.expect(http.StatusConflict, auth.Nurse, "POST /patients", `{"mrn": "SYNTHETIC-1", "birth_date": "1960-01-01"}`)
		assert.NotRegexp(t, `[[:xdigit:]]{8}-`, otherBirthDate.text("detail"))
	}
}
