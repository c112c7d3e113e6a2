package care

import (
	"cmp"
	"slices"
	"time"

	"github.com/vigil-health/vigil/internal/problem"
)

// Record takes a person's word on an element, in place of any earlier word.
// A status of NotDone takes that back or, without one, overrules what feeds have said so far. Review must follow.
func (b *Bundle) Record(chart Chart, name ElementName, record StaffRecord) error {
	spec := b.Definition.Element(name)
	if spec.Name == "" {
		return problem.Invalid("name", "the %s bundle has no element %.40q", b.Protocol, name)
	}
	if err := b.check(chart, spec, record); err != nil {
		return err
	}
	element := b.Elements.Named(name)
	element.Name = name
	switch {
	case record.Status == NotDone:
		element.takeBack(record.RecordedAt)
	case record.Status == Done && spec.repeats():
		element.Record = StaffRecord{}
		element.addRound(record)
	default:
		element.Record = record
	}
	b.put(element)
	return nil
}

func (e *Element) takeBack(now time.Time) {
	isOfRounds := e.Record.Status == "" && e.Rounds.Done > 0
	switch {
	case isOfRounds && len(e.Records) > 0:
		e.Records = append([]StaffRecord(nil), e.Records[:len(e.Records)-1]...)
	case isOfRounds, !e.Feed.At.IsZero(), e.GivenML > 0:
		e.FeedOverruledAt = now
	}
	e.Record = StaffRecord{}
}

// addRound takes a second record of one time for the first, sent again.
func (e *Element) addRound(record StaffRecord) {
	if !slices.ContainsFunc(e.Records, func(earlier StaffRecord) bool { return earlier.At.Equal(record.At) }) {
		e.Records = append(slices.Clip(e.Records), record)
	}
}

// put leaves the elements out of order until the next Review.
func (b *Bundle) put(element Element) {
	b.Elements = append(slices.DeleteFunc(slices.Clone(b.Elements), func(e Element) bool { return e.Name == element.Name }), element)
}

// mostRounds bounds a bundle's size.
const mostRounds = 1000

func (b *Bundle) check(chart Chart, spec ElementDefinition, record StaffRecord) error {
	switch earliest := b.earliest(spec, b.needs(chart)[spec.Name]); {
	case !record.FinishedAt.IsZero() && (spec.RunsFor == 0 || record.Status != Done):
		return problem.Invalid("finished_at", "only a treatment that runs for a time, and was given, has a finishing time")
	case !record.FinishedAt.IsZero() && record.FinishedAt.Before(record.At):
		return problem.Invalid("finished_at", "it cannot finish before it starts")
	case record.Status == Contraindicated, record.Status == NotDone:
		return problem.Require("reason", record.Reason)
	case record.Status != Done:
		return problem.Invalid("status", "%.40q is not one of done, contraindicated and not_done", record.Status)
	case !spec.DoneBy.TakesStaffsWord():
		measure := spec.DoneBy.Reading[0]
		return problem.Invalid("status", "%s is completed by its result: record %s as an observation, with its time", spec.Name, measure)
	case len(b.Elements.Named(spec.Name).Records) >= mostRounds:
		return problem.Conflict("", "an element can be recorded at most %d times", mostRounds)
	case record.At.Before(earliest):
		return problem.Invalid(
			"at",
			"%s is too early to count for this bundle; the earliest is %s",
			record.At.Format(time.RFC3339),
			earliest.Format(time.RFC3339),
		)
	default:
		return nil
	}
}

// RuleOut ends the bundle for good. Without a name, it is Vigil that takes back a bundle of its own.
func (b *Bundle) RuleOut(by, reason string, now time.Time) error {
	if b.Status != Open {
		return problem.Conflict("", "the bundle has already ended as %s", b.Status)
	}
	if err := problem.Require("reason", reason); err != nil {
		return err
	}
	b.EndedBy = by
	b.end(RuledOut, reason, now)
	return nil
}

// Begun reports whether staff have recorded anything.
func (b *Bundle) Begun() bool {
	return slices.ContainsFunc(b.Elements, Element.isRecorded)
}

func (e Element) isRecorded() bool { return e.Record.Status != "" || len(e.Records) > 0 }

// Answers reports whether the bundle already speaks for a trigger that
// came at a time, so that one illness gets one bundle.
func (b *Bundle) Answers(policy *Policy, triggered, now time.Time) bool {
	if b.Status == RuledOut && b.EndedBy == "" {
		return false
	}
	ended := *cmp.Or(b.EndedAt, &now)
	return b.Status == Open || !triggered.After(ended) || now.Sub(ended) < b.Definition.quiet(policy)
}
