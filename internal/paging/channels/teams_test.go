package channels_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/events"
	"github.com/vigil-health/vigil/internal/testkit/channeltest"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
)

type cardElement struct {
	Type, Text, URL               string
	Body, Items, Inlines, Actions []cardElement
}

// shown fails on any element that would read its text as Markdown.
func (e cardElement) shown(t *testing.T) string {
	assert.Contains(t, []string{"AdaptiveCard", "Container", "RichTextBlock", "TextRun", "ActionSet", "Action.OpenUrl"}, e.Type)
	assert.NotContains(t, e.Text, "{{")
	text := e.Text + e.URL + "\n"
	for _, children := range [][]cardElement{e.Body, e.Items, e.Inlines, e.Actions} {
		for _, child := range children {
			text += child.shown(t)
		}
	}
	return text
}

// startTeams is a workflow that starts "When a Teams webhook request is received".
func startTeams(t *testing.T, s *channeltest.Service) string {
	return "teams+" + onLoopback(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if turnsAway(s, w, r, body) {
			return
		}
		var message struct {
			Type        string
			Attachments []struct {
				ContentType string
				Content     cardElement
			}
		}
		assert.Equal(t, channeltest.Secret, r.URL.Query().Get("sig"))
		assert.Equal(t, "application/json", r.Header.Get("Content-Type"))
		assert.Less(t, len(body), 28_000)
		if !assert.NoError(t, json.Unmarshal(body, &message)) || !assert.Len(t, message.Attachments, 1) {
			return
		}
		assert.Equal(t, "message", message.Type)
		assert.Equal(t, "application/vnd.microsoft.card.adaptive", message.Attachments[0].ContentType)
		s.Got(channeltest.Received{Text: message.Attachments[0].Content.shown(t)})
		w.WriteHeader(http.StatusAccepted)
	}) + "/workflows/1/triggers/manual/paths/invoke?api-version=1&sig=" + channeltest.Secret
}

func TestTeams(t *testing.T) {
	channeltest.Run(t, channeltest.Case{Start: func(t *testing.T, s *channeltest.Service) string { return startTeams(t, s) + "&reaches=person" }})
}

func TestTheLongestPagesFitEachServiceAndKeepTheirLimitsAndLinks(t *testing.T) {
	for name, start := range map[string]func(*testing.T, *channeltest.Service) string{"Teams": startTeams, "Slack": startSlack, "PagerDuty": startPagerDuty} {
		t.Run(name, func(t *testing.T) {
			s := channeltest.NewService(t, &channeltest.Rig{Person: awkwardMessage(0).To}, channeltest.Accepts)
			outlet := openOutlet(t, start(t, s))
			for i, pages := range []int{1, max(1, outlet.MostPages)} {
				message := awkwardMessage(pages)
				_, err := outlet.Send(t.Context(), message)
				require.NoError(t, err)
				shown := s.Await(i + 1).Text
				assert.Contains(t, shown, "<!channel> <@U0SYNTH> <at>Everyone</at>", "as it was typed")
				assert.Equal(t, pages, strings.Count(shown, "Treatment limits: none recorded"))
				for _, page := range message.Pages {
					assert.Contains(t, shown, page.Link)
				}
			}
		})
	}
}

func TestARoomStandsInForNobodysOwnChannels(t *testing.T) {
	database := testenv.Database(t)
	refusing := "webhook+" + onLoopback(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadRequest) })
	taking := "webhook+" + onLoopback(t, func(http.ResponseWriter, *http.Request) {})
	for _, test := range []struct {
		name, choice, option, other string
		status                      escalation.PageStatus
		tried                       []escalation.Channel
	}{
		{"the next channel is tried", "[teams]", "", taking, escalation.Delivered, []escalation.Channel{"teams", "webhook"}},
		{"the page fails with the person's channel", "[]", "", refusing, escalation.Failed, []escalation.Channel{"teams", "webhook"}},
		{"unless the room is all that the ward has", "[]", "", taking + "?ward=7A", escalation.Delivered, []escalation.Channel{"teams"}},
		{"or someone is known to watch it", "[teams]", "&reaches=responder", taking, escalation.Delivered, []escalation.Channel{"teams"}},
	} {
		t.Run(test.name, func(t *testing.T) {
			rig := channeltest.NewRig(t, database, "paging: {channels: "+test.choice+"}")
			rig.Policy.Paging.GiveUpAfter = time.Millisecond
			if test.status == escalation.Delivered {
				rig.Policy.Paging.GiveUpAfter = time.Hour
			}
			room := channeltest.NewService(t, rig, channeltest.Accepts)
			rig.Open(startTeams(t, room) + test.option)
			rig.Open(test.other)
			id := rig.Concern(rig.Admit("12"), "is grey")
			<-rig.Send(id)
			page, _ := rig.Read(id)
			require.Equal(t, test.status, page.Status)
			var tried []escalation.Channel
			for _, attempt := range rig.Attempts(id) {
				tried = append(tried, attempt.Channel)
			}
			assert.ElementsMatch(t, test.tried, tried)
			if test.status == escalation.Failed {
				require.Error(t, rig.Pager.Retry(t.Context(), events.Message{Value: fmt.Appendf(nil, `{"page_id": %q}`, id)}))
			}
			assert.Len(t, room.Received(), 1)
		})
	}
}
