package movement

import (
	"slices"
	"time"

	"github.com/vigil-health/vigil/internal/clinical"
)

// An admission carries on an emergency visit that began this long before it, or, if it is dated back to the door, just after.
const (
	longestEmergency = 48 * time.Hour
	atTheDoor        = time.Hour
)

// Replay works out a patient's stays, oldest first. At most one is active.
func Replay(events []Event) []Stay {
	var stays []Stay
	for _, v := range group(events) {
		stays = append(stays, Tell(v.events))
	}
	slices.SortStableFunc(stays, func(a, b Stay) int { return a.Began.Compare(b.Began) })
	stays = withEmergenciesCarriedOn(stays)

	for i := range stays {
		stay := &stays[i]
		for _, later := range stays[i+1:] {
			hasEnded := !later.endKnown.IsZero()
			if stay.Status == clinical.Active && hasEnded && !stay.lastSeen.After(later.endKnown) && !stay.outlasts(later) {
				stay.overtake(later.Began)
			}
		}
	}
	var next *Stay
	for i := range slices.Backward(stays) {
		if stays[i].Status != clinical.Active {
			continue
		}
		if next != nil {
			stays[i].overtake(next.Began)
		}
		next = &stays[i]
	}
	return stays
}

// outlasts reports whether a later visit that has ended may have lain within this stay. If not, this one's discharge was lost.
func (s *Stay) outlasts(later Stay) bool {
	endsAll := func(e Event) bool {
		isByStaff := e.Direct && e.Visit == ""
		return e.Disposition == clinical.Died || isByStaff && e.ends()
	}
	if slices.ContainsFunc(later.Events, endsAll) {
		return false
	}
	if s.isEmergency() && !later.isEmergency() {
		return false
	}
	interrupts := func(e Event) bool {
		return e.Interrupts || e.Admits() && later.Began.Sub(s.lastSeen) <= SameArrival
	}
	isAlongside := func(e Event) bool { return e.Alongside }
	if slices.ContainsFunc(later.Events, interrupts) || slices.ContainsFunc(s.Events, isAlongside) {
		return true
	}
	return s.wasAdmitted() && !later.wasAdmitted() && later.Ended.Sub(later.Began) <= longestEmergency
}

func (s *Stay) wasAdmitted() bool { return len(ofKind(s.Events, Admit)) > 0 }

func (s *Stay) isEmergency() bool { return len(ofKind(s.Events, Register)) > 0 && !s.wasAdmitted() }

func (s *Stay) overtake(at time.Time) {
	s.Status = clinical.Discharged
	s.Ended = at
	s.Disposition = clinical.OtherOutcome
	s.Overtaken = true
}

// withEmergenciesCarriedOn makes one stay of an emergency visit and the admission that comes of it under another number.
func withEmergenciesCarriedOn(stays []Stay) []Stay {
	for i := len(stays) - 1; i >= 0; i-- {
		emergency := stays[i]
		admitted := slices.IndexFunc(stays, func(s Stay) bool { return s.carriesOn(emergency) })
		if admitted < 0 {
			continue
		}
		stays[admitted].Began = earliest(stays[admitted].Began, emergency.Began)
		stays[admitted].Events = slices.Concat(emergency.Events, stays[admitted].Events)
		stays = slices.Delete(stays, i, i+1)
	}
	return stays
}

func (s *Stay) carriesOn(emergency Stay) bool {
	wait := s.Began.Sub(emergency.Began)
	switch {
	case wait < -atTheDoor, wait > longestEmergency:
		return false
	case s.Status == clinical.Cancelled, emergency.Status == clinical.Cancelled:
		return false
	case s.Status == clinical.Discharged && !s.Ended.After(emergency.Began):
		return false
	case emergency.Status == clinical.Discharged && !emergency.Ended.After(s.Began):
		return false
	}
	return emergency.isEmergency() && s.wasAdmitted()
}
