package sepsis

import (
	"cmp"
	"slices"
	"time"
)

// Policy is the part of the bundles that a hospital decides.
type Policy struct {
	Protocol     Protocol      `json:"protocol"`
	RemindBefore time.Duration `json:"remind_before"`
	Quiet        time.Duration `json:"quiet"`
}

var order = []ElementName{Lactate, BloodCultures, Antibiotics, RepeatLactate, Fluids, Vasopressors, Reassessment}

// Outstanding reports whether the element is still waited for.
func (e Element) Outstanding() bool { return e.Status == Pending || e.Status == Overdue }

// Revisable reports whether new facts may still change the bundle. One that was
// complete opens again for a while, if the patient turns out to need more.
func (b *Bundle) Revisable(policy *Policy, now time.Time) bool {
	return b.Status == Open || b.Status == Discharged || b.Status != RuledOut && now.Sub(*b.EndedAt) < policy.Quiet
}

// Review works the elements and the status out afresh, so that late, repeated
// and corrected facts all converge on the same bundle.
func (b *Bundle) Review(policy *Policy, chart Chart, now time.Time) {
	needs := b.needs(chart)
	var elements Elements
	for _, name := range order {
		if called := needs[name]; called.arisen() || b.Elements.Named(name).Record.Status != "" {
			element := b.element(chart, name, called)
			if element.Status == Pending {
				element.checkClock(b.Elements.Named(name), policy, now)
			}
			elements = append(elements, element)
		}
	}
	b.Elements = elements
	b.checkCulturesCameFirst()

	switch outstanding := slices.ContainsFunc(elements, Element.Outstanding); {
	case outstanding && chart.Ended == "":
		b.Status = Open
		b.EndedAt = nil
		b.EndReason = ""
	case outstanding:
		b.end(Discharged, chart.Ended, now)
	case slices.ContainsFunc(elements, func(e Element) bool { return e.Status == DoneLate }):
		b.end(Late, "", now)
	default:
		b.end(Compliant, "", now)
	}
}

func (b *Bundle) element(chart Chart, name ElementName, called need) Element {
	before := b.Elements.Named(name)
	element := Element{
		Name: name, Status: Pending, Because: called.because,
		Record: before.Record, Feed: before.Feed, GivenML: before.GivenML, FeedOverruledAt: before.FeedOverruledAt,
	}
	if record := element.word(); record.Status == Done && (!called.arisen() || !record.At.Before(b.earliest(name, called))) {
		element.DoneAt = record.At
	}
	if called.arisen() {
		element.DueAt = b.deadline(name, called)
		if reading := b.completion(chart, name, called); reading != nil && (element.DoneAt.IsZero() || reading.At.Before(element.DoneAt)) {
			element.DoneAt = reading.At
			element.ObservationID = reading.ID
			element.Feed = FeedRecord{}
		}
	}
	switch {
	case element.Record.Status == Contraindicated:
		element.Status = Contraindicated
	case called.arisen() && element.DoneAt.After(element.DueAt):
		element.Status = DoneLate
	case !element.DoneAt.IsZero():
		element.Status = Done
	}
	if name == Fluids {
		element.VolumeML = chart.volume(cmp.Or(element.Feed.StartedAt, element.DoneAt))
	}
	return element
}

// checkClock never undoes a reminder or a page, as a review whose clock is a little behind the last one's would.
func (e *Element) checkClock(before Element, policy *Policy, now time.Time) {
	sameDeadline := before.DueAt.Equal(e.DueAt)
	if !now.Before(e.DueAt) || sameDeadline && before.Status == Overdue {
		e.Status = Overdue
	} else {
		e.DueSoon = e.DueAt.Sub(now) <= policy.RemindBefore || sameDeadline && before.DueSoon
	}
}

// checkCulturesCameFirst counts cultures that followed the antibiotic as late, whatever the clock said.
func (b *Bundle) checkCulturesCameFirst() {
	cultures, given := &b.Elements[slices.Index(order, BloodCultures)], b.Elements.Named(Antibiotics).DoneAt
	b.AntibioticsFirst = !given.IsZero() && (cultures.Outstanding() || cultures.DoneAt.After(given))
	if b.AntibioticsFirst && cultures.Status == Done {
		cultures.Status = DoneLate
	}
}

func (b *Bundle) end(status Status, reason string, now time.Time) {
	b.Status = status
	b.EndReason = reason
	if b.EndedAt == nil {
		b.EndedAt = &now
	}
	b.Elements = slices.Clone(b.Elements)
	for i := range b.Elements {
		if element := &b.Elements[i]; element.Outstanding() {
			element.Status = NotDone
			element.DueSoon = false
		}
	}
}

// NextDue is the outstanding element with the first deadline, which may have passed.
func (b *Bundle) NextDue() (next Element, found bool) {
	for _, element := range b.Elements {
		if element.Outstanding() && (!found || element.DueAt.Before(next.DueAt)) {
			next = element
			found = true
		}
	}
	return next, found
}

// NextReview is when the clock alone will next change the bundle; zero if it never will.
func (b *Bundle) NextReview(policy *Policy) (next time.Time) {
	for _, element := range b.Elements {
		at := element.DueAt
		if !element.DueSoon {
			at = at.Add(-policy.RemindBefore)
		}
		if element.Status == Pending && (next.IsZero() || at.Before(next)) {
			next = at
		}
	}
	return next
}

// AsOf shows the deadlines that have passed since the last review, so that a stopped timer cannot hide one.
func (b Bundle) AsOf(now time.Time) Bundle {
	b.Elements = slices.Clone(b.Elements)
	for i := range b.Elements {
		if element := &b.Elements[i]; element.Status == Pending && !now.Before(element.DueAt) {
			element.Status = Overdue
			element.DueSoon = false
		}
	}
	return b
}
