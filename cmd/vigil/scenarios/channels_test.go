package scenarios_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/testkit/testenv"
	"github.com/vigil-health/vigil/internal/testkit/wardtest"
)

func TestAPageFailsOverToPagerDutyAndIsAnsweredThere(t *testing.T) {
	t.Parallel()
	type event struct {
		Action  string `json:"event_action"`
		Payload struct{ Summary string }
	}
	events := make(chan event, 10)
	services := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var taken event
		if r.URL.Path != "/v2/enqueue" || json.NewDecoder(r.Body).Decode(&taken) != nil {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		events <- taken
		w.WriteHeader(http.StatusAccepted)
	}))
	t.Cleanup(services.Close)
	next := func() (taken event) {
		select {
		case taken = <-events:
		case <-time.After(testenv.Timeout):
			t.Fatal("PagerDuty has had no event")
		}
		return taken
	}
	key := strings.Repeat("5e", 16)
	urls := fmt.Sprintf("teams+%[1]s/run?sig=%[2]s\npagerduty://%[2]s:a/secret@events.example.org?api=%[1]s\n", services.URL, key)
	ward := wardtest.Start(t, wardtest.Policy(patientSteps+"  channels: [teams, pagerduty]"),
		wardtest.With(wardtest.Settings{"PAGE_CHANNEL_FILE": secretFile(t, urls)}))
	bed := ward.Admit("4B-12")
	bed.Record(wardtest.Pulse(140))
	title := next().Payload.Summary
	assert.Contains(t, title, "4B bed 12 for nurse in charge")

	body := fmt.Sprintf(`{"event": {"id": "1", "event_type": "incident.acknowledged",
		"agent": {"type": "user_reference", "summary": "Synthetic Responder"}, "data": {"title": %q}}}`, title)
	mac := hmac.New(sha256.New, []byte("a/secret"))
	mac.Write([]byte(body))
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, ward.Settings["PUBLIC_URL"]+"/channels/pagerduty", strings.NewReader(body))
	require.NoError(t, err)
	request.Header.Set("X-PagerDuty-Signature", fmt.Sprintf("v1=%x", mac.Sum(nil)))
	reply, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	require.NoError(t, reply.Body.Close())

	assert.Equal(t, "Synthetic Responder (PagerDuty)", pagesOf(ward, bed)[0].AcknowledgedBy)
	assert.Equal(t, "acknowledge", next().Action)
}
