package channels_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical/triage"
	"github.com/vigil-health/vigil/internal/monitor/alerts"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/testkit/channeltest"
	"github.com/vigil-health/vigil/internal/testkit/scoringtest"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
)

// pagerDutySecret is base64, as issued.
const pagerDutySecret = "c3lu/dGhl+dGlj=="

type enqueued struct {
	RoutingKey string `json:"routing_key"`
	Action     string `json:"event_action"`
	DedupKey   string `json:"dedup_key"`
	Links      []struct{ Href string }
	Payload    struct {
		Summary, Source, Severity string
		Details                   map[string]string `json:"custom_details"`
	}
}

func startPagerDuty(t *testing.T, s *channeltest.Service) string {
	api := onLoopback(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if turnsAway(s, w, r, body) {
			return
		}
		var event enqueued
		assert.Equal(t, "/v2/enqueue", r.URL.Path)
		assert.Less(t, len(body), 512_000)
		assert.NoError(t, json.Unmarshal(body, &event))
		assert.Equal(t, channeltest.Secret, event.RoutingKey)
		assert.Regexp(t, `^.{1,255}$`, event.DedupKey)
		if event.Action == "trigger" {
			assert.LessOrEqual(t, utf8.RuneCountInString(event.Payload.Summary), 1024)
			assert.NotEmpty(t, event.Payload.Source)
			assert.Contains(t, []string{"critical", "error", "warning", "info"}, event.Payload.Severity)
		}
		s.Got(channeltest.Received{Text: fmt.Sprint(event.Payload.Summary, event.Payload.Details, event.Links), Data: event})
		w.WriteHeader(http.StatusAccepted)
	})
	return "pagerduty://" + channeltest.Secret + ":" + pagerDutySecret + "@events.example.org?api=" + api
}

// pagerDutyWebhook has a signature under an old secret too, as while one is being changed.
func pagerDutyWebhook(got channeltest.Received, kind, agent string) *http.Request {
	event, _ := got.Data.(enqueued)
	body := fmt.Sprintf(`{"event": {"id": %q, "event_type": %q, "resource_type": "incident", "agent": %s,
		"data": {"id": "PSYNTH1", "type": "incident", "incident_key": null, "title": %q}}}`, uuid.New(), kind, agent, event.Payload.Summary)
	request := httptest.NewRequest(http.MethodPost, "/channels/pagerduty", strings.NewReader(body))
	request.Header.Set("X-PagerDuty-Signature", "v1="+hexHMAC("an old secret", body)+",v1="+hexHMAC(pagerDutySecret, body))
	return request
}

const pagerDutyUser = `{"type": "user_reference", "summary": "Synthetic Responder"}`

func TestPagerDuty(t *testing.T) {
	channeltest.Run(t, channeltest.Case{
		Start: startPagerDuty,
		Answer: func(_ *channeltest.Service, got channeltest.Received) *http.Request {
			return pagerDutyWebhook(got, "incident.acknowledged", pagerDutyUser)
		},
		Forge: func(r *http.Request) {
			old, _, _ := strings.Cut(r.Header.Get("X-PagerDuty-Signature"), ",")
			r.Header.Set("X-PagerDuty-Signature", old)
		},
	})
}

func TestPagerDutyAndVigilKeepInStep(t *testing.T) {
	rig := channeltest.NewRig(t, testenv.Database(t), "")
	s := channeltest.NewService(t, rig, channeltest.Accepts)
	rig.Open(startPagerDuty(t, s))
	stay := rig.Admit("12")
	first := rig.Concern(stay, "is grey")
	<-rig.Send(first)
	seen := 1
	followUp := func() (events []string) {
		require.NoError(t, rig.Pager.FollowUp(t.Context()))
		for _, got := range s.Received()[seen:] {
			event, _ := got.Data.(enqueued)
			events = append(events, event.Action+" "+event.DedupKey)
			seen++
		}
		return events
	}

	for kind, agent := range map[string]string{
		"incident.resolved": "null", "incident.acknowledged": `{"type": "inbound_integration_reference"}`, "incident.escalated": pagerDutyUser,
	} {
		assert.Equal(t, http.StatusOK, rig.Callback(pagerDutyWebhook(s.Await(1), kind, agent)).Code)
		assert.True(t, rig.AwaitsAnswer(first), "%s by %s", kind, agent)
	}
	assert.Empty(t, followUp())

	service := alerts.Service{Policy: rig.Pager.Paging.Policy}
	page, _ := rig.Read(first)
	rig.Do(func(ctx context.Context, tx *postgres.Tx) error {
		_, err := service.Acknowledge(ctx, tx, scoringtest.Physician, page.Shown[0].ID, triage.Reply{})
		return err
	})
	s.SetMood(channeltest.Throttles)
	assert.Empty(t, followUp())
	s.SetMood(channeltest.Accepts)
	assert.Empty(t, followUp(), "until it has been left a while")
	_, err := rig.DB.Exec(t.Context(), "UPDATE page_messages SET follow_at = now()")
	require.NoError(t, err)
	assert.Equal(t, []string{"acknowledge " + first.String()}, followUp())
	assert.Empty(t, followUp())

	second := rig.Concern(stay, "is now confused")
	<-rig.Send(second)
	assert.Equal(t, []string{"trigger " + second.String(), "resolve " + first.String()}, followUp())
	rig.Callback(pagerDutyWebhook(s.Await(3), "incident.resolved", pagerDutyUser))
	page, episode := rig.Read(second)
	assert.Equal(t, "Synthetic Responder (PagerDuty)", episode.AnsweredBy)
	for _, alert := range page.Shown {
		rig.Do(func(ctx context.Context, tx *postgres.Tx) error {
			_, err := service.Resolve(ctx, tx, scoringtest.Physician, alert.ID, triage.Reply{}, "reviewed")
			return err
		})
	}
	assert.Equal(t, []string{"resolve " + second.String()}, followUp())
	assert.Zero(t, rig.Count("SELECT count(*) FROM page_messages WHERE follow_at IS NOT NULL"))
}
