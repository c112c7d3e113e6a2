package channels_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/paging/pager"
	"github.com/vigil-health/vigil/internal/testkit/channeltest"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
)

func hexHMAC(secret, text string) string {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(text))
	return hex.EncodeToString(mac.Sum(nil))
}

// slackPost is a message as the stand-in took it.
type slackPost struct {
	to string
	// buttons gives the value of the first button with each action.
	buttons map[string]string
}

func startSlack(t *testing.T, s *channeltest.Service) string {
	return slackStandIn(t, s, make(chan string, 10))
}

// slackStandIn gives told what is said in reply to each press.
func slackStandIn(t *testing.T, s *channeltest.Service, told chan<- string) string {
	const token = "xoxb-" + channeltest.Secret
	api := onLoopback(t, func(w http.ResponseWriter, r *http.Request) {
		reply := func(body string) { _, _ = io.WriteString(w, body) }
		w.Header().Set("Content-Type", "application/json")
		switch {
		case r.PostFormValue("token") != token && r.Header.Get("Authorization") != "Bearer "+token:
			reply(`{"ok": false, "error": "invalid_auth"}`)
		case r.URL.Path == "/users.lookupByEmail" && r.FormValue("email") == s.Rig.Person.Email:
			reply(`{"ok": true, "user": {"id": "U0SYNTH"}}`)
		case r.URL.Path == "/users.lookupByEmail":
			reply(`{"ok": false, "error": "users_not_found"}`)
		case r.URL.Path == "/chat.postEphemeral":
			told <- r.FormValue("text")
			reply(`{"ok": true, "message_ts": "1.2"}`)
		case assert.Equal(t, "/chat.postMessage", r.URL.Path):
			switch s.Mood(r.Context()) {
			case channeltest.Refuses:
				reply(`{"ok": false, "error": "channel_not_found"}`)
			case channeltest.Throttles:
				w.Header().Set("Retry-After", "30")
				w.WriteHeader(http.StatusTooManyRequests)
			default:
				s.Got(readSlackPost(t, r.PostForm))
				reply(`{"ok": true, "channel": "D0SYNTH", "ts": "1.1"}`)
			}
		}
	})
	return "slack://" + token + ":" + channeltest.Secret + "@direct?api=" + api
}

// readSlackPost holds a message to Slack's limits, and lets nothing but Vigil's own links be read as markup.
func readSlackPost(t *testing.T, form url.Values) channeltest.Received {
	var blocks []struct {
		Type     string
		Text     struct{ Type, Text string }
		Elements []struct {
			ActionID string `json:"action_id"`
			Value    string
		}
	}
	assert.NoError(t, json.Unmarshal([]byte(form.Get("blocks")), &blocks))
	assert.LessOrEqual(t, len(blocks), 50)
	assert.NotContains(t, form.Get("text"), "<")
	for key, value := range map[string]string{"mrkdwn": "false", "parse": "none", "unfurl_links": "false", "link_names": ""} {
		assert.Equal(t, value, form.Get(key), key)
	}
	post := slackPost{to: form.Get("channel"), buttons: map[string]string{}}
	var shown string
	for _, block := range blocks {
		assert.LessOrEqual(t, utf8.RuneCountInString(block.Text.Text), map[string]int{"header": 150, "section": 3000}[block.Type])
		if block.Text.Type == "mrkdwn" {
			assert.Regexp(t, `^(<https://vigil\.example\.org/[^<>|]+\|[\w ]+>( · )?)+$`, block.Text.Text)
		}
		shown += block.Text.Text + "\n"
		for _, button := range block.Elements {
			post.buttons[button.ActionID] = button.Value
		}
	}
	assert.Less(t, utf8.RuneCountInString(shown), 13_000)
	return channeltest.Received{Text: shown, Data: post}
}

func slackPress(got channeltest.Received, action, secret string, at time.Time) *http.Request {
	post, _ := got.Data.(slackPost)
	body := url.Values{"payload": {fmt.Sprintf(`{"type": "block_actions", "user": {"id": "U0OTHER", "username": "synthetic.colleague"},
		"channel": {"id": "D0SYNTH"}, "actions": [{"type": "button", "action_id": %q, "value": %q, "action_ts": "%d.%06d"}]}`,
		action, post.buttons[action], at.Unix(), at.Nanosecond()/1000)}}.Encode()
	request := httptest.NewRequest(http.MethodPost, "/channels/slack", strings.NewReader(body))
	request.Header.Set("X-Slack-Request-Timestamp", fmt.Sprint(at.Unix()))
	request.Header.Set("X-Slack-Signature", "v0="+hexHMAC(secret, fmt.Sprintf("v0:%d:%s", at.Unix(), body)))
	return request
}

func TestSlack(t *testing.T) {
	channeltest.Run(t, channeltest.Case{
		Start: startSlack,
		Answer: func(_ *channeltest.Service, got channeltest.Received) *http.Request {
			return slackPress(got, "acknowledge", channeltest.Secret, time.Now())
		},
		Forge: func(r *http.Request) { r.Header.Set("X-Slack-Signature", "v0="+hexHMAC("another secret", "")) },
	})
}

func TestInASlackRoomWhoeverPressesIsRecordedAndTold(t *testing.T) {
	rig := channeltest.NewRig(t, testenv.Database(t), "")
	s := channeltest.NewService(t, rig, channeltest.Accepts)
	told := make(chan string, 10)
	address := strings.Replace(slackStandIn(t, s, told), "@direct", "@C0123456789", 1)
	rig.Open(address)
	id := rig.Page("is grey")
	got := s.Await(1)
	post, _ := got.Data.(slackPost)
	assert.Equal(t, "C0123456789", post.to)
	assert.Contains(t, got.Text, "For Synthetic Registrar.")

	stale := slackPress(got, "acknowledge", channeltest.Secret, time.Now().Add(-6*time.Minute))
	assert.Equal(t, http.StatusUnauthorized, rig.Callback(stale).Code)
	require.Equal(t, http.StatusOK, rig.Callback(slackPress(got, "decline", channeltest.Secret, time.Now())).Code)
	assert.Equal(t, "Declined. Paging goes on.", <-told)
	page, _ := rig.Read(id)
	assert.Equal(t, "synthetic.colleague (Slack U0OTHER)", page.DeclinedBy)
	assert.True(t, rig.AwaitsAnswer(id))

	// With no secret, anyone could sign.
	unsigned := channeltest.NewRig(t, rig.DB, "")
	unsigned.Open(strings.Replace(address, ":"+channeltest.Secret+"@", "@", 1))
	assert.Equal(t, http.StatusUnauthorized, unsigned.Callback(slackPress(got, "acknowledge", "", time.Now())).Code)
	unsigned.Page("is grey")
	post, _ = s.Await(2).Data.(slackPost)
	assert.Empty(t, post.buttons)
}

func TestWhatSlacksRepliesMean(t *testing.T) {
	for _, test := range []struct {
		status  int
		body    string
		refused bool
		wait    time.Duration
	}{
		{200, `{"ok": false, "error": "not_in_channel"}`, true, 0},
		{200, `{"ok": false, "error": "internal_error"}`, false, 0},
		{200, `{"ok": false, "error": "no room for CRITICAL"}`, false, 0},
		{200, `{}`, false, 0},
		{200, `<html>Sign in to the proxy</html>`, false, 0},
		{204, ``, false, 0},
		{429, ``, false, 7 * time.Second},
		{503, ``, false, 0},
	} {
		api := onLoopback(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", "7")
			w.WriteHeader(test.status)
			_, _ = io.WriteString(w, test.body)
		})
		_, err := openOutlet(t, "slack://token@C0123456789?api="+api).Send(t.Context(), awkwardMessage(1))
		require.Error(t, err, test)
		assert.NotContains(t, err.Error(), "CRITICAL")
		assert.Equal(t, test.refused, pager.IsRefused(err), test)
		assert.Equal(t, test.wait, pager.WaitAsked(err), test)
	}
}
