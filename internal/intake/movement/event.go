// Package movement works out a patient's stays from the admissions, transfers and discharges that have been reported.
// The result depends on when each happened, and not on when or how often it was told.
package movement

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/clinical"
)

// Kind is what happened.
type Kind string

// The kinds. Register is an arrival in the emergency department, which an admission may follow.
const (
	Register        Kind = "register"
	Admit           Kind = "admit"
	Move            Kind = "move"
	CancelMove      Kind = "cancel_move"
	Leave           Kind = "leave"
	Return          Kind = "return"
	Discharge       Kind = "discharge"
	CancelDischarge Kind = "cancel_discharge"
	CancelAdmission Kind = "cancel_admission"
	Renumber        Kind = "renumber"
)

// ranks order the events of one instant.
var ranks = map[Kind]int{Register: -2, Admit: -1, CancelMove: 1, Leave: 2, Return: 3, Discharge: 4, CancelAdmission: 5}

// Place is a ward and a bed. Without a ward it says nothing.
type Place struct {
	Ward string `json:"ward,omitempty"`
	Bed  string `json:"bed,omitempty"`
}

// Event is one report about a patient. It is stored as JSON. A time is zero if it was not given.
type Event struct {
	// ID is in order of arrival, which settles only what no time does.
	ID uuid.UUID `json:"-"`
	// Key is the same for every sending of the event.
	Key  string `json:"key,omitempty"`
	Kind Kind   `json:"kind"`
	// Visit is the sender's number for the stay, and Formerly one that it replaces.
	Visit    string `json:"visit,omitempty"`
	Formerly string `json:"formerly,omitempty"`
	Place
	Disposition clinical.Disposition `json:"disposition,omitempty"`

	// Began is the start of the visit, and Until the expected end of a leave.
	Began time.Time `json:"began,omitzero"`
	Until time.Time `json:"until,omitzero"`
	// Occurred is when it happened. A cancellation may give the time of what it cancels.
	Occurred time.Time `json:"occurred,omitzero"`
	// Entered is when somebody recorded it.
	Entered time.Time `json:"entered,omitzero"`
	// Sent is the weakest evidence, since a resend may be stamped afresh.
	Sent time.Time `json:"sent,omitzero"`
	// Claimed is the time that it gave, if that was still to come.
	Claimed time.Time `json:"claimed,omitzero"`

	// Opens says that the patient is in hospital, so the event begins a stay if there is none.
	Opens bool `json:"opens,omitempty"`
	// Elsewhere events are about an outpatient, and count only for the visit with their number.
	Elsewhere bool `json:"elsewhere,omitempty"`
	// Emergency events are about a patient of the emergency department.
	Emergency bool `json:"emergency,omitempty"`
	// Interrupts says that the visit began while another was known to be going on.
	Interrupts bool `json:"interrupts,omitempty"`
	// Alongside says that the visit goes on until its sender ends it, whatever becomes of later ones.
	Alongside bool `json:"alongside,omitempty"`
	// Closed says that the sender holds the visit to have ended.
	Closed bool `json:"closed,omitempty"`
	// Snapshot moves come from versions of one resource, of which only the newest counts.
	Snapshot bool `json:"snapshot,omitempty"`
	// Direct events were entered in Vigil itself, by someone who could see all that came before, or are taken as if they were.
	// One that has a Visit is about that visit alone.
	Direct bool `json:"direct,omitempty"`
	// With is an event of the same visit, for one that names an encounter rather than a visit.
	With uuid.UUID `json:"with,omitzero"`
	// Current says that the encounter was the patient's live one, so a move follows them into a visit that is reported later.
	Current bool `json:"current,omitempty"`
}

// At is the best evidence of when the event happened.
func (e Event) At() time.Time { return firstGiven(e.stated(), e.Entered, e.Sent) }

// stated prefers the start of the visit for an admission, which may be sent again with a later time and the bed of then.
func (e Event) stated() time.Time {
	if e.Admits() {
		return firstGiven(e.Began, e.Occurred)
	}
	return e.Occurred
}

func (e Event) enteredAt() time.Time { return firstGiven(e.Entered, e.Occurred, e.At()) }

// isUndated is true of an event that may be an old one, sent again.
func (e Event) isUndated() bool { return e.stated().IsZero() && e.Entered.IsZero() }

// Admits reports whether the event is an arrival in hospital.
func (e Event) Admits() bool { return e.Kind == Admit || e.Kind == Register }

func (e Event) ends() bool { return e.Kind == Discharge || e.Kind == CancelAdmission }

// Places reports whether the event is an admission or a move.
func (e Event) Places() bool { return e.Admits() || e.Kind == Move }

// Fingerprint gives a Key. It leaves out the time of sending, unless there is no other.
func (e Event) Fingerprint() string {
	var sent time.Time
	if e.isUndated() {
		sent = e.Sent
	}
	text := fmt.Sprintf("%q %q %q %q %q %q", e.Kind, e.Visit, e.Formerly, e.Ward, e.Bed, e.Disposition)
	for _, at := range []time.Time{e.stated(), e.Occurred, e.Entered, sent} {
		text += fmt.Sprint(" ", at.UnixMicro())
	}
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%x", sum[:12])
}

// Received puts an event that has just come on the same clock as those that are known.
func (e Event) Received(now time.Time, known []Event) Event {
	times := []*time.Time{&e.Began, &e.Occurred, &e.Entered, &e.Sent}
	for _, at := range times {
		*at = at.UTC().Truncate(time.Microsecond)
		if at.Before(clinical.Beginning) {
			*at = time.Time{}
		}
	}
	e.Sent = firstGiven(e.Sent, now)
	if e.Direct {
		e.Entered = now
		for _, other := range known {
			e.Entered = latest(e.Entered, other.At().Add(time.Microsecond), other.enteredAt().Add(time.Microsecond))
		}
		return e
	}
	// A time that is still to come would outrank all that follows. Such events keep their order among themselves.
	believable := now.Add(clinical.ClockSkew)
	instead := now
	if e.At().After(believable) {
		e.Claimed = e.At()
		for _, other := range known {
			if other.Claimed.After(e.Claimed) && !other.At().After(instead) {
				instead = other.At().Add(-time.Microsecond)
			}
		}
	}
	for _, at := range times {
		switch {
		case at.After(believable):
			*at = instead
		case at != &e.Began:
			*at = afterDirect(*at, known)
		}
	}
	return e
}

// afterDirect keeps a time that is cut to the minute or the second from falling behind what staff did within it.
func afterDirect(at time.Time, known []Event) time.Time {
	var end time.Time
	switch {
	case at.IsZero():
	case at.Equal(at.Truncate(time.Minute)):
		end = at.Add(time.Minute)
	case at.Equal(at.Truncate(time.Second)):
		end = at.Add(time.Second)
	}
	for _, other := range known {
		for _, done := range []time.Time{other.At(), other.Entered} {
			if other.Direct && done.Before(end) {
				at = latest(at, done.Add(time.Microsecond))
			}
		}
	}
	return at
}

func inOrder(events []Event) []Event {
	return slices.SortedFunc(slices.Values(events), func(a, b Event) int {
		return cmp.Or(
			a.At().Compare(b.At()),
			ranks[a.Kind]-ranks[b.Kind],
			a.enteredAt().Compare(b.enteredAt()),
			a.Sent.Compare(b.Sent),
			bytes.Compare(a.ID[:], b.ID[:]),
		)
	})
}

func those(events []Event, matches func(Event) bool) []Event {
	return slices.DeleteFunc(slices.Clone(events), func(e Event) bool { return !matches(e) })
}

func ofKind(events []Event, kind Kind) []Event {
	return those(events, func(e Event) bool { return e.Kind == kind })
}

func firstGiven(times ...time.Time) time.Time {
	for _, at := range times {
		if !at.IsZero() {
			return at
		}
	}
	return time.Time{}
}

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }

func earliest(times ...time.Time) time.Time { return slices.MinFunc(times, time.Time.Compare) }

func (e Event) isNamed() bool { return e.With != uuid.Nil }
