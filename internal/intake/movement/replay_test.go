package movement_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/intake/movement"
)

var start = time.Date(2025, time.March, 1, 0, 0, 0, 0, time.UTC)

// story is what happened to one synthetic patient, as a sender with certain habits would tell it.
type story struct {
	random *rand.Rand
	// numbers has visit numbers, quotes has the admission's time in every event, and recalls dates a cancellation as what it cancels.
	numbers, quotes, recalls bool

	now    time.Time
	events []movement.Event
	stays  []movement.Stay
}

func newStory(seed uint64) *story {
	random := rand.New(rand.NewPCG(seed, 0))
	s := &story{random: random, now: start, numbers: seed&1 == 0, quotes: seed&2 == 0, recalls: seed&4 == 0}
	for left := 1 + random.IntN(3); left > 0; left-- {
		s.visit(left == 1 && random.IntN(3) > 0)
	}
	return s
}

func (s *story) tell(stay *movement.Stay, kind movement.Kind, cancelled time.Time) time.Time {
	s.now = s.now.Add(time.Duration(10+s.random.IntN(900)) * time.Minute)
	event := movement.Event{Kind: kind, Visit: stay.Visit, Place: stay.Place, Occurred: s.now, Entered: s.now.Add(2 * time.Minute)}
	event.Opens = event.Places()
	if kind == movement.Admit {
		stay.Began = s.now
	}
	if s.quotes {
		event.Began = stay.Began
	}
	if s.recalls && !cancelled.IsZero() {
		event.Occurred = cancelled
	}
	s.events = append(s.events, event)
	return s.now
}

func (s *story) bed() movement.Place {
	return movement.Place{Ward: fmt.Sprint("W", s.random.IntN(3)), Bed: fmt.Sprint(len(s.events))}
}

func (s *story) visit(staysIn bool) {
	stay := &movement.Stay{Status: clinical.Active, Place: s.bed()}
	if s.numbers {
		stay.Visit = fmt.Sprint("V", len(s.events))
	}
	admitted := s.tell(stay, movement.Admit, time.Time{})
	if s.random.IntN(8) == 0 {
		s.tell(stay, movement.CancelAdmission, admitted)
		return
	}
	for range s.random.IntN(5) {
		before := stay.Place
		switch s.random.IntN(4) {
		case 0:
			s.tell(stay, movement.CancelDischarge, s.tell(stay, movement.Discharge, time.Time{}))
		case 1:
			stay.Place = s.bed()
			moved := s.tell(stay, movement.Move, time.Time{})
			stay.Place = before
			s.tell(stay, movement.CancelMove, moved)
		default:
			stay.Place = s.bed()
			s.tell(stay, movement.Move, time.Time{})
		}
	}
	if !staysIn {
		stay.Status = clinical.Discharged
		stay.Ended = s.tell(stay, movement.Discharge, time.Time{})
	}
	s.stays = append(s.stays, *stay)
}

func describe(stays []movement.Stay) (words []string) {
	for _, stay := range stays {
		if stay.Status != clinical.Cancelled {
			words = append(words, fmt.Sprint(stay.Visit, " ", stay.Status, stay.Place, stay.Began, stay.Ended))
		}
	}
	return words
}

func TestAnyOrderAndAnyResendingComeToWhatHappened(t *testing.T) {
	for seed := range uint64(500) {
		s := newStory(seed)
		sent := slices.Concat(s.events, s.events[s.random.IntN(len(s.events)):])
		s.random.Shuffle(len(sent), func(a, b int) { sent[a], sent[b] = sent[b], sent[a] })
		var known []movement.Event
		now := s.now.Add(time.Hour)
		for _, event := range sent {
			now = now.Add(time.Second)
			event.Sent = now
			event.Key = event.Fingerprint()
			if slices.ContainsFunc(known, func(other movement.Event) bool { return other.Key == event.Key }) {
				continue
			}
			event.ID = uuid.Must(uuid.NewV7())
			known = append(known, event.Received(now, known))
			active := slices.DeleteFunc(movement.Replay(known), func(stay movement.Stay) bool { return stay.Status != clinical.Active })
			require.LessOrEqual(t, len(active), 1, "seed %d", seed)
		}
		require.Equal(t, describe(s.stays), describe(movement.Replay(known)), "seed %d", seed)
	}
}
