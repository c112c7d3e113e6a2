package fhirapi

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/vigil-health/vigil/internal/clinical"
	"github.com/vigil-health/vigil/internal/format/fhir"
)

const lastUpdated = "_lastUpdated"

// span includes its start, and not its end.
type span struct{ since, until time.Time }

var always = span{since: clinical.Beginning, until: time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)}

func (s span) within(other span) span {
	return span{
		since: slices.MaxFunc([]time.Time{s.since, other.since}, time.Time.Compare),
		until: slices.MinFunc([]time.Time{s.until, other.until}, time.Time.Compare),
	}
}

func spanAskedFor(s *search, name string) (span, error) {
	asked := always
	for _, value := range s.given[name] {
		comparison := strings.TrimRight(value[:min(2, len(value))], "0123456789")
		// An offset's plus sign arrives as a space from a client that did not escape it.
		written := fhir.DateTime(strings.ReplaceAll(value[len(comparison):], " ", "+"))
		from, after, err := written.Span()
		later := span{after, always.until}
		if name == lastUpdated && written.HasTime() {
			// A client that drops the fraction of the last time that it saw must not lose the rest of that second.
			later.since = from.Add(time.Microsecond)
		}
		bounds, known := map[string]span{
			"": {from, after}, "eq": {from, after}, "ge": {from, always.until}, "gt": later, "sa": later,
			"le": {always.since, after}, "lt": {always.since, from}, "eb": {always.since, from},
		}[comparison]
		if err != nil || !known || from.IsZero() {
			return span{}, badRequest("%s takes eq, ge, gt, sa, le, lt or eb, and a date or a time with its offset, not %.60q", name, value)
		}
		asked = asked.within(bounds)
	}
	return asked, nil
}

// remaining is the times that earlier pages have not gone past.
func (s *search) remaining() span {
	switch {
	case s.after == (match{}):
		return always
	case s.newestFirst:
		return span{always.since, s.timeOf(s.after).Add(time.Microsecond)}
	default:
		return span{s.timeOf(s.after), always.until}
	}
}

// updatesAskedFor stops short of any update to a table that may be yet to commit, or a client would go past it unawares.
func (c call) updatesAskedFor(ctx context.Context, s *search, table string) (span, error) {
	asked, err := spanAskedFor(s, lastUpdated)
	if err != nil {
		return span{}, err
	}
	settled, err := c.tx.SettledUntil(ctx, table)
	if err != nil {
		return span{}, err
	}
	return asked.within(s.remaining()).within(span{always.since, settled}), nil
}

// pageSize ends a page of updates between two times where it can, for a client that goes on from the last that it saw.
func (s *search) pageSize(matches []match) int32 {
	if !s.byUpdate || len(matches) <= int(s.count) {
		return s.count
	}
	for size := s.count; size > 0; size-- {
		if matches[size-1].Rank != matches[size].Rank {
			return size
		}
	}
	return s.count
}

// hasMovedOn is true of a resource that was updated again after the search found it. Its new time could lead a client past others.
func (s *search) hasMovedOn(found match, resource fhir.Resource) bool {
	return s.byUpdate && resource.Head().Meta.LastUpdated != fhir.Instant(s.timeOf(found))
}
