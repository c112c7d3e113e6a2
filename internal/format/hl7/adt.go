package hl7

import (
	"regexp"
	"slices"
	"strings"
	"time"
)

// The ADT events that Vigil acts on.
const (
	Admit              Event = "ADT^A01"
	Transfer           Event = "ADT^A02"
	Discharge          Event = "ADT^A03"
	Register           Event = "ADT^A04"
	ToInpatient        Event = "ADT^A06"
	ToOutpatient       Event = "ADT^A07"
	Update             Event = "ADT^A08"
	CancelAdmission    Event = "ADT^A11"
	CancelTransfer     Event = "ADT^A12"
	CancelDischarge    Event = "ADT^A13"
	Swap               Event = "ADT^A17"
	Leave              Event = "ADT^A21"
	Return             Event = "ADT^A22"
	AddPerson          Event = "ADT^A28"
	UpdatePerson       Event = "ADT^A31"
	MergeRecordNumbers Event = "ADT^A34"
	MergePatients      Event = "ADT^A40"
	MergeVisits        Event = "ADT^A42"
	ChangeRecordNumber Event = "ADT^A47"
	ChangeVisitNumber  Event = "ADT^A50"
	CancelLeave        Event = "ADT^A52"
	CancelReturn       Event = "ADT^A53"
	// UnnamedADT has no trigger, in MSH-9 or in EVN-1.
	UnnamedADT Event = "ADT^"
)

var (
	ofStays = []Event{
		Admit, Transfer, Discharge, Register, ToInpatient, ToOutpatient, CancelAdmission, CancelTransfer, CancelDischarge,
		Swap, Leave, Return, MergeVisits, ChangeVisitNumber, CancelLeave, CancelReturn,
	}
	ofPeople = []Event{Update, AddPerson, UpdatePerson}
	merges   = []Event{"ADT^A18", "ADT^A30", MergeRecordNumbers, "ADT^A36", "ADT^A39", MergePatients, ChangeRecordNumber}
	// refilings move an identifier, an account or a visit to another patient, and deletions remove a visit or a person.
	refilings = []Event{"ADT^A43", "ADT^A44", "ADT^A45"}
	deletions = []Event{"ADT^A23", "ADT^A29"}
)

// IsADT reports whether the message is about admissions, discharges and transfers, whether or not Vigil acts on it.
func (e Event) IsADT() bool { return strings.HasPrefix(string(e), string(UnnamedADT)) }

// Merges reports whether the record in MRG-1 gives way to that in PID-3.
func (e Event) Merges() bool { return slices.Contains(merges, e) }

// Refiles reports whether a part of the record in MRG-1 is moved to that in PID-3.
func (e Event) Refiles() bool { return slices.Contains(refilings, e) }

// Deletes reports whether a visit or a person is deleted.
func (e Event) Deletes() bool { return slices.Contains(deletions, e) }

func (e Event) isIgnoredADT() bool {
	isRead := slices.Contains(ofStays, e) || slices.Contains(ofPeople, e) || e.Merges() || e.Refiles() || e.Deletes()
	return e.IsADT() && !isRead
}

var evnTrigger = regexp.MustCompile(`[\r\n]EVN[[:punct:]] *([[:alpha:]]\d\d)`)

// withTrigger completes an ADT type from EVN-1, where the oldest versions put the trigger.
func (e Event) withTrigger(raw []byte) Event {
	if e != UnnamedADT {
		return e
	}
	found := evnTrigger.FindSubmatch(raw)
	if found == nil {
		return e
	}
	return e + Event(strings.ToUpper(string(found[1])))
}

// Times are what an ADT message says of when its event took place. One that it does not give is zero.
type Times struct {
	// Began is PV1-44. Occurred is EVN-6, or PV1-45 for a discharge. Entered is EVN-2, and Sent is MSH-7.
	Began, Occurred, Entered, Sent time.Time
}

// TimesOf reads the times for one of the message's visits. A bare date gives way to a weaker field that has an hour on that day.
func (m *Message) TimesOf(visit *Visit) Times {
	occurred := m.occurred
	if m.Event == Discharge && !visit.Discharged.IsZero() && !visit.Discharged.isRefinedBy(occurred) {
		occurred = visit.Discharged
	}
	isAdmission := m.Event == Admit || m.Event == Register
	if !isAdmission && m.Event != CancelAdmission && m.Event != Discharge && occurred.Equal(visit.Admitted.Time) && !m.entered.IsZero() {
		occurred = Time{} // some senders give the time of the admission in every message
	}
	times := Times{Sent: m.Sent.Time}
	if !m.entered.isRefinedBy(m.Sent) {
		times.Entered = m.entered.Time
	}
	if !occurred.isRefinedBy(m.entered, m.Sent) {
		times.Occurred = occurred.Time
	}
	if !visit.Admitted.DayOnly || isAdmission && !visit.Admitted.isRefinedBy(occurred, m.entered, m.Sent) {
		times.Began = visit.Admitted.Time
	}
	if m.Event == Discharge && occurred.DayOnly && !times.Occurred.IsZero() {
		// It follows that day's moves, and yet a cancellation of that day undoes it.
		times.Occurred = occurred.AddDate(0, 0, 1).Add(-time.Second)
		if times.Entered.IsZero() {
			times.Entered = occurred.Time
		}
	}
	return times
}

// isRefinedBy reports whether the time is a bare date, on which one of the others gives an hour.
func (t Time) isRefinedBy(others ...Time) bool {
	return t.DayOnly && slices.ContainsFunc(others, func(other Time) bool {
		return !other.IsZero() && !other.DayOnly && other.Date().Equal(t.Date())
	})
}
