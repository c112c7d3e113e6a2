package fhirapi_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/format/fhir"
	"github.com/vigil-health/vigil/internal/intake/inbox"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/testkit/scoringtest"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
	"github.com/vigil-health/vigil/internal/web"
	"github.com/vigil-health/vigil/internal/web/fhirapi"
	"github.com/vigil-health/vigil/internal/web/signin"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// feed is a nurse's system that sends FHIR about synthetic patients.
type feed struct {
	*scoringtest.Hospital
	t      testing.TB
	token  auth.Token
	inbox  inbox.Inbox
	router *web.Router
	then   time.Time
}

func openFeed(t testing.TB) *feed {
	f := &feed{Hospital: scoringtest.Open(t), t: t, token: auth.NewToken(), then: time.Now().Add(-10 * time.Minute).Truncate(time.Second)}
	require.NoError(t, signin.AddUser(t.Context(), f.DB, auth.Vigil, auth.Principal{Name: "charting", Role: auth.Nurse}, f.token))
	return f.on(f.DB)
}

// on gives the same feed through another pool.
func (f *feed) on(database *postgres.DB) *feed {
	other := *f
	other.inbox = inbox.New(database, f.Intake)
	other.router = web.NewRouter(database, "test")
	fhirapi.Server{Reads: database, Inbox: other.inbox}.Register(other.router)
	return &other
}

// admit gives a new stay, and the address of its patient.
func (f *feed) admit() (scoringtest.Stay, string) {
	stay := f.Admit("4B")
	return stay, "Patient/" + stay.Patient().ID.String()
}

func (f *feed) send(route string, body []byte) *httptest.ResponseRecorder {
	method, path, _ := strings.Cut(route, " ")
	request := httptest.NewRequestWithContext(f.t.Context(), method, "/fhir"+path, bytes.NewReader(body))
	request.Header.Set("Authorization", "Bearer "+string(f.token))
	response := httptest.NewRecorder()
	f.router.ServeHTTP(response, request)
	return response
}

// post sends a Bundle of entries, and gives their responses.
func (f *feed) post(kind string, entries ...string) (responses []fhir.Response) {
	f.t.Helper()
	response := f.send("POST ", bundleOf(kind, entries...))
	require.Equal(f.t, http.StatusOK, response.Code, response.Body.String())
	var bundle fhir.Bundle
	require.NoError(f.t, json.Unmarshal(response.Body.Bytes(), &bundle))
	for _, entry := range bundle.Entry {
		responses = append(responses, entry.Response)
	}
	return responses
}

func codesOf(responses []fhir.Response) string {
	codes := make([]string, len(responses))
	for i, response := range responses {
		codes[i] = response.Status[:3]
	}
	return strings.Join(codes, " ")
}

func bundleOf(kind string, entries ...string) []byte {
	return fmt.Appendf(nil, `{"resourceType":"Bundle","type":%q,"entry":[%s]}`, kind, strings.Join(entries, ","))
}

// entryOf creates a resource. Members that are given are added to the request.
func entryOf(name, resource string, members ...string) string {
	request := append([]string{fmt.Sprintf(`"method":"POST","url":%q`, strings.Split(resource, `"`)[3])}, members...)
	return fmt.Sprintf(`{"fullUrl":%q,"resource":%s,"request":{%s}}`, name, resource, strings.Join(request, ","))
}

// observation is final, unless a later member says otherwise.
func observation(subject string, at time.Time, members ...string) string {
	return fmt.Sprintf(`{"resourceType":"Observation","status":"final","subject":{"reference":%q},"effectiveDateTime":%q,%s}`,
		subject, at.Format(time.RFC3339Nano), strings.Join(members, ","))
}

func observed(subject string, at time.Time, members ...string) string {
	return entryOf(uuid.New().URN(), observation(subject, at, members...))
}

func coded(code, display string) string {
	return fmt.Sprintf(`"code":{"coding":[{"system":"http://loinc.org","code":%q,"display":%q}],"text":%[2]q}`, code, display)
}

func measured(code, display string, value any, unit string) string {
	return coded(code, display) + fmt.Sprintf(`,"valueQuantity":{"value":%v,"unit":%q,"system":"http://unitsofmeasure.org","code":%[2]q}`, value, unit)
}

func pulse(value any) string   { return measured("8867-4", "Heart rate", value, "/min") }
func breaths(value any) string { return measured("9279-1", "Respiratory rate", value, "/min") }
func saturation(value any) string {
	return measured("59408-5", "Oxygen saturation by pulse oximetry", value, "%")
}
func temperature(value any) string { return measured("8310-5", "Body temperature", value, "Cel") }
func systolic(value any) string {
	return measured("8480-6", "Systolic blood pressure", value, "mm[Hg]")
}
func diastolic(value any) string {
	return measured("8462-4", "Diastolic blood pressure", value, "mm[Hg]")
}

func pressure(high, low any) string {
	return coded("85354-9", "Blood pressure") + fmt.Sprintf(`,"component":[{%s},{%s}]`, systolic(high), diastolic(low))
}

func identified(value string) string {
	return fmt.Sprintf(`"identifier":[{"system":"https://hospital.example/results","value":%q}]`, value)
}

func status(word string) string { return fmt.Sprintf(`"status":%q`, word) }

func (f *feed) texts(query string) []string {
	f.t.Helper()
	rows, err := f.DB.Query(f.t.Context(), query)
	require.NoError(f.t, err)
	texts, err := pgx.CollectRows(rows, pgx.RowTo[string])
	require.NoError(f.t, err)
	return texts
}

// sets gives the readings in force, a line for each change that charted some.
func (f *feed) sets() []string {
	return f.texts(`SELECT string_agg(measure || '=' || coalesce(trim_scale(number)::text, code), ' ' ORDER BY measure, number)
		FROM observations WHERE status = 'current' GROUP BY encounter_id, seq ORDER BY encounter_id, seq`)
}

func (f *feed) messages() []string {
	return f.texts("SELECT concat_ws(' ', event, status, nullif(repeats, 0)) FROM inbound_messages ORDER BY event, id")
}

func (f *feed) count(from string) (count int) {
	f.t.Helper()
	require.NoError(f.t, f.DB.QueryRow(f.t.Context(), "SELECT count(*) FROM "+from).Scan(&count))
	return count
}
