package sepsis

import (
	"cmp"
	"slices"
	"time"

	"github.com/vigil-health/vigil/internal/problem"
)

// Record takes a person's word on an element, in place of any earlier word.
// A status of NotDone takes that back or, without one, overrules what feeds have said so far. Review must follow.
func (b *Bundle) Record(chart Chart, name ElementName, record StaffRecord) error {
	if err := b.check(chart, name, record); err != nil {
		return err
	}
	element := b.Elements.Named(name)
	if record.Status == NotDone {
		if !element.Feed.At.IsZero() || element.GivenML > 0 {
			element.FeedOverruledAt = record.RecordedAt
		}
		record = StaffRecord{}
	}
	element.Name = name
	element.Record = record
	b.put(element)
	return nil
}

// put leaves the elements out of order until the next Review.
func (b *Bundle) put(element Element) {
	b.Elements = append(slices.DeleteFunc(slices.Clone(b.Elements), func(e Element) bool { return e.Name == element.Name }), element)
}

func (b *Bundle) check(chart Chart, name ElementName, record StaffRecord) error {
	if _, has := schedules[b.Protocol].allowed[name]; !has {
		return problem.Invalid("name", "the %s bundle has no element %.40q", b.Protocol, name)
	}
	switch earliest := b.earliest(name, b.needs(chart)[name]); {
	case !record.FinishedAt.IsZero() && (name != Fluids || record.Status != Done):
		return problem.Invalid("finished_at", "only fluids that were given have a finishing time")
	case !record.FinishedAt.IsZero() && record.FinishedAt.Before(record.At):
		return problem.Invalid("finished_at", "the fluids cannot finish before they start")
	case record.Status == Contraindicated, record.Status == NotDone:
		return problem.Require("reason", record.Reason)
	case record.Status != Done:
		return problem.Invalid("status", "%.40q is not one of done, contraindicated and not_done", record.Status)
	case name == Lactate, name == RepeatLactate:
		return problem.Invalid("status", "a lactate is completed by its result: record that as an observation, with the time of the sample")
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
	return slices.ContainsFunc(b.Elements, func(e Element) bool { return e.Record.Status != "" })
}

// Answers reports whether the bundle already speaks for a screen that turned
// positive at a time, so that one illness gets one bundle.
func (b *Bundle) Answers(policy *Policy, screened, now time.Time) bool {
	if b.Status == RuledOut && b.EndedBy == "" {
		return false
	}
	ended := *cmp.Or(b.EndedAt, &now)
	return b.Status == Open || !screened.After(ended) || now.Sub(ended) < policy.Quiet
}
