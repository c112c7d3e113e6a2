// Package escalation decides when an episode calls people, and whom. It is pure:
// the paging workflow and the backstop reach the same decision from the same facts.
package escalation

import (
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical"
)

// Place is where a page sends its recipient.
type Place struct {
	Ward string
	// Bed is empty once the patient has left it.
	Bed        string
	Discharged bool
}

// State is what decides an episode's next move.
type State struct {
	// Now is when it was read.
	Now         time.Time
	EpisodeID   uuid.UUID
	EncounterID uuid.UUID
	Place
	MovedAt     time.Time
	Severity    clinical.Severity
	Closed      bool
	PageRequest int
	Answered    int
	// RequestedAt is the time of the oldest page request that is neither answered nor called.
	RequestedAt time.Time
	// ReassessBy is set while an answered patient awaits a new set of observations.
	ReassessBy time.Time
	// Corrected is true while there is a correction of which those paged have not been told.
	Corrected bool
	// EscalatedCall is the number of the call that a person asked, at EscalatedAt, to go a step up.
	EscalatedCall int
	EscalatedAt   time.Time
	Last          Call
}

// Call is one round of pages. An episode's calls are numbered from 1.
type Call struct {
	Number      int
	PageRequest int
	Place       Place
	Severity    clinical.Severity
	// Step counts from 1, and goes on past the last step, which repeats.
	Step int
	// Final is true when there is no step further up.
	Final      bool
	ByBackstop bool
	MadeAt     time.Time
	AnswerBy   time.Time
	// DeclinedAt and FailedAt are the first such fates among the step's pages.
	DeclinedAt time.Time
	FailedAt   time.Time
}

// Action is the kind of a move.
type Action string

// The actions.
const (
	Wait             Action = "wait"
	MakeCall         Action = "call"
	RequestPageAgain Action = "request_page_again"
	Finish           Action = "finish"
)

// Cause says why a call is made.
type Cause string

// The causes of a call.
const (
	Requested   Cause = "summoned"
	Unanswered  Cause = "unanswered"
	Declined    Cause = "declined"
	Undelivered Cause = "undelivered"
	Transferred Cause = "transferred"
	BedChanged  Cause = "bed_changed"
	MoreSevere  Cause = "more_severe"
	Escalated   Cause = "escalated"
	Redelivered Cause = "redelivered"
)

func (c Cause) cutsAStepShort() bool { return c == Declined || c == Undelivered || c == Escalated }

// Move is what to do now.
type Move struct {
	Action Action
	Cause  Cause
	Step   int
	// Due is when the move fell due or, for Wait, when the next one will; zero if only news can bring one.
	Due time.Time
}

// finalStepPause keeps a dead channel from repeating the last step as fast as it can fail.
const finalStepPause = time.Minute

// Phase is where an episode stands, in a word.
type Phase string

// The phases.
const (
	Escalating           Phase = "escalating"
	AwaitingReassessment Phase = "awaiting_reassessment"
	Answered             Phase = "answered"
	Closed               Phase = "closed"
)

// Phase sums the state up.
func (s State) Phase() Phase {
	switch {
	case s.Closed:
		return Closed
	case s.Answered < s.PageRequest:
		return Escalating
	case s.ReassessBy.IsZero():
		return Answered
	default:
		return AwaitingReassessment
	}
}

// Next decides the move.
func (s State) Next() Move {
	switch {
	case s.Closed:
		return Move{Action: Finish}
	case s.Phase() != Escalating:
		return s.afterAnswer()
	case s.Last.Number < s.EscalatedCall:
		return Move{Action: MakeCall, Cause: Escalated, Step: s.step() + 1, Due: s.EscalatedAt}
	case !s.HasCallOut():
		return Move{Action: MakeCall, Cause: Requested, Step: 1, Due: s.RequestedAt}
	default:
		return s.duringCall()
	}
}

// HasCallOut reports whether a call has been made that is still unanswered.
func (s State) HasCallOut() bool { return s.Last.PageRequest > s.Answered }

func (s State) afterAnswer() Move {
	if s.ReassessBy.IsZero() || s.Now.Before(s.ReassessBy) {
		return Move{Action: Wait, Due: s.ReassessBy}
	}
	return Move{Action: RequestPageAgain, Due: s.ReassessBy}
}

// duringCall goes a step up once the call has ended. Until then, news repeats the same step.
func (s State) duringCall() Move {
	cause, endsAt := s.Last.end()
	switch {
	case !s.Now.Before(endsAt):
		due := endsAt
		if !s.RequestedAt.IsZero() && s.RequestedAt.Before(due) {
			due = s.RequestedAt
		}
		return Move{Action: MakeCall, Cause: cause, Step: s.Last.Step + 1, Due: due}
	case s.Last.PageRequest < s.PageRequest:
		return Move{Action: MakeCall, Cause: Requested, Step: s.Last.Step, Due: s.RequestedAt}
	case s.Last.Place.Ward != s.Ward, s.Last.Place.Discharged != s.Discharged:
		return Move{Action: MakeCall, Cause: Transferred, Step: s.Last.Step, Due: s.MovedAt}
	case s.Last.Place.Bed != s.Bed:
		return Move{Action: MakeCall, Cause: BedChanged, Step: s.Last.Step, Due: s.MovedAt}
	case s.Severity.Above(s.Last.Severity):
		return Move{Action: MakeCall, Cause: MoreSevere, Step: s.Last.Step, Due: s.Last.MadeAt}
	default:
		return Move{Action: Wait, Due: endsAt}
	}
}

// step is the one that the escalation is on, or about to start with.
func (s State) step() int {
	if !s.HasCallOut() {
		return 1
	}
	return s.Last.Step
}

// end is when, and why, the call gives way to the next step.
func (c Call) end() (Cause, time.Time) {
	failed := c.FailedAt
	pause := c.MadeAt.Add(finalStepPause)
	if c.Final && !failed.IsZero() && failed.Before(pause) {
		failed = pause
	}
	switch {
	case !c.DeclinedAt.IsZero():
		return Declined, c.DeclinedAt
	case !failed.IsZero() && failed.Before(c.AnswerBy):
		return Undelivered, failed
	default:
		return Unanswered, c.AnswerBy
	}
}
