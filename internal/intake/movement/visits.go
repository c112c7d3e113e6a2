package movement

import (
	"slices"
	"time"

	"github.com/vigil-health/vigil/internal/clinical"
)

// SameArrival is how far apart two reports of one arrival in hospital may be.
const SameArrival = 24 * time.Hour

// visit gathers the events of one stay.
type visit struct {
	number string
	began  time.Time
	events []Event
}

func (v *visit) has(matches func(Event) bool) bool { return slices.ContainsFunc(v.events, matches) }

func (v *visit) asAt(at time.Time) Stay {
	return Tell(those(v.events, func(e Event) bool { return !e.At().After(at) }))
}

func (v *visit) isOpenAt(at time.Time) bool {
	if v.began.After(at) {
		return false
	}
	status := v.asAt(at).Status
	return status == clinical.Active || status == ""
}

// visits are in order of their beginnings.
type visits []*visit

func (all visits) with(v *visit) visits {
	place := len(all)
	for place > 0 && all[place-1].began.After(v.began) {
		place--
	}
	return slices.Insert(all, place, v)
}

func (all visits) last(matches func(*visit) bool) *visit {
	for _, v := range slices.Backward(all) {
		if matches(v) {
			return v
		}
	}
	return nil
}

// group sorts events into visits: by number where they have one, and otherwise by time.
func group(events []Event) visits {
	ordered := inOrder(renumbered(events))
	byNumber := map[string][]Event{}
	for _, e := range ordered {
		byNumber[e.Visit] = append(byNumber[e.Visit], e)
	}
	var all visits
	numbered := map[string]bool{}
	for _, e := range ordered {
		if e.Visit != "" && e.Opens && !numbered[e.Visit] {
			numbered[e.Visit] = true
			all = all.with(&visit{number: e.Visit, began: beginning(byNumber[e.Visit]), events: byNumber[e.Visit]})
		}
	}
	var early []Event
	for _, e := range ordered {
		if numbered[e.Visit] || e.Elsewhere && !e.Opens {
			continue
		}
		v := all.visitOf(e, ordered)
		switch {
		case v != nil:
			v.events = append(v.events, e)
		case e.isNamed():
			early = append(early, e)
		case e.Opens:
			all = all.with(&visit{began: beginning([]Event{e}), events: []Event{e}})
		}
	}
	for _, e := range early {
		if v := all.named(e); v != nil {
			v.events = append(v.events, e)
		}
	}
	return all.withNumbersGiven()
}

// renumbered gives each event the number that its visit has come to have.
func renumbered(events []Event) []Event {
	events = slices.Clone(events)
	became := map[string]string{}
	for _, change := range inOrder(events) {
		if change.Formerly == "" || change.Visit == "" {
			continue
		}
		for old, number := range became {
			if number == change.Formerly {
				became[old] = change.Visit
			}
		}
		became[change.Formerly] = change.Visit
	}
	for i, e := range events {
		if number, changed := became[e.Visit]; changed {
			events[i].Visit = number
		}
	}
	return events
}

func (all visits) named(e Event) *visit {
	return all.last(func(v *visit) bool { return v.has(func(other Event) bool { return other.ID == e.With }) })
}

// visitOf places an event that has no number, or one that no admission has used. It is nil for one that belongs to no visit so far.
func (all visits) visitOf(e Event, ordered []Event) *visit {
	at := e.At()
	if e.isNamed() {
		named := all.named(e)
		if named == nil || !e.Current {
			return named
		}
		successor := all.last(func(v *visit) bool { return v.began.After(named.began) && v.isOpenAt(at) })
		if successor != nil {
			return successor
		}
		return named
	}
	mayTake := func(v *visit) bool { return e.Visit == "" || v.number == "" }
	if !e.Began.IsZero() {
		quoted := all.last(func(v *visit) bool {
			return mayTake(v) && v.has(func(other Event) bool { return other.Began.Equal(e.Began) })
		})
		if quoted != nil {
			return quoted
		}
	}
	v := all.last(func(v *visit) bool { return !v.began.After(at) })
	if e.Kind == Discharge && v != nil && v.began.Equal(at) {
		// One visit may end in the very minute that the next begins.
		before := all.last(func(v *visit) bool { return v.began.Before(at) })
		if before != nil && before.isOpenAt(at) {
			v = before
		}
	}
	if around := all.resumedAfter(v, e); around != nil {
		v = around
	}
	switch {
	case v == nil, !mayTake(v), v.beganLongAfter(e), v.hasLeftEmergencyBefore(e), v.isLeftForEmergency(e, ordered):
		return nil
	case !e.Opens:
		return v
	case !v.isOpenAt(at), e.Admits() && (!v.takesAdmission(at, ordered) || v.endsApartFrom(e, ordered)):
		return nil
	default:
		return v
	}
}

// resumedAfter gives the stay within which the last visit lay, if that visit is over and an event with no number names another ward.
func (all visits) resumedAfter(last *visit, e Event) *visit {
	if last == nil || e.Visit != "" || e.Ward == "" || e.Kind != Move && e.Kind != Discharge {
		return nil
	}
	within := last.asAt(e.At())
	if within.Status != clinical.Discharged || within.Ward == e.Ward {
		return nil
	}
	return all.last(func(v *visit) bool {
		stay := v.asAt(e.At())
		return v.began.Before(last.began) && stay.Status == clinical.Active && stay.outlasts(within)
	})
}

// isLeftForEmergency reports whether an inpatient's arrival in the emergency department proves to be a visit of its own, by ending there.
func (v *visit) isLeftForEmergency(arrival Event, ordered []Event) bool {
	wasOnWard := v.has(func(e Event) bool { return e.Kind == Admit && !e.Emergency && e.At().Before(arrival.At()) })
	if arrival.Kind != Register || !arrival.Emergency || !wasOnWard {
		return false
	}
	next := slices.IndexFunc(ordered, func(e Event) bool {
		return e.Visit == "" && e.At().After(arrival.At()) && (e.ends() || e.Places() && !e.Emergency)
	})
	return next >= 0 && ordered[next].Emergency
}

// beganLongAfter reports whether the event and the visit both give a start, and the event's is of an earlier visit.
func (v *visit) beganLongAfter(e Event) bool {
	return !e.Began.IsZero() && v.has(func(other Event) bool { return other.Began.Sub(e.Began) > SameArrival })
}

// hasLeftEmergencyBefore reports whether an event only closes the emergency department's own record of a patient who is on a ward by then.
func (v *visit) hasLeftEmergencyBefore(e Event) bool {
	if !e.ends() || !e.Emergency || e.Disposition == clinical.Died {
		return false
	}
	for _, placed := range slices.Backward(inOrder(v.events)) {
		if placed.Places() && !placed.At().After(e.At()) {
			return !placed.Emergency && e.Ward != "" && e.Ward != placed.Ward
		}
	}
	return false
}

// takesAdmission reports whether an admission with no number is a second report of this open visit.
func (v *visit) takesAdmission(at time.Time, ordered []Event) bool {
	endsThen := func(e Event) bool { return e.Kind == Discharge && e.Visit == "" && e.At().Equal(at) }
	if v.began.Before(at) && slices.ContainsFunc(ordered, endsThen) {
		return false
	}
	goesOn := v.has(func(e Event) bool { return e.At().After(at) })
	return goesOn || at.Sub(v.began) <= SameArrival
}

// endsApartFrom reports whether an admission with no number, which gives a start of its own, proves to be of another visit:
// it is cancelled by that start, or this visit is soon discharged by the earlier one.
func (v *visit) endsApartFrom(admission Event, ordered []Event) bool {
	precedes := func(e Event) bool {
		return e.Admits() && e.Began.Equal(v.began) && !e.enteredAt().After(admission.enteredAt())
	}
	if !admission.Began.After(v.began) || !v.has(precedes) {
		return false
	}
	return slices.ContainsFunc(ordered, func(e Event) bool {
		switch {
		case e.Visit != "":
			return false
		case e.Kind == CancelAdmission:
			return e.Began.Equal(admission.Began)
		default:
			isSoon := e.At().Sub(admission.Began) <= SameArrival
			return e.Kind == Discharge && e.Disposition != clinical.Died && e.Began.Equal(v.began) && isSoon
		}
	})
}

// withNumbersGiven joins a visit that has no number, such as one entered by hand, to the numbered one that reports it afterwards.
func (all visits) withNumbersGiven() visits {
	var joined visits
	for i, v := range all {
		if v.number != "" || i+1 == len(all) {
			joined = append(joined, v)
			continue
		}
		next := all[i+1]
		isSameArrival := next.began.Sub(v.began) <= SameArrival || !next.has(Event.Admits)
		if next.number == "" || !isSameArrival || !v.isOpenAt(next.began) {
			joined = append(joined, v)
			continue
		}
		next.events = slices.Concat(v.events, next.events)
	}
	return joined
}
