package movement

import (
	"slices"
	"time"
)

// cancels reports whether a cancellation undoes one of a visit's discharges.
func cancels(cancellation, discharge Event, all []Event) bool {
	enteredBefore := func(e Event) bool { return !e.enteredAt().After(cancellation.enteredAt()) }
	happenedBefore := func(e Event) bool { return !e.At().After(cancellation.Occurred) }
	switch {
	case discharge.Direct, !slices.ContainsFunc(all, happenedBefore):
		return enteredBefore(discharge)
	case !happenedBefore(discharge):
		return false
	case enteredBefore(discharge):
		return true
	}
	// It was entered after the cancellation, and dated back. It stands if the cancellation was of another.
	// A mere copy of that other is taken for a resend, unless the cancellation names their time and so says nothing of its own.
	return !slices.ContainsFunc(all, func(other Event) bool {
		isCopy := other.At().Equal(discharge.At()) && other.Disposition == discharge.Disposition
		isResend := isCopy && cancellation.Occurred.After(discharge.At())
		return enteredBefore(other) && happenedBefore(other) && !isResend
	})
}

// withoutCancelledAdmissions leaves what happened after the last cancellation, and an admission that was entered again.
func withoutCancelledAdmissions(ordered []Event) []Event {
	admissions := those(ordered, Event.Admits)
	standing := ordered
	for _, cancellation := range ofKind(ordered, CancelAdmission) {
		cancelledAt := whenCancelled(cancellation, admissions)
		enteredAfter := func(e Event) bool { return e.enteredAt().After(latest(cancelledAt, cancellation.Entered)) }
		hadItsOwn := slices.ContainsFunc(admissions, func(e Event) bool { return !enteredAfter(e) })
		standing = those(standing, func(e Event) bool {
			if e.Admits() {
				return e.At().After(cancelledAt) || hadItsOwn && enteredAfter(e)
			}
			mayBeOld := e.isUndated() && e.Opens && !slices.ContainsFunc(admissions, enteredAfter)
			return e.At().After(cancelledAt) && !mayBeOld
		})
	}
	return standing
}

// whenCancelled passes over a time that is only that of the admission.
func whenCancelled(cancellation Event, admissions []Event) time.Time {
	isNamed := func(e Event) bool {
		return e.At().Equal(cancellation.Occurred) || e.Occurred.Equal(cancellation.Occurred)
	}
	isEarlier := func(e Event) bool { return e.At().Before(cancellation.Occurred) }
	if slices.ContainsFunc(admissions, isEarlier) && !slices.ContainsFunc(admissions, isNamed) {
		return cancellation.Occurred
	}
	return latest(cancellation.Occurred, firstGiven(cancellation.Entered, cancellation.Sent))
}

// withoutCancelledMove puts the cancellation's bed in place of the move's, so that a corrected move of the same time outranks it.
func withoutCancelledMove(path []Event, cancellation Event) []Event {
	target := cancelledMove(path, cancellation)
	if target == nil {
		if cancellation.Ward == "" {
			return path
		}
		return append(path, cancellation)
	}
	var kept []Event
	for _, step := range path {
		if step.Kind == Move && step.Place == target.Place && step.At().Equal(target.At()) {
			step.Place = cancellation.Place
		}
		if step.Ward != "" {
			kept = append(kept, step)
		}
	}
	return kept
}

// cancelledMove is the last move away from the cancellation's bed, preferring one that had been entered by then.
func cancelledMove(path []Event, cancellation Event) *Event {
	var last *Event
	for _, step := range slices.Backward(path) {
		if step.Kind != Move || step.Place == cancellation.Place {
			break
		}
		if !step.enteredAt().After(cancellation.enteredAt()) {
			return &step
		}
		if last == nil {
			last = &step
		}
	}
	return last
}
