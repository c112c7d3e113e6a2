package channels_test

import (
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/clinical/escalation"
	"github.com/vigil-health/vigil/internal/paging/pager"
	"github.com/vigil-health/vigil/internal/paging/rota"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/testkit/channeltest"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
)

var replyCode = regexp.MustCompile(`Reply YES (\d{4})`)

func startSMS(t *testing.T, s *channeltest.Service) string {
	return startTwilio(t, s, "twilio-sms", func(form url.Values) { s.Got(channeltest.Received{Text: form.Get("Body"), Data: form}) })
}

func textStatus(text url.Values, status string) *http.Request {
	form := url.Values{"MessageSid": {newSID("SM")}, "MessageStatus": {status}}
	if status == "undelivered" {
		form.Set("ErrorCode", "30003")
	}
	return fromTwilio(text.Get("StatusCallback"), form)
}

func textReply(rig *channeltest.Rig, sid, from, body string) *http.Request {
	return fromTwilio(rig.PublicURL+"/channels/sms", url.Values{"MessageSid": {sid}, "From": {from}, "To": {twilioNumber}, "Body": {body}, "NumMedia": {"0"}})
}

func TestSMS(t *testing.T) {
	t.Parallel()
	channeltest.Run(t, channeltest.Case{
		Start: startSMS,
		Receipt: func(_ *channeltest.Service, got channeltest.Received, delivered bool) *http.Request {
			if delivered {
				return textStatus(got.Data.(url.Values), "delivered")
			}
			return textStatus(got.Data.(url.Values), "undelivered")
		},
		Answer: func(s *channeltest.Service, got channeltest.Received) *http.Request {
			return textReply(s.Rig, newSID("SM"), s.Rig.Person.Phone, "YES "+replyCode.FindStringSubmatch(got.Text)[1])
		},
		Forge: forgeTwilio,
	})
}

// mobile is one person's phone. Each has a number of its own, so that they can share a database.
type mobile struct {
	*channeltest.Rig
	t       *testing.T
	service *channeltest.Service
	number  string
}

var mobiles atomic.Int32

func newMobile(t *testing.T, database *postgres.DB) mobile {
	rig := channeltest.NewRig(t, database, "paging: {give_up_after: 5m}")
	serial := mobiles.Add(1)
	rig.Person.Phone = fmt.Sprintf("07400 1%05d", serial)
	rig.Pager.Paging.Fallback = rig.Person
	return mobile{Rig: rig, t: t, service: channeltest.NewService(t, rig, channeltest.Accepts), number: fmt.Sprintf("+4474001%05d", serial)}
}

// sent pages about a new patient, and gives the text as Twilio took it.
func (m mobile) sent() (page uuid.UUID, text url.Values) {
	next := len(m.service.Received()) + 1
	page = m.Page("is grey and clammy")
	return page, m.service.Await(next).Data.(url.Values)
}

func (m mobile) paged() (page uuid.UUID, code string) {
	page, text := m.sent()
	answerToTwilio(m.t, m.Rig, textStatus(text, "delivered"))
	m.Await(page, escalation.Delivered)
	return page, replyCode.FindStringSubmatch(text.Get("Body"))[1]
}

// texts gives what is texted back.
func (m mobile) texts(body string) string {
	return answerToTwilio(m.t, m.Rig, textReply(m.Rig, newSID("SM"), m.number, body)).words
}

func (m mobile) exec(query string, args ...any) {
	_, err := m.DB.Exec(m.t.Context(), query, args...)
	require.NoError(m.t, err)
}

func TestRepliesByText(t *testing.T) {
	t.Parallel()
	database := testenv.Database(t)
	run := func(name string, test func(*testing.T, mobile)) {
		t.Run(name, func(t *testing.T) {
			m := newMobile(t, database)
			m.Open(startSMS(t, m.service))
			test(t, m)
		})
	}
	run("a code answers its own page, under the person paged", func(t *testing.T, m mobile) {
		first, firstCode := m.paged()
		second, secondCode := m.paged()
		third, _ := m.paged()
		assert.Contains(t, m.texts("ok"), "NOT ANSWERED. Vigil cannot tell which page")
		assert.Contains(t, m.texts("yes "+firstCode+" 0000"), "You have no page 0000")
		assert.Contains(t, m.texts("yes "+firstCode+" but stuck in theatre"), "NOT ANSWERED. Vigil did not understand")
		require.True(t, m.AwaitsAnswer(first))

		assert.Contains(t, m.texts(firstCode+" omw, giving fluids"), firstCode+": Acknowledged by Synthetic Registrar")
		assert.Contains(t, m.texts("No "+secondCode), secondCode+": Declined")
		page, _ := m.Read(first)
		assert.Equal(t, "Synthetic Registrar", page.AcknowledgedBy)
		assert.Equal(t, 1, m.Count("SELECT count(*) FROM responses WHERE step = 'on_my_way' AND answered AND note LIKE '%omw, giving fluids'"))
		page, _ = m.Read(second)
		assert.Equal(t, "Synthetic Registrar", page.DeclinedBy)
		assert.True(t, m.AwaitsAnswer(second))
		assert.True(t, m.AwaitsAnswer(third))
	})
	run("a yes that does not say that they are coming is no step", func(t *testing.T, m mobile) {
		page, code := m.paged()
		assert.Contains(t, m.texts("yes "+code+" porter on the way"), "Acknowledged by")
		assert.Equal(t, 1, m.Count("SELECT count(*) FROM alert_history WHERE note LIKE '%porter on the way'"))
		steps := fmt.Sprintf("SELECT count(*) FROM responses WHERE page_id = '%s'", page)
		assert.Zero(t, m.Count(steps))
		assert.Contains(t, m.texts("Ok, on my way"), "Acknowledged by")
		assert.Equal(t, 1, m.Count(steps))
	})
	run("no code is needed for the only page", func(t *testing.T, m mobile) {
		first, _ := m.paged()
		assert.Contains(t, m.texts("On my way"), "Acknowledged")
		require.False(t, m.AwaitsAnswer(first))

		second, _ := m.paged()
		assert.Contains(t, m.texts("ok"), "cannot tell", "it may have crossed with the second page")
		m.exec("UPDATE pages SET acknowledged_at = now() - interval '3 minutes' WHERE id = $1", first)
		assert.Contains(t, m.texts("ok"), "Acknowledged")
		assert.False(t, m.AwaitsAnswer(second))
	})
	run("a reply with no code cannot mean a text that has not arrived", func(t *testing.T, m mobile) {
		page, text := m.sent()
		assert.Contains(t, m.texts("yes"), "NOT ANSWERED")
		assert.Contains(t, m.texts("yes "+replyCode.FindStringSubmatch(text.Get("Body"))[1]), "Acknowledged")
		m.Await(page, escalation.Delivered)
	})
	run("a reply that answered nothing cannot be replayed later", func(t *testing.T, m mobile) {
		sid := newSID("SM")
		answerToTwilio(t, m.Rig, textReply(m.Rig, sid, m.number, "yes"))
		page, _ := m.paged()
		assert.Empty(t, answerToTwilio(t, m.Rig, textReply(m.Rig, sid, m.number, "yes")).words)

		// The same signature holds when one field is run into the next.
		joined := url.Values{"MessageSid": {sid + "NumMedia0"}, "From": {m.number}, "To": {twilioNumber}, "Body": {"yes"}}
		shifted := fromTwilio(m.PublicURL+"/channels/sms", joined)
		require.Equal(t, textReply(m.Rig, sid, m.number, "yes").Header, shifted.Header)
		assert.Equal(t, http.StatusForbidden, m.Callback(shifted).Code)
		assert.True(t, m.AwaitsAnswer(page))
	})
	run("only the number that was texted can answer, at the public address", func(t *testing.T, m mobile) {
		page, code := m.paged()
		assert.Empty(t, answerToTwilio(t, m.Rig, textReply(m.Rig, newSID("SM"), "+447400999999", "yes "+code)).words)
		form := url.Values{"MessageSid": {newSID("SM")}, "From": {m.number}, "Body": {"yes " + code}}
		assert.Equal(t, http.StatusForbidden, m.Callback(fromTwilio("http://vigil.internal:8080/channels/sms", form)).Code)
		assert.True(t, m.AwaitsAnswer(page))
		assert.Contains(t, answerToTwilio(t, m.Rig, fromTwilio("https://vigil.example.org:443/channels/sms?site=a", form)).words, "Acknowledged")
	})
	run("STOP answers nothing, and the refusal says what to do", func(t *testing.T, m mobile) {
		page, _ := m.paged()
		assert.Empty(t, m.texts("STOP"))
		stopped, _ := m.Read(page)
		assert.Nil(t, stopped.AcknowledgedAt)
		assert.Nil(t, stopped.DeclinedAt)

		m.service.SetMood(channeltest.Refuses)
		refused := m.Page("is confused")
		m.Await(refused, escalation.Failed)
		require.Len(t, m.Attempts(refused), 1)
		assert.Contains(t, m.Attempts(refused)[0].Error, "must text START")
		assert.NotContains(t, m.Attempts(refused)[0].Error, m.number)
		m.texts("YES") // which also opts back in
		assert.True(t, m.AwaitsAnswer(refused))
	})
	run("a reply to a test answers no page", func(t *testing.T, m mobile) {
		page, _ := m.paged()
		_, err := m.Pager.Outlets[0].Send(t.Context(), pager.Message{ID: uuid.New(), To: m.Person, Pages: []pager.Page{{ID: uuid.New(), Kind: escalation.Test}}})
		require.NoError(t, err)
		assert.Contains(t, m.texts("got it"), "cannot tell")
		assert.Contains(t, m.texts("yes "+replyCode.FindStringSubmatch(m.service.Await(2).Text)[1]), "reached Vigil")
		assert.True(t, m.AwaitsAnswer(page))
	})
}

func TestSendingTexts(t *testing.T) {
	t.Parallel()
	database := testenv.Database(t)
	t.Run("receipts come early, twice and out of order", func(t *testing.T) {
		m := newMobile(t, database)
		m.Open(startTwilio(t, m.service, "twilio-sms", func(text url.Values) {
			for _, status := range []string{"delivered", "sent", "delivered", "undelivered", "queued"} {
				answerToTwilio(t, m.Rig, textStatus(text, status))
			}
		}))
		page := m.Concern(m.Admit("1"), "is grey")
		<-m.Send(page)
		m.Await(page, escalation.Delivered)
		require.Len(t, m.Attempts(page), 1)
		assert.Empty(t, m.Attempts(page)[0].Error)
	})
	t.Run("a throttled text goes again", func(t *testing.T) {
		m := newMobile(t, database)
		m.Open(startSMS(t, m.service))
		m.service.SetMood(channeltest.Throttles)
		assert.Contains(t, m.AwaitAttempt(m.Page("is grey"), "sms").Error, "429 (error 20429)")
		m.service.SetMood(channeltest.Accepts)
		m.service.Await(1)
		assert.Equal(t, 1, m.Count("SELECT count(*) FROM text_codes WHERE number = $1", m.number))
	})
	t.Run("a bleep is never texted, and its holder is", func(t *testing.T) {
		m := newMobile(t, database)
		outlet := m.Open(startSMS(t, m.service))
		m.Person.Phone = "4410"
		assert.False(t, outlet.Reaches(rota.Contact{Name: "Switchboard", Phone: "4410"}))
		signUp(t, m.Rig, "")
		assert.Contains(t, m.AwaitAttempt(m.Page("is grey"), "sms").Error, "no number that can be dialled")
		signUp(t, m.Rig, "Mob: "+m.number)
		page, _ := m.paged()
		assert.Contains(t, m.texts("yes"), "Acknowledged")
		assert.False(t, m.AwaitsAnswer(page))
	})
	t.Run("one way", func(t *testing.T) {
		m := newMobile(t, database)
		m.Open(startSMS(t, m.service) + "&one-way=true")
		page, text := m.sent()
		m.Await(page, escalation.Delivered)
		assert.False(t, text.Has("StatusCallback"))
		assert.NotContains(t, text.Get("Body"), "Reply")
		assert.Contains(t, text.Get("Body"), pager.LinkPath)
	})
	t.Run("long pages keep their places and codes", func(t *testing.T) {
		m := newMobile(t, database)
		outlet := m.Open(startSMS(t, m.service))
		for _, count := range []int{1, outlet.MostPages} {
			for _, filler := range []string{"word ", "🫀", "é"} {
				message := longMessage(m.Rig, count, filler)
				_, err := outlet.Send(t.Context(), message)
				require.NoError(t, err)
				got := m.service.Received()
				text := got[len(got)-1].Text
				assert.Len(t, replyCode.FindAllString(text, -1), count)
				for _, page := range message.Pages {
					assert.Contains(t, text, page.Headline())
				}
				assert.Equal(t, count, strings.Count(text, "Call back: ext 4410"), text)
			}
		}
	})
}

func longMessage(rig *channeltest.Rig, count int, filler string) pager.Message {
	message := pager.Message{ID: uuid.New(), To: rig.Person}
	for bed := range count {
		id := uuid.New()
		message.Pages = append(message.Pages, pager.Page{
			ID: id, Kind: escalation.Alarm, Severity: clinical.Critical, Ward: "4B", Bed: fmt.Sprint(bed + 1), Recipient: "registrar", Step: 1,
			Summary: strings.Repeat(filler, 3000), Callback: "ext 4410", Link: rig.Pager.Links.To(id),
		})
	}
	return message
}
