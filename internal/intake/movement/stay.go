package movement

import (
	"cmp"
	"slices"
	"time"

	"github.com/vigil-health/vigil/internal/clinical"
)

// Stay is what the events of one visit come to.
type Stay struct {
	// Status is empty if nothing says that the patient was ever in hospital.
	Status clinical.StayStatus
	Visit  string
	Place
	// Since is when the patient came to the Place.
	Began, Since, Ended time.Time
	Disposition         clinical.Disposition
	// Overtaken says that no discharge is known: the stay is over because a later one began.
	Overtaken bool
	// Leave is the leave of absence from which the patient has not come back, if there is one.
	Leave  *Event
	Events []Event

	// lastSeen is the last sign that the patient was in, and endKnown the time after which such a sign disproves the end.
	lastSeen, endKnown time.Time
}

// Tell works out one stay from all of its events.
func Tell(events []Event) Stay {
	stay := Stay{Events: inOrder(events)}
	isOpening := func(e Event) bool { return e.Opens }
	if !slices.ContainsFunc(events, isOpening) {
		return stay
	}
	stay.Began = beginning(stay.Events)
	for _, e := range those(stay.Events, isOpening) {
		stay.Visit = cmp.Or(e.Visit, stay.Visit)
	}
	standing := withoutCancelledAdmissions(stay.Events)
	if !slices.ContainsFunc(standing, isOpening) {
		stay.Status = clinical.Cancelled
		for _, cancellation := range ofKind(stay.Events, CancelAdmission) {
			if cancellation.Direct {
				stay.endKnown = cancellation.Entered
			}
		}
		return stay
	}
	stay.Status = clinical.Active
	stay.Began = beginning(standing)
	standing = withAdmissionAfterRegistration(withoutOldSnapshots(standing))
	stay.end(standing)
	if stay.Status == clinical.Discharged {
		standing = those(standing, func(e Event) bool { return !e.At().After(stay.endKnown) })
	}
	stay.locate(standing)
	return stay
}

// beginning takes an admission's word, and failing that the earliest sign of the visit.
func beginning(ordered []Event) time.Time {
	if first := slices.IndexFunc(ordered, Event.Admits); first >= 0 {
		return ordered[first].At()
	}
	began := ordered[0].At()
	for _, e := range ordered {
		began = earliest(began, firstGiven(e.Began, began))
	}
	return began
}

func withoutOldSnapshots(events []Event) []Event {
	var newest time.Time
	for _, e := range events {
		if e.Snapshot {
			newest = latest(newest, e.Entered)
		}
	}
	return those(events, func(e Event) bool { return !e.Snapshot || e.Entered.Equal(newest) })
}

// withAdmissionAfterRegistration dates an admission from the emergency department by its own time, if it quotes that of the arrival.
func withAdmissionAfterRegistration(events []Event) []Event {
	admissions := ofKind(events, Admit)
	registrations := ofKind(events, Register)
	if len(admissions) == 0 || len(registrations) == 0 {
		return events
	}
	first := slices.MinFunc(admissions, func(a, b Event) int { return a.enteredAt().Compare(b.enteredAt()) })
	if first.Began.IsZero() || first.Began.After(registrations[0].At()) {
		return events
	}
	own := first.Occurred
	if !own.After(first.Began) {
		own = firstGiven(first.Entered, first.Sent)
	}
	events = slices.Clone(events)
	admission := &events[slices.IndexFunc(events, func(e Event) bool { return e.ID == first.ID })]
	admission.Began = latest(admission.Began, own)
	return inOrder(events)
}

// end applies the first discharge that stands. A death can be recorded by any of them.
func (s *Stay) end(ordered []Event) {
	discharges := ofKind(ordered, Discharge)
	for _, discharge := range discharges {
		undoes := func(e Event) bool {
			return e.Kind == CancelDischarge && cancels(e, discharge, discharges) || s.disproves(e, discharge)
		}
		if slices.ContainsFunc(ordered, undoes) {
			continue
		}
		if s.Status == clinical.Active {
			s.Status = clinical.Discharged
			s.Ended = latest(discharge.At(), s.Began)
			s.endKnown = latest(s.Ended, discharge.enteredAt())
		}
		if s.Disposition == "" || discharge.Disposition == clinical.Died {
			s.Disposition = discharge.Disposition
		}
	}
}

// disproves reports whether an event shows the patient in hospital after a discharge, whose cancellation may be on its way.
func (s *Stay) disproves(e, discharge Event) bool {
	if !e.Places() || e.isUndated() || e.Closed || e.Elsewhere || discharge.Disposition == clinical.Died {
		return false
	}
	left := discharge.At()
	if s.Began.Sub(left) <= clinical.ClockSkew {
		left = latest(left, s.Began)
	}
	if discharge.Direct || e.stated().IsZero() {
		left = latest(left, discharge.enteredAt())
	}
	return e.At().After(left)
}

func (s *Stay) locate(ordered []Event) {
	var path []Event
	for _, e := range ordered {
		switch {
		case e.Kind == Leave:
			s.Leave = &e
		case e.Kind == Return:
			s.Leave = nil
			s.lastSeen = latest(s.lastSeen, e.At())
		case e.Kind == CancelMove:
			path = withoutCancelledMove(path, e)
		case e.Places(), e.Kind == CancelDischarge:
			s.Leave = nil
			s.lastSeen = latest(s.lastSeen, e.At())
			if e.Direct {
				s.lastSeen = latest(s.lastSeen, e.Entered)
			}
			if e.Ward != "" {
				path = append(path, e)
			}
		}
	}
	for _, step := range path {
		if step.Place != s.Place {
			s.Place = step.Place
			s.Since = step.At()
		}
	}
}
