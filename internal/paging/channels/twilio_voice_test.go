package channels_test

import (
	"net/http"
	"net/url"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/testkit/channeltest"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
)

// phoneCall is one that Twilio has placed.
type phoneCall struct {
	t            *testing.T
	rig          *channeltest.Rig
	sid, endings string
	// heard is the document that is being played.
	heard twiML
}

func startVoice(t *testing.T, s *channeltest.Service) string {
	return startTwilio(t, s, "twilio-voice", func(form url.Values) {
		call := &phoneCall{t: t, rig: s.Rig, sid: newSID("CA"), endings: form.Get("StatusCallback"), heard: readTwiML(t, form.Get("Twiml"))}
		s.Got(channeltest.Received{Text: call.heard.words, Data: call})
	})
}

func (c *phoneCall) key(digit string) *http.Request {
	return fromTwilio(c.heard.action, url.Values{"CallSid": {c.sid}, "Digits": {digit}})
}

func (c *phoneCall) press(digit string) string {
	c.heard = answerToTwilio(c.t, c.rig, c.key(digit))
	return c.heard.words
}

func (c *phoneCall) ending(status string) *http.Request {
	return fromTwilio(c.endings, url.Values{"CallSid": {c.sid}, "CallStatus": {status}})
}

func TestVoice(t *testing.T) {
	t.Parallel()
	channeltest.Run(t, channeltest.Case{
		Start: startVoice,
		Receipt: func(_ *channeltest.Service, got channeltest.Received, delivered bool) *http.Request {
			if delivered {
				return got.Data.(*phoneCall).key("5")
			}
			return got.Data.(*phoneCall).ending("no-answer")
		},
		Listen: func(got channeltest.Received) string { return got.Data.(*phoneCall).press("5") },
		Answer: func(_ *channeltest.Service, got channeltest.Received) *http.Request {
			call := got.Data.(*phoneCall)
			call.press("5")
			return call.key("1")
		},
		Forge: forgeTwilio,
	})
}

func TestCalls(t *testing.T) {
	t.Parallel()
	database := testenv.Database(t)
	ring := func(t *testing.T, options, concern string) (mobile, uuid.UUID, *phoneCall) {
		m := newMobile(t, database)
		m.Open(startVoice(t, m.service) + options)
		page := m.Page(concern)
		return m, page, m.service.Await(1).Data.(*phoneCall)
	}
	t.Run("voicemail hears nothing, and is no delivery", func(t *testing.T) {
		m, page, call := ring(t, "&detail=full", "is grey")
		assert.NotRegexp(t, "4B|grey|(?i)urgent", call.heard.words)
		assert.NotContains(t, call.press("1"), "4B", "a beep that passes for a key")
		answerToTwilio(t, m.Rig, call.ending("completed"))
		m.Await(page, escalation.Failed)
		assert.Contains(t, m.Attempts(page)[0].Error, "voicemail")
		assert.True(t, m.AwaitsAnswer(page))
		assert.Zero(t, m.Count("SELECT count(*) FROM spoken_pages WHERE page_id = $1", page))
	})
	t.Run("to listen and hang up is a delivery, and no answer", func(t *testing.T) {
		m, page, call := ring(t, "", "is grey")
		listen := call.key("5")
		assert.Contains(t, call.press("5"), "urgent. 4B bed 12")
		assert.Equal(t, []string{"Response", "Say", "Gather"}, call.heard.verbs[:3], "the place is said before a key can be pressed")
		assert.Contains(t, call.press("5"), "urgent. 4B bed 12")
		answerToTwilio(t, m.Rig, call.ending("completed"))
		m.Await(page, escalation.Delivered)
		assert.Len(t, m.Attempts(page), 1)
		assert.True(t, m.AwaitsAnswer(page))
		assert.NotContains(t, answerToTwilio(t, m.Rig, listen).words, "4B", "a replay once the call has ended")
	})
	t.Run("a key counts even if the end of the call overtakes it", func(t *testing.T) {
		m, page, call := ring(t, "", "is grey")
		call.press("5")
		answerToTwilio(t, m.Rig, call.ending("completed"))
		assert.Contains(t, call.press("1"), "Acknowledged by Synthetic Registrar")
		assert.False(t, m.AwaitsAnswer(page))
	})
	t.Run("a concern's words stay words", func(t *testing.T) {
		const words = `BP <90 & falling</Say><Dial>+15005550001</Dial><Say a="]]>`
		_, _, call := ring(t, "&detail=clinical", words)
		assert.Contains(t, call.press("5"), words)
		assert.Subset(t, []string{"Response", "Say", "Gather"}, call.heard.verbs)
	})
	t.Run("each page of a bundle has its own answer", func(t *testing.T) {
		m := newMobile(t, database)
		outlet := m.Open(startVoice(t, m.service))
		message := longMessage(m.Rig, 3, "word ")
		for i := range message.Pages {
			message.Pages[i].ID = m.Concern(m.Admit(message.Pages[i].Bed), "is grey")
			m.exec("INSERT INTO page_messages (id, page_id, channel, phone, sent_at) VALUES ($1, $2, 'voice', '', now())", message.ID, message.Pages[i].ID)
		}
		_, err := outlet.Send(t.Context(), message)
		require.NoError(t, err)
		call := m.service.Await(1).Data.(*phoneCall)
		assert.Regexp(t, "^ *You have 3 pages to hear. critical. 4B bed 1 ", call.press("5"))
		assert.Regexp(t, "^ *Declined.*bed 2 ", call.press("9"))
		assert.Regexp(t, "^ *Acknowledged.*bed 3 ", call.press("1"))
		for i, awaits := range []bool{true, false, true} {
			assert.Equal(t, awaits, m.AwaitsAnswer(message.Pages[i].ID), i)
		}
	})
}
