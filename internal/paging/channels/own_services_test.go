package channels_test

import (
	"io"
	"mime/quotedprintable"
	"net"
	"net/http"
	"net/mail"
	"testing"

	"github.com/emersion/go-smtp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/paging/pager"
	"github.com/vigil-health/vigil/internal/testkit/channeltest"
)

// turnsAway answers as most services do when they refuse or throttle, quoting the request.
func turnsAway(s *channeltest.Service, w http.ResponseWriter, r *http.Request, body []byte) bool {
	switch s.Mood(r.Context()) {
	case channeltest.Refuses:
		http.Error(w, r.URL.String()+string(body), http.StatusBadRequest)
	case channeltest.Throttles:
		w.Header().Set("Retry-After", "30")
		w.WriteHeader(http.StatusTooManyRequests)
	default:
		return false
	}
	return true
}

func TestWebhook(t *testing.T) {
	channeltest.Run(t, channeltest.Case{Start: func(t *testing.T, s *channeltest.Service) string {
		receiver := pager.Receiver(channeltest.Secret, func(page pager.Page) { s.Got(channeltest.Received{Text: page.Text}) })
		return "webhook+" + onLoopback(t, func(w http.ResponseWriter, r *http.Request) {
			if !turnsAway(s, w, r, nil) {
				receiver.ServeHTTP(w, r)
			}
		}) + "/" + channeltest.Secret
	}})
}

type mailSession struct {
	t       *testing.T
	service *channeltest.Service
}

func (mailSession) Reset()                               {}
func (mailSession) Logout() error                        { return nil }
func (mailSession) Mail(string, *smtp.MailOptions) error { return nil }

func (m mailSession) Rcpt(to string, _ *smtp.RcptOptions) error {
	assert.Equal(m.t, m.service.Rig.Person.Email, to)
	return nil
}

func (m mailSession) Data(data io.Reader) error {
	letter, err := mail.ReadMessage(data)
	if err != nil {
		return err
	}
	text, err := io.ReadAll(quotedprintable.NewReader(letter.Body))
	if err != nil {
		return err
	}
	switch m.service.Mood(m.t.Context()) {
	case channeltest.Refuses:
		return &smtp.SMTPError{Code: 554, Message: "not wanted: " + letter.Header.Get("Subject")}
	case channeltest.Throttles:
		return &smtp.SMTPError{Code: 451, Message: "too many messages"}
	default:
		m.service.Got(channeltest.Received{Text: string(text), Data: letter.Header})
		return nil
	}
}

func startMail(t *testing.T, s *channeltest.Service) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	server := smtp.NewServer(smtp.BackendFunc(func(*smtp.Conn) (smtp.Session, error) { return mailSession{t, s}, nil }))
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
	return "smtp+plain://" + listener.Addr().String()
}

func TestEmail(t *testing.T) { channeltest.Run(t, channeltest.Case{Start: startMail}) }

func TestAMailNamesEachOfItsPages(t *testing.T) {
	s := channeltest.NewService(t, &channeltest.Rig{Person: awkwardMessage(0).To}, channeltest.Accepts)
	outlet := openOutlet(t, startMail(t, s))
	for i, pages := range []int{1, 3} {
		message := awkwardMessage(pages)
		_, err := outlet.Send(t.Context(), message)
		require.NoError(t, err)
		header, _ := s.Await(i + 1).Data.(mail.Header)
		for _, page := range message.Pages {
			assert.Contains(t, header.Get("Vigil-Pages"), page.ID.String())
			assert.Equal(t, pages == 1, header.Get("Message-Id") == "<"+page.ID.String()+"@example.org>")
		}
	}
}
