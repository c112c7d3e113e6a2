package scenarios_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/format/fhir"
	"github.com/vigil-health/vigil/internal/paging/pager"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/recovery"
	"github.com/vigil-health/vigil/internal/testkit/recordtest"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
	"github.com/vigil-health/vigil/internal/testkit/wardtest"
)

func awaitOutboundCase(ward *wardtest.Ward, status recovery.Status) (cases []recovery.Case) {
	ward.T.Helper()
	testenv.Eventually(ward.T, func() error {
		cases = wardtest.All[recovery.Case](ward, "/dead-letters?group=outbound&status="+string(status))
		return testenv.Unless(len(cases) > 0, "no case is %s", status)
	})
	return cases
}

func TestAHangingRecordSystemDelaysNoPageAndItsEchoIsIgnored(t *testing.T) {
	t.Parallel()
	files := testenv.Certificate(t)
	security, err := files.Server()
	require.NoError(t, err)
	records := recordtest.Listen(t, security)
	records.Answer(func(recordtest.Message) []string { return nil })
	f := openFeed(t, wardtest.With(wardtest.Settings{
		"ORU_TO": records.Address, "ORU_CA": files.CA, "ORU_CERT": files.Cert, "ORU_KEY": files.Key,
		"RECEIVER_TIMEOUT": "2s", "RECEIVER_PATIENCE": "0s", "RETRY_SCHEDULE": "100ms",
	}))
	bed := f.Admit("4B-12")

	bed.Record(wardtest.FullSet(wardtest.Pulse(140))...)
	f.ExpectPage("about the pulse", func(pager.Page) bool { return true })
	bed.Acknowledge()
	f.IgnorePages(func(pager.Page) bool { return true })
	assert.Len(t, awaitOutboundCase(f.Ward, recovery.Waiting), 1)

	records.Accept()
	awaitOutboundCase(f.Ward, recovery.Resolved)
	records.Await(1, func(m recordtest.Message) bool { return m.Says() == "F 3" })
	records.Await(1, func(m recordtest.Message) bool { return strings.Contains(string(m), "||acknowledged||||||C|") })

	const traces = "SELECT (SELECT count(*) FROM held_results) + (SELECT count(*) FROM reading_sets) + (SELECT count(*) FROM alerts)"
	bed.AwaitScoring()
	before := f.Count(traces)
	for _, m := range records.Received() {
		assert.True(t, strings.HasPrefix(f.exchange(string(m)), "AA|"), m)
	}
	assert.Equal(t, before, f.Count(traces))
	assert.Zero(t, f.Count("SELECT count(*) FROM inbound_messages WHERE status = 'held'"))
}

// hook is a Subscription's endpoint.
type hook struct {
	*httptest.Server
	t      *testing.T
	status atomic.Int64
	mu     sync.Mutex
	taken  []notification
}

type notification struct{ route, authorization, body string }

func newHook(t *testing.T) *hook {
	h := &hook{t: t}
	h.status.Store(http.StatusOK)
	h.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		status := int(h.status.Load())
		h.mu.Lock()
		defer h.mu.Unlock()
		if status == http.StatusOK || r.URL.Path == "/elsewhere" {
			h.taken = append(h.taken, notification{r.Method + " " + r.URL.Path, r.Header.Get("Authorization"), string(body)})
		}
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(status)
	}))
	t.Cleanup(h.Close)
	return h
}

func (h *hook) await(count int) (taken []notification) {
	h.t.Helper()
	testenv.Eventually(h.t, func() error {
		h.mu.Lock()
		defer h.mu.Unlock()
		taken = slices.Clone(h.taken)
		return testenv.Unless(len(taken) >= count, "the endpoint has %d of %d notifications", len(taken), count)
	})
	return taken
}

func subscription(criteria, channel string) string {
	return fmt.Sprintf(`{"resourceType": "Subscription", "status": "requested", "reason": "a test", "criteria": %q, "channel": {"type": "rest-hook", %s}}`, criteria, channel)
}

func withPayload(endpoint string) string {
	return fmt.Sprintf(`"endpoint": %q, "payload": "application/fhir+json", "header": ["Authorization: Bearer hush"]`, endpoint)
}

func subscribe(ward *wardtest.Ward, role auth.Role, body string) (path string) {
	ward.T.Helper()
	made := ward.Send(role, "POST /fhir/Subscription", body)
	require.Equal(ward.T, http.StatusCreated, made.Status, made.Body)
	assert.NotContains(ward.T, made.Body, "hush")
	return strings.TrimPrefix(made.Header.Get("Location"), ward.URL)
}

func awaitSubscription(ward *wardtest.Ward, path string, status fhir.SubscriptionStatus) (read fhir.Subscription) {
	ward.T.Helper()
	testenv.Eventually(ward.T, func() error {
		read = fhir.Subscription{}
		require.NoError(ward.T, json.Unmarshal([]byte(ward.Send(auth.Admin, "GET "+path, "").Body), &read))
		return testenv.Unless(read.Status == status, "%s is %+v", path, read)
	})
	return read
}

func TestSubscriptions(t *testing.T) {
	t.Parallel()
	ward := wardtest.Start(t, wardtest.With(wardtest.Settings{"REPORT_KEY": testenv.UniqueName() + strings.Repeat("k", 24), "RECEIVER_PATIENCE": "0s"}))
	ward.IgnorePages(func(pager.Page) bool { return true })
	bed := ward.Admit("4B-12")
	scores := newHook(t)
	flags := newHook(t)
	pings := newHook(t)
	scoresPath := subscribe(ward, auth.Integration, subscription("Observation?code=news2&patient=Patient/"+bed.Patient.ID.String(), withPayload(scores.URL+"/r4")))
	flagsPath := subscribe(ward, auth.Admin, subscription("Flag?code=heart_rate_high", withPayload(flags.URL)))
	pingsPath := subscribe(ward, auth.Integration, subscription("Observation?category=survey", fmt.Sprintf(`"endpoint": %q`, pings.URL+"/ping")))

	// One endpoint redirects, which holds up no other.
	flags.status.Store(http.StatusTemporaryRedirect)
	ward.Admit("4B-13").Record(wardtest.FullSet()...)
	receipt := bed.Record(wardtest.FullSet(wardtest.Pulse(140))...)
	first := scores.await(1)[0]
	assert.Equal(t, []notification{{route: "POST /ping"}, {route: "POST /ping"}}, pings.await(2))
	assert.Equal(t, "Bearer hush", first.authorization)
	var sent, served fhir.Observation
	require.NoError(t, json.Unmarshal([]byte(first.body), &sent))
	require.NoError(t, json.Unmarshal([]byte(ward.Send(auth.Integration, "GET /fhir"+strings.TrimPrefix(first.route, "PUT /r4"), "").Body), &served))
	served.Meta = fhir.Meta{}
	assert.Equal(t, served, sent)
	assert.Equal(t, "it answered 307", awaitSubscription(ward, flagsPath, fhir.SubscriptionError).Error)
	awaitOutboundCase(ward, recovery.Open)

	// A score that is sent back is not held.
	assert.Less(t, ward.Send(auth.Integration, "POST /fhir/Observation", first.body).Status, http.StatusBadRequest)
	assert.Zero(t, ward.Count("SELECT count(*) FROM held_results"))

	// An update that repeats what was read keeps the headers.
	read, err := json.Marshal(awaitSubscription(ward, scoresPath, fhir.SubscriptionActive))
	require.NoError(t, err)
	assert.Equal(t, http.StatusOK, ward.Send(auth.Integration, "PUT "+scoresPath, string(read), "If-Match", `W/"1"`).Status)
	assert.Equal(t, http.StatusPreconditionFailed, ward.Send(auth.Integration, "PUT "+scoresPath, string(read), "If-Match", `W/"1"`).Status)

	bed.Alert("heart_rate_high")
	pulse := receipt.Items[len(receipt.Items)-1].ID
	amended := ward.Send(auth.Nurse, fmt.Sprint("POST /api/v1/observations/", pulse, "/amend"), `{"value": 72, "reason": "mistyped"}`)
	require.Less(t, amended.Status, http.StatusBadRequest, amended.Body)
	correction := scores.await(2)[1]
	assert.Equal(t, notification{first.route, first.authorization, correction.body}, correction)
	assert.Contains(t, correction.body, `"status":"corrected"`)

	flags.status.Store(http.StatusOK)
	told := flags.await(2)
	assert.Equal(t, "PUT /Flag/"+bed.Alert("heart_rate_high").ID.String(), told[0].route)
	assert.Contains(t, told[0].body, `"status":"active"`)
	assert.Contains(t, told[1].body, `"status":"entered-in-error"`)
	awaitSubscription(ward, flagsPath, fhir.SubscriptionActive)
	awaitOutboundCase(ward, recovery.Resolved)

	// An integration has only its own.
	assert.Equal(t, http.StatusNotFound, ward.Send(auth.Integration, "DELETE "+flagsPath, "").Status)
	assert.Contains(t, ward.Send(auth.Integration, "GET /fhir/Subscription?status=active", "").Body, `"total":2`)
	assert.Contains(t, ward.Send(auth.Admin, "GET /fhir/Subscription?criteria=Flag", "").Body, `"total":1`)
	assert.Equal(t, http.StatusOK, ward.Send(auth.Integration, "DELETE "+pingsPath, "").Status)
	assert.Equal(t, http.StatusNotFound, ward.Send(auth.Integration, "GET "+pingsPath, "").Status)

	// Headers do not follow a change of endpoint.
	moved := newHook(t)
	assert.Equal(t, http.StatusOK, ward.Send(auth.Integration, "PUT "+scoresPath, strings.Replace(string(read), scores.URL, moved.URL, 1)).Status)
	bed.Record(wardtest.FullSet()...)
	assert.Empty(t, moved.await(1)[0].authorization)

	checkSubscriptionRefusals(ward, scores.URL)

	ward.Run("users", "revoke", "test integration")
	testenv.Eventually(t, func() error {
		cause := awaitSubscription(ward, scoresPath, fhir.SubscriptionOff).Error
		return testenv.Unless(strings.Contains(cause, "revoked"), "it is off because %q", cause)
	})
	assert.Zero(t, ward.Count("SELECT count(*) FROM receivers r WHERE r::text LIKE '%hush%' OR position('hush' IN sealed_headers) > 0"))
	assert.Equal(t, 7, ward.Count("SELECT count(*) FROM audit_entries WHERE action LIKE 'subscription.%' AND detail NOT LIKE '%hush%'"))
}

func checkSubscriptionRefusals(ward *wardtest.Ward, endpoint string) {
	usual := withPayload(endpoint)
	good := subscription("Flag", usual)
	for body, cause := range map[string]string{
		subscription("Patient", usual):                                                  "must search Flag",
		subscription("Observation?code=8867-4", usual):                                  "early warning scores",
		subscription("Observation?code=news2,sofa", usual):                              "early warning scores",
		subscription("Observation?category=vital-signs", usual):                         "early warning scores",
		subscription("Flag?status=active", usual):                                       "but not status",
		subscription("Flag?colour=red", usual):                                          "no search parameter",
		subscription("Flag?patient=S-1", usual):                                         "patient must be",
		subscription("Flag?code=news2,sepsis", usual):                                   "there is no rule",
		subscription("Observation?patient=01900000-0000-7000-8000-000000000001", usual): "patient must be",
		strings.Replace(good, "rest-hook", "email", 1):                                  "channel.type",
		strings.Replace(good, "fhir+json", "fhir+xml", 1):                               "channel.payload",
		strings.Replace(good, "http://", "ftp://", 1):                                   "channel.endpoint",
		strings.Replace(good, "http://", "http://me:hush@", 1):                          "channel.endpoint",
		strings.Replace(good, "hush", `hush\r\nX: y`, 1):                                "channel.header",
		strings.Replace(good, "{", fmt.Sprintf(`{"end": %q,`, fhir.At(time.Now())), 1):  "has passed",
	} {
		refused := ward.Send(auth.Integration, "POST /fhir/Subscription", body)
		assert.Equal(ward.T, http.StatusUnprocessableEntity, refused.Status, body)
		assert.Contains(ward.T, refused.Body, cause)
		assert.NotContains(ward.T, refused.Body, "hush")
	}
}
