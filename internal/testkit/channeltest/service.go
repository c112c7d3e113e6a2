package channeltest

import (
	"context"
	"slices"
	"sync"
	"testing"

	"github.com/vigil-health/vigil/internal/testkit/testenv"
)

// Mood is what a service does with a message.
type Mood int

// The moods. A service that Hangs goes on to accept, once it is released.
const (
	Accepts Mood = iota
	Refuses
	Throttles
	Hangs
)

// Received is a message that a service has accepted.
type Received struct {
	// Text is all that the person is shown, links included.
	Text string
	// Data is whatever the service needs in order to call back.
	Data any
}

// Service is the part of a stand-in for a service that a test steers and reads.
type Service struct {
	Rig *Rig

	t        *testing.T
	released chan struct{}
	mu       sync.Mutex
	mood     Mood
	received []Received
}

// NewService starts in a mood.
func NewService(t *testing.T, rig *Rig, mood Mood) *Service {
	return &Service{Rig: rig, t: t, mood: mood, released: make(chan struct{})}
}

// Mood says what to do with a message. It blocks for as long as the service is to hang, and never gives Hangs.
func (s *Service) Mood(ctx context.Context) Mood {
	s.mu.Lock()
	mood := s.mood
	s.mu.Unlock()
	if mood != Hangs {
		return mood
	}
	select {
	case <-s.released:
		return Accepts
	case <-ctx.Done():
	case <-s.t.Context().Done():
	}
	return Refuses
}

// SetMood is for the messages still to come.
func (s *Service) SetMood(mood Mood) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.mood = mood
}

// Got notes a message that was accepted.
func (s *Service) Got(message Received) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.received = append(s.received, message)
}

// Received are the messages so far.
func (s *Service) Received() []Received {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.received)
}

// Await waits for the message of a number, counting from 1.
func (s *Service) Await(number int) Received {
	s.t.Helper()
	testenv.Eventually(s.t, func() error {
		return testenv.Unless(len(s.Received()) >= number, "the service has %d messages, not %d", len(s.Received()), number)
	})
	return s.Received()[number-1]
}
