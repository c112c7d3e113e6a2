package testenv

import (
	"bytes"
	"io"
	"mime/quotedprintable"
	"net"
	"net/mail"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/emersion/go-smtp"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/dev/stack"
)

// NoSuchMailbox is an address that a MailServer refuses.
const NoSuchMailbox = "nobody@example.org"

// Mail is a message that a MailServer took.
type Mail struct {
	To     []string
	Header mail.Header
	Text   string
}

// MailServer is an SMTP server on loopback, without TLS, that keeps what it is sent.
type MailServer struct {
	// Address is its host:port.
	Address string

	delay time.Duration
	mu    sync.Mutex
	taken []Mail
}

// NewMailServer serves until the test ends.
func NewMailServer(t testing.TB) *MailServer {
	t.Helper()
	return NewSlowMailServer(t, 0)
}

// NewSlowMailServer takes a while over each message.
func NewSlowMailServer(t testing.TB, delay time.Duration) *MailServer {
	t.Helper()
	listener, err := net.Listen("tcp", stack.AnyPort.Address())
	require.NoError(t, err)
	box := &MailServer{Address: listener.Addr().String(), delay: delay}
	server := smtp.NewServer(smtp.BackendFunc(func(*smtp.Conn) (smtp.Session, error) { return &mailSession{box: box}, nil }))
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
	return box
}

// To returns the messages so far for an address.
func (s *MailServer) To(address string) []Mail {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.taken), func(message Mail) bool { return !slices.Contains(message.To, address) })
}

type mailSession struct {
	box *MailServer
	to  []string
}

func (s *mailSession) Reset()                             { s.to = nil }
func (*mailSession) Logout() error                        { return nil }
func (*mailSession) Mail(string, *smtp.MailOptions) error { return nil }

func (s *mailSession) Rcpt(to string, _ *smtp.RcptOptions) error {
	if to == NoSuchMailbox {
		return &smtp.SMTPError{Code: 550, Message: "there is no mailbox " + to}
	}
	s.to = append(s.to, to)
	return nil
}

func (s *mailSession) Data(data io.Reader) error {
	message, err := mail.ReadMessage(data)
	if err != nil {
		return err
	}
	var text bytes.Buffer
	if _, err := text.ReadFrom(quotedprintable.NewReader(message.Body)); err != nil {
		return err
	}
	time.Sleep(s.box.delay)
	s.box.mu.Lock()
	defer s.box.mu.Unlock()
	s.box.taken = append(s.box.taken, Mail{To: s.to, Header: message.Header, Text: strings.ReplaceAll(text.String(), "\r\n", "\n")})
	return nil
}
