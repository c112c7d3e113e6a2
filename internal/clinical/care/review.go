package care

import (
	"cmp"
	"slices"
	"time"

	"github.com/vigil-health/vigil/internal/clinical"
)

// Outstanding reports whether the element is still waited for.
func (e Element) Outstanding() bool { return e.Status == Pending || e.Status == Overdue }

// Revisable reports whether new facts may still change the bundle. One that was
// complete opens again for a while, if the patient turns out to need more.
func (b *Bundle) Revisable(policy *Policy, now time.Time) bool {
	return b.Status == Open || b.Status == Discharged || b.Status != RuledOut && now.Sub(*b.EndedAt) < b.Definition.quiet(policy)
}

// Review works the elements and the status out afresh, so that late, repeated
// and corrected facts all converge on the same bundle.
func (b *Bundle) Review(policy *Policy, chart Chart, now time.Time) {
	needs := b.needs(chart)
	var elements Elements
	for _, spec := range b.Definition.Elements {
		before := b.Elements.Named(spec.Name)
		if called := needs[spec.Name]; called.arisen() || before.isRecorded() {
			element := b.element(chart, spec, called)
			if element.Status == Pending {
				element.checkClock(before, b.Definition.remindBefore(policy), now)
			}
			elements = append(elements, element)
		}
	}
	b.Elements = elements
	b.checkOrder()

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

func (b *Bundle) element(chart Chart, spec ElementDefinition, called need) Element {
	before := b.Elements.Named(spec.Name)
	element := Element{
		Name: spec.Name, Label: spec.Label, MLPerKg: spec.MLPerKg, Status: Pending, Because: called.because,
		Record: before.Record, Records: before.Records, Feed: before.Feed, GivenML: before.GivenML, FeedOverruledAt: before.FeedOverruledAt,
	}
	if record := element.word(); record.Status == Done && (!called.arisen() || !record.At.Before(b.earliest(spec, called))) {
		element.DoneAt = record.At
	}
	switch {
	case called.arisen() && spec.repeats():
		element.DueAt = b.deadline(spec, called)
		b.followRounds(chart, spec, called, &element)
	case called.arisen():
		element.DueAt = b.deadline(spec, called)
		element.takeFirst(b.completions(chart, spec, called))
	case len(element.Records) > 0:
		element.DoneAt = element.Records[len(element.Records)-1].At
		element.Rounds = Rounds{Done: len(element.Records), LastAt: element.DoneAt}
	}
	switch {
	case element.Record.Status == Contraindicated:
		element.Status = Contraindicated
	case element.DoneAt.IsZero():
	case element.Rounds.Late > 0, called.arisen() && element.DoneAt.After(element.DueAt):
		element.Status = DoneLate
	default:
		element.Status = Done
	}
	if spec.MLPerKg > 0 {
		element.VolumeML = chart.volume(spec.MLPerKg, cmp.Or(element.Feed.StartedAt, element.DoneAt))
	}
	return element
}

// takeFirst lets a reading complete the element, unless staff or a feed did so sooner.
func (e *Element) takeFirst(readings []*clinical.Reading) {
	if len(readings) > 0 && (e.DoneAt.IsZero() || readings[0].At.Before(e.DoneAt)) {
		e.DoneAt = readings[0].At
		e.ObservationID = readings[0].ID
		e.Feed = FeedRecord{}
	}
}

// checkClock never undoes a reminder or a page, as a review whose clock is a little behind the last one's would.
func (e *Element) checkClock(before Element, remindBefore time.Duration, now time.Time) {
	sameDeadline := before.DueAt.Equal(e.DueAt)
	if !now.Before(e.DueAt) || sameDeadline && before.Status == Overdue {
		e.Status = Overdue
	} else {
		e.DueSoon = e.DueAt.Sub(now) <= remindBefore || sameDeadline && before.DueSoon
	}
}

// checkOrder counts an element as late if one that it should precede came first, whatever the clock said.
func (b *Bundle) checkOrder() {
	b.OutOfOrder = false
	for i := range b.Elements {
		element := &b.Elements[i]
		if b.Overtaker(*element) == "" {
			continue
		}
		b.OutOfOrder = b.IsSepsis()
		if element.Status == Done {
			element.Status = DoneLate
		}
	}
}

// Overtaker is the label of the element that should have followed this one and came first, if there is one.
func (b *Bundle) Overtaker(element Element) string {
	next := b.Elements.Named(b.Definition.Element(element.Name).Before)
	isUndone := element.Outstanding() || element.Status == NotDone
	if next.DoneAt.IsZero() || !isUndone && !element.DoneAt.After(next.DoneAt) {
		return ""
	}
	return next.Label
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
		if at := b.NextReviewOf(element, policy); !at.IsZero() && (next.IsZero() || at.Before(next)) {
			next = at
		}
	}
	return next
}

// NextReviewOf is the time of a pending element's reminder or, once that has been given, its deadline.
func (b *Bundle) NextReviewOf(element Element, policy *Policy) time.Time {
	switch {
	case element.Status != Pending:
		return time.Time{}
	case element.DueSoon:
		return element.DueAt
	default:
		return element.DueAt.Add(-b.Definition.remindBefore(policy))
	}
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
