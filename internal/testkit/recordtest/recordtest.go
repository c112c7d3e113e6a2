// Package recordtest is a record system's MLLP listener, for tests of what Vigil sends.
package recordtest

import (
	"crypto/tls"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/format/hl7"
	"github.com/vigil-health/vigil/internal/testkit/testenv"
)

// Message is as it arrived.
type Message string

// Field is of the first segment with a name, still escaped.
func (m Message) Field(name string, number int) string {
	if name == "MSH" {
		number--
	}
	for segment := range strings.SplitSeq(string(m), "\r") {
		if fields := strings.Split(segment, "|"); fields[0] == name {
			return append(fields, make([]string, number)...)[number]
		}
	}
	return ""
}

// IsAlert is false of a score.
func (m Message) IsAlert() bool { return strings.HasPrefix(m.Field("OBR", 4), "alert^") }

// MRN is the patient's.
func (m Message) MRN() string {
	mrn, _, _ := strings.Cut(m.Field("PID", 3), "^")
	return mrn
}

// Says is the status and the value of the first row, as in "F 3".
func (m Message) Says() string {
	return strings.TrimSpace(m.Field("OBX", 11) + " " + m.Field("OBX", 5))
}

// Ack is a reply with a code.
func (m Message) Ack(code string) string {
	return "MSH|^~\\&|RECORDS||VIGIL||20260301080000+0000||ACK^R01^ACK|1|P|2.5.1\rMSA|" + code + "|" + m.Field("MSH", 10) + "\r"
}

// HangUp is the reply that closes the connection.
const HangUp = "hang up"

// System accepts everything until it is told otherwise.
type System struct {
	Address string

	t        testing.TB
	mu       sync.Mutex
	answer   func(Message) []string
	received []Message
}

// Listen is plain if security is nil.
func Listen(t testing.TB, security *tls.Config) *System {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	s := &System{Address: listener.Addr().String(), t: t}
	s.Accept()
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			if security != nil {
				conn = tls.Server(conn, security)
			}
			go s.serve(conn)
		}
	}()
	return s
}

func (s *System) serve(conn net.Conn) {
	defer conn.Close()
	framer := hl7.NewFramer(conn)
	for {
		frame, err := framer.Next()
		if err != nil {
			return
		}
		s.mu.Lock()
		s.received = append(s.received, Message(frame.Data))
		replies := s.answer(Message(frame.Data))
		s.mu.Unlock()
		for _, reply := range replies {
			if reply == HangUp {
				return
			}
			_, _ = conn.Write(hl7.Framed([]byte(reply)))
		}
	}
}

// Answer sets the replies to each message.
func (s *System) Answer(answer func(Message) []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.answer = answer
}

// Accept answers AA from now on.
func (s *System) Accept() { s.Answer(func(m Message) []string { return []string{m.Ack("AA")} }) }

// Received has every copy of every message so far.
func (s *System) Received() []Message {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.received)
}

// Await waits for at least so many messages that match, and gives them all. A resend straight after the first copy is left out.
func (s *System) Await(count int, matches func(Message) bool) (found []Message) {
	s.t.Helper()
	testenv.Eventually(s.t, func() error {
		found = slices.Compact(slices.DeleteFunc(s.Received(), func(m Message) bool { return !matches(m) }))
		return testenv.Unless(len(found) >= count, "the record system has %d of %d messages: %q", len(found), count, s.Received())
	})
	return found
}

// Said is what each message Says.
func Said(messages []Message) []string {
	said := make([]string, len(messages))
	for i, m := range messages {
		said[i] = m.Says()
	}
	return said
}
